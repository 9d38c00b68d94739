//! The requests that the local cluster has served, as a source for the same charts that Prometheus feeds.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    time::Duration,
};

use funcboard_api::{FunctionKey, Result, UnixTime};
use funcboard_cluster::{metrics::MetricsSource, now};
use funcboard_knative::metrics::{CLASS, FINDING, Finding, NAME, NAMESPACE, Query, Samples, Sampling};
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::Mutex;

/// For each function. What is older becomes a gap in the charts.
const MAX_ENTRIES: usize = 200_000;

#[derive(Default)]
pub struct Ledger(Mutex<HashMap<FunctionKey, Account>>);

struct Account {
    /// Nothing is known from before this.
    since: UnixTime,
    requests: VecDeque<Served>,
    pods: VecDeque<Pods>,
}

struct Served {
    at: UnixTime,
    class: u16,
    milliseconds: f64,
}

struct Pods {
    since: UnixTime,
    requested: u32,
    ready: u32,
}

impl Ledger {
    fn with_account(&self, function: &FunctionKey, change: impl FnOnce(&mut Account, UnixTime)) {
        let (mut accounts, now) = (self.0.lock(), now());
        let fresh = || Account { since: now, requests: VecDeque::new(), pods: VecDeque::new() };
        change(accounts.entry(function.clone()).or_insert_with(fresh), now);
    }

    pub fn record_request(&self, function: &FunctionKey, status: u16, duration: Duration) {
        self.with_account(function, |account, at| {
            account.requests.push_back(Served {
                at,
                class: status / 100,
                milliseconds: duration.as_secs_f64() * 1000.0,
            });
            if account.requests.len() > MAX_ENTRIES {
                account.since = account.requests.pop_front().map_or(at, |dropped| dropped.at + 1);
            }
        });
    }

    pub fn record_pods(&self, function: &FunctionKey, requested: u32, ready: u32) {
        self.with_account(function, |account, since| {
            if account.pods.back().is_none_or(|last| (last.requested, last.ready) != (requested, ready)) {
                account.pods.push_back(Pods { since, requested, ready });
                account.pods.drain(..account.pods.len().saturating_sub(MAX_ENTRIES));
            }
        });
    }

    fn answer(&self, query: &Query, sampling: Sampling) -> Vec<Samples> {
        let accounts = self.0.lock();
        let labelled = |labels: &[(&str, &str)], values| Samples {
            labels: labels.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect(),
            values,
        };
        let one = |function, values: &dyn Fn(&Account) -> Vec<Option<f64>>| {
            accounts.get(function).map(|account| labelled(&[], values(account))).into_iter().collect()
        };
        match query {
            Query::Requests(function) => {
                let Some(account) = accounts.get(function) else { return Vec::new() };
                let in_range =
                    account.between(sampling.timeline.start - sampling.timeline.step, sampling.timeline.end());
                let classes: BTreeSet<_> = in_range.map(|served| served.class).collect();
                let of_class = |class| {
                    account.each_window(sampling, |all| Some(all.filter(|it| it.class == class).count() as f64))
                };
                classes.into_iter().map(|class| labelled(&[(CLASS, &format!("{class}xx"))], of_class(class))).collect()
            }
            Query::RequestsOfEach(functions) => {
                let series = functions.iter().filter_map(|key| {
                    let counts = accounts.get(key)?.each_window(sampling, |all| Some(all.count() as f64));
                    Some(labelled(&[(NAMESPACE, key.namespace()), (NAME, key.name())], counts))
                });
                series.collect()
            }
            Query::Latency(function, rank) => {
                one(function, &|account| account.each_window(sampling, |all| quantile(all, *rank)))
            }
            Query::PodsRequested(function) => one(function, &|account| account.pods(sampling, |pods| pods.requested)),
            Query::PodsReady(function) => one(function, &|account| account.pods(sampling, |pods| pods.ready)),
            Query::Findings(_) => [Finding::RequestsAreCounted, Finding::PodsAreCounted]
                .map(|finding| labelled(&[(FINDING, finding.word())], vec![Some(1.0)]))
                .into(),
        }
    }
}

type Window<'a> = std::collections::vec_deque::Iter<'a, Served>;

impl Account {
    fn between(&self, after: UnixTime, until: UnixTime) -> Window<'_> {
        let position = |time| self.requests.partition_point(|served| served.at <= time);
        self.requests.range(position(after)..position(until).max(position(after)))
    }

    fn each_window(&self, sampling: Sampling, value: impl Fn(Window) -> Option<f64>) -> Vec<Option<f64>> {
        times(sampling)
            .map(|time| value(self.between(time - sampling.window, time)).filter(|_| time >= self.since))
            .collect()
    }

    /// The peak within each window, so that a short burst shows.
    fn pods(&self, sampling: Sampling, count: impl Fn(&Pods) -> u32) -> Vec<Option<f64>> {
        let position = |time| self.pods.partition_point(|pods| pods.since <= time);
        let peak = |time| {
            let end = position(time);
            self.pods.range(position(time - sampling.window).saturating_sub(1).min(end)..end).map(&count).max()
        };
        times(sampling).map(|time| peak(time).map(f64::from)).collect()
    }
}

fn times(sampling: Sampling) -> impl Iterator<Item = UnixTime> {
    (0..sampling.timeline.points).map(move |index| sampling.timeline.time(index))
}

fn quantile(requests: Window, rank: f64) -> Option<f64> {
    let mut durations: Vec<_> = requests.map(|served| served.milliseconds).collect();
    durations.sort_by(f64::total_cmp);
    durations.get(((durations.len() as f64 * rank).ceil() as usize).checked_sub(1)?).copied()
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
        let (ledger, key) = (Ledger::default(), FunctionKey::new("demo", "a").unwrap());
        for (status, milliseconds) in [(200, 10), (201, 20), (500, 90)] {
            ledger.record_request(&key, status, Duration::from_millis(milliseconds));
        }
        let sampling = Sampling::chart(Range::Hour, now(), 5);
        let classes = ledger.answer(&Query::Requests(key.clone()), sampling);
        let seen = |series: &Samples| series.values.iter().flatten().copied().collect::<Vec<_>>();
        assert_eq!(
            classes.iter().map(|it| (it.label(CLASS), seen(it))).collect::<Vec<_>>(),
            [("2xx", vec![2.0]), ("5xx", vec![1.0])]
        );
        assert_eq!(seen(&ledger.answer(&Query::Latency(key, 0.5), sampling)[0]), [20.0]);
    }
}
