//! The gateway's HTTP side. Handlers connect and decide nothing.

mod access;
mod assets;
mod audit;
mod extract;
mod handlers;
mod hook;
mod operate;
mod setup;
mod stream;

use std::sync::Arc;

use axum::{
    Router,
    middleware::{from_fn_with_state, map_response},
    routing::{any, get, post},
    serve::ListenerExt,
};
use funcboard_api::{Error, ErrorKind, Result, Session};
use funcboard_cluster::Cluster;
use tokio::{
    net::TcpListener,
    sync::{OwnedSemaphorePermit, Semaphore},
};

use crate::{
    project::{no_such_environment, workspace::RepositoryFeed},
    token::Token,
};

const MAX_INVOCATIONS: usize = 16;
const MAX_HOOKS: usize = 64;
const MAX_SOCKETS: usize = 512;

/// Where the gateway is served.
pub struct Site {
    /// Scheme, host, port and base path.
    pub own_address: String,
    /// Empty, or a path with a leading slash and no trailing one.
    pub base_path: String,
    pub dev_origin: Option<String>,
}

pub struct Gateway {
    session: Session,
    clusters: Vec<Arc<Cluster>>,
    repository: RepositoryFeed,
    token: Token,
    site: Site,
    invocations: Limit,
    sockets: Limit,
    hooks: Limit,
}

fn routes(gateway: &Arc<Gateway>) -> Router<Arc<Gateway>> {
    const ENVIRONMENT: &str = "/environments/{environment}";
    let function = format!("{ENVIRONMENT}/namespaces/{{namespace}}/functions/{{name}}");
    let objects = format!("{ENVIRONMENT}/kubernetes/namespaces/{{namespace}}/{{plural}}");
    let api = Router::new()
        .route("/functions", get(handlers::list))
        .route(&format!("{ENVIRONMENT}/namespaces"), post(handlers::add_namespace))
        .route(&format!("{ENVIRONMENT}/sparklines"), get(handlers::sparklines))
        .route("/events", get(operate::mock_events))
        .route(&format!("{ENVIRONMENT}/triggers"), get(operate::all_triggers))
        .route(&function, get(handlers::detail))
        .route(&format!("{function}/definition"), get(operate::definition))
        .route(&format!("{function}/differences"), get(operate::differences))
        .route(&format!("{function}/triggers"), get(operate::triggers))
        .route(&format!("{function}/build"), get(operate::build))
        .route(&format!("{function}/create"), post(operate::create))
        .route(&format!("{function}/change"), post(operate::change))
        .route(&format!("{function}/invoke-both"), post(handlers::invoke_both))
        .route(&format!("{function}/metrics"), get(handlers::metrics))
        .route(&format!("{function}/comparison"), get(handlers::comparison))
        .route(&format!("{function}/invoke"), post(handlers::invoke))
        .route(&format!("{function}/curl"), post(handlers::curl))
        .route(&objects, get(handlers::read_objects))
        .route(&format!("{objects}/{{name}}"), get(handlers::read_objects))
        .route(&format!("{ENVIRONMENT}/doctor"), get(setup::doctor))
        .route(&format!("{ENVIRONMENT}/installation"), get(setup::progress))
        .route(&format!("{ENVIRONMENT}/installation/plan"), post(setup::plan))
        .route(&format!("{ENVIRONMENT}/installation/apply"), post(setup::apply))
        .method_not_allowed_fallback(handlers::wrong_method)
        .fallback(handlers::unknown_route)
        .layer(from_fn_with_state(gateway.clone(), access::require_token))
        // A browser cannot put a header on a WebSocket, so this one takes the token as its first message.
        .route("/stream", any(stream::upgrade))
        .route(&format!("{function}/hooks/gitlab"), post(hook::gitlab));
    let base = &gateway.site.base_path;
    Router::new()
        .nest(&format!("{base}/api/v1"), api)
        .route(&format!("{base}/healthz"), get("ok\n"))
        .fallback(assets::serve)
}

pub async fn serve(listener: TcpListener, gateway: Arc<Gateway>) -> std::io::Result<()> {
    let app = routes(&gateway)
        .layer(from_fn_with_state(gateway.clone(), access::require_own_site))
        .layer(map_response(access::add_safety_headers))
        .with_state(gateway);
    axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), app).await
}

impl Gateway {
    pub fn new(
        session: Session,
        clusters: Vec<Arc<Cluster>>,
        repository: RepositoryFeed,
        token: Token,
        site: Site,
    ) -> Arc<Self> {
        let (invocations, sockets) = (Limit::new(MAX_INVOCATIONS, "invocations"), Limit::new(MAX_SOCKETS, "streams"));
        Arc::new(Self {
            session,
            clusters,
            repository,
            token,
            site,
            invocations,
            sockets,
            hooks: Limit::new(MAX_HOOKS, "webhooks"),
        })
    }

    /// A request chooses a cluster by its configured name, and in no other way.
    fn cluster(&self, environment: &str) -> Result<&Arc<Cluster>> {
        let found = self.clusters.iter().find(|cluster| cluster.name() == environment);
        found.ok_or_else(|| no_such_environment(environment, &self.session.environments))
    }

    fn check_not_read_only(&self) -> Result<()> {
        if !self.session.read_only {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::ReadOnly,
            "This gateway is read-only.",
            "Start it without --read-only to invoke or change functions.",
        ))
    }
}

struct Limit {
    places: Arc<Semaphore>,
    size: usize,
    what: &'static str,
}

impl Limit {
    fn new(size: usize, what: &'static str) -> Self {
        Self { places: Arc::new(Semaphore::new(size)), size, what }
    }

    fn enter(&self) -> Result<OwnedSemaphorePermit> {
        self.places.clone().try_acquire_owned().map_err(|_| {
            Error::new(
                ErrorKind::Busy,
                format!("{} {} are already under way.", self.size, self.what),
                "Wait for one to end.",
            )
        })
    }
}
