//! What each runtime hands to a function, and what it makes of the function's result.

use funcboard_tests::{
    equals, eventually,
    gateway::{Gateway, Home},
};
use serde_json::{Value, json};

use super::{Outline, serve};

// Each function answers with what it was given. At /last it answers with what the call before was
// given, since the reply to an event is for the broker, and need not hold the function's result.
const NODE: &str = "let last
module.exports = (body, { method, path, query, headers, cloudEvent }) => {
  if (path === '/last') return last
  if (path === '/fail') throw Error('no')
  if (path === '/text') return 'é'
  if (path === '/bytes') return Buffer.from([0, 255])
  if (path === '/nothing') return
  return (last = { body, method, path, query, trace: headers['x-trace'], event: cloudEvent })
}";
const NODE_LAMBDA: &str = "let last
exports.handler = (event, { method, path, query, headers, cloudEvent, functionName, functionVersion, awsRequestId }, done) => {
  if (path === '/last') return done(null, last)
  if (path === '/fail') return done(Error('no'))
  if (path === '/text') return done(null, 'é')
  if (path === '/nothing') return done()
  const lambda = { functionName, functionVersion, hasId: Boolean(awsRequestId) }
  done(null, (last = { body: event, method, path, query, trace: headers['x-trace'], event: cloudEvent, lambda }))
}";
const PYTHON: &str = "last = None
def handler(event, context):
    global last
    assert context.path != '/fail'
    if context.path in ('/last', '/text', '/nothing'):
        return {'/last': last, '/text': 'é', '/nothing': None}[context.path]
    last = dict(body=event, method=context.method, path=context.path, query=context.query, event=context.cloud_event)
    last |= dict(trace=context.headers.get('x-trace'), name=context.function_name, version=context.function_version)
    last |= dict(has_id=bool(context.aws_request_id))
    return last
";
const GO: &str = r#"package hello

import ("encoding/json"; "io"; "net/http")

var last map[string]string

func Handle(w http.ResponseWriter, r *http.Request) {
    if r.URL.Path == "/fail" { panic("no") }
    if r.URL.Path == "/nothing" { return }
    if r.URL.Path != "/last" {
        body, _ := io.ReadAll(r.Body)
        last = map[string]string{"body": string(body), "method": r.Method, "url": r.URL.String()}
        for _, name := range []string{"X-Trace", "Ce-Id", "Ce-Type", "Ce-Source", "Ce-Subject"} { last[name] = r.Header.Get(name) }
    }
    w.Header().Set("Content-Type", "application/json")
    json.NewEncoder(w).Encode(last)
}
"#;
const NODE_GATEWAY: &str = "exports.handler = async ({ headers, ...event }) =>
  ({ statusCode: 201, headers: { 'content-type': 'text/csv' }, body: JSON.stringify({ ...event, trace: headers['x-trace'] }) })";
const PYTHON_GATEWAY: &str = "import json
def handler(event, context):
    event['trace'] = event.pop('headers').get('x-trace')
    return {'statusCode': 201, 'headers': {'content-type': 'text/csv'}, 'body': json.dumps(event)}
";
const NODE_SCRIPT: &str = "const { Http_Method, Http_Path, Http_Query } = process.env
console.log(Http_Method, Http_Path, Http_Query, require('fs').readFileSync(0, 'utf8')) // stdin";
const PYTHON_SCRIPT: &str = "import os, sys
print(*(os.environ['Http_' + name] for name in ('Method', 'Path', 'Query')), sys.stdin.read())
";
const NODE_TEMPLATE: &str = "module.exports = (text, done) => done(null, { text })";
const PYTHON_TEMPLATE: &str = "def handle(text):\n    return 'got ' + text\n";

const EVERY_CALL: &[&str] =
    &["json", "plain", "empty", "broken", "text", "bytes", "nothing", "fail", "events"];
const ONE_CALL: &[&str] = &["json"];

struct Function {
    name: &'static str,
    /// Its entry in `serverless.yml`.
    entry: &'static str,
    file: &'static str,
    code: &'static str,
    calls: &'static [&'static str],
}

const fn function(
    name: &'static str,
    entry: &'static str,
    (file, code): (&'static str, &'static str),
    calls: &'static [&'static str],
) -> Function {
    Function { name, entry, file, code, calls }
}

const FUNCTIONS: [Function; 12] = [
    function("node", "runtime: node", ("index.js", NODE), EVERY_CALL),
    function("node-lambda", "runtime: node-lambda", ("function.js", NODE_LAMBDA), EVERY_CALL),
    function("python", "runtime: python", ("function.py", PYTHON), EVERY_CALL),
    function("go", "runtime: go", ("hello.go", GO), EVERY_CALL),
    function("node-stdio", "runtime: node-stdio", ("handler.js", NODE_SCRIPT), ONE_CALL),
    function("python-stdio", "runtime: python-stdio", ("handler.py", PYTHON_SCRIPT), ONE_CALL),
    function(
        "node-openfaas",
        "runtime: openfaas/classic/node",
        ("handler.js", NODE_TEMPLATE),
        ONE_CALL,
    ),
    function(
        "python-openfaas",
        "runtime: openfaas/classic/python3",
        ("handler.py", PYTHON_TEMPLATE),
        ONE_CALL,
    ),
    function(
        "node-gateway",
        "runtime: node-lambda, environment: {RESPONSE_FORMAT: API_GATEWAY}",
        ("function.js", NODE_GATEWAY),
        ONE_CALL,
    ),
    function(
        "python-gateway",
        "runtime: python, environment: {RESPONSE_FORMAT: API_GATEWAY}",
        ("function.py", PYTHON_GATEWAY),
        ONE_CALL,
    ),
    function(
        "node-replying",
        "runtime: node-lambda, environment: {RESPONSE_FORMAT: CLOUDEVENTS}",
        ("function.js", NODE_LAMBDA),
        &["json", "reply event"],
    ),
    function(
        "python-replying",
        "runtime: python, environment: {RESPONSE_FORMAT: CLOUDEVENTS}",
        ("function.py", PYTHON),
        &["json", "reply event"],
    ),
];

fn post(media_type: &str, body: &str) -> Value {
    let headers = [["Content-Type", media_type], ["X-Trace", "7"]];
    json!({"method": "POST", "path": "/a/b?c=d", "headers": headers, "body": {"text": body}})
}

fn event(mode: &str) -> Value {
    let event =
        json!({"mode": mode, "type": "paid", "source": "/shop", "id": "7", "subject": "order"});
    json!({"event": event, "body": {"text": r#"{"a":1}"#}})
}

/// The reply's status, type and body. A JSON body is opened up, so that keys can be added to it.
async fn call(gateway: &Gateway, function: &Function, invocation: Value) -> Value {
    let route =
        format!("/environments/local/namespaces/default/functions/s-{}/invoke", function.name);
    let reply: Value = gateway.post(&route, invocation).await.unwrap();
    let headers = reply["headers"].as_array().unwrap();
    let media_type =
        headers.iter().find(|header| header[0] == "content-type").map(|header| &header[1]);
    let text = reply["body"]["text"].as_str().unwrap_or_default();
    let mut body = match serde_json::from_str::<Value>(text) {
        Ok(json) => json!({"json": json}),
        Err(_) => reply["body"].clone(),
    };
    if let Some(time) = body.pointer_mut("/json/event/time") {
        *time = Value::Null;
    }
    json!({"status": reply["status"], "type": media_type, "event_type": reply["event_type"], "body": body})
}

/// Adds what the function is given for an event in each mode.
async fn add_events(outline: &mut Outline, gateway: &Gateway, function: &Function) {
    for mode in ["binary", "structured"] {
        let status = call(gateway, function, event(mode)).await["status"].as_u64().unwrap();
        let given = call(gateway, function, json!({"path": "/last"})).await;
        let outcome = json!({"is_accepted": (200..300).contains(&status), "given": given["body"]});
        outline.add_values(&format!("{}, {mode} event", function.name), &outcome);
        // The next mode must not pass on what this one left behind.
        call(gateway, function, json!({})).await;
    }
}

async fn add_call(outline: &mut Outline, gateway: &Gateway, function: &Function, name: &str) {
    let invocation = match name {
        "json" => post("application/json", r#"{"a":1}"#),
        "plain" => post("text/plain", "\"é\""),
        "broken" => post("application/json", "{"),
        "empty" => json!({}),
        "reply event" => event("binary"),
        "events" => return add_events(outline, gateway, function).await,
        path => json!({"path": format!("/{path}")}),
    };
    outline.add_values(
        &format!("{}, {name}", function.name),
        &call(gateway, function, invocation).await,
    );
}

#[tokio::test]
async fn every_runtime_calls_its_function_and_replies_as_released() {
    let home = Home::empty().with_go_cache();
    let mut manifest = "service: s\nfunctions:\n".to_owned();
    for Function { name, entry, file, code, .. } in &FUNCTIONS {
        home.write(&format!("functions/{name}/{file}"), code);
        // One pod that stays, since the functions remember their last call.
        manifest += &format!("  {name}: {{{entry}, scale: {{min: 1, max: 1}}}}\n");
    }
    home.write("serverless.yml", manifest);
    let gateway = serve(home, &["--local", "."]).await;
    eventually(async || {
        let list: Value = gateway.get("/functions").await.unwrap();
        let ready =
            list["functions"].as_array().unwrap().iter().filter(|row| row["status"] == "Ready");
        equals(ready.count(), FUNCTIONS.len()).map_err(|_| list.to_string())
    })
    .await;

    let mut outline = Outline::default();
    for function in &FUNCTIONS {
        for name in function.calls {
            add_call(&mut outline, &gateway, function, name).await;
        }
    }
    outline.assert_keeps("runtimes.txt");
}
