//! Pods that come and go, and counters that restart, within one step of a long range.

use funcboard_api::{Chart, Comparison, Present, Range};
use funcboard_tests::{api_server::ApiServer, prometheus::*};

use super::{Scheme, add_pod, gateway_for, metrics};

/// Returns the highest value of a chart's series.
fn peak(chart: &Chart, name: &str) -> f64 {
    let Chart::Series(series) = chart else { panic!("{chart:?}") };
    let series = series.iter().find(|series| series.name == name).unwrap();
    series.values.iter().flatten().copied().fold(0.0, f64::max).round()
}

/// Four pods of 13 MiB ran one after another within the last hour, the second of another revision,
/// and the last with hardly a pause before it. None runs now.
pub fn add_pods_in_turn(history: &mut History, (namespace, name): (&str, &str)) {
    let turns = [(1, -3_000..-2_700), (2, -2_400..-2_100), (1, -900..-630), (1, -620..-400)];
    for (pod, (revision, during)) in turns.iter().enumerate() {
        let labels = format!(
            "namespace='{namespace}',pod='{name}-0000{revision}-deployment-6d4f9b7c8d-x7k2{pod}',container='main'"
        );
        history.add("container_memory_working_set_bytes", &labels, during.clone(), |_| {
            13.0 * 1_048_576.0
        });
        history.add("container_cpu_usage_seconds_total", &labels, during.clone(), |time| {
            (time + 3_000) as f64 / 50.0
        });
    }
    for revision in [1, 2] {
        let labels = format!(
            "k8s_namespace_name='{namespace}',kn_service_name='{name}',kn_revision_name='{name}-0000{revision}'"
        );
        let pods = |time| {
            turns.iter().filter(|(of, during)| *of == revision && during.contains(&time)).count()
                as f64
        };
        for metric in ["kn_revision_pods_count", "kn_revision_pods_requested"] {
            history.add(metric, &labels, History::ALWAYS, pods);
        }
    }
}

#[tokio::test]
async fn pods_that_ran_in_turn_count_only_while_they_ran() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let mut history = History::default();
    add_pods_in_turn(&mut history, (&namespace, "a"));
    let prometheus = Prometheus::with_history(&history).await;
    server.deploy(&namespace, "a").await.add_revision(2).await;
    let gateway = gateway_for(&[], &prometheus.url).await;
    for range in ["1h", "6h", "24h", "7d"] {
        let metrics = metrics(&gateway, (&namespace, "a"), range).await;
        assert_eq!(peak(&metrics.memory, "function"), 13.0, "{range}");
        assert_eq!(peak(&metrics.pods, "ready"), 1.0, "{range}");
        assert_eq!(
            metrics.present,
            Present { pods: Some(0.0), cpu: None, memory: None },
            "{range}"
        );
    }
}

#[tokio::test]
async fn a_longer_range_never_counts_fewer_when_a_counter_restarts() {
    let namespace = ApiServer::shared().await.namespace().await;
    let function = (namespace.as_str(), "a");
    let mut history = History::default();
    // It restarts twice, and each time counts past where it was.
    let levels =
        [(-3_300, 1_000.0), (-2_700, 10.0), (-2_400, 2_000.0), (-1_500, 10.0), (-1_200, 3_000.0)];
    let count = |time| levels.iter().rfind(|(from, _)| *from <= time).unwrap().1;
    add_pod(&mut history, Scheme::Scraped, function, "only", -3_300..900, count);
    let prometheus = Prometheus::with_history(&history).await;
    let gateway = gateway_for(&[function], &prometheus.url).await;
    for range in [Range::Hour, Range::SixHours, Range::Day, Range::Week] {
        assert_eq!(
            metrics(&gateway, function, range.code()).await.total.unwrap().requests,
            6_000,
            "{range:?}"
        );
        let route = format!(
            "/environments/test/namespaces/{namespace}/functions/a/comparison?range={}",
            range.code()
        );
        assert_eq!(
            gateway.get::<Comparison>(&route).await.unwrap().revisions["a-00001"].requests,
            6_000,
            "{range:?}"
        );
    }
}
