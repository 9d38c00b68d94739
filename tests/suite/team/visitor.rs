//! A browser's part, played over plain HTTP straight to a replica, as a proxy would pass it on.

use std::collections::BTreeMap;

use funcboard_api::{ClientMessage, Error, ServerMessage, Session, Topic, TopicUpdate, WRITE_HEADER};
use funcboard_tests::http_client;
use futures_util::{SinkExt, StreamExt};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_tungstenite::{
    MaybeTlsStream, WebSocketStream,
    tungstenite::{self, Message, client::IntoClientRequest},
};
use url::Url;

use super::world::{BASE, Replica, SHOP};

#[derive(Clone)]
pub struct Visitor {
    port: u16,
    pub origin: String,
    pub cookies: BTreeMap<String, String>,
    project: &'static str,
}

fn keep_cookies(jar: &mut BTreeMap<String, String>, reply: &Response) {
    for line in reply.headers().get_all("set-cookie") {
        let (name, value) = line.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
        jar.insert(name.into(), value.into());
    }
    jar.retain(|_, value| !value.is_empty());
}

fn cookie_line(jar: &BTreeMap<String, String>) -> String {
    jar.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("; ")
}

pub fn location(reply: &Response) -> Url {
    let header = reply.headers().get("location").unwrap_or_else(|| panic!("no redirect: {reply:?}"));
    reply.url().join(header.to_str().unwrap()).unwrap()
}

impl Replica {
    pub fn anonymous(&self) -> Visitor {
        Visitor { port: self.port, origin: self.origin.clone(), cookies: BTreeMap::new(), project: SHOP }
    }

    pub async fn sign_in(&self, name: &str) -> Visitor {
        let mut visitor = self.anonymous();
        let callback = visitor.visit_provider(name, "").await;
        let reply = visitor.follow(&callback).await;
        assert_eq!(reply.status(), 303, "{}", self.log());
        visitor
    }
}

impl Visitor {
    pub fn at(&self, replica: &Replica) -> Self {
        Self { port: replica.port, ..self.clone() }
    }

    pub fn within(&self, project: &'static str) -> Self {
        Self { project, ..self.clone() }
    }

    /// With cookies and nothing else, as any page can make a browser send it. `path` follows the base path.
    pub fn bare(&self, method: Method, path: &str) -> RequestBuilder {
        let request =
            http_client().build().unwrap().request(method, format!("http://127.0.0.1:{}{BASE}{path}", self.port));
        request.header("host", "localhost").header("cookie", cookie_line(&self.cookies))
    }

    /// As the app sends it.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.bare(method, path).header("origin", &self.origin).header(WRITE_HEADER, "1")
    }

    pub async fn send(&mut self, request: RequestBuilder) -> Response {
        let reply = request.send().await.unwrap();
        keep_cookies(&mut self.cookies, &reply);
        reply
    }

    /// Goes as far as the provider's last redirect, and returns its address.
    pub async fn visit_provider(&mut self, name: &str, destination: &str) -> Url {
        let begun = self.send(self.bare(Method::GET, &format!("/auth/sign-in?return={destination}"))).await;
        let (client, mut jar, mut url) = (http_client().build().unwrap(), BTreeMap::new(), location(&begun));
        while !url.as_str().starts_with(&self.origin) {
            let is_form = url.path().starts_with("/interaction/");
            let request = if is_form { client.post(url).body(format!("login={name}")) } else { client.get(url) };
            let reply = request.header("cookie", cookie_line(&jar)).send().await.unwrap();
            keep_cookies(&mut jar, &reply);
            url = location(&reply);
        }
        url
    }

    pub async fn follow(&mut self, url: &Url) -> Response {
        let path = url.as_str().strip_prefix(&format!("{}{BASE}", self.origin)).unwrap();
        self.send(self.bare(Method::GET, path)).await
    }

    /// `route` is under the project's `/api/v1`.
    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        answer(self.request(Method::GET, &format!("{}/api/v1{route}", self.project))).await
    }

    pub async fn post(&self, route: &str, body: Value) -> Result<Value, Error> {
        answer(self.request(Method::POST, &format!("{}/api/v1{route}", self.project)).json(&body)).await
    }

    /// Edits the function as it is now.
    pub async fn change(&self, function: &str, edit: Value) -> Result<Value, Error> {
        let definition: Value = self.get(&format!("{function}/definition")).await?;
        self.post(&format!("{function}/change"), serde_json::json!({"version": definition["version"], "edit": edit}))
            .await
    }

    pub async fn upgrade(&self, origin: Option<&str>) -> Result<Stream, u16> {
        let address = format!("ws://127.0.0.1:{}{BASE}{}/api/v1/stream", self.port, self.project);
        let mut request = address.into_client_request().unwrap();
        let headers = request.headers_mut();
        headers.insert("host", "localhost".parse().unwrap());
        headers.insert("cookie", cookie_line(&self.cookies).parse().unwrap());
        headers.extend(origin.map(|origin| (reqwest::header::ORIGIN, origin.parse().unwrap())));
        match tokio_tungstenite::connect_async(request).await {
            Ok((socket, _)) => Ok(Stream(socket)),
            Err(tungstenite::Error::Http(reply)) => Err(reply.status().as_u16()),
            Err(error) => panic!("{error}"),
        }
    }

    pub async fn connect(&self) -> Result<(Stream, Session), Error> {
        self.upgrade(Some(&self.origin)).await.unwrap().greet().await
    }
}

pub async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Error> {
    let reply = request.send().await.unwrap();
    if reply.status().is_success() { Ok(reply.json().await.unwrap()) } else { Err(reply.json().await.unwrap()) }
}

pub struct Stream(WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>);

impl Stream {
    pub async fn greet(mut self) -> Result<(Self, Session), Error> {
        self.send(ClientMessage::Hello { token: "personal-MARKER".into() }).await;
        match self.until(Some).await {
            Some(ServerMessage::Welcome(session)) => Ok((self, session)),
            Some(ServerMessage::Refused(error)) => Err(error),
            other => panic!("{other:?}"),
        }
    }

    pub async fn send(&mut self, message: ClientMessage) {
        self.0.send(Message::text(serde_json::to_string(&message).unwrap())).await.unwrap();
    }

    /// What `pick` makes of the first message that it wants; `None` if the socket closes before.
    pub async fn until<T>(&mut self, mut pick: impl FnMut(ServerMessage) -> Option<T>) -> Option<T> {
        let reading = async {
            loop {
                let Message::Text(text) = self.0.next().await?.ok()? else { return None };
                if let Some(picked) = pick(serde_json::from_str(&text).unwrap()) {
                    return Some(picked);
                }
            }
        };
        tokio::time::timeout(std::time::Duration::from_secs(60), reading).await.expect("it never came")
    }

    /// Returns its first update.
    pub async fn subscribe(&mut self, id: u32, topic: Topic) -> TopicUpdate {
        self.send(ClientMessage::Subscribe { id, topic }).await;
        let first = self.until(|message| match message {
            ServerMessage::Update { id: of, update } if of == id => Some(update),
            _ => None,
        });
        first.await.unwrap()
    }

    /// Waits until it closes, and returns the refusal that came before, if one did.
    pub async fn end(&mut self) -> Option<Error> {
        let mut refusal = None;
        self.until(|message| {
            if let ServerMessage::Refused(error) = message {
                refusal = Some(error);
            }
            None::<()>
        })
        .await;
        refusal
    }
}
