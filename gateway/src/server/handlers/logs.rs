//! What a function has logged in the past, and the errors in that.

use axum::Json;
use funcboard_api::{ErrorGroups, Level, LogFilter, LogPage, LogSelection, Range, Span, UnixTime};
use funcboard_cluster::{
    logs::{open_log_history, read_error_groups},
    now,
};
use funcboard_knative::logs::Interest;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::{
    caller::Caller,
    extract::{OfFunction, Parameters},
    failure::Answer,
};

const DEFAULT_PAGE_LINES: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HistoryParameters {
    /// The lines come from this range, which ends now. The default is 7 days.
    range: Option<Range>,
    /// With `to`, this sets a window of at most 7 days in place of the range.
    from: Option<UnixTime>,
    /// The window ends at this time. It goes with `from`.
    to: Option<UnixTime>,
    /// To page backwards, pass the `earlier` of the page that you have.
    before: Option<i64>,
    /// The page has at most this many lines. The default is 1,000, and the maximum 5,000.
    limit: Option<usize>,
    /// Only this revision's lines are read. By default, those of every revision are.
    revision: Option<String>,
    /// This container's lines are read. By default, it is the container that serves.
    container: Option<String>,
    /// The store may leave out lines below this level. The caller still has to filter.
    level: Option<Level>,
    /// The store may leave out lines that cannot match this text. The caller still has to filter.
    search: Option<String>,
}

pub async fn history(
    OfFunction(cluster, key): OfFunction,
    Parameters(parameters): Parameters<HistoryParameters>,
) -> Answer<LogPage> {
    let window = Span::of_parameters(
        parameters.range.unwrap_or(Range::Week),
        parameters.from,
        parameters.to,
    )?
    .window(now());
    let selection = LogSelection {
        revision: parameters.revision,
        container: parameters.container,
        ..LogSelection::default()
    };
    let interest =
        Interest::of(&LogFilter::new(parameters.level, &parameters.search.unwrap_or_default()));
    let history = open_log_history(&cluster, &key, &selection, window).await?;
    Ok(Json(
        history
            .page(parameters.before, parameters.limit.unwrap_or(DEFAULT_PAGE_LINES), interest)
            .await,
    ))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ErrorParameters {
    /// The errors come from this range, which ends now.
    #[serde(default)]
    range: Range,
    /// With `to`, this sets a window of at most 7 days in place of the range.
    from: Option<UnixTime>,
    /// The window ends at this time. It goes with `from`.
    to: Option<UnixTime>,
}

pub async fn errors(
    caller: Caller,
    OfFunction(cluster, key): OfFunction,
    Parameters(parameters): Parameters<ErrorParameters>,
) -> Answer<ErrorGroups> {
    let window =
        Span::of_parameters(parameters.range, parameters.from, parameters.to)?.window(now());
    let _watch = caller.watch(&cluster, &key)?;
    Ok(Json(read_error_groups(&cluster, &key, window).await?))
}
