//! The test panel, which sends requests to a function and shows the replies.

use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    function_server::FunctionServer,
    gateway::{Gateway, Home},
    knative::Deployed,
    *,
};
use serde_json::{Value, json};

use crate::fixture::Fixture;

/// The page of the function `hello`, with a request typed into its panel and not yet sent.
struct TypedRequest {
    function: Deployed<'static>,
    /// The host of the tag `canary`, which is the request's target.
    tag_host: String,
    ingress: FunctionServer,
    gateway: Gateway,
    browser: Browser,
}

/// Types a PUT to the tag `canary`, with a body and a header.
async fn type_a_request() -> TypedRequest {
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
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
        .serve(&["--ingress", &ingress.url()])
        .await;
    let browser = Browser::open(&gateway, &function.page()).await;
    browser.choose("Method", "PUT").await;
    browser.choose("Target", "Tag canary").await;
    browser.fill("textbox", "Body", "typed").await;
    browser.click("DisclosureTriangle", "Headers…").await;
    browser.fill("textbox", "Headers", "X-Trace: 7").await;
    TypedRequest { function, tag_host, ingress, gateway, browser }
}

/// Sends the form's request to this path. It returns the reply's text, once that has `expected`.
pub async fn send_to(browser: &Browser, path: &str, expected: &str) -> String {
    browser.fill("textbox", "Path and query", path).await;
    browser.click("button", "Send").await;
    browser.sees_in("region", "Reply", expected).await
}

#[tokio::test]
async fn what_was_typed_survives_until_it_is_sent() {
    let page = type_a_request().await;
    let browser = &page.browser;
    // It survives a refusal, a change in the cluster and a reload.
    browser.fill("textbox", "Headers", "oops").await;
    send_to(browser, "/orders?page=2", "\"oops\" is not a header").await;
    browser.fill("textbox", "Headers", "X-Trace: 7").await;
    page.function.scale_to_zero().await;
    browser.sees("Scaled to zero").await;
    browser.driver.refresh().await.unwrap();
    browser.click("button", "Send").await;
    browser.sees_in("region", "Reply", ["200 OK", "\n  \"got\": 5"]).await;
    let got = page.ingress.last();
    assert_eq!(got.method.as_str(), "PUT");
    assert_eq!(got.path, "/orders?page=2");
    assert_eq!(got.headers["x-trace"], "7");
    assert_eq!(got.headers["host"].to_str().unwrap(), page.tag_host);
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_request_that_is_copied_as_curl_reaches_the_function() {
    let page = type_a_request().await;
    let browser = &page.browser;
    send_to(browser, "/orders?page=2", "200 OK").await;
    browser.click("button", "Copy as curl").await;
    browser.sees("Copied:").await;
    let command = browser.clipboard().await;
    let outcome = page.gateway.home.run_program("sh", &["-c", &command]).await.success();
    assert_contains(outcome.stdout, "\"got\":5");
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn each_kind_of_body_is_shown_safely() {
    let page = type_a_request().await;
    let browser = &page.browser;
    send_to(browser, "/hostile", "<h1>owned</h1>").await;
    send_to(browser, "/latin1-deflate", "café ouvert").await;
    send_to(browser, "/binary", "The body is binary").await;
    browser.click("button", "Download").await;
    assert_eq!(browser.downloaded("hello-reply").await, b"\x89PNG\x00\xff");
    assert_contains(
        send_to(browser, "/endless", "truncated at 10 MiB").await,
        "Only the first 200 KiB are shown",
    );
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn cancelling_a_call_closes_its_connection_to_the_function() {
    let page = type_a_request().await;
    let browser = &page.browser;
    send_to(browser, "/hang", "Waiting for the reply").await;
    eventually(async || equals(page.ingress.hanging(), 1)).await;
    browser.click("button", "Cancel").await;
    browser.sees_in("region", "Reply", "Cancelled").await;
    eventually(async || equals(page.ingress.hanging(), 0)).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_cloud_event_is_sent_in_the_chosen_mode() {
    let page = type_a_request().await;
    let browser = &page.browser;
    browser.click("button", "CloudEvent").await;
    browser.fill("textbox", "Event type", "shop.order.paid").await;
    assert_contains(send_to(browser, "/accepted", "The event was accepted").await, "202 Accepted");
    assert_eq!(page.ingress.last().headers["ce-type"], "shop.order.paid");
    browser.choose("Event mode", "Structured").await;
    send_to(browser, "/reply-event", "Reply event shop.order.shipped").await;
    assert_eq!(
        serde_json::from_slice::<Value>(&page.ingress.last().body).unwrap()["data"],
        "typed"
    );
    browser.look("test-panel").await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn repeat_sends_the_earlier_request_whatever_the_form_now_holds() {
    let page = type_a_request().await;
    let browser = &page.browser;
    send_to(browser, "/orders?page=2", "200 OK").await;
    let first = page.ingress.last();
    browser.click("button", "CloudEvent").await;
    browser.fill("textbox", "Event type", "shop.order.paid").await;
    browser.choose("Event mode", "Structured").await;
    send_to(browser, "/reply-event", "Reply event shop.order.shipped").await;

    browser.click("button", "Repeat PUT /orders?page=2 → canary").await;
    browser.sees_in("region", "Reply", "hello from the function").await;
    let repeated = page.ingress.last();
    assert_eq!(repeated.path, first.path);
    assert_eq!(repeated.body, first.body);
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_mock_event_is_sent_with_the_settings_that_were_typed() {
    let fixture = Fixture::new("mocked").await;
    let browser = Browser::open(&fixture.gateway, &fixture.function.page()).await;
    browser.click("button", "CloudEvent").await;
    browser.choose("Event mode", "Structured").await;
    browser.fill("textbox", "Path and query", "/accepted").await;
    browser.click("DisclosureTriangle", "Headers…").await;
    browser.fill("textbox", "Headers", "ce-id: order-7").await;
    browser.choose("Mock event", "gitlab-tag").await;
    browser.click("button", "Send").await;
    browser.sees_in("region", "Reply", "202 Accepted").await;
    let event: Value = serde_json::from_slice(&fixture.ingress.last().body).unwrap();
    assert_eq!([&event["id"], &event["type"]], ["order-7", "dev.knative.sources.gitlab.tag_push"]);
}
