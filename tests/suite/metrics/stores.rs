//! Stores that are shared, guarded or strict.

use funcboard_api::{EnvironmentUsage, Metrics, Sparklines};
use funcboard_tests::{
    api_server::ApiServer, gateway::Home, knative::*, prometheus::*, query_log::QueryLog,
    series::*, *,
};
use futures_util::{StreamExt, stream};

use super::{gateway_for, metrics};

const RECENTLY: std::ops::Range<i64> = -900..900;

#[tokio::test]
async fn a_functions_charts_read_no_series_of_its_neighbours() {
    let server = ApiServer::shared().await;
    let mut samples = Vec::new();
    for neighbours in [0, 30] {
        let namespace = server.namespace().await;
        let mut history = History::default();
        for number in 0..=neighbours {
            let function = (namespace.as_str(), &*format!("f{number}"));
            add_pod(
                &mut history,
                Scheme::ScrapedWithPod,
                function,
                "x7k2p",
                RECENTLY,
                two_a_second,
            );
        }
        let prometheus = Prometheus::with_history(&history).await;
        let log = QueryLog::before(&prometheus.url).await;
        let gateway = gateway_for(&[(&namespace, "f0")], &log.url).await;
        assert_eq!(metrics(&gateway, (&namespace, "f0"), "5m").await.total.unwrap().requests, 600);
        samples.push(log.all().iter().map(|query| query.samples).sum::<u64>());
    }
    let (alone, among_neighbours) = (samples[0], samples[1]);
    assert!(alone > 0, "{samples:?}");
    assert!(among_neighbours <= 2 * alone, "{samples:?}");
}

#[tokio::test]
async fn the_doctors_advice_separates_two_clusters_in_a_store_that_needs_credentials() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "pay").await;
    let mut history = History::default();
    for (cluster, rate) in [("eu-1", 1.0), ("us-1", 10.0)] {
        let labels = format!(
            "cluster='{cluster}',namespace_name='{}',service_name='pay',revision_name='pay-00001'",
            function.namespace
        );
        history.add(
            "revision_request_count",
            &format!("{labels},response_code='200'"),
            RECENTLY,
            |time| rate * (time + 6_000) as f64,
        );
        history.add("autoscaler_actual_pods", &labels, RECENTLY, |_| rate);
    }
    let prometheus = Prometheus::with_history(&history).await;
    let log = QueryLog::before(&prometheus.url).await;
    let home_with = |settings: &str| {
        let home =
            Home::with_kubeconfig(&server.admin_kubeconfig()).with_variable("TENANT", "team-a");
        let environment =
            format!("[[environments]]\nname = 'test'\nnamespaces = ['{}']\n", function.namespace);
        home.write(
            "funcboard.toml",
            format!("{environment}[environments.prometheus]\nurl = '{}'\n{settings}", log.url),
        );
        home.write("password", "s3cret\r\n");
        home
    };

    let doctor = home_with("").run(&["doctor"]).await.stdout;
    assert_contains(&doctor, "several clusters, and their figures are added up: eu-1, us-1");
    assert_contains(&doctor, "labels = { cluster = \"eu-1\" }");

    log.take();
    let settings = "labels = { cluster = 'eu-1' }\nusername = 'viewer'\npassword_file = 'password'\n\
                    headers = { X-Scope-OrgID = { env = 'TENANT' } }";
    let gateway = home_with(settings).serve(&[]).await;
    let charts: Metrics = gateway.get(&function.route("/metrics?range=5m")).await.unwrap();
    assert_eq!(charts.total.unwrap().requests, 300);
    assert_eq!(charts.present.pods, Some(1.0));
    let usage: EnvironmentUsage = gateway.get("/environments/test/usage?range=5m").await.unwrap();
    assert_eq!(Vec::from_iter(usage.functions.values().map(|usage| usage.requests)), [Some(300)]);
    for query in log.all() {
        assert_eq!(query.headers["x-scope-orgid"], "team-a");
        assert_eq!(query.headers["authorization"], "Basic dmlld2VyOnMzY3JldA==");
    }
    assert!(!gateway.home.run(&["doctor"]).await.stdout.contains("several clusters"));
}

#[tokio::test]
async fn victoria_metrics_takes_the_sparklines_of_a_hundred_long_names() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let names =
        Vec::from_iter((0..100).map(|number| {
            format!("a-function-with-a-name-as-long-as-they-come-in-life-{number:03}")
        }));
    let create = async |name: &String| {
        server.create(&collection(&namespace, "services"), &service(&namespace, name)).await
    };
    stream::iter(&names).map(create).buffer_unordered(8).count().await;
    let mut history = History::default();
    for name in [&names[0], &names[99]] {
        add_pod(&mut history, Scheme::Promoted, (&namespace, name), "a", RECENTLY, two_a_second);
    }
    let store = Prometheus::victoria_metrics(&history).await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
        .serve(&["-n", &namespace, "--prometheus", &store.url])
        .await;
    let asked = Vec::from_iter(names.iter().map(|name| format!("{namespace}/{name}"))).join(",");
    let sparklines: Sparklines =
        gateway.get(&format!("/environments/test/sparklines?functions={asked}")).await.unwrap();
    assert_eq!(sparklines.rates.len(), 2);
    assert_eq!(sparklines.no_data, None);
    server.delete(&collection(&namespace, "services")).await;
}
