//! Two revisions' figures, side by side.

use funcboard_api::{Comparison, Revision, RevisionFigures};

use super::format::{duration, figure, grouped};

type Measure = fn(&RevisionFigures) -> Option<String>;

const MEASURES: [(&str, Measure); 5] = [
    ("Requests", |figures| Some(grouped(figures.requests))),
    ("Errors (5xx)", |figures| Some(error_rate(figures))),
    ("Latency p50", |figures| figures.p50.map(duration)),
    ("Latency p95", |figures| figures.p95.map(duration)),
    ("Latency p99", |figures| figures.p99.map(duration)),
];

fn error_rate(RevisionFigures { errors, requests, .. }: &RevisionFigures) -> String {
    let percent = 100.0 * *errors as f64 / (*requests).max(1) as f64;
    format!("{}% ({} of {})", figure(percent), grouped(*errors), grouped(*requests))
}

/// Where the user has not chosen, the newest revision and the one before it. `revisions` are newest first.
pub fn pair([from, to]: [Option<String>; 2], revisions: &[Revision]) -> Option<[String; 2]> {
    let by_age = |age: usize| revisions.get(age).map(|revision| revision.name.clone());
    Some([from.or(by_age(1))?, to.or(by_age(0))?])
}

/// Each row's label and its two cells.
pub fn table(comparison: &Comparison, pair: &[String; 2]) -> [(&'static str, [String; 2]); 5] {
    let cell = |revision: &String, measure: Measure| match comparison.revisions.get(revision) {
        Some(figures) => measure(figures).unwrap_or("no data".into()),
        None => "no requests".into(),
    };
    MEASURES.map(|(label, measure)| (label, pair.each_ref().map(|revision| cell(revision, measure))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_not_measured_is_never_a_zero() {
        let figures = RevisionFigures { requests: 2_000, errors: 1, ..RevisionFigures::default() };
        let comparison = Comparison { revisions: [("a".into(), figures)].into(), no_data: None };
        let [_, (_, errors), (_, latency), ..] = table(&comparison, &["a".into(), "b".into()]);
        assert_eq!([errors, latency], [["0.05% (1 of 2,000)", "no requests"], ["no data", "no requests"]]);
    }
}
