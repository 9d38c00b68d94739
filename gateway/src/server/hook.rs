//! GitLab's webhooks. The function's own token opens this route, and nothing else does.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::StatusCode,
};
use funcboard_api::{MAX_BODY_BYTES, body_too_large};
use funcboard_knative::trigger::events::from_gitlab;
use funcboard_operate::Function;

use super::{
    Gateway,
    access::unauthenticated,
    audit::Audit,
    extract::{Failure, OfFunction},
};

/// GitLab gives up after ten seconds and switches off a hook that keeps failing, so it is answered before the
/// function is called.
pub async fn gitlab(
    State(gateway): State<Arc<Gateway>>,
    named: Result<OfFunction, Failure>,
    request: Request,
) -> Result<(StatusCode, &'static str), Failure> {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    // A stranger learns neither the environments nor what is wrong with the cluster.
    let (Ok(OfFunction(cluster, key)), Some(token)) = (named, header("x-gitlab-token")) else {
        return Err(unauthenticated().into());
    };
    let place = gateway.hooks.enter()?;
    Function::new(&cluster, &key).map_err(|_| unauthenticated())?.check_hook_token(token).await.map_err(|error| {
        match error.kind {
            funcboard_api::ErrorKind::Unauthenticated => error,
            kind => funcboard_api::Error::new(kind, "The token cannot be checked now.", "Look at the function's page."),
        }
    })?;
    gateway.check_not_read_only()?;
    let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| body_too_large())?;
    let Some(event) = from_gitlab(&body, header("idempotency-key").or(header("x-gitlab-event-uuid")))? else {
        return Ok((StatusCode::OK, "This kind of hook is not passed on.\n"));
    };
    tokio::spawn(async move {
        let audit = Audit::begin("webhook", cluster.name(), &key).by("GitLab");
        let reply = async { cluster.prepare_invocation(&key, &event).await?.send().await }.await;
        audit.end(&reply, |reply| reply.status.to_string());
        drop(place);
    });
    Ok((StatusCode::ACCEPTED, "Accepted.\n"))
}
