//! How little the gateway passes between its caller and the cluster.

use funcboard_api::ErrorKind;
use funcboard_tests::{
    api_server::ApiServer, assert_contains, function_server::FunctionServer, gateway::Home, knative,
};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};

use super::{FUNCTION, gateway_with_spy};

const OBJECTS: &str = "/environments/test/kubernetes/namespaces";

#[tokio::test]
async fn a_bad_route_never_reaches_the_cluster() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    let refused = [
        (format!("{OBJECTS}/demo/secrets"), ErrorKind::Forbidden),
        (format!("{OBJECTS}/demo/configmaps/a"), ErrorKind::Forbidden),
        (format!("{OBJECTS}/kube-system/pods"), ErrorKind::Forbidden),
        (format!("{OBJECTS}/demo/pods/a/exec"), ErrorKind::NotFound),
        (format!("{OBJECTS}/demo/pods/a%2Fexec"), ErrorKind::Invalid),
        (format!("{OBJECTS}/demo/pods/..%2Fsecrets"), ErrorKind::Invalid),
        ("/environments/test/namespaces/Demo/functions/a/metrics".into(), ErrorKind::Invalid),
        ("/environments/test/namespaces/other/functions/a/metrics".into(), ErrorKind::Forbidden),
        ("/environments/test/namespaces/demo/functions/a%22%7D".into(), ErrorKind::Invalid),
        ("/environments/test/sparklines?functions=demo/a%7C.*".into(), ErrorKind::Invalid),
        (format!("{FUNCTION}/metrics?query=up"), ErrorKind::Invalid),
        (format!("{FUNCTION}/metrics?range=10y"), ErrorKind::Invalid),
        (
            format!("/environments/{}/kubernetes/namespaces/demo/pods", spy.address),
            ErrorKind::NotFound,
        ),
    ];
    for (route, kind) in refused {
        let outcome = gateway.get::<Value>(&route).await;
        assert_eq!(outcome.map_err(|error| error.kind), Err(kind), "{route}");
    }
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn an_invocation_cannot_say_how_to_connect() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    for field in ["url", "server", "kubeconfig", "exec", "ingress", "insecure_skip_tls_verify"] {
        let error = gateway.invoke(FUNCTION, json!({field: spy.url()})).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Invalid, "{field}");
    }
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn an_object_cannot_be_deleted_through_the_route_that_reads_it() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    let write =
        gateway.request(Method::DELETE, &format!("{OBJECTS}/demo/pods/a")).send().await.unwrap();
    assert_eq!(write.status(), StatusCode::METHOD_NOT_ALLOWED);
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn nothing_of_the_callers_request_goes_upstream() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    let mut request = gateway
        .request(Method::GET, "/environments/test/kubernetes/namespaces/demo/pods/a?watch=true");
    for name in [
        "Impersonate-User",
        "impersonate_group",
        "X-Forwarded-For",
        "X_Remote_User",
        "Forwarded",
        "Cookie",
    ] {
        request = request.header(name, "planted");
    }
    assert!(request.send().await.unwrap().status().is_success());
    let upstream = spy.last();
    assert_eq!(upstream.path, "/api/v1/namespaces/demo/pods/a");
    let headers = format!("{:?}", upstream.headers);
    assert!(!headers.contains("planted"), "{headers}");
    assert!(!headers.contains(&gateway.token), "{headers}");
}

#[tokio::test]
async fn read_only_mode_sends_nothing() {
    let (gateway, spy) = gateway_with_spy(&["--read-only"]).await;
    for (route, body) in [
        (format!("{FUNCTION}/invoke"), json!({})),
        (format!("{FUNCTION}/invoke-both"), json!({"invocation": {}, "tags": ["a", "b"]})),
        (format!("{FUNCTION}/create"), json!({"from": {"image": "registry.invalid/a:1"}})),
        (format!("{FUNCTION}/change"), json!({"version": "1", "edit": "delete"})),
        ("/environments/test/installation/apply".into(), json!({})),
    ] {
        let error = gateway.post::<Value>(&route, body).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::ReadOnly, "{route}");
    }
    assert!(spy.received().is_empty());
}

/// Every token, secret and part of a request here has the word MARKER in it.
#[tokio::test]
async fn nothing_confidential_leaks_into_a_reply_or_the_log() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let secret = json!({"metadata": {"name": "hello"}, "stringData": {"key": "secret-MARKER"}});
    server.create(&knative::collection(&function.namespace, "secrets"), &secret).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig())
        .with_variable("FUNCBOARD_TOKEN", "gateway-MARKER")
        .with_variable("RUST_LOG", "trace");
    let gateway = home.serve(&["--ingress", &ingress.url()]).await;

    let mut replies = String::new();
    let secrets =
        format!("/environments/test/kubernetes/namespaces/{}/secrets/hello", function.namespace);
    for route in ["/functions".into(), function.route(""), function.route("/metrics"), secrets] {
        replies += &format!("{:?}", gateway.get::<Value>(&route).await);
    }
    let marked = json!({
        "method": "POST",
        "path": "/?key=query-MARKER",
        "headers": [["x-key", "header-MARKER"]],
        "body": {"text": "body-MARKER"},
    });
    replies += &format!("{:?}", gateway.invoke(&function.route(""), marked).await.unwrap());
    assert!(!replies.contains("MARKER"), "{replies}");
    assert_contains(
        gateway.log(),
        &format!("function={}/hello outcome=\"200\"", function.namespace),
    );
    assert!(!gateway.log().contains("MARKER"), "{}", gateway.log());
}
