//! Turns answers into charts, and says why when there is nothing to draw.

use funcboard_api::{Chart, FunctionKey, NoData, NoDataReason, Range, Series, Sparklines, Total};

use super::{CLASS, FINDING, Finding, NAME, NAMESPACE, Samples, Sampling};

pub const QUANTILES: [(&str, f64); 3] = [("p50", 0.5), ("p95", 0.95), ("p99", 0.99)];

/// The answer to [`super::Query::Findings`].
pub struct Findings(pub Vec<Samples>);

impl Findings {
    fn has(&self, finding: Finding) -> bool {
        self.0.iter().any(|series| series.label(FINDING) == finding.word())
    }

    fn nothing_from_knative(&self) -> Option<NoData> {
        let is_empty = !self.has(Finding::RequestsAreCounted) && !self.has(Finding::PodsAreCounted);
        is_empty.then(|| NoData {
            reason: NoDataReason::NoKnativeSeries,
            message: "Prometheus answers, but holds no Knative series for this namespace.".into(),
            next_step: "Set metrics-protocol and request-metrics-protocol in Knative's config-observability, \
                        and have Prometheus scrape the autoscaler and each function's port 9091."
                .into(),
        })
    }

    pub fn why_no_requests(&self, range: Range) -> NoData {
        if self.has(Finding::RequestsAreCounted) {
            return NoData {
                reason: NoDataReason::NoRequests,
                message: format!("No requests in the last {}.", range.label()),
                next_step: "Send a test request, or choose a longer range.".into(),
            };
        }
        self.nothing_from_knative().unwrap_or_else(|| NoData {
            reason: NoDataReason::NoRequestSeries,
            message: "Prometheus has the autoscaler's series for this namespace, but no request series.".into(),
            next_step: "Unless nothing here was called for a day, set request-metrics-protocol in Knative's \
                        config-observability and have Prometheus scrape each function's port 9091."
                .into(),
        })
    }
}

pub fn invocations(
    classes: &[Samples],
    sampling: Sampling,
    range: Range,
    findings: &Findings,
) -> (Chart, Option<Total>) {
    if classes.is_empty() {
        return (Chart::NoData(findings.why_no_requests(range)), None);
    }
    let requests = classes.iter().map(|class| sum(class, sampling)).sum::<f64>().round() as u64;
    let mut series: Vec<_> = classes
        .iter()
        .map(|class| Series { name: class.label(CLASS).to_owned(), values: rates(class, sampling) })
        .collect();
    series.sort_by(|a, b| a.name.cmp(&b.name));
    (Chart::Series(series), Some(Total { requests, approximate: findings.has(Finding::CounterRestarted) }))
}

/// `answers` are in the order of [`QUANTILES`].
pub fn latency(answers: Vec<Vec<Samples>>, total: Option<Total>, range: Range, findings: &Findings) -> Chart {
    named(QUANTILES.map(|(name, _)| name).into_iter().zip(answers), || match total {
        Some(Total { requests: 1.., .. }) => NoData {
            reason: NoDataReason::NoLatencySeries,
            message: "Prometheus counted requests in this range, but has no latency buckets for them.".into(),
            next_step: "Check that no relabelling rule drops the series whose names end in _bucket.".into(),
        },
        _ => findings.why_no_requests(range),
    })
}

pub fn pods(requested: Vec<Samples>, ready: Vec<Samples>, findings: &Findings) -> Chart {
    named([("requested", requested), ("ready", ready)], || {
        findings.nothing_from_knative().unwrap_or_else(|| NoData {
            reason: NoDataReason::NoPodSeries,
            message: "Prometheus has no autoscaler series for this function in this range.".into(),
            next_step:
                "Set metrics-protocol in Knative's config-observability, and have Prometheus scrape the autoscaler."
                    .into(),
        })
    })
}

/// The query matches every pairing of the names and namespaces, so only the functions asked for are kept.
pub fn sparklines(asked: &[FunctionKey], answer: &[Samples], sampling: Sampling) -> Sparklines {
    let called = answer.iter().filter(|series| sum(series, sampling) > 0.0);
    let rates = called.filter_map(|series| {
        let key = FunctionKey::new(series.label(NAMESPACE), series.label(NAME)).ok()?;
        asked.contains(&key).then(|| (key, rates(series, sampling)))
    });
    Sparklines { rates: rates.collect(), no_data: None }
}

/// Why a list has no sparklines at all, unless it is simply that nothing was called.
pub fn why_no_sparklines(range: Range, findings: &Findings) -> Option<NoData> {
    Some(findings.why_no_requests(range)).filter(|no_data| no_data.reason != NoDataReason::NoRequests)
}

fn named<'a>(answers: impl IntoIterator<Item = (&'a str, Vec<Samples>)>, why_empty: impl FnOnce() -> NoData) -> Chart {
    let series = answers.into_iter().filter_map(|(name, answer)| {
        let values = answer.into_iter().next()?.values;
        values.iter().any(Option::is_some).then(|| Series { name: name.to_owned(), values })
    });
    let series: Vec<_> = series.collect();
    if series.is_empty() { Chart::NoData(why_empty()) } else { Chart::Series(series) }
}

/// Windows overlap when they are longer than the step, so only those that tile the range are added.
fn sum(counts: &Samples, sampling: Sampling) -> f64 {
    let stride = (sampling.window / sampling.timeline.step).max(1) as usize;
    counts.values.iter().rev().step_by(stride).flatten().sum()
}

fn rates(counts: &Samples, sampling: Sampling) -> Vec<Option<f64>> {
    counts.values.iter().map(|count| count.map(|count| count / sampling.window as f64)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_is_bounded_and_tiled_exactly_by_its_windows() {
        for (range, resolution) in Range::ALL.into_iter().flat_map(|range| [(range, 5), (range, 60)]) {
            let sampling = Sampling::chart(range, 1_000_000, resolution);
            assert!(sampling.timeline.points <= 180 && sampling.window >= resolution, "{range:?}");
            assert_eq!(sampling.timeline.end(), 1_000_000);
            let two_a_second = Samples {
                values: vec![Some(2.0 * sampling.window as f64); sampling.timeline.points],
                ..Samples::default()
            };
            let (_, total) = invocations(&[two_a_second], sampling, range, &Findings(vec![]));
            assert_eq!(total, Some(Total { requests: 2 * range.seconds() as u64, approximate: false }), "{range:?}");
        }
    }

    #[test]
    fn a_sparkline_of_a_function_that_was_not_asked_for_is_dropped() {
        let series = |namespace: &str, name: &str| Samples {
            labels: [(NAMESPACE.into(), namespace.into()), (NAME.into(), name.into())].into(),
            values: vec![Some(60.0), None],
        };
        let asked = ["a/x".parse().unwrap(), "b/y".parse().unwrap()];
        let found =
            sparklines(&asked, &[series("a", "x"), series("a", "y")], Sampling::sparkline(Range::HalfHour, 0, 60));
        assert_eq!(found.rates, [(asked[0].clone(), vec![Some(1.0), None])].into());
    }
}
