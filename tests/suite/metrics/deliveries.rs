//! What triggers have delivered, from series with the names and labels of Eventing 1.22.

use funcboard_api::{Deliveries, NoDataReason};
use funcboard_tests::{
    gateway::Home,
    prometheus::{History, Prometheus},
};
use serde_json::json;

use crate::fixture::Fixture;

const FILTER: &str = "job='eventing',instance='filter'";
const DISPATCHER: &str = "job='eventing',instance='dispatcher'";
const ADAPTER: &str = "job='eventing',instance='adapter'";

/// Adds a counter that is born with its first event, and has one more at each of these times.
fn add_events(history: &mut History, name: &str, labels: &str, times: &[i64]) {
    let count = |now| times.iter().filter(|time| **time <= now).count() as f64;
    history.add(
        &format!("{name}_duration_seconds_count"),
        labels,
        times[0]..History::ALWAYS.end,
        count,
    );
}

/// `ship` has a schedule, and a subscription whose dead letters go to `dead`.
async fn function_with_two_triggers() -> Fixture {
    let fixture = Fixture::new("ship").await;
    let namespace = &fixture.function.namespace;
    fixture.server.deploy(namespace, "dead").await;
    for spec in [
        json!({"schedule": {"cron": "0 0 1 1 *"}}),
        json!({"subscription": {"broker": "orders", "retries": 2, "dead_letter": "dead"}}),
    ] {
        fixture.change(json!({"add_trigger": spec})).await.unwrap();
    }
    fixture
}

/// Makes the series that Eventing would export for the two triggers.
async fn history_of_deliveries(fixture: &Fixture) -> History {
    let namespace = &fixture.function.namespace;
    let name_of = async |plural| {
        fixture.all(plural).await[0]["metadata"]["name"].as_str().unwrap().to_owned()
    };
    let (schedule, trigger) = (name_of("pingsources").await, name_of("triggers").await);

    let mut history = History::default();
    for (target, pod) in [
        (FILTER, "mt-broker-filter"),
        (DISPATCHER, "imc-dispatcher"),
        (ADAPTER, "pingsource-mt-adapter"),
    ] {
        history.add(
            "target_info",
            &format!("{target},k8s_pod_name='{pod}-7d9-x'"),
            History::ALWAYS,
            |_| 1.0,
        );
    }
    for (namespace, event_type, status, times) in [
        (namespace.as_str(), "paid", 204, &[-4_500, -2_400, -120][..]),
        (namespace, "lost", 204, &[-2_400]),
        (namespace, "paid", 500, &[-2_400, -2_400, -2_400]),
        ("elsewhere", "paid", 204, &[-120]),
    ] {
        let labels = format!(
            "{FILTER},messaging_destination_name='trigger:{trigger}.{namespace}',cloudevents_type='{event_type}',\
             http_response_status_code='{status}'"
        );
        add_events(&mut history, "kn_eventing_dispatch", &labels, times);
    }
    for host in [format!("dead.{namespace}"), "broker-filter.knative-eventing".to_owned()] {
        let labels = format!(
            "{DISPATCHER},kn_channel_name='orders-kne-trigger',kn_channel_namespace='{namespace}',\
             server_address='{host}.svc.cluster.local',http_response_status_code='204'"
        );
        add_events(&mut history, "http_client_request", &labels, &[-2_400]);
    }
    for (status, times) in [(200, &[-4_500, -2_400][..]), (503, &[-1_200])] {
        let labels = format!(
            "{ADAPTER},kn_source_name='{schedule}',kn_source_namespace='{namespace}',http_response_status_code='{status}'"
        );
        add_events(&mut history, "http_client_request", &labels, times);
    }
    history
}

/// Starts a Prometheus with this history, and asks for the function's deliveries in each range.
async fn deliveries(fixture: &Fixture, history: &History, ranges: &[&str]) -> Vec<Deliveries> {
    let namespace = &fixture.function.namespace;
    let prometheus = Prometheus::with_history(history).await;
    let flags =
        ["-n", namespace, "--prometheus", &prometheus.url, "--ingress", &fixture.ingress.url()];
    let gateway = Home::with_kubeconfig(&fixture.server.admin_kubeconfig()).serve(&flags).await;
    let mut answers = Vec::new();
    for range in ranges {
        let route = fixture.function.route(&format!("/deliveries?range={range}"));
        answers.push(gateway.get::<Deliveries>(&route).await.unwrap());
    }
    answers
}

/// Returns each trigger's counts of deliveries, failed attempts and dead letters.
fn figures(answer: &Deliveries) -> Vec<[Option<u64>; 3]> {
    Vec::from_iter(
        answer.triggers.iter().map(|each| [each.delivered, each.failed, each.dead_letters]),
    )
}

#[tokio::test]
async fn deliveries_are_reported_exactly_for_each_range() {
    let fixture = function_with_two_triggers().await;
    let history = history_of_deliveries(&fixture).await;
    let now = history.now();
    let answers = deliveries(&fixture, &history, &["15m", "1h", "7d"]).await;
    assert_eq!(figures(&answers[0]), [[Some(0), Some(0), None], [Some(1), Some(0), Some(0)]]);
    assert_eq!(figures(&answers[1]), [[Some(1), Some(1), None], [Some(3), Some(3), Some(1)]]);
    assert_eq!(figures(&answers[2]), [[Some(2), Some(1), None], [Some(4), Some(3), Some(1)]]);
    let last_run = answers[0].triggers[0].last_run.unwrap();
    assert!(!last_run.is_delivered);
    assert!((last_run.at - (now - 1_200)).abs() <= 20, "{last_run:?} at {now}");
}

#[tokio::test]
async fn deliveries_are_unknown_if_eventing_is_not_scraped() {
    let fixture = function_with_two_triggers().await;
    let mut without_eventing = History::default();
    without_eventing.add("up", "job='other'", History::ALWAYS, |_| 1.0);
    let answer = deliveries(&fixture, &without_eventing, &["1h"]).await.remove(0);
    assert_eq!(figures(&answer), [[None; 3]; 2]);
    assert_eq!(answer.no_data.unwrap().reason, NoDataReason::NoEventingSeries);
}
