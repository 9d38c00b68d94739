//! Real requests and replies. Between them, these tests and the team's have every route succeed.

use funcboard_tests::{api_server::ApiServer, gateway::Home, knative::Deployed};
use reqwest::Method;
use serde_json::{Value, json};

use super::checker::Checker;
use crate::{fixture::Fixture, operate::builds::PageBuild, setup::release::Release};

const ENVIRONMENT: &str = "/environments/test";

/// One checker must see every route succeed, so the steps are one test.
#[tokio::test]
async fn each_route_of_a_personal_gateway_answers_as_described() {
    let fixture = Fixture::new("hello").await;
    tag_two_revisions(&fixture.function).await;
    let mut checker = Checker::new().await;
    check_invocations_and_a_creation(&mut checker, &fixture).await;
    check_changes_and_the_webhook(&mut checker, &fixture).await;
    check_a_build(&mut checker, &fixture).await;
    check_the_reads_of_a_function(&mut checker, &fixture).await;
    check_the_other_reads(&mut checker, &fixture).await;
    checker.assert_covered(|path| !is_covered_by_another_test(path));
}

fn is_covered_by_another_test(path: &str) -> bool {
    is_of_setup(path)
        || path.starts_with("/auth/")
        || ["/namespaces", "/stream", "/publish"].iter().any(|end| path.ends_with(end))
}

async fn tag_two_revisions(function: &Deployed<'_>) {
    function.add_revision(2).await;
    let target = |revision: &str, percent: u32, tag: &str| {
        let url = format!("http://{tag}-{}", function.host());
        json!({"revisionName": revision, "percent": percent, "tag": tag, "url": url})
    };
    function
        .set_status(
            json!({"traffic": [target("hello-00001", 100, "a"), target("hello-00002", 0, "b")]}),
        )
        .await;
}

/// It creates the function `hello-copy`, which a later step reads.
async fn check_invocations_and_a_creation(checker: &mut Checker, fixture: &Fixture) {
    let Fixture { gateway, function, .. } = fixture;
    let post = |route: &str, body: Value| gateway.request(Method::POST, route).json(&body);
    let invocation =
        json!({"method": "POST", "headers": [["X-Trace", "7"]], "body": {"text": "a"}});
    for (action, body) in [
        ("/invoke", invocation.clone()),
        ("/curl", invocation.clone()),
        ("/invoke-both", json!({"invocation": invocation, "tags": ["a", "b"]})),
        ("-copy/create", json!({"from": {"code": {"language": "node", "code": "a"}}})),
    ] {
        checker.succeeds(post(&function.route(action), body)).await;
    }
}

async fn check_changes_and_the_webhook(checker: &mut Checker, fixture: &Fixture) {
    let Fixture { gateway, function, .. } = fixture;
    let post = |route: &str, body: Value| gateway.request(Method::POST, route).json(&body);
    let mut changed = Value::Null;
    for edit in [json!({"add_trigger": {"schedule": {"cron": "0 9 * * *"}}}), json!({"hook": true})]
    {
        let change = json!({"version": fixture.definition().await.version, "edit": edit});
        changed = checker.succeeds(post(&function.route("/change"), change)).await;
    }
    let hook = gateway
        .anonymous(Method::POST, &function.route("/hooks/gitlab"))
        .json(&json!({"object_kind": "push"}));
    checker.succeeds(hook.header("x-gitlab-token", changed["token"].as_str().unwrap())).await;
}

async fn check_a_build(checker: &mut Checker, fixture: &Fixture) {
    let Fixture { gateway, function, .. } = fixture;
    let get = |route: &str| gateway.request(Method::GET, route);
    let post = |route: &str, body: Value| gateway.request(Method::POST, route).json(&body);
    let build = PageBuild::start(fixture.server, gateway, &function.namespace).await;
    build.have_its_last_step_refused(gateway).await;
    checker.succeeds(get(&build.route("/build"))).await;
    build.free_the_name().await;
    checker.succeeds(post(&build.route("/build/finish"), json!({}))).await;
}

async fn check_the_reads_of_a_function(checker: &mut Checker, fixture: &Fixture) {
    let Fixture { gateway, function, .. } = fixture;
    let get = |route: &str| gateway.request(Method::GET, route);
    for action in [
        "",
        "/metrics?range=5m&by_revision=true",
        "/metrics?from=1000&to=2000",
        "/logs?range=1h&level=warn",
        "/errors",
        "/comparison",
        "/definition",
        "-copy/definition",
        "-copy/export",
        "/differences?from=hello-00001&to=hello-00002",
        "/triggers",
        "/deliveries?range=5m",
        "/build",
    ] {
        checker.succeeds(get(&function.route(action))).await;
    }
}

async fn check_the_other_reads(checker: &mut Checker, fixture: &Fixture) {
    let Fixture { gateway, function, .. } = fixture;
    let get = |route: &str| gateway.request(Method::GET, route);
    let namespace = &function.namespace;
    let objects = format!("kubernetes/namespaces/{namespace}/services");
    let sparklines = format!("sparklines?functions={namespace}/hello");
    for route in [
        "triggers",
        "deliveries",
        "usage?range=5m",
        &sparklines,
        &objects,
        &format!("{objects}/hello"),
    ] {
        checker.succeeds(get(&format!("{ENVIRONMENT}/{route}"))).await;
    }
    for route in ["/functions", "/events"] {
        checker.succeeds(get(route)).await;
    }
    for probe in ["healthz", "readyz"] {
        checker.succeeds(gateway.client.get(format!("{}/{probe}", gateway.address))).await;
    }
}

fn is_of_setup(path: &str) -> bool {
    path.contains("/installation") || path.ends_with("/doctor")
}

#[tokio::test]
async fn the_doctor_and_the_installer_answer_as_described() {
    let server = ApiServer::start().await;
    let release = Release::serve().await;
    let gateway = release.home(&server.admin_kubeconfig()).serve(&[]).await;
    let request = |method, route: &str| gateway.request(method, &format!("{ENVIRONMENT}/{route}"));
    let mut checker = Checker::new().await;

    let plan = checker.succeeds(request(Method::POST, "installation/plan").json(&json!({}))).await;
    let approval = json!({"fingerprint": plan["fingerprint"]});
    checker.succeeds(request(Method::POST, "installation/apply").json(&approval)).await;
    checker.succeeds(request(Method::GET, "installation")).await;
    checker.succeeds(request(Method::GET, "doctor")).await;
    checker.assert_covered(is_of_setup);
}

#[tokio::test]
async fn a_user_with_few_rights_is_answered_as_described() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let user = server.user();
    server.let_view(&user.name, &namespace).await;
    let gateway = Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), None))
        .serve(&[])
        .await;
    let mut checker = Checker::new().await;

    checker.succeeds(gateway.request(Method::GET, "/functions")).await;
    let naming = gateway.request(Method::POST, &format!("{ENVIRONMENT}/namespaces"));
    checker.succeeds(naming.json(&json!({"namespace": namespace}))).await;
    checker.assert_covered(|path| path.ends_with("/namespaces"));
}

/// The functions of the example are in every state, and have charts.
#[tokio::test]
async fn the_examples_functions_are_answered_as_described() {
    let gateway = Home::empty().serve(&["--local"]).await;
    let mut checker = Checker::new().await;
    let list = checker.succeeds(gateway.request(Method::GET, "/functions")).await;
    let functions = list["functions"].as_array().unwrap();
    assert!(!functions.is_empty());
    for function in functions {
        let [environment, namespace, name] =
            ["environment", "namespace", "name"].map(|key| function[key].as_str().unwrap());
        for action in ["", "/metrics", "/comparison", "/definition", "/triggers", "/deliveries"] {
            let route = format!(
                "/environments/{environment}/namespaces/{namespace}/functions/{name}{action}"
            );
            checker.succeeds(gateway.request(Method::GET, &route)).await;
        }
    }
}

#[tokio::test]
async fn publishing_an_event_is_answered_as_described() {
    let gateway = Home::empty().serve(&["--local"]).await;
    let mut checker = Checker::new().await;
    let route = "/environments/production/namespaces/production/brokers/default/publish";
    let event =
        json!({"type": "shop.order.paid", "attributes": {"subject": "7"}, "data": {"text": "{}"}});
    // The broker takes a moment to become ready.
    funcboard_tests::eventually(async || {
        gateway.post::<Value>(route, event.clone()).await.map_err(|error| error.message)
    })
    .await;
    checker.succeeds(gateway.request(Method::POST, route).json(&event)).await;
}

#[tokio::test]
async fn refusals_are_as_described() {
    let fixture = Fixture::new("hello").await;
    let Fixture { gateway, function, .. } = &fixture;
    let post = |action: &str| gateway.request(Method::POST, &function.route(action));
    let version = fixture.definition().await.version;
    let bad_value =
        json!({"version": version, "edit": {"settings": {"values": {"max_scale": "many"}}}});
    let mut checker = Checker::new().await;

    for (status, request) in [
        (400, post("/change").json(&bad_value)),
        (401, gateway.anonymous(Method::GET, "/functions")),
        (404, gateway.request(Method::GET, &function.route("-missing"))),
        (409, post("/create").json(&json!({"from": {"image": "r.invalid/a"}}))),
        (415, post("/invoke").body("{}")),
    ] {
        checker.is_refused(status, request).await;
    }
}

#[tokio::test]
async fn a_refusal_has_a_reason_and_the_id_of_its_field() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&[]).await;
    for (route, reason, id) in [
        (function.route("/create"), "already_exists", "name"),
        (server.function("nowhere", "hello").route("/create"), "namespace_not_found", "namespace"),
    ] {
        let request =
            gateway.request(Method::POST, &route).json(&json!({"from": {"image": "r.invalid/a"}}));
        let error: Value = request.send().await.unwrap().json().await.unwrap();
        assert_eq!(error["reason"], reason);
        assert_eq!(error["fields"][0]["id"], id);
    }
}

#[tokio::test]
async fn a_real_reply_no_longer_fits_once_it_is_spoilt() {
    let fixture = Fixture::new("hello").await;
    let mut checker = Checker::new().await;
    let list = checker.succeeds(fixture.gateway.request(Method::GET, "/functions")).await;
    let keys = [
        "paths",
        "/api/v1/functions",
        "get",
        "responses",
        "200",
        "content",
        "application/json",
        "schema",
    ];
    for (pointer, wrong) in [
        ("/functions/0/status", json!("ready")),
        ("/functions/0/pods/ready", json!("1")),
        ("/functions/0/cause", json!(null)),
        ("/environments/0", json!({})),
    ] {
        let mut spoilt = list.clone();
        *spoilt.pointer_mut(pointer).unwrap() = wrong;
        assert!(checker.document.check(&keys, &spoilt).is_err(), "{pointer}");
    }
}
