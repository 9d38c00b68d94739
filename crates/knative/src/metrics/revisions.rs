//! Charts and figures for each revision.

use std::collections::BTreeMap;

use funcboard_api::{Chart, NoData, NoDataReason, RevisionFigures, Series, short_revision};

use super::{CLASS, PART, REVISION, Samples, usage::pod_prefix};

/// One series for each revision, or else for each part of a pod. `scale` multiplies each value.
pub fn grouped(answer: &[Samples], revisions: &[String], scale: f64) -> Option<Chart> {
    let mut sums: BTreeMap<&str, Vec<Option<f64>>> = BTreeMap::new();
    for series in answer.iter().filter(|series| series.values.iter().any(Option::is_some)) {
        let label = series.label(REVISION);
        let revision = revisions.iter().find(|name| pod_prefix(name) == label).map_or(label, String::as_str);
        let name = [short_revision(revision), series.label(PART), "unknown"].into_iter().find(|name| !name.is_empty());
        let sum = sums.entry(name.unwrap_or_default()).or_insert_with(|| vec![None; series.values.len()]);
        for (sum, value) in sum.iter_mut().zip(&series.values) {
            *sum = value.map(|value| value * scale + sum.unwrap_or_default()).or(*sum);
        }
    }
    let series: Vec<_> = sums.into_iter().map(|(name, values)| Series { name: name.to_owned(), values }).collect();
    (!series.is_empty()).then_some(Chart::Series(series))
}

pub fn no_usage() -> Chart {
    Chart::NoData(NoData {
        reason: NoDataReason::NoUsageSeries,
        message: "No pod of this function was measured in this range.".into(),
        next_step: "If one ran, have Prometheus scrape the kubelet's cAdvisor.".into(),
    })
}

/// Each answer has one point, which covers the whole range. `latencies` are in the order of `QUANTILES`.
pub fn figures(requests: &[Samples], latencies: &[Vec<Samples>]) -> BTreeMap<String, RevisionFigures> {
    let value = |series: &Samples| series.values.last().copied().flatten();
    let mut figures: BTreeMap<String, RevisionFigures> = BTreeMap::new();
    for (series, count) in requests
        .iter()
        .filter_map(|series| Some((series, value(series)?.round() as u64)))
        .filter(|(_, count)| *count > 0)
    {
        let own = figures.entry(series.label(REVISION).to_owned()).or_default();
        own.requests += count;
        own.errors += if series.label(CLASS) == "5xx" { count } else { 0 };
    }
    for (name, own) in &mut figures {
        let of = |quantile: usize| {
            latencies.get(quantile)?.iter().find(|series| series.label(REVISION) == name).and_then(value)
        };
        own.p50 = of(0);
        own.p95 = of(1);
        own.p99 = of(2);
    }
    figures
}
