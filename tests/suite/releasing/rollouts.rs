//! How a deploy's guarded rollout ends.

use funcboard_api::RolloutPhase;
use funcboard_tests::{gateway::Outcome, *};
use serde_json::json;

use super::{FUNCTION, ONE_STEP, Release, counters::Counters};

const TWO_STEPS: &str = "rollout: {steps: [20, 50], wait: 1s}";

#[tokio::test]
async fn a_good_release_goes_from_its_check_through_each_step_to_all_of_the_traffic() {
    let release = Release::with_counted_revision().await;
    let traffic = json!([
        {"latestRevision": true, "percent": 100, "tag": "live"},
        {"latestRevision": false, "revisionName": "shop-orders-00001", "percent": 0, "tag": "old"},
    ]);
    release.patch(json!({"spec": {"traffic": traffic}})).await;
    release.until_routed("1 100% live, 1 0% old").await;

    let deployed = release
        .deploy("good-2", &format!("check: {{path: /healthz}}, {TWO_STEPS}"))
        .await
        .success();
    assert_contains(&deployed.stdout, "checked, then rolled out at 20%, 50%");
    assert_contains(&deployed.stderr, "promoted. The canary is no worse. It failed 0 of");
    let expected = [
        "1 100% live, 1 0% old, 2 0% check",
        "1 80% live, 1 0% old, 2 20%",
        "1 50% live, 1 0% old, 2 50%",
        "2 100% live, 1 0% old",
    ];
    assert_eq!(release.serving.routes(FUNCTION)[2..], expected);
    assert_eq!(release.serving.calls(), ["shop-orders-00002 GET /healthz"]);
    assert_eq!(release.site.service(FUNCTION).await["spec"]["traffic"], traffic);
    let figures = release.rollout().await.figures.unwrap();
    assert!(figures.canary.requests >= 300, "{figures:?}");
    assert_eq!(figures.canary.errors, 0);
    assert_eq!(figures.canary.slow, 0);
    assert_eq!(figures.slow_ms, Some(250));

    // The same deploy again finds nothing to do.
    let before = release.site.service(FUNCTION).await;
    release.run(&["deploy"]).await.success();
    assert_eq!(release.site.service(FUNCTION).await, before);
    assert_eq!(release.serving.calls().len(), 1);
}

#[tokio::test]
async fn a_bad_release_is_taken_back_while_a_good_one_beside_it_is_promoted() {
    let release = Release::new().await;
    let define = |orders: &str, stock: &str| {
        let function = |key: &str, tag: &str| {
            format!("  {key}: {{image: 'r.invalid/a:{tag}', {TWO_STEPS}}}\n")
        };
        release.site.define(&[function("orders", orders), function("stock", stock)].concat());
    };
    define("good-1", "good-1");
    release.run(&["deploy"]).await.success();
    Counters::shared().await.until_scraped(&release.site.namespace).await;

    define("erring", "good-2");
    let said = release.run(&["deploy"]).await.failure();
    assert_contains(&said, "error: shop-orders: The new revision was taken back");
    assert_contains(&said, "The canary fails more requests.");
    release.until_routed("1 100%").await;
    assert_eq!(release.serving.routes("shop-stock").last().unwrap(), "2 100%");
    let figures = release.rollout().await.figures.unwrap();
    assert_eq!(figures.canary.errors, figures.canary.requests);
    assert_eq!(figures.stable.errors, 0);

    // The fix is deployed with no rollout. Even so, the bad revision gets no traffic meanwhile.
    let earlier_routes = release.serving.routes(FUNCTION).len();
    release.site.define("  orders: {image: 'r.invalid/a:good-3'}\n");
    release.run(&["deploy", "orders"]).await.success();
    assert_eq!(release.serving.routes(FUNCTION)[earlier_routes..], ["3 100%"]);
    let traffic = release.site.service(FUNCTION).await["spec"]["traffic"].clone();
    assert_eq!(traffic, json!([{"latestRevision": true, "percent": 100}]));
}

#[tokio::test]
async fn a_canary_whose_pod_never_starts_gets_no_traffic() {
    let release = Release::with_counted_revision().await;
    let said = release.deploy("crashing", ONE_STEP).await.failure();
    assert_contains(&said, "The new revision was taken back");
    assert_contains(&said, "fatal: KEY is not set");
    assert_eq!(release.serving.routes(FUNCTION), ["1 100%"]);
    assert_eq!(release.phase().await, RolloutPhase::RolledBack);
}

#[tokio::test]
async fn a_canary_whose_pod_fails_during_a_step_is_taken_back() {
    let release = Release::with_counted_revision().await;
    let deploy = release.deploy_halfway().await;
    let pod = release.site.server.function(&release.site.namespace, FUNCTION).pod_path(2, "a");
    release
        .site
        .server
        .patch(&format!("{pod}/status"), json!({"status": knative::crashing_pod()}))
        .await;
    assert_contains(deploy.end().await.failure(), "The canary has failed (CrashLoopBackOff).");
    release.until_routed("1 100%").await;
}

/// Deploys a canary that gets no requests before its deadline. `policy` adds keys to `rollout`.
async fn deploy_without_requests(release: &Release, policy: &str) -> Outcome {
    release.serving.send_requests(false);
    let rollout = format!("rollout: {{steps: [50], wait: 1s, deadline: 2s, {policy}}}");
    let outcome = release.deploy("good-2", &rollout).await;
    assert_contains(&outcome.stderr, "The evidence was inconclusive at the deadline.");
    outcome
}

#[tokio::test]
async fn a_canary_with_too_few_requests_is_promoted_by_default() {
    let release = Release::with_counted_revision().await;
    deploy_without_requests(&release, "").await.success();
    assert_eq!(release.phase().await, RolloutPhase::Promoted);
    release.until_routed("2 100%").await;
}

#[tokio::test]
async fn a_canary_with_too_few_requests_is_held_if_the_file_says_so() {
    let release = Release::with_counted_revision().await;
    deploy_without_requests(&release, "inconclusive: hold").await.failure();
    assert_eq!(release.phase().await, RolloutPhase::Held);
    release.until_routed("1 50%, 2 50%").await;
}

#[tokio::test]
async fn a_canary_with_too_few_requests_is_taken_back_if_the_file_says_so() {
    let release = Release::with_counted_revision().await;
    deploy_without_requests(&release, "inconclusive: roll-back").await.failure();
    assert_eq!(release.phase().await, RolloutPhase::RolledBack);
    release.until_routed("1 100%").await;
}

/// Follows a rollout that Prometheus cannot judge, from its plan to its promotion by hand.
async fn assert_first_step_is_held_until_promoted(release: &Release) {
    release.deploy("good-1", "").await.success();
    release.define("good-2", "rollout: {steps: [20, 50], wait: 1s, deadline: 4s}");
    assert_contains(
        release.run(&["deploy", "--dry-run"]).await.success().stderr,
        "A rollout cannot be judged",
    );

    let said = release.run(&["deploy"]).await.failure();
    assert_contains(&said, "The rollout is held, with the traffic split. Nothing could be judged");
    assert_eq!(release.serving.routes(FUNCTION), ["1 100%", "1 80%, 2 20%"]);
    assert_contains(release.run(&["deploy"]).await.failure(), "The rollout is held");

    for _ in 0..2 {
        assert_contains(
            release.run(&["rollout", "promote", FUNCTION]).await.success().stdout,
            "Promoted.",
        );
        assert_eq!(release.serving.routes(FUNCTION).last().unwrap(), "2 100%");
    }
    assert_contains(
        release.run(&["rollout", "abort", FUNCTION]).await.failure(),
        "The rollout has ended.",
    );
}

#[tokio::test]
async fn a_prometheus_that_is_down_holds_the_first_step() {
    let mut release = Release::new().await;
    release.serving.send_requests(false);
    // The ingress answers every query with 404.
    release.prometheus.clone_from(&release.serving.ingress);
    assert_first_step_is_held_until_promoted(&release).await;
}

#[tokio::test]
async fn a_prometheus_that_does_not_see_the_function_holds_the_first_step() {
    let release = Release::new().await;
    release.serving.send_requests(false);
    assert_first_step_is_held_until_promoted(&release).await;
}

#[tokio::test]
async fn a_deploy_leaves_the_traffic_to_flagger() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    let traffic = json!([{"revisionName": "shop-orders-00001", "percent": 100}, {"latestRevision": true, "percent": 0}]);
    let annotations = json!({"flagger.app/primary-revision": "shop-orders-00001"});
    release
        .patch(json!({"metadata": {"annotations": annotations}, "spec": {"traffic": traffic}}))
        .await;

    let said = release.deploy("good-2", &format!("check: {{}}, {ONE_STEP}")).await.success().stderr;
    assert_contains(&said, "Flagger moves the traffic of shop-orders");
    assert!(!said.contains("Follow latest"), "{said}");
    assert_eq!(release.site.service(FUNCTION).await["spec"]["traffic"], traffic);
    assert_contains(
        release.run(&["rollout", "status", FUNCTION]).await.failure(),
        "has had no rollout",
    );
}

#[tokio::test]
async fn a_deploy_that_does_not_wait_begins_no_rollout() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    let before = release.site.service(FUNCTION).await;
    release.define("good-2", ONE_STEP);
    assert_contains(release.run(&["deploy", "--no-wait"]).await.failure(), "Leave out --no-wait.");
    assert_eq!(release.site.service(FUNCTION).await, before);
}
