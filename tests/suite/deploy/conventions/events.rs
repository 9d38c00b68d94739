//! Functions that emit CloudEvents, and that reply with them.

use funcboard_tests::function_server::FunctionServer;

use super::{Case, FAILED, assert_replies, function_name, serve_cases};
use crate::deploy::{
    home_with_runtimes,
    local::{invoke, post, status_and_text, until_logged},
};

const LANGUAGES: [&str; 3] = ["node", "python", "ruby"];

const NODE: &str = "module.exports = async (it, { emit, reply }) => (await emit('node', [it], { subject: 'é' }), reply('own', it, { source: 'shop' }))";
const PYTHON: &str = "def handler(it, c):\n    c.emit('python', [it], subject='é')\n    return c.reply('own', it, source='shop')";
const RUBY: &str = "def handler(event:, context:)\n  context.emit('ruby', [event], subject: 'é')\n  context.reply('own', event, source: 'shop')\nend";

/// Gives a function in each of [`LANGUAGES`]. It emits an event whose type is its language, and
/// replies with one of the type `own`.
fn emitters(keys: &'static str, reply: &'static str) -> Vec<Case> {
    vec![
        Case { keys, file: "index.js", code: NODE, reply },
        Case { keys, file: "function.py", code: PYTHON, reply },
        Case { keys, file: "function.rb", code: RUBY, reply },
    ]
}

#[tokio::test]
async fn every_language_emits_events_that_a_subscriber_gets() {
    let mut cases = emitters("publish: orders", "200 tick");
    let subscriber = function_name(cases.len());
    cases.push(Case {
        keys: "subscribe: [{broker: orders}], visibility: cluster-local",
        file: "index.js",
        code: "module.exports = (it, { cloudEvent: e }) => console.log(e?.type, e?.source, e?.subject, it)",
        reply: "204 ",
    });
    let gateway = serve_cases(home_with_runtimes(), &cases).await;
    assert_replies(&gateway, &cases).await;
    for (position, language) in LANGUAGES.into_iter().enumerate() {
        let source = function_name(position);
        until_logged(&gateway, &subscriber, &format!("{language} {source} é [ 'tick' ]")).await;
    }
}

#[tokio::test]
async fn every_language_fails_when_the_broker_refuses_its_event() {
    let broker = FunctionServer::start().await;
    let refusing_sink = format!("{}/unavailable", broker.url());
    let home = home_with_runtimes().with_variable("REFUSING", &refusing_sink);
    let cases = emitters("environment: {K_SINK: '${env:REFUSING}'}", FAILED);
    let gateway = serve_cases(home, &cases).await;
    assert_replies(&gateway, &cases).await;
    for (position, language) in LANGUAGES.into_iter().enumerate() {
        let refusal = format!("The broker refused the event {language} with 503");
        until_logged(&gateway, &function_name(position), &refusal).await;
    }
}

#[tokio::test]
async fn every_language_replies_with_an_event_of_its_own() {
    const OVERRIDES: &str = "environment: \
        {RESPONSE_FORMAT: CLOUDEVENTS, CE_OVERRIDES_TYPE: own, CE_OVERRIDES_SOURCE: shop}";
    const LAMBDA_OVERRIDES: &str = "runtime: node-lambda, environment: \
        {RESPONSE_FORMAT: CLOUDEVENTS, CE_OVERRIDES_TYPE: own, CE_OVERRIDES_SOURCE: shop}";
    let mut cases = emitters("publish: orders", "200 tick");
    for (keys, file, code) in [
        (OVERRIDES, "function.py", "def handler(*_): return 1"),
        (OVERRIDES, "function.rb", "def handler(**) = 1"),
        (LAMBDA_OVERRIDES, "function.js", "exports.handler = () => 1"),
    ] {
        cases.push(Case { keys, file, code, reply: "200 1" });
    }
    let gateway = serve_cases(home_with_runtimes(), &cases).await;
    for (position, case) in cases.iter().enumerate() {
        let function = function_name(position);
        let reply = invoke(&gateway, &function, post("/", "text/plain", "tick")).await;
        assert_eq!(status_and_text(&reply), case.reply, "{function}");
        assert_eq!(reply.event_type.as_deref(), Some("own"), "{function}");
        assert!(reply.headers.contains(&("ce-source".into(), "shop".into())), "{function}");
    }
}
