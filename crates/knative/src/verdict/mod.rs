//! The one function that says how a function is doing.
//!
//! Events only ever sharpen the cause. The status never depends on them, so the list, which has none, agrees with
//! the function's own page.

mod fault;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;

pub use fault::{Fault, pod_fault, pod_state, revision_fault};
use funcboard_api::{PodState, Status, short_revision};

use crate::{family::Family, object::Condition};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub status: Status,
    pub cause: String,
    pub next_step: Option<String>,
}

impl Verdict {
    fn healthy(status: Status, cause: impl Into<String>) -> Self {
        Self { status, cause: cause.into(), next_step: None }
    }

    fn faulty(is_serving: bool, cause: String, next_step: impl Into<String>) -> Self {
        let status = if is_serving { Status::Degraded } else { Status::Failed };
        Self { status, cause, next_step: Some(next_step.into()) }
    }
}

pub fn verdict(family: &Family) -> Verdict {
    let service = family.service;
    if service.metadata.deletion_timestamp.is_some() {
        return Verdict::healthy(Status::Deploying, "The function is being deleted.");
    }
    let routed = service.routed_revisions();
    let serving: Vec<_> = routed.iter().copied().filter(|revision| can_serve(family, revision)).collect();

    // A fault under live traffic is true whichever spec the conditions describe.
    let faults = routed.iter().filter_map(|revision| Some((*revision, revision_fault(family, revision)?)));
    if let Some((revision, fault)) = faults.min_by_key(|(revision, _)| serving.contains(revision)) {
        return routed_fault(family, revision, fault, &serving);
    }
    if !service.is_observed() {
        return unobserved(family);
    }
    let latest = service.status.latest_created_revision_name.as_deref();
    if let Some((revision, fault)) = latest.and_then(|name| Some((name, revision_fault(family, name)?))) {
        let revision = short_revision(revision);
        let cause = match serving.as_slice() {
            [] => format!("Revision {revision} {}.", fault.predicate),
            _ => format!("The new revision {revision} {}; {}.", fault.predicate, still_serving(&serving)),
        };
        return Verdict::faulty(!serving.is_empty(), cause, fault.next_step);
    }
    let conditions = &service.status.conditions;
    if conditions.failed("Ready").is_some() {
        return failed_condition(family, &serving);
    }
    if !conditions.is_true("Ready") {
        return in_progress(family);
    }
    let tagged =
        service.status.traffic.iter().filter_map(|target| target.revision_name.as_deref().zip(target.tag.as_ref()));
    if let Some((tag, revision, fault)) =
        tagged.into_iter().find_map(|(revision, tag)| Some((tag, revision, revision_fault(family, revision)?)))
    {
        let cause = format!("Revision {revision}, behind the tag {tag}, {}; live traffic is served.", fault.predicate);
        return Verdict::faulty(true, cause, fault.next_step);
    }
    healthy(family, &routed)
}

/// Until this ends, a fault may be the old revision's and about to go.
pub fn is_rolling_out(family: &Family) -> bool {
    let status = &family.service.status;
    let latest_has_failed =
        status.latest_created_revision_name.as_ref().is_some_and(|name| revision_fault(family, name).is_some());
    let is_settled = status.conditions.is_true("Ready") || status.conditions.failed("Ready").is_some();
    // After a failed revision, the route still says False while its successor starts.
    let pending = |name| status.conditions.get(name).filter(|condition| condition.status == "Unknown");
    let is_starting = pending("ConfigurationsReady").is_some();
    // A rollback goes on although the latest revision has failed. A route that waits for that revision does not.
    let is_rerouting = pending("RoutesReady").is_some_and(|condition| condition.reason != "RevisionMissing");
    !family.service.is_observed() || is_rerouting || (!latest_has_failed && (is_starting || !is_settled))
}

/// `status.traffic` can name a revision that has since broken, and a Ready revision can have only failing pods.
fn can_serve(family: &Family, revision: &str) -> bool {
    family.pods_of(revision).any(|pod| pod_state(pod) == PodState::Ready) || revision_fault(family, revision).is_none()
}

fn routed_fault(family: &Family, revision: &str, fault: Fault, serving: &[&str]) -> Verdict {
    let short = short_revision(revision);
    let cause = if serving.contains(&revision) {
        let pods = family.pod_counts(Some(revision));
        match pods.failing {
            0 => format!("Revision {short} {}, though a pod still serves.", fault.predicate),
            _ => format!("Revision {short} {}, in {} of its {} pods.", fault.predicate, pods.failing, pods.total()),
        }
    } else if serving.is_empty() {
        format!("Revision {short} {}.", fault.predicate)
    } else {
        let share = family.service.share_of(revision);
        format!("Revision {short}, which gets {share}% of traffic, {}; {}.", fault.predicate, still_serving(serving))
    };
    Verdict::faulty(!serving.is_empty(), cause, fault.next_step)
}

fn still_serving(serving: &[&str]) -> String {
    match serving {
        [only] => format!("{only} is still serving"),
        several => format!("{} are still serving", several.join(" and ")),
    }
}

fn unobserved(family: &Family) -> Verdict {
    let cause = match family.service.status.observed_generation {
        None => "Knative has not picked up this function yet.",
        Some(_) => "Knative has not picked up the latest change yet.",
    };
    let next_step = "If this lasts more than a minute, check the controller in the namespace knative-serving.";
    Verdict { status: Status::Deploying, cause: cause.into(), next_step: Some(next_step.into()) }
}

/// Ready is False, and no revision or pod at hand explains it.
fn failed_condition(family: &Family, serving: &[&str]) -> Verdict {
    let conditions = &family.service.status.conditions;
    // After a first revision fails, Ready and RoutesReady only say RevisionMissing.
    let failed = ["ConfigurationsReady", "RoutesReady", "Ready"].into_iter().find_map(|name| conditions.failed(name));
    let what = failed.and_then(explanation).unwrap_or_else(|| "Knative reports a failure and gives no reason".into());
    let next_step = match failed.map(|condition| (condition.name.as_str(), condition.reason.as_str())) {
        Some(("ConfigurationsReady", _)) => "Look at the conditions and events, fix the revision and deploy again.",
        Some((_, "RevisionMissing")) => "Point spec.traffic at a revision that exists and is ready.",
        Some((_, "NotOwned")) => "Delete or rename the object that holds this function's name.",
        _ => "Look at the conditions and events, and at the ingress's controller.",
    };
    let cause = if serving.is_empty() { format!("{what}.") } else { format!("{what}; {}.", still_serving(serving)) };
    Verdict::faulty(!serving.is_empty(), cause, next_step)
}

fn in_progress(family: &Family) -> Verdict {
    let status = &family.service.status;
    let starting =
        status.latest_created_revision_name.as_ref().filter(|_| !status.conditions.is_true("ConfigurationsReady"));
    let waiting =
        || ["RoutesReady", "Ready"].into_iter().filter_map(|name| status.conditions.get(name)).find_map(explanation);
    let cause = match starting {
        Some(revision) if status.latest_ready_revision_name.as_ref() != Some(revision) => {
            format!("Revision {revision} is starting.")
        }
        _ => format!("{}.", waiting().unwrap_or_else(|| "Knative is rolling out the latest change".into())),
    };
    Verdict::healthy(Status::Deploying, cause)
}

fn healthy(family: &Family, routed: &[&str]) -> Verdict {
    let latest = family.service.status.latest_ready_revision_name.as_deref();
    let routed: Vec<_> = if routed.is_empty() { latest.into_iter().collect() } else { routed.to_vec() };
    let count =
        |state| routed.iter().fold(0u32, |sum, name| sum.saturating_add(family.pod_counts(Some(name)).of(state)));
    let active = |name: &&str| Some(family.revision(name)?.status.conditions.get("Active")?.status.as_str());
    let all_are = |status| !routed.is_empty() && routed.iter().all(|name| active(name) == Some(status));
    let is_queued = routed.iter().any(|name| active(name) == Some("Unknown"));

    match count(PodState::Ready) {
        0 if count(PodState::Starting) > 0 || is_queued => {
            Verdict::healthy(Status::Ready, "Starting a pod for a request.")
        }
        0 if all_are("False") => Verdict::healthy(Status::Idle, "Scaled to zero; the next request starts a pod."),
        0 => Verdict::healthy(Status::Ready, "Ready for requests."),
        1 => Verdict::healthy(Status::Ready, "Serving with 1 pod."),
        pods => Verdict::healthy(Status::Ready, format!("Serving with {pods} pods.")),
    }
}

/// Knative's own words: its message, or else its reason verbatim.
fn explanation(condition: &Condition) -> Option<String> {
    [&condition.message, &condition.reason].into_iter().map(|text| fault::clause(text)).find(|text| !text.is_empty())
}
