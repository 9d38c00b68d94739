//! The list: its filters, its liveness, and each of its states.

use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    knative::*,
    process::free_port,
    *,
};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::environments::{troubled_clusters, without_knative};

const SEARCH: &str = "Search functions";

/// Waits until the list has these functions, in this order.
pub async fn shows(browser: &Browser, names: &[&str]) {
    let script = "return [...document.querySelectorAll('tbody a[href*=\"/functions/\"]')].map(link => link.textContent)";
    eventually(async || equals(browser.script(script).await, json!(names))).await;
}

/// The kubeconfig's context names the environment. This name must be escaped in an address.
const CONTEXT: &str = "arn:aws:eks/100% odd?#&";

/// An open list of three functions. `alpha` is scaled to zero, and the others are ready.
struct ListPage {
    /// It has the label `team=payments`.
    beta: Deployed<'static>,
    gamma: Deployed<'static>,
    gateway: Gateway,
    browser: Browser,
}

async fn open_list() -> ListPage {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    server.deploy(&namespace, "alpha").await.scale_to_zero().await;
    let beta = server.deploy(&namespace, "beta").await;
    let gamma = server.deploy(&namespace, "gamma").await;
    server.patch(&beta.path(), json!({"metadata": {"labels": {"team": "payments"}}})).await;
    let mut kubeconfig = server.admin_kubeconfig();
    kubeconfig["current-context"] = json!(CONTEXT);
    kubeconfig["contexts"][0]["name"] = json!(CONTEXT);
    let gateway = Home::with_kubeconfig(&kubeconfig).serve(&["-n", &namespace]).await;
    let browser = Browser::open(&gateway, "/").await;
    shows(&browser, &["alpha", "beta", "gamma"]).await;
    ListPage { beta, gamma, gateway, browser }
}

#[tokio::test]
async fn the_address_holds_the_lists_view() {
    let ListPage { gateway, browser, .. } = open_list().await;
    browser.click("button", "Ready 2").await;
    browser.click("button", "Function").await;
    shows(&browser, &["gamma", "beta"]).await;
    browser.press("/").await;
    browser.press("team=payments").await;
    shows(&browser, &["beta"]).await;
    assert_eq!(
        browser.url().await,
        format!("{}/?status=ready&q=team%3Dpayments&sort=-name", gateway.address)
    );
    browser.driver.refresh().await.unwrap();
    shows(&browser, &["beta"]).await;
    assert_eq!(browser.value("searchbox", SEARCH).await, "team=payments");

    browser.click("link", "beta").await;
    browser.sees_in("navigation", "Breadcrumb", CONTEXT).await;
    browser.sees("No Prometheus is configured").await;
    browser.driver.back().await.unwrap();
    shows(&browser, &["beta"]).await;
    browser.driver.back().await.unwrap();
    shows(&browser, &["gamma", "beta"]).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn the_rows_follow_the_cluster_in_the_chosen_order() {
    let server = ApiServer::shared().await;
    let ListPage { beta, gamma, gateway: _gateway, browser } = open_list().await;
    browser.click("button", "Ready 2").await;
    browser.click("button", "Function").await;
    shows(&browser, &["gamma", "beta"]).await;

    // Clearing the filters keeps the order.
    browser.fill("searchbox", SEARCH, "registry.invalid/nothing").await;
    browser.click("button", "Clear filters").await;
    server
        .patch(&format!("{}/status", gamma.pod_path(1, "a")), json!({"status": crashing_pod()}))
        .await;
    browser.sees("exits with code 3: fatal: KEY is not set").await;
    browser.find("button", "Failed 1").await;
    server.delete(&beta.path()).await;
    server.deploy(&beta.namespace, "delta").await;
    shows(&browser, &["gamma", "delta", "alpha"]).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_rows_url_can_be_copied() {
    let ListPage { gamma, gateway: _gateway, browser, .. } = open_list().await;
    browser.click("button", &format!("Copy http://{}", gamma.host())).await;
    browser.sees("Copied").await;
    assert_eq!(browser.clipboard().await, format!("http://{}", gamma.host()));
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_functions_breadcrumb_leads_to_the_plain_list_of_its_environment() {
    let ListPage { gateway: _gateway, browser, .. } = open_list().await;
    browser.click("button", "Function").await;
    shows(&browser, &["gamma", "beta", "alpha"]).await;
    browser.click("link", "gamma").await;
    browser.click("link", CONTEXT).await;
    shows(&browser, &["alpha", "beta", "gamma"]).await;
    assert_eq!(browser.value("combobox", "Environment").await, CONTEXT);
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn only_the_rows_in_view_are_drawn() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let create = async |number| {
        let mut service = service(&namespace, &format!("f-{number:04}"));
        service.as_object_mut().unwrap().remove("status");
        server.create(&collection(&namespace, "services"), &service).await
    };
    // The API server needs more than one page to list this many.
    stream::iter(0..620).map(create).buffer_unordered(8).count().await;
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &namespace]).await;
    let browser = Browser::open(&gateway, "/").await;
    browser.find("button", "All 620").await;
    browser.find("link", "f-0000").await;
    assert!(browser.names("row").await.len() < 50);

    browser.script("scrollTo(0, document.body.scrollHeight)").await;
    browser.click("link", "f-0619").await;
    browser.sees("Knative has not picked up this function yet").await;
    browser.driver.back().await.unwrap();
    browser.find("link", "f-0619").await;
    assert!(browser.names("row").await.len() < 50);
    server.delete(&collection(&namespace, "services")).await;
}

#[tokio::test]
async fn the_good_cluster_shows_while_each_other_one_has_its_own_message() {
    let server = ApiServer::shared().await;
    let function = server
        .deploy(&server.namespace().await, "a-function-with-a-really-long-name-that-runs-on-and-on")
        .await;
    server.deploy(&function.namespace, "private").await.make_private().await;
    let (home, _silent) =
        troubled_clusters(server, without_knative().await, &function.namespace).await;
    let browser = Browser::start().await;
    let gateway = home.serve(&[]).await;
    browser.go(&gateway.link).await;

    browser.sees_in("region", "good", "Ready").await;
    browser.sees_in("region", "silent", "Loading functions…").await;
    browser.sees_in("navigation", "Breadcrumb", "acme/shop").await;
    browser.sees_in("region", "dead", "Unreachable").await;
    browser.sees_in("region", "forbidden", "cannot list resource").await;
    browser.sees_in("region", "bare", "Knative Serving is not installed").await;
    browser.sees_in("region", "silent", "did not answer within").await;
    browser.sees_in("region", "good", "internal").await;
    let links = browser.names("link").await;
    assert!(!links.iter().any(|name| name.contains("svc.cluster.local")), "no dead link");
    browser.look("troubled-list").await;
    browser
        .go(&format!("{}/functions/forbidden/{}/private", gateway.address, function.namespace))
        .await;
    browser.sees("cannot list resource").await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_namespace_that_a_user_had_to_type_survives_a_restart() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let user = server.user();
    let listen = free_port().to_string();
    server.let_view(&user.name, &namespace).await;
    let gateway = Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), None))
        .serve(&["--listen", &listen])
        .await;
    let browser = Browser::open(&gateway, "/").await;
    browser.sees("Forbidden").await;

    browser.fill("textbox", "Namespace", "kube-system").await;
    browser.click("button", "Add namespace").await;
    browser.sees("in the namespace \"kube-system\"").await;
    assert_eq!(browser.value("textbox", "Namespace").await, "kube-system");
    browser.look("forbidden-list").await;
    browser.fill("textbox", "Namespace", &namespace).await;
    browser.click("button", "Add namespace").await;
    browser.sees(["No functions yet", &format!("namespace {namespace}")]).await;
    browser.look("empty-list").await;

    server.deploy(&namespace, "first").await;
    shows(&browser, &["first"]).await;
    let home = gateway.kill();
    browser.sees(["Stale since", "first"]).await;
    browser.look("stale-list").await;
    server.deploy(&namespace, "meanwhile").await;
    let _gateway = home.serve(&["--listen", &listen]).await;
    shows(&browser, &["first", "meanwhile"]).await;
    browser.sees_no("Stale since").await;
}

async fn serve_no_functions() -> Gateway {
    let server = ApiServer::shared().await;
    Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", "default"]).await
}

#[tokio::test]
async fn a_page_without_the_token_says_where_to_find_it() {
    let gateway = serve_no_functions().await;
    let browser = Browser::start().await;
    for fragment in ["", "#token=wrong"] {
        browser.go(&format!("{}/{fragment}", gateway.address)).await;
        browser.sees("it printed a link").await;
    }
    browser.look("no-token").await;
    browser.go(&gateway.link).await;
    browser.sees("No functions yet").await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn an_unknown_address_says_what_is_wrong_with_it() {
    let gateway = serve_no_functions().await;
    let browser = Browser::open(&gateway, "/").await;
    browser.sees("No functions yet").await;

    let pages = [
        ("/nowhere", "Page not found"),
        ("/?environment=other", "Environment not found"),
        ("/functions/test/default/gone", "test has no function gone"),
        ("/functions/other/default/a", "There is no environment \"other\""),
        ("/functions/test/default/No%20Name", "is not a valid Kubernetes name"),
        ("/functions/test/kube-system/a", "is not part of the environment"),
    ];
    for (page, message) in pages {
        browser.go(&format!("{}{page}", gateway.address)).await;
        browser.sees(message).await;
        browser.sees_in("navigation", "Breadcrumb", "Operations").await;
    }
    browser.assert_console_is_clean().await;
}
