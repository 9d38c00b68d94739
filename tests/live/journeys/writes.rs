//! Deploys and edits must not destroy what is serving, nor claim what has not happened.

use funcboard_tests::{assert_contains, equals};
use serde_json::{Value, json};

use super::{always_on, soon_idle};
use crate::{
    sandbox::{FUNCTION, Sandbox},
    wait::until,
};

const CRASHES: &str = "throw Error('broken')";

async fn until_it_answers(sandbox: &Sandbox<'_>, expected: &str) {
    until("the expected revision answers", async || {
        equals(sandbox.reply_text().await.as_str(), expected)
    })
    .await;
}

/// Knative may not call a crashing revision failed before its progress deadline.
async fn deploy_failed_revision(sandbox: &Sandbox<'_>, revision: &str) {
    let mut keys = always_on();
    keys["annotations"]["serving.knative.dev/progress-deadline"] = json!("30s");
    sandbox.deploy(CRASHES, keys).await.failure();
    sandbox
        .kubectl(&["wait", "revision", revision, "--for=condition=Ready=False", "--timeout=4m"])
        .await;
}

pub async fn a_tag_on_a_failed_revision_holds_up_a_rollback(sandbox: &Sandbox<'_>) {
    sandbox.deploy("module.exports = () => 'one'", always_on()).await.success();
    sandbox.deploy("module.exports = () => 'two'", always_on()).await.success();
    deploy_failed_revision(sandbox, "shop-main-00003").await;
    sandbox.change(json!({"tag": ["shop-main-00003"]})).await;

    let page = sandbox.browse(&format!("{}?tab=revisions", sandbox.page(FUNCTION))).await;
    page.click("button", "Roll back to shop-main-00001").await;
    page.click("button", "Confirm").await;
    page.sees_in(
        "status",
        "Last change",
        ["the traffic has not moved", "The tag rev-3 is on revision 00003"],
    )
    .await;
    assert_eq!(sandbox.reply_text().await, "two");
    page.look("live-rollback-held-up").await;

    page.click("button", "Remove the tag").await;
    page.click("button", "Confirm").await;
    page.sees_in("status", "Last change", "Revision 00001 gets all the traffic.").await;
    until_it_answers(sandbox, "one").await;
}

pub async fn a_deploy_is_judged_by_its_own_revision(sandbox: &Sandbox<'_>) {
    sandbox.deploy("module.exports = () => 'one'", always_on()).await.success();
    deploy_failed_revision(sandbox, "shop-main-00002").await;
    sandbox.change(json!({"tag": ["shop-main-00002"]})).await;
    let deployed = sandbox.deploy("module.exports = () => 'three'", always_on()).await;
    let said = format!("{}{}", deployed.stdout, deployed.stderr);
    assert_contains(&said, "shop-main-00002");
    // Whatever the deploy says must be what callers get.
    assert_eq!(deployed.succeeded, sandbox.reply_text().await == "three", "{said}");
}

pub async fn variables_and_secret_values_arrive_as_typed(sandbox: &Sandbox<'_>) {
    let code =
        "module.exports = () => [process.env.PLAIN, process.env.BOTH, process.env.KEY].join(' ')";
    sandbox.deploy(code, always_on()).await.success();
    let page = sandbox.browse(&format!("{}?tab=settings", sandbox.page(FUNCTION))).await;
    for (number, name, value) in
        [(1, "PLAIN", "pa$$word"), (2, "BOTH", "$(PLAIN)!"), (3, "KEY", "se$$cret")]
    {
        page.click("button", "Add a variable").await;
        page.fill("textbox", &format!("Variable {number} name"), name).await;
        page.fill("textbox", &format!("Variable {number} value"), value).await;
    }
    page.click("switch", "Secret: variable 3").await;
    page.click("button", "Review changes").await;
    page.click("button", "Confirm").await;
    page.sees_in("status", "Last change", "Saved as revision 00002.").await;
    until_it_answers(sandbox, "pa$$word pa$$word! se$$cret").await;

    page.fill("textbox", "Variable 3 secret value", "second").await;
    page.click("button", "Review changes").await;
    page.click("button", "Confirm").await;
    page.sees_in("status", "Last change", "Saved as revision 00003.").await;
    until_it_answers(sandbox, "pa$$word pa$$word! second").await;

    page.fill("textbox", "Memory limit", "8Mi").await;
    page.click("button", "Review changes").await;
    page.click("button", "Confirm").await;
    page.sees_in("status", "Last change", "Saved as revision 00004, but it is not running.").await;
}

pub async fn a_rename_that_fails_leaves_its_schedule_where_it_worked(sandbox: &Sandbox<'_>) {
    let mut keys = soon_idle();
    keys["schedule"] = json!([{"cron": "0 9 * * *"}]);
    sandbox.deploy("module.exports = () => 'one'", keys.clone()).await.success();
    let scheduled_function = async || {
        sandbox.kubectl(&["get", "pingsources", "-o=jsonpath={.items[*].spec.sink.ref.name}"]).await
    };

    sandbox.write("functions/renamed/index.js", CRASHES);
    sandbox.deploy_all(json!({"renamed": keys})).await.failure();
    assert_eq!(scheduled_function().await, FUNCTION);
    assert_eq!(sandbox.reply_text().await, "one");

    sandbox.write("functions/renamed/index.js", "module.exports = () => 'two'");
    sandbox.deploy_all(json!({"renamed": keys})).await.success();
    assert_eq!(scheduled_function().await, "shop-renamed");
    assert_eq!(
        sandbox.kubectl(&["get", "ksvc", "-o=jsonpath={.items[*].metadata.name}"]).await,
        "shop-renamed"
    );
}

pub async fn an_account_a_probe_and_files_reach_the_pod(sandbox: &Sandbox<'_>) {
    sandbox.kubectl(&["create", "serviceaccount", "orders"]).await;
    sandbox.kubectl(&["create", "secret", "generic", "tls", "--from-literal=key=private"]).await;
    sandbox.kubectl(&["create", "configmap", "flags", "--from-literal=mode=fast"]).await;
    let mut keys = always_on();
    keys["service-account"] = json!("orders");
    keys["probe"] = json!("/healthz");
    keys["files"] = json!({
        "/etc/tls": {"secret": "tls"},
        "/etc/mode.txt": {"config-map": "flags", "key": "mode"},
    });
    let code = "const { readFileSync } = require('fs')
        let wasProbed = false
        module.exports = (_, { path }) => {
            wasProbed ||= path === '/healthz'
            return `${readFileSync('/etc/tls/key')} ${readFileSync('/etc/mode.txt')} ${wasProbed}`
        }";
    sandbox.deploy(code, keys).await.success();
    assert_eq!(sandbox.reply_text().await, "private fast true");
    let pods: Value =
        serde_json::from_str(&sandbox.kubectl(&["get", "pods", "-o=json"]).await).unwrap();
    assert_eq!(pods["items"][0]["spec"]["serviceAccountName"], "orders");
}
