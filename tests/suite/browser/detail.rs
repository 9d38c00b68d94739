//! A function's page: its diagnosis, deploy board and charts.

use std::net::TcpListener;

use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    knative::*,
    prometheus::*,
    *,
};
use serde_json::json;
use thirtyfour::Key;

use crate::metrics::{Scheme, add_autoscaler, add_pod, two_a_second};

/// Adds a revision whose pod crashes, while one pod of the old revision starts and another stops.
async fn fail_a_deploy(server: &ApiServer, function: &Deployed<'_>) {
    function.add_pod(1, "starting", json!({"phase": "Pending"})).await;
    function.add_pod(1, "leaving", ready_pod()).await;
    server.delete(&function.pod_path(1, "leaving")).await;
    function.add_revision(2).await;
    function.add_pod(2, "crashing", crashing_pod()).await;
    function
        .set_status(json!({
            "latestCreatedRevisionName": "echo-00002",
            "conditions": [{"type": "Ready", "status": "Unknown", "reason": "NovelReason"}],
        }))
        .await;
    let event = json!({
        "metadata": {"name": "e"},
        "involvedObject": {
            "kind": "Pod",
            "namespace": function.namespace,
            "name": "echo-00002-deployment-abc-crashing",
        },
        "type": "Warning",
        "reason": "BackOff",
        "message": "Back-off restarting",
    });
    server.create(&collection(&function.namespace, "events"), &event).await;
}

async fn assert_the_failure_is_explained(browser: &Browser) {
    browser
        .sees_in(
            "region",
            "Diagnosis",
            "The new revision 00002 exits with code 3: fatal: KEY is not set; echo-00001 is still serving.",
        )
        .await;
    browser.sees_in("region", "Pods", ["1 of 4 ready", "100%"]).await;
    let squares = [
        "echo-00001-deployment-abc-a: ready",
        "echo-00001-deployment-abc-starting: starting",
        "echo-00001-deployment-abc-leaving: stopping",
        "echo-00002-deployment-abc-crashing: failing (CrashLoopBackOff), 4 restarts",
    ];
    for square in squares {
        let image = browser.find("image", &format!("Pod {square}")).await;
        assert_contains(image.attr("title").await.unwrap().unwrap(), square);
    }
    browser.click("DisclosureTriangle", "Conditions and events").await;
    browser.sees_in("table", "Conditions", "NovelReason").await;
    browser.sees_in("table", "Events", "Back-off restarting").await;
    browser.look("degraded-detail").await;
}

async fn assert_a_chart_is_sharp_on_a_dense_screen(browser: &Browser) {
    let dense = json!({"width": 1200, "height": 900, "deviceScaleFactor": 2, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", dense).await.unwrap();
    let density =
        "const it = document.querySelector('canvas'); return Math.round(it.width / it.clientWidth)";
    eventually(async || equals(browser.script(density).await, json!(2))).await;
    // The middle column of the canvas must have an opaque blue pixel.
    let painted = "const it = document.querySelector('canvas');
        const pixels = it.getContext('2d').getImageData(it.width / 2, 0, 1, it.height).data;
        return pixels.some((blue, at) =>
            at % 4 == 2 && blue > pixels[at - 2] + 100 && pixels[at + 1] > 200)";
    assert_eq!(browser.script(painted).await, true);
}

/// The values are read with the pointer, with the keyboard and as a table.
async fn assert_the_charts_values_can_be_read(browser: &Browser) {
    let chart = browser.find("image", "Chart of Latency…").await;
    chart.scroll_into_view().await.unwrap();
    browser.driver.action_chain().move_to_element_center(&chart).perform().await.unwrap();
    browser.sees_in("figure", "Latency, ms", "p50: 75").await;
    browser.find("image", "Chart of Pods…").await.send_keys(Key::Left).await.unwrap();
    browser.sees_in("figure", "Pods", "requested: 3").await;
    browser.click("button", "Table").await;
    browser.sees_in("figure", "Invocations per second", "1.8\t0.2").await;
}

#[tokio::test]
async fn a_functions_page_follows_a_deploy_that_fails() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "echo").await;
    server.deploy(&function.namespace, "echo-js").await;
    let mut history = History::default();
    add_pod(
        &mut history,
        Scheme::Scraped,
        (&function.namespace, "echo"),
        "a",
        History::ALWAYS,
        two_a_second,
    );
    add_autoscaler(&mut history, Scheme::Scraped, (&function.namespace, "echo"));
    let prometheus = Prometheus::with_history(&history).await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
        .serve(&["--prometheus", &prometheus.url])
        .await;
    let browser = Browser::open(&gateway, &function.page()).await;
    browser.sees_in("region", "Pods", "1 of 1 ready").await;
    browser.sees_in("figure", "Invocations per second", ["in 1 h", "\n7,200 in 1 h"]).await;

    fail_a_deploy(server, &function).await;
    assert_the_failure_is_explained(&browser).await;
    assert_a_chart_is_sharp_on_a_dense_screen(&browser).await;
    assert_the_charts_values_can_be_read(&browser).await;

    server.delete(&function.path()).await;
    browser.sees("Function not found").await;
    browser.assert_console_is_clean().await;
}

const MARKUP: &str = "<img src=x onerror=alert(1)><h1>owned</h1>";

/// Opens a read-only list with one function, which has markup as its description and a script as
/// its URL. The listener stands in for Prometheus.
async fn open_list_with_unsafe_text() -> (Gateway, Browser, TcpListener) {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    server
        .patch(&function.path(), json!({"metadata": {"annotations": {"description": MARKUP}}}))
        .await;
    let traffic = json!([
        {"revisionName": "hello-00001", "percent": 100, "tag": "blue", "url": "https://blue-hello.functions.invalid"},
    ]);
    function.set_status(json!({"url": "javascript:alert(1)", "traffic": traffic})).await;
    // It accepts connections and never answers, so the charts stay loading.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let flags = [
        "-n",
        &function.namespace,
        "--read-only",
        "--prometheus",
        &format!("http://{}", silent.local_addr().unwrap()),
    ];
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&flags).await;
    let browser = Browser::open(&gateway, "/").await;
    browser.sees(MARKUP).await;
    (gateway, browser, silent)
}

async fn go_to_the_function(browser: &Browser) {
    browser.click("link", "hello").await;
    browser.sees_in("figure", "Pods", "Loading…").await;
    browser.sees([MARKUP, "This gateway is read-only"]).await;
}

#[tokio::test]
async fn markup_from_the_cluster_stays_text() {
    let (_gateway, browser, _silent) = open_list_with_unsafe_text().await;
    go_to_the_function(&browser).await;
    assert!(!browser.names("heading").await.contains(&"owned".into()));
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn only_web_addresses_become_links() {
    let (_gateway, browser, _silent) = open_list_with_unsafe_text().await;
    let foreign_links = "return [...document.links]
        .filter(link => link.origin != location.origin).map(link => link.href)";
    browser.find("button", "Copy javascript:alert(1)").await;
    assert_eq!(browser.script(foreign_links).await, json!([]));
    go_to_the_function(&browser).await;
    assert_eq!(
        browser.script(foreign_links).await,
        json!(["https://blue-hello.functions.invalid/"])
    );
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_read_only_gateway_disables_send() {
    let (_gateway, browser, _silent) = open_list_with_unsafe_text().await;
    go_to_the_function(&browser).await;
    assert!(!browser.find("button", "Send").await.is_enabled().await.unwrap());
    browser.assert_console_is_clean().await;
}
