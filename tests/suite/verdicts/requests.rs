//! Verdicts that follow from a function's failed requests.

use funcboard_api::{Detail, FunctionList, Reason, Status};
use funcboard_tests::{
    api_server::ApiServer, assert_contains, browser::Browser, equals, eventually, gateway::Home,
    knative::ready_pod, prometheus::Prometheus, query_log::QueryLog, wire::Wire,
};
use serde_json::json;

use super::{prometheus_with, verdict};

/// In its namespace, the function `broken` answers 500 and `picky` answers 404.
struct Terminal {
    home: Home,
    namespace: String,
    prometheus: Prometheus,
}

impl Terminal {
    async fn new() -> Self {
        let server = ApiServer::shared().await;
        let namespace = server.namespace().await;
        for name in ["broken", "picky"] {
            server.deploy(&namespace, name).await;
        }
        let prometheus =
            prometheus_with(&namespace, &[("broken", 1, 500), ("picky", 1, 404)]).await;
        Self { home: Home::with_kubeconfig(&server.admin_kubeconfig()), namespace, prometheus }
    }

    async fn list(&self) -> FunctionList {
        self.home.list(&["-n", &self.namespace, "--prometheus", &self.prometheus.url]).await
    }
}

#[tokio::test]
async fn only_server_errors_above_the_minimum_count_in_the_terminal() {
    let terminal = Terminal::new().await;
    // On a busy machine, Prometheus can take longer than `list` waits for it.
    eventually(async || {
        let list = terminal.list().await;
        let verdicts = Vec::from_iter(list.functions.iter().map(|row| verdict(row)));
        equals(verdicts, vec![(Status::Failed, Reason::Erroring), (Status::Ready, Reason::Serving)])
    })
    .await;

    let high_minimum = "[[environments]]\nname = 'test'\nerrors = { min = 100000 }\n";
    terminal.home.write("funcboard.toml", high_minimum);
    // A list with no notes has had its answer from Prometheus.
    let list = eventually(async || {
        let list = terminal.list().await;
        equals(list.environments[0].notes.len(), 0)?;
        Ok(list)
    })
    .await;
    assert_eq!(list.functions[0].status, Status::Ready);
}

#[tokio::test]
async fn a_failing_canary_leads_its_page_until_it_is_rolled_back() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "orders").await;
    function.add_revision(2).await;
    function.add_pod(2, "a", ready_pod()).await;
    let by_ada = json!({"funcboard.dev/author": "Ada", "funcboard.dev/commit": "0123456789abcdef"});
    server.patch(&function.revision_path(2), json!({"metadata": {"annotations": by_ada}})).await;
    let split = |canary: u32| {
        json!([
            {"revisionName": "orders-00001", "percent": 100 - canary},
            {"revisionName": "orders-00002", "percent": canary},
        ])
    };
    function.set_status(json!({"traffic": split(10)})).await;
    let prometheus =
        prometheus_with(&function.namespace, &[("orders", 1, 200), ("orders", 2, 500)]).await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
        .serve(&["-n", &function.namespace, "--prometheus", &prometheus.url])
        .await;

    let browser = Browser::open(&gateway, "/").await;
    browser.sees(["Degraded\n1", "Revision 00002, which gets 10% of traffic, failed"]).await;
    browser.look("list-erring").await;
    browser.click("link", "orders").await;
    let origin = "in orders-00002, deployed by Ada at commit 0123456";
    browser
        .sees_in(
            "region",
            "Diagnosis",
            ["requests in the last 5 minutes", "Failing since", origin, "Logs"],
        )
        .await;
    browser.look("function-erring").await;

    browser.click("button", "Roll back to orders-00001").await;
    browser.click("button", "Confirm").await;
    let first_target =
        async || server.get(&function.path()).await["spec"]["traffic"][0]["revisionName"].clone();
    eventually(async || equals(first_target().await, json!("orders-00001"))).await;
    function.set_status(json!({"traffic": split(0), "observedGeneration": 2})).await;
    browser.sees_in("region", "Diagnosis", "Serving with 1 pod").await;
}

#[tokio::test]
async fn all_viewers_share_the_queries_for_errors() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let mut functions = Vec::new();
    for number in 0..8 {
        functions.push(server.deploy(&namespace, &format!("f{number}")).await);
    }
    let prometheus = prometheus_with(&namespace, &[("f0", 1, 500)]).await;
    let log = QueryLog::before(&prometheus.url).await;
    let began = std::time::Instant::now();
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
        .serve(&["-n", &namespace, "--prometheus", &log.url])
        .await;
    eventually(async || equals(gateway.list().await.functions[0].reason, Reason::Erroring)).await;
    for function in &functions {
        gateway.get::<Detail>(&function.route("")).await.unwrap();
    }
    let queries = Vec::from_iter(log.all().iter().map(|query| query.parameter("query")));
    let times_asked = |query: &String| queries.iter().filter(|other| *other == query).count();
    let most_times_asked = queries.iter().map(times_asked).max().unwrap() as u64;
    // They are repeated every ten seconds.
    assert!(most_times_asked <= 1 + began.elapsed().as_secs() / 10, "{queries:#?}");
    // A few queries find the functions with errors, and a few more count their requests.
    assert!(std::collections::BTreeSet::from_iter(&queries).len() <= 12, "{queries:#?}");
    assert!(!queries.iter().any(|query| query.contains("f7")), "{queries:#?}");
}

#[tokio::test]
async fn a_silent_prometheus_leaves_the_rows_with_a_note() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let prometheus = prometheus_with(&function.namespace, &[("hello", 1, 500)]).await;
    let wire = Wire::to(&prometheus.url).await;
    wire.stall();
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let list = home
        .list(&["-n", &function.namespace, "--prometheus", &format!("http://{}", wire.address)])
        .await;
    assert_eq!(list.functions[0].errors, None);
    assert_contains(&list.environments[0].notes[0], "Failed requests cannot be seen");
}
