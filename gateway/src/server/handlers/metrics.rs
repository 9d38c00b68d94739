//! The named Prometheus queries.

use axum::Json;
use funcboard_api::{Comparison, Metrics, Range, Result, Sparklines};
use funcboard_knative::metrics::Split;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::{
    caller::Caller,
    extract::{InEnvironment, OfFunction, Parameters},
    failure::Answer,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MetricsParameters {
    #[serde(default)]
    range: Range,
    /// Gives each chart a series for each revision. A comparison always does.
    #[serde(default)]
    by_revision: bool,
}

pub async fn charts(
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

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SparklineParameters {
    /// Up to 100 functions, each as `NAMESPACE/NAME`, separated by commas.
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
