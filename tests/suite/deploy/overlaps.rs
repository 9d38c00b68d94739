//! Deploys that fail midway, or that overlap. The tests write the status that Knative would.

use funcboard_tests::{gateway::Outcome, knative::*, *};
use serde_json::{Value, json};

use super::Site;

const SCHEDULE: &str = "visibility: cluster-local, schedule: [{cron: '@daily'}]";

async fn scheduled_functions(site: &Site) -> Vec<Value> {
    site.all("pingsources")
        .await
        .iter()
        .map(|schedule| schedule["spec"]["sink"]["ref"]["name"].clone())
        .collect()
}

/// Deploys `functions`, and makes `shop-a` ready.
async fn site_serving(functions: &str) -> Site {
    let site = Site::new().await;
    site.define(functions);
    site.deploy(&[]).await.success();
    site.reconcile("shop-a", 1, ready_pod()).await;
    site
}

/// Reports a first revision that crashes, and that has therefore never had traffic.
async fn fail_first_revision(site: &Site, name: &str) {
    site.until_written(name, 1).await;
    let function = site.server.function(&site.namespace, name);
    function.add_revision(1).await;
    function.add_pod(1, "a", crashing_pod()).await;
    let conditions = [condition("ConfigurationsReady", "False"), condition("Ready", "False")];
    let first = format!("{name}-00001");
    function
        .set_status(json!({
            "observedGeneration": 1,
            "conditions": conditions,
            "latestCreatedRevisionName": first,
        }))
        .await;
}

#[tokio::test]
async fn a_rename_whose_function_never_starts_moves_no_trigger() {
    let keys = format!("{SCHEDULE}, domains: [renamed.example.com]");
    let site = site_serving(&format!("  a: {{image: r.invalid/a, {keys}}}\n")).await;
    site.define(&format!("  b: {{image: r.invalid/b, {keys}}}\n"));
    let (outcome, ()) =
        tokio::join!(site.home.run(&["deploy"]), fail_first_revision(&site, "shop-b"));
    assert_contains(outcome.failure(), "was not changed, since shop-b is not ready");
    assert_eq!(site.all("domainmappings").await[0]["spec"]["ref"]["name"], "shop-a");
    assert_eq!(scheduled_functions(&site).await, ["shop-a"]);
    assert_eq!(site.names("services").await.len(), 2);
}

#[tokio::test]
async fn a_moved_schedule_runs_once_although_another_function_fails() {
    let site = site_serving(&format!("  a: {{image: r.invalid/a, {SCHEDULE}}}\n")).await;
    site.define(&format!(
        "  a: {{image: r.invalid/a}}\n  b: {{image: r.invalid/b, {SCHEDULE}}}\n  c: {{image: r.invalid/c}}\n"
    ));
    let as_knative = async {
        tokio::join!(
            site.reconcile("shop-b", 1, ready_pod()),
            fail_first_revision(&site, "shop-c")
        );
        let is_new = |name: &String| name.starts_with("shop-b");
        let name = eventually(async || {
            site.names("pingsources").await.into_iter().find(is_new).ok_or("none".into())
        })
        .await;
        let status = json!({
            "status": {"observedGeneration": 1, "conditions": [condition("Ready", "True")]},
        });
        site.server.patch(&format!("{}/status", site.path("pingsources", &name)), status).await;
    };
    let (outcome, ()) = tokio::join!(site.home.run(&["deploy"]), as_knative);
    assert_contains(outcome.failure(), "error: shop-c");
    assert_eq!(scheduled_functions(&site).await, ["shop-b"]);
}

/// Runs a deploy that drops `b`. While it waits, a newer deploy that keeps `b` succeeds.
async fn overtaken_deploy() -> (Site, Outcome) {
    let site = site_serving("  a: {image: r.invalid/a:1}\n  b: {image: r.invalid/b}\n").await;
    site.define("  a: {image: r.invalid/a:broken}\n");
    let newer = async {
        site.until_written("shop-a", 2).await;
        site.define("  a: {image: r.invalid/a:3}\n  b: {image: r.invalid/b}\n");
        site.deploy(&[]).await.success();
        site.reconcile("shop-a", 3, ready_pod()).await;
    };
    let (older, ()) = tokio::join!(site.home.run(&["deploy"]), newer);
    (site, older)
}

#[tokio::test]
async fn an_overtaken_deploy_ends_as_superseded() {
    let (_site, older) = overtaken_deploy().await;
    assert!(!older.stdout.contains("Ready"), "{}", older.stdout);
    assert_contains(older.failure(), "this one is superseded");
}

#[tokio::test]
async fn an_overtaken_deploy_deletes_nothing() {
    let (site, _) = overtaken_deploy().await;
    assert_eq!(site.names("services").await, ["shop-a", "shop-b"]);
}

#[tokio::test]
async fn a_function_that_is_deleted_during_the_wait_is_not_called_ready() {
    let site = site_serving("  a: {image: r.invalid/a:1}\n").await;
    site.define("  a: {image: r.invalid/a:2}\n");
    let delete = async {
        site.until_written("shop-a", 2).await;
        site.server.delete(&site.path("services", "shop-a")).await;
    };
    let (outcome, ()) = tokio::join!(site.home.run(&["deploy"]), delete);
    assert_contains(outcome.failure(), "was deleted while this deploy ran");
}

#[tokio::test]
async fn an_old_tagged_revision_that_is_broken_is_a_warning() {
    let site = site_serving("  a: {image: r.invalid/a:1}\n").await;
    let function = site.server.function(&site.namespace, "shop-a");
    site.server
        .patch(&format!("{}/status", function.pod_path(1, "a")), json!({"status": crashing_pod()}))
        .await;
    let tagged = json!({"revisionName": "shop-a-00001", "percent": 0, "tag": "old"});
    let traffic = json!([{"latestRevision": true, "percent": 100}, tagged]);
    site.server.patch(&function.path(), json!({"spec": {"traffic": traffic}})).await;
    site.define("  a: {image: r.invalid/a:2}\n");
    let as_knative = async {
        site.until_written("shop-a", 3).await;
        function.add_revision(2).await;
        function.add_pod(2, "a", ready_pod()).await;
        let new = "shop-a-00002";
        let routed = json!([{"revisionName": new, "percent": 100}, tagged]);
        let status = json!({
            "observedGeneration": 3,
            "latestCreatedRevisionName": new,
            "latestReadyRevisionName": new,
            "traffic": routed,
        });
        function.set_status(status).await;
    };
    let (outcome, ()) = tokio::join!(site.home.run(&["deploy"]), as_knative);
    assert_contains(outcome.success().stderr, "warning: shop-a: Degraded");
}
