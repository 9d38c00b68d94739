//! Test requests.

use std::sync::{Arc, atomic::Ordering};

use axum::{
    Json,
    extract::{OriginalUri, State},
};
use funcboard_api::{CurlCommand, Error, FunctionKey, Invocation, PairedInvocation, PairedReplies, Reply, Result};
use funcboard_cluster::Cluster;
use funcboard_knative::{diff::diff_replies, invocation::gateway_curl_command};

use crate::server::{
    Door, Gateway,
    audit::Audit,
    caller::Caller,
    extract::{JsonBody, OfFunction},
    failure::Answer,
};

pub async fn invoke(caller: Caller, OfFunction(cluster, key): OfFunction, body: JsonBody<Invocation>) -> Answer<Reply> {
    Ok(Json(send(&caller, &cluster, &key, &body.read().await?).await?))
}

pub async fn invoke_both(
    caller: Caller,
    OfFunction(cluster, key): OfFunction,
    body: JsonBody<PairedInvocation>,
) -> Answer<PairedReplies> {
    let PairedInvocation { invocation, tags } = body.read().await?;
    let [first, second] = tags.map(|tag| Invocation { tag: Some(tag), ..invocation.clone() });
    let (first, second) =
        tokio::try_join!(send(&caller, &cluster, &key, &first), send(&caller, &cluster, &key, &second))?;
    Ok(Json(PairedReplies { diff: diff_replies(&first, &second), replies: vec![first, second] }))
}

async fn send(caller: &Caller, cluster: &Cluster, key: &FunctionKey, invocation: &Invocation) -> Result<Reply> {
    let sending = async {
        let _place = caller.gateway.limits.invocations.enter(caller.id())?;
        let prepared = cluster.prepare_invocation(key, invocation).await?;
        caller.project.environment(cluster.name())?.invocations.fetch_add(1, Ordering::Relaxed);
        prepared.send().await
    };
    caller.gateway.act(Audit::begin("invoke", caller, cluster.name()).of(key), sending).await
}

pub async fn curl(
    State(gateway): State<Arc<Gateway>>,
    OfFunction(cluster, key): OfFunction,
    OriginalUri(uri): OriginalUri,
    body: JsonBody<Invocation>,
) -> Answer<CurlCommand> {
    let invocation = body.read().await?;
    let command = match (cluster.prepare_invocation(&key, &invocation).await?.curl_command(), &gateway.door) {
        (Some(command), _) => command,
        (None, Door::Token(token)) => {
            let url = format!("{}{}/invoke", gateway.site.origin, uri.path().trim_end_matches("/curl"));
            gateway_curl_command(&url, &token.shell_expression(), &serde_json::json!(invocation).to_string())
        }
        (None, Door::SignIn(_)) => {
            let next_step = "Send it from this page, or with funcboard invoke and a kubeconfig of your own.";
            return Err(Error::invalid("Only the API server reaches this function, so curl cannot.", next_step).into());
        }
    };
    Ok(Json(CurlCommand { command }))
}
