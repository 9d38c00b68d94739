//! The routes under `/api/v1`, apart from the stream.

use std::sync::{Arc, atomic::Ordering};

use axum::{
    Json,
    extract::{OriginalUri, Request, State},
    http::{StatusCode, header},
    response::IntoResponse,
};
use funcboard_api::{
    Comparison, CurlCommand, Detail, Error, ErrorKind, FunctionKey, FunctionList, Invocation, Metrics,
    NamespaceRequest, PairedInvocation, PairedReplies, Range, Reply, Sparklines,
};
use funcboard_cluster::{Cluster, feed::list_functions};
use funcboard_knative::{diff::diff_replies, invocation::gateway_curl_command, metrics::Split};
use serde::Deserialize;

use super::{
    Door, Gateway,
    audit::Audit,
    caller::Caller,
    extract::{Failure, InEnvironment, OfFunction, Parameters, read_json},
};

pub type Answer<T> = Result<Json<T>, Failure>;

pub async fn list(caller: Caller) -> Json<FunctionList> {
    Json(list_functions(&caller.clusters()).await)
}

pub async fn detail(caller: Caller, OfFunction(cluster, key): OfFunction) -> Answer<Arc<Detail>> {
    let _watch = caller.watch(&cluster, &key)?;
    Ok(Json(cluster.detail(&key).await?))
}

pub async fn add_namespace(InEnvironment(cluster, _): InEnvironment, request: Request) -> Answer<()> {
    let NamespaceRequest { namespace } = read_json(request).await?;
    Ok(Json(cluster.add_namespace(&namespace).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MetricsParameters {
    #[serde(default)]
    range: Range,
    #[serde(default)]
    by_revision: bool,
}

pub async fn metrics(
    OfFunction(cluster, key): OfFunction,
    Parameters(asked): Parameters<MetricsParameters>,
) -> Answer<Metrics> {
    let split = if asked.by_revision { Split::ByRevision } else { Split::Whole };
    Ok(Json(cluster.metrics(&key, asked.range, split).await?))
}

pub async fn comparison(
    OfFunction(cluster, key): OfFunction,
    Parameters(asked): Parameters<MetricsParameters>,
) -> Answer<Comparison> {
    Ok(Json(cluster.comparison(&key, asked.range).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SparklineParameters {
    /// `NAMESPACE/NAME`, separated by commas.
    functions: String,
}

pub async fn sparklines(
    caller: Caller,
    InEnvironment(cluster, _): InEnvironment,
    Parameters(asked): Parameters<SparklineParameters>,
) -> Answer<Sparklines> {
    let functions = asked.functions.split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?;
    Ok(Json(cluster.sparklines(&functions, caller.project.default_range.for_sparklines()).await?))
}

pub async fn invoke(caller: Caller, OfFunction(cluster, key): OfFunction, request: Request) -> Answer<Reply> {
    Ok(Json(send(&caller, &cluster, &key, &read_json(request).await?).await?))
}

pub async fn invoke_both(
    caller: Caller,
    OfFunction(cluster, key): OfFunction,
    request: Request,
) -> Answer<PairedReplies> {
    let PairedInvocation { invocation, tags } = read_json(request).await?;
    let [first, second] = tags.map(|tag| Invocation { tag: Some(tag), ..invocation.clone() });
    let (first, second) =
        tokio::try_join!(send(&caller, &cluster, &key, &first), send(&caller, &cluster, &key, &second))?;
    Ok(Json(PairedReplies { diff: diff_replies(&first, &second), replies: vec![first, second] }))
}

async fn send(caller: &Caller, cluster: &Cluster, key: &FunctionKey, invocation: &Invocation) -> Result<Reply, Error> {
    let audit = Audit::begin("invoke", caller, cluster.name()).of(key);
    let sending = async {
        caller.gateway.check_not_read_only()?;
        let _place = caller.gateway.limits.invocations.enter(caller.id())?;
        let prepared = cluster.prepare_invocation(key, invocation).await?;
        caller.project.environment(cluster.name())?.invocations.fetch_add(1, Ordering::Relaxed);
        prepared.send().await
    };
    let reply = sending.await;
    audit.end(&reply, |reply| reply.status.to_string());
    reply
}

pub async fn curl(
    State(gateway): State<Arc<Gateway>>,
    OfFunction(cluster, key): OfFunction,
    OriginalUri(uri): OriginalUri,
    request: Request,
) -> Answer<CurlCommand> {
    let invocation: Invocation = read_json(request).await?;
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

pub async fn read_objects(InEnvironment(cluster, path): InEnvironment) -> Result<impl IntoResponse, Failure> {
    let part = |name| path.get(name).map(String::as_str);
    let json = cluster
        .read_raw(part("namespace").unwrap_or_default(), part("plural").unwrap_or_default(), part("name"))
        .await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json))
}

pub async fn unknown_route() -> Failure {
    Error::new(ErrorKind::NotFound, "There is no such route.", "See docs/api.md for the routes.").into()
}

pub async fn wrong_method() -> Failure {
    Failure(
        StatusCode::METHOD_NOT_ALLOWED,
        Error::invalid("This route does not take that method.", "See docs/api.md for the routes."),
    )
}
