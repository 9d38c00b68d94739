//! Functions that work. None may be called faulty at any moment.

use std::collections::BTreeSet;

use funcboard_tests::{assert_contains, equals};
use serde_json::json;

use super::{always_on, soon_idle};
use crate::{
    sandbox::{FUNCTION, Sandbox},
    verdict::{IDLE, SERVING, Verdict},
    wait::{throughout, until},
};

const GREETER: &str =
    "module.exports = (_, { path }) => { console.log('asked for', path); return 'hello' }";
/// This covers two scrapes, after which a request that is counted twice would show.
const SCRAPES_SECONDS: u64 = 35;

pub async fn the_starter_runs_under_restricted(sandbox: &Sandbox<'_>) {
    sandbox.enforce_restricted().await;
    sandbox.gateway.home.run(&["init", "shop"]).await.success();
    sandbox
        .without_false_alarms(sandbox.funcboard(&["deploy", "-f", "shop/serverless.yml"]))
        .await
        .success();
    let reply =
        sandbox.funcboard(&["invoke", "shop-hello", "-d", r#"{"name": "Ada"}"#]).await.success();
    assert_contains(reply.stdout, "Hello, Ada!");
}

pub async fn the_doctor_passes_a_cluster_that_works(sandbox: &Sandbox<'_>) {
    assert_contains(sandbox.funcboard(&["doctor"]).await.success().stdout, "Knative Serving");
}

pub async fn pasted_go_runs_under_restricted(sandbox: &Sandbox<'_>) {
    sandbox.enforce_restricted().await;
    let code = "import \"net/http\"\nfunc process(w http.ResponseWriter, r *http.Request) { w.Write([]byte(\"Go\")) }";
    sandbox.create_from_code("go", code).await;
    // It compiles as it starts, which is slow and no fault.
    let ready = ["wait", "ksvc", FUNCTION, "--for=condition=Ready", "--timeout=8m"];
    sandbox.without_false_alarms(sandbox.kubectl(&ready)).await;
    assert_eq!(sandbox.funcboard(&["invoke", FUNCTION]).await.success().stdout, "Go");
}

pub async fn the_list_leads_to_a_page_and_a_reply(sandbox: &Sandbox<'_>) {
    let steps = async {
        sandbox
            .deploy("module.exports = ({ name }) => `Hello, ${name}!`", always_on())
            .await
            .success();
        let page = sandbox.browse("/").await;
        page.sees("Ready").await;
        page.look("live-list").await;
        page.click("link", FUNCTION).await;
        page.sees_in("region", "Diagnosis", "Serving with 1 pod").await;
        page.find("image", "Pod shop-main-00001-deployment…").await;
        page.fill("textbox", "Body", r#"{"name": "Ada"}"#).await;
        page.click("button", "Send").await;
        page.sees_in("region", "Reply", ["200 OK", "Hello, Ada!"]).await;
        page.look("live-detail").await;
        page.assert_console_is_clean().await;
    };
    sandbox.without_false_alarms(steps).await;
}

pub async fn a_cold_start_shows_its_logs(sandbox: &Sandbox<'_>) {
    let steps = async {
        sandbox.deploy(GREETER, soon_idle()).await.success();
        sandbox.until_no_pod_is_left().await;
        sandbox.all_agree(IDLE).await;
        let page = sandbox.browse(&sandbox.page(FUNCTION)).await;
        page.click("link", "Logs").await;
        page.fill("textbox", "Path and query", "/first").await;
        page.click("button", "Send").await;
        page.sees_in("region", "Reply", ["200 OK", "cold start", "hello"]).await;
        page.sees_in("log", "Log lines", "asked for /first").await;
        page.assert_console_is_clean().await;
    };
    sandbox.without_false_alarms(steps).await;
}

pub async fn a_cold_start_is_counted_exactly(sandbox: &Sandbox<'_>) {
    let steps = async {
        sandbox.deploy(GREETER, soon_idle()).await.success();
        sandbox.until_no_pod_is_left().await;
        let first = sandbox.call("/").await;
        assert_eq!(first.status, 200);
        assert_eq!(first.cold_start, Some(true));
        sandbox.call_expecting(6, "/", 200).await;

        let is_exact = async || equals(sandbox.requests_counted().await, Some(7));
        until("every request is counted", is_exact).await;
        throughout(SCRAPES_SECONDS, "each request is counted once", is_exact).await;
        let page = sandbox.browse(&format!("{}?range=15m", sandbox.page(FUNCTION))).await;
        page.sees_in("figure", "Invocations per second", "7 in 15 min").await;
        page.look("live-cold-start").await;
    };
    sandbox.without_false_alarms(steps).await;
}

pub async fn a_stray_500_and_many_404s_are_no_fault(sandbox: &Sandbox<'_>) {
    let mut keys = always_on();
    keys["runtime"] = json!("node-lambda");
    keys["environment"] = json!({"RESPONSE_FORMAT": "API_GATEWAY"});
    let code =
        "exports.handler = async ({ path }) => ({ statusCode: Number(path.slice(1)), body: '' })";
    let steps = async {
        sandbox.deploy(code, keys).await.success();
        for (times, status) in [(5, 200), (1, 500), (20, 404)] {
            sandbox.call_expecting(times, &format!("/{status}"), status).await;
        }
        let is_counted = async || equals(sandbox.requests_counted().await, Some(26));
        until("every request is counted", is_counted).await;
        sandbox.all_agree_steadily(SERVING).await;
    };
    sandbox.without_false_alarms(steps).await;
}

pub async fn an_old_namesakes_faults_are_not_its_own(sandbox: &Sandbox<'_>) {
    sandbox.deploy("module.exports = () => { throw Error('broken') }", always_on()).await.success();
    sandbox.call_expecting(8, "/", 500).await;
    sandbox.until_judged(Verdict::failed("erroring", "8 of 8")).await;
    sandbox.funcboard(&["delete"]).await.success();
    until("it has left the list", async || equals(sandbox.row(FUNCTION).await.ok(), None)).await;

    let steps = async {
        sandbox.deploy(GREETER, always_on()).await.success();
        until("the ingress has its route", async || {
            equals(sandbox.call("/").await.status == 404, false)
        })
        .await;
        sandbox.call_expecting(2, "/", 200).await;
        sandbox.all_agree_steadily(SERVING).await;
    };
    sandbox.without_false_alarms(steps).await;
}

pub async fn traffic_is_split_and_rolled_back(sandbox: &Sandbox<'_>) {
    let answers_are = async |expected: &[&str]| {
        let mut answers = BTreeSet::new();
        for _ in 0..20 {
            answers.insert(sandbox.reply_text().await);
        }
        let distinct_answers: Vec<_> = answers.iter().map(String::as_str).collect();
        equals(distinct_answers.as_slice(), expected)
    };
    let steps = async {
        sandbox.deploy("module.exports = () => 'one'", always_on()).await.success();
        sandbox.deploy("module.exports = () => 'two'", always_on()).await.success();
        until("the second revision answers", async || answers_are(&["two"]).await).await;

        let half = |revision: &str| json!({"revision": revision, "percent": 50});
        sandbox
            .change(json!({"traffic": [half("shop-main-00001"), half("shop-main-00002")]}))
            .await;
        until("both revisions answer", async || answers_are(&["one", "two"]).await).await;

        let page = sandbox.browse(&format!("{}?tab=revisions", sandbox.page(FUNCTION))).await;
        page.sees_in("group", "Actual", "50%").await;
        page.click("button", "Roll back to shop-main-00001").await;
        page.click("button", "Confirm").await;
        page.sees("Revision 00001 gets all the traffic.").await;
        until("only the first revision answers", async || answers_are(&["one"]).await).await;
    };
    sandbox.without_false_alarms(steps).await;
}
