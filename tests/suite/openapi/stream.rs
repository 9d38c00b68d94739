//! Real messages of the stream, in both directions.

use std::{collections::BTreeSet, time::Duration};

use funcboard_tests::{
    api_server::ApiServer,
    gateway::{Gateway, Home},
    kubelet::Kubelet,
};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, tungstenite::Message};

use super::validator::Document;

const FROM_GATEWAY: [&str; 2] = ["$defs", "ServerMessage"];
const FROM_CLIENT: [&str; 2] = ["$defs", "ClientMessageInput"];

struct CheckedSocket {
    socket: WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>,
    schema: Document,
}

impl CheckedSocket {
    async fn greet(gateway: &Gateway) -> Self {
        let schema = Document::printed("stream").await;
        let (socket, _) = tokio_tungstenite::connect_async(gateway.stream_address()).await.unwrap();
        let mut socket = Self { socket, schema };
        socket.send(json!({"type": "hello", "token": gateway.token})).await;
        socket
    }

    async fn send(&mut self, message: Value) {
        self.schema.check(&FROM_CLIENT, &message).unwrap();
        self.socket.send(Message::text(message.to_string())).await.unwrap();
    }

    /// Checks each message, until one has had something at each of these JSON pointers. Returns the
    /// last.
    async fn until_seen(&mut self, pointers: &[&str]) -> Value {
        let mut awaited: BTreeSet<_> = pointers.iter().collect();
        let reading = async {
            loop {
                let text = self.socket.next().await.unwrap().unwrap().into_text().unwrap();
                let message: Value = serde_json::from_str(&text).unwrap();
                self.schema.check(&FROM_GATEWAY, &message).unwrap();
                awaited.retain(|pointer| message.pointer(pointer).is_none_or(Value::is_null));
                if awaited.is_empty() {
                    return message;
                }
            }
        };
        let last = tokio::time::timeout(Duration::from_secs(45), reading).await;
        last.unwrap_or_else(|_| panic!("no message had {awaited:?}"))
    }
}

/// Returns a gateway whose repository has a mistake, and its one function as `NAMESPACE/NAME`.
async fn serve() -> (Gateway, String) {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    server.deploy(&namespace, "described").await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    home.write(
        "serverless.yml",
        "service: shop\nfunctions:\n  a:\n    image: r.invalid/a\n  b:\n    timeout: never\n",
    );
    (home.serve(&["-n", &namespace]).await, format!("{namespace}/described"))
}

#[tokio::test]
async fn every_topics_messages_are_as_described() {
    Kubelet::shared().await.write("described-00001-deployment-abc-a", "user-container", "a line");
    let (gateway, function) = serve().await;
    let mut socket = CheckedSocket::greet(&gateway).await;
    let of_function = json!({"environment": "test", "function": function});
    let topics = [
        json!("list"),
        json!("repository"),
        json!({"function": of_function}),
        json!({"logs": of_function}),
        json!({"function": {"environment": "unknown", "function": function}}),
    ];
    for (id, topic) in topics.into_iter().enumerate() {
        socket.send(json!({"type": "subscribe", "id": id, "topic": topic})).await;
    }
    socket.send(json!({"type": "retry", "environment": "test"})).await;
    socket.send(json!({"type": "unsubscribe", "id": 9})).await;
    let expected = [
        "/welcome",
        "/update/update/rows/upserts/0",
        "/update/update/repository/problems/0",
        "/update/update/function/detail",
        "/update/update/logs/lines/0",
        "/update/update/failed",
    ];
    socket.until_seen(&expected).await;
}

#[tokio::test]
async fn a_message_that_does_not_fit_is_refused_with_the_reason() {
    let (gateway, _) = serve().await;
    let mut socket = CheckedSocket::greet(&gateway).await;
    let wrong = json!({"type": "subscribe", "id": 1, "topic": "lists"});
    assert!(socket.schema.check(&FROM_CLIENT, &wrong).is_err());
    socket.socket.send(Message::text(wrong.to_string())).await.unwrap();
    let refusal = socket.until_seen(&["/refused"]).await;
    funcboard_tests::assert_contains(&refusal["refused"]["message"], "unknown variant `lists`");
}

#[tokio::test]
async fn a_wrong_message_of_the_gateway_does_not_fit() {
    let mut schema = Document::printed("stream").await;
    assert_eq!(schema.check(&FROM_GATEWAY, &json!("heartbeat")), Ok(()));
    for wrong in [
        json!("pulse"),
        json!({"welcome": {}}),
        json!({"update": {"id": 1, "update": {"rows": []}}}),
    ] {
        assert!(schema.check(&FROM_GATEWAY, &wrong).is_err(), "{wrong}");
    }
}
