//! Charts from a real Prometheus whose past is known, so that totals are exact.

mod cold_starts;
mod counters;
mod deliveries;
mod long_ranges;
mod no_data;
mod recent;
mod schemes;
mod stores;
mod usage;
mod windows;

use funcboard_api::{Chart, Metrics, NoDataReason};
pub use funcboard_tests::series::*;
use funcboard_tests::{
    api_server::ApiServer,
    gateway::{Gateway, Home},
    knative::{collection, service},
};

/// Creates a Service for each namespace and name, and serves all namespaces.
async fn gateway_for(functions: &[(&str, &str)], prometheus: &str) -> Gateway {
    let server = ApiServer::shared().await;
    for (namespace, name) in functions {
        server.create(&collection(namespace, "services"), &service(namespace, name)).await;
    }
    Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["--prometheus", prometheus]).await
}

async fn metrics(gateway: &Gateway, (namespace, name): (&str, &str), range: &str) -> Metrics {
    gateway
        .get(&format!(
            "/environments/test/namespaces/{namespace}/functions/{name}/metrics?range={range}"
        ))
        .await
        .unwrap()
}

/// Returns each series' name and its rounded values, without repeats.
fn levels(chart: &Chart) -> Vec<(&str, Vec<Option<f64>>)> {
    let Chart::Series(series) = chart else { panic!("{chart:?}") };
    let distinct = |values: &[Option<f64>]| {
        let mut values: Vec<_> =
            values.iter().map(|value| value.map(|value| (value * 100.0).round() / 100.0)).collect();
        values.dedup();
        values
    };
    series.iter().map(|series| (series.name.as_str(), distinct(&series.values))).collect()
}

/// Returns why a chart is empty, and all that the page says about it.
fn reason(chart: &Chart) -> (NoDataReason, String) {
    let Chart::NoData(gap) = chart else { panic!("{chart:?}") };
    (gap.reason, format!("{} {}", gap.message, gap.next_step))
}
