//! The list's figures, on the page and in the terminal.

use axum::http::StatusCode;
use funcboard_api::{EnvironmentUsage, NoDataReason};
use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    knative::*,
    prometheus::*,
    query_log::QueryLog,
    series::*,
    wire::Wire,
    *,
};
use futures_util::{StreamExt, future::join_all, stream};
use serde_json::{Value, json};

use crate::browser::list::shows;

/// `busy` fails a tenth of its requests, `calm` fails none, `idle` has had none, and nothing is
/// known of `unseen`.
async fn deploy_four_functions() -> (String, Prometheus) {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    for (name, author) in [("busy", "Zoe"), ("calm", "Ada"), ("idle", "Max"), ("unseen", "Max")] {
        let function = server.deploy(&namespace, name).await;
        let annotations = json!({"funcboard.dev/author": author, "funcboard.dev/commit": format!("{}c0ffee12345", name.len())});
        server
            .patch(&function.revision_path(1), json!({"metadata": {"annotations": annotations}}))
            .await;
    }
    let mut history = History::default();
    // The errors ended a while ago, so that they do not change the verdict.
    add_pod(&mut history, Scheme::Promoted, (&namespace, "busy"), "a", -3_000..-1_200, |time| {
        2.0 * (time + 3_000) as f64
    });
    add_autoscaler(&mut history, Scheme::Promoted, (&namespace, "busy"));
    let labels = |name| {
        format!("namespace_name='{namespace}',service_name='{name}',revision_name='{name}-00001'")
    };
    let counter = format!("{},response_code='200'", labels("calm"));
    history.add("revision_request_count", &counter, History::ALWAYS, |time| {
        3.0 * (time + 6_000) as f64
    });
    history.add("autoscaler_actual_pods", &labels("idle"), History::ALWAYS, |_| 0.0);
    (namespace, Prometheus::with_history(&history).await)
}

async fn serve(namespace: &str, prometheus: &str) -> Gateway {
    let home = Home::with_kubeconfig(&ApiServer::shared().await.admin_kubeconfig());
    home.serve(&["-n", namespace, "--prometheus", prometheus]).await
}

/// Waits until a row has these requests, share of 5xx, p95, pod-hours and author.
async fn until_row_has(browser: &Browser, name: &str, expected: [&str; 5]) {
    let script = format!(
        "const row = document.querySelector('a[title={name}]')?.closest('tr');
         return [...row?.querySelectorAll('.figure, .author') ?? []].map((cell) => cell.textContent)"
    );
    eventually(async || equals(browser.script(&script).await, json!(expected))).await;
}

async fn assert_each_row_has_its_figures(browser: &Browser) {
    until_row_has(browser, "busy", ["3,570", "10%", "98 ms", "2", "Zoe"]).await;
    until_row_has(browser, "calm", ["10,800", "0%", "–", "–", "Ada"]).await;
    until_row_has(browser, "idle", ["0", "–", "–", "0", "Max"]).await;
    until_row_has(browser, "unseen", ["–", "–", "–", "–", "Max"]).await;
    let reason = "return document.querySelector('a[title=unseen]').closest('tr').querySelector('.requests').title";
    assert_eq!(
        browser.script(reason).await,
        "No request metrics were found for it in the last 1 h."
    );
    eventually(async || {
        let labels = browser.names("image").await;
        equals(labels.iter().filter(|label| label.ends_with("with errors")).count(), 1)
    })
    .await;
    browser.look("list-figures").await;
}

/// It leaves the list sorted by author.
async fn sort_by_each_column(browser: &Browser) {
    for (column, order) in [
        ("Requests", ["calm", "busy", "idle", "unseen"]),
        ("Requests", ["idle", "busy", "calm", "unseen"]),
        ("5xx", ["busy", "calm", "idle", "unseen"]),
        ("Author", ["calm", "idle", "unseen", "busy"]),
    ] {
        browser.click("button", column).await;
        shows(browser, &order).await;
    }
}

async fn filter_by_commit_and_errors(browser: &Browser) {
    browser.fill("searchbox", "Search functions", "6c0ffee").await;
    shows(browser, &["unseen"]).await;
    browser.fill("searchbox", "Search functions", "").await;
    browser.click("button", "Recently changed 4").await;
    browser.click("button", "Erroring 1").await;
    shows(browser, &["busy"]).await;
    browser.click("button", "5 min").await;
    browser.sees("No function matches").await;
    let url = browser.url().await;
    assert!(url.ends_with("/?erroring=true&changed=true&range=5m&sort=author"), "{url}");
    browser.driver.back().await.unwrap();
    shows(browser, &["busy"]).await;
}

#[tokio::test]
async fn the_list_can_be_explored_by_each_functions_figures() {
    let (namespace, prometheus) = deploy_four_functions().await;
    let wire = Wire::to(&prometheus.url).await;
    wire.stall();
    let gateway = serve(&namespace, &format!("http://{}", wire.address)).await;
    let browser = Browser::open(&gateway, "/").await;
    // The rows do not wait for the figures.
    until_row_has(&browser, "busy", ["…", "…", "…", "…", "Zoe"]).await;
    browser.find("button", "Erroring –").await;

    let gateway = serve(&namespace, &prometheus.url).await;
    browser.go(&gateway.link).await;
    assert_each_row_has_its_figures(&browser).await;
    sort_by_each_column(&browser).await;
    filter_by_commit_and_errors(&browser).await;
}

#[tokio::test]
async fn the_terminal_gives_the_lists_figures_as_far_as_their_queries_succeed() {
    let (namespace, prometheus) = deploy_four_functions().await;
    let log = QueryLog::before(&prometheus.url).await;
    let gateway = serve(&namespace, &log.url).await;
    let run = async |words: &[&str]| {
        gateway
            .home
            .run(&[words, &["-n", &namespace, "--prometheus", &log.url]].concat())
            .await
            .success()
    };

    let table = run(&["list", "--range", "1h"]).await.stdout;
    let requests_of = |name: &str| {
        let line = table.lines().find(|line| line.split_whitespace().nth(2) == Some(name)).unwrap();
        line.split_whitespace().nth(4).unwrap()
    };
    assert_eq!(["busy", "idle", "unseen"].map(requests_of), ["3570", "0", "-"], "{table}");

    let listed: Value =
        serde_json::from_str(&run(&["list", "--range", "1h", "-o", "json"]).await.stdout).unwrap();
    let got: Value =
        serde_json::from_str(&run(&["get", "busy", "-o", "json"]).await.stdout).unwrap();
    for usage in [&listed["functions"][0]["usage"], &got["usage"]] {
        assert_eq!([&usage["requests"], &usage["errors"]], [3_570, 357], "{usage}");
        assert!((97.0..=100.0).contains(&usage["p95_ms"].as_f64().unwrap()), "{usage}");
        assert_eq!(usage["pod_hours"].as_f64().unwrap().ceil(), 2.0, "{usage}");
    }
    assert_contains(run(&["get", "busy"]).await.stdout, "3570 in the last 1 h");

    // When the query for latency fails, the other figures remain.
    log.refuse("_bucket", StatusCode::UNPROCESSABLE_ENTITY);
    let usage: EnvironmentUsage = gateway.get("/environments/test/usage?range=6h").await.unwrap();
    assert_eq!(
        Vec::from_iter(usage.gaps().iter().map(|gap| gap.reason)),
        [NoDataReason::QueryFailed]
    );
    let busy = usage.functions.values().next().unwrap();
    assert_eq!(busy.requests, Some(3_570));
    assert_eq!(busy.p95_ms, None);
    assert_contains(run(&["list", "--range", "1h"]).await.stderr, "too many samples");
}

async fn assert_viewers_share_a_few_queries(gateway: &Gateway, log: &QueryLog) {
    let viewers =
        (0..10).map(|_| gateway.get::<EnvironmentUsage>("/environments/test/usage?range=6h"));
    for usage in join_all(viewers).await {
        assert_eq!(usage.unwrap().functions.len(), 1);
    }
    // The verdicts have queries of their own, which look at minutes.
    let texts = Vec::from_iter(log.all().iter().map(|query| query.parameter("query")));
    let of_range = Vec::from_iter(
        texts.iter().filter(|text| text.contains("21600s") || text.contains("21599999ms")),
    );
    assert!((3..=6).contains(&of_range.len()), "{of_range:#?}");
    assert!(of_range.iter().all(|text| !text.contains("f-44")), "{of_range:#?}");
}

async fn assert_twenty_rows_fit_on_a_screen(browser: &Browser) {
    let size = json!({"width": 1280, "height": 900, "deviceScaleFactor": 1, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", size).await.unwrap();
    browser.find("button", "Ready 45").await;
    let whole_rows = "return [...document.querySelectorAll('tbody tr')].filter((row) => row.getBoundingClientRect().bottom <= 900).length";
    eventually(async || {
        let count = browser.script(whole_rows).await.as_u64().unwrap();
        if count >= 20 { Ok(()) } else { Err(format!("only {count} rows fit")) }
    })
    .await;
}

#[tokio::test]
async fn the_list_with_figures_scales_to_many_functions() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let deploy = async |number| drop(server.deploy(&namespace, &format!("f-{number:02}")).await);
    stream::iter(0..45).map(deploy).buffer_unordered(8).count().await;
    let mut history = History::default();
    add_pod(
        &mut history,
        Scheme::Promoted,
        (&namespace, "f-44"),
        "a",
        -3_000..-1_200,
        two_a_second,
    );
    add_pod(
        &mut history,
        Scheme::ScrapedWithPod,
        (&namespace, "f-44"),
        "b",
        History::ALWAYS,
        |_| 0.0,
    );
    add_autoscaler(&mut history, Scheme::Promoted, (&namespace, "f-44"));
    let prometheus = Prometheus::with_history(&history).await;
    let log = QueryLog::before(&prometheus.url).await;
    let gateway = serve(&namespace, &log.url).await;

    assert_viewers_share_a_few_queries(&gateway, &log).await;

    let browser = Browser::open(&gateway, "/").await;
    assert_twenty_rows_fit_on_a_screen(&browser).await;

    // Sorting also uses the figures of rows that were out of view.
    browser.click("button", "Requests").await;
    let first = "return document.querySelector('tbody a[title]').textContent";
    eventually(async || equals(browser.script(first).await, json!("f-44"))).await;
    server.delete(&collection(&namespace, "services")).await;
}
