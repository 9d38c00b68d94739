//! A Prometheus that is slow, down or short of data affects the charts alone, and says so.

use funcboard_tests::{
    api_server::ApiServer,
    gateway::Home,
    prometheus::{History, Prometheus},
    wire::Wire,
};

use super::{Scenario, home_through};

/// The function `kept` gets one request a second, which makes 300 in five minutes.
fn steady_traffic(namespace: &str, pod: &str) -> History {
    let mut history = History::default();
    let labels = format!(
        "namespace_name='{namespace}',service_name='kept',response_code='200',pod_name='{pod}'"
    );
    history.add("revision_request_count", &labels, History::ALWAYS, |time| (time + 10_000) as f64);
    history
}

/// Goes to the page of `kept`, and waits until it shows this total. On its range of five minutes,
/// the charts are asked for every three seconds.
async fn go_to_charts(scenario: &Scenario<'_>, total: &str) {
    let page = format!("/functions/test/{}/kept?range=5m", scenario.namespace);
    scenario.browser.go(&format!("{}{page}", scenario.gateway.address)).await;
    scenario.browser.sees(total).await;
}

async fn open_charts(namespace: String, prometheus: &str, total: &str) -> Scenario<'static> {
    let server = ApiServer::shared().await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let scenario = Scenario::open_in(server, namespace, home, &["--prometheus", prometheus]).await;
    go_to_charts(&scenario, total).await;
    scenario
}

/// The gateway reaches Prometheus through a connection that the test can cut or stall.
async fn open_charts_through_wire() -> (Scenario<'static>, Wire, Prometheus) {
    let namespace = ApiServer::shared().await.namespace().await;
    let prometheus = Prometheus::with_history(&steady_traffic(&namespace, "a")).await;
    let wire = Wire::to(&prometheus.url).await;
    let scenario =
        open_charts(namespace, &format!("http://{}", wire.address), "300 in 5 min").await;
    (scenario, wire, prometheus)
}

#[tokio::test]
async fn an_outage_of_prometheus_takes_away_only_the_figures() {
    let (scenario, wire, _prometheus) = open_charts_through_wire().await;
    wire.cut();
    scenario.browser.sees_instead("cannot be reached", "300 in 5 min").await;
    scenario.browser.click("link", "Serverless").await;
    scenario.browser.sees("Some figures are not shown").await;
    scenario.change_functions().await;
    scenario.until_recovered().await;
    wire.mend();
    scenario.browser.driver.back().await.unwrap();
    scenario.browser.sees("300 in 5 min").await;
}

#[tokio::test]
async fn on_a_long_range_the_notice_of_an_outage_ends_with_it() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let prometheus = Prometheus::with_history(&steady_traffic(&namespace, "a")).await;
    let to_prometheus = Wire::to(&prometheus.url).await;
    let to_server =
        Wire::to(server.admin_kubeconfig()["clusters"][0]["cluster"]["server"].as_str().unwrap())
            .await;
    let home = home_through(server, &format!("https://{}", to_server.address));
    let scenario = Scenario::open_in(
        server,
        namespace,
        home,
        &["--prometheus", &format!("http://{}", to_prometheus.address)],
    )
    .await;
    go_to_charts(&scenario, "300 in 5 min").await;

    // These ranges are otherwise loaded every two minutes, and every minute and a half.
    for (wire, range, notice) in [
        (&to_server, "7 d", "The charts still show 5 min"),
        (&to_prometheus, "24 h", "cannot be reached"),
    ] {
        wire.cut();
        scenario.browser.click("button", range).await;
        scenario.browser.sees_in("region", "Metrics", notice).await;
        scenario.browser.sees_no("Loading…").await;
        wire.mend();
        scenario.browser.sees_instead(&format!(" in {range}"), notice).await;
    }
}

pub async fn prometheus_is_slow() {
    let (scenario, wire, _prometheus) = open_charts_through_wire().await;
    wire.stall();
    scenario.browser.click("checkbox", "By revision").await;
    scenario.browser.sees("The charts still show 5 min, all revisions together.").await;
    scenario.browser.look("charts-outdated").await;
    scenario.set_description("kept", "The rest of the page is live").await;
    scenario.browser.sees("The rest of the page is live").await;
    scenario.browser.sees("did not answer within 20 s").await;
    wire.mend();
    scenario.browser.sees("300 in 5 min").await;
}

#[tokio::test]
async fn half_of_the_data_is_not_shown_as_half_of_the_traffic() {
    let namespace = ApiServer::shared().await.namespace().await;
    let store = Prometheus::with_history(&steady_traffic(&namespace, "a")).await;
    let wire = Wire::to(&store.url).await;
    let prometheus = Prometheus::reading_from(wire.address, &steady_traffic(&namespace, "b")).await;
    let scenario = open_charts(namespace, &prometheus.url, "600 in 5 min").await;
    wire.cut();
    scenario.browser.sees_instead("has only part of its data", "300 in 5 min").await;
    wire.mend();
    scenario.browser.sees("600 in 5 min").await;
}
