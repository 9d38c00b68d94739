//! The gateway's HTTP side.
//!
//! ```text
//! request -> access (site, caller, role) -> routes -> extract -> handlers -> a crate
//!                                                                 `-> audit (writes, invocations)
//! ```

mod access;
mod assets;
mod audit;
mod body;
mod caller;
mod connections;
mod delivery;
mod exposition;
mod extract;
mod failure;
mod handlers;
mod hosted;
mod limits;
mod monitor;
pub mod openapi;
mod policy;
mod routes;
mod team;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use axum::{
    http::HeaderMap,
    middleware::{from_fn_with_state, map_response},
};
use funcboard_api::{Error, ErrorKind, Result};
pub use hosted::HostedProject;
pub use limits::Limits;
pub use routes::list_routes;
pub use team::Team;
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::connections::Timeouts;
use crate::token::Token;

/// This is the hash of the app's files. The page carries it too, and so can tell that it is out of
/// date.
const APP_BUILD: &str = include_str!(concat!(env!("OUT_DIR"), "/build.txt"));
/// With the default drain, this fits in the 30 seconds that Kubernetes gives a pod.
const STOP_TIMEOUT: Duration = Duration::from_secs(20);

/// Where the gateway is served.
pub struct Site {
    /// The origin is the scheme, the host and the port.
    pub origin: String,
    /// It is empty, or has a leading slash and no trailing one.
    pub base_path: String,
    pub dev_origin: Option<String>,
}

impl Site {
    pub fn address(&self) -> String {
        format!("{}{}", self.origin, self.base_path)
    }
}

/// How callers show who they are.
pub enum Authentication {
    Token(Token),
    SignIn(Arc<Team>),
}

pub struct Gateway {
    authentication: Authentication,
    projects: Vec<Arc<HostedProject>>,
    site: Site,
    limits: Limits,
    is_read_only: bool,
    is_ready: AtomicBool,
    /// Cancelling it ends the streams, and stops the taking of new requests.
    closing: CancellationToken,
    /// A graceful stop waits for these tasks.
    work: TaskTracker,
    replies: monitor::Replies,
}

/// Serves in the background, until [`Gateway::stop`].
pub fn start(listener: TcpListener, monitor: Option<TcpListener>, gateway: &Arc<Gateway>) {
    if let Some(monitor) = monitor {
        let routes = monitor::routes()
            .layer(map_response(access::add_safety_headers))
            .with_state(gateway.clone());
        // Probes are answered for as long as the process lives.
        tokio::spawn(connections::serve(
            monitor,
            routes,
            Timeouts::USUAL,
            CancellationToken::new(),
            TaskTracker::new(),
        ));
    }
    let routes = routes::router(gateway)
        .layer(from_fn_with_state(gateway.clone(), access::require_own_site))
        .layer(from_fn_with_state(gateway.clone(), monitor::count_reply))
        .layer(map_response(access::add_safety_headers))
        .with_state(gateway.clone());
    let Gateway { closing, work, .. } = &**gateway;
    work.spawn(connections::serve(
        listener,
        routes,
        Timeouts::USUAL,
        closing.clone(),
        work.clone(),
    ));
}

impl Gateway {
    pub fn new(
        authentication: Authentication,
        projects: Vec<HostedProject>,
        site: Site,
        limits: Limits,
        is_read_only: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            authentication,
            projects: projects.into_iter().map(Arc::new).collect(),
            site,
            limits,
            is_read_only,
            is_ready: AtomicBool::new(true),
            closing: CancellationToken::new(),
            work: TaskTracker::new(),
            replies: monitor::Replies::default(),
        })
    }

    /// Keeps serving for `drain`, while proxies learn that the gateway is stopping, and then lets
    /// what is under way finish.
    pub async fn stop(&self, drain: Duration) {
        self.is_ready.store(false, Ordering::Relaxed);
        tokio::time::sleep(drain).await;
        self.closing.cancel();
        self.work.close();
        if tokio::time::timeout(STOP_TIMEOUT, self.work.wait()).await.is_err() {
            tracing::warn!("some requests or webhooks were cut off");
        }
    }

    fn unauthenticated(&self) -> Error {
        match self.authentication {
            Authentication::Token(_) => failure::unauthenticated(),
            Authentication::SignIn(_) => team::signed_out(),
        }
    }

    /// Refuses in the same words as for a project in which the caller has no role, so that nobody
    /// learns which projects exist.
    async fn no_such_project(&self, headers: &HeaderMap, token: Option<&str>) -> Error {
        let Authentication::SignIn(team) = &self.authentication else {
            return failure::unauthenticated();
        };
        if let Err(refusal) = team.identify(headers, token).await {
            return refusal;
        }
        failure::not_a_member()
    }

    fn check_not_read_only(&self) -> Result<()> {
        if self.is_read_only {
            return Err(Error::new(
                ErrorKind::ReadOnly,
                "This gateway is read-only.",
                "Start it without --read-only to invoke or change functions.",
            ));
        }
        Ok(())
    }
}
