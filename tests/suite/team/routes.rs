//! Every route, tried by every kind of caller.

use std::collections::BTreeSet;

use funcboard_api::{ErrorKind, FunctionKey, Topic, TopicUpdate, WRITE_HEADER};
use funcboard_tests::{gateway::Home, knative::Deployed, *};
use reqwest::Method;
use serde_json::{Value, json};

use super::{visitor::Visitor, world::*};

/// Each route has one sign for each of [`CALLERS`], and then for each of [`SCRIPTS`]. `+` is let
/// through, `?` is asked who it is (401), and `-` is refused (403). `p` is let through unless the
/// environment is protected.
const TABLE: [(&str, &str); 40] = [
    ("GET /healthz", "+++++++++++"),
    ("GET /readyz", "+++++++++++"),
    ("GET /auth/sign-in", "+++++++++++"),
    ("GET /auth/callback", "+++++++++++"),
    ("GET /auth/account", "?++++++????"),
    ("POST /auth/renew", "?++++++????"),
    ("GET API/functions", "?---+++-+++"),
    ("GET API/events", "?---+++-+++"),
    ("GET API/stream", "?---+++-+++"),
    ("POST ENV/namespaces", "?---+++-+++"),
    ("GET ENV/sparklines", "?---+++-+++"),
    ("GET ENV/usage", "?---+++-+++"),
    ("GET ENV/triggers", "?---+++-+++"),
    ("GET ENV/deliveries", "?---+++-+++"),
    ("POST ENV/namespaces/{namespace}/brokers/{name}/publish", "?----++-++-"),
    ("GET ENV/kubernetes/namespaces/{namespace}/{plural}", "?---+++-+++"),
    ("GET ENV/kubernetes/namespaces/{namespace}/{plural}/{name}", "?---+++-+++"),
    ("GET ENV/doctor", "?---+++-+++"),
    ("GET ENV/installation", "?---+++-+++"),
    ("POST ENV/installation/plan", "?-----+--+-"),
    ("POST ENV/installation/apply", "?-----+--+-"),
    ("GET FUNCTION", "?---+++-+++"),
    ("GET FUNCTION/metrics", "?---+++-+++"),
    ("GET FUNCTION/comparison", "?---+++-+++"),
    ("GET FUNCTION/logs", "?---+++-+++"),
    ("GET FUNCTION/errors", "?---+++-+++"),
    ("GET FUNCTION/definition", "?---+++-+++"),
    ("GET FUNCTION/differences", "?---+++-+++"),
    ("GET FUNCTION/export", "?---+++-+++"),
    ("GET FUNCTION/triggers", "?---+++-+++"),
    ("GET FUNCTION/deliveries", "?---+++-+++"),
    ("GET FUNCTION/build", "?---+++-+++"),
    ("POST FUNCTION/invoke", "?----++-++-"),
    ("POST FUNCTION/invoke-both", "?----++-++-"),
    ("POST FUNCTION/curl", "?----++-++-"),
    ("POST FUNCTION/create", "?----p+-p+-"),
    ("POST FUNCTION/build/finish", "?----p+-p+-"),
    ("POST FUNCTION/change", "?----p+-p+-"),
    ("POST FUNCTION/hooks/gitlab", "???????????"),
    // This comes last, since it ends the sessions.
    ("POST /auth/sign-out", "?++++++????"),
];
/// These are an anonymous visitor, a non-member, an Owner of another project, a Guest, a Reporter,
/// a Developer and a Maintainer.
const CALLERS: [&str; 7] = ["", "nobody", "olga", "gus", "rita", "dev", "mia"];
/// The users and scopes of GitLab access tokens.
const SCRIPTS: [(&str, &str); 4] =
    [("olga", "api"), ("dev", "api"), ("mia", "api"), ("mia", "read_api")];

fn spelled_out(route: &str) -> String {
    let route = route.replace("FUNCTION", "ENV/namespaces/{namespace}/functions/{name}");
    route.replace("ENV", "API/environments/{environment}").replace("API", "/api/v1")
}

fn filled_in(route: &str, environment: &str, function: &Deployed) -> (Method, String) {
    let route = spelled_out(route)
        .replace("/api/v1", &format!("{SHOP}/api/v1"))
        .replace("{environment}", environment);
    let route = route.replace("{namespace}", &function.namespace).replace("{name}", &function.name);
    let (method, path) = route.split_once(' ').unwrap();
    (method.parse().unwrap(), path.replace("{plural}", "services"))
}

#[tokio::test]
async fn every_route_has_a_row_in_the_table() {
    let listed = Home::empty().run(&["serve", "--list-routes"]).await.success().stdout;
    let served: BTreeSet<_> =
        listed.lines().map(|line| line.rsplit_once(' ').unwrap().0.to_owned()).collect();
    assert_eq!(
        served,
        TABLE.map(|(route, _)| spelled_out(route)).into(),
        "each route needs its row in TABLE"
    );
}

/// Returns the sign of [`TABLE`] for what happens when the visitor opens a stream.
async fn stream_sign(visitor: &Visitor) -> char {
    let Err(error) = visitor.connect().await else {
        return '+';
    };
    match error.kind {
        ErrorKind::Unauthenticated => '?',
        ErrorKind::Forbidden => '-',
        kind => panic!("{kind:?}"),
    }
}

/// Returns the sign of [`TABLE`] for what happens when the visitor sends this request.
async fn request_sign(visitor: &Visitor, method: &Method, path: &str) -> char {
    // No route takes this body, so whoever is let through changes and downloads nothing.
    let mut request = visitor.request(method.clone(), path).json(&json!({"unknown": 1}));
    // The token of a personal gateway must count for nothing here.
    if !visitor.is_script() {
        request = request.bearer_auth("personal-MARKER");
    }
    let reply = request.send().await.unwrap();
    let status = reply.status().as_u16();
    let body = reply.text().await.unwrap();
    match status {
        200 | 303 | 400 => '+',
        401 => '?',
        403 => '-',
        _ => panic!("{method} {path}: {status} {body}"),
    }
}

#[tokio::test]
async fn every_route_admits_only_the_callers_in_its_table() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let mut visitors = vec![replica.anonymous()];
    for name in &CALLERS[1..] {
        visitors.push(replica.sign_in(name).await);
    }
    visitors.extend(SCRIPTS.map(|(name, scope)| replica.script(name, scope)));

    for (route, signs) in TABLE {
        let mut cases = vec![("test", &world.hello, signs.replace('p', "+"))];
        if spelled_out(route).contains("{environment}") {
            cases.push(("live", &world.checkout, signs.replace('p', "-")));
        }
        for (environment, function, expected) in cases {
            let (method, path) = filled_in(route, environment, function);
            let mut found = String::new();
            for visitor in &visitors {
                if route == "GET API/stream" {
                    found.push(stream_sign(visitor).await);
                } else {
                    found.push(request_sign(visitor, &method, &path).await);
                }
            }
            assert_eq!(found, expected, "{method} {path} for {CALLERS:?} and {SCRIPTS:?}");
        }
    }
    assert!(world.ingress.received().is_empty());
}

/// Tries every route that names a namespace, through the environment `test`.
async fn assert_no_route_reaches(mia: &Visitor, function: &Deployed<'_>) {
    for (route, _) in TABLE.iter().filter(|(route, _)| spelled_out(route).contains("{namespace}")) {
        let (method, path) = filled_in(route, "test", function);
        let (query, body) = match path.rsplit('/').next().unwrap() {
            "gitlab" => continue,
            "differences" => ("?from=a&to=b", json!({})),
            "invoke-both" => ("", json!({"invocation": {}, "tags": ["a", "b"]})),
            "create" => ("", json!({"from": {"image": "registry.invalid/a:1"}})),
            "publish" => ("", json!({"type": "t"})),
            "change" => ("", json!({"version": "", "edit": "delete"})),
            _ => ("", json!({})),
        };
        let reply =
            mia.request(method, &format!("{path}{query}")).json(&body).send().await.unwrap();
        assert_contains(
            format!("{path}: {}", reply.text().await.unwrap()),
            "is not part of the environment test",
        );
    }
    let key = format!("{}/{}", function.namespace, function.name);
    let sparklines =
        mia.get::<Value>(&format!("/environments/test/sparklines?functions={key}")).await;
    assert!(!format!("{sparklines:?}").contains(&function.name), "{sparklines:?}");
}

async fn assert_no_subscription_reaches(mia: &Visitor, function: &Deployed<'_>) {
    let (mut stream, _) = mia.connect().await.unwrap();
    let environment = "test".to_owned();
    let function: FunctionKey =
        format!("{}/{}", function.namespace, function.name).parse().unwrap();
    let logs = Topic::Logs {
        environment: environment.clone(),
        function: function.clone(),
        selection: Default::default(),
    };
    for topic in [logs, Topic::Function { environment, function }] {
        let update = stream.subscribe(1, topic).await;
        assert!(matches!(update, TopicUpdate::Failed(error) if error.kind == ErrorKind::Forbidden));
    }
}

#[tokio::test]
async fn a_project_reaches_only_its_own_namespaces() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let mia = replica.sign_in("mia").await;
    assert_eq!(mia.function_names().await, ["hello", "checkout"]);

    // The credential is the administrator's, so only the gateway stands in the way. The protected
    // namespace is not reached through the other environment either.
    for function in [&world.ledger, &world.checkout] {
        assert_no_route_reaches(&mia, function).await;
        assert_no_subscription_reaches(&mia, function).await;
    }
    assert!(world.ingress.received().is_empty());
}

#[tokio::test]
async fn a_stranger_cannot_tell_whether_a_project_exists() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let mia = replica.sign_in("mia").await;
    for visitor in
        [replica.anonymous(), mia, replica.script("mia", "api"), replica.script_with_token("guess")]
    {
        let refusal = async |project| {
            visitor.in_project(project).get::<Value>("/functions").await.unwrap_err()
        };
        assert_eq!(refusal(BANK).await, refusal("/no/such/-").await);
        let stream_refusal =
            async |project| visitor.in_project(project).connect().await.err().unwrap();
        assert_eq!(stream_refusal(BANK).await, stream_refusal("/no/such/-").await);
    }
}

/// Returns the origin of another host of the same site, whose requests also carry the cookie.
fn sibling_origin(visitor: &Visitor) -> String {
    visitor.origin.replace("localhost", "hello.localhost")
}

#[tokio::test]
async fn a_cookie_allows_a_write_only_from_the_gateways_own_page() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let mia = replica.sign_in("mia").await;
    let sibling = sibling_origin(&mia);
    for (route, _) in
        TABLE.iter().filter(|(route, _)| route.starts_with("POST") && !route.contains("hooks"))
    {
        let (method, path) = filled_in(route, "test", &world.hello);
        let bare = || mia.bare(method.clone(), &path).json(&json!({}));
        for (forged, status) in [
            (bare(), 403),
            (bare().bearer_auth("anything"), 403),
            (bare().header("origin", &mia.origin), 403),
            (bare().header(WRITE_HEADER, "1"), 403),
            (bare().header(WRITE_HEADER, "1").header("origin", &sibling), 403),
            (
                mia.request(method.clone(), &path).header("content-type", "text/plain").body("{}"),
                415,
            ),
            (mia.request(Method::GET, &path), 405),
        ] {
            let reply = forged.send().await.unwrap();
            assert_eq!(reply.status(), status, "{path}");
            assert!(
                !reply.headers().keys().any(|name| name.as_str().starts_with("access-control-")),
                "{path}"
            );
        }
    }
    assert!(world.ingress.received().is_empty());
}

#[tokio::test]
async fn a_cookie_opens_a_stream_only_from_the_gateways_own_page() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let mia = replica.sign_in("mia").await;
    assert_eq!(mia.upgrade(Some(&sibling_origin(&mia))).await.err(), Some(403));

    let without_origin = mia.upgrade(None).await.unwrap();
    let refusal = without_origin.greet("personal-MARKER").await.err().unwrap();
    assert_eq!(refusal.kind, ErrorKind::Unauthenticated);
}

#[tokio::test]
async fn a_forwarded_host_does_not_make_up_for_a_wrong_one() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let by_address =
        http_client().build().unwrap().get(format!("http://127.0.0.1:{}{BASE}/", replica.port));
    assert_eq!(
        by_address.header("x-forwarded-host", "localhost").send().await.unwrap().status(),
        403
    );
}

#[tokio::test]
async fn a_function_gets_nothing_of_the_callers_session() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let mia = replica.sign_in("mia").await;
    mia.post(&world.hello.route("/invoke"), json!({})).await.unwrap();
    let headers = world.ingress.last().headers;
    for name in ["cookie", "authorization", "origin", WRITE_HEADER] {
        assert!(!headers.contains_key(name), "{name}");
    }
}
