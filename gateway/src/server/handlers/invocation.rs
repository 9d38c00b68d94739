//! Test requests.

use std::sync::atomic::Ordering;

use axum::extract::OriginalUri;
use funcboard_api::{
    CurlCommand, Error, FunctionKey, Invocation, PairedInvocation, PairedReplies, Reply, Result,
};
use funcboard_cluster::{
    Cluster,
    invoke::{curl::gateway_curl_command, prepare_invocation},
};

use crate::{
    reply_diff::diff_replies,
    server::{
        Authentication,
        audit::Audit,
        body::HeldJson,
        caller::Caller,
        extract::{JsonBody, OfFunction},
        failure::Failure,
        limits::Permit,
    },
};

pub async fn invoke(
    caller: Caller,
    OfFunction(cluster, key): OfFunction,
    body: JsonBody<Invocation>,
) -> Result<HeldJson<Reply>, Failure> {
    let permit = acquire_permit(&caller, &cluster, &key)?;
    let invocation = body.read().await?;
    let reply = send(&caller, &cluster, &key, &invocation).await?;
    Ok(HeldJson(reply, vec![permit]))
}

pub async fn invoke_both(
    caller: Caller,
    OfFunction(cluster, key): OfFunction,
    body: JsonBody<PairedInvocation>,
) -> Result<HeldJson<PairedReplies>, Failure> {
    let permits =
        vec![acquire_permit(&caller, &cluster, &key)?, acquire_permit(&caller, &cluster, &key)?];
    let PairedInvocation { invocation, tags } = body.read().await?;
    let [first, second] = tags.map(|tag| Invocation { tag: Some(tag), ..invocation.clone() });
    let (first, second) = tokio::try_join!(
        send(&caller, &cluster, &key, &first),
        send(&caller, &cluster, &key, &second)
    )?;
    Ok(HeldJson(
        PairedReplies { diff: diff_replies(&first, &second), replies: vec![first, second] },
        permits,
    ))
}

/// An invocation that the limit refuses gets an audit line too.
fn acquire_permit(caller: &Caller, cluster: &Cluster, key: &FunctionKey) -> Result<Permit> {
    let permit = caller.gateway.limits.invocations.acquire(caller.id());
    if let Err(refusal) = &permit {
        Audit::begin("invoke", caller, cluster.name()).of(key).refuse(refusal);
    }
    permit
}

async fn send(
    caller: &Caller,
    cluster: &Cluster,
    key: &FunctionKey,
    invocation: &Invocation,
) -> Result<Reply> {
    let sending = async {
        let prepared = prepare_invocation(cluster, key, invocation).await?;
        caller.project.environment(cluster.name())?.invocations.fetch_add(1, Ordering::Relaxed);
        prepared.send().await
    };
    caller.gateway.act(Audit::begin("invoke", caller, cluster.name()).of(key), sending).await
}

pub async fn curl(
    caller: Caller,
    OfFunction(cluster, key): OfFunction,
    OriginalUri(uri): OriginalUri,
    body: JsonBody<Invocation>,
) -> Result<HeldJson<CurlCommand>, Failure> {
    // The command holds the request's body, so it can be as large as a reply.
    let gateway = &caller.gateway;
    let permit = gateway.limits.invocations.acquire(caller.id())?;
    let invocation = body.read().await?;
    let direct_command = prepare_invocation(&cluster, &key, &invocation).await?.curl_command();
    let command = match (direct_command, &gateway.authentication) {
        (Some(command), _) => command,
        (None, Authentication::Token(token)) => {
            let url =
                format!("{}{}/invoke", gateway.site.origin, uri.path().trim_end_matches("/curl"));
            gateway_curl_command(
                &url,
                &token.shell_expression(),
                &serde_json::json!(invocation).to_string(),
            )
        }
        (None, Authentication::SignIn(_)) => {
            let next_step =
                "Send it from this page, or with funcboard invoke and a kubeconfig of your own.";
            return Err(Error::invalid(
                "This function is only reachable through the API server, so there is no curl \
                 command for it.",
                next_step,
            )
            .into());
        }
    };
    Ok(HeldJson(CurlCommand { command }, vec![permit]))
}
