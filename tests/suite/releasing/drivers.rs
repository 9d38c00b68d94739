//! Who drives a rollout, and what happens when that stops or someone else steps in.

use funcboard_api::{ErrorKind, RolloutPhase};
use funcboard_knative::{marks, rollout::LEASE_SECONDS};
use funcboard_kubernetes::json::text;
use funcboard_tests::{
    gateway::{Gateway, Home},
    *,
};
use serde_json::{Value, json};

use super::{FUNCTION, ONE_STEP, Release};

async fn rollout_state(release: &Release) -> Value {
    let service = release.site.service(FUNCTION).await;
    serde_json::from_str(text(&service["metadata"]["annotations"][marks::ROLLOUT])).unwrap()
}

/// Moves the lease's last renewal into the past, so that no test has to wait for it to expire.
async fn expire_lease(release: &Release) {
    let mut state = rollout_state(release).await;
    state["driver"]["seen_at"] = json!(funcboard_cluster::now() - LEASE_SECONDS - 1);
    release.patch(json!({"metadata": {"annotations": {marks::ROLLOUT: state.to_string()}}})).await;
}

#[tokio::test]
async fn the_rollout_of_a_killed_deploy_waits_to_be_resumed() {
    let release = Release::with_counted_revision().await;
    let deploy = release.deploy_halfway().await;
    deploy.signal("KILL");
    deploy.end().await.failure();
    expire_lease(&release).await;
    assert_contains(release.run(&["list"]).await.success().stdout, "Nobody is driving, at 50%");
    let status = release.run(&["rollout", "status", FUNCTION]).await.success().stdout;
    assert_contains(status, "Nobody is driving, at 50%");

    release.serving.send_requests(true);
    assert_contains(
        release.run(&["rollout", "resume", FUNCTION]).await.success().stdout,
        "The canary is no worse.",
    );
    assert_eq!(release.serving.routes(FUNCTION), ["1 100%", "1 50%, 2 50%", "2 100%"]);
}

#[tokio::test]
async fn a_canary_that_ctrl_c_took_back_is_tried_again_by_the_same_deploy() {
    let release = Release::with_counted_revision().await;
    let deploy = release.deploy_halfway().await;
    deploy.signal("INT");
    assert_contains(deploy.end().await.failure(), "its canary has been taken back");
    release.until_routed("1 100%").await;

    release.serving.send_requests(true);
    release.run(&["deploy"]).await.success();
    assert_eq!(
        release.serving.routes(FUNCTION),
        ["1 100%", "1 50%, 2 50%", "1 100%", "1 50%, 2 50%", "2 100%"]
    );
}

#[tokio::test]
async fn a_second_process_only_watches_until_the_first_falls_silent() {
    let release = Release::with_counted_revision().await;
    let first = release.deploy_halfway().await;
    let driver = async || rollout_state(&release).await["driver"]["id"].clone();
    let first_driver = driver().await;

    // Whoever only watches takes nothing back when interrupted.
    let watcher = release.start(&["rollout", "resume", FUNCTION]);
    watcher.until_said("drives the rollout").await;
    watcher.signal("INT");
    watcher.end().await.failure();

    let second = release.start(&["deploy"]);
    second.until_said("drives the rollout").await;
    assert_eq!(driver().await, first_driver);
    assert_eq!(release.phase().await, RolloutPhase::Stepping);

    // The second takes over while the first is frozen, and the first then only watches.
    first.signal("STOP");
    eventually(async || {
        if driver().await != first_driver {
            return Ok(());
        }
        expire_lease(&release).await;
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        Err("the second has not taken over".into())
    })
    .await;
    first.signal("CONT");
    first.until_said("drives the rollout").await;

    release.serving.send_requests(true);
    second.end().await.success();
    first.end().await.success();
    assert_eq!(release.serving.routes(FUNCTION), ["1 100%", "1 50%, 2 50%", "2 100%"]);
    assert_eq!(rollout_state(&release).await["endings"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_rollout_gives_way_to_a_persons_change_of_traffic() {
    let release = Release::with_counted_revision().await;
    let deploy = release.deploy_halfway().await;
    let share =
        |revision: &str, percent: u32| json!({"revisionName": revision, "percent": percent});
    let traffic = json!([share("shop-orders-00001", 70), share("shop-orders-00002", 30)]);
    release.patch(json!({"spec": {"traffic": traffic}})).await;
    assert_contains(deploy.end().await.failure(), "Someone moved the traffic");
    assert_eq!(release.site.service(FUNCTION).await["spec"]["traffic"], traffic);
    assert_eq!(release.phase().await, RolloutPhase::Interrupted);
}

#[tokio::test]
async fn an_abort_from_another_terminal_fails_the_deploy() {
    let release = Release::with_counted_revision().await;
    let deploy = release.deploy_halfway().await;
    assert_contains(
        release.run(&["rollout", "abort", FUNCTION]).await.success().stdout,
        "Rolled back.",
    );
    assert_eq!(release.serving.routes(FUNCTION).last().unwrap(), "1 100%");
    assert_contains(deploy.end().await.failure(), "It was aborted");
}

#[tokio::test]
async fn a_newer_deploy_takes_the_place_of_one_that_is_rolling_out() {
    let release = Release::with_counted_revision().await;
    let older = release.deploy_halfway().await;
    release.define("good-3", ONE_STEP);
    let newer = release.start(&["deploy"]);
    assert_contains(older.end().await.failure(), "A newer deploy");
    release.serving.send_requests(true);
    newer.end().await.success();
    assert_eq!(
        release.serving.routes(FUNCTION),
        ["1 100%", "1 50%, 2 50%", "1 100%", "1 50%, 3 50%", "3 100%"]
    );
}

/// A gateway that has been asked to roll the first revision out again, while the second serves.
struct PageRollout {
    gateway: Gateway,
    route: String,
    change: Value,
}

impl PageRollout {
    async fn start(release: &Release) -> Self {
        release.deploy("good-2", "").await.success();
        let home = Home::with_kubeconfig(&release.site.server.admin_kubeconfig());
        let gateway = home.serve(&release.with_flags(&[])).await;
        let function = release.site.server.function(&release.site.namespace, FUNCTION);
        let definition: Value = gateway.get(&function.route("/definition")).await.unwrap();
        let start =
            json!({"revision": "shop-orders-00001", "policy": {"steps": [50], "wait_seconds": 1}});
        let change = json!({"version": definition["version"], "edit": {"start_rollout": start}});
        let route = function.route("/change");
        gateway.post::<Value>(&route, change.clone()).await.unwrap();
        Self { gateway, route, change }
    }
}

#[tokio::test]
async fn a_gateway_drives_the_rollout_of_an_older_revision_to_its_end() {
    let release = Release::with_counted_revision().await;
    let rollout = PageRollout::start(&release).await;
    eventually(async || contains(rollout.gateway.log(), "promoted")).await;
    release.until_routed("1 100%").await;
    assert_eq!(release.serving.routes(FUNCTION), ["1 100%", "2 100%", "2 50%, 1 50%", "1 100%"]);
}

#[tokio::test]
async fn a_second_click_does_not_disturb_the_rollout_that_the_first_started() {
    let release = Release::with_counted_revision().await;
    let PageRollout { gateway, route, change } = PageRollout::start(&release).await;
    let refusal = gateway.post::<Value>(&route, change).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::Conflict);
    eventually(async || contains(gateway.log(), "promoted")).await;
}
