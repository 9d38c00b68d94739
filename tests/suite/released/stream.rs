//! The stream's messages, in both directions.

use std::time::Duration;

use funcboard_tests::{
    api_server::ApiServer,
    gateway::{Gateway, Home},
    kubelet::Kubelet,
};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};

use super::{Outline, serve};

struct UntypedSocket(WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>);

impl UntypedSocket {
    async fn greet(gateway: &Gateway, token: &str) -> Self {
        let mut socket =
            Self(tokio_tungstenite::connect_async(gateway.stream_address()).await.unwrap().0);
        socket.send(json!({"type": "hello", "token": token})).await;
        socket
    }

    async fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).await.unwrap();
    }

    /// The next message that passes the test.
    async fn until(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let mut passed_over = Vec::new();
        let reading = async {
            while let Some(Ok(Message::Text(text))) = self.0.next().await {
                let message = serde_json::from_str(&text).unwrap();
                if is_wanted(&message) {
                    return Some(message);
                }
                passed_over.push(text.to_string());
            }
            None
        };
        let found = tokio::time::timeout(Duration::from_secs(45), reading).await;
        let Ok(Some(message)) = found else {
            panic!("the message is not among:\n{}", passed_over.join("\n"));
        };
        message
    }

    /// The next update that has something at this JSON pointer.
    async fn update_with(&mut self, pointer: &str) -> Value {
        let is_there = |found: &Value| !found.is_null();
        self.until(|message| message["update"]["update"].pointer(pointer).is_some_and(is_there))
            .await
    }
}

#[tokio::test]
async fn the_stream_takes_and_gives_the_same_messages() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let function = server.deploy(&namespace, "streamed").await;
    Kubelet::shared().await.write("streamed-00001-deployment-abc-a", "user-container", "a line");
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let defined =
        "  a:\n    image: registry.invalid/a\n    description: A\n  b:\n    timeout: never\n";
    home.write("serverless.yml", format!("service: shop\nfunctions:\n{defined}"));
    let gateway = serve(home, &["-n", &namespace]).await;

    let mut outline = Outline::default();
    let refusal = UntypedSocket::greet(&gateway, "wrong").await.until(|_| true).await;
    outline.add_shape("refused", &refusal);
    let mut socket = UntypedSocket::greet(&gateway, &gateway.token).await;
    outline.add_shape("welcome", &socket.until(|_| true).await);
    socket.send(json!({"type": "retry", "environment": "test"})).await;

    let key = format!("{namespace}/streamed");
    let selection =
        json!({"revision": "streamed-00001", "container": "user-container", "previous": false});
    for (name, topic, pointer) in [
        ("repository", json!("repository"), "/repository/problems/0"),
        ("failed", json!({"function": {"environment": "other", "function": key}}), "/failed"),
        (
            "function",
            json!({"function": {"environment": "test", "function": key}}),
            "/function/detail/revisions/0/pods/0",
        ),
        (
            "logs",
            json!({"logs": {"environment": "test", "function": key, "selection": selection}}),
            "/logs/lines/0",
        ),
    ] {
        socket.send(json!({"type": "subscribe", "id": 1, "topic": topic})).await;
        let mut update = socket.update_with(pointer).await;
        // A function's first updates come while it is still syncing, and so their words depend on
        // timing.
        while update["update"]["update"]["function"]["environment"]["state"] == "syncing" {
            update = socket.update_with(pointer).await;
        }
        outline.add_shape(name, &update);
        socket.send(json!({"type": "unsubscribe", "id": 1})).await;
    }

    socket.send(json!({"type": "subscribe", "id": 2, "topic": "list"})).await;
    socket
        .until(|message| message["update"]["update"]["rows"]["environment"]["state"] == "live")
        .await;
    server
        .patch(&function.path(), json!({"metadata": {"annotations": {"description": "Changed"}}}))
        .await;
    outline.add_shape("upsert", &socket.update_with("/rows/upserts/0").await);
    server.delete(&function.path()).await;
    outline.add_shape("removal", &socket.update_with("/rows/removals/0").await);
    outline.add_values("heartbeat", &socket.until(|message| message.get("update").is_none()).await);
    outline.assert_keeps("stream.txt");
}
