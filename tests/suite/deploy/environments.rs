//! Jobs of several environments that reach one namespace, against kube-apiserver.

use funcboard_tests::*;
use serde_json::Value;

use super::Site;

const FUNCTION: &str =
    "  a: {image: r.invalid/a:1, secret-variables: [KEY], schedule: [{cron: '@daily'}]}\n";

fn in_job(site: Site, environment: &str) -> Site {
    site.with_variable("CI_ENVIRONMENT_NAME", environment).with_variable("KEY", "value")
}

/// An empty name stands for a deploy that names no environment.
async fn deployed_by(environment: &str) -> Site {
    let site = in_job(Site::new().await, environment);
    site.define(FUNCTION);
    site.deploy(&[]).await.success();
    site
}

async fn objects(site: &Site) -> Vec<Value> {
    [site.all("services").await, site.all("pingsources").await, site.all("secrets").await].concat()
}

async fn recorded_environments(site: &Site) -> Vec<Value> {
    let objects = objects(site).await;
    objects
        .iter()
        .map(|object| object["metadata"]["annotations"]["funcboard.dev/environment"].clone())
        .collect()
}

#[tokio::test]
async fn a_review_job_cannot_touch_production() {
    for (production, refusal) in
        [("production", "belongs to the environment production"), ("", "may be production's")]
    {
        let site = deployed_by(production).await;
        let before = objects(&site).await;
        let site = in_job(site, "review/fix");
        site.define("  a: {image: r.invalid/a:2}\n");
        assert_contains(site.deploy(&[]).await.failure(), refusal);
        assert_contains(site.home.run(&["delete"]).await.failure(), refusal);
        assert_contains(site.home.run(&["delete", "a"]).await.failure(), refusal);
        assert_eq!(objects(&site).await, before);
    }
}

#[tokio::test]
async fn environments_in_one_namespace_remove_only_their_own_objects() {
    let site = in_job(deployed_by("production").await, "review/fix");
    let production = objects(&site).await;
    site.define("  b: {image: r.invalid/b}\n");
    site.deploy(&[]).await.success();

    // Production does not prune the review app's function.
    let site = in_job(site, "production");
    site.define(FUNCTION);
    site.deploy(&[]).await.success();
    assert_eq!(site.names("services").await, ["shop-a", "shop-b"]);

    // The review app's delete leaves production's objects.
    let site = in_job(site, "review/fix");
    site.home.run(&["delete"]).await.success();
    assert_eq!(objects(&site).await, production);
}

#[tokio::test]
async fn unmarked_objects_are_taken_over_in_place() {
    let site = in_job(deployed_by("").await, "production");
    let uids_and_specs = async || {
        let objects = objects(&site).await;
        Vec::from_iter(
            objects
                .iter()
                .map(|object| (object["metadata"]["uid"].clone(), object["spec"].clone())),
        )
    };
    let before = uids_and_specs().await;
    site.deploy(&[]).await.success();
    assert_eq!(uids_and_specs().await, before);
    assert_eq!(recorded_environments(&site).await, ["production"; 3]);
}

#[tokio::test]
async fn a_deploy_that_names_no_environment_leaves_the_mark() {
    let site = in_job(deployed_by("production").await, "");
    site.define(&FUNCTION.replace("a:1", "a:2"));
    site.deploy(&[]).await.success();
    assert_eq!(recorded_environments(&site).await, ["production"; 3]);
}

#[tokio::test]
async fn a_renamed_environment_adopts_its_objects() {
    let site = in_job(deployed_by("prod").await, "production");
    site.define(&FUNCTION.replace("@daily", "@hourly"));
    site.deploy(&["--adopt"]).await.success();
    assert_eq!(recorded_environments(&site).await, ["production"; 3]);
}
