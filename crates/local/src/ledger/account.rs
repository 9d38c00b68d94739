//! One function's history.

use std::collections::{BTreeMap, VecDeque};

use funcboard_api::UnixTime;
use funcboard_knative::metrics::{Sampling, Usage};

use super::processes::{Meter, Reading};

/// What is older becomes a gap in the charts.
const MAX_ENTRIES: usize = 200_000;

pub struct Account {
    /// Nothing is known from before this.
    since: UnixTime,
    requests: VecDeque<Served>,
    pub revisions: BTreeMap<String, Gauges>,
}

pub struct Served {
    pub at: UnixTime,
    pub revision: Box<str>,
    pub class: u16,
    pub milliseconds: f64,
}

#[derive(Default)]
pub struct Gauges {
    /// Requested and ready, from each time on.
    pods: VecDeque<(UnixTime, (u32, u32))>,
    readings: VecDeque<(UnixTime, Reading)>,
    meter: Meter,
}

type Window<'a> = std::collections::vec_deque::Iter<'a, Served>;

impl Account {
    pub fn new(since: UnixTime) -> Self {
        Self { since, requests: VecDeque::new(), revisions: BTreeMap::new() }
    }

    pub fn add_request(&mut self, served: Served) {
        self.requests.push_back(served);
        if self.requests.len() > MAX_ENTRIES
            && let Some(dropped) = self.requests.pop_front()
        {
            self.since = dropped.at + 1;
        }
    }

    pub fn between(&self, after: UnixTime, until: UnixTime) -> Window<'_> {
        let position = |time| self.requests.partition_point(|served| served.at <= time);
        self.requests.range(position(after)..position(until).max(position(after)))
    }

    pub fn each_window(&self, sampling: Sampling, value: impl Fn(Window) -> Option<f64>) -> Vec<Option<f64>> {
        times(sampling)
            .map(|time| value(self.between(time - sampling.window, time)).filter(|_| time >= self.since))
            .collect()
    }

    /// Over one revision, or with an empty name over all.
    pub fn sum(&self, revision: &str, values: &dyn Fn(&Gauges) -> Vec<Option<f64>>) -> Vec<Option<f64>> {
        let each = self
            .revisions
            .iter()
            .filter(|(name, _)| revision.is_empty() || *name == revision)
            .map(|(_, gauges)| values(gauges));
        let add = |a: Vec<Option<f64>>, b: Vec<_>| {
            a.into_iter().zip(b).map(|(a, b)| a.into_iter().chain(b).reduce(|a, b| a + b)).collect()
        };
        each.reduce(add).unwrap_or_default()
    }
}

impl Gauges {
    pub fn record(&mut self, now: UnixTime, pods: (u32, u32), processes: impl Iterator<Item = u32>) {
        if self.pods.back().is_none_or(|(_, last)| *last != pods) {
            self.pods.push_back((now, pods));
        }
        self.readings.extend(self.meter.read(processes).map(|reading| (now, reading)));
        self.pods.drain(..self.pods.len().saturating_sub(MAX_ENTRIES));
        self.readings.drain(..self.readings.len().saturating_sub(MAX_ENTRIES));
    }

    /// The peak within each window, so that a short burst shows.
    pub fn pods(&self, sampling: Sampling, count: impl Fn((u32, u32)) -> u32) -> Vec<Option<f64>> {
        let position = |time| self.pods.partition_point(|(since, _)| *since <= time);
        let peak = |time| {
            let end = position(time);
            self.pods
                .range(position(time - sampling.window).saturating_sub(1).min(end)..end)
                .map(|(_, pods)| count(*pods))
                .max()
        };
        times(sampling).map(|time| peak(time).map(f64::from)).collect()
    }

    pub fn usage(&self, sampling: Sampling, usage: Usage) -> Vec<Option<f64>> {
        let position = |time| self.readings.partition_point(|(at, _)| *at <= time);
        let mean = |time| {
            let within = self.readings.range(position(time - sampling.window)..position(time));
            let count = within.len();
            let sum =
                within.map(|(_, used)| if usage == Usage::Cpu { used.millicores } else { used.mebibytes }).sum::<f64>();
            (count > 0).then(|| sum / count as f64)
        };
        times(sampling).map(mean).collect()
    }
}

fn times(sampling: Sampling) -> impl Iterator<Item = UnixTime> {
    (0..sampling.timeline.points).map(move |index| sampling.timeline.time(index))
}

pub fn quantile<'a>(requests: impl Iterator<Item = &'a Served>, rank: f64) -> Option<f64> {
    let mut durations: Vec<_> = requests.map(|served| served.milliseconds).collect();
    durations.sort_by(f64::total_cmp);
    durations.get(((durations.len() as f64 * rank).ceil() as usize).checked_sub(1)?).copied()
}
