//! The routes under `/api/v1`, apart from the stream.

use std::sync::Arc;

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
    Gateway,
    audit::Audit,
    extract::{Failure, InEnvironment, OfFunction, Parameters, read_json},
};

pub type Answer<T> = Result<Json<T>, Failure>;

pub async fn list(State(gateway): State<Arc<Gateway>>) -> Json<FunctionList> {
    Json(list_functions(&gateway.clusters).await)
}

pub async fn detail(OfFunction(cluster, key): OfFunction) -> Answer<Arc<Detail>> {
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
    State(gateway): State<Arc<Gateway>>,
    InEnvironment(cluster, _): InEnvironment,
    Parameters(asked): Parameters<SparklineParameters>,
) -> Answer<Sparklines> {
    let functions = asked.functions.split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?;
    Ok(Json(cluster.sparklines(&functions, gateway.session.default_range.for_sparklines()).await?))
}

pub async fn invoke(
    State(gateway): State<Arc<Gateway>>,
    OfFunction(cluster, key): OfFunction,
    request: Request,
) -> Answer<Reply> {
    Ok(Json(send(&gateway, &cluster, &key, &read_json(request).await?).await?))
}

pub async fn invoke_both(
    State(gateway): State<Arc<Gateway>>,
    OfFunction(cluster, key): OfFunction,
    request: Request,
) -> Answer<PairedReplies> {
    let PairedInvocation { invocation, tags } = read_json(request).await?;
    let [first, second] = tags.map(|tag| Invocation { tag: Some(tag), ..invocation.clone() });
    let (first, second) =
        tokio::try_join!(send(&gateway, &cluster, &key, &first), send(&gateway, &cluster, &key, &second))?;
    Ok(Json(PairedReplies { diff: diff_replies(&first, &second), replies: vec![first, second] }))
}

async fn send(
    gateway: &Gateway,
    cluster: &Cluster,
    key: &FunctionKey,
    invocation: &Invocation,
) -> Result<Reply, Error> {
    let audit = Audit::begin("invoke", cluster.name(), key);
    let sending = async {
        gateway.check_not_read_only()?;
        let _place = gateway.invocations.enter()?;
        cluster.prepare_invocation(key, invocation).await?.send().await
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
    let through_gateway = || {
        let function_path = uri.path().trim_start_matches(gateway.site.base_path.as_str()).trim_end_matches("/curl");
        let url = format!("{}{function_path}/invoke", gateway.site.own_address);
        gateway_curl_command(&url, &gateway.token.shell_expression(), &serde_json::json!(invocation).to_string())
    };
    let command = cluster.prepare_invocation(&key, &invocation).await?.curl_command().unwrap_or_else(through_gateway);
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
