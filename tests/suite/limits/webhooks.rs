//! What a slow function, a lost connection and a stop do to the webhooks that have been accepted.

use std::process::Command;

use funcboard_tests::{
    api_server::ApiServer,
    contains, eventually,
    function_server::FunctionServer,
    gateway::{Gateway, Home},
    knative::Deployed,
    process::{free_port, run},
    wire::Wire,
};
use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use super::read_start;

/// The route and the token of a function's webhook.
struct Webhook {
    route: String,
    token: String,
}

impl Webhook {
    async fn enable(gateway: &Gateway, function: &Deployed<'_>) -> Self {
        let definition: Value = gateway.get(&function.route("/definition")).await.unwrap();
        let change = json!({"version": definition["version"], "edit": {"hook": true}});
        let done: Value = gateway.post(&function.route("/change"), change).await.unwrap();
        Self {
            route: function.route("/hooks/gitlab"),
            token: done["token"].as_str().unwrap().to_owned(),
        }
    }

    async fn send(&self, gateway: &Gateway) -> u16 {
        let request =
            gateway.anonymous(Method::POST, &self.route).header("x-gitlab-token", &self.token);
        request.json(&json!({"object_kind": "push"})).send().await.unwrap().status().as_u16()
    }
}

/// A gateway whose ingress is at this port, and the webhook of its function `shop`.
async fn gateway_with_webhook(port: u16) -> (Gateway, Webhook) {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "shop").await;
    let ingress = format!("http://127.0.0.1:{port}");
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["--ingress", &ingress]).await;
    let webhook = Webhook::enable(&gateway, &function).await;
    (gateway, webhook)
}

async fn silent_ingress() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[tokio::test]
async fn a_slow_functions_webhooks_leave_room_for_another_functions() {
    let server = ApiServer::shared().await;
    let (_ingress, port) = silent_ingress().await;
    let (gateway, slow) = gateway_with_webhook(port).await;
    let other =
        Webhook::enable(&gateway, &server.deploy(&server.namespace().await, "shop").await).await;
    let statuses = join_all((0..100).map(|_| slow.send(&gateway))).await;
    let count = |status| statuses.iter().filter(|found| **found == status).count();
    assert_eq!(count(202), 64);
    assert_eq!(count(429), 36);
    assert_eq!(other.send(&gateway).await, 202);
}

#[tokio::test]
async fn an_accepted_webhook_outlasts_a_cut_to_the_api_server() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "shop").await;
    let wire = Wire::to(&server.url).await;
    let ingress = FunctionServer::start().await;
    let mut kubeconfig = server.admin_kubeconfig();
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(format!("https://{}", wire.address));
    let gateway = Home::with_kubeconfig(&kubeconfig).serve(&["--ingress", &ingress.url()]).await;
    let Webhook { route, token } = Webhook::enable(&gateway, &function).await;

    // The gateway asks for the body once it has checked the token, so the cut falls between that
    // and the call.
    let host = gateway.address.trim_start_matches("http://");
    let body = r#"{"object_kind": "push"}"#;
    let mut hook = TcpStream::connect(host).await.unwrap();
    let head = format!(
        "POST /api/v1{route} HTTP/1.1\r\nHost: {host}\r\nX-Gitlab-Token: {token}\r\nExpect: 100-continue\r\n\
         Content-Length: {}\r\n\r\n",
        body.len()
    );
    hook.write_all(head.as_bytes()).await.unwrap();
    hook.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();
    wire.cut();
    hook.write_all(body.as_bytes()).await.unwrap();
    assert_eq!(read_start(&mut hook).await, "HTTP/1.1 202");
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    assert!(ingress.received().is_empty());
    wire.mend();
    eventually(async || contains(gateway.log(), "outcome=\"200\"")).await;
    assert_eq!(ingress.received().len(), 1);
}

#[tokio::test]
async fn a_webhook_is_tried_again_only_until_it_may_have_arrived() {
    let port = free_port();
    let (gateway, webhook) = gateway_with_webhook(port).await;
    assert_eq!(webhook.send(&gateway).await, 202);
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    assert!(!gateway.log().contains("webhook who="), "it gave up at the refused connection");

    let ingress = TcpListener::bind(("127.0.0.1", port)).await.unwrap();
    let (mut call, _) = ingress.accept().await.unwrap();
    assert!(read_start(&mut call).await.starts_with("POST / "));
    drop(call);
    eventually(async || contains(gateway.log(), "outcome=\"Upstream\"")).await;
}

/// Stops a gateway while a webhook's call is under way, and returns that call.
async fn stopped_during_a_call() -> (Gateway, TcpStream) {
    let (ingress, port) = silent_ingress().await;
    let (gateway, webhook) = gateway_with_webhook(port).await;
    assert_eq!(webhook.send(&gateway).await, 202);
    let (call, _) = ingress.accept().await.unwrap();
    terminate(&gateway);
    eventually(async || contains(gateway.log(), "Waiting for the calls under way")).await;
    (gateway, call)
}

fn terminate(gateway: &Gateway) {
    run(Command::new("sh").args(["-c", &format!("kill -TERM {}", gateway.process_id())]));
}

#[tokio::test]
async fn a_stop_waits_for_a_call_under_way() {
    let (gateway, mut call) = stopped_during_a_call().await;
    call.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    eventually(async || contains(gateway.log(), "outcome=\"204\"")).await;
}

#[tokio::test]
async fn a_second_signal_stops_at_once() {
    let (gateway, _call) = stopped_during_a_call().await;
    terminate(&gateway);
    let log = eventually(async || contains(gateway.log(), "outcome=\"cancelled\"")).await;
    assert!(!log.contains("cut off"), "it waited out the grace period");
}
