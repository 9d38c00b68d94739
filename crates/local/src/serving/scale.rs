//! How many pods a revision should have.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use funcboard_knative::{detail::scale, fields::AUTOSCALING, object::Metadata};
use serde::Deserialize;
use serde_json::Value;

/// These are processes on someone's laptop, whatever `max-scale` says.
const MAX_PODS: u32 = 10;

pub struct Policy {
    min: u32,
    max: u32,
    /// How many concurrent requests one pod should get.
    target: u32,
    initial: Option<u32>,
    /// How long demand is remembered, and so how long until scaling to zero.
    pub window: Duration,
}

impl Policy {
    pub fn of(template: &Value) -> Self {
        let metadata = Metadata::deserialize(&template["metadata"]).unwrap_or_default();
        let annotation = |name: &str| metadata.annotation(&format!("{AUTOSCALING}{name}"));
        let number = |name| annotation(name)?.parse::<u32>().ok();
        let hard_limit = template["spec"]["containerConcurrency"]
            .as_u64()
            .and_then(|limit| u32::try_from(limit).ok());
        let window = match annotation("window") {
            // kube reads an empty text as zero, whereas Go refuses it.
            Some(text) if !text.is_empty() => text.parse::<kube::core::Duration>().ok(),
            _ => None,
        };
        let bounds = scale(&metadata.annotations);
        let max = match bounds.max {
            None | Some(0) => MAX_PODS,
            Some(max) => max.min(MAX_PODS),
        };
        Self {
            min: bounds.min.unwrap_or_default(),
            max,
            target: [number("target"), hard_limit]
                .into_iter()
                .flatten()
                .filter(|limit| *limit > 0)
                .min()
                .unwrap_or(100),
            initial: number("initial-scale").or(number("initialScale")),
            window: window.map_or(Duration::from_secs(60), Duration::from),
        }
    }

    pub fn starts_empty(&self) -> bool {
        self.initial == Some(0) && self.min == 0
    }

    pub fn desired(&self, concurrency: u32) -> u32 {
        concurrency.div_ceil(self.target).max(self.min).min(self.max)
    }
}

#[derive(Default)]
pub struct Demand {
    in_flight: u32,
    /// When each level of concurrency was last seen.
    last_seen: BTreeMap<u32, Instant>,
}

impl Demand {
    /// Returns whether this is a new peak, which may call for another pod.
    pub fn enter(&mut self, now: Instant) -> bool {
        self.in_flight += 1;
        self.last_seen.insert(self.in_flight, now).is_none()
    }

    pub fn leave(&mut self, now: Instant) {
        self.record(self.in_flight, now);
        self.in_flight = self.in_flight.saturating_sub(1);
    }

    pub fn record(&mut self, concurrency: u32, now: Instant) {
        self.last_seen.insert(concurrency, now);
    }

    pub fn peak(&mut self, window: Duration, now: Instant) -> u32 {
        self.last_seen.retain(|_, seen| now.duration_since(*seen) < window);
        self.last_seen.keys().next_back().copied().unwrap_or_default().max(self.in_flight)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pods_follow_concurrency_within_the_bounds() {
        let annotations = json!({
            "autoscaling.knative.dev/target": "2",
            "autoscaling.knative.dev/minScale": "1",
            "autoscaling.knative.dev/max-scale": "3",
        });
        let policy = Policy::of(&json!({"metadata": {"annotations": annotations}}));
        assert_eq!([0, 2, 3, 50].map(|concurrency| policy.desired(concurrency)), [1, 1, 2, 3]);
    }

    #[test]
    fn the_window_is_a_go_duration() {
        let annotations = json!({"autoscaling.knative.dev/window": "1m30s"});
        let policy = Policy::of(&json!({"metadata": {"annotations": annotations}}));
        assert_eq!(policy.window, Duration::from_secs(90));
    }

    #[test]
    fn a_revision_scales_to_zero_by_default() {
        assert_eq!([0, 1].map(|concurrency| Policy::of(&json!({})).desired(concurrency)), [0, 1]);
    }

    #[test]
    fn demand_outlasts_its_requests_by_one_window() {
        let start = Instant::now();
        let window = Duration::from_secs(60);
        let mut demand = Demand::default();
        for _ in 0..3 {
            demand.enter(start);
        }
        for _ in 0..2 {
            demand.leave(start);
        }
        assert_eq!(
            (demand.peak(window, start + window / 2), demand.peak(window, start + window * 2)),
            (3, 1)
        );
        demand.leave(start + window * 2);
        assert_eq!(demand.peak(window, start + window * 3), 0);
    }
}
