//! A function that misbehaves ends its own call, with what it sent, and nothing else.

use funcboard_api::{Cut, ErrorKind, Payload};
use funcboard_tests::{
    api_server::ApiServer, function_server::FunctionServer, gateway::Home, wire::Wire, *,
};
use serde_json::json;

#[tokio::test]
async fn a_call_that_gets_no_whole_reply_ends_without_affecting_the_others() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let namespace = server.namespace().await;
    let wire = Wire::to(&ingress.url()).await;
    let short_timeout = server.deploy(&namespace, "short-timeout").await;
    let long_timeout = server.deploy(&namespace, "long-timeout").await;
    server.patch(&short_timeout.revision_path(1), json!({"spec": {"timeoutSeconds": 1}})).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let gateway =
        home.serve(&["-n", &namespace, "--ingress", &format!("http://{}", wire.address)]).await;
    let short_timeout = short_timeout.route("");
    let long_timeout = long_timeout.route("");
    let call = async |function, path| gateway.invoke(function, json!({"path": path})).await;

    // The calls with the long timeout are still under way when the others have timed out, and end
    // only when their connections are reset.
    let timing_out = async {
        let (hung, endless) =
            tokio::join!(call(&short_timeout, "/hang"), call(&short_timeout, "/dripping"));
        eventually(async || equals(ingress.received().len(), 4)).await;
        assert_eq!(gateway.list().await.functions.len(), 2);
        wire.cut();
        (hung.unwrap_err(), endless.unwrap())
    };
    let ((hung, endless), unanswered, broken) =
        tokio::join!(timing_out, call(&long_timeout, "/hang"), call(&long_timeout, "/stalling"));
    assert_eq!(hung.kind, ErrorKind::Timeout);
    assert_eq!(endless.cut, Some(Cut::Time));
    assert!(matches!(endless.body, Payload::Text(text) if text.starts_with("drip drip ")));
    assert_contains(
        unanswered.unwrap_err(),
        "connection reset by peer. The function may have received the request",
    );
    let broken = broken.unwrap();
    assert_eq!(broken.cut, Some(Cut::Broken));
    assert_eq!(broken.body, Payload::Text("begun".into()));

    wire.mend();
    assert_eq!(call(&long_timeout, "/").await.unwrap().status, 200);
    assert_eq!(ingress.received().len(), 5, "nothing is sent again");
}

#[tokio::test]
async fn a_burst_of_calls_ends_when_the_right_to_invoke_is_withdrawn() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let user = server.user();
    server.let_view(&user.name, &function.namespace).await;
    let binding = server
        .grant(&user.name, &function.namespace, "serving.knative.dev", &["services"], &["invoke"])
        .await;
    let home = Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), None));
    let gateway = home.serve(&["--ingress", &ingress.url()]).await;
    let call = async || {
        gateway.invoke(&function.route(""), json!({})).await.map(drop).map_err(|error| error.kind)
    };
    for _ in 0..5 {
        assert_eq!(call().await, Ok(()));
    }
    server.delete(&binding).await;
    eventually(async || equals(call().await, Err(ErrorKind::Forbidden))).await;
}
