//! A client of the gateway's WebSocket.

use funcboard_api::{ClientMessage, Error, ServerMessage, Session, Topic, TopicUpdate};
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{self, Message, client::IntoClientRequest},
};

use crate::patience;

pub struct Socket(WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>);

impl Socket {
    /// The error is the status with which the upgrade was refused.
    pub async fn open(address: &str, headers: &[(&'static str, &str)]) -> Result<Self, u16> {
        let mut request = address.into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        match tokio_tungstenite::connect_async(request).await {
            Ok((socket, _)) => Ok(Self(socket)),
            Err(tungstenite::Error::Http(reply)) => Err(reply.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub async fn greet(mut self, token: &str) -> Result<(Self, Session), Error> {
        self.send(ClientMessage::Hello { token: token.into() }).await;
        match self.receive().await {
            Some(ServerMessage::Welcome(session)) => Ok((self, session)),
            Some(ServerMessage::Refused(error)) => Err(error),
            other => panic!("{other:?}"),
        }
    }

    pub async fn send(&mut self, message: ClientMessage) {
        self.0.send(Message::text(serde_json::to_string(&message).unwrap())).await.unwrap();
    }

    /// Reads until `pick` returns a value for a message. Returns `None` if the socket closes first.
    pub async fn until<T>(
        &mut self,
        mut pick: impl FnMut(ServerMessage) -> Option<T>,
    ) -> Option<T> {
        let reading = async {
            loop {
                let Some(Ok(Message::Text(text))) = self.0.next().await else { return None };
                if let Some(picked) = pick(serde_json::from_str(&text).unwrap()) {
                    return Some(picked);
                }
            }
        };
        tokio::time::timeout(patience(), reading)
            .await
            .expect("the socket stayed open, and the message never came")
    }

    /// Greets the gateway and returns its answer, both without the product's own types.
    pub async fn greet_untyped(mut self) -> serde_json::Value {
        self.0.send(Message::text(r#"{"type": "hello", "token": ""}"#)).await.unwrap();
        let answer =
            tokio::time::timeout(patience(), self.0.next()).await.unwrap().unwrap().unwrap();
        serde_json::from_str(answer.to_text().unwrap()).unwrap()
    }

    /// Returns the next message that is not a heartbeat, or `None` once the socket has closed.
    pub async fn receive(&mut self) -> Option<ServerMessage> {
        self.until(|message| match message {
            ServerMessage::Heartbeat => None,
            message => Some(message),
        })
        .await
    }

    /// Returns the subscription's first update.
    pub async fn subscribe(&mut self, id: u32, topic: Topic) -> TopicUpdate {
        self.send(ClientMessage::Subscribe { id, topic }).await;
        let first = self.until(|message| match message {
            ServerMessage::Update { id: updated_id, update } if updated_id == id => Some(update),
            _ => None,
        });
        first.await.unwrap()
    }

    /// Waits until the socket closes, and returns the refusal that came before, if one did.
    pub async fn end(&mut self) -> Option<Error> {
        let mut refusal = None;
        // It picks no message, so the reading goes on until the socket closes.
        let keep_refusal = |message| {
            if let ServerMessage::Refused(error) = message {
                refusal = Some(error);
            }
            None::<()>
        };
        self.until(keep_refusal).await;
        refusal
    }
}
