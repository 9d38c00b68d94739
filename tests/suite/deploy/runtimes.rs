//! Each runtime, on the local cluster.

use funcboard_api::Payload;
use funcboard_tests::{
    gateway::{Gateway, Home},
    *,
};
use serde_json::{Value, json};

use super::local::{function_route, invoke, serve_locally, until_logged};

const GO: &str = "package hello\n\nimport (\"io\"; \"net/http\"; \"fmt\")\n
func Handle(w http.ResponseWriter, r *http.Request) {
    body, _ := io.ReadAll(r.Body)
    if string(body) == `\"fail\"` { panic(\"MARKER\") }
    fmt.Fprintf(w, \"got %s\", body)
}\n";

/// Each entry is a runtime, a file and its code. The code answers with "got" and its input, and
/// fails for "fail".
const FUNCTIONS: [(&str, &str, &str); 8] = [
    (
        "node",
        "index.mjs",
        "export default (body) => { if (body === 'fail') throw Error('MARKER'); return `got ${body}` }",
    ),
    (
        "node-lambda",
        "function.js",
        "exports.handler = (event, _, done) => event === 'fail' ? done(Error('MARKER')) : done(null, `got ${event}`)",
    ),
    (
        "node-stdio",
        "handler.js",
        "const it = require('fs').readFileSync(0, 'utf8'); if (it.includes('fail')) throw Error('MARKER'); \
         console.log(`got ${it}`)",
    ),
    (
        "openfaas/classic/node",
        "handler.js",
        "module.exports = (it, done) => it.includes('fail') ? done(Error('MARKER')) : done(null, `got ${it}`)",
    ),
    (
        "python",
        "function.py",
        "def handler(event, context):\n    assert event != 'fail', 'MARKER'\n    return f'got {event}'\n",
    ),
    (
        "python-stdio",
        "handler.py",
        "import sys\nit = sys.stdin.read()\nassert 'fail' not in it, 'MARKER'\nprint('got', it)\n",
    ),
    (
        "openfaas/classic/python3",
        "handler.py",
        "def handle(it):\n    assert 'fail' not in it, 'MARKER'\n    return 'got ' + it\n",
    ),
    ("go", "hello.go", GO),
];

/// Returns the status and the text. Quotes and line ends are left out, since the runtimes differ in
/// them.
async fn call(gateway: &Gateway, function: &str, body: &str, event: &Value) -> (u16, String) {
    let invocation = json!({"method": "POST", "body": {"text": body}, "event": event});
    let reply = invoke(gateway, function, invocation).await;
    let Payload::Text(text) = reply.body else { panic!("not text") };
    (reply.status, text.replace(['"', '\n'], ""))
}

/// Serves [`FUNCTIONS`], under the names `s-f0` and so on.
async fn serve_every_runtime() -> Gateway {
    let home = Home::empty().with_go_cache();
    let mut file = "service: s\nfunctions:\n".to_owned();
    for (number, (runtime, name, code)) in FUNCTIONS.iter().enumerate() {
        home.write(&format!("functions/f{number}/{name}"), code);
        file += &format!("  f{number}: {{runtime: {runtime}}}\n");
    }
    home.write("serverless.yml", file);
    serve_locally(home).await
}

/// The checks share one local cluster, since starting it compiles Go.
#[tokio::test]
async fn every_runtime_runs_its_handler_for_each_kind_of_request() {
    let gateway = serve_every_runtime().await;
    for (number, (runtime, ..)) in FUNCTIONS.iter().enumerate() {
        let function = format!("s-f{number}");
        assert_takes_requests_and_events(&gateway, &function, runtime).await;
        assert_an_error_goes_only_to_the_log(&gateway, &function, runtime).await;
    }
}

async fn assert_takes_requests_and_events(gateway: &Gateway, function: &str, runtime: &str) {
    for event in [
        Value::Null,
        json!({"type": "t", "source": "s"}),
        json!({"type": "t", "source": "s", "mode": "structured"}),
    ] {
        let reply = call(gateway, function, "\"$(A) $$\"", &event).await;
        assert_eq!(reply, (200, "got $(A) $$".into()), "{runtime} {event}");
    }
}

async fn assert_an_error_goes_only_to_the_log(gateway: &Gateway, function: &str, runtime: &str) {
    let reply = call(gateway, function, "\"fail\"", &Value::Null).await;
    assert_eq!(reply, (500, "The function failed; see its log.".into()), "{runtime}");
    until_logged(gateway, function, "MARKER").await;
}

/// Serves `s-node` and `s-python`. In both, a call of `/slow` runs until another call comes.
async fn serve_overlapping_handlers() -> Gateway {
    let home = Home::empty();
    home.write("serverless.yml", "service: s\nfunctions:\n  node: {}\n  python: {}\n");
    let node = r#"module.exports = async (_, { path, cloudEvent }) => {
        console.log("begun", path)
        if (path === "/slow") await new Promise((done) => globalThis.release = done); else globalThis.release?.()
        console.error(JSON.stringify({ ended: path }))
        return { subject: cloudEvent?.subject }
    }"#;
    let python = r#"import json, sys, threading
released = threading.Event()
def handler(event, context):
    print("begun", context.path)
    released.wait() if context.path == "/slow" else released.set()
    print(json.dumps({"ended": context.path}, separators=",:"), file=sys.stderr)
    return {"subject": (context.cloud_event or {}).get("subject")}
"#;
    home.write("functions/node/index.js", node);
    home.write("functions/python/function.py", python);
    serve_locally(home).await
}

#[tokio::test]
async fn only_a_test_calls_own_lines_carry_its_id() {
    let gateway = serve_overlapping_handlers().await;
    for function in ["s-node", "s-python"] {
        let route = function_route(function);
        let with_id = json!({"path": "/slow", "headers": [["Funcboard-Call", "0123456789ab"]]});
        let other_call = async {
            until_logged(&gateway, function, "[call 0123456789ab] begun /slow\n").await;
            let event = json!({"type": "t", "source": "s"});
            invoke(&gateway, function, json!({"path": "/other", "event": event})).await;
        };
        let _ = tokio::join!(gateway.invoke(&route, with_id), other_call);
        until_logged(&gateway, function, "\nbegun /other\n").await;
        let json_line = "{\"funcboard_call\":\"0123456789ab\",\"ended\":\"/slow\"}\n";
        until_logged(&gateway, function, json_line).await;
    }
}

#[tokio::test]
async fn an_events_attributes_arrive_as_they_were_typed() {
    let gateway = serve_overlapping_handlers().await;
    for function in ["s-node", "s-python"] {
        let event = json!({"type": "t", "source": "s", "subject": "größe 100%"});
        let reply = invoke(&gateway, function, json!({"path": "/other", "event": event})).await;
        let body: Value = serde_json::from_str(reply.text().unwrap()).unwrap();
        assert_eq!(body["subject"], "größe 100%", "{function}");
    }
}

#[tokio::test]
async fn every_runtime_withholds_its_body_only_from_a_broker() {
    let gateway = serve_every_runtime().await;
    let event = [("ce-specversion", "1.0"), ("ce-id", "1"), ("ce-source", "s"), ("ce-type", "t")];
    let prefers_reply = [("prefer", "reply")];
    let from_broker = [&event[..], &prefers_reply].concat();
    for (number, (runtime, ..)) in FUNCTIONS.iter().enumerate() {
        let route = function_route(&format!("s-f{number}"));
        let status_and_has_body = async |headers: &[(&str, &str)], body: &str| {
            let invocation = json!({"method": "POST", "headers": headers, "body": {"text": body}});
            let reply = gateway.invoke(&route, invocation).await.unwrap();
            (reply.status, reply.size > 0)
        };
        assert_eq!(status_and_has_body(&from_broker, "1").await, (200, false), "{runtime}");
        assert_eq!(status_and_has_body(&from_broker, "\"fail\"").await, (500, true), "{runtime}");
        assert_eq!(status_and_has_body(&event, "1").await, (200, true), "{runtime}");
        assert_eq!(status_and_has_body(&prefers_reply, "1").await, (200, true), "{runtime}");

        let test = json!({"body": {"text": "1"}, "event": {"type": "t", "source": "s"}});
        assert_contains(
            gateway.invoke(&route, test).await.unwrap().note.unwrap(),
            "a broker gets none",
        );
    }
}
