//! Stands before a real Prometheus, and keeps each query with the count of samples that Prometheus
//! read for it.

use std::sync::{Arc, Mutex};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
};
use serde_json::Value;

use crate::http_client;

#[derive(Clone, Debug)]
pub struct LoggedQuery {
    pub is_range: bool,
    pub headers: HeaderMap,
    /// Prometheus's own statistics say that it read this many samples.
    pub samples: u64,
    form: String,
}

impl LoggedQuery {
    /// A parameter that was not sent is empty.
    pub fn parameter(&self, name: &str) -> String {
        let mut pairs = url::form_urlencoded::parse(self.form.as_bytes());
        match pairs.find(|(key, _)| key == name) {
            Some((_, value)) => value.into_owned(),
            None => String::new(),
        }
    }
}

#[derive(Clone)]
pub struct QueryLog {
    pub url: String,
    store: String,
    client: reqwest::Client,
    queries: Arc<Mutex<Vec<LoggedQuery>>>,
    /// Queries with this text get this status, and do not reach the store.
    refused: Arc<Mutex<Option<(&'static str, StatusCode)>>>,
}

impl QueryLog {
    pub async fn before(store: &str) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let client = http_client().build().unwrap();
        let log = Self {
            url,
            store: store.to_owned(),
            client,
            queries: Arc::default(),
            refused: Arc::default(),
        };
        let router = Router::new().fallback(pass_on).with_state(log.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        log
    }

    pub fn all(&self) -> Vec<LoggedQuery> {
        self.queries.lock().unwrap().clone()
    }

    /// Gives the queries so far, and forgets them.
    pub fn take(&self) -> Vec<LoggedQuery> {
        std::mem::take(&mut self.queries.lock().unwrap())
    }

    pub fn refuse(&self, text: &'static str, status: StatusCode) {
        *self.refused.lock().unwrap() = Some((text, status));
    }
}

async fn pass_on(
    State(log): State<QueryLog>,
    uri: Uri,
    headers: HeaderMap,
    form: String,
) -> (StatusCode, String) {
    let mut query =
        LoggedQuery { is_range: uri.path().ends_with("_range"), headers, samples: 0, form };
    let refused = *log.refused.lock().unwrap();
    if let Some((text, status)) = refused
        && query.parameter("query").contains(text)
    {
        return (status, r#"{"status": "error", "error": "too many samples"}"#.into());
    }
    let request = log
        .client
        .post(format!("{}{}", log.store, uri.path()))
        .body(format!("{}&stats=all", query.form));
    let reply =
        request.header("content-type", "application/x-www-form-urlencoded").send().await.unwrap();
    let status = reply.status();
    let body = reply.text().await.unwrap();
    let answer: Value = serde_json::from_str(&body).unwrap_or_default();
    query.samples =
        answer["data"]["stats"]["samples"]["totalQueryableSamples"].as_u64().unwrap_or_default();
    log.queries.lock().unwrap().push(query);
    (status, body)
}
