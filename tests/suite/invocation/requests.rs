//! Where an invocation goes, what it carries, and who may send it.

use funcboard_api::{ErrorKind, Reply, Way};
use funcboard_tests::{
    api_server::ApiServer,
    assert_contains,
    function_server::FunctionServer,
    gateway::{Gateway, Home},
    knative::Deployed,
};
use serde_json::json;

use crate::fixture::Fixture;

#[tokio::test]
async fn the_ingress_gets_only_what_was_typed_under_the_functions_host() {
    let fixture = Fixture::new("hello").await;
    let invocation = json!({
        "method": "put",
        "path": "//other.invalid/a b?c=d",
        "headers": [["Authorization", "Bearer typed"]],
        "body": {"text": "{}"},
    });
    let request = fixture.invocation_request(&invocation).header("cookie", "session=1");
    let reply: Reply = request.send().await.unwrap().json().await.unwrap();
    assert_eq!(reply.status, 200);
    assert_eq!(reply.route.way, Way::Ingress);
    assert_eq!(reply.cold_start, Some(false));

    let got = fixture.ingress.last();
    assert_eq!(got.method, "PUT");
    assert_eq!(got.path, "//other.invalid/a%20b?c=d");
    let mut headers: Vec<_> = got
        .headers
        .iter()
        .map(|(name, value)| format!("{name}: {}", value.to_str().unwrap()))
        .collect();
    headers.sort();
    let host = format!("host: {}", fixture.function.host());
    assert_eq!(
        headers,
        [
            "accept: */*",
            "authorization: Bearer typed",
            "content-length: 2",
            "content-type: application/json",
            &host
        ]
    );
}

/// The function is idle, and its one revision has the tag `canary`. Also returns the tag's host.
async fn idle_canary() -> (Fixture, String) {
    let fixture = Fixture::new("hello").await;
    let host = format!("canary-{}", fixture.function.host());
    let url = format!("http://{host}");
    let target =
        json!({"revisionName": "hello-00001", "percent": 100, "tag": "canary", "url": url});
    fixture.function.set_status(json!({"traffic": [target]})).await;
    fixture.function.scale_to_zero().await;
    (fixture, host)
}

#[tokio::test]
async fn a_tag_is_called_by_its_own_host() {
    let (fixture, host) = idle_canary().await;
    fixture.send_invocation(json!({"tag": "canary"})).await.unwrap();
    assert_eq!(fixture.ingress.last().headers["host"], host);
}

#[tokio::test]
async fn calling_an_idle_function_is_a_cold_start() {
    let (fixture, _) = idle_canary().await;
    let reply = fixture.send_invocation(json!({"tag": "canary"})).await.unwrap();
    assert_eq!(reply.cold_start, Some(true));
}

#[tokio::test]
async fn an_unknown_tag_is_refused_with_the_known_ones() {
    let (fixture, _) = idle_canary().await;
    let error = fixture.send_invocation(json!({"tag": "blue"})).await.unwrap_err();
    assert_contains(error, "Its tags are: canary");
}

#[tokio::test]
async fn a_forged_host_header_reaches_nothing() {
    let fixture = Fixture::new("hello").await;
    let invocation = json!({"headers": [["HOST", "ledger.bank.invalid"]]});
    assert_eq!(fixture.send_invocation(invocation).await.unwrap_err().kind, ErrorKind::Invalid);
    assert!(fixture.ingress.received().is_empty());
}

#[tokio::test]
async fn a_forged_url_reaches_nothing() {
    let fixture = Fixture::new("hello").await;
    for (url, kind) in [
        ("http://ledger.bank.functions.invalid", ErrorKind::Forbidden),
        ("ftp://hello.functions.invalid", ErrorKind::Invalid),
    ] {
        fixture.function.set_status(json!({"url": url})).await;
        assert_eq!(fixture.send_invocation(json!({})).await.unwrap_err().kind, kind, "{url}");
    }
    assert!(fixture.ingress.received().is_empty());
}

/// Deploys a function, and starts a gateway with these flags.
async fn function_and_gateway(flags: &[&str]) -> (Deployed<'static>, Gateway) {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    (function, Home::with_kubeconfig(&server.admin_kubeconfig()).serve(flags).await)
}

#[tokio::test]
async fn with_no_ingress_a_url_is_called_directly() {
    let direct = FunctionServer::start().await;
    let (function, gateway) = function_and_gateway(&[]).await;
    let url = format!("http://localhost:{}/ignored", direct.address.port());
    function.set_status(json!({"url": url})).await;
    let reply = gateway.invoke(&function.route(""), json!({"path": "/a"})).await.unwrap();
    assert_eq!(reply.route.way, Way::Direct);
    assert_eq!(direct.last().path, "/a");
    assert_eq!(direct.received().len(), 1);
}

#[tokio::test]
async fn with_no_ingress_a_cluster_local_function_is_refused_with_the_setting_to_make() {
    let (function, gateway) = function_and_gateway(&[]).await;
    function.make_private().await;
    assert_contains(
        gateway.invoke(&function.route(""), json!({})).await.unwrap_err(),
        "is cluster-local, and no Kourier, Istio or Contour ingress was found in the cluster. \
         Set internal_ingress",
    );
}

#[tokio::test]
async fn a_cluster_local_function_is_called_through_the_internal_ingress() {
    let public = FunctionServer::start().await;
    let internal = FunctionServer::start().await;
    let (function, gateway) =
        function_and_gateway(&["--ingress", &public.url(), "--internal-ingress", &internal.url()])
            .await;
    let host = function.make_private().await;
    gateway.invoke(&function.route(""), json!({})).await.unwrap();
    assert_eq!(internal.last().headers["host"], host);
    assert!(public.received().is_empty());
}

#[tokio::test]
async fn reading_a_function_is_not_enough_to_invoke_it() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let user = server.user();
    let gateway = Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), None))
        .serve(&["--ingress", &ingress.url()])
        .await;
    let send = async || gateway.invoke(&function.route(""), json!({})).await;
    assert_contains(send().await.unwrap_err(), "cannot get resource");
    server.let_view(&user.name, &function.namespace).await;
    assert_contains(send().await.unwrap_err(), "Ask for the verb invoke");
    assert!(ingress.received().is_empty());
    server
        .grant(&user.name, &function.namespace, "serving.knative.dev", &["services"], &["invoke"])
        .await;
    assert_eq!(send().await.unwrap().status, 200);
}
