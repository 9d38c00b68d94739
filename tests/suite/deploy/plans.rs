//! What a deploy changes and what it keeps when the file changes, against kube-apiserver.

use funcboard_tests::assert_contains;
use serde_json::{Value, json};

use super::{Site, assert_nothing_changes, without_deploy_id};

/// Compared with the first deploy, this drops a variable, an annotation and a schedule.
const REDUCED_FUNCTION: &str = "  a:
    image: r.invalid/a:1
    environment: {KEPT: 2}
    schedule: [{cron: '@hourly'}]
";

fn pinned_traffic() -> Value {
    json!([{"revisionName": "shop-a-00001", "percent": 100, "tag": "stable"}])
}

/// Deploys a function, lets someone else edit its Service, and moves on to the next commit.
async fn site_edited_by_someone_else() -> Site {
    let site = Site::new().await.with_variable("CI_COMMIT_SHA", "first");
    site.define(
        "  a:
    image: r.invalid/a:1
    environment: {GONE: 1, KEPT: 2}
    annotations: {gone: x}
    schedule: [{cron: '@daily'}, {cron: '@hourly'}]
",
    );
    site.deploy(&[]).await.success();
    let their_edit = json!({
        "spec": {
            "traffic": pinned_traffic(),
            "template": {"metadata": {"name": "shop-a-named", "annotations": {"theirs": "x"}}},
        },
    });
    site.server.patch(&site.path("services", "shop-a"), their_edit).await;
    site.with_variable("CI_COMMIT_SHA", "second")
}

#[tokio::test]
async fn a_new_commit_alone_writes_nothing() {
    let site = site_edited_by_someone_else().await;
    let before = site.service("shop-a").await;
    assert_nothing_changes(&site).await;
    assert_eq!(site.service("shop-a").await, before);
}

#[tokio::test]
async fn a_dry_run_writes_nothing() {
    let site = site_edited_by_someone_else().await;
    let before = site.service("shop-a").await;
    site.define(REDUCED_FUNCTION);
    assert_contains(site.deploy(&["--dry-run"]).await.success().stdout, "delete    PingSource");
    assert_eq!(site.service("shop-a").await, before);
    assert_eq!(site.all("pingsources").await.len(), 2);
}

#[tokio::test]
async fn a_change_warns_of_pinned_traffic() {
    let site = site_edited_by_someone_else().await;
    site.define(REDUCED_FUNCTION);
    assert_contains(site.deploy(&[]).await.success().stderr, "The traffic of shop-a is pinned");
}

#[tokio::test]
async fn a_service_loses_only_what_the_file_has_dropped() {
    let site = site_edited_by_someone_else().await;
    site.define(REDUCED_FUNCTION);
    site.deploy(&[]).await.success();
    let template = json!({
        "metadata": {
            "labels": {"service": "shop"},
            "annotations": {"theirs": "x", "funcboard.dev/commit": "second"},
        },
        "spec": {
            "containers": [{"image": "r.invalid/a:1", "env": [{"name": "KEPT", "value": "2"}]}],
        },
    });
    let service = without_deploy_id(site.service("shop-a").await);
    assert_eq!(service["spec"], json!({"traffic": pinned_traffic(), "template": template}));
}

#[tokio::test]
async fn a_service_keeps_only_the_schedule_that_is_still_in_the_file() {
    let site = site_edited_by_someone_else().await;
    site.define(REDUCED_FUNCTION);
    site.deploy(&[]).await.success();
    let service = site.service("shop-a").await;
    let schedules = site.all("pingsources").await;
    assert_eq!(schedules.len(), 1);
    assert_eq!(schedules[0]["spec"]["schedule"], "@hourly");
    assert_eq!(schedules[0]["metadata"]["ownerReferences"][0]["uid"], service["metadata"]["uid"]);
}

#[tokio::test]
async fn the_plan_says_when_a_wrapper_is_why_a_function_changes() {
    let site = Site::new().await;
    site.home.write("functions/a/index.js", "");
    site.define("  a:\n");
    site.deploy(&[]).await.success();
    site.home.write("functions/a/index.js", "// changed");
    assert_contains(site.deploy(&["--dry-run"]).await.success().stdout, "Service shop-a\n");
    let older = json!({
        "spec": {"template": {"metadata": {"annotations": {"funcboard.dev/wrapper": "plain-0"}}}},
    });
    site.server.patch(&site.path("services", "shop-a"), older).await;
    assert_contains(
        site.deploy(&["--dry-run"]).await.success().stdout,
        "shop-a (this release of Funcboard has another wrapper",
    );
}
