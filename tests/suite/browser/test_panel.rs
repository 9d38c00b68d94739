//! The test panel.

use funcboard_tests::{api_server::ApiServer, browser::Browser, function_server::FunctionServer, gateway::Home, *};
use serde_json::{Value, json};

#[tokio::test]
async fn requests_are_typed_sent_cancelled_repeated_and_copied() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let tag_host = format!("canary-{}", function.host());
    function
        .set_status(json!({
            "traffic": [
                {"revisionName": "hello-00001", "percent": 100, "tag": "canary", "url": format!("http://{tag_host}")},
            ],
        }))
        .await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["--ingress", &ingress.url()]).await;
    let browser = Browser::open(&gateway, &function.page()).await;
    let send = async |path: &str, expected: &str| {
        browser.fill("textbox", "Path and query", path).await;
        browser.click("button", "Send").await;
        browser.sees_in("region", "Reply", expected).await
    };

    // A mistake is named, and what was typed survives it, a change in the cluster and a reload.
    browser.choose("Method", "PUT").await;
    browser.choose("Target", "Tag canary").await;
    browser.fill("textbox", "Body", "typed").await;
    browser.click("DisclosureTriangle", "Headers…").await;
    browser.fill("textbox", "Headers", "oops").await;
    send("/orders?page=2", "\"oops\" is not a header").await;
    browser.fill("textbox", "Headers", "X-Trace: 7").await;
    function.scale_to_zero().await;
    browser.sees("Scaled to zero").await;
    browser.driver.refresh().await.unwrap();
    browser.click("button", "Send").await;
    browser.sees_in("region", "Reply", ["200 OK", "\n  \"got\": 5"]).await;
    let got = ingress.last();
    assert_eq!(
        [
            got.method.as_str(),
            &got.path,
            got.headers["x-trace"].to_str().unwrap(),
            got.headers["host"].to_str().unwrap()
        ],
        ["PUT", "/orders?page=2", "7", &tag_host]
    );

    browser.click("button", "Copy as curl").await;
    browser.sees("Copied:").await;
    assert_contains(
        gateway.home.run_program("sh", &["-c", &browser.clipboard().await]).await.success().stdout,
        "\"got\":5",
    );

    send("/hostile", "<h1>owned</h1>").await;
    send("/binary", "The body is binary").await;
    browser.click("button", "Download").await;
    assert_eq!(browser.downloaded("hello-reply").await, b"\x89PNG\x00\xff");
    assert_contains(send("/endless", "cut at 10 MiB").await, "Only the first 200 KiB are shown");
    send("/hang", "Waiting for the reply").await;
    eventually(async || equals(ingress.hanging(), 1)).await;
    browser.click("button", "Cancel").await;
    browser.sees_in("region", "Reply", "Cancelled").await;
    eventually(async || equals(ingress.hanging(), 0)).await;

    browser.click("button", "CloudEvent").await;
    browser.fill("textbox", "Event type", "shop.order.paid").await;
    assert_contains(send("/accepted", "The event was accepted").await, "202 Accepted");
    assert_eq!(ingress.last().headers["ce-type"], "shop.order.paid");
    browser.choose("Event mode", "Structured").await;
    send("/reply-event", "Reply event shop.order.shipped").await;
    assert_eq!(serde_json::from_slice::<Value>(&ingress.last().body).unwrap()["data"], "typed");
    browser.look("test-panel").await;

    browser.click("button", "Repeat PUT /orders?page=2 → canary").await;
    browser.sees_in("region", "Reply", "hello from the function").await;
    assert_eq!((ingress.last().path, ingress.last().body), (got.path, got.body));
    browser.assert_console_is_clean().await;
}
