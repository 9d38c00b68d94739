//! What a handler is given, and what becomes of its result, in each calling convention.

use serde_json::json;

use super::{Case, assert_replies, serve_cases};
use crate::deploy::{
    home_with_runtimes,
    local::{invoke, post, until_logged},
};

const LAMBDA_GO: &str = r#"package main
import ("io"; "net/http"; "os")
func main() {
    api := "http://" + os.Getenv("AWS_LAMBDA_RUNTIME_API") + "/2018-06-01/runtime/invocation/"
    for {
        next, err := http.Get(api + "next")
        if err != nil { return }
        http.Post(api + next.Header.Get("Lambda-Runtime-Aws-Request-Id") + "/response", "", io.NopCloser(next.Body))
    }
}"#;

const EVENT_LOGGER: Case = Case {
    keys: "",
    file: "function.py",
    code: "import logging\nlogging.getLogger().setLevel(logging.INFO)\ndef handler(event, _):\n    logging.getLogger('a').info('got %r', event)",
    reply: "200 null",
};

#[tokio::test]
async fn each_convention_answers_text_in_its_own_way() {
    const LIMITS: &str = "timeout: 20, resources: {limits: {memory: 1Gi}}";
    let cases = [
        Case {
            keys: "",
            file: "index.js",
            code: "module.exports = () => ({ status: 404, body: 1 })",
            reply: r#"200 {"status":404,"body":1}"#,
        },
        Case {
            keys: "",
            file: "index.ts",
            code: "export default (body: string): Response => new Response(body, { status: 404 })",
            reply: "404 tick",
        },
        Case {
            keys: "",
            file: "index.mjs",
            code: "export default { fetch: async (request) => new Response(await request.text()) }",
            reply: "200 tick",
        },
        Case {
            keys: "runtime: nodejs18.x, handler: a.greet",
            file: "a.js",
            code: "exports.greet = (event, _, done) => done(null, event)",
            reply: "200 \"tick\"",
        },
        Case {
            keys: "runtime: node-lambda, timeout: 200, resources: {limits: {memory: 1Gi}}",
            file: "function.js",
            code: "exports.handler = async (event, c) => [event, c.memoryLimitInMB, Math.ceil(c.getRemainingTimeInMillis() / 1e5)]",
            reply: r#"200 ["tick","1024",2]"#,
        },
        Case {
            keys: "runtime: openfaas/classic/node",
            file: "handler.js",
            code: "module.exports = async (text) => ({ text })",
            reply: r#"200 {"text":"tick"}"#,
        },
        Case {
            keys: "runtime: node-stdio",
            file: "handler.js",
            code: "module.exports = async (event, context) => context.status(201).succeed(event.body)",
            reply: "201 tick",
        },
        Case {
            keys: "runtime: node-openfaas",
            file: "handler.js",
            code: "module.exports = (_, context) => context.status(403).fail('no')",
            reply: "403 no",
        },
        Case {
            keys: LIMITS,
            file: "function.py",
            code: "from decimal import Decimal\ndef handler(event, c):\n    return [event, Decimal('9.5'), c.ce, c.memory_limit_in_mb, c.body.hex(), c.invoked_function_arn[-4:]]",
            reply: r#"200 ["tick", 9.5, null, "1024", "7469636b", "s-f8"]"#,
        },
        Case {
            keys: "",
            file: "app.py",
            code: "def app(environ, start):\n    start('202 Accepted', [])\n    yield environ['wsgi.input'].read()",
            reply: "202 tick",
        },
        Case {
            keys: "runtime: python-openfaas",
            file: "handler.py",
            code: "def handle(event, _):\n    return {'statusCode': 201, 'body': event.headers['content-TYPE']}",
            reply: "201 text/plain",
        },
        Case {
            keys: "runtime: ruby, buildargs: [HANDLER=a.Shop.run]",
            file: "a.rb",
            code: "class Shop\n def self.run(event:, context:) = [event]\nend",
            reply: r#"200 ["tick"]"#,
        },
        Case {
            keys: "runtime: openfaas/classic/ruby",
            file: "handler.rb",
            code: "class Handler\n  def run(text) = text.upcase\nend",
            reply: "200 TICK",
        },
        Case {
            keys: "runtime: openfaas/classic/go",
            file: "a.go",
            code: "package function\nfunc Handle(text []byte) string { return string(text) + \"!\" }",
            reply: "200 tick!",
        },
        Case {
            keys: "runtime: go-stdio",
            file: "a.go",
            code: "package main\nimport (\"io\"; \"os\")\nfunc main() { io.Copy(os.Stdout, os.Stdin) }",
            reply: "200 tick",
        },
        Case { keys: "runtime: go-lambda", file: "a.go", code: LAMBDA_GO, reply: "200 \"tick\"" },
        EVENT_LOGGER,
    ];
    let gateway = serve_cases(home_with_runtimes(), &cases).await;
    assert_replies(&gateway, &cases).await;
}

#[tokio::test]
async fn a_python_handler_gets_a_binary_body_as_bytes() {
    let gateway = serve_cases(home_with_runtimes(), &[EVENT_LOGGER]).await;
    let image = json!({
        "method": "POST",
        "headers": [["Content-Type", "image/png"]],
        "body": {"base64": "AP8="},
    });
    invoke(&gateway, "s-f0", image).await;
    until_logged(&gateway, "s-f0", r"got b'\x00\xff'").await;
}

#[tokio::test]
async fn a_python_function_refuses_malformed_json() {
    let gateway = serve_cases(home_with_runtimes(), &[EVENT_LOGGER]).await;
    let reply = invoke(&gateway, "s-f0", post("/", "application/json", "{")).await;
    assert_eq!(reply.status, 400);
    until_logged(&gateway, "s-f0", "failed with 400").await;
}
