//! `provider: aws`: one table of requests against a handler in each language.

use funcboard_api::{Payload, Reply};
use funcboard_knative::fields::container_of;
use funcboard_kubernetes::json::variable;
use funcboard_tests::{gateway::Gateway, *};
use serde_json::{Value, json};

use super::{header, write_all};
use crate::deploy::{
    Site, home_with_runtimes,
    local::{invoke, serve_locally, status_and_text, until_logged},
};

/// Each handler logs its event. It returns the query's `result`, or else the event as a reply's
/// body.
const HANDLERS: [(&str, &str); 5] = [
    (
        "src/echo.js",
        "exports.run = async (event) => {
            console.log('got', event['detail-type'] ?? event.job)
            const result = event.queryStringParameters?.result
            return result ? JSON.parse(result) : { statusCode: 200, body: JSON.stringify(event) }
        }
        exports.later = (event, context = {}, callback) => { setTimeout(callback, 1, null, event) }",
    ),
    (
        "src/echo.py",
        "import json
def run(event, context):
    print('got', event.get('detail-type') or event.get('job'))
    result = (event.get('queryStringParameters') or {}).get('result')
    return json.loads(result) if result else {'statusCode': 200, 'body': json.dumps(event)}",
    ),
    (
        "src/echo.rb",
        "def run(event:, context:)
          puts \"got #{event['detail-type'] || event['job']}\"
          result = event.dig('queryStringParameters', 'result')
          result ? JSON.parse(result) : { statusCode: 200, body: JSON.generate(event) }
        end",
    ),
    (
        "program/main.go",
        r#"package main
import ("bytes"; "encoding/json"; "fmt"; "io"; "net/http"; "os")
// It does what lambda.Start would.
func main() {
    api := "http://" + os.Getenv("AWS_LAMBDA_RUNTIME_API") + "/2018-06-01/runtime/invocation/"
    for {
        next, err := http.Get(api + "next")
        if err != nil { return }
        text, _ := io.ReadAll(next.Body)
        var event struct { Job string; Kind string `json:"detail-type"`; QueryStringParameters map[string]string }
        json.Unmarshal(text, &event)
        fmt.Println("got", event.Kind + event.Job)
        result := []byte(event.QueryStringParameters["result"])
        if len(result) == 0 { result, _ = json.Marshal(map[string]any{"statusCode": 200, "body": string(text)}) }
        http.Post(api + next.Header.Get("Lambda-Runtime-Aws-Request-Id") + "/response", "", bytes.NewReader(result))
    }
}"#,
    ),
    ("Makefile", "build:\n\tGOOS=linux go build -o bin/echo program/main.go\n"),
];

const FILE: &str = "
service: shop
provider:
  name: aws
  timeout: 120
  apiGateway: {binaryMediaTypes: [text/csv]}
  httpApi:
    cors: {allowedOrigins: ['https://*.example.com'], allowCredentials: true}
custom:
  events:
    - http: {method: post, path: 'old/{id}', cors: true}
    - httpApi: '* /new/{rest+}'
    - httpApi: GET /new/fixed
    - schedule: cron(0 0 1 1 ? *)
    - schedule: {rate: cron(0 0 2 1 ? *), input: {job: nightly}}
functions:
  node: {runtime: nodejs22.x, handler: src/echo.run, events: '${self:custom.events}'}
  python: {runtime: python3.13, handler: src/echo.run, events: '${self:custom.events}'}
  ruby: {runtime: ruby3.4, handler: src/echo.run, events: '${self:custom.events}'}
  go: {runtime: go1.x, handler: bin/echo, events: '${self:custom.events}'}
  noRoutes: {handler: src/echo.later}
  guarded: {handler: src/echo.run, events: [http: {method: get, path: /, private: true}]}
";

/// Calls one function of [`FILE`].
struct Caller<'a> {
    gateway: &'a Gateway,
    function: String,
}

impl Caller<'_> {
    async fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        invoke(
            self.gateway,
            &self.function,
            json!({
                "method": method,
                "path": path,
                "headers": headers,
                "body": Payload::from_bytes(body),
            }),
        )
        .await
    }

    /// Checks the fields of the event that the handler gets, each named by a JSON pointer.
    async fn assert_event(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
        expected: Value,
    ) {
        let reply = self.send(method, path, headers, body).await;
        let event: Value = serde_json::from_str(reply.text().unwrap()).unwrap();
        for (pointer, value) in expected.as_object().unwrap() {
            assert_eq!(
                event.pointer(pointer).unwrap_or(&json!("absent")),
                value,
                "{} {pointer} of {event}",
                self.function
            );
        }
    }

    /// Has the handler return this result.
    async fn reply_for_result(&self, path: &str, result: Value) -> Reply {
        let query: String =
            url::form_urlencoded::byte_serialize(result.to_string().as_bytes()).collect();
        self.send(
            "POST",
            &format!("{path}?result={query}"),
            &[("Origin", "https://app.example.com")],
            b"",
        )
        .await
    }

    async fn assert_gets_events_of_both_versions(&self) {
        let headers =
            [("Content-Type", "application/json"), ("Cookie", "a=1; b=2"), ("X-Own", "yes")];
        let v1 = json!({
            "/resource": "/old/{id}",
            "/path": "/old/7",
            "/httpMethod": "POST",
            "/pathParameters": {"id": "7"},
            "/queryStringParameters": {"q": "é"},
            "/multiValueQueryStringParameters/q": ["1", "é"],
            "/headers/X-Own": "yes",
            "/body": "{}",
            "/isBase64Encoded": false,
            "/requestContext/stage": "local",
        });
        self.assert_event("POST", "/old/7?q=1&q=%C3%A9", &headers, b"{}", v1).await;
        let v2 = json!({
            "/version": "2.0",
            "/routeKey": "ANY /new/{rest+}",
            "/rawPath": "/new/a%20b/c",
            "/rawQueryString": "q=1&q=2",
            "/pathParameters": {"rest": "a b/c"},
            "/queryStringParameters": {"q": "1,2"},
            "/cookies": ["a=1", "b=2"],
            "/headers/x-own": "yes",
            "/headers/cookie": "absent",
            "/requestContext/http/method": "PUT",
            "/body": "{}",
        });
        self.assert_event("PUT", "/new/a%20b/c?q=1&q=2", &headers, b"{}", v2).await;
        let empty = json!({"/body": null, "/queryStringParameters": null});
        self.assert_event("POST", "/old/7/", &[], b"", empty).await;
        let fixed =
            json!({"/routeKey": "GET /new/fixed", "/body": "absent", "/pathParameters": "absent"});
        self.assert_event("GET", "/new/fixed", &[], b"", fixed).await;
        for (path, media_type, bytes, body) in [
            ("/old/7", "image/png", &b"\x00\xff"[..], "AP8="),
            ("/old/7", "text/csv", b"a", "YQ=="),
            ("/new/a", "application/x-www-form-urlencoded", b"a", "YQ=="),
        ] {
            let expected = json!({"/body": body, "/isBase64Encoded": true});
            self.assert_event("POST", path, &[("Content-Type", media_type)], bytes, expected).await;
        }
    }

    async fn assert_results_become_replies(&self) {
        let name = &self.function;
        let whole = json!({
            "statusCode": 201,
            "cookies": ["a=1"],
            "headers": {"x-n": 1},
            "body": "AP8=",
            "isBase64Encoded": true,
        });
        let reply = self.reply_for_result("/new/a", whole).await;
        assert_eq!(reply.status, 201, "{name}");
        assert_eq!(reply.body.to_bytes().unwrap(), [0, 255], "{name}");
        assert_eq!(header(&reply, "set-cookie"), Some("a=1"), "{name}");
        assert_eq!(header(&reply, "x-n"), Some("1"), "{name}");
        assert_eq!(
            header(&reply, "access-control-allow-origin"),
            Some("https://app.example.com"),
            "{name}"
        );
        for (path, result, expected) in [
            ("/new/a", json!([1]), "200 [1]"),
            ("/new/a", json!("text"), "200 text"),
            ("/old/7", json!([1]), "502 "),
            ("/old/7", json!({"statusCode": 200, "body": {"not": "text"}}), "502 "),
        ] {
            let reply = status_and_text(&self.reply_for_result(path, result).await);
            assert!(reply.starts_with(expected), "{name} {path}: {reply}");
        }
    }

    async fn assert_answers_preflights(&self) {
        let name = &self.function;
        for (path, origin, status, allowed) in [
            ("/old/7", "https://any.invalid", 200, Some("*")),
            ("/new/a", "https://app.example.com", 204, Some("https://app.example.com")),
            ("/new/a", "https://app.example.com.invalid", 204, None),
        ] {
            let reply = self.send("OPTIONS", path, &[("Origin", origin)], b"").await;
            assert_eq!(
                (reply.status, header(&reply, "access-control-allow-origin")),
                (status, allowed),
                "{name} {origin}"
            );
        }
    }

    async fn assert_unknown_routes_get_404(&self) {
        let name = &self.function;
        for (method, path) in
            [("GET", "/old/7"), ("POST", "/old/7/8"), ("POST", "/"), ("GET", "/new")]
        {
            assert_eq!(
                self.send(method, path, &[], b"").await.status,
                404,
                "{name} {method} {path}"
            );
        }
    }

    async fn assert_gets_only_its_own_schedules(&self) {
        let tick = async |body: &str| {
            let event = json!({"type": "dev.knative.sources.ping", "source": "/schedule"});
            invoke(
                self.gateway,
                &self.function,
                json!({"method": "POST", "event": event, "body": {"text": body}}),
            )
            .await
            .status
        };
        for (body, status) in
            [("", 204), (r#"{"job":"nightly"}"#, 204), (r#"{"job":"other"}"#, 404)]
        {
            assert_eq!(tick(body).await, status, "{} {body}", self.function);
        }
        let log = until_logged(self.gateway, &self.function, "got nightly").await;
        assert_contains(log, "got Scheduled Event");
    }
}

/// The checks share one local cluster, since starting it compiles Go.
#[tokio::test]
async fn each_language_answers_as_behind_api_gateway() {
    let home = home_with_runtimes();
    write_all(&home, &HANDLERS);
    home.write("serverless.yml", FILE);
    home.write(".dockerignore", "*\n!src\n!program\n");
    let gateway = serve_locally(home).await;

    // The function `guarded` is left out.
    assert_contains(gateway.log(), "private has no effect here");
    assert_eq!(gateway.list().await.functions.len(), 5);

    for language in ["node", "python", "ruby", "go"] {
        let caller = Caller { gateway: &gateway, function: format!("shop-{language}") };
        caller.assert_gets_events_of_both_versions().await;
        caller.assert_results_become_replies().await;
        caller.assert_answers_preflights().await;
        caller.assert_unknown_routes_get_404().await;
        caller.assert_gets_only_its_own_schedules().await;
    }

    // A function without routes gets the body itself as its event.
    let caller = Caller { gateway: &gateway, function: "shop-no-routes".into() };
    let direct = caller.send("POST", "/", &[], br#"{"job": 1}"#).await;
    assert_eq!(status_and_text(&direct), r#"200 {"job":1}"#);
}

/// An authorizer cannot carry over to Knative.
const AUTHORIZER: &str = ", authorizer: aws_iam";

async fn staging_site() -> Site {
    let site = Site::new().await.with_variable("CI_ENVIRONMENT_NAME", "staging");
    site.home.write("a.js", "");
    site.home.write(".dockerignore", "*\n!a.js\n");
    site
}

/// Defines the functions `open` and `guarded`. `guard` is added to the keys of the latter's route.
fn define_with_guard(site: &Site, guard: &str) {
    let functions = format!(
        "  open: {{handler: a.run, environment: {{TABLE: 'orders-${{sls:stage}}'}}}}\n  \
         guarded: {{handler: a.run, events: [httpApi: {{method: get, path: /{guard}}}]}}\n"
    );
    let file = format!("service: shop\nprovider: {{name: aws}}\nfunctions:\n{functions}");
    site.home.write("serverless.yml", file);
}

#[tokio::test]
async fn a_function_that_cannot_carry_over_stops_a_deploy_that_includes_it() {
    let site = staging_site().await;
    define_with_guard(&site, AUTHORIZER);
    for (names, refusal) in [
        (&[][..], "the other functions can be deployed by name: open"),
        (&["open", "guarded"], "the function would be unprotected"),
    ] {
        assert_contains(site.deploy(names).await.failure(), refusal);
    }
    assert_eq!(site.names("services").await, [""; 0]);
}

/// Deploys only `open`, from a file whose other function cannot carry over.
async fn deploy_open_function(site: &Site) -> Value {
    define_with_guard(site, AUTHORIZER);
    site.deploy(&["open"]).await.success();
    site.service("shop-open").await
}

#[tokio::test]
async fn the_stage_is_the_name_of_the_environment() {
    let service = deploy_open_function(&staging_site().await).await;
    assert_eq!(variable(container_of(&service), "TABLE"), Some("orders-staging"));
}

#[tokio::test]
async fn a_function_without_routes_is_private() {
    let service = deploy_open_function(&staging_site().await).await;
    assert_eq!(service["metadata"]["labels"]["networking.knative.dev/visibility"], "cluster-local");
}

#[tokio::test]
async fn a_deployed_function_stays_when_it_can_no_longer_carry_over() {
    let site = staging_site().await;
    define_with_guard(&site, "");
    site.deploy(&[]).await.success();
    deploy_open_function(&site).await;
    assert_eq!(site.names("services").await, ["shop-guarded", "shop-open"]);
}

#[tokio::test]
async fn the_rendered_serverless_yml_deploys_the_same_services() {
    let site = staging_site().await;
    define_with_guard(&site, "");
    site.deploy(&[]).await.success();
    let equivalent = site.home.run(&["render", "--serverless-yml"]).await.success().stdout;
    site.home.write("serverless.yml", equivalent);
    let plan = site.deploy(&["--dry-run"]).await.success().stdout;
    assert_eq!(plan.matches("unchanged Service").count(), 2, "{plan}");
}
