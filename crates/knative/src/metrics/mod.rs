//! The catalogue of metric queries, their PromQL, and the charts made from their answers.

mod charts;
mod promql;
pub mod revisions;
mod usage;

use std::collections::BTreeMap;

pub use charts::*;
use funcboard_api::{FunctionKey, Range, Timeline, UnixTime};
pub use promql::promql;
pub use usage::Usage;

/// The labels by which answers are grouped, whatever Knative calls them.
pub const CLASS: &str = "class";
pub const NAMESPACE: &str = "function_namespace";
pub const NAME: &str = "function_name";
pub const REVISION: &str = "revision";
/// `function`, or `queue-proxy`.
pub const PART: &str = "part";
pub const FINDING: &str = "finding";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Split {
    Whole,
    /// Also by [`REVISION`].
    ByRevision,
}

/// Every question that is ever put to a metrics source.
#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    /// Requests in the window before each point, by [`CLASS`].
    Requests(FunctionKey, Split),
    /// Requests in the window before each point, by [`NAMESPACE`] and [`NAME`]. Never empty.
    RequestsOfEach(Vec<FunctionKey>),
    /// This quantile of the latency in the window before each point, in milliseconds.
    Latency(FunctionKey, f64, Split),
    PodsRequested(FunctionKey),
    PodsReady(FunctionKey, Split),
    /// Of these revisions. Unless it is split, by [`PART`].
    Usage(FunctionKey, Vec<String>, Usage, Split),
    /// One series for each [`Finding`] that holds within the window, labelled [`FINDING`]. Never empty.
    Findings(Vec<FunctionKey>),
}

/// What explains a total or an empty chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// A request counter began or was reset.
    CounterRestarted,
    /// Request metrics arrive from some function in the namespace.
    RequestsAreCounted,
    /// The autoscaler's metrics arrive for some function in the namespace.
    PodsAreCounted,
}

impl Finding {
    pub fn word(self) -> &'static str {
        match self {
            Self::CounterRestarted => "counter_restarted",
            Self::RequestsAreCounted => "requests_are_counted",
            Self::PodsAreCounted => "pods_are_counted",
        }
    }
}

/// The points to evaluate, and how far back each one looks. `window` is a multiple of the step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling {
    pub timeline: Timeline,
    pub window: i64,
}

impl Sampling {
    /// At most 180 points that end now. `resolution` is the shortest window that the source can fill, in seconds.
    pub fn chart(range: Range, now: UnixTime, resolution: i64) -> Self {
        let step = match range {
            Range::FiveMinutes => 5,
            Range::FifteenMinutes => 10,
            Range::HalfHour => 15,
            Range::Hour => 30,
            Range::SixHours => 120,
            Range::Day => 600,
            Range::Week => 3_600,
        };
        Self::with_step(range, now, step, resolution)
    }

    pub fn sparkline(range: Range, now: UnixTime, resolution: i64) -> Self {
        Self::with_step(range, now, range.seconds() / 30, resolution)
    }

    /// One point, now, that looks back over the whole range.
    pub fn whole(range: Range, now: UnixTime) -> Self {
        Self::with_step(range, now, range.seconds(), 1)
    }

    fn with_step(range: Range, now: UnixTime, step: i64, resolution: i64) -> Self {
        let timeline =
            Timeline { start: now - range.seconds() + step, step, points: (range.seconds() / step) as usize };
        Self { timeline, window: step * ((resolution + step - 1) / step).max(1) }
    }
}

/// One series of an answer, with a value or a gap for each point of the timeline.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    pub labels: BTreeMap<String, String>,
    pub values: Vec<Option<f64>>,
}

impl Samples {
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}
