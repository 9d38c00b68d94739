//! `funcboard traffic` and `funcboard rollback`.

use funcboard_tests::*;
use serde_json::json;

use super::{FUNCTION, Release};

#[tokio::test]
async fn traffic_waits_until_the_route_has_moved() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    release.deploy("good-2", "").await.success();
    let old = json!({"revisionName": "shop-orders-00001", "percent": 0, "tag": "old"});
    release
        .patch(json!({"spec": {"traffic": [{"latestRevision": true, "percent": 100}, old]}}))
        .await;
    release.until_routed("2 100%, 1 0% old").await;

    release.serving.pause(true);
    let mut command = release.start(&["traffic", FUNCTION, "1=90", "latest=10"]);
    release.site.until_written(FUNCTION, 4).await;
    let shown = release.json(&["traffic", FUNCTION]).await;
    assert_eq!(
        shown["functions"][0]["traffic"][0],
        json!({"revision": "shop-orders-00002", "percent": 100, "tags": []})
    );
    assert!(!command.has_ended());
    release.serving.pause(false);
    assert_contains(command.end().await.success().stdout, "90%");
    assert_eq!(release.serving.routes(FUNCTION).last().unwrap(), "2 10%, 1 90% old");
}

#[tokio::test]
async fn traffic_refuses_shares_that_cannot_be_routed() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    release.deploy("good-2", "").await.success();
    for (shares, cause) in
        [("1=90", "add up to 90%"), ("7=100", "has no revision 7"), ("1", "REVISION=PERCENT")]
    {
        assert_contains(release.run(&["traffic", FUNCTION, shares]).await.failure(), cause);
    }
    assert_eq!(release.serving.routes(FUNCTION).last().unwrap(), "2 100%");
}

#[tokio::test]
async fn a_first_revision_cannot_be_rolled_back() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    let said = release.run(&["rollback", FUNCTION]).await.failure();
    assert_contains(said, "no healthy earlier revision");
}

#[tokio::test]
async fn a_rollback_goes_to_the_last_healthy_revision_however_often_it_is_run() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    release.deploy("good-2", "").await.success();
    release.deploy("crashing", "").await.failure();
    release.deploy("good-4", "").await.success();
    for _ in 0..2 {
        release.run(&["rollback", FUNCTION]).await.success();
        assert_eq!(release.serving.routes(FUNCTION).last().unwrap(), "2 100%");
    }
}

#[tokio::test]
async fn a_rollback_goes_further_back_to_a_revision_that_is_named() {
    let release = Release::new().await;
    for tag in ["good-1", "good-2", "good-3"] {
        release.deploy(tag, "").await.success();
    }
    release.run(&["rollback", FUNCTION]).await.success();
    release.run(&["rollback", FUNCTION, "--to", "00001"]).await.success();
    assert_eq!(release.serving.routes(FUNCTION).last().unwrap(), "1 100%");
}

#[tokio::test]
async fn a_rollback_of_everything_touches_only_what_the_last_deploy_changed() {
    let release = Release::new().await;
    let deploy = async |functions: &[(&str, u32)]| {
        let entries =
            functions.iter().map(|(key, tag)| format!("  {key}: {{image: 'r.invalid/a:{tag}'}}\n"));
        release.site.define(&entries.collect::<String>());
        release.run(&["deploy"]).await.success();
    };
    let routes = || {
        ["a", "b", "c", "d"]
            .map(|key| release.serving.routes(&format!("shop-{key}")).pop().unwrap())
    };
    deploy(&[("a", 1), ("b", 1), ("c", 1)]).await;
    deploy(&[("a", 2), ("b", 1), ("c", 1)]).await;
    deploy(&[("a", 2), ("b", 2), ("c", 2), ("d", 1)]).await;
    for _ in 0..2 {
        assert_contains(
            release.run(&["rollback", "--all"]).await.success().stderr,
            "shop-d: that deploy created it",
        );
        assert_eq!(routes(), ["2 100%", "1 100%", "1 100%", "1 100%"]);
    }

    // An edit since the last deploy must not make an earlier deploy count as the last.
    deploy(&[("a", 3), ("b", 2), ("c", 2), ("d", 1)]).await;
    let by_hand = json!({"spec": {"template": {"metadata": {"annotations": {"note": "by hand"}}}}});
    release.site.server.patch(&release.site.path("services", "shop-a"), by_hand).await;
    eventually(async || equals(routes()[0].as_str(), "4 100%")).await;
    assert_contains(
        release.run(&["rollback", "--all"]).await.failure(),
        "It has had another revision since",
    );
    assert_eq!(routes()[0], "4 100%");
}

#[tokio::test]
async fn a_rollback_during_a_rollout_aborts_it() {
    let release = Release::with_counted_revision().await;
    let deploy = release.deploy_halfway().await;
    release.run(&["rollback", FUNCTION]).await.success();
    assert_eq!(release.serving.routes(FUNCTION).last().unwrap(), "1 100%");
    assert_contains(deploy.end().await.failure(), "It was aborted");
}
