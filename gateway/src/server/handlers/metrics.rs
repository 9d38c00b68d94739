//! The named Prometheus queries.

use axum::Json;
use funcboard_api::{
    Comparison, EnvironmentUsage, Metrics, Range, Result, Span, Sparklines, UnixTime,
};
use funcboard_cluster::metrics::{read_comparison, read_metrics, read_sparklines, read_usage};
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
    /// With `to`, this sets a window of at most 7 days in place of the range.
    from: Option<UnixTime>,
    /// The window ends at this time. It goes with `from`.
    to: Option<UnixTime>,
    /// Gives each chart a series for each revision. A comparison always does.
    #[serde(default)]
    by_revision: bool,
}

pub async fn charts(
    OfFunction(cluster, key): OfFunction,
    Parameters(parameters): Parameters<MetricsParameters>,
) -> Answer<Metrics> {
    let split = if parameters.by_revision { Split::ByRevision } else { Split::Whole };
    let span = Span::of_parameters(parameters.range, parameters.from, parameters.to)?;
    Ok(Json(read_metrics(&cluster, &key, span, split).await?))
}

pub async fn comparison(
    OfFunction(cluster, key): OfFunction,
    Parameters(parameters): Parameters<MetricsParameters>,
) -> Answer<Comparison> {
    let span = Span::of_parameters(parameters.range, parameters.from, parameters.to)?;
    Ok(Json(read_comparison(&cluster, &key, span).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SparklineParameters {
    /// This names up to 100 functions, each as `NAMESPACE/NAME`, separated by commas.
    functions: String,
    /// The default is half an hour, or five minutes on the local cluster.
    range: Option<Range>,
}

pub async fn sparklines(
    caller: Caller,
    InEnvironment(cluster, _): InEnvironment,
    Parameters(parameters): Parameters<SparklineParameters>,
) -> Answer<Sparklines> {
    let functions =
        parameters.functions.split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?;
    let range = parameters.range.unwrap_or(caller.project.default_range.for_sparklines());
    Ok(Json(read_sparklines(&cluster, &functions, range).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UsageParameters {
    #[serde(default)]
    range: Range,
}

pub async fn usage(
    InEnvironment(cluster, _): InEnvironment,
    Parameters(parameters): Parameters<UsageParameters>,
) -> Json<EnvironmentUsage> {
    Json(read_usage(&cluster, parameters.range).await)
}
