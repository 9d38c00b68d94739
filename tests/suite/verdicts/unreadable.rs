//! What the pages say when the grounds for a verdict cannot be read.

use funcboard_api::{Detail, ErrorKind, Status};
use funcboard_tests::{api_server::ApiServer, browser::Browser, gateway::Home, wire::Wire};
use serde_json::json;

#[tokio::test]
async fn without_events_or_prometheus_each_page_says_what_it_cannot_see() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let user = server.user();
    server.let_view(&user.name, &function.namespace).await;
    let kubeconfig = server.kubeconfig(json!({"token": user.token}), Some(&function.namespace));
    let gateway = Home::with_kubeconfig(&kubeconfig).serve(&[]).await;
    let page: Detail = gateway.get(&function.route("")).await.unwrap();
    assert_eq!(page.function.status, Status::Ready);
    assert_eq!(page.events_problem.unwrap().kind, ErrorKind::Forbidden);

    let browser = Browser::open(&gateway, "/").await;
    browser.sees(["Events cannot be read", "Failed requests cannot be seen"]).await;
    browser.look("list-blind").await;
    browser.click("link", "hello").await;
    browser
        .sees_in(
            "region",
            "Diagnosis",
            ["Events are not reflected in this status", "Failed requests are not"],
        )
        .await;
    browser.look("function-blind").await;
}

#[tokio::test]
async fn a_cluster_that_is_down_from_the_start_is_neither_live_nor_counted() {
    let server = ApiServer::shared().await;
    let mut kubeconfig = server.admin_kubeconfig();
    let wire = Wire::to(&server.url).await;
    wire.cut();
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://{}", wire.address));
    let gateway = Home::with_kubeconfig(&kubeconfig).serve(&[]).await;
    let browser = Browser::open(&gateway, "/").await;
    browser.sees(["Unreachable", "Failed\n–"]).await;
    browser.sees_no("Live").await;
    browser.look("list-unreachable").await;
}
