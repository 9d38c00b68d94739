//! A function's page on a phone.

use funcboard_tests::{api_server::ApiServer, browser::Browser, gateway::Home, prometheus::*, *};
use serde_json::json;

use crate::metrics::{Scheme, add_pod, two_a_second};

/// Waits until this JavaScript expression is true.
async fn until_true(browser: &Browser, claim: &str) {
    eventually(async || {
        equals(browser.script(&format!("return {claim}")).await, json!(true))
            .map_err(|_| claim.into())
    })
    .await;
}

async fn assert_conditions_and_tabs_fit(browser: &Browser) {
    browser.click("DisclosureTriangle", "Conditions and events").await;
    until_true(browser, "document.querySelector('.diagnosis td:last-child').offsetWidth > 250")
        .await;
    until_true(
        browser,
        "new Set([...document.querySelectorAll('.tabs a')].map(tab => tab.offsetTop)).size == 1",
    )
    .await;
    until_true(browser, "[...document.querySelectorAll('.tabs')].every(tabs => tabs.scrollWidth <= tabs.clientWidth)")
        .await;
}

async fn assert_a_tap_reads_a_chart(browser: &Browser) {
    browser.find("image", "Chart of Invocations…").await;
    let middle =
        "found.scrollIntoView({block: 'center'}); const it = found.getBoundingClientRect();
        return {x: it.x + it.width / 2, y: it.y + it.height / 2}";
    for (step, points) in
        [("touchStart", json!([browser.script(middle).await])), ("touchEnd", json!([]))]
    {
        browser
            .devtools("Input.dispatchTouchEvent", json!({"type": step, "touchPoints": points}))
            .await
            .unwrap();
    }
    until_true(browser, "document.activeElement == found").await;
    browser.sees("2xx: 1.8").await;
    until_true(
        browser,
        "document.querySelector('[role=tooltip]').getBoundingClientRect().right <= 390",
    )
    .await;
}

async fn assert_a_dialogs_button_is_in_view(browser: &Browser) {
    browser.click("link", "Settings").await;
    browser.click("button", "Delete…").await;
    browser.find("button", "Confirm").await;
    until_true(browser, "found.getBoundingClientRect().bottom <= innerHeight").await;
}

#[tokio::test]
async fn a_functions_page_can_be_used_on_a_phone() {
    let server = ApiServer::with_triggers().await;
    let function = server.deploy(&server.namespace().await, "echo").await;
    let condition = json!({"type": "Ready", "status": "Unknown", "reason": "RevisionMissing", "message": "It waits."});
    function.set_status(json!({"conditions": [condition]})).await;
    let mut history = History::default();
    add_pod(
        &mut history,
        Scheme::Scraped,
        (&function.namespace, "echo"),
        "a",
        History::ALWAYS,
        two_a_second,
    );
    let prometheus = Prometheus::with_history(&history).await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
        .serve(&["--prometheus", &prometheus.url])
        .await;
    let browser = Browser::open(&gateway, &function.page()).await;
    let phone = json!({"width": 390, "height": 600, "deviceScaleFactor": 1, "mobile": true});
    browser.devtools("Emulation.setDeviceMetricsOverride", phone).await.unwrap();
    browser.devtools("Emulation.setTouchEmulationEnabled", json!({"enabled": true})).await.unwrap();

    assert_conditions_and_tabs_fit(&browser).await;
    assert_a_tap_reads_a_chart(&browser).await;
    assert_a_dialogs_button_is_in_view(&browser).await;
}
