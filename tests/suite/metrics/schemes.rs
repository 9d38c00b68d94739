//! The same traffic gives the same figures, however its series are named and whichever store has
//! them.

use std::collections::BTreeMap;

use funcboard_api::{EnvironmentUsage, ErrorKind, FunctionKey, Metrics, Sparklines, Total};
use funcboard_tests::{
    api_server::ApiServer, gateway::Gateway, prometheus::*, query_log::QueryLog, series::*,
};

use super::{gateway_for, levels, metrics};

#[tokio::test]
async fn the_same_traffic_gives_the_same_charts_in_every_naming_scheme() {
    assert_store_gives_the_known_figures(Prometheus::with_history).await;
}

#[tokio::test]
async fn victoria_metrics_gives_the_same_charts() {
    assert_store_gives_the_known_figures(Prometheus::victoria_metrics).await;
}

async fn assert_store_gives_the_known_figures(start: impl AsyncFn(&History) -> Prometheus) {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let neighbour = server.namespace().await;
    let schemes = [
        ("labelled", Scheme::ScrapedWithPod),
        ("echo", Scheme::OpenCensus),
        ("echo-js", Scheme::Scraped),
        ("pushed", Scheme::Pushed),
        ("promoted", Scheme::Promoted),
    ];
    let mut history = History::default();
    for (name, scheme) in schemes {
        add_pod(&mut history, scheme, (&namespace, name), "ours", History::ALWAYS, two_a_second);
        add_pod(&mut history, scheme, (&neighbour, name), "theirs", History::ALWAYS, two_a_second);
        add_autoscaler(&mut history, scheme, (&namespace, name));
    }
    let store = start(&history).await;
    let queries = QueryLog::before(&store.url).await;
    let functions = schemes.map(|(name, _)| (namespace.as_str(), name));
    let gateway = gateway_for(&functions, &queries.url).await;

    for function in functions {
        assert_known_charts(&gateway, function).await;
    }
    assert_known_sparklines(&gateway, &functions, &neighbour).await;
    assert_no_charts_without_a_service(&gateway, &neighbour).await;
    assert_known_usage(&gateway, &functions, &neighbour).await;
    assert_queries_are_portable(&queries);
}

async fn assert_known_charts(gateway: &Gateway, function: (&str, &str)) {
    let hour = metrics(gateway, function, "1h").await;
    assert_eq!(
        hour.total,
        Some(Total { requests: 7_200, approximate: false }),
        "{function:?}: {hour:?}"
    );
    assert_eq!(
        levels(&hour.invocations),
        [("2xx", vec![Some(1.8)]), ("5xx", vec![Some(0.2)])],
        "{function:?}"
    );
    assert_eq!(
        levels(&hour.latency),
        [("p50", vec![Some(75.0)]), ("p95", vec![Some(97.5)]), ("p99", vec![Some(99.5)])],
        "{function:?}"
    );
    assert_eq!(
        levels(&hour.pods),
        [("requested", vec![Some(3.0)]), ("ready", vec![Some(2.0)])],
        "{function:?}"
    );
    assert_eq!(metrics(gateway, function, "5m").await.total.unwrap().requests, 600, "{function:?}");
}

/// The namespace `neighbour` has series but no Service, so its function gets no sparkline.
async fn assert_known_sparklines(gateway: &Gateway, functions: &[(&str, &str)], neighbour: &str) {
    let keys = functions.iter().map(|(namespace, name)| format!("{namespace}/{name}"));
    let asked = Vec::from_iter(keys).join(",");
    let route = format!("/environments/test/sparklines?functions={asked},{neighbour}/echo");
    let sparklines: Sparklines = gateway.get(&route).await.unwrap();
    let last_points = |series: &BTreeMap<_, Vec<Option<f64>>>| {
        Vec::from_iter(series.values().map(|rates| rates[29].map(round_to_tenths)))
    };
    assert_eq!(last_points(&sparklines.rates), [Some(2.0); 5]);
    assert_eq!(last_points(&sparklines.errors), [Some(0.2); 5]);
}

async fn assert_no_charts_without_a_service(gateway: &Gateway, neighbour: &str) {
    let route = format!("/environments/test/namespaces/{neighbour}/functions/echo/metrics");
    assert_eq!(gateway.get::<Metrics>(&route).await.unwrap_err().kind, ErrorKind::NotFound);
}

async fn assert_known_usage(gateway: &Gateway, functions: &[(&str, &str)], neighbour: &str) {
    let usage: EnvironmentUsage = gateway.get("/environments/test/usage?range=1h").await.unwrap();
    assert!(usage.functions.keys().all(|key| key.namespace() != neighbour), "{usage:?}");
    for &(namespace, name) in functions {
        let own = usage.functions[&FunctionKey::new(namespace, name).unwrap()];
        assert_eq!(own.requests, Some(7_200), "{name}");
        assert_eq!(own.errors, Some(720), "{name}");
        assert_eq!(own.p95_ms.map(round_to_tenths), Some(97.5), "{name}");
        assert_eq!(own.pod_hours.map(round_to_tenths), Some(2.0), "{name}");
    }
}

/// Google's managed Prometheus refuses a pattern for a name, and a query frontend moves a range of
/// one point.
fn assert_queries_are_portable(queries: &QueryLog) {
    for query in queries.all() {
        assert!(!query.parameter("query").contains("__name__=~"), "{query:?}");
        if query.is_range {
            assert_ne!(query.parameter("start"), query.parameter("end"), "{query:?}");
        }
    }
}

fn round_to_tenths(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}
