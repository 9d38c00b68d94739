//! Functions that deploy well and fail later, while Knative goes on saying Ready.

use funcboard_tests::{assert_contains, equals};
use futures_util::future::join_all;
use serde_json::json;

use super::{always_on, soon_idle, starting::service};
use crate::{
    sandbox::{FUNCTION, Sandbox},
    verdict::{SERVING, Verdict},
    wait::until,
};

const THROWS: &str = "module.exports = () => { throw Error('the tax table is missing') }";

pub async fn every_request_gets_a_500(sandbox: &Sandbox<'_>) {
    sandbox.deploy(THROWS, always_on()).await.success();
    sandbox.call_expecting(12, "/", 500).await;
    sandbox.all_agree_steadily(Verdict::failed("erroring", "12 of 12")).await;

    let page = sandbox.browse(&sandbox.page(FUNCTION)).await;
    page.sees_in("region", "Diagnosis", "12 of 12").await;
    page.look("live-erroring").await;
    drop(page);

    // The errors must not fail the deploy that mends them, nor outlast it.
    sandbox.deploy("module.exports = () => 'mended'", always_on()).await.success();
    sandbox.without_false_alarms(sandbox.all_agree(SERVING)).await;
}

pub async fn a_canary_fails_and_is_rolled_back(sandbox: &Sandbox<'_>) {
    sandbox.deploy("module.exports = () => 'fine'", always_on()).await.success();
    sandbox.deploy(THROWS, always_on()).await.success();
    let share = |revision: &str, percent: u32| json!({"revision": revision, "percent": percent});
    sandbox
        .change(json!({"traffic": [share("shop-main-00001", 90), share("shop-main-00002", 10)]}))
        .await;
    let mut errors = 0;
    for _ in 0..400 {
        if sandbox.call("/").await.status == 500 {
            errors += 1;
        }
        if errors == 8 {
            break;
        }
    }
    assert_eq!(errors, 8, "the canary does not get its share");
    sandbox.all_agree_steadily(Verdict::degraded("erroring", "00002")).await;

    sandbox.change(json!({"roll_back": "shop-main-00001"})).await;
    sandbox.without_false_alarms(sandbox.all_agree(SERVING)).await;
}

pub async fn a_changed_secret_crashes_each_cold_start(sandbox: &Sandbox<'_>) {
    let set_config = async |value: &str| {
        let secret = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "config"},
            "stringData": {"CONFIG": value},
        });
        sandbox.apply(&secret).await;
    };
    let mut keys = soon_idle();
    keys["env-secrets"] = json!(["config"]);
    keys["timeout"] = json!(30);
    keys["annotations"]["serving.knative.dev/progress-deadline"] = json!("60s");
    let code = "if (process.env.CONFIG !== 'good') throw Error('config is broken'); module.exports = () => 'hello'";
    set_config("good").await;
    sandbox.deploy(code, keys).await.success();
    sandbox.until_no_pod_is_left().await;

    set_config("broken").await;
    let reply = sandbox.funcboard(&["invoke", FUNCTION]);
    let (reply, ()) =
        tokio::join!(reply, sandbox.all_agree(Verdict::failed("crashing", "config is broken")));
    assert_contains(reply.failure(), "504");

    // Knative gives up and removes the pod, and its termination message goes with it.
    sandbox.until_no_pod_is_left().await;
    sandbox.all_agree(Verdict::failed("crashing", "")).await;

    set_config("good").await;
    until("it answers again", async || equals(sandbox.call("/").await.status, 200)).await;
    until("it is no longer called faulty", async || {
        let row = sandbox.row(FUNCTION).await?;
        if row["status"] == "Ready" || row["status"] == "Idle" {
            Ok(())
        } else {
            Err(row.to_string())
        }
    })
    .await;
}

pub async fn a_quota_blocks_a_cold_start(sandbox: &Sandbox<'_>) {
    let mut keys = soon_idle();
    keys["timeout"] = json!(20);
    sandbox.deploy("module.exports = () => 'hello'", keys).await.success();
    sandbox.until_no_pod_is_left().await;
    sandbox.allow_no_pods().await;

    // Only the activator sees these requests.
    join_all((0..3).map(|_| sandbox.call_expecting(1, "/", 504))).await;
    sandbox.all_agree(Verdict::failed("quota", "no-pods")).await;
    until("the requests are counted", async || equals(sandbox.requests_counted().await, Some(3)))
        .await;
}

pub async fn a_request_uses_up_its_memory(sandbox: &Sandbox<'_>) {
    let mut keys = always_on();
    keys["resources"] = json!({"limits": {"memory": "96Mi"}});
    sandbox
        .deploy("module.exports = () => Buffer.alloc(512 << 20, 1).length", keys)
        .await
        .success();
    assert!(sandbox.call("/").await.status >= 500, "it survived the request");
    sandbox.all_agree_steadily(Verdict::degraded("restarted", "out of memory")).await;
}

pub async fn a_liveness_probe_kills_it_once(sandbox: &Sandbox<'_>) {
    let program = "let status = 200; require('http').createServer((request, reply) => { \
        reply.writeHead(status).end(); if (request.url === '/sicken') status = 500 }).listen(process.env.PORT)";
    let probe = json!({
        "httpGet": {"path": "/alive"},
        "initialDelaySeconds": 20,
        "periodSeconds": 2,
        "timeoutSeconds": 9,
    });
    let mut service = service(program, json!({"livenessProbe": probe}));
    service["spec"]["template"]["metadata"] =
        json!({"annotations": {"autoscaling.knative.dev/min-scale": "1"}});
    // The container is given this long to drain before it is killed.
    service["spec"]["template"]["spec"]["timeoutSeconds"] = json!(30);
    sandbox.deploy_service(&service).await.success();
    sandbox.call_expecting(1, "/sicken", 200).await;
    sandbox.all_agree_steadily(Verdict::degraded("restarted", "liveness probe")).await;
}
