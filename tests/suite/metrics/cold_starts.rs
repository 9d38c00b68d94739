//! Requests that wait for a pod, or never get one.

use funcboard_api::{Comparison, Metrics, NoDataReason, Sparklines};
use funcboard_tests::{api_server::ApiServer, browser::Browser, prometheus::*, *};

use super::{add_activator, gateway_for, long_ranges::add_pods_in_turn, metrics, reason};

/// Returns each class of status with its requests, and how many of those never reached a pod.
fn counts(metrics: &Metrics) -> Vec<(&str, u64, u64)> {
    metrics.counts.iter().map(|count| (&*count.class, count.requests, count.unanswered)).collect()
}

/// Ten minutes ago, `waits` served 100 requests, all within 100 ms of its own, but the 90 that
/// succeeded waited seconds for a pod. Two more gave up waiting. No pod ever came for the five
/// requests to `dies`.
fn cold_starts(namespace: &str) -> History {
    let mut history = History::default();
    let identity = format!(
        "k8s_namespace_name='{namespace}',kn_service_name='waits',kn_revision_name='waits-00001'"
    );
    history.add("target_info", &format!("instance='pod',{identity}"), -600..-500, |_| 1.0);
    for (status, count) in [("200", 90.0), ("500", 10.0)] {
        let labels = format!(
            "instance='pod',kn_route_tag='kn:disabled',http_response_status_code='{status}'"
        );
        history.add("http_server_request_duration_seconds_count", &labels, -600..-500, |_| count);
        for (bound, within) in [("0.075", 0.0), ("0.1", count), ("+Inf", count)] {
            let labels = format!("{labels},le='{bound}'");
            history.add("http_server_request_duration_seconds_bucket", &labels, -600..-500, |_| {
                within
            });
        }
        for side in ["server", "client"] {
            add_activator(&mut history, (namespace, "waits"), side, status, -605..900, |_| count);
        }
    }
    for (bound, within) in [("2.5", 0.0), ("5", 90.0), ("+Inf", 90.0)] {
        let labels =
            format!("instance='activator',{identity},http_response_status_code='200',le='{bound}'");
        history.add("http_server_request_duration_seconds_bucket", &labels, -605..900, |_| within);
    }
    add_activator(&mut history, (namespace, "waits"), "server", "504", -605..900, |_| 2.0);
    add_activator(&mut history, (namespace, "dies"), "server", "504", -605..900, |_| 5.0);
    history
}

#[tokio::test]
async fn requests_that_reached_no_pod_are_counted_once_in_every_figure() {
    let namespace = ApiServer::shared().await.namespace().await;
    let prometheus = Prometheus::with_history(&cold_starts(&namespace)).await;
    let [waits, dies] = ["waits", "dies"].map(|name| (namespace.as_str(), name));
    let gateway = gateway_for(&[waits, dies], &prometheus.url).await;

    for range in ["15m", "1h", "7d"] {
        assert_eq!(
            counts(&metrics(&gateway, waits, range).await),
            [("2xx", 90, 0), ("5xx", 12, 2)],
            "{range}"
        );
    }
    let hour = metrics(&gateway, dies, "1h").await;
    assert_eq!(counts(&hour), [("5xx", 5, 5)]);
    assert_eq!(hour.total.unwrap().requests, 5);
    assert_contains(reason(&hour.latency).1, "None of the requests in the last 1 h reached a pod");

    let route = format!("/environments/test/namespaces/{namespace}/functions/waits/comparison");
    let figures = gateway.get::<Comparison>(&route).await.unwrap().revisions["waits-00001"];
    assert_eq!((figures.requests, figures.errors), (102, 12));
    let route = format!("/environments/test/sparklines?functions={namespace}/dies");
    let sparklines: Sparklines = gateway.get(&route).await.unwrap();
    // Each point is a rate per second that holds for a minute.
    let sum_of_rates: f64 = sparklines.rates.values().flatten().flatten().sum();
    assert_eq!((sum_of_rates * 60.0).round(), 5.0);
}

#[tokio::test]
async fn the_page_shows_what_became_of_requests_that_waited_for_a_pod() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let mut history = cold_starts(&namespace);
    add_pods_in_turn(&mut history, (&namespace, "waits"));
    let prometheus = Prometheus::with_history(&history).await;
    server.deploy(&namespace, "waits").await.scale_to_zero().await;
    let gateway = gateway_for(&[], &prometheus.url).await;
    let browser = Browser::open(&gateway, &format!("/functions/test/{namespace}/waits")).await;
    browser.sees_in("figure", "Invocations per second", "102 in 1 h, 12 failed").await;
    browser
        .sees_in("figure", "Replies", ["00001", "90", "12", "2 of the 5xx never reached a pod"])
        .await;
    browser.sees_in("figure", "Latency, ms", "p95 99 ms over 1 h").await;
    browser.sees_in("figure", "Latency with queueing, ms", "p95 4.9 s over 1 h").await;
    browser.look("charts-cold-start").await;
    browser.click("checkbox", "By revision").await;
    browser.sees_in("figure", "Pods", ["00001", "00002"]).await;
    browser.look("charts-cold-start-by-revision").await;
}

#[tokio::test]
async fn without_the_activator_the_charts_say_what_they_cannot_see() {
    let namespace = ApiServer::shared().await.namespace().await;
    let mut history = History::default();
    let labels = format!("k8s_namespace_name='{namespace}',kn_service_name='a'");
    history.add("target_info", &labels, -600..-500, |_| 1.0);
    let prometheus = Prometheus::with_history(&history).await;
    let gateway = gateway_for(&[(&namespace, "a")], &prometheus.url).await;
    let hour = metrics(&gateway, (&namespace, "a"), "1h").await;
    assert_eq!(reason(&hour.latency_with_wait).0, NoDataReason::NoActivatorSeries);
    assert_contains(reason(&hour.invocations).1, "reached a pod");
}

mod recorded {
    use super::*;

    #[tokio::test]
    #[ignore = "needs FUNCBOARD_TEST_DATA"]
    async fn a_real_nodes_scrapes_give_the_requests_that_were_sent() {
        let data = test_data().unwrap();
        let namespace = ApiServer::shared().await.namespace().await;
        let mut history = History::default();
        for process in ["activator", "queue-proxy"] {
            let scrape = std::fs::read_to_string(
                data.join(format!("knative/recorded-on-a-node/metrics/{process}.prom")),
            );
            for line in scrape.unwrap().replace(r#"="load""#, &format!("='{namespace}'")).lines() {
                let Some((name, rest)) = line.split_once('{') else { continue };
                let (labels, value) = rest.rsplit_once("} ").unwrap();
                history.add(name, &format!("instance='{process}',{labels}"), -120..-60, |_| {
                    value.parse().unwrap()
                });
            }
        }
        let prometheus = Prometheus::with_history(&history).await;
        let [mixed, dies] = ["l-m", "l-dies"].map(|name| (namespace.as_str(), name));
        let gateway = gateway_for(&[mixed, dies], &prometheus.url).await;
        assert_eq!(
            counts(&metrics(&gateway, mixed, "1h").await),
            [("2xx", 270, 0), ("5xx", 14, 1)]
        );
        assert_eq!(counts(&metrics(&gateway, dies, "1h").await), [("5xx", 5, 5)]);
    }
}
