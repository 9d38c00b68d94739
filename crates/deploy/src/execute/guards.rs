//! Runs the checks and drives the guarded rollouts of a deploy, for all of its functions at once.

use funcboard_api::{Error, ErrorKind, FunctionKey, Result, RolloutPhase};
use funcboard_cluster::rollout::{CheckResult, Driven};
use funcboard_knative::{
    marks::ROLLOUT,
    rollout::{State, TrafficPlan},
};
use futures_util::future::join_all;

use super::{api::Api, executor::Executor};
use crate::{Outcome, PendingChecks, PendingRollout, Plan, Progress, Report, Step};

fn key_of(step: &Step) -> Result<FunctionKey> {
    FunctionKey::new(step.object.namespace(), step.object.name())
}

/// It is enough to ask about one function, since they all have the same Prometheus.
pub async fn warn_if_unmeasured(api: &dyn Api, plan: &mut Plan) {
    let Some(Ok(key)) = plan.gradual_steps().next().map(key_of) else { return };
    if let Some(why) = api.why_unmeasured(&key).await {
        plan.warn(format!(
            "A rollout cannot be judged. Unless that changes, it stays at its first step, and the \
             deploy fails at its deadline. {} {}",
            why.message, why.next_step
        ));
    }
}

/// The rollout that this deploy has begun or continues.
pub fn pending_rollout(executor: &Executor, index: usize) -> Option<PendingRollout> {
    let step = executor.step(index);
    if !step.is_guarded() {
        return None;
    }
    let id = State::of(&executor.expected(index)?.into())?.id;
    Some(PendingRollout { key: key_of(step).ok()?, id, checks: step.checks.clone() })
}

/// The checks that a deploy which does not wait has to leave to its caller.
pub fn pending_checks(executor: &Executor, index: usize) -> Option<PendingChecks> {
    let step = executor.step(index);
    if step.traffic_plan != TrafficPlan::CheckAfterwards {
        return None;
    }
    let generation = executor.expected(index)?["metadata"]["generation"].as_i64()?;
    Some(PendingChecks { key: key_of(step).ok()?, generation, checks: step.checks.clone() })
}

/// Gives each function's position, with an error unless its canary was promoted. The results of the
/// checks that were run are added to `checks`.
pub async fn drive(
    executor: &Executor<'_>,
    guarded: &[usize],
    checks: &mut Vec<CheckResult>,
    report: &Report<'_>,
) -> Vec<(usize, Result<()>)> {
    let mut rollouts = Vec::new();
    let mut results = Vec::new();
    for &index in guarded {
        match pending_rollout(executor, index) {
            Some(rollout) => rollouts.push((index, rollout)),
            None => results.push((index, Err(state_lost(executor.step(index).object.name())))),
        }
    }
    let endings = join_all(rollouts.iter().map(|(_, rollout)| executor.api.drive(rollout))).await;
    for ((index, rollout), ending) in rollouts.into_iter().zip(endings) {
        executor.mark_stale();
        let name = rollout.key.name();
        let driven = match ending {
            Ok(driven) => driven,
            Err(error) => {
                results.push((index, Err(left_undriven(name, error))));
                continue;
            }
        };
        checks.extend(driven.checks.iter().cloned());
        if driven.phase == RolloutPhase::Promoted {
            report(Progress::Note(name, format!("promoted. {}", driven.decision)));
            results.push((index, Ok(())));
        } else {
            results.push((index, Err(not_promoted(name, &driven))));
        }
    }
    results
}

/// Runs the checks of the revisions that have got their traffic with no rollout.
pub async fn check_afterwards(
    executor: &Executor<'_>,
    ready: Vec<usize>,
    outcome: &mut Outcome,
) -> Vec<(usize, Result<()>)> {
    let runs = ready.iter().map(|index| run_live_checks(executor.api, executor.step(*index)));
    let checks_by_function = join_all(runs).await;
    let mut results = Vec::new();
    for (index, checks) in ready.into_iter().zip(checks_by_function) {
        if !checks.is_empty() {
            executor.mark_stale();
        }
        results.push((index, judge_live_checks(&checks)));
        outcome.checks.extend(checks);
    }
    results
}

async fn run_live_checks(api: &dyn Api, step: &Step) -> Vec<CheckResult> {
    if !matches!(step.traffic_plan, TrafficPlan::CheckAfterwards | TrafficPlan::CheckAgain) {
        return Vec::new();
    }
    let Ok(key) = key_of(step) else { return Vec::new() };
    api.run_checks(&key, &step.checks).await
}

fn judge_live_checks(checks: &[CheckResult]) -> Result<()> {
    let Some(summary) = checks.iter().find_map(CheckResult::summary) else { return Ok(()) };
    Err(Error::new(
        ErrorKind::Upstream,
        format!("{summary} The revision already has the traffic.{}", details(checks)),
        "Mend the function or its check, and deploy again.",
    ))
}

/// The details of the first check that failed, as indented lines.
fn details(checks: &[CheckResult]) -> String {
    let Some(failed) = checks.iter().find(|check| check.failure.is_some()) else {
        return String::new();
    };
    failed.details().lines().map(|line| format!("\n  {line}")).collect()
}

fn not_promoted(name: &str, Driven { phase, decision, checks }: &Driven) -> Error {
    let (lead, next_step) = match phase {
        RolloutPhase::Held => (
            "The rollout is held, with the traffic split.",
            format!(
                "Decide with funcboard rollout promote {name}, or funcboard rollout abort {name}."
            ),
        ),
        RolloutPhase::RolledBack => (
            "The new revision was taken back.",
            "Mend it and deploy again. Its page has its logs and its errors.".into(),
        ),
        _ => (
            "The rollout did not finish.",
            format!("See where the traffic is with funcboard traffic {name}."),
        ),
    };
    Error::new(ErrorKind::Upstream, format!("{lead} {decision}{}", details(checks)), next_step)
}

fn left_undriven(name: &str, error: Error) -> Error {
    let next_step =
        format!("{} Then run funcboard rollout resume {name}, or deploy again.", error.next_step);
    Error {
        message: format!("Nobody is driving its rollout now. {}", error.message),
        next_step,
        ..error
    }
}

/// An admission policy can remove the annotation that holds a rollout's state.
fn state_lost(name: &str) -> Error {
    Error::new(
        ErrorKind::Upstream,
        "The cluster did not keep the state of its rollout, so nothing can judge the new revision.",
        format!(
            "Let Services keep the annotation {ROLLOUT}, and see where the traffic is with \
             funcboard traffic {name}."
        ),
    )
}

#[cfg(test)]
mod tests {
    use funcboard_knative::rollout::Guard;
    use futures_util::FutureExt;
    use parking_lot::Mutex;

    use super::*;
    use crate::{
        fixtures::{Entry, Job},
        live::Live,
        plan,
        properties::{
            cluster::{Client, Cluster},
            rules::Deployer,
        },
        stamp::Stamp,
    };

    #[test]
    fn a_function_whose_rollout_has_lost_its_state_fails() {
        let job = Job::new("serverless.yml", None, &[Entry::parse("a")]);
        let scope = job.scope();
        let desired = job.desired().unwrap();
        let mut plan = plan::deploy(&scope, &desired, &Live::default(), "id").unwrap();
        let index = plan.steps.iter().position(|step| step.object.name() == "a").unwrap();
        plan.steps[index].traffic_plan = TrafficPlan::Begin(Guard::default());

        let cluster = Mutex::new(Cluster::new(0, None));
        let deployer = Deployer {
            project: "acme/shop",
            file: "serverless.yml",
            environment: None,
            waits: true,
            started_at: 0,
            planned_at: 0.into(),
        };
        let client = Client { cluster: &cluster, deployer: &deployer, failure_odds: u32::MAX };
        let stamp = Stamp::default();
        let executor = Executor::new(&client, &scope, &plan, &stamp);
        // The desired Service has no rollout's annotation, so it stands for one that has lost it.
        executor.set_expected(index, Some(plan.steps[index].object.value.clone()));

        let results = drive(&executor, &[index], &mut Vec::new(), &|_| {}).now_or_never().unwrap();
        assert_eq!(results, [(index, Err(state_lost("a")))]);
    }
}
