//! Calls a function, once.

mod direct;
mod permission;
mod reply;
mod route;
mod service_proxy;

use std::time::Instant;

use funcboard_api::{Error, ErrorKind, FunctionKey, Invocation, Reply, Result};
use funcboard_knative::{
    family::Family,
    invocation::{Request, Target, curl_command, event_type, note},
};
pub use route::Ingresses;
use route::Route;
use tokio::time::timeout_at;

use crate::Cluster;

/// What is kept between invocations.
#[derive(Default)]
pub(crate) struct Invoker {
    clients: direct::Clients,
    found_ingresses: service_proxy::FoundIngresses,
}

/// An invocation that has passed every check. Nothing has been sent.
pub struct Prepared<'a> {
    cluster: &'a Cluster,
    request: Request,
    target: Target,
    route: Route,
}

impl Cluster {
    pub async fn prepare_invocation(&self, key: &FunctionKey, invocation: &Invocation) -> Result<Prepared<'_>> {
        self.check_in_scope(key.namespace())?;
        let request = Request::new(invocation, &format!("{:032x}", fastrand::u128(..)))?;
        let (service, revisions, permission) =
            tokio::join!(self.read_service(key), self.read_revisions(key), self.check_may_invoke(key));
        let service = service?;
        permission?;
        // Revisions only refine the timeout and tell a cold start.
        let revisions = revisions.unwrap_or_default();
        let target = Target::new(&Family::gather(&service, &revisions, None::<[_; 0]>, []), invocation.tag.as_deref())?;
        let route = self.choose_route(&target).await?;
        if matches!(route, Route::ServiceProxy { .. }) {
            request.check_for_service_proxy()?;
        }
        Ok(Prepared { cluster: self, request, target, route })
    }
}

impl Prepared<'_> {
    /// The same request for curl, unless only the API server can carry it.
    pub fn curl_command(&self) -> Option<String> {
        let options = self.cluster.settings.ingresses.curl_options();
        match &self.route {
            Route::Direct { url } => {
                Some(curl_command(&self.request, &url.origin().ascii_serialization(), None, &options))
            }
            Route::Ingress { ingress, host, .. } => {
                let address = format!("{}:{}", ingress.host_str()?, ingress.port_or_known_default()?);
                Some(curl_command(&self.request, &format!("{}://{host}", ingress.scheme()), Some(&address), &options))
            }
            Route::ServiceProxy { .. } => None,
        }
    }

    pub async fn send(self) -> Result<Reply> {
        let Self { cluster, request, target, route } = self;
        let was_event = request.is_event;
        let sending = cluster.sending(&route, request)?;
        let began = Instant::now();
        let deadline = (began + target.timeout).into();
        let response = timeout_at(deadline, sending).await.map_err(|_| timed_out(&target))??;
        let (head, body) = response.into_parts();
        let (bytes, cut) = reply::read(body, deadline).await;
        let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
        if let Route::ServiceProxy { service, .. } = &route {
            cluster.check_proxy_reply(service, head.status, &bytes)?;
        }
        let (bytes, cut) = reply::decode(&head.headers, bytes, cut);
        let headers = reply::headers(&head.headers, matches!(route, Route::ServiceProxy { .. }));
        let reply = Reply {
            status: head.status.as_u16(),
            reason: head.status.canonical_reason().unwrap_or_default().to_owned(),
            event_type: event_type(&headers, &bytes),
            headers,
            body: funcboard_api::Payload::from_bytes(&bytes),
            size: bytes.len(),
            cut,
            milliseconds,
            cold_start: target.cold_start,
            route: route.describe(),
            note: None,
        };
        Ok(Reply { note: note(&reply, was_event), ..reply })
    }
}

fn timed_out(target: &Target) -> Error {
    Error::new(
        ErrorKind::Timeout,
        format!(
            "The function did not answer within its timeout ({} s with the grace period).",
            target.timeout.as_secs()
        ),
        "It may still be working on the request, which was not sent again.",
    )
}
