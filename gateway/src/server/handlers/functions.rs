//! Reading functions: the list, one function, and its raw objects.

use std::sync::Arc;

use axum::{Json, http::header, response::IntoResponse};
use funcboard_api::{Detail, FunctionList, NamespaceRequest, Range, Result};
use funcboard_cluster::{
    add_typed_namespace, feed::read_detail, metrics::list_functions_with_usage,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::{
    caller::Caller,
    extract::{InEnvironment, JsonBody, OfFunction, Parameters},
    failure::{Answer, Failure},
};

#[derive(Deserialize, JsonSchema)]
pub struct ListParameters {
    /// Adds each function's `usage` over this range.
    range: Option<Range>,
}

pub async fn list(
    caller: Caller,
    Parameters(parameters): Parameters<ListParameters>,
) -> Json<FunctionList> {
    Json(list_functions_with_usage(&caller.clusters(), parameters.range).await)
}

pub async fn detail(caller: Caller, OfFunction(cluster, key): OfFunction) -> Answer<Arc<Detail>> {
    let _watch = caller.watch(&cluster, &key)?;
    Ok(Json(read_detail(&cluster, &key).await?))
}

pub async fn add_namespace(
    InEnvironment(cluster, _): InEnvironment,
    body: JsonBody<NamespaceRequest>,
) -> Answer<()> {
    let NamespaceRequest { namespace } = body.read().await?;
    Ok(Json(add_typed_namespace(&cluster, &namespace).await?))
}

pub async fn read_objects(
    InEnvironment(cluster, path): InEnvironment,
) -> Result<impl IntoResponse, Failure> {
    let part = |name| path.get(name).map(String::as_str);
    let json = cluster
        .read_raw(
            part("namespace").unwrap_or_default(),
            part("plural").unwrap_or_default(),
            part("name"),
        )
        .await?;
    Ok(([(header::CONTENT_TYPE, "application/json")], json))
}
