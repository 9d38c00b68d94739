//! The recent requests that verdicts depend on.

use std::{collections::HashMap, sync::Arc};

use funcboard_api::{Error, ErrorKind, FunctionKey};
use funcboard_cluster::{
    Cluster, Connection, Namespaces, Settings,
    metrics::{MetricsSetting, read_recent_requests},
    now,
};
use funcboard_knative::requests::RevisionRequests;
use funcboard_tests::{assert_contains, process::free_port, prometheus::*};

use super::{Scheme, add_activator, add_pod, two_a_second};

/// Makes an environment whose API server cannot be reached.
fn cluster(metrics: MetricsSetting, namespaces: &[&str]) -> Arc<Cluster> {
    let namespaces =
        Namespaces::new(namespaces.iter().map(|name| name.to_string()).collect()).unwrap();
    let connection =
        Connection::from_config(|| Err(Error::new(ErrorKind::Unreachable, "It is down.", "Wait.")));
    Cluster::new(Settings { namespaces, metrics, ..Settings::default() }, connection)
}

fn prometheus_at(url: &str) -> MetricsSetting {
    MetricsSetting::At(Box::new(url.parse::<url::Url>().unwrap().into()))
}

async fn recent_requests(history: &History) -> HashMap<FunctionKey, Vec<RevisionRequests>> {
    let prometheus = Prometheus::with_history(history).await;
    let cluster = cluster(prometheus_at(&prometheus.url), &["shop", "review-*"]);
    let functions = read_recent_requests(&cluster).await.unwrap();
    // A few queries find the functions with errors, and a few more count their requests.
    assert!(prometheus.queries().await <= 12);
    functions
}

/// Returns each revision's name, requests, errors and unanswered requests.
fn figures(functions: &HashMap<FunctionKey, Vec<RevisionRequests>>) -> Vec<(&str, u64, u64, u64)> {
    let all = functions.values().flatten();
    let mut figures: Vec<_> =
        all.map(|each| (&*each.revision, each.total, each.errors, each.unanswered)).collect();
    figures.sort();
    figures
}

fn add_replies(
    history: &mut History,
    revision: &str,
    status: u16,
    from: i64,
    count: impl Fn(i64) -> f64,
) {
    let (name, _) = revision.split_once('-').unwrap();
    let labels = format!(
        "instance='{revision}',namespace_name='shop',service_name='{name}',revision_name='{revision}',response_code='{status}'"
    );
    history.add("revision_request_count", &labels, from..900, count);
}

#[tokio::test]
async fn each_request_of_the_environment_is_counted_once_in_every_scheme() {
    let mut history = History::default();
    let schemes = [
        ("a", Scheme::OpenCensus),
        ("b", Scheme::Scraped),
        ("c", Scheme::Pushed),
        ("d", Scheme::Promoted),
    ];
    for (name, scheme) in schemes {
        add_pod(&mut history, scheme, ("shop", name), "ours", -900..900, two_a_second);
        add_pod(&mut history, scheme, ("shop-2", name), "theirs", -900..900, two_a_second);
    }
    add_pod(&mut history, Scheme::Scraped, ("review-7", "e"), "ended", -90..-30, |_| 50.0);
    add_activator(&mut history, ("shop", "f"), "server", "504", -90..900, |_| 5.0);
    let steady =
        ["a-00001", "b-00001", "c-00001", "d-00001"].map(|revision| (revision, 600, 60, 0));
    assert_eq!(
        figures(&recent_requests(&history).await),
        [&steady[..], &[("e-00001", 50, 5, 0), ("f-00001", 5, 5, 5)]].concat()
    );
}

#[tokio::test]
async fn only_functions_with_errors_are_returned_but_with_all_their_revisions() {
    let mut history = History::default();
    add_replies(&mut history, "canary-1", 200, -900, two_a_second);
    add_replies(&mut history, "canary-2", 500, -60, |_| 7.0);
    add_replies(&mut history, "picky-1", 404, -900, two_a_second);
    add_replies(&mut history, "mended-1", 500, -900, |time| two_a_second(time.min(-400)));
    assert_eq!(
        figures(&recent_requests(&history).await),
        [("canary-1", 600, 0, 0), ("canary-2", 7, 7, 0)]
    );
}

#[tokio::test]
async fn errors_from_before_a_process_was_scraped_are_not_recent() {
    let mut history = History::default();
    for (revision, age) in [("old-1", 86_400), ("young-1", 100)] {
        add_replies(&mut history, revision, 500, -90, |_| 40.0);
        let started = (now() - age) as f64;
        history.add(
            "process_start_time_seconds",
            &format!("instance='{revision}'"),
            -90..900,
            |_| started,
        );
    }
    assert_eq!(figures(&recent_requests(&history).await), [("young-1", 40, 40, 0)]);
}

#[tokio::test]
async fn a_run_of_errors_is_dated_to_the_minute() {
    let began = now();
    let mut history = History::default();
    // An earlier run ended at -2,000.
    let errors = |time: i64| two_a_second(time.min(-2_000)) + 2.0 * (time + 1_200).max(0) as f64;
    add_replies(&mut history, "again-1", 500, -2_400, errors);
    add_replies(&mut history, "always-1", 500, -5_400, two_a_second);
    // The pod that began this run has ended, and another carries it on.
    for (pod, during) in [("first", -1_200..-600), ("second", -500..900)] {
        add_pod(&mut history, Scheme::Scraped, ("shop", "relay"), pod, during, two_a_second);
    }
    let functions = recent_requests(&history).await;
    let since = |name: &str| functions[&FunctionKey::new("shop", name).unwrap()][0].errors_since;
    for name in ["again", "relay"] {
        assert!(
            (began - 1_260..began - 1_140).contains(&since(name).unwrap()),
            "{functions:?} at {began}"
        );
    }
    assert_eq!(since("always"), None);
}

async fn assert_errors_are_unknown(setting: MetricsSetting, kind: ErrorKind, cause: &str) {
    let error = read_recent_requests(&cluster(setting, &[])).await.unwrap_err();
    assert_eq!(error.kind, kind, "{error}");
    assert_contains(error.message, cause);
}

fn history_without_knative() -> History {
    let mut history = History::default();
    history.add("node_load1", "instance='a'", -60..900, |_| 1.0);
    history
}

#[tokio::test]
async fn errors_are_unknown_if_prometheus_has_nothing_from_knative() {
    let prometheus = Prometheus::with_history(&history_without_knative()).await;
    let setting = prometheus_at(&prometheus.url);
    assert_errors_are_unknown(setting, ErrorKind::NotFound, "no metrics from Knative").await;
}

#[tokio::test]
async fn errors_are_unknown_if_prometheus_cannot_be_reached() {
    let setting = prometheus_at(&format!("http://127.0.0.1:{}", free_port()));
    assert_errors_are_unknown(setting, ErrorKind::Unreachable, "cannot be reached").await;
}

#[tokio::test]
async fn an_api_server_that_is_down_is_not_taken_for_a_cluster_without_prometheus() {
    assert_errors_are_unknown(MetricsSetting::Discover, ErrorKind::Unreachable, "It is down").await;
}

#[tokio::test]
async fn there_are_no_errors_if_every_request_succeeded() {
    let mut history = history_without_knative();
    add_replies(&mut history, "well-1", 200, -900, two_a_second);
    assert_eq!(figures(&recent_requests(&history).await), []);
}

#[tokio::test]
async fn errors_say_when_they_were_first_and_last_seen() {
    let before = now();
    let mut history = History::default();
    add_replies(&mut history, "ended-1", 500, -200, |time| two_a_second(time.min(-110)));
    add_pod(&mut history, Scheme::Scraped, ("shop", "joined"), "a", -200..900, |time| {
        two_a_second(time.min(-110))
    });
    let started = before..=now();
    let functions = recent_requests(&history).await;
    assert_eq!(functions.len(), 2);
    for revisions in functions.values() {
        let (first, last) = revisions[0].errors_seen.unwrap();
        assert!(started.contains(&(first + 200)), "{revisions:?}");
        assert_eq!(last - first, 90, "{revisions:?}");
    }
}
