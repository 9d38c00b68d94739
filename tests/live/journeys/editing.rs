//! The loop of editing a function and calling it.

use funcboard_tests::Parts;
use serde_json::{Value, json};
use thirtyfour::Key;

use super::{always_on, soon_idle};
use crate::{
    sandbox::{FUNCTION, Sandbox},
    wait::until,
};

/// The test call wakes the function, and waits in it until another request has logged a line.
pub async fn a_call_shows_its_own_log_lines_and_no_others(sandbox: &Sandbox<'_>) {
    let code = "module.exports = async (_, { path }) => {
        console.log('begun', path)
        if (path === '/mine') await new Promise((done) => globalThis.release = done); else globalThis.release()
        console.error('ended', path)
        return 'done'
    }";
    sandbox.deploy(code, soon_idle()).await.success();
    sandbox.until_no_pod_is_left().await;
    let page = sandbox.browse(&sandbox.page(FUNCTION)).await;
    page.fill("textbox", "Path and query", "/mine").await;
    page.click("button", "Send").await;
    page.sees_in("log", "Logged by this call", "begun /mine").await;
    sandbox.call_expecting(1, "/other", 200).await;
    page.sees_in("region", "Reply", ["200 OK", "cold start"]).await;
    page.sees_in("log", "Logged at about the same time", ["begun /other", "ended /other"]).await;
    assert_eq!(
        page.sees_in("log", "Logged by this call", "ended").await,
        "begun /mine\nended /mine"
    );
    page.look("live-call-log").await;
    page.assert_console_is_clean().await;
}

pub async fn ctrl_s_sends_the_request_to_the_new_revision(sandbox: &Sandbox<'_>) {
    sandbox.create_from_code("node", "module.exports = () => 'first'").await;
    sandbox.kubectl(&["wait", "ksvc", FUNCTION, "--for=condition=Ready", "--timeout=4m"]).await;
    let page = sandbox.browse(&format!("{}?tab=code", sandbox.page(FUNCTION))).await;
    page.click("button", "Send").await;
    page.sees_in("region", "Reply", "first").await;

    page.fill("textbox", "Code", "module.exports = () => (console.log('new code'), 'second')")
        .await;
    page.press(Key::Control + "s").await;
    page.sees_in("region", "Reply", "second").await;
    page.sees_in("log", "Logged by this call", "new code").await;

    page.fill("textbox", "Code", "\nmodule.exports = missing").await;
    page.press(Key::Control + "s").await;
    page.sees_in("list", "Errors", "Line 2: ReferenceError: missing is not defined").await;
    page.sees_in("region", "Reply", "Revision 00003 did not become ready.").await;
    page.look("live-editor").await;
}

pub async fn a_test_event_reads_as_a_brokers_does(sandbox: &Sandbox<'_>) {
    const SUBJECT: &str = "größe 100% a%20b";
    // It publishes in structured mode, so that the broker is the one that writes the headers.
    let code = "module.exports = async (data, { cloudEvent, headers }) => {
        if (cloudEvent) return void console.log(cloudEvent.id, cloudEvent.subject, '|', headers['ce-subject'], '|')
        const event = { specversion: '1.0', id: 'delivered', source: '/live', type: 't', subject: data.subject }
        const type = { 'content-type': 'application/cloudevents+json' }
        await fetch(data.broker, { method: 'POST', headers: type, body: JSON.stringify(event) })
    }";
    let mut keys = always_on();
    keys["subscribe"] = json!([{"broker": "orders"}]);
    sandbox.deploy(code, keys).await.success();
    let printed = sandbox.kubectl(&["get", "broker", "orders", "-o=json"]).await;
    let broker: Value = serde_json::from_str(&printed).unwrap();
    let body =
        json!({"broker": broker["status"]["address"]["url"], "subject": SUBJECT}).to_string();
    sandbox.funcboard(&["invoke", FUNCTION, "-d", &body]).await.success();
    let event = json!({"id": "tested", "type": "t", "source": "/live", "subject": SUBJECT});
    sandbox.gateway.invoke(&sandbox.route(FUNCTION), json!({"event": event})).await.unwrap();

    let log = until("both events are logged", async || {
        ["delivered g", "tested g"].are_in(sandbox.logs(FUNCTION).await)
    })
    .await;
    let logged_after = |id: &str| {
        let (_, rest) = log.lines().find_map(|line| line.split_once(id))?;
        Some(rest)
    };
    assert_eq!(logged_after("tested "), logged_after("delivered "));
}
