//! Looks at the canary again and again, and takes each step that is due.

use std::time::Duration;

use funcboard_api::{
    Detail, Error, ErrorKind, Inconclusive, Result, RolloutFigures, RolloutPhase, Status,
    short_revision,
};
use funcboard_knative::{
    edit::Document,
    rollout::{
        State,
        decision::{Action, Decision, LOOK_SECONDS, Progress, decide},
    },
};
use futures_util::FutureExt;
use tokio::time::{Instant, sleep};

use super::{CheckResult, Drive, LatestProgress, measure::EvidenceReader, run_checks};
use crate::{feed::subscribe_to_function, now};

/// Pods, Revisions and the Service report in any order, so a fault must last this long to count.
const MIN_FAULT_DURATION: Duration = Duration::from_secs(2);
const STARTING_INTERVAL: Duration = Duration::from_millis(500);
const STEPPING_INTERVAL: Duration = Duration::from_secs(LOOK_SECONDS.unsigned_abs());
/// The route gets this long to take a step's shares, even past the deadline.
const ROUTE_SECONDS: i64 = 60;
/// The API server may be away for this long before the driver gives up.
const OUTAGE_TIMEOUT: Duration = Duration::from_secs(60);

/// What is to be done now.
enum Move {
    Wait(String),
    NameCanary(String),
    TagCanary,
    RunChecks,
    Advance,
    Promote(String),
    RollBack(String),
    Hold(String),
}

/// What the driver remembers from one evaluation to the next.
#[derive(Default)]
struct Observations {
    evidence_reader: EvidenceReader,
    faulty_since: Option<Instant>,
    has_passed_checks: bool,
    figures: Option<RolloutFigures>,
    /// The beginning of the last sentence that was reported. The figures after it change all the
    /// time.
    last_reported: String,
}

impl Drive<'_> {
    pub(super) async fn steer(
        &self,
        latest: &LatestProgress,
        checks: &mut Vec<CheckResult>,
    ) -> Result<()> {
        let mut views = subscribe_to_function(self.cluster, self.key)?;
        let mut view = views.next().await;
        let mut observations = Observations::default();
        let mut last_success = Instant::now();
        loop {
            if let Some(newer) = views.next().now_or_never() {
                view = newer;
            }
            let detail = view.detail.as_deref();
            let outcome = self.evaluate_and_act(detail, &mut observations, latest, checks).await;
            let pause = match outcome {
                Ok(state) if !state.phase.needs_driver() => return Ok(()),
                Ok(State { phase: RolloutPhase::Stepping, policy: Some(policy), .. }) => {
                    STEPPING_INTERVAL.min(Duration::from_secs(policy.wait_seconds.max(1).into()))
                }
                Ok(_) => STARTING_INTERVAL,
                Err(error) if is_outage(&error) && last_success.elapsed() < OUTAGE_TIMEOUT => {
                    sleep(STEPPING_INTERVAL).await;
                    continue;
                }
                Err(error) => return Err(error),
            };
            last_success = Instant::now();
            sleep(pause).await;
        }
    }

    /// Makes the move that is due, and returns the state afterwards.
    async fn evaluate_and_act(
        &self,
        detail: Option<&Detail>,
        observations: &mut Observations,
        latest: &LatestProgress,
        checks: &mut Vec<CheckResult>,
    ) -> Result<State> {
        let service = self.cluster.service(self.key).await?;
        let seen = State::open(&service, self.id)?;
        if !seen.phase.needs_driver() || seen.driver.id != self.driver.id {
            return Err(Error::new(
                ErrorKind::Conflict,
                "Another process drives the rollout.",
                "Let it.",
            ));
        }
        // The watch can be behind the Service that has just been read.
        let detail = match detail {
            Some(detail) if Some(detail.function.generation) == service.generation() => {
                Some(detail)
            }
            _ => None,
        };
        let mut next = match (lasting_fault(&seen, detail, observations), seen.phase) {
            (Some(fault), _) => Move::RollBack(fault),
            (None, RolloutPhase::Starting) => {
                self.next_move_while_starting(&seen, &service, detail, observations)
            }
            (None, _) => self.next_move_while_stepping(&seen, detail, observations).await,
        };
        if let Move::RunChecks = next {
            *latest.lock() =
                Some(("The canary is ready, and is being sent its checks.".into(), None));
            *checks =
                run_checks(self.cluster, self.key, self.checks, seen.check_tag.as_deref()).await;
            let failure = checks.iter().find_map(CheckResult::summary);
            observations.has_passed_checks = failure.is_none();
            next = match failure {
                Some(summary) => Move::RollBack(summary),
                None => Move::Advance,
            };
        }
        if let Move::Wait(sentence) = next {
            self.report_if_new(&sentence, observations);
            *latest.lock() = Some((sentence, observations.figures));
            return Ok(seen);
        }
        *latest.lock() = None;
        let figures = observations.figures;
        let state = self
            .change(|state, service| {
                state.figures = figures.or(state.figures);
                match &next {
                    Move::NameCanary(name) => state.canary = Some(name.clone()),
                    Move::TagCanary => state.tag_canary(service),
                    // A write that seemed to fail may have taken this step already.
                    Move::Advance if state.step_starts == seen.step_starts => {
                        state.advance(service, now())
                    }
                    Move::Promote(why) => state.promote(service, why, now()),
                    Move::RollBack(why) => state.roll_back(service, why, now()),
                    Move::Hold(why) => state.hold(why),
                    Move::Advance | Move::Wait(_) | Move::RunChecks => {}
                }
            })
            .await?;
        if state.phase == RolloutPhase::Stepping {
            (self.report)(&state.decision);
        }
        Ok(state)
    }

    fn report_if_new(&self, sentence: &str, observations: &mut Observations) {
        let lead = sentence.split(". ").next().unwrap_or_default();
        if observations.last_reported != lead {
            observations.last_reported = lead.to_owned();
            (self.report)(sentence);
        }
    }

    fn next_move_while_starting(
        &self,
        state: &State,
        service: &Document,
        detail: Option<&Detail>,
        observations: &Observations,
    ) -> Move {
        let wait = |what: &str| {
            let timeout = self.start_timeout.as_secs();
            if now() - state.started_at < timeout as i64 {
                Move::Wait(format!("The canary gets no traffic until {what}."))
            } else {
                Move::RollBack(format!("The rollout has waited {timeout} s until {what}, in vain."))
            }
        };
        let Some(canary) = &state.canary else {
            return match service.latest_created() {
                Some(name) if service.is_observed() => Move::NameCanary(name.to_owned()),
                _ => wait("Knative has made its revision"),
            };
        };
        if *canary == state.stable {
            return Move::Promote("The deploy has made no new revision.".into());
        }
        let revision = detail
            .and_then(|detail| detail.revisions.iter().find(|revision| revision.name == *canary));
        let (Some(detail), Some(revision)) = (detail, revision) else { return wait("it is ready") };
        if revision.status == Status::Deploying || revision.fault.is_some() {
            return wait("it is ready");
        }
        match &state.check_tag {
            None => Move::Advance,
            Some(_) if observations.has_passed_checks => Move::Advance,
            Some(tag) if service.traffic().iter().all(|target| target.tag != *tag) => {
                Move::TagCanary
            }
            Some(tag) if revision.tags.contains(tag) && is_routed(detail) => Move::RunChecks,
            Some(_) => wait("the route leads its checks to it"),
        }
    }

    async fn next_move_while_stepping(
        &self,
        state: &State,
        detail: Option<&Detail>,
        observations: &mut Observations,
    ) -> Move {
        let Some(policy) = &state.policy else { return Move::Advance };
        let now = now();
        // With no evidence, nothing is promoted, whatever the policy says of too few requests.
        let without_evidence = |why: String| {
            if state.deadline().is_some_and(|deadline| now < deadline) {
                return Move::Wait(format!("The step is held. {why}"));
            }
            let sentence = format!("Nothing could be judged by the deadline. {why}");
            match policy.inconclusive {
                Inconclusive::RollBack => Move::RollBack(sentence),
                Inconclusive::Promote | Inconclusive::Hold => Move::Hold(sentence),
            }
        };
        let evidence =
            match observations.evidence_reader.read(self.cluster, self.key, state, now).await {
                Ok(evidence) => evidence,
                Err(why) => return without_evidence(why.message),
            };
        observations.figures = Some(evidence.figures());
        let progress =
            Progress { policy, weights: &state.weights(), step_starts: &state.step_starts, now };
        let Decision { action, sentence } = decide(&progress, &evidence);
        let is_route_pending = !detail.is_some_and(is_routed);
        let is_step_new = state.step_starts.last().is_some_and(|start| now - start < ROUTE_SECONDS);
        match action {
            Action::RollBack => Move::RollBack(sentence),
            Action::Wait => Move::Wait(sentence),
            _ if is_route_pending && is_step_new => {
                Move::Wait("The route has yet to take this step's shares.".into())
            }
            _ if is_route_pending => {
                without_evidence("The route has not taken this step's shares.".into())
            }
            _ if observations.faulty_since.is_some() => {
                Move::Wait("The canary may have a fault.".into())
            }
            Action::Advance => Move::Advance,
            Action::Promote => Move::Promote(sentence),
            Action::Inconclusive => match policy.inconclusive {
                Inconclusive::Promote => Move::Promote(sentence),
                Inconclusive::Hold => Move::Hold(sentence),
                Inconclusive::RollBack => Move::RollBack(sentence),
            },
            Action::Doubtful if policy.inconclusive == Inconclusive::RollBack => {
                Move::RollBack(sentence)
            }
            Action::Doubtful => Move::Hold(sentence),
        }
    }
}

fn is_outage(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Timeout | ErrorKind::Upstream)
}

/// Whether the route has what the spec says. It can have that while a newer revision is still
/// starting.
pub fn is_routed(detail: &Detail) -> bool {
    let is_route_ready = detail
        .conditions
        .iter()
        .any(|condition| condition.name == "RoutesReady" && condition.status == "True");
    detail.is_traffic_in_place && (is_route_ready || !detail.function.rolling_out)
}

/// Describes a lasting fault of the canary's pods or image. Failed requests are left to the
/// comparison with the stable revision, since an outage may affect both.
fn lasting_fault(
    state: &State,
    detail: Option<&Detail>,
    observations: &mut Observations,
) -> Option<String> {
    let detail = detail?;
    let canary =
        detail.revisions.iter().find(|revision| Some(&revision.name) == state.canary.as_ref())?;
    let Some(fault) = &canary.fault else {
        observations.faulty_since = None;
        return None;
    };
    let faulty_since = observations.faulty_since.get_or_insert_with(Instant::now);
    if faulty_since.elapsed() < MIN_FAULT_DURATION {
        return None;
    }
    let cause = &detail.function.cause;
    let is_about_canary = cause.contains(short_revision(&canary.name));
    let cause = if is_about_canary { cause.as_str() } else { "" };
    Some(format!("The canary has failed ({fault}). {cause}").trim_end().to_owned())
}
