//! Functions that never start. Knative would wait ten minutes for most of them, and `deploy` must
//! not.

use funcboard_tests::assert_contains;
use serde_json::{Value, json};

use super::always_on;
use crate::{
    sandbox::{FUNCTION, Sandbox},
    verdict::{SERVING, Verdict},
};

const NODE_IMAGE: &str = "docker.io/library/node:24-slim";
const SERVER: &str =
    "require('http').createServer((_, reply) => reply.end('hello')).listen(process.env.PORT)";

/// A Knative Service that runs this node.js program, for what `serverless.yml` cannot say.
pub fn service(program: &str, container_fields: Value) -> Value {
    // A container's first process ignores the signals that it has no handler for.
    let program = format!("process.on('SIGTERM', () => process.exit(143)); {program}");
    let mut container = json!({"image": NODE_IMAGE, "command": ["node", "-e", program]});
    for (key, value) in container_fields.as_object().unwrap() {
        container[key] = value.clone();
    }
    json!({
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": FUNCTION},
        "spec": {"template": {"spec": {"timeoutSeconds": 120, "containers": [container]}}},
    })
}

async fn deploy_fails(sandbox: &Sandbox<'_>, service: &Value, verdict: Verdict) {
    let said = sandbox.deploy_service(service).await.failure();
    sandbox.all_agree_with_deploy(&said, verdict).await;
}

/// The function might only be slow, so the deploy names the likely cause while it waits, and fails
/// at the function's timeout.
async fn deploy_warns_and_then_fails(sandbox: &Sandbox<'_>, service: &Value, verdict: Verdict) {
    let said = sandbox.deploy_service(service).await.failure();
    let progress = said.split("error: ").next().unwrap();
    assert_contains(progress, verdict.mention);
    sandbox.all_agree_with_deploy(&said, verdict).await;
}

pub async fn a_crash_loop_and_its_mending(sandbox: &Sandbox<'_>) {
    let said =
        sandbox.deploy("throw Error('DATABASE_URL is not set')", always_on()).await.failure();
    sandbox
        .all_agree_with_deploy(&said, Verdict::failed("crashing", "DATABASE_URL is not set"))
        .await;

    sandbox.deploy("module.exports = () => 'mended'", always_on()).await.success();
    sandbox.without_false_alarms(sandbox.all_agree(SERVING)).await;
}

pub async fn too_little_memory(sandbox: &Sandbox<'_>) {
    let program = format!("globalThis.kept = Buffer.alloc(512 << 20, 1); {SERVER}");
    let service = service(&program, json!({"resources": {"limits": {"memory": "96Mi"}}}));
    deploy_fails(sandbox, &service, Verdict::failed("out_of_memory", "memory")).await;
}

pub async fn the_wrong_port(sandbox: &Sandbox<'_>) {
    let service = service(&SERVER.replace("process.env.PORT", "3000"), json!({}));
    deploy_warns_and_then_fails(sandbox, &service, Verdict::failed("wrong_port", "8080")).await;
}

pub async fn a_failing_readiness_probe(sandbox: &Sandbox<'_>) {
    let program = SERVER.replace("reply.end('hello')", "reply.writeHead(404).end()");
    let service = service(&program, json!({"readinessProbe": {"httpGet": {"path": "/healthz"}}}));
    deploy_warns_and_then_fails(sandbox, &service, Verdict::failed("readiness_probe", "/healthz"))
        .await;
}

pub async fn a_liveness_probe_kills_it_before_it_listens(sandbox: &Sandbox<'_>) {
    let probe = json!({"httpGet": {"path": "/alive"}, "periodSeconds": 2});
    let mut service = service(
        "console.log('warming up'); setInterval(() => {}, 1000)",
        json!({"livenessProbe": probe}),
    );
    // The container is given this long to drain before it is killed.
    service["spec"]["template"]["spec"]["timeoutSeconds"] = json!(15);
    deploy_fails(sandbox, &service, Verdict::failed("liveness_probe", "liveness probe")).await;
}

pub async fn a_command_that_is_not_in_the_image(sandbox: &Sandbox<'_>) {
    let service = service(SERVER, json!({"command": ["no-such-program"]}));
    deploy_fails(sandbox, &service, Verdict::failed("crashing", "no-such-program")).await;
}

fn service_that_needs_a_secret() -> Value {
    let variable =
        json!({"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "payments", "key": "key"}}});
    service(SERVER, json!({"env": [variable]}))
}

const MISSING_SECRET: Verdict = Verdict::failed("missing_configuration", "payments");

pub async fn a_missing_secret(sandbox: &Sandbox<'_>) {
    deploy_fails(sandbox, &service_that_needs_a_secret(), MISSING_SECRET).await;
}

pub async fn a_missing_secret_is_still_named_once_its_pod_has_gone(sandbox: &Sandbox<'_>) {
    let mut service = service_that_needs_a_secret();
    service["spec"]["template"]["metadata"] =
        json!({"annotations": {"serving.knative.dev/progress-deadline": "60s"}});
    service["spec"]["template"]["spec"]["timeoutSeconds"] = json!(30);
    sandbox.deploy_service(&service).await.failure();
    sandbox.until_no_pod_is_left().await;
    sandbox.all_agree(MISSING_SECRET).await;
}

pub async fn a_missing_secret_volume(sandbox: &Sandbox<'_>) {
    let mut service =
        service(SERVER, json!({"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]}));
    service["spec"]["template"]["spec"]["volumes"] =
        json!([{"name": "keys", "secret": {"secretName": "payments"}}]);
    deploy_fails(sandbox, &service, MISSING_SECRET).await;
}

/// Knative fails to resolve a tag, and makes no pod.
pub async fn a_missing_image_tag(sandbox: &Sandbox<'_>) {
    let service = service(SERVER, json!({"image": "docker.io/library/node:no-such-tag"}));
    deploy_fails(sandbox, &service, Verdict::failed("image_pull", "no-such-tag")).await;
}

/// Knative takes a digest on trust, and the pod fails to pull it.
pub async fn a_missing_image_digest(sandbox: &Sandbox<'_>) {
    let service = service(
        SERVER,
        json!({"image": format!("docker.io/library/node@sha256:{}", "a".repeat(64))}),
    );
    deploy_fails(sandbox, &service, Verdict::failed("image_pull", "node@sha256:a")).await;
}

/// A deploy may learn of the refusal from its dry run and write nothing, so kubectl makes the
/// function as well.
async fn no_pod_is_admitted(sandbox: &Sandbox<'_>, service: &Value, verdict: Verdict) {
    assert_contains(sandbox.deploy_service(service).await.failure(), verdict.mention);
    sandbox.apply(service).await;
    sandbox.all_agree_steadily(verdict).await;
}

pub async fn a_full_quota(sandbox: &Sandbox<'_>) {
    sandbox.allow_no_pods().await;
    no_pod_is_admitted(sandbox, &service(SERVER, json!({})), Verdict::failed("quota", "no-pods"))
        .await;
}

pub async fn pod_security_refuses_it(sandbox: &Sandbox<'_>) {
    sandbox.enforce_restricted().await;
    // It asks for root outright, so that a cluster's secure defaults do not let it in.
    let service =
        service(SERVER, json!({"securityContext": {"runAsUser": 0, "runAsNonRoot": false}}));
    no_pod_is_admitted(sandbox, &service, Verdict::failed("pod_security", "restricted")).await;
}
