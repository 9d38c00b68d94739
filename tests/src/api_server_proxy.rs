//! Stands in front of a real API server, to give the answers that a test cannot provoke from it.

use std::{
    sync::{Arc, Mutex},
    time::Instant,
};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{StatusCode, Uri},
    response::{IntoResponse, Response},
};
use futures_util::StreamExt;
use serde_json::json;
use tokio::sync::watch;

use crate::api_server::ApiServer;

pub const RETRY_AFTER_SECONDS: u64 = 3;

/// How the requests are answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ProxyMode {
    /// Passes each request on, and its reply back, unchanged.
    Passing,
    /// Answers each watch with the status 410.
    GoneAsStatus,
    /// Asks for each watch from the oldest version, to which the real server answers with a 410
    /// event.
    GoneAsEvent,
    /// Answers everything with 429 and `Retry-After`.
    Busy,
    /// Ends each list before its last bytes, and answers each watch with 503.
    CuttingLists,
}

pub struct ApiServerProxy {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    server: &'static ApiServer,
    mode: watch::Sender<ProxyMode>,
    requests: Mutex<Vec<(Instant, Uri)>>,
}

impl ApiServerProxy {
    /// It passes on reads only, as the administrator.
    pub async fn of(server: &'static ApiServer) -> Self {
        let shared = Arc::new(Shared {
            server,
            mode: watch::Sender::new(ProxyMode::Passing),
            requests: Mutex::default(),
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router = Router::new().fallback(axum::routing::get(answer)).with_state(shared.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, shared }
    }

    /// Changes how requests are answered. It also ends the open watches, as a server does when
    /// their time is up, and forgets the requests so far.
    pub fn set_mode(&self, mode: ProxyMode) {
        self.shared.requests.lock().unwrap().clear();
        self.shared.mode.send_replace(mode);
    }

    /// Returns the times at which this collection was listed or watched.
    pub fn requests_for(&self, plural: &str) -> Vec<Instant> {
        let requests = self.shared.requests.lock().unwrap();
        requests.iter().filter(|(_, uri)| uri.path().ends_with(plural)).map(|(at, _)| *at).collect()
    }
}

async fn answer(State(shared): State<Arc<Shared>>, uri: Uri) -> Response {
    shared.requests.lock().unwrap().push((Instant::now(), uri.clone()));
    let mut mode_changes = shared.mode.subscribe();
    let mode = *mode_changes.borrow();
    let mut path = uri.to_string();
    let is_watch = path.contains("watch=true");
    match mode {
        ProxyMode::Busy => {
            let retry_after = [("retry-after", RETRY_AFTER_SECONDS)];
            let refusal = status_reply(StatusCode::TOO_MANY_REQUESTS, "Too many requests");
            return (retry_after, refusal).into_response();
        }
        ProxyMode::GoneAsStatus if is_watch => {
            return status_reply(StatusCode::GONE, "The watch has expired");
        }
        ProxyMode::CuttingLists if is_watch => {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        ProxyMode::GoneAsEvent if is_watch => {
            // The version that was asked for becomes a parameter that the server ignores.
            path = path.replace("resourceVersion=", "resourceVersion=1&was=")
        }
        _ => {}
    }

    let reply = shared.server.request(reqwest::Method::GET, &path).send().await.unwrap();
    let status = reply.status();
    if is_watch {
        let mode_changed = async move { mode_changes.changed().await };
        let events = reply.bytes_stream().take_until(mode_changed);
        return (status, Body::from_stream(events)).into_response();
    }
    let body = reply.bytes().await.unwrap();
    if mode == ProxyMode::CuttingLists {
        return body.slice(..body.len() - 5).into_response();
    }
    (status, body).into_response()
}

/// A failure in the form of Kubernetes' `Status`.
fn status_reply(code: StatusCode, message: &str) -> Response {
    (code, Json(json!({"kind": "Status", "message": message}))).into_response()
}
