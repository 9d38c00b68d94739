//! What is charted, and the words around each chart.

use funcboard_api::{Chart, Metrics, NoData, NoDataReason};

use super::{
    chart::latest,
    format::{duration, figure, grouped},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Invocations,
    Latency,
    Pods,
    Cpu,
    Memory,
}

impl Measure {
    pub const ALL: [Self; 5] = [Self::Invocations, Self::Latency, Self::Pods, Self::Cpu, Self::Memory];

    pub fn title(self) -> &'static str {
        match self {
            Self::Invocations => "Invocations per second",
            Self::Latency => "Latency, ms",
            Self::Pods => "Pods",
            Self::Cpu => "CPU, millicores",
            Self::Memory => "Memory, MiB",
        }
    }

    pub fn chart(self, metrics: &Metrics) -> &Chart {
        match self {
            Self::Invocations => &metrics.invocations,
            Self::Latency => &metrics.latency,
            Self::Pods => &metrics.pods,
            Self::Cpu => &metrics.cpu,
            Self::Memory => &metrics.memory,
        }
    }

    pub fn gap(self, metrics: &Metrics) -> Option<&NoData> {
        if let Chart::NoData(gap) = self.chart(metrics) { Some(gap) } else { None }
    }

    /// The one figure beside the title.
    pub fn headline(self, metrics: &Metrics) -> Option<String> {
        let Chart::Series(series) = self.chart(metrics) else { return None };
        let values = |name: &str| Some(&series.iter().find(|series| series.name == name)?.values);
        Some(match self {
            Self::Invocations => {
                let total = metrics.total?;
                let about = if total.approximate { "about " } else { "" };
                format!("{about}{} in {}", grouped(total.requests), metrics.range.label())
            }
            Self::Latency if metrics.by_revision => "p95".into(),
            Self::Latency => format!("latest p95 {}", duration(latest(values("p95")?)?)),
            Self::Pods if metrics.by_revision => "ready".into(),
            Self::Pods => format!("{} ready", figure((*values("ready")?.last()?)?)),
            Self::Cpu | Self::Memory => format!("latest {}", figure(latest(values("function")?)?)),
        })
    }
}

/// One cause for all the charts, which is then said once.
pub fn common_gap(metrics: &Metrics) -> Option<&NoData> {
    let is_common = metrics.invocations == metrics.latency && metrics.latency == metrics.pods;
    Measure::Memory.gap(metrics).and(Measure::Pods.gap(metrics)).filter(|_| is_common)
}

pub fn gap_title(reason: NoDataReason) -> &'static str {
    match reason {
        NoDataReason::NotConfigured => "No Prometheus",
        NoDataReason::Unreachable => "Prometheus is unreachable",
        NoDataReason::Forbidden => "Prometheus refused access",
        NoDataReason::QueryFailed => "The query failed",
        NoDataReason::NoKnativeSeries => "No Knative metrics",
        NoDataReason::NoRequestSeries => "No request metrics",
        NoDataReason::NoLatencySeries => "No latency metrics",
        NoDataReason::NoPodSeries => "No autoscaler metrics",
        NoDataReason::NoUsageSeries => "No pod metrics",
        NoDataReason::NoRequests => "No requests",
    }
}

pub fn footnote(metrics: &Metrics) -> String {
    let mut footnote = format!("Source: {}.", metrics.source);
    if metrics.total.is_some_and(|total| total.approximate) {
        footnote += " The total is approximate: a pod's counter began or was reset within the range.";
    }
    footnote
}
