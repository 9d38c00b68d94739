//! A store that is missing or refuses takes away only the history.

use axum::http::StatusCode;
use funcboard_api::{LogPage, NoDataReason};
use funcboard_cluster::now;
use funcboard_tests::{
    api_server::ApiServer, assert_contains, browser::Browser, gateway::Gateway, knative::Deployed,
    kubelet::Kubelet, loki::Loki,
};

use super::{home_with, home_with_loki};

/// A function with one line in its pod and another in the store.
struct LoggedFunction {
    function: Deployed<'static>,
    loki: Loki,
    gateway: Gateway,
}

impl LoggedFunction {
    /// The shared kubelet knows a pod only by its name, so each test needs a name of its own.
    async fn new(name: &str) -> Self {
        let server = ApiServer::shared().await;
        let function = server.deploy(&server.namespace().await, name).await;
        let running = format!("{name}-00001-deployment-abc-a");
        Kubelet::shared().await.write(&running, "user-container", "from the pod");
        let loki = Loki::start().await;
        let gone = format!("{name}-00001-deployment-6d4f9-zzzzz");
        loki.add(&function.namespace, &gone, now() - 60, "from the store");
        let gateway = home_with_loki(&function.namespace, &loki).await.serve(&[]).await;
        Self { function, loki, gateway }
    }

    async fn history(&self) -> LogPage {
        self.gateway.get(&self.function.route("/logs")).await.unwrap()
    }
}

#[tokio::test]
async fn a_query_that_gets_a_429_is_repeated_once() {
    let logged = LoggedFunction::new("store-busy").await;
    logged.loki.refuse_next(1, StatusCode::TOO_MANY_REQUESTS);
    assert_eq!(logged.history().await.lines.len(), 1);
    logged.loki.refuse_next(2, StatusCode::TOO_MANY_REQUESTS);
    let refusal = logged.history().await.no_data.unwrap();
    assert_contains(refusal.message, "429 Too Many Requests: too many outstanding requests");
}

#[tokio::test]
async fn the_command_prints_the_pods_lines_while_the_store_is_down() {
    let logged = LoggedFunction::new("store-down").await;
    logged.loki.refuse_next(1_000, StatusCode::SERVICE_UNAVAILABLE);
    let printed = logged.gateway.home.run(&["logs", "store-down"]).await.success();
    assert_eq!(printed.stdout, "00001-a from the pod\n");
    assert_contains(printed.stderr, "503");
}

#[tokio::test]
async fn the_page_shows_the_pods_lines_until_the_store_is_back() {
    let LoggedFunction { function, loki, gateway } = LoggedFunction::new("store-back").await;
    loki.refuse_next(1_000, StatusCode::SERVICE_UNAVAILABLE);
    let browser = Browser::open(&gateway, &format!("{}?tab=logs", function.page())).await;
    browser.sees(["from the pod", "There is no history", "503"]).await;
    loki.refuse_next(0, StatusCode::OK);
    browser.sees_instead("from the store", "There is no history").await;
}

#[tokio::test]
async fn a_store_that_wants_a_tenant_is_explained_by_the_header_to_set() {
    let logged = LoggedFunction::new("store-tenant").await;
    assert_eq!(logged.history().await.lines.len(), 1);
    logged.loki.require_tenant("team-a");
    let refusal = logged.history().await.no_data.unwrap();
    assert_eq!(refusal.reason, NoDataReason::Forbidden);
    assert_contains(refusal.next_step, "X-Scope-OrgID");
}

#[tokio::test]
async fn without_loki_the_page_links_to_another_log_store() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "storeless").await;
    let namespace = &function.namespace;
    let pod = "storeless-00001-deployment-abc-a";
    Kubelet::shared().await.write(pod, "user-container", "from the pod");
    let template = "logs_url = 'https://logs.example.com/?q={namespace}/{function}&from={from_ms}'";
    let gateway = home_with(namespace, template).await.serve(&[]).await;
    let page = format!("{}?tab=logs&from=1000&to=2000", function.page());
    let browser = Browser::open(&gateway, &page).await;
    browser.sees(["No Loki is configured", "Set logs = { loki"]).await;
    let link = browser.find("link", "Open in the log store").await;
    assert_eq!(
        link.attr("href").await.unwrap().unwrap(),
        format!("https://logs.example.com/?q={namespace}/storeless&from=1000000")
    );
}
