//! Sends one event to a broker, once.

use std::time::{Duration, Instant};

use funcboard_api::{Error, ErrorKind, FunctionKey, Publication, Published, Result};
use funcboard_knative::{
    invocation::Request,
    trigger::{broker, broker::Way},
};
use funcboard_kubernetes::resource::{BROKER, TRIGGER};
use http::header::CONTENT_TYPE;
use tokio::time::timeout_at;

use super::{permission::check_may_publish, reply, route::Route, service_proxy};
use crate::{Cluster, objects::Objects};

/// The in-memory broker answers only when every retry has ended, which by default takes up to 205
/// s. Hanging up earlier would cancel them, and the dead letter with them.
const TIMEOUT: Duration = Duration::from_secs(300);

pub async fn publish_event(
    cluster: &Cluster,
    key: &FunctionKey,
    publication: &Publication,
) -> Result<Published> {
    cluster.check_in_scope(key.namespace())?;
    let fresh_id = format!("{:032x}", fastrand::u128(..));
    let mut attributes = broker::attributes(publication, &fresh_id)?;
    let request = Request::new(&broker::invocation(key, publication, &attributes), &fresh_id)?
        .without_test_headers();
    // A trigger's filter can match on the content type, even one that was only guessed.
    if let Some(media_type) =
        request.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok())
    {
        attributes.insert("datacontenttype".into(), media_type.into());
    }
    let (permission, address, triggers) = tokio::join!(
        check_may_publish(cluster.objects(), key.namespace()),
        broker_address(cluster.objects(), key),
        cluster.objects().list(&TRIGGER, key.namespace(), ""),
    );
    permission?;
    let address = address?;
    let route = match broker::way(key, &address, cluster.settings.ingresses.private.as_ref())? {
        Way::Origin(ingress) => {
            Route::Ingress { host: ingress.host_str().unwrap_or_default().to_owned(), ingress }
        }
        Way::ServiceProxy(service) => {
            request.check_for_service_proxy()?;
            Route::ServiceProxy {
                service,
                host: format!("{}.{}.svc", service.name, service.namespace),
            }
        }
    };

    let sending = route.prepare_send(cluster, request)?;
    let began = Instant::now();
    let deadline = (began + TIMEOUT).into();
    let (head, body) = timeout_at(deadline, sending).await.map_err(|_| timed_out())??.into_parts();
    let (bytes, _) = reply::read(body, deadline).await;
    if let Route::ServiceProxy { service, .. } = &route
        && let Err(mut error) = service_proxy::check_reply(cluster, service, head.status, &bytes)
    {
        if error.kind == ErrorKind::Forbidden {
            error.next_step =
                format!("Ask for create on services/proxy in the namespace {}.", service.namespace);
        }
        return Err(error);
    }
    Ok(Published {
        broker: key.clone(),
        address,
        id: attributes.get("id").cloned().unwrap_or(fresh_id),
        status: head.status.as_u16(),
        is_accepted: head.status.is_success(),
        milliseconds: began.elapsed().as_secs_f64() * 1000.0,
        route: route.describe(),
        // Publishing needs no right to list triggers.
        subscribers: triggers
            .ok()
            .flatten()
            .and_then(|triggers| broker::subscribers(key, &triggers, &attributes)),
        note: broker::explain(head.status.as_u16()).map(str::to_owned),
    })
}

async fn broker_address(objects: Objects<'_>, key: &FunctionKey) -> Result<String> {
    let Some(broker) = objects.get(&BROKER, key.namespace(), key.name()).await? else {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("There is no broker {} in the namespace {}.", key.name(), key.namespace()),
            "A function's first subscription to it creates it.",
        ));
    };
    let Some(address) = broker["status"]["address"]["url"].as_str() else {
        return Err(Error::new(
            ErrorKind::NotFound,
            format!("The broker {} has no address yet.", key.name()),
            "Wait until it is ready. The Triggers page shows its status.",
        ));
    };
    Ok(address.to_owned())
}

fn timed_out() -> Error {
    Error::new(
        ErrorKind::Timeout,
        format!("The broker did not answer within {} s.", TIMEOUT.as_secs()),
        "Some subscribers may have got the event, which was not sent again.",
    )
}
