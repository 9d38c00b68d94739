//! `funcboard promote`, which deploys the code that one environment serves to another.

use funcboard_knative::{fields::container_of, marks};
use funcboard_kubernetes::json::variable;
use funcboard_tests::{
    gateway::{Home, Outcome},
    *,
};
use serde_json::Value;

use super::{FUNCTION, Release, serving::DIGEST};

/// One repository with two environments, each in a namespace of its own.
struct Pipeline {
    staging: Release,
    production: Release,
    home: Home,
}

/// Returns the environment's table for `funcboard.toml`.
fn environment_entry(name: &str, release: &Release) -> String {
    format!(
        "[[environments]]\nname = '{name}'\nnamespaces = ['{}']\ningress = '{}'\n\
         prometheus = '{}'\n",
        release.site.namespace, release.serving.ingress, release.prometheus
    )
}

impl Pipeline {
    async fn new() -> Self {
        let (staging, production) = (Release::new().await, Release::new().await);
        let home = Home::with_kubeconfig(&staging.site.server.admin_kubeconfig());
        let environments =
            [environment_entry("staging", &staging), environment_entry("production", &production)]
                .concat();
        home.write("funcboard.toml", format!("project = 'acme/shop'\n{environments}"));
        Self { staging, production, home }
    }

    fn define(&self, keys: &str, production_keys: &str) {
        let environments = format!(
            "environments: {{production: {{functions: {{orders: {{{production_keys}}}}}}}}}"
        );
        self.home.write(
            "serverless.yml",
            format!("service: shop\nfunctions: {{orders: {{{keys}}}}}\n{environments}\n"),
        );
    }

    async fn deploy_staging(&self) -> Outcome {
        self.home.run(&["deploy", "-e", "staging"]).await
    }

    async fn promote(&self) -> Outcome {
        self.home.run(&["promote", "--from", "staging", "-e", "production"]).await
    }

    fn with_job(self, commit: &str, title: &str, pipeline: &str) -> Self {
        let home = self
            .home
            .with_variable("CI_COMMIT_SHA", commit)
            .with_variable("CI_COMMIT_TITLE", title);
        Self { home: home.with_variable("CI_PIPELINE_URL", pipeline), ..self }
    }
}

/// Staging serves the code of one commit, and the job of a later commit is about to promote it.
async fn with_staging_one_commit_behind() -> Pipeline {
    let pipeline = Pipeline::new().await.with_job(
        "1111111aaaa",
        "Add taxes",
        "https://git.invalid/pipelines/1",
    );
    let production_keys = "environment: {LEVEL: warn}, timeout: 90, resources: {limits: {memory: 256Mi}}, check: {path: /ready}";
    pipeline.define("environment: {LEVEL: debug}, timeout: 30", production_keys);
    pipeline.home.write("functions/orders/index.js", "module.exports = () => 'tested'");
    pipeline.deploy_staging().await.success();

    let pipeline =
        pipeline.with_job("2222222bbbb", "Something later", "https://git.invalid/pipelines/2");
    pipeline.home.write("functions/orders/index.js", "module.exports = () => 'untested'");
    pipeline
}

fn wrapper_annotation(service: &Value) -> &str {
    service["spec"]["template"]["metadata"]["annotations"]["funcboard.dev/wrapper"]
        .as_str()
        .unwrap()
}

#[tokio::test]
async fn production_gets_the_code_that_staging_serves() {
    let pipeline = with_staging_one_commit_behind().await;
    pipeline.promote().await.success();

    let source = pipeline.staging.site.service(FUNCTION).await;
    let promoted = pipeline.production.site.service(FUNCTION).await;
    let container = container_of(&promoted);
    assert_eq!(
        variable(container, "FUNCBOARD_FILE_1"),
        Some("index.js\nmodule.exports = () => 'tested'")
    );
    assert!(container["image"].as_str().unwrap().ends_with(DIGEST));
    for field in ["command", "securityContext"] {
        assert_eq!(container[field], container_of(&source)[field]);
    }
    assert_eq!(wrapper_annotation(&promoted), wrapper_annotation(&source));
    assert_eq!(promoted["metadata"]["labels"][marks::RUNTIME], "node");
}

#[tokio::test]
async fn production_keeps_its_own_configuration() {
    let pipeline = with_staging_one_commit_behind().await;
    pipeline.promote().await.success();

    let promoted = pipeline.production.site.service(FUNCTION).await;
    let container = container_of(&promoted);
    assert_eq!(variable(container, "LEVEL"), Some("warn"));
    assert_eq!(variable(container, "FUNCBOARD_TIMEOUT"), Some("90"));
    assert_eq!(variable(container, "FUNCBOARD_MEMORY"), Some("256"));
    assert_eq!(pipeline.production.serving.calls(), ["shop-orders-00001 GET /ready"]);
}

#[tokio::test]
async fn a_promotion_names_the_commit_that_staging_was_deployed_from() {
    let pipeline = with_staging_one_commit_behind().await;
    let said = pipeline.promote().await.success().stderr;
    assert_contains(said, "taking shop-orders-00001 of staging, from the commit 1111111");

    let revision = &pipeline.production.json(&["get", FUNCTION]).await["detail"]["revisions"][0];
    assert_eq!(revision["commit"], "1111111aaaa");
    assert_eq!(revision["commit_title"], "Add taxes");
    assert_eq!(revision["pipeline_url"], "https://git.invalid/pipelines/2");
}

#[tokio::test]
async fn a_second_promotion_changes_nothing() {
    let pipeline = with_staging_one_commit_behind().await;
    pipeline.promote().await.success();
    assert_contains(pipeline.promote().await.success().stdout, "unchanged");
    assert_eq!(pipeline.production.site.names("revisions").await.len(), 1);
}

#[tokio::test]
async fn a_built_function_is_promoted_by_its_digest_without_a_build() {
    let pipeline = Pipeline::new().await;
    pipeline.define(&format!("image: 'r.invalid/orders:abc@{DIGEST}'"), "");
    pipeline.deploy_staging().await.success();
    pipeline.define("source: functions/orders", "");
    pipeline.home.write("functions/orders/Dockerfile", "FROM scratch\n");
    let plan = pipeline.promote().await.success().stdout;
    assert!(!plan.contains("built"), "{plan}");
    let promoted = pipeline.production.site.service(FUNCTION).await;
    assert_eq!(container_of(&promoted)["image"], format!("r.invalid/orders@{DIGEST}"));
    assert_eq!(
        pipeline.production.site.names("pods").await,
        ["shop-orders-00001-deployment-abc-a"]
    );
}

async fn assert_promotion_is_refused(pipeline: &Pipeline, why: &str) {
    assert_contains(pipeline.promote().await.failure(), why);
    assert_eq!(pipeline.production.site.names("services").await, [""; 0]);
}

async fn deploy_image_to_staging(pipeline: &Pipeline, tag: &str) {
    pipeline.define(&format!("image: 'r.invalid/orders:{tag}'"), "");
    pipeline.deploy_staging().await.success();
}

#[tokio::test]
async fn a_function_that_staging_lacks_is_not_promoted() {
    let pipeline = Pipeline::new().await;
    pipeline.define("image: 'r.invalid/orders:good-1'", "");
    assert_promotion_is_refused(&pipeline, "does not have it").await;
}

#[tokio::test]
async fn an_environment_is_not_promoted_onto_itself() {
    let pipeline = Pipeline::new().await;
    pipeline.define("image: 'r.invalid/orders:good-1'", "");
    let onto_itself = pipeline.home.run(&["promote", "--from", "staging", "-e", "staging"]).await;
    assert_contains(onto_itself.failure(), "the very namespace");
}

#[tokio::test]
async fn a_function_whose_traffic_is_split_is_not_promoted() {
    let pipeline = Pipeline::new().await;
    deploy_image_to_staging(&pipeline, "good-1").await;
    deploy_image_to_staging(&pipeline, "good-2").await;
    pipeline.staging.run(&["traffic", FUNCTION, "1=50", "latest=50"]).await.success();
    assert_promotion_is_refused(&pipeline, "its traffic is split").await;
}

#[tokio::test]
async fn a_function_that_fails_in_staging_is_not_promoted() {
    let pipeline = Pipeline::new().await;
    deploy_image_to_staging(&pipeline, "good-1").await;
    deploy_image_to_staging(&pipeline, "erring").await;
    eventually(async || contains(pipeline.staging.run(&["list"]).await.stdout, "Failed")).await;
    assert_promotion_is_refused(&pipeline, "cannot be promoted from staging: it is Failed.").await;
}

#[tokio::test]
async fn a_function_that_only_production_has_gets_the_files_image() {
    let pipeline = Pipeline::new().await;
    let file = "service: shop\nfunctions: {orders: {image: 'r.invalid/orders:1'}}\n\
        environments: {production: {functions: {audit: {image: 'r.invalid/audit:1'}}}}\n";
    pipeline.home.write("serverless.yml", file);
    pipeline.deploy_staging().await.success();
    assert_contains(
        pipeline.promote().await.success().stderr,
        "shop-audit: only this environment has it",
    );
    assert_eq!(
        container_of(&pipeline.production.site.service("shop-audit").await)["image"],
        "r.invalid/audit:1"
    );
}
