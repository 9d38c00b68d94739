//! Requests to one API server. None that it may have acted on is repeated here: callers decide what is safe to repeat.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use funcboard_api::{Error, ErrorKind, Result};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use http::{
    HeaderMap, Method, Request, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use http_body_util::{BodyExt, Limited};
use kube::{Client, client::Body};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::failure;

/// How long the API server may take to begin its answer.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
const BODY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 256 * 1024 * 1024;

type PendingClient = Shared<BoxFuture<'static, Result<Client>>>;

pub struct Connection {
    connect: Box<dyn Fn() -> BoxFuture<'static, Result<Client>> + Send + Sync>,
    /// Shared, so that a credential plugin runs once however many requests wait for it or give up.
    client: Mutex<Option<PendingClient>>,
    record: Mutex<Record>,
    pub(crate) busy_notice: crate::patience::BusyNotice,
}

#[derive(Default)]
struct Record {
    /// When the present client first got an answer.
    answering_since: Option<Instant>,
    busy_until: Option<Instant>,
}

impl Connection {
    /// `load` is called on first use and after a 401, so signing in again with kubectl needs no restart.
    pub fn from_config(load: impl Fn() -> Result<kube::Config> + Send + Sync + 'static) -> Arc<Self> {
        let load = Arc::new(load);
        Self::new(move || {
            let load = load.clone();
            // Credential plugins block, and may prompt on the terminal.
            let building = tokio::task::spawn_blocking(move || {
                let mut config = load()?;
                config.default_retry = false;
                Client::try_from(config).map_err(|error| failure::from_setup(&error))
            });
            building.map(|built| built.unwrap_or_else(|panic| Err(failure::unreachable(&panic)))).boxed()
        })
    }

    pub fn from_client(client: Client) -> Arc<Self> {
        Self::new(move || std::future::ready(Ok(client.clone())).boxed())
    }

    fn new(connect: impl Fn() -> BoxFuture<'static, Result<Client>> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            connect: Box::new(connect),
            client: Mutex::default(),
            record: Mutex::default(),
            busy_notice: Default::default(),
        })
    }

    async fn client(&self) -> Result<Client> {
        let pending = {
            let mut slot = self.client.lock();
            let is_spent = |built: &Result<Client>| match built {
                Ok(client) => client.valid_until().is_some_and(|expiry| expiry.as_second() <= crate::now()),
                Err(_) => true,
            };
            slot.take_if(|pending| pending.peek().is_some_and(is_spent));
            let connect = || {
                self.record.lock().answering_since = None;
                (self.connect)().shared()
            };
            slot.get_or_insert_with(connect).clone()
        };
        pending.await
    }

    /// The reply as it is, with no deadline and whatever its status.
    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>> {
        let sent = self.client().await?.send(request).await;
        let response = sent.map_err(|error| self.noticing(failure::from_kube(&error)))?;
        self.record.lock().answering_since.get_or_insert_with(Instant::now);
        Ok(response)
    }

    /// After a silence that began at `since`, the client's idle connections are probably dead too, and each would
    /// cost a timeout. So it is replaced, once for each outage, since that runs the credential plugin.
    pub(crate) fn distrust(&self, since: Instant) {
        let was_answering = self.record.lock().answering_since.take_if(|first| *first <= since).is_some();
        self.client.lock().take_if(|pending| was_answering && pending.peek().is_some());
    }

    /// What is left of the wait that the server last asked for.
    pub(crate) fn retry_after(&self) -> Duration {
        self.record.lock().busy_until.map(|until| until.duration_since(Instant::now())).unwrap_or_default()
    }

    /// Starts over with a fresh credential once the present one has failed.
    pub(crate) fn noticing(&self, error: Error) -> Error {
        if error.kind == ErrorKind::Credential {
            self.client.lock().take_if(|pending| pending.peek().is_some());
        }
        error
    }

    /// The body of a successful reply, still streaming.
    pub async fn open(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Body> {
        let first_sent = Instant::now();
        loop {
            let error = match self.open_once(method.clone(), path, body).await {
                Err(error) if error.kind == ErrorKind::Busy => error,
                opened => return opened,
            };
            if !self.busy_notice.wait(self.retry_after(), first_sent).await {
                return Err(error);
            }
        }
    }

    async fn open_once(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Body> {
        let media_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type);
        let request = request
            .body(body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into()))
            .map_err(|error| failure::unreadable(&error))?;
        let began = Instant::now();
        let Ok(response) = timeout(ANSWER_TIMEOUT, self.send(request)).await else {
            self.distrust(began);
            return Err(failure::silent(ANSWER_TIMEOUT));
        };
        let response = response?;
        if let Some(wait) = asked_wait(response.headers()) {
            self.record.lock().busy_until = Some(Instant::now() + wait);
        }
        let status = response.status();
        let body = response.into_body();
        if status.is_success() { Ok(body) } else { Err(self.refusal(status, body).await) }
    }

    async fn refusal(&self, status: StatusCode, body: Body) -> Error {
        self.noticing(failure::from_status(status, &read(body).await.unwrap_or_default()))
    }

    pub async fn get(&self, path: &str) -> Result<Bytes> {
        read(self.open(Method::GET, path, None).await?).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(&self.get(path).await?)
    }

    pub async fn request_json<T: DeserializeOwned>(&self, method: Method, path: &str, body: &Value) -> Result<T> {
        parse(&read(self.open(method, path, Some(body)).await?).await?)
    }
}

/// Kubernetes gives seconds, never a date.
fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    Some(Duration::from_secs(headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?).min(MAX_RETRY_AFTER))
}

pub(crate) async fn read(body: Body) -> Result<Bytes> {
    let collected = timeout(BODY_TIMEOUT, Limited::new(body, MAX_REPLY_BYTES).collect()).await;
    let collected = collected.map_err(|_| failure::silent(BODY_TIMEOUT))?;
    Ok(collected.map_err(|error| failure::unreachable(&*error))?.to_bytes())
}

pub(crate) fn parse<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| failure::unreadable(&error))
}

/// `path` with these parameters, escaped.
pub(crate) fn with_query<'a>(path: &str, parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
    format!("{path}?{query}")
}
