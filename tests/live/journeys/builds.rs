//! Builds by kaniko, in the cluster.

use funcboard_tests::{assert_contains, contains, equals};
use serde_json::json;

use super::always_on;
use crate::{
    sandbox::{FUNCTION, Sandbox},
    wait::until,
};

async fn until_the_build_is_swept(sandbox: &Sandbox<'_>) {
    let leftovers = ["get", "pods,secrets", "--selector=funcboard.dev/build", "--output=name"];
    until("the build's pod and Secrets are gone", async || equals(sandbox.kubectl(&leftovers).await.trim(), "")).await;
}

pub async fn kaniko_builds_a_function_once(sandbox: &Sandbox<'_>) {
    // It is too large to travel in the Service, so it is built, and the build needs no package registry.
    sandbox.write("functions/main/words.txt", &"word\n".repeat(20_000));
    let code = "module.exports = () => `${require('fs').statSync(__dirname + '/words.txt').size} bytes`";
    let first = sandbox.calmly(sandbox.deploy(code, always_on())).await.success();
    assert_contains(&first.stderr, "shop-main | ");
    assert!(!first.stderr.contains("[0m"), "the log has colour codes:\n{}", first.stderr);
    assert_eq!(sandbox.funcboard(&["invoke", FUNCTION]).await.success().stdout, "100000 bytes");
    let image = "--output=jsonpath={.spec.template.spec.containers[0].image}";
    assert_contains(sandbox.kubectl(&["get", "ksvc", FUNCTION, image]).await, "@sha256:");
    until_the_build_is_swept(sandbox).await;

    let second = sandbox.deploy(code, always_on()).await.success();
    assert_contains(second.stdout, "unchanged");
    assert!(!second.stderr.contains("shop-main | "), "it was built again:\n{}", second.stderr);
}

pub async fn a_failed_build_says_why(sandbox: &Sandbox<'_>) {
    sandbox.write("functions/main/Dockerfile", "FROM docker.io/library/alpine:3.22\nCOPY no-such-file /\n");
    let said = sandbox.deploy_all(json!({"main": always_on()})).await.failure();
    let conclusion = said.rsplit_once("\nerror: ").map_or("", |(_, conclusion)| conclusion);
    assert!(conclusion.contains("no-such-file"), "the error does not name the file:\n{said}");
    assert_eq!(sandbox.kubectl(&["get", "ksvc", "--output=name"]).await, "");
    until_the_build_is_swept(sandbox).await;
}

/// The registry stands in as a host that has no such repository, so the build needs no Git server in order to fail.
pub async fn a_failed_build_from_the_page_says_why(sandbox: &Sandbox<'_>) {
    let page = sandbox.browse("/new").await;
    page.fill("textbox", "Name", "built").await;
    page.fill("textbox", "Namespace", &sandbox.namespace).await;
    page.click("button", "Git").await;
    let registry = sandbox.cluster.options.registry.as_deref().unwrap();
    let host = registry.split('/').next().unwrap();
    page.fill("textbox", "Git address", &format!("https://{host}/no-such/repository.git")).await;
    page.fill("textbox", "Registry", registry).await;
    page.click("button", "Deploy").await;
    page.sees_in("region", "Build", ["The build failed", "Check the Git address"]).await;
    page.look("live-failed-build").await;

    let recorded = r"--output=jsonpath={.items[0].metadata.annotations.funcboard\.dev/build-failure}";
    let pods = ["get", "pods", "--selector=funcboard.dev/build", recorded];
    until("the failure is on the pod", async || contains(sandbox.kubectl(&pods).await, "source context")).await;
    until("the failure is audited", async || contains(sandbox.gateway.log(), r#"outcome="Upstream""#)).await;
    assert_eq!(sandbox.kubectl(&["get", "ksvc", "--output=name"]).await, "");
}
