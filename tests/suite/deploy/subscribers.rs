//! How often the local broker runs a subscriber, and what a test invocation says of the same reply.

use std::path::Path;

use funcboard_tests::{
    api_server::ApiServer,
    function_server::FunctionServer,
    gateway::{Gateway, Home, Outcome},
    *,
};

/// Each function notes its runs in the file `runs`. `bare` is a server with no wrapper, which
/// answers with a body.
const FILE: &str = "\
service: s
functions:
  ships: {subscribe: [{filter: {type: paid}, retries: 1, dead-letter: dead}]}
  silent: {subscribe: [{filter: {type: paid}, retries: 1, dead-letter: dead}]}
  replies:
    runtime: node-lambda
    environment: {RESPONSE_FORMAT: CLOUDEVENTS}
    subscribe: [{filter: {type: paid}, retries: 1, dead-letter: dead}]
  hears: {subscribe: [{filter: {type: s-replies.reply}}]}
  bare: {subscribe: [{filter: {type: paid}, retries: 2, dead-letter: dead}]}
  dead:
";

async fn publish(gateway: &Gateway, event_type: &str) {
    let log = gateway.log();
    let brokers =
        log.lines().find_map(|line| line.strip_prefix("Brokers take events at ")).unwrap();
    let mut request =
        http_client().build().unwrap().post(brokers.replace("NAMESPACE/BROKER", "default/default"));
    for (name, value) in
        [("ce-specversion", "1.0"), ("ce-id", "1"), ("ce-source", "s"), ("ce-type", event_type)]
    {
        request = request.header(name, value);
    }
    assert_eq!(request.send().await.unwrap().status(), 202);
}

/// Writes the functions of [`FILE`]. Each appends its name to the file `runs`.
fn write_subscribers(home: &Home, runs: &Path) {
    let node = |name: &str| {
        format!("() => (require('fs').appendFileSync({runs:?}, '{name} '), {{done: true}})")
    };
    for name in ["ships", "hears", "dead"] {
        home.write(
            &format!("shop/functions/{name}/index.js"),
            format!("module.exports = {}", node(name)),
        );
    }
    home.write(
        "shop/functions/replies/function.js",
        format!("exports.handler = {}", node("replies")),
    );
    home.write(
        "shop/functions/silent/function.py",
        format!("def handler(event, context):\n    with open({runs:?}, 'a') as runs: runs.write('silent ')\n"),
    );
    home.write(
        "shop/functions/bare/main.go",
        format!(
            r#"package main
import ("net/http"; "os")
func main() {{
    http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {{
        runs, _ := os.OpenFile({runs:?}, os.O_APPEND|os.O_WRONLY, 0)
        runs.WriteString("bare ")
        w.Write([]byte("done"))
    }}))
}}"#
        ),
    );
    home.write("shop/serverless.yml", FILE);
}

#[tokio::test]
async fn only_a_subscriber_without_a_wrapper_is_retried_for_its_body() {
    let home = Home::empty().with_go_cache();
    let runs = home.write("runs", "");
    write_subscribers(&home, &runs);
    let gateway = home.serve(&["--local", "shop"]).await;
    gateway.until_all_are_ready().await;

    publish(&gateway, "paid").await;
    // The dead letter follows two retries, so a retry of any other subscriber would have come
    // before it.
    eventually(async || {
        let noted = std::fs::read_to_string(&runs).unwrap();
        let mut names: Vec<_> = noted.split_whitespace().collect();
        names.sort();
        equals(names.join(" ").as_str(), "bare bare bare dead hears replies ships silent")
    })
    .await;
}

/// Runs `funcboard invoke` against an ingress of the test's own, which answers with a body.
async fn invoke_with(flags: &[&str]) -> Outcome {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "ship").await;
    let ingress = FunctionServer::start().await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let url = ingress.url();
    home.run(&[&["invoke", "ship", "-n", &function.namespace, "--ingress", &url], flags].concat())
        .await
}

#[tokio::test]
async fn invoke_fails_on_a_body_that_a_broker_would_refuse() {
    let outcome = invoke_with(&["--ce-type", "paid"]).await;
    assert_contains(outcome.failure(), "runs the function again at each retry");
}

#[tokio::test]
async fn invoke_accepts_a_reply_that_is_an_event() {
    invoke_with(&["--ce-type", "paid", "--path", "/reply-event"]).await.success();
}

#[tokio::test]
async fn invoke_only_notes_a_body_that_a_schedule_ignores() {
    let outcome = invoke_with(&["--event", "schedule"]).await;
    assert_contains(outcome.success().stderr, "ignores this body");
}
