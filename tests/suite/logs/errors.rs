//! From the list to last night's stack trace.

use funcboard_api::ErrorGroups;
use funcboard_tests::{
    api_server::ApiServer, browser::Browser, kubelet::Kubelet, loki::Loki, prometheus::*,
    series::*, *,
};
use serde_json::json;

use super::home_with;
use crate::browser::list::shows;

fn failed_request(id: &str) -> String {
    let stack = "TypeError: Cannot read properties of undefined (reading 'price')\n    at total (/app/basket.js:12:31)\n    \
                 at handler (/app/index.js:4:10)";
    let line = json!({
        "level": "error", "message": "POST /orders failed with 500", "method": "POST", "path": "/orders", "status": 500,
        "duration_ms": 12, "request_id": id, "stack": stack,
    });
    line.to_string()
}

#[tokio::test]
async fn last_nights_failure_is_three_clicks_from_the_list() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    server.deploy(&namespace, "healthy").await;
    let function = server.deploy(&namespace, "nightly").await;
    function.scale_to_zero().await;
    let deploy = json!({
        "funcboard.dev/author": "Ada Lovelace",
        "funcboard.dev/commit": "9f2c41d0aa55",
        "funcboard.dev/commit-title": "Price <b>baskets</b> by weight",
        "funcboard.dev/pipeline": "https://gitlab.example.com/acme/shop/-/pipelines/77",
    });
    server.patch(&function.revision_path(1), json!({"metadata": {"annotations": deploy}})).await;
    let mut history = History::default();
    add_pod(
        &mut history,
        Scheme::Promoted,
        (&namespace, "nightly"),
        "a",
        -15_000..-14_400,
        |time| {
            if time < -14_700 { 0.0 } else { 30.0 }
        },
    );
    add_autoscaler(&mut history, Scheme::Promoted, (&namespace, "healthy"));
    let prometheus = Prometheus::with_history(&history).await;
    let loki = Loki::start().await;
    let pod = "nightly-00001-deployment-6d4f9-zzzzz";
    let night = history.now() - 14_700;
    loki.add(&namespace, pod, night - 5, "listening");
    for second in 0..3 {
        loki.add(&namespace, pod, night + second, &failed_request(&format!("req-{second}")));
    }
    let python = "Traceback (most recent call last):\n  File \"/app/ship.py\", line 3, in send\n    post(parcel)\nKeyError: 'zip'";
    loki.add(&namespace, pod, night + 9, python);
    let settings = format!("prometheus = '{}'\nlogs = {{ loki = '{}' }}", prometheus.url, loki.url);
    let gateway = home_with(&namespace, &settings).await.serve(&[]).await;

    // The third click shows the trace, the request and the deploy.
    let browser = Browser::open(&gateway, "/").await;
    browser.click("button", "24 h").await;
    browser.click("button", "Erroring 1").await;
    shows(&browser, &["nightly"]).await;
    browser.click("link", "nightly").await;
    let found = [
        "at total (/app/basket.js:12:31)",
        "3 times",
        "POST /orders answered 500 after 12 ms, request ID req-2",
        "revision 00001, deployed by Ada Lovelace",
        "9f2c41d",
        "Price <b>baskets</b> by weight",
        "KeyError: 'zip'",
    ];
    browser.sees_in("region", "Errors", found).await;
    assert_eq!(
        browser.find("link", "Pipeline").await.attr("href").await.unwrap().unwrap(),
        deploy["funcboard.dev/pipeline"]
    );
    browser.look("errors").await;

    // The lines around the error are in the history.
    browser.click("link", "Logs around the latest one").await;
    browser
        .sees_in(
            "log",
            "Log lines",
            ["listening", "ERROR POST /orders failed with 500: TypeError", "post(parcel)"],
        )
        .await;
    browser.look("logs-history").await;
    browser.click("button", "Errors").await;
    browser.sees_in("region", "Errors", "3 times").await;
    browser.assert_console_is_clean().await;

    // The terminal has the trace too.
    assert_contains(
        gateway.home.run(&["get", "nightly", "--range", "24h"]).await.success().stdout,
        "at total (/app/basket.js:12:31)",
    );
}

#[tokio::test]
async fn a_new_revisions_errors_are_told_from_the_old_ones() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "novel").await;
    let namespace = &function.namespace;
    function.add_revision(2).await;
    let mut history = History::default();
    add_pod(
        &mut history,
        Scheme::Promoted,
        (namespace, "novel"),
        "a",
        // Errors from before the revision was made would be taken for a namesake's.
        0..900,
        |time| 20.0 * two_a_second(time),
    );
    let prometheus = Prometheus::with_history(&history).await;
    let loki = Loki::start().await;
    loki.add(
        namespace,
        "novel-00001-deployment-6d4f9-zzzzz",
        history.now() - 7_200,
        "ERROR timeout after 30 s",
    );
    loki.add(
        namespace,
        "novel-00002-deployment-6d4f9-zzzzz",
        history.now() - 2,
        &format!("ERROR timeout after 31 s\n{}", failed_request("a")),
    );
    let lines = "ERROR no table orders\nERROR no table orders\nINFO handled an error";
    Kubelet::shared().await.write("novel-00001-deployment-abc-a", "user-container", lines);
    let settings = format!("prometheus = '{}'\nlogs = {{ loki = '{}' }}", prometheus.url, loki.url);
    let gateway = home_with(namespace, &settings).await.serve(&[]).await;

    // An error is new only if no earlier revision had it.
    let errors: ErrorGroups = gateway.get(&function.route("/errors?range=1h")).await.unwrap();
    let mut found = Vec::from_iter(
        errors.groups.iter().map(|group| (&group.sample.summary[..9], group.count, group.is_new)),
    );
    found.sort();
    assert_eq!(
        found,
        [("ERROR no ", 2, None), ("ERROR tim", 1, Some(false)), ("TypeError", 1, Some(true))]
    );

    // The diagnosis quotes the commonest error.
    let browser = Browser::open(&gateway, &function.page()).await;
    browser
        .sees_in(
            "region",
            "Diagnosis",
            "The most frequent error in its logs: ERROR no table orders",
        )
        .await;
    browser.sees_in("region", "Errors", "New in 00002").await;
    browser.look("erring").await;
}
