//! The build of a Dockerfile, from the plan to the removal of its pod.

use std::process::{Command, Stdio};

use funcboard_knative::fields::container_of;
use funcboard_tests::{assert_contains, gateway::binary, process::run};
use serde_json::json;

use super::{
    add_large_file, in_gitlab,
    pod::{BuildPod, DIGEST, deploy_with_build, deploy_with_build_log},
};
use crate::deploy::Site;

/// A context of this size does not fit into one Secret.
const LARGE_FILE_BYTES: usize = 2_000_000;
const LOG: &str = "\x1b[36mUnpacking\x1b[0m rootfs\nlogging in with push-MARKER\n";

async fn site_without_registry() -> Site {
    let site = Site::new().await;
    site.home.write("functions/a/Dockerfile", "FROM scratch\n");
    site.home.write("functions/a/.dockerignore", "*.env\r\nDockerfile\r\n");
    site.home.write("functions/a/private.env", "MARKER");
    site.define("  a:\n");
    site
}

async fn site_with_registry() -> Site {
    in_gitlab(site_without_registry().await, "r.invalid")
}

#[tokio::test]
async fn a_build_without_a_registry_is_refused() {
    let site = site_without_registry().await;
    assert_contains(site.deploy(&[]).await.failure(), "there is no registry for its image");
}

#[tokio::test]
async fn the_plan_warns_when_there_is_no_login_to_pull_with() {
    let site = site_without_registry().await;
    let planned = site.deploy(&["--dry-run", "--registry", "r.invalid/acme"]).await.success();
    assert_contains(planned.stderr, "CI_DEPLOY_USER and CI_DEPLOY_PASSWORD are not set");
}

#[tokio::test]
async fn a_failed_build_deploys_nothing() {
    let site = site_with_registry().await;
    let outcome = deploy_with_build_log(&site, LOG, 1, DIGEST).await;
    assert_contains(outcome.failure(), "kaniko exited with code 1");
    assert_eq!(site.names("services").await, [""; 0]);
}

#[tokio::test]
async fn the_log_is_shown_without_colours_or_passwords() {
    let site = site_with_registry().await;
    let outcome = deploy_with_build_log(&site, LOG, 0, DIGEST).await;
    assert_contains(
        outcome.success().stderr,
        "shop-a | Unpacking rootfs\nshop-a | logging in with [hidden]\n",
    );
}

#[tokio::test]
async fn the_context_arrives_whole_except_for_ignored_files() {
    let site = site_with_registry().await;
    add_large_file(&site, LARGE_FILE_BYTES).await;
    let context = deploy_with_build(&site).await.folder.join("context");
    let listing = run(Command::new("ls").arg("-A").env("LC_ALL", "C").arg(&context));
    assert_eq!(listing, ".dockerignore\nDockerfile\nlarge\n");
    assert_eq!(
        std::fs::read(context.join("large")).unwrap(),
        std::fs::read(site.home.path().join("functions/a/large")).unwrap()
    );
}

#[tokio::test]
async fn the_pod_itself_holds_no_password() {
    let site = site_with_registry().await;
    let pod = deploy_with_build(&site).await;
    assert!(!pod.object.to_string().contains("MARKER"));
}

#[tokio::test]
async fn the_service_pins_the_digest_of_the_built_image() {
    let site = site_with_registry().await;
    let pod = deploy_with_build(&site).await;
    let service = site.service("shop-a").await;
    assert_eq!(container_of(&service)["image"], format!("{}@{DIGEST}", pod.flag("destination")));
}

#[tokio::test]
async fn the_service_gets_a_pull_secret_from_the_jobs_variables() {
    let site = site_with_registry().await;
    deploy_with_build(&site).await;
    assert_eq!(
        site.service("shop-a").await["spec"]["template"]["spec"]["imagePullSecrets"],
        json!([{"name": "shop-registry"}])
    );
}

#[tokio::test]
async fn finished_builds_leave_only_the_pull_secret_behind() {
    let site = site_with_registry().await;
    add_large_file(&site, LARGE_FILE_BYTES).await;
    deploy_with_build_log(&site, LOG, 1, DIGEST).await.failure();
    deploy_with_build_log(&site, LOG, 0, DIGEST).await.success();
    assert_eq!(site.names("pods").await, [""; 0]);
    assert_eq!(site.names("secrets").await, ["shop-registry"]);
}

#[tokio::test]
async fn an_unchanged_context_is_not_built_again() {
    let site = site_with_registry().await;
    deploy_with_build(&site).await;

    site.home.write("functions/a/private.env", "changed, and ignored");
    site.home.write("functions/a/Dockerfile", "FROM scratch\n");
    // The pull Secret stays even when a later job lacks its password.
    let site = site.with_variable("CI_DEPLOY_PASSWORD", "");
    assert_eq!(
        site.deploy(&[]).await.success().stdout,
        "unchanged Secret shop-registry\nunchanged Service shop-a\n"
    );
}

#[tokio::test]
async fn an_interrupted_deploy_removes_its_build() {
    let site = site_with_registry().await;
    deploy_with_build(&site).await;

    let site = site.with_variable("CI_DEPLOY_PASSWORD", "");
    add_large_file(&site, LARGE_FILE_BYTES).await;
    site.home.write("functions/a/Dockerfile", "FROM scratch\nCOPY large /\n");
    let mut command = site.home.command(binary());
    command.arg("deploy").stdout(Stdio::null()).stderr(Stdio::null());
    let mut deploy = command.spawn().unwrap();
    BuildPod::next(&site).await;
    run(Command::new("kill").arg(deploy.id().to_string()));

    assert!(!deploy.wait().unwrap().success());
    assert_eq!(site.names("pods").await, [""; 0]);
    assert_eq!(site.names("secrets").await, ["shop-registry"]);
}
