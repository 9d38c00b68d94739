//! The handlers of `func.yaml` projects. Where func's own server can run here, they are compared
//! with it.

use funcboard_tests::{
    eventually,
    gateway::{Gateway, Home},
    http_client,
    process::{Daemon, free_port},
};
use serde_json::{Value, json};

use super::{header, write_all, write_func_yaml};
use crate::deploy::{
    home_with_runtimes,
    local::{invoke, post, serve_locally, status_and_text},
    wrappers::command::tools,
};

const PACKAGE: &str =
    r#"{"scripts": {"start": "faas-js-runtime ./FILE"}, "dependencies": {"faas-js-runtime": "3"}}"#;

const NODE: &str = "
const { CloudEvent } = require('cloudevents')
let state = 'cold'
const handle = async (context, body) => {
    context.log.info('called')
    if (context.cloudevent) return new CloudEvent({ type: 'own', source: 'here', data: [body.type, body.data] })
    if (context.query.do === 'fail') throw Object.assign(new Error('no'), { code: 418 })
    if (context.query.do === 'nothing') return
    if (context.query.do === 'whole') return { statusCode: 201, headers: { 'X-Own': 'yes' }, body: { state } }
    return { got: body, method: context.method }
}
module.exports = { handle, init: () => { state = 'warm' }, liveness: () => 'alive' }";

const TYPESCRIPT: &str = "
import { Context, StructuredReturn } from 'faas-js-runtime'
export const handle = async (_: Context, body: string): Promise<StructuredReturn> => ({ statusCode: 202, body })";

const PYTHON: &str = "
def new():
    return Function()
class Function:
    def start(self, cfg):
        self.word = cfg['WORD']
    def ready(self):
        return True, 'Ready'
    async def handle(self, scope, receive, send):
        body = (await receive())['body']
        await send({'type': 'http.response.start', 'status': 201, 'headers': [[b'x-own', b'yes']]})
        await send({'type': 'http.response.body', 'body': f\"{self.word} {scope['method']} \".encode() + body})";

const PYTHON_EVENTS: &str = "
async def handle(scope, receive, send):
    event = scope['event']
    assert event.get_data() == {'n': 1} and event.get_type() == 'order'
    await send.binary(event)";

const GO: &str = r#"package function
import ("context"; "net/http")
type Function struct{ word string }
func New() *Function { return &Function{"made"} }
func (f *Function) Ready(context.Context) (bool, error) { return true, nil }
func (f *Function) Handle(w http.ResponseWriter, r *http.Request) { w.WriteHeader(201); w.Write([]byte(f.word)) }"#;

/// Like the type in the CloudEvents SDK, this one is read and written as a structured event.
const GO_EVENTS: &str = r#"package function
import "context"
type Event struct { Version string `json:"specversion"`; Type string `json:"type"`; Source string `json:"source"`; Data any `json:"data"` }
func Handle(_ context.Context, event Event) (*Event, error) { event.Type += ".seen"; return &event, nil }"#;

#[tokio::test]
async fn a_typescript_function_answers_with_nothing_installed() {
    let home = home_with_runtimes();
    home.write("typed/src/index.ts", TYPESCRIPT);
    home.write("typed/package.json", PACKAGE.replace("FILE", "build/index.js"));
    write_func_yaml(&home, "typed", "typescript", "");
    let gateway = serve_locally(home).await;
    let reply = invoke(&gateway, "typed", post("/", "text/plain", "tick")).await;
    assert_eq!(status_and_text(&reply), "202 tick");
}

#[tokio::test]
async fn a_go_function_is_made_by_its_constructor() {
    let home = home_with_runtimes();
    home.write("go/function.go", GO);
    write_func_yaml(&home, "go", "go", "");
    let gateway = serve_locally(home).await;
    assert_eq!(status_and_text(&invoke(&gateway, "go", json!({})).await), "201 made");
}

#[tokio::test]
async fn a_go_function_answers_an_event_with_an_event() {
    let home = home_with_runtimes();
    home.write("go-events/function.go", GO_EVENTS);
    write_func_yaml(&home, "go-events", "go", "invoke: cloudevent\n");
    let gateway = serve_locally(home).await;
    let mut event = post("/", "application/json", r#"{"n":1}"#);
    event["event"] = json!({"type": "order", "source": "test"});
    let reply = invoke(&gateway, "go-events", event).await;
    assert_eq!(status_and_text(&reply), r#"200 {"n":1}"#);
    assert_eq!(header(&reply, "ce-type"), Some("order.seen"));
}

/// A request is a method, a path, the body's type and the body. With the type `event`, it is a
/// CloudEvent.
type Request = (&'static str, &'static str, &'static str, &'static str);

const EVENT: Request = ("POST", "/", "event", r#"{"n": 1}"#);

/// This is the command of a built image.
const PYTHON_SERVER: &[&str] =
    &["python3", "-B", "-c", "from funcboard_runtime.func_server import main; main()"];

#[tokio::test]
async fn a_node_function_answers_as_on_funcs_own_server() {
    let home = home_with_runtimes();
    home.write("node/index.js", NODE);
    home.write("node/package.json", PACKAGE.replace("FILE", "index.js"));
    write_func_yaml(&home, "node", "node", "");
    let gateway = serve_locally(home).await;
    let runtime = tools("faas-js-runtime/node_modules/.bin/faas-js-runtime");
    let command = ["node", &runtime, "./index.js"];
    let server = FuncServer::start(&gateway.home, "node", &command, "cloudevent");
    let requests = [
        ("GET", "/", "", ""),
        ("POST", "/", "application/json", r#"{"n": 1}"#),
        ("POST", "/", "application/x-www-form-urlencoded", "a=1&b=2"),
        ("POST", "/?do=whole", "text/plain", "tick"),
        ("GET", "/?do=nothing", "", ""),
        ("GET", "/?do=fail", "", ""),
        ("PUT", "/", "text/plain", "tick"),
        ("GET", "/other", "", ""),
        ("GET", "/health/liveness", "", ""),
        ("GET", "/health/readiness", "", ""),
        EVENT,
    ];
    assert_same_replies(&gateway, "node", &server, &requests).await;
}

#[tokio::test]
async fn a_python_function_answers_as_on_funcs_own_server() {
    let home = home_with_runtimes();
    write_all(&home, &[("python/function/__init__.py", PYTHON), ("python/pyproject.toml", "")]);
    write_func_yaml(&home, "python", "python", "run:\n  envs:\n  - {name: WORD, value: hello}\n");
    let gateway = serve_locally(home).await;
    let server = FuncServer::start(&gateway.home, "python", PYTHON_SERVER, "http");
    let requests = [
        ("PUT", "/any", "text/plain", "tick"),
        ("GET", "/health/liveness", "", ""),
        ("GET", "/health/readiness", "", ""),
    ];
    assert_same_replies(&gateway, "python", &server, &requests).await;
}

#[tokio::test]
async fn a_python_function_answers_an_event_as_on_funcs_own_server() {
    let home = home_with_runtimes();
    home.write("python-events/function/__init__.py", PYTHON_EVENTS);
    write_func_yaml(&home, "python-events", "python", "invoke: cloudevent\n");
    let gateway = serve_locally(home).await;
    let server = FuncServer::start(&gateway.home, "python-events", PYTHON_SERVER, "cloudevent");
    assert_same_replies(&gateway, "python-events", &server, &[EVENT]).await;
}

/// The server that func itself would run a project with.
struct FuncServer {
    daemon: Daemon,
    url: String,
}

impl FuncServer {
    /// `invoke_mode` is the value of the project's key `invoke`.
    fn start(home: &Home, project: &str, words: &[&str], invoke_mode: &str) -> Self {
        let daemon = Daemon::prepare();
        let port = free_port().to_string();
        let runtimes = concat!(env!("CARGO_MANIFEST_DIR"), "/../runtimes/python");
        let mut command = home.command("env");
        command.arg("-C").arg(home.path().join(project)).args(words);
        command.envs([
            ("PORT", port.as_str()),
            ("FUNC_PORT", &port),
            ("FUNCBOARD_HOST", "127.0.0.1"),
            ("FUNCBOARD_INVOKE", invoke_mode),
            ("WORD", "hello"),
        ]);
        command.env("PYTHONPATH", format!("{runtimes}:{}", tools("python/func-python")));
        command.env("NODE_PATH", tools("faas-js-runtime/node_modules"));
        daemon.start(&mut command);
        Self { daemon, url: format!("http://127.0.0.1:{port}") }
    }

    /// This tries again while the server is starting.
    async fn reply_to(&self, request: Request) -> Value {
        eventually(async || {
            let reply = send(&self.url, "localhost", request).await;
            reply.map_err(|_| self.daemon.read("stderr"))
        })
        .await
    }
}

async fn assert_same_replies(
    gateway: &Gateway,
    name: &str,
    server: &FuncServer,
    requests: &[Request],
) {
    let functions = gateway.list().await.functions;
    let function = functions.iter().find(|function| function.name == name).unwrap();
    let url = url::Url::parse(function.url.as_deref().unwrap()).unwrap();
    let ingress = format!("http://127.0.0.1:{}", url.port().unwrap());
    for request in requests {
        let theirs = server.reply_to(*request).await;
        let ours = send(&ingress, url.host_str().unwrap(), *request).await.unwrap();
        assert_eq!(ours, theirs, "{name} {request:?}");
        assert_ne!(theirs[0], 500, "{name} {request:?}");
    }
}

/// Returns the status, the headers that the handlers set, and the body, which is parsed if it is
/// JSON.
async fn send(address: &str, host: &str, request: Request) -> Result<Value, String> {
    let (method, path, media_type, body) = request;
    let client = http_client().build().unwrap();
    let mut request = client.request(method.parse().unwrap(), format!("{address}{path}"));
    if media_type == "event" {
        request = request
            .header("ce-id", "1")
            .header("ce-specversion", "1.0")
            .header("ce-type", "order")
            .header("ce-source", "test")
            .header("content-type", "application/json")
            .body(body);
    } else if !media_type.is_empty() {
        request = request.header("content-type", media_type).body(body);
    }
    let reply = request.header("host", host).send().await.map_err(|error| error.to_string())?;
    let headers = ["x-own", "ce-type"]
        .map(|name| reply.headers().get(name).map(|value| value.to_str().unwrap().to_owned()));
    let status = reply.status().as_u16();
    let text = reply.text().await.unwrap();
    Ok(json!([status, headers, serde_json::from_str(&text).unwrap_or(json!(text))]))
}
