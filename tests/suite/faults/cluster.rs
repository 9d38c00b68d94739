//! Faults between the gateway and the API server.

use std::time::{Duration, Instant};

use funcboard_tests::{
    api_server::{ADMIN_TOKEN, ApiServer},
    api_server_proxy::{ApiServerProxy, ProxyMode, RETRY_AFTER_SECONDS},
    gateway::Home,
    knative::*,
    wire::Wire,
    *,
};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{Scenario, home_through};

/// The gateway reaches the API server through a connection that the test can cut or stall.
async fn open_through_wire() -> (Scenario<'static>, Wire) {
    let server = ApiServer::shared().await;
    let wire = Wire::to(&server.url).await;
    let home = home_through(server, &format!("https://{}", wire.address));
    (Scenario::open(server, home).await, wire)
}

/// The gateway reaches the API server through a proxy whose answers the test chooses.
async fn open_through_proxy() -> (Scenario<'static>, ApiServerProxy) {
    let server = ApiServer::shared().await;
    let proxy = ApiServerProxy::of(server).await;
    (Scenario::open(server, home_through(server, &proxy.url)).await, proxy)
}

#[tokio::test]
async fn the_list_recovers_from_a_restart_of_the_api_server() {
    let server = ApiServer::start().await.with_knative().await;
    let scenario = Scenario::open(&server, Home::with_kubeconfig(&server.admin_kubeconfig())).await;
    server.kill();
    scenario.until_stale("connection refused").await;
    server.launch().await;
    scenario.change_functions().await;
    scenario.until_recovered().await;
}

#[tokio::test]
async fn the_list_catches_up_with_changes_made_while_its_watches_were_dropped() {
    let (scenario, wire) = open_through_wire().await;
    wire.cut();
    scenario.change_functions().await;
    scenario.until_stale("API server").await;
    assert_contains(scenario.browser.text().await, "All about deleted");
    wire.mend();
    scenario.until_recovered().await;
}

/// A function's page has watches of its own.
#[tokio::test]
async fn a_functions_page_learns_of_a_deletion_made_while_its_watches_were_dropped() {
    let (scenario, wire) = open_through_wire().await;
    scenario.browser.click("link", "kept").await;
    scenario.browser.sees("1 of 1 ready").await;
    wire.cut();
    scenario.server.delete(&format!("{}/kept", collection(&scenario.namespace, "services"))).await;
    scenario.until_stale("API server").await;
    wire.mend();
    scenario.browser.sees("Function not found").await;
}

/// Waits until the gateway has listed or watched revisions `count` times since the proxy's answers
/// last changed, and returns the time of each request.
async fn until_revisions_were_requested(proxy: &ApiServerProxy, count: usize) -> Vec<Instant> {
    eventually(async || {
        let requests = proxy.requests_for("revisions");
        if requests.len() < count {
            return Err(format!("only {} of {count} requests were made", requests.len()));
        }
        Ok(requests)
    })
    .await
}

#[tokio::test]
async fn the_list_recovers_from_a_410_status() {
    assert_recovers_from_expired_watches(ProxyMode::GoneAsStatus, "The watch has expired").await;
}

#[tokio::test]
async fn the_list_recovers_from_a_410_event() {
    assert_recovers_from_expired_watches(ProxyMode::GoneAsEvent, "too old resource version").await;
}

async fn assert_recovers_from_expired_watches(mode: ProxyMode, why: &str) {
    let (scenario, proxy) = open_through_proxy().await;
    proxy.set_mode(mode);
    scenario.change_functions().await;
    scenario.until_stale(why).await;

    // The requests are a watch, and then a list and a watch for each try. The third try comes
    // after a longer wait than the first.
    let tries = until_revisions_were_requested(&proxy, 6).await;
    assert!(tries[5] - tries[4] >= Duration::from_millis(1_500), "{tries:?}");
    proxy.set_mode(ProxyMode::Passing);
    scenario.until_recovered().await;
}

#[tokio::test]
async fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    let (scenario, proxy) = open_through_proxy().await;
    proxy.set_mode(ProxyMode::Busy);
    scenario.until_stale("Too many requests").await;
    scenario.change_functions().await;
    let tries = until_revisions_were_requested(&proxy, 2).await;
    let shortest_wait = Duration::from_millis(RETRY_AFTER_SECONDS * 1_000 - 100);
    assert!(tries[1] - tries[0] >= shortest_wait, "{tries:?}");
    proxy.set_mode(ProxyMode::Passing);
    scenario.until_recovered().await;
}

#[tokio::test]
async fn a_list_that_is_cut_short_never_passes_for_the_whole() {
    let (scenario, proxy) = open_through_proxy().await;
    proxy.set_mode(ProxyMode::CuttingLists);
    scenario.change_functions().await;
    scenario.until_stale("cannot be read").await;
    assert_contains(scenario.browser.text().await, "All about deleted");
    proxy.set_mode(ProxyMode::Passing);
    scenario.until_recovered().await;
}

/// Unlike a short list, a long one is read from the server's cache, at the last version seen.
#[tokio::test]
async fn a_list_of_many_pages_is_corrected_after_an_outage() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let wire = Wire::to(&server.url).await;
    let services = collection(&namespace, "services");
    let create = async |number| {
        server.create(&services, &service(&namespace, &format!("f-{number:03}"))).await
    };
    stream::iter(0..130).map(create).buffer_unordered(8).count().await;
    let gateway =
        home_through(server, &format!("https://{}", wire.address)).serve(&["-n", &namespace]).await;
    assert_eq!(gateway.list().await.functions.len(), 130);

    wire.cut();
    for name in ["f-000", "f-129"] {
        server.delete(&format!("{services}/{name}")).await;
    }
    create(500).await;
    wire.mend();
    let expected: Vec<_> = (1..129).chain([500]).map(|number| format!("f-{number:03}")).collect();
    eventually(async || {
        let list = gateway.list().await;
        let names = Vec::from_iter(list.functions.iter().map(|function| function.name.clone()));
        equals(&names, &expected)
    })
    .await;
    server.delete(&services).await;
}

#[tokio::test]
async fn the_list_recovers_once_an_expired_credential_is_renewed() {
    let server = ApiServer::shared().await;
    let wire = Wire::to(&server.url).await;
    let mut kubeconfig = server.kubeconfig(plugin::user(), None);
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://{}", wire.address));
    let home = Home::with_kubeconfig(&kubeconfig);
    plugin::install(&home);
    // Each token is about to expire, so the plugin is asked again for every request.
    let issue = |home: &Home, token: &str| plugin::issue(home, token, 0);
    issue(&home, ADMIN_TOKEN);
    let scenario = Scenario::open(server, home).await;

    // An open watch outlives its credential, so it is ended here instead of within 25 seconds.
    issue(&scenario.gateway.home, "expired");
    wire.cut();
    scenario.until_stale("API server").await;
    wire.mend();
    scenario.until_stale("does not accept the credential").await;
    scenario.change_functions().await;
    issue(&scenario.gateway.home, ADMIN_TOKEN);
    scenario.until_recovered().await;
}

pub async fn a_watch_stalls() {
    let (scenario, wire) = open_through_wire().await;
    wire.stall();
    let stalled_at = funcboard_cluster::now();
    scenario.change_functions().await;
    scenario.until_stale("did not answer").await;
    let since = scenario.gateway.list().await.environments[0].stale_since.unwrap();
    assert!(
        since <= stalled_at,
        "the page is stale since the silence began, and not since that was noticed"
    );
    wire.mend();
    scenario.until_recovered().await;
}

/// Nothing is cut: the server keeps delivering on an open watch after the right is gone.
pub async fn rights_are_withdrawn() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let user = server.user();
    server.grant(&user.name, &namespace, "", &["pods"], &["list", "watch"]).await;
    let binding = server.let_view(&user.name, &namespace).await;
    let home = Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), None));
    let scenario = Scenario::open_in(server, namespace, home, &[]).await;
    server.delete(&binding).await;
    scenario.browser.sees_instead("cannot list resource \"services\"", "kept").await;
    scenario.change_functions().await;
    server.let_view(&user.name, &scenario.namespace).await;
    scenario.until_recovered().await;
}
