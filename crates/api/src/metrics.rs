//! Charts and sparklines. A missing value is `None`, never zero.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, FunctionKey, UnixTime};

/// How many functions one request for sparklines may name.
pub const MAX_SPARKLINES: usize = 100;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Range {
    #[serde(rename = "5m")]
    FiveMinutes,
    #[serde(rename = "15m")]
    FifteenMinutes,
    #[serde(rename = "30m")]
    HalfHour,
    #[default]
    #[serde(rename = "1h")]
    Hour,
    #[serde(rename = "6h")]
    SixHours,
    #[serde(rename = "24h")]
    Day,
    #[serde(rename = "7d")]
    Week,
}

impl Range {
    pub const ALL: [Self; 7] =
        [Self::FiveMinutes, Self::FifteenMinutes, Self::HalfHour, Self::Hour, Self::SixHours, Self::Day, Self::Week];

    fn facts(self) -> (&'static str, &'static str, i64) {
        match self {
            Self::FiveMinutes => ("5m", "5 min", 300),
            Self::FifteenMinutes => ("15m", "15 min", 900),
            Self::HalfHour => ("30m", "30 min", 1_800),
            Self::Hour => ("1h", "1 h", 3_600),
            Self::SixHours => ("6h", "6 h", 21_600),
            Self::Day => ("24h", "24 h", 86_400),
            Self::Week => ("7d", "7 d", 604_800),
        }
    }

    /// As written in an address.
    pub fn code(self) -> &'static str {
        self.facts().0
    }

    pub fn label(self) -> &'static str {
        self.facts().1
    }

    pub fn seconds(self) -> i64 {
        self.facts().2
    }

    /// Sparklines cover half an hour, unless charts open on less.
    pub fn for_sparklines(self) -> Self {
        if self.seconds() < Self::HalfHour.seconds() { self } else { Self::HalfHour }
    }
}

/// The times of a chart's points: `start`, `start + step` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Timeline {
    pub start: UnixTime,
    pub step: i64,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Metrics {
    /// Where the figures come from, in words.
    pub source: String,
    pub range: Range,
    pub timeline: Timeline,
    /// Requests per second, by status class.
    pub invocations: Chart,
    pub total: Option<Total>,
    /// The total, by revision and status class. There is no entry for zero.
    pub counts: Vec<RequestCount>,
    /// Milliseconds, from when a request reaches a pod.
    pub latency: Chart,
    /// Milliseconds, from when a request reaches the activator, where it waits for a pod. Not all pass through it.
    pub latency_with_wait: Chart,
    /// The 95th percentile of `latency` over the whole range.
    pub p95: Option<f64>,
    /// The same for `latency_with_wait`.
    pub p95_with_wait: Option<f64>,
    pub pods: Chart,
    /// Millicores.
    pub cpu: Chart,
    /// MiB.
    pub memory: Chart,
    pub present: Present,
    /// Each chart has a series for each revision. Latency is then the 95th percentile, and pods are the ready ones.
    pub by_revision: bool,
}

/// One revision's replies of one status class, over the range.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RequestCount {
    pub revision: String,
    /// Such as `2xx`.
    pub class: String,
    pub requests: u64,
    /// How many of them the activator failed because no pod came.
    pub unanswered: u64,
}

/// What is measured now, whatever the range.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Present {
    /// The pods that are ready.
    pub pods: Option<f64>,
    /// Millicores, without the queue-proxy.
    pub cpu: Option<f64>,
    /// MiB, without the queue-proxy.
    pub memory: Option<f64>,
}

/// Each revision's requests over one range. A revision with none is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Comparison {
    pub revisions: BTreeMap<String, RevisionFigures>,
    pub no_data: Option<NoData>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RevisionFigures {
    pub requests: u64,
    /// Those answered with 5xx.
    pub errors: u64,
    /// Milliseconds.
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Total {
    pub requests: u64,
    /// A counter began or was reset within the range, so some requests may have been missed.
    pub approximate: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Chart {
    Series(Vec<Series>),
    NoData(NoData),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Series {
    pub name: String,
    pub values: Vec<Option<f64>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NoData {
    pub reason: NoDataReason,
    pub message: String,
    pub next_step: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum NoDataReason {
    NotConfigured,
    Unreachable,
    Forbidden,
    QueryFailed,
    /// Prometheus answers, but holds nothing from Knative.
    NoKnativeSeries,
    NoRequestSeries,
    /// Requests were counted, but not timed.
    NoLatencySeries,
    NoPodSeries,
    NoActivatorSeries,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Sparklines {
    /// Requests per second. A function with no requests in the range is left out.
    pub rates: BTreeMap<FunctionKey, Vec<Option<f64>>>,
    /// Set when nothing can be said about the functions that are left out.
    pub no_data: Option<NoData>,
}
