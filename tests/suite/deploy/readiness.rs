//! How a deploy that waits for its functions ends. The tests write the status that Knative would.

use funcboard_tests::{
    assert_contains,
    gateway::Outcome,
    knative::{crashing_pod, ready_pod},
};

use super::{Site, TWO_FUNCTIONS};

async fn deploy_two_ready_functions(site: &Site) -> Outcome {
    site.define(TWO_FUNCTIONS);
    let (outcome, ..) = tokio::join!(
        site.home.run(&["deploy"]),
        site.reconcile("shop-a", 1, ready_pod()),
        site.reconcile("shop-b", 1, ready_pod())
    );
    outcome.success()
}

/// The file drops `b`, and the second revision of `a` crashes.
async fn deploy_a_crashing_revision(site: &Site) -> Outcome {
    site.define("  a: {image: r.invalid/a:2}\n");
    let (outcome, ()) =
        tokio::join!(site.home.run(&["deploy"]), site.reconcile("shop-a", 2, crashing_pod()));
    outcome
}

#[tokio::test]
async fn a_successful_deploy_ends_with_the_urls() {
    let site = Site::new().await;
    assert_contains(
        deploy_two_ready_functions(&site).await.stdout,
        &format!("shop-b  Ready  http://shop-b.{}.functions.invalid", site.namespace),
    );
}

#[tokio::test]
async fn a_failed_deploy_ends_with_the_diagnosis() {
    let site = Site::new().await;
    deploy_two_ready_functions(&site).await;
    assert_contains(
        deploy_a_crashing_revision(&site).await.failure(),
        "The new revision 00002 exits with code 3: fatal: KEY is not set",
    );
}

#[tokio::test]
async fn a_failed_deploy_deletes_nothing() {
    let site = Site::new().await;
    deploy_two_ready_functions(&site).await;
    deploy_a_crashing_revision(&site).await.failure();
    assert_eq!(site.names("services").await, ["shop-a", "shop-b"]);
}

/// The earlier crash must not be taken for the outcome of the new revision.
#[tokio::test]
async fn a_revision_that_gets_no_status_times_out() {
    let site = Site::new().await;
    deploy_two_ready_functions(&site).await;
    deploy_a_crashing_revision(&site).await.failure();
    site.home.write(
        "serverless.yml",
        "service: shop\nprovider: {buildtimeout: 1s}\nfunctions:\n  a: {image: r.invalid/a:3}\n",
    );
    assert_contains(site.home.run(&["deploy"]).await.failure(), "It is not ready after 1 s");
}
