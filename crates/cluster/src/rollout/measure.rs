//! Reads the two revisions' requests. Nothing is kept but a copy of the baseline, so any process
//! reads the same.

use funcboard_api::{FunctionKey, NoData, NoDataReason, Range, UnixTime, Window};
use funcboard_knative::{
    metrics::{Finding, FunctionScope, Query, SWITCH_METRICS_ON, Sampling, Split},
    rollout::{
        State,
        evidence::{Answers, Baseline, Evidence, SLICE_SECONDS},
    },
};

use crate::{
    Cluster,
    metrics::{MetricsSource, find_metrics_source, findings},
    now,
};

const MAX_SLICES: i64 = 720;
/// A source that has had no sample of the function for this long is taken not to see it.
const SILENCE_SECONDS: i64 = 120;

#[derive(Default)]
pub struct EvidenceReader {
    baseline: Option<Baseline>,
    are_requests_counted: bool,
}

impl EvidenceReader {
    /// An error means that the source does not see the function. A lack of failed requests would
    /// then prove nothing, so the step must be held.
    pub async fn read(
        &mut self,
        cluster: &Cluster,
        key: &FunctionKey,
        state: &State,
        now: UnixTime,
    ) -> Result<Evidence, NoData> {
        let source = &*find_metrics_source(cluster).await?;
        let began = state.step_starts.first().copied().unwrap_or(now);
        if !self.are_requests_counted {
            check_requests_are_counted(source, key).await?;
            self.are_requests_counted = true;
        }
        let baseline = match self.baseline {
            Some(baseline) => baseline,
            None => {
                let hour_before = ask(source, key, Sampling::whole(Range::Hour, began)).await?;
                let baseline = hour_before.baseline(&state.stable);
                self.baseline = Some(baseline);
                baseline
            }
        };
        let seconds = (now - began).max(1);
        let slice = SLICE_SECONDS.min(source.resolution()).max(seconds / MAX_SLICES);
        let slice_count = (seconds + slice - 1) / slice;
        let covered = Window { from: now - slice_count * slice, to: now };
        let answers = ask(source, key, Sampling::tiles(covered, slice)).await?;
        let recent_slices = (SILENCE_SECONDS / slice).max(1) as usize;
        let has_recent_sample = answers
            .requests
            .iter()
            .any(|series| series.values.iter().rev().take(recent_slices).any(Option::is_some));
        if !has_recent_sample {
            check_is_still_seen(source, key).await?;
        }
        Ok(answers.evidence(&state.stable, state.canary.as_deref().unwrap_or_default(), baseline))
    }
}

async fn ask(
    source: &dyn MetricsSource,
    key: &FunctionKey,
    sampling: Sampling,
) -> Result<Answers, NoData> {
    let (requests, buckets) = tokio::try_join!(
        source.ask(Query::Requests(FunctionScope::Functions(vec![key.clone()])), sampling),
        source.ask(Query::LatencyBuckets(key.clone()), sampling),
    )?;
    Ok(Answers { sampling, requests, buckets })
}

async fn check_requests_are_counted(
    source: &dyn MetricsSource,
    key: &FunctionKey,
) -> Result<(), NoData> {
    let found = findings(source, key, Sampling::whole(Range::Hour, now())).await?;
    if found.has(Finding::RequestsAreCounted) {
        Ok(())
    } else {
        Err(found.why_no_requests(Range::Hour.into()))
    }
}

/// A function that is asleep has no counters, and the autoscaler still reports on it.
async fn check_is_still_seen(source: &dyn MetricsSource, key: &FunctionKey) -> Result<(), NoData> {
    let present = Sampling::last(source.resolution(), now());
    if !source.ask(Query::PodsReady(key.clone(), Split::Whole), present).await?.is_empty() {
        return Ok(());
    }
    Err(NoData {
        reason: NoDataReason::NoKnativeSeries,
        message: format!("{} has had no sample of this function lately.", source.name()),
        next_step: SWITCH_METRICS_ON.into(),
    })
}

/// Why a rollout of this function could not be judged, if that is known already.
pub async fn why_unmeasured(cluster: &Cluster, key: &FunctionKey) -> Option<NoData> {
    match find_metrics_source(cluster).await {
        Ok(source) => check_requests_are_counted(&*source, key).await.err(),
        Err(why) => Some(why),
    }
}
