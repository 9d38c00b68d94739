//! Checks and guarded rollouts, under real requests.

use std::time::Duration;

use funcboard_tests::{assert_contains, equals, gateway::Outcome};
use serde_json::{Value, json};

use super::always_on;
use crate::{
    sandbox::{FUNCTION, Sandbox},
    verdict::SERVING,
    wait::until,
};

const FIRST: &str = "module.exports = () => 'first'";
const SECOND: &str = "module.exports = () => 'second'";
const PASSES_ONLY_ITS_CHECK: &str = "module.exports = (_, { path }) => { if (path === '/healthz') return 'ok'; throw Error('no taxes') }";
const THROWS: &str = "module.exports = () => { throw Error('the tax table is missing') }";
const PAUSE_BETWEEN_REQUESTS: Duration = Duration::from_millis(30);

/// An inconclusive rollout fails the deploy, so only evidence can promote the canary.
fn guarded() -> Value {
    let mut keys = always_on();
    keys["check"] = json!({"path": "/healthz"});
    keys["rollout"] =
        json!({"steps": [25, 50], "wait": "20s", "deadline": "6m", "inconclusive": "hold"});
    keys
}

async fn deploy_first_and_have_it_counted(sandbox: &Sandbox<'_>) {
    sandbox.deploy(FIRST, guarded()).await.success();
    sandbox.call_expecting(30, "/", 200).await;
    until("its requests are counted", async || {
        equals(sandbox.requests_counted().await >= Some(30), true)
    })
    .await;
}

/// Sends requests to the live traffic while it deploys. Beside the outcome, it returns the status
/// and text of each reply.
async fn deploy_under_requests(
    sandbox: &Sandbox<'_>,
    code: &str,
    keys: Value,
) -> (Outcome, Vec<(u16, String)>) {
    let mut replies = Vec::new();
    let requests = async {
        loop {
            let reply = sandbox.call("/").await;
            replies.push((reply.status, reply.text().unwrap_or_default().to_owned()));
            tokio::time::sleep(PAUSE_BETWEEN_REQUESTS).await;
        }
    };
    let outcome = tokio::select! {
        outcome = sandbox.deploy(code, keys) => outcome,
        never = requests => never,
    };
    (outcome, replies)
}

async fn until_all_replies_are(sandbox: &Sandbox<'_>, expected: &str) {
    until("one revision answers every request", async || {
        for _ in 0..30 {
            equals(sandbox.call("/").await.text(), Some(expected))?;
        }
        Ok(())
    })
    .await;
}

pub async fn a_good_release_is_promoted(sandbox: &Sandbox<'_>) {
    deploy_first_and_have_it_counted(sandbox).await;
    let (outcome, replies) =
        sandbox.without_false_alarms(deploy_under_requests(sandbox, SECOND, guarded())).await;
    let said = outcome.success().stderr;
    for part in [
        "given 25% of the traffic",
        "given 50% of the traffic",
        "promoted. The canary is no worse.",
    ] {
        assert_contains(&said, part);
    }
    assert_eq!(replies.iter().find(|(status, _)| *status != 200), None);
    until_all_replies_are(sandbox, "second").await;
    let traffic =
        sandbox.kubectl(&["get", "ksvc", FUNCTION, "--output=jsonpath={.spec.traffic}"]).await;
    assert_eq!(
        serde_json::from_str::<Value>(&traffic).unwrap(),
        json!([{"latestRevision": true, "percent": 100}])
    );
}

pub async fn a_bad_release_is_taken_back(sandbox: &Sandbox<'_>) {
    deploy_first_and_have_it_counted(sandbox).await;
    let (outcome, replies) = deploy_under_requests(sandbox, PASSES_ONLY_ITS_CHECK, guarded()).await;
    assert_contains(
        outcome.failure(),
        "The new revision was taken back. The canary fails more requests.",
    );
    assert!(replies.iter().any(|(status, _)| *status == 500), "the canary has had no request");
    until_all_replies_are(sandbox, "first").await;
    sandbox.all_agree(SERVING).await;
}

pub async fn users_never_see_a_revision_that_fails_its_check(sandbox: &Sandbox<'_>) {
    let mut keys = always_on();
    keys["check"] = json!({"path": "/healthz"});
    sandbox.deploy(FIRST, keys.clone()).await.success();
    let (outcome, replies) = deploy_under_requests(sandbox, THROWS, keys.clone()).await;
    let said = outcome.failure();
    assert_contains(&said, "The check GET /healthz has failed. It answered 500");
    let (_, log) = said.split_once("Its log:").unwrap_or_default();
    assert_contains(log, "the tax table is missing");
    assert_eq!(replies.iter().find(|(_, text)| text != "first"), None);

    // Knative's latest ready revision is now the one that failed, and it must get nothing while the
    // next one starts.
    let (outcome, replies) = deploy_under_requests(sandbox, SECOND, keys).await;
    outcome.success();
    assert_eq!(replies.iter().find(|(status, _)| *status != 200), None);
    until_all_replies_are(sandbox, "second").await;
}
