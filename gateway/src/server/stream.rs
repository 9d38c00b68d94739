//! The WebSocket. Subscriptions are pulled only as fast as the socket takes them, so nothing queues up here.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    response::Response,
};
use funcboard_api::{
    ClientMessage, Error, ErrorKind, HEARTBEAT_SECONDS, Result, ServerMessage, SubscriptionId, Topic, TopicUpdate,
};
use funcboard_cluster::feed::FunctionView;
use futures_util::{
    StreamExt,
    stream::{self, AbortHandle, BoxStream, SelectAll},
};
use tokio::time::{MissedTickBehavior, interval, timeout};

use super::{Gateway, access::unauthenticated, extract::Failure};

const HELLO_TIMEOUT: Duration = Duration::from_secs(5);
/// A reader that takes nothing for this long is dropped. It starts over when it reconnects.
const SEND_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_MESSAGE_BYTES: usize = 16 * 1024;
const MAX_SUBSCRIPTIONS: usize = 16;

pub async fn upgrade(
    State(gateway): State<Arc<Gateway>>,
    upgrade: Result<WebSocketUpgrade, axum::extract::ws::rejection::WebSocketUpgradeRejection>,
) -> Result<Response, Failure> {
    let upgrade =
        upgrade.map_err(|_| unauthenticated())?.max_message_size(MAX_MESSAGE_BYTES).max_frame_size(MAX_MESSAGE_BYTES);
    let place = gateway.sockets.enter()?;
    Ok(upgrade.read_buffer_size(MAX_MESSAGE_BYTES).on_upgrade(async move |mut socket| {
        converse(&gateway, &mut socket).await;
        let _ = timeout(Duration::from_secs(1), socket.send(Message::Close(None))).await;
        drop(place);
    }))
}

/// Returns when the socket should close.
async fn converse(gateway: &Gateway, socket: &mut WebSocket) -> Option<()> {
    match timeout(HELLO_TIMEOUT, receive(socket)).await.ok()?? {
        ClientMessage::Hello { token } if gateway.token.matches(&token) => {
            send(socket, &ServerMessage::Welcome(gateway.session.clone())).await?
        }
        _ => return send(socket, &ServerMessage::Refused(unauthenticated())).await,
    }
    let mut updates = SelectAll::new();
    let mut subscriptions: HashMap<SubscriptionId, AbortHandle> = HashMap::new();
    let mut heartbeat = interval(Duration::from_secs(HEARTBEAT_SECONDS));
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let message = tokio::select! {
            Some((id, update)) = updates.next() => { send(socket, &ServerMessage::Update { id, update }).await?; continue }
            _ = heartbeat.tick() => { send(socket, &ServerMessage::Heartbeat).await?; continue }
            message = receive(socket) => message?,
        };
        if let ClientMessage::Subscribe { id, .. } | ClientMessage::Unsubscribe { id } = &message {
            subscriptions.remove(id).inspect(AbortHandle::abort);
        }
        match message {
            ClientMessage::Subscribe { id, topic } => match subscribe(gateway, &topic, subscriptions.len()) {
                Ok(subscription) => {
                    let (subscription, handle) = stream::abortable(subscription.map(move |update| (id, update)));
                    updates.push(subscription.boxed());
                    subscriptions.insert(id, handle);
                }
                Err(error) => send(socket, &ServerMessage::Update { id, update: TopicUpdate::Failed(error) }).await?,
            },
            ClientMessage::Retry { environment } => {
                _ = gateway.cluster(&environment).map(|cluster| cluster.retry_now())
            }
            ClientMessage::Hello { .. } | ClientMessage::Unsubscribe { .. } => {}
        }
    }
}

fn subscribe(gateway: &Gateway, topic: &Topic, open: usize) -> Result<BoxStream<'static, TopicUpdate>> {
    if open >= MAX_SUBSCRIPTIONS {
        return Err(Error::new(
            ErrorKind::Busy,
            format!("A stream holds at most {MAX_SUBSCRIPTIONS} subscriptions."),
            "End one first.",
        ));
    }
    Ok(match topic {
        Topic::List => {
            let lists = gateway.clusters.iter().map(|cluster| {
                stream::unfold(cluster.subscribe_to_list(), async |mut list| {
                    Some((TopicUpdate::Rows(list.next().await), list))
                })
                .boxed()
            });
            stream::select_all(lists).boxed()
        }
        Topic::Repository => {
            let mut feed = gateway.repository.clone();
            let first = feed.borrow_and_update().clone();
            let later = stream::unfold(feed, async |mut feed| {
                feed.changed().await.ok()?;
                let repository = feed.borrow_and_update().clone();
                Some((repository, feed))
            });
            stream::iter([first]).chain(later).map(TopicUpdate::Repository).boxed()
        }
        Topic::Logs { environment, function, selection } => {
            let logs = gateway.cluster(environment)?.subscribe_to_logs(function, selection.clone())?;
            stream::unfold(logs, async |mut logs| Some((TopicUpdate::Logs(logs.next().await), logs))).boxed()
        }
        Topic::Function { environment, function } => {
            let subscription = gateway.cluster(environment)?.subscribe_to_function(function)?;
            let views =
                stream::unfold(subscription, async |mut subscription| Some((subscription.next().await, subscription)));
            views
                .map(|FunctionView { environment, detail }| TopicUpdate::Function {
                    environment: Box::new(environment),
                    detail,
                })
                .boxed()
        }
    })
}

/// `None` when the socket has closed, or the client has broken the protocol.
async fn receive(socket: &mut WebSocket) -> Option<ClientMessage> {
    loop {
        match socket.recv().await?.ok()? {
            Message::Text(text) => return serde_json::from_str(&text).ok(),
            Message::Ping(_) | Message::Pong(_) => {}
            Message::Binary(_) | Message::Close(_) => return None,
        }
    }
}

async fn send(socket: &mut WebSocket, message: &ServerMessage) -> Option<()> {
    timeout(SEND_TIMEOUT, socket.send(Message::text(serde_json::to_string(message).ok()?))).await.ok()?.ok()
}
