//! Counters that begin above zero, end with their pod, or are reset.

use funcboard_api::Total;
use funcboard_tests::{api_server::ApiServer, prometheus::*, series::*};

use super::{gateway_for, levels, metrics};

#[tokio::test]
async fn an_interrupted_counter_gives_its_whole_count_as_approximate() {
    let namespace = ApiServer::shared().await.namespace().await;
    let mut history = History::default();
    let functions = ["old", "new", "upgraded", "reset"].map(|name| (namespace.as_str(), name));
    // Each of the first three functions has two pods in turn, with these naming schemes.
    let schemes =
        [[Scheme::OpenCensus; 2], [Scheme::Scraped; 2], [Scheme::OpenCensus, Scheme::Scraped]];
    for (function, [first, second]) in functions.into_iter().zip(schemes) {
        add_pod(&mut history, first, function, "first", -3_000..-2_000, |time| {
            if time < -2_500 { 50.0 } else { 80.0 }
        });
        add_pod(&mut history, second, function, "second", -1_000..-400, |time| {
            if time < -700 { 10.0 } else { 20.0 }
        });
    }
    add_pod(&mut history, Scheme::Scraped, functions[3], "only", History::ALWAYS, |time| {
        if time <= -2_000 {
            900.0
        } else if time <= -1_000 {
            980.0
        } else {
            20.0
        }
    });
    let prometheus = Prometheus::with_history(&history).await;
    let gateway = gateway_for(&functions, &prometheus.url).await;

    for function in functions {
        let hour = metrics(&gateway, function, "1h").await;
        assert_eq!(hour.total, Some(Total { requests: 100, approximate: true }), "{function:?}");
        let (_, values) = levels(&hour.invocations).remove(0);
        assert!(values.iter().flatten().all(|rate| *rate >= 0.0), "{values:?}");
        let (_, name) = function;
        let had_a_time_without_pods = name != "reset";
        assert_eq!(
            values.contains(&None),
            had_a_time_without_pods,
            "a time with no pod is a gap, and not zero: {values:?}"
        );
    }
    assert_eq!(metrics(&gateway, functions[1], "7d").await.total.unwrap().requests, 100);
}
