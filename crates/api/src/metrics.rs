//! Charts and sparklines. A missing value is `None`, never zero.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, FunctionKey, Range, Span, UnixTime, Window};

/// How many functions one request for sparklines may name.
pub const MAX_SPARKLINES: usize = 100;

/// This gives the times of a chart's points, which are `start`, `start + step` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Timeline {
    pub start: UnixTime,
    /// The points are this many seconds apart.
    pub step: i64,
    /// Each series has this many values.
    pub points: usize,
}

impl Timeline {
    pub fn time(self, index: usize) -> UnixTime {
        self.start + self.step * index as i64
    }

    pub fn end(self) -> UnixTime {
        self.time(self.points.saturating_sub(1))
    }
}

/// These are the charts and figures of one function. A value that is not known is null, and never
/// zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Metrics {
    /// This says in words where the figures come from.
    pub source: String,
    /// For a window, this is the shortest range that is at least as long.
    pub range: Range,
    /// This is the window that was asked for, widened to whole steps. It is absent for a range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    pub timeline: Timeline,
    /// This charts the requests per second, by status class.
    pub invocations: Chart,
    /// This counts the requests over the whole range, where they are known.
    pub total: Option<Total>,
    /// This divides the total by revision and status class. There is no entry for a count of zero.
    pub counts: Vec<RequestCount>,
    /// This charts the 50th, 95th and 99th percentiles of latency in milliseconds, from when a
    /// request reaches a pod.
    pub latency: Chart,
    /// This charts latency in milliseconds from when a request reaches the activator, where it
    /// waits for a pod. Not all requests pass through the activator.
    pub latency_with_wait: Chart,
    /// This is the 95th percentile of `latency` over the whole range.
    pub p95: Option<f64>,
    /// This is the 95th percentile of `latency_with_wait` over the whole range.
    pub p95_with_wait: Option<f64>,
    /// This charts how many pods the autoscaler requested, and how many were ready.
    pub pods: Chart,
    /// This charts the use of CPU, in millicores.
    pub cpu: Chart,
    /// This charts the use of memory, in MiB.
    pub memory: Chart,
    pub present: Present,
    /// If it is true, each chart has a series for each revision. Latency is then the 95th
    /// percentile, and pods are the ready ones.
    pub by_revision: bool,
    /// It is null where the autoscaler's metrics are missing.
    #[serde(default)]
    pub cold_starts: Option<ColdStarts>,
    /// It is null where the revision that serves has no CPU limit, or none of its pods was
    /// measured.
    #[serde(default)]
    pub cpu_limit: Option<Limit>,
    /// It is null where the revision that serves has no memory limit, or none of its pods was
    /// measured.
    #[serde(default)]
    pub memory_limit: Option<Limit>,
}

impl Metrics {
    pub fn span(&self) -> Span {
        match self.window {
            Some(window) => Span::Between(window),
            None => Span::Last(self.range),
        }
    }

    /// The requests and the 5xx among them. A chart that has no line may still know that there were
    /// none.
    pub fn requests_and_errors(&self) -> Option<(u64, u64)> {
        let errors = self
            .counts
            .iter()
            .filter(|count| count.class == "5xx")
            .map(|count| count.requests)
            .sum();
        match (self.total, &self.invocations) {
            (Some(total), _) => Some((total.requests, errors)),
            (None, Chart::NoData(gap)) if gap.reason == NoDataReason::NoRequests => Some((0, 0)),
            (None, _) => None,
        }
    }
}

/// This counts the times that a revision went from no pod to wanting one. A new revision's first
/// pod is not among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ColdStarts {
    pub count: u64,
    /// Half of the cold starts had answered their first request within this time. It is a bound of
    /// a latency bucket.
    pub median_ms: Option<f64>,
    /// This is the same figure for the slowest cold start. From 10 seconds on there may be no
    /// further bucket, so it is no bound then.
    pub slowest_ms: Option<f64>,
}

/// This compares what one pod may use with what the busiest did use. The units are those of the
/// chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Limit {
    /// One pod may use this much.
    pub amount: f64,
    /// This is the use of the busiest pod at each point of the timeline.
    pub busiest_pod: Vec<Option<f64>>,
    /// This is a sentence of advice, where the limit is close or several times too large.
    pub hint: Option<String>,
}

/// This counts one revision's replies of one status class, over the range.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RequestCount {
    pub revision: String,
    /// This is the class of status, such as `2xx`.
    pub class: String,
    pub requests: u64,
    /// The activator failed this many of the requests, because no pod came.
    pub unanswered: u64,
}

/// These figures are measured now, whatever the range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Present {
    /// This many pods are ready.
    pub pods: Option<f64>,
    /// This is the use of CPU in millicores, without the queue-proxy.
    pub cpu: Option<f64>,
    /// This is the use of memory in MiB, without the queue-proxy.
    pub memory: Option<f64>,
}

/// This compares the requests of a function's revisions over one range.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Comparison {
    /// The keys are the revisions' names. A revision with no requests is left out.
    pub revisions: BTreeMap<String, RevisionFigures>,
    /// This says why there are no figures, if so.
    pub no_data: Option<NoData>,
}

/// These are one revision's figures over the range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RevisionFigures {
    pub requests: u64,
    /// This many of the requests were answered with a 5xx.
    pub errors: u64,
    /// This is the median latency, in milliseconds.
    pub p50: Option<f64>,
    /// This is the 95th percentile of latency, in milliseconds.
    pub p95: Option<f64>,
    /// This is the 99th percentile of latency, in milliseconds.
    pub p99: Option<f64>,
}

/// This counts a function's requests over the range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Total {
    pub requests: u64,
    /// It is true if a counter began or was reset within the range, so some requests may have been
    /// missed.
    pub approximate: bool,
}

/// A chart has either its series, or the reason why it has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Chart {
    Series(Vec<Series>),
    NoData(NoData),
}

/// A series is one line of a chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Series {
    /// The name says what the line shows, such as a status class, a percentile or a revision.
    pub name: String,
    /// There is one value for each point of the timeline. It is null where nothing was measured.
    pub values: Vec<Option<f64>>,
}

/// This says why figures or logs are missing, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NoData {
    pub reason: NoDataReason,
    pub message: String,
    pub next_step: String,
}

/// This is a code for why figures or logs are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum NoDataReason {
    /// No store is configured, and none was found.
    NotConfigured,
    /// The store could not be reached, or did not answer in time.
    Unreachable,
    /// The gateway may not read the store, or has no credential that it accepts.
    Forbidden,
    /// The query failed in some other way.
    QueryFailed,
    /// Prometheus answers, but holds nothing from Knative.
    NoKnativeSeries,
    /// Prometheus has no series that count the requests.
    NoRequestSeries,
    /// Requests were counted, but not timed.
    NoLatencySeries,
    /// Prometheus has none of the autoscaler's series for the function.
    NoPodSeries,
    /// Prometheus has none of the activator's series.
    NoActivatorSeries,
    /// Prometheus has no series for the pods' CPU or memory.
    NoUsageSeries,
    /// Eventing's metrics are not scraped, or do not count a trigger's deliveries.
    NoEventingSeries,
    /// Requests would have been counted, and there were none.
    NoRequests,
}

impl NoData {
    /// Whether asking again soon may give data.
    pub fn may_pass(&self) -> bool {
        self.reason == NoDataReason::Unreachable
    }
}

impl From<Error> for NoData {
    fn from(error: Error) -> Self {
        use crate::ErrorKind::*;
        let reason = match error.kind {
            Unreachable | Timeout => NoDataReason::Unreachable,
            Forbidden | Credential => NoDataReason::Forbidden,
            _ => NoDataReason::QueryFailed,
        };
        Self { reason, message: error.message, next_step: error.next_step }
    }
}

/// These are the request rates of several functions, each by its `NAMESPACE/NAME`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sparklines {
    /// Each list has the requests per second over the range, oldest first. A function with no
    /// requests in the range is left out.
    pub rates: BTreeMap<FunctionKey, Vec<Option<f64>>>,
    /// Each list has the 5xx replies per second. A function with none is left out.
    #[serde(default)]
    pub errors: BTreeMap<FunctionKey, Vec<Option<f64>>>,
    /// It is set when nothing can be said about the functions that are left out.
    pub no_data: Option<NoData>,
}
