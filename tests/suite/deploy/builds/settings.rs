//! What `provider.build` and the build's variables change.

use funcboard_knative::fields::container_of;
use funcboard_kubernetes::json::items;
use funcboard_tests::{assert_contains, knative::collection};
use serde_json::json;

use super::{add_large_file, in_gitlab, pod::deploy_with_build};
use crate::deploy::Site;

const FILE: &str = "\
service: shop
provider:
  build:
    mirror: m.invalid/hub
    images: {alpine: r.invalid/base}
    ca: our-ca
    service-account: builder
    cache: true
    resources: {limits: {cpu: 1}}
functions: {a: {runtime: go@1.25}, b: {runtime: node@22}}
";

/// The function `a` is built, and its context is so large that the pod needs an init container to
/// join the parts. `b` is carried in its Service.
async fn site_with_settings() -> Site {
    let site = in_gitlab(Site::new().await, "r.invalid");
    site.home.write("functions/a/a.go", "package a");
    add_large_file(&site, 1_000_000).await;
    site.home.write("functions/b/index.js", "");
    site.home.write("serverless.yml", FILE);
    site.with_variable("FUNCBOARD_BUILD_MEMORY", "2Gi")
}

async fn create_ca_and_service_account(site: &Site) {
    let ca = json!({"metadata": {"name": "our-ca"}, "data": {"ca.crt": ""}});
    site.server.create(&collection(&site.namespace, "configmaps"), &ca).await;
    let account = json!({"metadata": {"name": "builder"}});
    site.server.create(&collection(&site.namespace, "serviceaccounts"), &account).await;
}

#[tokio::test]
async fn a_missing_certificate_authority_is_refused() {
    let site = site_with_settings().await;
    let refusal = site.deploy(&[]).await.failure();
    assert_contains(refusal, "has no ConfigMap our-ca with the key ca.crt");
}

#[tokio::test]
async fn the_settings_reach_the_builds_pod() {
    let site = site_with_settings().await;
    create_ca_and_service_account(&site).await;
    let pod = deploy_with_build(&site).await;

    let spec = &pod.object["spec"];
    let kaniko = &spec["containers"][0];
    assert_eq!(spec["serviceAccountName"], "builder");
    for container in [kaniko, &spec["initContainers"][0]] {
        assert_eq!(container["resources"]["limits"], json!({"cpu": "1", "memory": "2Gi"}));
    }
    assert_eq!(kaniko["volumeMounts"][0]["mountPath"], "/kaniko/ssl/certs/funcboard-ca.crt");
    assert_eq!(pod.flag("registry-mirror"), "m.invalid/hub");
    assert_eq!(pod.flag("cache"), "true");
    assert!(items(&kaniko["args"]).contains(&json!("--force")));
}

#[tokio::test]
async fn the_settings_choose_the_base_images() {
    let site = site_with_settings().await;
    create_ca_and_service_account(&site).await;
    let pod = deploy_with_build(&site).await;

    let dockerfile = std::fs::read_to_string(pod.folder.join("context/Dockerfile")).unwrap();
    let bases: Vec<_> = dockerfile.lines().filter(|line| line.starts_with("FROM")).collect();
    assert_eq!(
        bases,
        ["FROM m.invalid/hub/library/golang:1.25-alpine AS build", "FROM r.invalid/base"]
    );
    assert_eq!(
        container_of(&site.service("shop-b").await)["image"],
        "m.invalid/hub/library/node:22-slim"
    );
}
