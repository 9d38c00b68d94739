//! The catalogue of metric queries, their PromQL, and the charts made from their answers.

mod charts;
pub mod eventing;
mod promql;
pub mod recent;
pub mod revisions;
mod series;
pub mod tally;
mod usage;

use std::collections::BTreeMap;

pub use charts::*;
use funcboard_api::{FunctionKey, Range, Timeline, UnixTime};
pub use promql::promql;
pub use usage::Usage;

/// The labels by which answers are grouped, whatever Knative calls them.
pub const NAMESPACE: &str = "function_namespace";
pub const NAME: &str = "function_name";
pub const REVISION: &str = "revision";
/// `function`, or `queue-proxy`.
pub const PART: &str = "part";
pub const FINDING: &str = "finding";
/// An HTTP status code, which is empty for a request that got no reply.
pub const STATUS: &str = "reply_status";
/// The word of a [`Counter`].
pub const COUNTER: &str = "counter";

/// The window of [`Query::RecentRequests`].
pub const RECENT_SECONDS: i64 = 300;

/// Who counted a request. Several may count the same one, so only [`tally`] adds them up.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Counter {
    /// The queue-proxy of the pod that it reached.
    Pod,
    /// Istio, up to Knative 0.6.
    Mesh,
    /// The activator, when it replied.
    Activator,
    /// The activator, when it had passed the request to a pod.
    Forwarded,
    /// An activator up to Knative 1.18, which does not count what it forwards.
    OldActivator,
}

impl Counter {
    pub fn word(self) -> &'static str {
        match self {
            Self::Pod => "pod",
            Self::Mesh => "mesh",
            Self::Activator => "activator",
            Self::Forwarded => "forwarded",
            Self::OldActivator => "old_activator",
        }
    }
}

/// Which part of a request is timed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// From when it reaches a pod.
    InPod,
    /// From when it reaches the activator, where it waits for a pod that is ready and has room.
    WithWait,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Split {
    Whole,
    /// Also by [`REVISION`].
    ByRevision,
}

/// Every question that is ever put to a metrics source.
#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    /// Requests in the window before each point, by [`NAMESPACE`], [`NAME`], [`REVISION`], [`STATUS`] and [`COUNTER`].
    /// The list is never empty.
    Requests(Vec<FunctionKey>),
    /// The same, but a source may leave a gap for each zero, which keeps an answer with many points small.
    NonZeroRequests(FunctionKey),
    /// The same, for every function with a 5xx in these namespaces: names, prefixes that end in `*`, or none for all.
    /// It adds each revision's [`recent::ERROR_MINUTES`], and [`Finding::KnativeIsMeasured`].
    RecentRequests(Vec<String>),
    /// This quantile of the latency in the window before each point, in milliseconds.
    Latency(FunctionKey, Timing, f64, Split),
    PodsRequested(FunctionKey),
    PodsReady(FunctionKey, Split),
    /// Of these revisions. Unless it is split, by [`PART`].
    Usage(FunctionKey, Vec<String>, Usage, Split),
    /// One series for each [`Finding`] that holds within the window, labelled [`FINDING`]. Never empty.
    Findings(Vec<FunctionKey>),
    /// What Eventing has sent in the window before each point, in these namespaces. [`eventing`] gives the labels.
    Deliveries(Vec<String>),
    /// The time within the window at which each schedule of these namespaces was last seen to run, by [`STATUS`].
    LastRuns(Vec<String>),
}

/// What explains a total or an empty chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    /// A request counter began.
    CounterBegan,
    /// A request counter fell, because its process was restarted.
    CounterWasReset,
    /// Request metrics arrive from some function in the namespace.
    RequestsAreCounted,
    /// The autoscaler's metrics arrive for some function in the namespace.
    PodsAreCounted,
    /// The activator's metrics arrive at present.
    ActivatorIsScraped,
    /// Some metrics of Knative arrive at present, from any namespace.
    KnativeIsMeasured,
}

impl Finding {
    pub fn word(self) -> &'static str {
        match self {
            Self::CounterBegan => "counter_began",
            Self::CounterWasReset => "counter_was_reset",
            Self::RequestsAreCounted => "requests_are_counted",
            Self::PodsAreCounted => "pods_are_counted",
            Self::ActivatorIsScraped => "activator_is_scraped",
            Self::KnativeIsMeasured => "knative_is_measured",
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
        Self::last(range.seconds(), now)
    }

    /// One point, now, that looks back this many seconds.
    pub fn last(seconds: i64, now: UnixTime) -> Self {
        Self { timeline: Timeline { start: now, step: seconds, points: 1 }, window: seconds }
    }

    /// The shortest windows that tile the range.
    pub fn finest(range: Range, now: UnixTime, resolution: i64) -> Self {
        Self::with_step(range, now, resolution, resolution)
    }

    /// Windows overlap when they are longer than the step, so only those that tile the range are added.
    pub fn total(self, windows: &[Option<f64>]) -> f64 {
        let stride = (self.window / self.timeline.step).max(1) as usize;
        windows.iter().rev().step_by(stride).flatten().sum()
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
    pub fn new(labels: &[(&str, &str)], values: Vec<Option<f64>>) -> Self {
        Self { labels: labels.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect(), values }
    }

    /// The value at the last point.
    pub fn last(&self) -> Option<f64> {
        *self.values.last()?
    }

    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

/// Series that name no valid function are left out.
fn by_function(answer: &[Samples]) -> BTreeMap<FunctionKey, Vec<&Samples>> {
    let mut functions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for series in answer {
        if let Ok(key) = FunctionKey::new(series.label(NAMESPACE), series.label(NAME)) {
            functions.entry(key).or_default().push(series);
        }
    }
    functions
}
