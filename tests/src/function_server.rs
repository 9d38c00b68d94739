//! Plays an ingress and the function behind it, and remembers what reached it.

use std::{
    io::Write,
    net::SocketAddr,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    extract::{DefaultBodyLimit, State},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
    routing::get,
};
use futures_util::{StreamExt, stream};
use serde_json::json;

#[derive(Clone, Debug)]
pub struct Received {
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Bytes,
}

#[derive(Default)]
struct Record {
    requests: Mutex<Vec<Received>>,
    hanging: AtomicUsize,
    /// Its metrics are labelled with this namespace and name.
    identity: Mutex<(String, String)>,
}

pub struct FunctionServer {
    pub address: SocketAddr,
    record: Arc<Record>,
}

impl FunctionServer {
    pub async fn start() -> Self {
        Self::start_on("127.0.0.1").await
    }

    pub async fn start_on(host: &str) -> Self {
        let listener = tokio::net::TcpListener::bind((host, 0)).await.unwrap();
        let record = Arc::new(Record::default());
        let address = listener.local_addr().unwrap();
        let router = Router::new()
            .route("/metrics", get(metrics))
            .fallback(answer)
            .layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, router.with_state(record.clone())).into_future());
        Self { address, record }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn received(&self) -> Vec<Received> {
        self.record.requests.lock().unwrap().clone()
    }

    pub fn last(&self) -> Received {
        self.received().pop().expect("no request has arrived")
    }

    /// How many callers are still waiting at `/hang`.
    pub fn hanging(&self) -> usize {
        self.record.hanging.load(Ordering::SeqCst)
    }

    /// `/metrics` then counts its requests as this function's queue-proxy would.
    pub fn count_as(&self, namespace: &str, name: &str) {
        *self.record.identity.lock().unwrap() = (namespace.into(), name.into());
    }
}

async fn metrics(State(record): State<Arc<Record>>) -> impl IntoResponse {
    let (namespace, name) = record.identity.lock().unwrap().clone();
    let count = record.requests.lock().unwrap().len();
    let mut text =
        format!("target_info{{k8s_namespace_name=\"{namespace}\",kn_service_name=\"{name}\"}} 1\n");
    // As in Knative, the series does not exist before the first request.
    if count > 0 {
        let labels = r#"kn_route_tag="kn:disabled",http_response_status_code="200""#;
        text += &format!("http_server_request_duration_seconds_count{{{labels}}} {count}\n");
    }
    ([("content-type", "text/plain; version=0.0.4")], text)
}

/// Counts a caller as hanging until the server drops its request.
struct HangingGuard(Arc<Record>);

impl HangingGuard {
    fn new(record: Arc<Record>) -> Self {
        record.hanging.fetch_add(1, Ordering::SeqCst);
        Self(record)
    }
}

impl Drop for HangingGuard {
    fn drop(&mut self) {
        self.0.hanging.fetch_sub(1, Ordering::SeqCst);
    }
}

async fn answer(
    State(record): State<Arc<Record>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    record.requests.lock().unwrap().push(Received {
        method,
        path: uri.to_string(),
        headers,
        body: body.clone(),
    });
    let chunk = |bytes: Vec<u8>| Ok::<_, std::io::Error>(Bytes::from(bytes));
    match uri.path() {
        "/unavailable" => {
            (StatusCode::SERVICE_UNAVAILABLE, [("retry-after", "0")], "try later").into_response()
        }
        "/unknown-host" => StatusCode::NOT_FOUND.into_response(),
        "/accepted" => StatusCode::ACCEPTED.into_response(),
        "/reply-event" => {
            let headers = [
                ("ce-specversion", "1.0"),
                ("ce-type", "shop.order.shipped"),
                ("ce-id", "1"),
                ("ce-source", "/shop"),
            ];
            (headers, "{}").into_response()
        }
        "/redirect" => (StatusCode::FOUND, [("location", "/elsewhere")]).into_response(),
        "/binary" => b"\x89PNG\x00\xff".into_response(),
        "/hostile" => {
            let headers = [
                ("content-type", "text/html"),
                ("set-cookie", "planted=1"),
                ("access-control-allow-origin", "*"),
            ];
            (StatusCode::UNAUTHORIZED, headers, "<img src=x onerror=alert(1)><h1>owned</h1>")
                .into_response()
        }
        "/endless" => {
            Body::from_stream(stream::repeat_with(move || chunk("€".repeat(20_000).into())))
                .into_response()
        }
        "/stalling" => {
            Body::from_stream(stream::iter([chunk("begun".into())]).chain(stream::pending()))
                .into_response()
        }
        "/dripping" => {
            let drip = move |()| async move {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                chunk("drip ".into())
            };
            Body::from_stream(stream::repeat(()).then(drip)).into_response()
        }
        "/bomb" => {
            let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            member.write_all(&vec![b'a'; 1024 * 1024]).unwrap();
            ([("content-encoding", "gzip")], member.finish().unwrap().repeat(200)).into_response()
        }
        "/latin1-deflate" => {
            let mut encoder =
                flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(b"caf\xe9 ouvert").unwrap();
            let headers = [
                ("content-encoding", "deflate"),
                ("content-type", "text/plain; charset=iso-8859-1"),
            ];
            (headers, encoder.finish().unwrap()).into_response()
        }
        "/hang" => {
            let _guard = HangingGuard::new(record);
            std::future::pending().await
        }
        _ => {
            Json(json!({"greeting": "hello from the function", "got": body.len()})).into_response()
        }
    }
}
