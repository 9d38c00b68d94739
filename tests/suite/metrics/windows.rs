//! The overview: its leading figures, windows of time, cold starts and limits.

use funcboard_api::{ErrorKind, Metrics};
use funcboard_tests::{
    api_server::ApiServer, browser::Browser, gateway::Home, knative::*, prometheus::*, series::*, *,
};
use serde_json::json;
use thirtyfour::Key;

use super::gateway_for;

/// `pay` had two requests a second and three cold starts, and its pod uses 120 MiB.
fn history(namespace: &str) -> History {
    let mut history = History::default();
    add_pod(&mut history, Scheme::Promoted, (namespace, "pay"), "a", -5_400..-600, two_a_second);
    let revision = format!(
        "k8s_namespace_name='{namespace}',kn_service_name='pay',kn_revision_name='pay-00001'"
    );
    let awake = [-3_000..-2_700, -2_100..-1_800, -1_200..900];
    for metric in ["kn_revision_pods_count", "kn_revision_pods_requested"] {
        history.add(metric, &revision, History::ALWAYS, |time| {
            awake.iter().filter(|during| during.contains(&time)).count() as f64
        });
    }
    let woken = |time| awake.iter().filter(|during| during.start < time).count() as f64;
    for (bound, share) in [("1", 0.0), ("2.5", 1.0), ("+Inf", 1.0)] {
        let labels =
            format!("instance='activator',{revision},http_response_status_code='200',le='{bound}'");
        history.add(
            "http_server_request_duration_seconds_bucket",
            &labels,
            History::ALWAYS,
            |time| share * woken(time),
        );
    }
    let pod = format!(
        "namespace='{namespace}',pod='pay-00001-deployment-6d4f9b7c8d-x7k2p',container='user-container'"
    );
    history.add("container_memory_working_set_bytes", &pod, -1_200..900, |_| 120.0 * 1_048_576.0);
    history.add("container_cpu_usage_seconds_total", &pod, -1_200..900, |time| {
        (time + 3_000) as f64 / 50.0
    });
    history
}

/// The pod took 1 s to be scheduled, 4 s to pull its image, 2 s to start and 2 s to become ready.
async fn record_start_up(server: &ApiServer, function: &Deployed<'_>) {
    let created: jiff::Timestamp =
        server.get(&function.pod_path(1, "a")).await["metadata"]["creationTimestamp"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
    let after = |seconds| (created + jiff::SignedDuration::from_secs(seconds)).to_string();
    let status = json!({
        "conditions": [
            {"type": "PodScheduled", "status": "True", "lastTransitionTime": after(1)},
            {"type": "Ready", "status": "True", "lastTransitionTime": after(9)},
        ],
        "containerStatuses": [{
            "name": "user-container", "image": "a", "imageID": "", "ready": true, "restartCount": 0,
            "state": {"running": {"startedAt": after(7)}},
        }],
    });
    server.patch(&format!("{}/status", function.pod_path(1, "a")), json!({"status": status})).await;
    let pulled = json!({
        "metadata": {"name": "pulled"},
        "involvedObject": {"kind": "Pod", "namespace": function.namespace, "name": "pay-00001-deployment-abc-a"},
        "reason": "Pulled",
        "message": "Successfully pulled image \"a\" in 3.9s (4.1s including waiting). Image size: 5 bytes.",
    });
    server.create(&collection(&function.namespace, "events"), &pulled).await;
}

async fn assert_leading_figures(browser: &Browser) {
    browser
        .sees([
            "10% of requests",
            "98 ms",
            "Cold starts\n3\nthe slowest within 2.5 s",
            "Last deploy",
        ])
        .await;
    let start_up = [
        "3 cold starts in the last 1 h",
        "scheduling 1 s",
        "pulling 4 s",
        "starting 2 s",
        "becoming ready 2 s",
    ];
    browser.sees_in("figure", "Cold starts", start_up).await;
    browser
        .sees_in(
            "figure",
            "Memory, MiB",
            ["limit for a pod", "The limit is close: a pod used 120 of its 128 MiB"],
        )
        .await;
    browser.sees_in("figure", "CPU, millicores", "several times too large").await;
    browser.look("overview-figures").await;
}

async fn assert_one_cursor_reads_every_chart(browser: &Browser) {
    browser.find("image", "Chart of Pods…").await.send_keys(Key::End).await.unwrap();
    browser.sees_in("figure", "Memory, MiB", "limit for a pod: 128").await;
}

async fn drag_a_window_then_go_back(browser: &Browser) {
    let chart = browser.find("image", "Chart of Invocations…").await;
    chart.scroll_into_view().await.unwrap();
    let drag =
        browser.driver.action_chain().move_to_element_with_offset(&chart, -60, 0).click_and_hold();
    drag.move_by_offset(60, 0).release().perform().await.unwrap();
    browser.sees_in("figure", "Invocations per second", "in this window").await;
    assert_contains(browser.url().await, "?from=");
    browser.driver.back().await.unwrap();
    browser.sees_in("figure", "Invocations per second", "in 1 h").await;
}

async fn type_window(browser: &Browser, from: i64, to: i64) {
    for (label, time) in [("From", from), ("To", to)] {
        let script = format!(
            "const field = document.querySelector('[aria-label={label}]');
             const date = new Date({time} * 1000);
             const local = new Date(date - date.getTimezoneOffset() * 60000);
             field.value = local.toISOString().slice(0, 19);
             field.dispatchEvent(new Event('input', {{bubbles: true}}))"
        );
        browser.script(&script).await;
    }
    browser.click("button", "Show").await;
}

#[tokio::test]
async fn the_overview_gives_the_figures_of_any_window() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "pay").await;
    let container = json!({"image": "a", "resources": {"limits": {"memory": "128Mi", "cpu": "1"}}});
    server.patch(&function.revision_path(1), json!({"spec": {"containers": [container]}})).await;
    record_start_up(server, &function).await;
    let history = history(&function.namespace);
    let prometheus = Prometheus::with_history(&history).await;
    let gateway = gateway_for(&[], &prometheus.url).await;

    let start = (history.now() - 2_400) / 60 * 60;
    let window = format!("from={start}&to={}", start + 600);
    let metrics: Metrics =
        gateway.get(&function.route(&format!("/metrics?{window}"))).await.unwrap();
    assert_eq!(metrics.requests_and_errors(), Some((1_200, 120)));
    assert_eq!(metrics.cold_starts.unwrap().count, 1);

    let browser = Browser::open(&gateway, &function.page()).await;
    assert_leading_figures(&browser).await;
    assert_one_cursor_reads_every_chart(&browser).await;
    drag_a_window_then_go_back(&browser).await;

    browser.click("button", "Window of time").await;
    browser.find("button", "Show").await;
    type_window(&browser, start, start - 60).await;
    browser.sees("The window ends before it begins").await;
    browser.look("overview-window").await;
    type_window(&browser, start, start + 600).await;
    browser.sees_in("figure", "Invocations per second", "1,200 in this window, 120 failed").await;
    assert!(browser.url().await.ends_with(&format!("?{window}")));

    // The logs open on the same window.
    browser.click("link", "Logs").await;
    browser.find("log", "Log lines").await;
    assert!(browser.url().await.ends_with(&format!("?tab=logs&{window}")));
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn an_impossible_window_is_refused() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "pay").await;
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &function.namespace]).await;
    // The first has no end, the second ends before it begins, and the third is too long.
    for bad in ["from=5", "from=9&to=5", "from=0&to=700000"] {
        let refusal =
            gateway.get::<Metrics>(&function.route(&format!("/metrics?{bad}"))).await.unwrap_err();
        assert_eq!(refusal.kind, ErrorKind::Invalid, "{bad}");
    }
}
