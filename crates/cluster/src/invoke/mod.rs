//! Calls a function, once.

pub mod curl;
mod direct;
mod encoding;
mod ingress;
mod permission;
mod publish;
mod recent;
mod reply;
mod route;
mod service_proxy;
mod settings;

use std::time::Instant;

use funcboard_api::{Error, ErrorKind, FunctionKey, Invocation, Payload, Reply, Result};
use funcboard_knative::{
    family::Family,
    invocation::{Request, Target, event_type, explained},
    object::{Kind, Object, Revision, Service},
};
use funcboard_kubernetes::resource::REVISION;
use futures_util::future::join_all;
pub use ingress::{find_ingress_service, read_first_ingress};
use parking_lot::Mutex;
pub use publish::publish_event;
use route::Route;
pub use settings::Ingresses;
use tokio::time::timeout_at;

use crate::{
    Cluster,
    invoke::curl::curl_command,
    reads::{read_in_scope, read_revisions, read_service},
};

/// What is kept between invocations.
#[derive(Default)]
pub(crate) struct InvokeCache {
    clients: direct::Clients,
    found_ingresses: ingress::FoundIngresses,
    recent: Mutex<recent::RecentChecks<(FunctionKey, Option<String>), Target>>,
}

/// An invocation that has passed every check. Nothing has been sent.
pub struct Prepared<'a> {
    cluster: &'a Cluster,
    request: Request,
    target: Target,
    route: Route,
}

pub async fn prepare_invocation<'a>(
    cluster: &'a Cluster,
    key: &FunctionKey,
    invocation: &Invocation,
) -> Result<Prepared<'a>> {
    cluster.check_in_scope(key.namespace())?;
    let request = Request::new(invocation, &format!("{:032x}", fastrand::u128(..)))?;
    let target = checked_target(cluster, key, invocation.tag.as_deref()).await?;
    let route = Route::choose(cluster, &target).await?;
    if matches!(route, Route::ServiceProxy { .. }) {
        request.check_for_service_proxy()?;
    }
    Ok(Prepared { cluster, request, target, route })
}

/// Reads the function and checks the permission, unless a burst of calls has just done so.
async fn checked_target(cluster: &Cluster, key: &FunctionKey, tag: Option<&str>) -> Result<Target> {
    let recent = &cluster.invoke_cache.recent;
    let subject = (key.clone(), tag.map(str::to_owned));
    let began = Instant::now();
    if let Some(target) = recent.lock().reusable(&subject, began) {
        return Ok(target);
    }
    let target = read_target(cluster, key, tag).await;
    // A cold start is not remembered, because the call that follows ends it.
    let reusable = match &target {
        Ok(target) if target.cold_start != Some(true) => Some(target.clone()),
        _ => None,
    };
    recent.lock().record(subject, reusable, began);
    target
}

async fn read_target(cluster: &Cluster, key: &FunctionKey, tag: Option<&str>) -> Result<Target> {
    let reading = async {
        let service = read_service(cluster, key).await?;
        let revisions = read_targeted_revisions(cluster, key, &service, tag).await;
        Ok::<_, Error>((service, revisions))
    };
    let (reading, permission) =
        tokio::join!(reading, permission::check_may_invoke(cluster.objects(), key));
    let (service, revisions) = reading?;
    permission?;
    Target::new(&Family::gather(&service, &revisions, None::<[_; 0]>, []), tag)
}

/// The revisions only refine the timeout and reveal a cold start, so one that cannot be read is
/// left out. They are read by name, because a list would make the server search the whole namespace.
async fn read_targeted_revisions(
    cluster: &Cluster,
    key: &FunctionKey,
    service: &Service,
    tag: Option<&str>,
) -> Vec<Revision> {
    let tagged = service.status.traffic.iter().filter(|target| target.tag.as_deref() == tag);
    let names = match tag {
        Some(_) => tagged.filter_map(|target| target.revision_name.as_deref()).collect(),
        None => service.routed_revisions(),
    };
    let reads = names
        .into_iter()
        .map(|name| read_in_scope(cluster, &REVISION, key.namespace(), Some(name)));
    let answers = join_all(reads).await;
    let is_get_forbidden = answers
        .iter()
        .any(|answer| matches!(answer, Err(error) if error.kind == ErrorKind::Forbidden));
    // A role may allow list and not get.
    if is_get_forbidden {
        return read_revisions(cluster, key).await.unwrap_or_default();
    }
    answers
        .iter()
        .flatten()
        .map(|json| Object::parse(Kind::Revision, &String::from_utf8_lossy(json)))
        .filter_map(Object::into_revision)
        .collect()
}

impl Prepared<'_> {
    /// Writes the same request for curl, unless only the API server can carry it.
    pub fn curl_command(&self) -> Option<String> {
        let options = self.cluster.settings.ingresses.curl_options();
        match &self.route {
            Route::Direct { url } => Some(curl_command(
                &self.request,
                &url.origin().ascii_serialization(),
                None,
                &options,
            )),
            Route::Ingress { ingress, host, .. } => {
                let address =
                    format!("{}:{}", ingress.host_str()?, ingress.port_or_known_default()?);
                Some(curl_command(
                    &self.request,
                    &format!("{}://{host}", ingress.scheme()),
                    Some(&address),
                    &options,
                ))
            }
            Route::ServiceProxy { .. } => None,
        }
    }

    pub async fn send(self) -> Result<Reply> {
        let Self { cluster, request, target, route } = self;
        let sender = request.sender;
        let sending = route.prepare_send(cluster, request)?;
        let began = Instant::now();
        let deadline = (began + target.timeout).into();
        let response = timeout_at(deadline, sending).await.map_err(|_| timed_out(&target))??;
        let (head, body) = response.into_parts();
        let (bytes, cut) = reply::read(body, deadline).await;
        let milliseconds = began.elapsed().as_secs_f64() * 1000.0;
        if let Route::ServiceProxy { service, .. } = &route {
            service_proxy::check_reply(cluster, service, head.status, &bytes)?;
        }
        let (bytes, cut) = encoding::decompress(&head.headers, bytes, cut);
        let body = Payload::from_bytes(&bytes);
        let decoded_text = match body {
            Payload::Text(_) => None,
            Payload::Base64(_) => encoding::text(&head.headers, &bytes),
        };
        let headers = reply::headers(&head.headers, matches!(route, Route::ServiceProxy { .. }));
        let reply = Reply {
            status: head.status.as_u16(),
            reason: head.status.canonical_reason().unwrap_or_default().to_owned(),
            event_type: event_type(&headers, &bytes),
            headers,
            body,
            decoded_text,
            size: bytes.len(),
            cut,
            milliseconds,
            cold_start: target.cold_start,
            route: route.describe(),
            note: None,
            is_undelivered: false,
        };
        Ok(explained(reply, &bytes, sender))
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
