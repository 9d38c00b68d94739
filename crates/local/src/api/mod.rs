//! Answers the Kubernetes requests that Funcboard makes. Anything else gets 501.

mod read;
mod store;
mod write;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
    routing::{any, post},
};
use serde::Deserialize;
use serde_json::{Value, json};
pub use store::{Id, Store};

/// Group and version, plural, and whether clients may write it.
const KINDS: [(&str, &str, bool); 4] = [
    ("serving.knative.dev/v1", "services", true),
    ("serving.knative.dev/v1", "revisions", false),
    ("v1", "pods", false),
    ("v1", "events", false),
];

pub fn router(store: Arc<Store>) -> Router {
    let mut router = Router::new();
    for root in ["/api/{version}", "/apis/{group}/{version}"] {
        for rest in ["/{plural}", "/namespaces/{namespace}/{plural}", "/namespaces/{namespace}/{plural}/{name}"] {
            router = router.route(&format!("{root}{rest}"), any(dispatch));
        }
    }
    // There is no RBAC: the one user may do everything.
    let allow = post(|| async { (StatusCode::CREATED, Json(json!({"status": {"allowed": true}}))) });
    router
        .route("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", allow)
        .fallback(|| async { unsupported() })
        .with_state(store)
}

#[derive(Deserialize)]
struct Address {
    group: Option<String>,
    version: String,
    namespace: Option<String>,
    plural: String,
    name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    label_selector: String,
    field_selector: String,
    watch: bool,
    resource_version: u64,
    timeout_seconds: Option<u64>,
}

async fn dispatch(
    State(store): State<Arc<Store>>,
    method: Method,
    Path(address): Path<Address>,
    Query(options): Query<Options>,
    body: axum::body::Bytes,
) -> Result<Response, Refusal> {
    let api = address.group.map_or(address.version.clone(), |group| format!("{group}/{}", address.version));
    let &(_, plural, is_writable) =
        KINDS.iter().find(|kind| (kind.0, kind.1) == (&api, &address.plural)).ok_or_else(unsupported)?;
    let id = |name: String| Id { plural, namespace: address.namespace.clone().unwrap_or_default(), name };
    let object = || {
        let object = serde_json::from_slice::<Value>(&body).ok().filter(|object| object["metadata"].is_object());
        object.ok_or_else(|| Refusal(StatusCode::BAD_REQUEST, "BadRequest", "the body is not an object".into()))
    };
    let object = match (method, address.name.clone()) {
        (Method::GET, None) => return read::list_or_watch(store, plural, address.namespace, &options),
        (Method::GET, Some(name)) => store.get(&id(name.clone())).ok_or_else(|| not_found(&id(name)))?,
        _ if !is_writable || address.namespace.is_none() => return Err(unsupported()),
        (Method::POST, None) => {
            let object = object()?;
            write::create(&store, &id(Id::of(plural, &object).name), object)?
        }
        (Method::PUT, Some(name)) => write::replace(&store, &id(name), object()?)?,
        (Method::DELETE, Some(name)) => write::delete(&store, &id(name))?,
        _ => return Err(unsupported()),
    };
    Ok(Json(object).into_response())
}

/// Code, reason and message of a Kubernetes `Status`.
struct Refusal(StatusCode, &'static str, String);

impl Refusal {
    fn to_status(&self) -> Value {
        json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": self.0.as_u16(), "reason": self.1, "message": self.2})
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(self.to_status())).into_response()
    }
}

fn unsupported() -> Refusal {
    Refusal(StatusCode::NOT_IMPLEMENTED, "NotImplemented", "the local cluster does not support this request".into())
}

fn not_found(id: &Id) -> Refusal {
    Refusal(StatusCode::NOT_FOUND, "NotFound", format!("{} {:?} not found", id.plural, id.name))
}
