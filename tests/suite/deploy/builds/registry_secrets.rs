//! Builds that push with the Secret that `provider.registry-secret` names.

use funcboard_tests::{assert_contains, knative};
use serde_json::{Value, json};

use super::{
    decode_base64,
    pod::{deploy_with_build, deploy_with_build_log},
};
use crate::deploy::Site;

/// The one function of this site is built, and is pushed with the Secret `login`.
async fn site_with_named_login(secret: Option<Value>) -> Site {
    let site = Site::new().await;
    site.home.write("functions/a/Dockerfile", "FROM scratch\n");
    let provider = "provider: {registry: r.invalid/acme, registry-secret: login}";
    site.home.write("serverless.yml", format!("service: shop\n{provider}\nfunctions:\n  a:\n"));
    if let Some(mut secret) = secret {
        secret["metadata"] = json!({"name": "login"});
        site.server.create(&knative::collection(&site.namespace, "secrets"), &secret).await;
    }
    site
}

fn docker_login() -> Value {
    json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": "{}"}})
}

#[tokio::test]
async fn a_missing_secret_is_refused_in_the_plan() {
    let site = site_with_named_login(None).await;
    let refusal = site.deploy(&["--dry-run"]).await.failure();
    assert_contains(refusal, "The registry Secret login does not exist");
}

#[tokio::test]
async fn a_secret_without_a_docker_login_is_refused_in_the_plan() {
    let site = site_with_named_login(Some(json!({"stringData": {"password": "a"}}))).await;
    let refusal = site.deploy(&["--dry-run"]).await.failure();
    assert_contains(refusal, "has neither the key .dockerconfigjson");
}

#[tokio::test]
async fn an_image_is_pulled_with_the_secret_that_pushed_it() {
    let tm_login = json!({"stringData": {"config.json": "{}"}});
    for (secret, expected) in [(docker_login(), "login"), (tm_login, "shop-registry-copy")] {
        let site = site_with_named_login(Some(secret)).await;
        deploy_with_build(&site).await;
        let service = site.service("shop-a").await;
        assert_eq!(
            service["spec"]["template"]["spec"]["imagePullSecrets"],
            json!([{"name": expected}])
        );
        let pull_secret = site.server.get(&site.path("secrets", expected)).await;
        assert_eq!(pull_secret["type"], "kubernetes.io/dockerconfigjson");
        assert_eq!(decode_base64(&pull_secret["data"][".dockerconfigjson"]), b"{}");
    }
}

#[tokio::test]
async fn a_refused_push_fails_with_kanikos_reason() {
    let site = site_with_named_login(Some(docker_login())).await;
    let reason = "error pushing image: failed to push to destination r.invalid/acme/shop-a: \
        DENIED: read only";
    assert_contains(
        deploy_with_build_log(&site, reason, 1, "").await.failure(),
        &format!("The build failed: {reason}.\n  Give credentials that may push"),
    );
}
