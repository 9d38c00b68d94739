//! The WebSocket's protocol.

use std::sync::Arc;

use funcboard_api::{ClientMessage, RowChanges, ServerMessage, SyncState, Topic, TopicUpdate};
use funcboard_tests::{
    api_server::ApiServer,
    equals, eventually,
    gateway::{Gateway, Home},
    knative::Deployed,
    socket::Socket,
};
use serde_json::json;

const LIST_ID: u32 = 7;
const FAILING_ID: u32 = 8;

/// A socket that has been welcomed by a gateway with two functions.
struct Client {
    server: &'static ApiServer,
    first: Deployed<'static>,
    second: Deployed<'static>,
    gateway: Gateway,
    socket: Socket,
}

impl Client {
    async fn connect() -> Self {
        let server = ApiServer::shared().await;
        let namespace = server.namespace().await;
        let first = server.deploy(&namespace, "first").await;
        let second = server.deploy(&namespace, "second").await;
        let gateway =
            Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &namespace]).await;
        let (socket, session) = gateway.connect().await.greet(&gateway.token).await.unwrap();
        assert_eq!(session.environments, ["test"]);
        Self { server, first, second, gateway, socket }
    }

    /// Subscribes to the list, and reads until the whole of it has come.
    async fn with_live_list() -> Self {
        let mut client = Self::connect().await;
        client.subscribe_to_list().await;
        while client.next_rows().await.environment.state != SyncState::Live {}
        client
    }

    /// Returns the first update.
    async fn subscribe_to_list(&mut self) -> Arc<RowChanges> {
        self.socket.send(ClientMessage::Subscribe { id: LIST_ID, topic: Topic::List }).await;
        self.next_rows().await
    }

    async fn next_rows(&mut self) -> Arc<RowChanges> {
        match self.socket.receive().await {
            Some(ServerMessage::Update { id: LIST_ID, update: TopicUpdate::Rows(changes) }) => {
                changes
            }
            other => panic!("expected rows, got {other:?}"),
        }
    }

    /// Subscribes to a function of an unknown environment, which the gateway refuses at once.
    async fn send_failing_subscription(&mut self) {
        let topic =
            Topic::Function { environment: "other".into(), function: "a/b".parse().unwrap() };
        self.socket.send(ClientMessage::Subscribe { id: FAILING_ID, topic }).await;
    }
}

#[tokio::test]
async fn a_subscription_to_the_list_begins_with_a_reset() {
    let mut client = Client::connect().await;
    assert!(client.subscribe_to_list().await.reset);
}

#[tokio::test]
async fn a_subscription_gets_only_what_changed_until_it_is_ended() {
    let mut client = Client::with_live_list().await;
    let server = client.server;

    // A change that no row shows is not sent.
    let unseen = json!({"metadata": {"annotations": {"unseen": "by any row"}}});
    server.patch(&client.first.path(), unseen).await;
    let described = json!({"metadata": {"annotations": {"description": "new"}}});
    server.patch(&client.second.path(), described).await;
    // The environment's notes may change meanwhile, which touches no row.
    let mut changes = client.next_rows().await;
    while changes.upserts.is_empty() {
        changes = client.next_rows().await;
    }
    let rows: Vec<_> =
        changes.upserts.iter().map(|row| (row.name.as_str(), row.summary())).collect();
    assert_eq!(rows, [("second", Some("new"))]);

    // A deletion is sent as a removal alone.
    server.delete(&client.first.path()).await;
    while changes.removals.is_empty() {
        changes = client.next_rows().await;
        assert_eq!(changes.upserts.len(), 0);
    }
    assert_eq!(changes.removals, [format!("{}/first", client.first.namespace).parse().unwrap()]);

    // The answer to a later request shows that the gateway has ended the subscription.
    client.socket.send(ClientMessage::Unsubscribe { id: LIST_ID }).await;
    client.send_failing_subscription().await;
    assert!(matches!(
        client.socket.receive().await,
        Some(ServerMessage::Update { id: FAILING_ID, update: TopicUpdate::Failed(_) })
    ));

    // The next message is then another such answer, and not the deletion that came before it.
    server.delete(&client.second.path()).await;
    eventually(async || equals(client.gateway.list().await.functions.len(), 0)).await;
    client.send_failing_subscription().await;
    assert!(matches!(
        client.socket.receive().await,
        Some(ServerMessage::Update { id: FAILING_ID, .. })
    ));
}
