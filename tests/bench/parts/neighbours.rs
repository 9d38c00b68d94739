//! How many samples Prometheus reads for one function's charts, alone and among thousands of
//! others.

use funcboard_api::Metrics;
use funcboard_tests::{
    prometheus::{History, Prometheus},
    query_log::QueryLog,
    series::{Scheme, add_autoscaler, add_pod, two_a_second},
};

use crate::{
    figures::{Figures, Measure, median},
    fleet::Fleet,
};

pub const ALONE: Measure = median("Samples read for one function's charts, alone in the store", "");
pub const AMONG_OTHERS: Measure =
    median("The same, among 5,000 others, a tenth of them in its namespace", "");

const OTHERS: usize = 5_000;
/// This range covers the charts' five minutes with what they look back on, and the minutes that
/// loading the store takes.
const STORED: std::ops::Range<i64> = -600..600;

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    let function = fleet.server.deploy(&fleet.server.namespace().await, "charted").await;
    for (others, measure) in [(0, ALONE), (OTHERS, AMONG_OTHERS)] {
        let history = history_among(others, &function.namespace);
        let prometheus = Prometheus::with_history(&history).await;
        let log = QueryLog::before(&prometheus.url).await;
        let gateway =
            fleet.home().serve(&["-n", &function.namespace, "--prometheus", &log.url]).await;
        let metrics: Metrics = gateway.get(&function.route("/metrics?range=5m")).await.unwrap();
        assert_eq!(metrics.total.unwrap().requests, 600);
        figures.record(measure, log.all().iter().map(|query| query.samples as f64).sum());
    }
    fleet.server.delete(&function.path()).await;
}

/// Returns the series of the function `charted` and of so many others, a tenth of them in its
/// namespace.
fn history_among(others: usize, namespace: &str) -> History {
    let scheme = Scheme::ScrapedWithPod;
    let mut history = History::default();
    add_pod(&mut history, scheme, (namespace, "charted"), "x7k2p", STORED, two_a_second);
    add_autoscaler(&mut history, scheme, (namespace, "charted"));
    for number in 0..others {
        let namespace =
            if number % 10 == 0 { namespace.to_owned() } else { format!("team-{}", number % 100) };
        let name = format!("f{number}");
        add_pod(&mut history, scheme, (&namespace, &name), "x7k2p", STORED, two_a_second);
    }
    history
}
