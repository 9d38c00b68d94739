//! Names what is wrong with one pod or revision: the image, the exit code, the scheduler's reason.

use funcboard_api::PodState;

use crate::{
    family::Family,
    object::{Condition, ContainerStatus, Event, Pod, Terminated},
};

/// Longer texts are cut in the cause. The conditions and events keep them whole.
const MAX_CLAUSE_CHARS: usize = 240;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Kubernetes' or Knative's short reason.
    pub reason: String,
    /// Completes "Revision NAME ...".
    pub predicate: String,
    pub next_step: &'static str,
}

pub fn pod_state(pod: &Pod) -> PodState {
    // A pod that is being removed still says Running and Ready.
    if pod.metadata.deletion_timestamp.is_some() || pod.status.phase == "Succeeded" {
        PodState::Stopping
    } else if pod_fault(pod).is_some() {
        PodState::Failing
    } else if pod.status.conditions.is_true("Ready") || all_containers_are_ready(pod) {
        PodState::Ready
    } else {
        PodState::Starting
    }
}

fn all_containers_are_ready(pod: &Pod) -> bool {
    let containers = &pod.status.container_statuses;
    pod.status.conditions.get("Ready").is_none() && !containers.is_empty() && containers.iter().all(|each| each.ready)
}

pub fn pod_fault(pod: &Pod) -> Option<Fault> {
    let status = &pod.status;
    if pod.metadata.deletion_timestamp.is_some() {
        return None;
    }
    if status.phase == "Failed" {
        let reason = if status.reason.is_empty() { "Failed" } else { &status.reason };
        return Some(other(reason, &status.message));
    }
    if let Some(scheduled) = status.conditions.failed("PodScheduled").filter(|each| each.reason == "Unschedulable") {
        return Some(unschedulable(&scheduled.message));
    }
    let mut containers: Vec<_> = status.init_container_statuses.iter().chain(&status.container_statuses).collect();
    // Knative's sidecar fails because the function does, so it is the last suspect.
    containers.sort_by_key(|container| container.name == "queue-proxy");
    containers.into_iter().find_map(container_fault)
}

fn container_fault(container: &ContainerStatus) -> Option<Fault> {
    let last_exit = container.last_state.terminated.as_ref();
    if let Some(waiting) = &container.state.waiting {
        return match (waiting.reason.as_str(), last_exit) {
            ("" | "ContainerCreating" | "PodInitializing", _) => None,
            ("CrashLoopBackOff", Some(exit)) => Some(Fault { reason: waiting.reason.clone(), ..exited(exit) }),
            (reason, _) => Some(classify(reason, &waiting.message, &container.image)),
        };
    }
    match &container.state.terminated {
        Some(exit) => (exit.exit_code != 0).then(|| exited(exit)),
        // Between crashes a container runs for a moment. One restart is bad luck; more is a loop.
        None => last_exit.filter(|_| !container.ready && container.restart_count > 1).map(exited),
    }
}

/// The pods know first and best; the Revision remembers after they are removed; Events remember longest.
pub fn revision_fault(family: &Family, name: &str) -> Option<Fault> {
    let failing_pod = family.pods_of(name).filter(|pod| !pod.has_ended()).find_map(pod_fault);
    failing_pod.or_else(|| {
        let revision = family.revision(name)?;
        let conditions = &revision.status.conditions;
        let ready = conditions.failed("Ready")?;
        let failed = ["ContainerHealthy", "ResourcesAvailable"].into_iter().filter_map(|name| conditions.failed(name));
        let image = revision.spec.serving_image().unwrap_or_default();
        let telling = failed.chain([ready]).find(|condition| !is_vague(condition));
        let from_events = || family.events_of(name).filter_map(|event| event_fault(event, image)).next();
        let from_condition = |condition: &Condition| classify(&condition.reason, &condition.message, image);
        Some(telling.map(from_condition).or_else(from_events).unwrap_or_else(|| from_condition(ready)))
    })
}

/// Knative overwrites a pull error with `ProgressDeadlineExceeded`.
fn is_vague(condition: &Condition) -> bool {
    condition.reason == "ProgressDeadlineExceeded"
        || (condition.message.is_empty() && !condition.reason.starts_with("ExitCode"))
}

fn event_fault(event: &Event, image: &str) -> Option<Fault> {
    let message = event.message.as_str();
    match event.reason.as_str() {
        _ if !event.is_warning() => None,
        "Failed" if message.starts_with("Failed to pull image") => Some(unpullable("ErrImagePull", message, image)),
        // The kubelet follows each failure with one that only repeats its reason.
        "Failed" if !message.trim_start_matches("Error: ").contains(' ') => None,
        "FailedScheduling" => Some(unschedulable(message)),
        "Failed" | "FailedCreate" | "FailedMount" | "Unhealthy" | "BackOff" | "Evicted" => {
            Some(other(&event.reason, message))
        }
        _ => None,
    }
}

fn classify(reason: &str, message: &str, image: &str) -> Fault {
    if let Some(Ok(exit_code)) = reason.strip_prefix("ExitCode").map(str::parse) {
        let output = message.strip_prefix("Container failed with:").unwrap_or(message);
        return exited(&Terminated { exit_code, reason: String::new(), message: output.to_owned() });
    }
    let fault = |predicate, next_step| Fault { reason: reason.to_owned(), predicate, next_step };
    match reason {
        "ImagePullBackOff" | "ErrImagePull" | "ErrImageNeverPull" | "InvalidImageName" | "ContainerMissing" => {
            unpullable(reason, message, image)
        }
        "Unschedulable" => unschedulable(message),
        "CreateContainerConfigError" => fault(
            with_detail("cannot be given its configuration", message),
            "Create the Secret or ConfigMap that it refers to, or remove the reference.",
        ),
        "ProgressDeadlineExceeded" => fault(
            "did not become ready before its progress deadline".into(),
            "Check that it starts quickly and listens on the port in PORT, then deploy again.",
        ),
        _ => other(reason, message),
    }
}

fn exited(exit: &Terminated) -> Fault {
    let code = exit.exit_code;
    if exit.reason == "OOMKilled" {
        return Fault {
            reason: exit.reason.clone(),
            predicate: format!("runs out of memory (OOMKilled, exit code {code})"),
            next_step: "Raise its memory limit, or make it use less.",
        };
    }
    Fault {
        reason: format!("ExitCode{code}"),
        predicate: with_detail(&format!("exits with code {code}"), telling_line(&exit.message)),
        next_step: "Fix what makes it exit, and deploy again.",
    }
}

/// The last line of output that names an error, since a stack trace or a version often follows it.
fn telling_line(output: &str) -> &str {
    let lines = || output.lines().rev().filter(|line| !line.trim().is_empty());
    let names_error = |line: &&str| {
        let lower = line.to_lowercase();
        !line.starts_with([' ', '\t'])
            && ["error", "fatal", "panic", "exception"].iter().any(|word| lower.contains(word))
    };
    lines().find(names_error).or_else(|| lines().next()).unwrap_or_default()
}

fn unpullable(reason: &str, message: &str, image: &str) -> Fault {
    // The message names the image that failed, which may be a sidecar's.
    let image = message.split_once("image \"").and_then(|(_, rest)| rest.split('"').next()).unwrap_or(image);
    // Runtimes wrap the registry's answer in layers, each ending in a colon.
    let answer = message.rsplit(": ").next().filter(|answer| !answer.contains(image)).unwrap_or_default();
    Fault {
        reason: reason.to_owned(),
        predicate: with_detail(&format!("cannot pull its image {image}"), answer),
        next_step: "Check the image's name and tag, and that the cluster may pull from its registry.",
    }
}

fn unschedulable(message: &str) -> Fault {
    // What follows the first sentence is about preemption.
    let first_sentence = message.split(". ").next().unwrap_or_default();
    Fault {
        reason: "Unschedulable".into(),
        predicate: with_detail("cannot be scheduled", first_sentence),
        next_step: "Ask for fewer resources, or add a node that fits.",
    }
}

fn other(reason: &str, message: &str) -> Fault {
    let lead = if reason.is_empty() { "has failed".to_owned() } else { format!("has failed ({reason})") };
    Fault {
        reason: if reason.is_empty() { "Failed" } else { reason }.to_owned(),
        predicate: with_detail(&lead, message),
        next_step: "Look at the conditions and events, fix the revision and deploy again.",
    }
}

fn with_detail(lead: &str, detail: &str) -> String {
    let detail = clause(detail);
    if detail.is_empty() { lead.to_owned() } else { format!("{lead}: {detail}") }
}

/// Foreign text as part of one sentence: on one line, bounded, and without its full stop.
pub(super) fn clause(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = line.trim_end_matches(['.', ' ']);
    match line.char_indices().nth(MAX_CLAUSE_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    }
}
