//! What Prometheus says about each revision of a function.

use funcboard_api::{Chart, Comparison, Metrics};
use funcboard_tests::{
    gateway::Home,
    prometheus::{History, Prometheus},
    series::{Scheme, add_pod, two_a_second},
    *,
};

use super::with_three_revisions;
use crate::fixture::Fixture;

/// Istio counts the requests of both `shop` and `old`. Only `shop` has other series too.
fn add_istio_requests(history: &mut History, namespace: &str) {
    for (name, revision) in [("shop", "shop-00001"), ("old", "old-00001")] {
        let labels = format!(
            "destination_namespace='{namespace}',destination_configuration='{name}',destination_revision='{revision}',response_code='200'"
        );
        history.add("istio_revision_request_count", &labels, History::ALWAYS, two_a_second);
        for (bound, share) in [("0.05", 0.0), ("0.1", 1.0), ("+Inf", 1.0)] {
            history.add(
                "istio_revision_request_duration_bucket",
                &format!("{labels},le='{bound}'"),
                History::ALWAYS,
                |time| share * two_a_second(time),
            );
        }
    }
}

/// The pause container `POD` and the function `shop-js` must not count towards `shop`.
fn add_container_usage(history: &mut History, namespace: &str) {
    for (revision, container, mebibytes) in [
        ("shop-00001", "main", 60),
        ("shop-00002", "main", 30),
        ("shop-00001", "queue-proxy", 9),
        ("shop-00001", "POD", 500),
        ("shop-js-00001", "main", 500),
    ] {
        let labels = format!(
            "namespace='{namespace}',pod='{revision}-deployment-6d4f9b7c8d-x7k2p',container='{container}'"
        );
        history.add("container_memory_working_set_bytes", &labels, History::ALWAYS, |_| {
            f64::from(mebibytes) * 1_048_576.0
        });
        history.add("container_cpu_usage_seconds_total", &labels, History::ALWAYS, |time| {
            f64::from(mebibytes) * (time + 6_000) as f64 / 1_000.0
        });
    }
}

/// Returns `NAME=VALUE ` for each series, or else the reason why the chart has no data.
fn last_values(chart: Chart) -> String {
    let all_series = match chart {
        Chart::Series(all_series) => all_series,
        Chart::NoData(gap) => return gap.message,
    };
    let mut text = String::new();
    for series in all_series {
        text += &format!("{}={:.0} ", series.name, series.values.last().unwrap().unwrap());
    }
    text
}

/// This is one test, since it needs a Prometheus of its own.
#[tokio::test]
async fn each_revisions_figures_come_from_the_series_that_prometheus_has() {
    let Fixture { server, function, .. } = with_three_revisions().await;
    let namespace = function.namespace.as_str();
    server.deploy(namespace, "old").await;
    let mut history = History::default();
    add_pod(&mut history, Scheme::Scraped, (namespace, "shop"), "a", History::ALWAYS, two_a_second);
    add_istio_requests(&mut history, namespace);
    add_container_usage(&mut history, namespace);
    let prometheus = Prometheus::with_history(&history).await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
        .serve(&["--prometheus", &prometheus.url])
        .await;
    let metrics = async |name: &str, query: &str| {
        let route = server.function(namespace, name).route(&format!("/metrics{query}"));
        gateway.get::<Metrics>(&route).await.unwrap()
    };

    let whole = metrics("shop", "").await;
    assert_eq!(last_values(whole.cpu), "function=90 queue-proxy=9 ");
    assert_eq!(last_values(whole.memory), "function=90 queue-proxy=9 ");
    assert_eq!(whole.total.unwrap().requests, 7_200, "Istio's count must not be added");

    let split = metrics("shop", "?by_revision=true").await;
    assert_eq!(last_values(split.memory), "00001=60 00002=30 ");
    assert_eq!(last_values(split.invocations), "00001=2 ");
    assert_eq!(last_values(split.latency), "00001=98 ");
    assert_eq!(split.total.unwrap().requests, 7_200, "Istio's count must not be added");

    let old = metrics("old", "").await;
    assert_eq!(old.total.unwrap().requests, 7_200, "Istio's count is used where there is no other");
    assert_eq!(last_values(old.latency).split(' ').next(), Some("p50=75"));
    assert_contains(last_values(old.memory), "No pod");

    let comparison: Comparison = gateway.get(&function.route("/comparison")).await.unwrap();
    let mut rows = Vec::new();
    for (name, figures) in &comparison.revisions {
        rows.push((name.as_str(), figures.requests, figures.errors, figures.p50.unwrap().round()));
    }
    assert_eq!(rows, [("shop-00001", 7_200, 720, 75.0)]);
}
