//! `stack.yml`, with a handler for each of OpenFaaS's templates.

use super::write_all;
use crate::deploy::{
    home_with_runtimes,
    local::{invoke, post, serve_locally, status_and_text},
};

/// These types have the fields of those in OpenFaaS's SDK.
const GOLANG_HTTP: &str = r#"package function
import "net/http"
type Request struct { Body []byte; Header http.Header; QueryString, Method, Host string }
type Response struct { Body []byte; StatusCode int; Header http.Header }
func Handle(request Request) (Response, error) {
    return Response{Body: append(request.Body, request.Method...), StatusCode: 201}, nil
}"#;

#[tokio::test]
async fn each_template_is_called_in_its_own_way() {
    let cases = [
        (
            "node",
            "handler.js",
            "module.exports = (text, done) => done(null, text + process.env.A + process.env.B)",
            "200 tickfile2",
        ),
        (
            "node22",
            "handler.js",
            "module.exports = (event, context) => context.status(201).succeed(event.body)",
            "201 tick",
        ),
        ("python3", "handler.py", "def handle(text):\n    return text.upper()", "200 TICK"),
        (
            "python3-http",
            "handler.py",
            "def handle(event, _):\n    return {'statusCode': 202, 'body': event.method}",
            "202 POST",
        ),
        ("ruby", "handler.rb", "class Handler\n  def run(text) = text.reverse\nend", "200 kcit"),
        ("golang-http", "handler.go", GOLANG_HTTP, "201 tickPOST"),
    ];
    let home = home_with_runtimes().with_variable("OWN", "2");
    let mut stack = "version: 1.0\nprovider:\n  name: openfaas\nfunctions:\n".to_owned();
    for (lang, file, code, _) in cases {
        home.write(&format!("{lang}/{file}"), code);
        stack += &format!(
            "  {lang}:\n    lang: {lang}\n    handler: ./{lang}\n    image: ${{USER:-acme}}/{lang}:latest\n    \
             environment:\n      A: inline\n      B: ${{OWN:-1}}\n    environment_file: [env.yml]\n"
        );
    }
    write_all(&home, &[("stack.yml", &stack), ("env.yml", "environment:\n  A: file\n")]);
    let gateway = serve_locally(home).await;
    for (lang, .., expected) in cases {
        let reply = invoke(&gateway, lang, post("/", "text/plain", "tick")).await;
        assert_eq!(status_and_text(&reply), expected, "{lang}");
    }
}
