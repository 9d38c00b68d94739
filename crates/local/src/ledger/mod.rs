//! What the local cluster has served and used, as a source for the same charts that Prometheus feeds.

mod account;
mod processes;

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use account::{Account, Served, quantile};
use funcboard_api::{FunctionKey, Result};
use funcboard_cluster::{metrics::MetricsSource, now};
use funcboard_knative::metrics::*;
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;

#[derive(Default)]
pub struct Ledger(Mutex<HashMap<FunctionKey, Account>>);

fn labelled(labels: &[(&str, &str)], values: Vec<Option<f64>>) -> Samples {
    Samples { labels: labels.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect(), values }
}

impl Ledger {
    fn with_account(&self, function: &FunctionKey, change: impl FnOnce(&mut Account)) {
        change(self.0.lock().entry(function.clone()).or_insert_with(|| Account::new(now())));
    }

    pub fn record_request(&self, function: &FunctionKey, revision: &str, status: u16, duration: Duration) {
        let served = Served {
            at: now(),
            revision: revision.into(),
            class: status / 100,
            milliseconds: duration.as_secs_f64() * 1000.0,
        };
        self.with_account(function, |account| account.add_request(served));
    }

    /// `pods` are those requested and those ready.
    pub fn record_revision(
        &self,
        function: &FunctionKey,
        revision: &str,
        pods: (u32, u32),
        processes: impl Iterator<Item = u32>,
    ) {
        self.with_account(function, |account| {
            account.revisions.entry(revision.to_owned()).or_default().record(now(), pods, processes)
        });
    }

    fn answer(&self, query: &Query, sampling: Sampling) -> Vec<Samples> {
        let accounts = self.0.lock();
        let count = |account: &Account, is_counted: &dyn Fn(&Served) -> bool| {
            account.each_window(sampling, |all| Some(all.filter(|served| is_counted(served)).count() as f64))
        };
        let function = match query {
            Query::RequestsOfEach(functions) => {
                let each = |key: &FunctionKey| {
                    Some(labelled(
                        &[(NAMESPACE, key.namespace()), (NAME, key.name())],
                        count(accounts.get(key)?, &|_| true),
                    ))
                };
                return functions.iter().filter_map(each).collect();
            }
            Query::Findings(_) => {
                return [Finding::RequestsAreCounted, Finding::PodsAreCounted]
                    .map(|finding| labelled(&[(FINDING, finding.word())], vec![Some(1.0)]))
                    .into();
            }
            Query::Requests(key, _)
            | Query::Latency(key, ..)
            | Query::PodsRequested(key)
            | Query::PodsReady(key, _)
            | Query::Usage(key, ..) => key,
        };
        let Some(account) = accounts.get(function) else { return Vec::new() };
        // An empty name stands for all revisions.
        let groups = |split: &Split| {
            if *split == Split::Whole { vec![""] } else { account.revisions.keys().map(String::as_str).collect() }
        };
        let is_in = |served: &Served, group: &str| group.is_empty() || *served.revision == *group;
        let gauge = |split, value: &dyn Fn(&account::Gauges) -> Vec<Option<f64>>| {
            groups(split)
                .into_iter()
                .map(|group| labelled(&[(REVISION, group), (PART, "function")], account.sum(group, value)))
                .collect()
        };
        match query {
            Query::Requests(_, split) => {
                let in_range =
                    || account.between(sampling.timeline.start - sampling.timeline.step, sampling.timeline.end());
                let seen: BTreeSet<_> = in_range()
                    .map(|record| (if *split == Split::Whole { "" } else { &*record.revision }, record.class))
                    .collect();
                let each = |(group, class)| {
                    labelled(
                        &[(REVISION, group), (CLASS, &format!("{class}xx"))],
                        count(account, &|record| record.class == class && is_in(record, group)),
                    )
                };
                seen.into_iter().map(each).collect()
            }
            Query::Latency(_, rank, split) => {
                let each = |group| {
                    labelled(
                        &[(REVISION, group)],
                        account.each_window(sampling, |all| quantile(all.filter(|record| is_in(record, group)), *rank)),
                    )
                };
                groups(split).into_iter().map(each).collect()
            }
            Query::PodsRequested(_) => gauge(&Split::Whole, &|gauges| gauges.pods(sampling, |pods| pods.0)),
            Query::PodsReady(_, split) => gauge(split, &|gauges| gauges.pods(sampling, |pods| pods.1)),
            Query::Usage(_, _, usage, split) => gauge(split, &|gauges| gauges.usage(sampling, *usage)),
            Query::RequestsOfEach(_) | Query::Findings(_) => Vec::new(),
        }
    }
}

impl MetricsSource for Ledger {
    fn name(&self) -> String {
        "Requests served by the local cluster".into()
    }

    fn resolution(&self) -> i64 {
        5
    }

    fn ask(&self, query: Query, sampling: Sampling) -> BoxFuture<'_, Result<Vec<Samples>>> {
        std::future::ready(Ok(self.answer(&query, sampling))).boxed()
    }
}

#[cfg(test)]
mod tests {
    use funcboard_api::Range;

    use super::*;

    #[test]
    fn it_reports_what_was_served_and_nothing_from_before_it_began() {
        let ledger = Ledger::default();
        let key = FunctionKey::new("demo", "a").unwrap();
        for (revision, status, milliseconds) in [("a-1", 200, 10), ("a-1", 201, 20), ("a-2", 500, 90)] {
            ledger.record_request(&key, revision, status, Duration::from_millis(milliseconds));
        }
        let seen = |query| {
            let answer = ledger.answer(&query, Sampling::chart(Range::Hour, now(), 5));
            Vec::from_iter(answer.iter().map(|series| {
                format!(
                    "{}{} {:?}",
                    series.label(REVISION),
                    series.label(CLASS),
                    Vec::from_iter(series.values.iter().flatten())
                )
            }))
        };
        assert_eq!(seen(Query::Requests(key.clone(), Split::Whole)), ["2xx [2.0]", "5xx [1.0]"]);
        assert_eq!(seen(Query::Requests(key.clone(), Split::ByRevision)), ["a-12xx [2.0]", "a-25xx [1.0]"]);
        assert_eq!(seen(Query::Latency(key, 0.5, Split::Whole)), [" [20.0]"]);
    }
}
