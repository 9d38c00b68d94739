//! A chart with no data says why it has none.

use axum::http::{HeaderMap, StatusCode};
use funcboard_api::{Chart, NoDataReason, Sparklines};
use funcboard_tests::{
    api_server::ApiServer, assert_contains, gateway::Home, process::free_port, prometheus::*,
    series::*,
};
use serde_json::json;

use super::{gateway_for, metrics, reason};

#[tokio::test]
async fn an_empty_chart_says_which_series_are_missing() {
    let server = ApiServer::shared().await;
    let bare = server.namespace().await;
    let autoscaled = server.namespace().await;
    let quiet = server.namespace().await;
    let mut history = History::default();
    add_autoscaler(&mut history, Scheme::Scraped, (&autoscaled, "a"));
    add_pod(&mut history, Scheme::Scraped, (&quiet, "a"), "ended", -5_000..-4_500, |_| 10.0);
    let prometheus = Prometheus::with_history(&history).await;
    let functions = [&bare, &autoscaled, &quiet].map(|namespace| (namespace.as_str(), "a"));
    let gateway = gateway_for(&functions, &prometheus.url).await;

    let expected =
        [NoDataReason::NoKnativeSeries, NoDataReason::NoRequestSeries, NoDataReason::NoRequests];
    for (function, expected) in functions.into_iter().zip(expected) {
        let hour = metrics(&gateway, function, "1h").await;
        let (found, text) = reason(&hour.invocations);
        assert_eq!(found, expected);
        assert_eq!(hour.total, None);
        assert_eq!(hour.latency, hour.invocations);
        let advises_switching_metrics_on = text.contains("request-metrics-protocol");
        assert_eq!(advises_switching_metrics_on, expected != NoDataReason::NoRequests, "{text}");
        let has_chart_of_pods = matches!(hour.pods, Chart::Series(_));
        assert_eq!(has_chart_of_pods, expected == NoDataReason::NoRequestSeries);
    }
    let sparklines = async |namespace| {
        gateway
            .get::<Sparklines>(&format!("/environments/test/sparklines?functions={namespace}/a"))
            .await
            .unwrap()
    };
    assert_eq!(sparklines(&bare).await.no_data.unwrap().reason, NoDataReason::NoKnativeSeries);
    assert_eq!(sparklines(&quiet).await, Sparklines::default());
}

#[tokio::test]
async fn latency_says_there_were_no_requests_only_if_none_were_counted() {
    let namespace = ApiServer::shared().await.namespace().await;
    let cases =
        [("busy", 1.0, NoDataReason::NoLatencySeries), ("idle", 0.0, NoDataReason::NoRequests)];
    let mut history = History::default();
    for (name, rate, _) in cases {
        let labels =
            format!("namespace_name='{namespace}',service_name='{name}',response_code='200'");
        history.add("revision_request_count", &labels, History::ALWAYS, |time| {
            rate * (time + 10_000) as f64
        });
    }
    let prometheus = Prometheus::with_history(&history).await;
    let gateway =
        gateway_for(&cases.map(|(name, ..)| (namespace.as_str(), name)), &prometheus.url).await;
    for (name, _, expected) in cases {
        assert_eq!(
            reason(&metrics(&gateway, (&namespace, name), "5m").await.latency).0,
            expected,
            "{name}"
        );
    }
}

/// Starts an empty store that takes only the token `right`, and returns the setting that names it.
async fn setting_for_a_store_that_needs_a_token() -> String {
    let store = axum::Router::new().fallback(async |headers: HeaderMap| {
        match headers.get("authorization") {
            Some(token) if token == "Bearer right" => {
                (StatusCode::OK, json!({"data": {"result": []}}).to_string())
            }
            token => {
                (StatusCode::FORBIDDEN, json!({"error": format!("{token:?} is wrong")}).to_string())
            }
        }
    });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let setting = format!(
        "prometheus = {{ url = 'http://{}', token_file = 'token' }}",
        listener.local_addr().unwrap()
    );
    tokio::spawn(axum::serve(listener, store).into_future());
    setting
}

/// Asks for a function's charts with this line of `funcboard.toml` and this token file. The answer
/// must give the reason and the advice, and must not repeat a secret.
async fn assert_charts_are_empty(setting: &str, token: &str, expected: NoDataReason, advice: &str) {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    home.write("funcboard.toml", format!("[[environments]]\nname = 'test'\n{setting}"));
    home.write("token", token);
    let gateway = home.serve(&[]).await;
    let answer = metrics(&gateway, (&function.namespace, "hello"), "1h").await;
    let (found, text) = reason(&answer.pods);
    assert_eq!(found, expected);
    assert_contains(text, advice);
    assert!(!format!("{answer:?}").contains("MARKER"));
}

#[tokio::test]
async fn without_a_prometheus_the_charts_name_the_flag() {
    assert_charts_are_empty("", "", NoDataReason::NotConfigured, "--prometheus").await;
}

#[tokio::test]
async fn an_unreachable_prometheus_is_reported_without_its_password() {
    let setting = format!("prometheus = 'http://user:pw-MARKER@127.0.0.1:{}'", free_port());
    assert_charts_are_empty(&setting, "", NoDataReason::Unreachable, "connection refused").await;
}

#[tokio::test]
async fn a_refused_token_is_reported_without_its_value() {
    let setting = setting_for_a_store_that_needs_a_token().await;
    assert_charts_are_empty(&setting, "wrong-MARKER", NoDataReason::Forbidden, "token_file").await;
}

#[tokio::test]
async fn a_token_is_sent_without_the_line_ending_of_its_file() {
    let setting = setting_for_a_store_that_needs_a_token().await;
    assert_charts_are_empty(
        &setting,
        "right\r\n",
        NoDataReason::NoKnativeSeries,
        "Prometheus answers",
    )
    .await;
}
