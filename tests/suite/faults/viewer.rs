//! Faults between the page and the gateway.

use std::{collections::BTreeMap, process::Command};

use funcboard_api::{ClientMessage, ServerMessage, SyncState, Topic, TopicUpdate};
use funcboard_tests::{
    api_server::ApiServer,
    gateway::Home,
    process::{free_port, run},
    wire::Wire,
};
use serde_json::json;

use super::{Scenario, home_through};

#[tokio::test]
async fn an_open_page_recovers_from_a_restart_of_the_gateway() {
    let server = ApiServer::shared().await;
    let listen = free_port().to_string();
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let mut scenario =
        Scenario::open_in(server, server.namespace().await, home, &["--listen", &listen]).await;
    signal_gateway(&scenario, "KILL");
    scenario.until_stale("The gateway cannot be reached").await;
    scenario.change_functions().await;
    scenario.gateway =
        scenario.gateway.kill().serve(&["-n", &scenario.namespace, "--listen", &listen]).await;
    scenario.until_recovered().await;
}

fn signal_gateway(scenario: &Scenario, name: &str) {
    run(Command::new("sh").args(["-c", &format!("kill -{name} {}", scenario.gateway.process_id())]));
}

/// The page is frozen, the gateway is stopped, and their connections to the cluster do not survive.
#[tokio::test]
async fn the_page_recovers_when_a_laptop_wakes_from_sleep() {
    let server = ApiServer::shared().await;
    let wire = Wire::to(&server.url).await;
    let scenario =
        Scenario::open(server, home_through(server, &format!("https://{}", wire.address))).await;
    let set_page_state = async |state| {
        scenario
            .browser
            .devtools("Page.setWebLifecycleState", json!({"state": state}))
            .await
            .unwrap()
    };
    signal_gateway(&scenario, "STOP");
    scenario
        .browser
        .script("const awake = Date.now; document.onresume = () => { Date.now = () => awake() + 3600e3 }")
        .await;
    set_page_state("frozen").await;
    wire.cut();
    scenario.change_functions().await;

    // The socket is still open, so only the hour that has passed can tell the page.
    set_page_state("active").await;
    scenario.until_stale("The gateway cannot be reached").await;
    signal_gateway(&scenario, "CONT");
    scenario.until_stale("API server").await;
    wire.mend();
    scenario.until_recovered().await;
}

#[tokio::test]
async fn a_viewer_that_stops_reading_costs_the_gateway_no_backlog() {
    // These rounds send far more than a socket's buffers hold.
    const ROUNDS: usize = 40;
    let server = ApiServer::shared().await;
    let scenario = Scenario::open(server, Home::with_kubeconfig(&server.admin_kubeconfig())).await;
    let mut socket = scenario.gateway.connect().await;
    socket.send(ClientMessage::Hello { token: scenario.gateway.token.clone() }).await;
    socket.send(ClientMessage::Subscribe { id: 1, topic: Topic::List }).await;

    // The socket is not read meanwhile, and the page must still get every round.
    for round in 0..ROUNDS {
        let description = format!("{}\nRound {round}.", "long ".repeat(40_000));
        futures_util::future::join_all(
            ["deleted", "kept", "recreated"]
                .map(|name| scenario.set_description(name, &description)),
        )
        .await;
        scenario.browser.sees(&format!("Round {round}.")).await;
    }
    scenario.change_functions().await;
    scenario.set_description("kept", "Short again").await;
    scenario.until_recovered().await;

    // The socket is now read until it has caught up.
    let expected = scenario.gateway.list().await.functions;
    let mut rows = BTreeMap::new();
    let mut state = SyncState::Syncing;
    let mut versions = 0;
    while state != SyncState::Live || !rows.values().eq(&expected) {
        let message = socket.receive().await.expect("the socket was closed");
        let ServerMessage::Update { update: TopicUpdate::Rows(changes), .. } = message else {
            continue;
        };
        versions += changes.upserts.iter().filter(|row| row.name == "kept").count();
        rows.extend(changes.upserts.iter().map(|row| (row.key().unwrap(), row.clone())));
        rows.retain(|key, _| !changes.removals.contains(key));
        state = changes.environment.state;
    }
    assert!(versions < ROUNDS, "the gateway kept all {versions} versions of a row for it");
}
