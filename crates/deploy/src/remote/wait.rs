//! Waits for the verdicts of the functions that were written. A deploy is judged by its own
//! revision.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use funcboard_api::{
    Environment, Error, ErrorKind, Function, FunctionKey, Reason, Revision, RowChanges, Status,
    SyncState, TrafficTarget, short_revision,
};
use funcboard_cluster::feed::{REQUESTS_TIMEOUT, read_detail, subscribe_to_list};
use funcboard_knative::edit::Document;
use funcboard_kubernetes::{json::condition, resource::SERVICE};
use futures_util::FutureExt;
use tokio::time::timeout;

use super::Remote;
use crate::{
    Progress,
    execute::api::{AwaitedFunction, Verdict},
};

/// Pods, Revisions and the Service report in any order, so a fault must last this long to count.
const SETTLING_TIME: Duration = Duration::from_secs(2);
/// How often the timeouts are checked while no row changes.
const TIMEOUT_CHECK_INTERVAL: Duration = Duration::from_millis(250);

struct WatchedFunction {
    generation: i64,
    row: Option<Arc<Function>>,
    changed_at: Instant,
}

impl WatchedFunction {
    fn is_settled(&self) -> bool {
        let Some(row) = &self.row else { return false };
        if row.generation != self.generation || row.rolling_out {
            return false;
        }
        if row.rollout_failed {
            self.changed_at.elapsed() > SETTLING_TIME
        } else {
            row.status != Status::Deploying
        }
    }

    /// Whether someone seems to have changed it again, or to have deleted it.
    fn was_changed_or_deleted(&self) -> bool {
        match &self.row {
            Some(row) => row.generation > self.generation || row.reason == Reason::Deleting,
            None => self.changed_at.elapsed() > SETTLING_TIME,
        }
    }
}

pub async fn wait(
    remote: &Remote<'_>,
    awaited: &[AwaitedFunction],
    since: Instant,
) -> Option<Vec<Verdict>> {
    let mut watched = BTreeMap::new();
    for AwaitedFunction { key, generation } in awaited {
        watched.insert(
            key.clone(),
            WatchedFunction { generation: *generation, row: None, changed_at: Instant::now() },
        );
    }
    let environment = watch_until_settled(remote, &mut watched, since).await?;
    let mut verdicts = Vec::new();
    for AwaitedFunction { key, .. } in awaited {
        verdicts.push(judge(remote, key, watched.get(key)?, &environment).await);
    }
    Some(verdicts)
}

/// Keeps `watched` up to date until all its functions have settled, or waiting longer is of no use.
/// Gives the last state of the environment, or `None` if a function was changed again or deleted.
async fn watch_until_settled(
    remote: &Remote<'_>,
    watched: &mut BTreeMap<FunctionKey, WatchedFunction>,
    since: Instant,
) -> Option<Environment> {
    let mut list = subscribe_to_list(&remote.watched);
    let mut environment = Environment::default();
    loop {
        // The requests decide nothing here, but the status that is printed must be the list's.
        let has_requests = list.has_requests() || since.elapsed() > REQUESTS_TIMEOUT;
        let is_done = environment.state == SyncState::Live
            && watched.values().all(WatchedFunction::is_settled);
        // Rows that the requests have changed may still be waiting to be read.
        let changes = if is_done && has_requests {
            let Some(changes) = list.next().now_or_never() else { return Some(environment) };
            Some(changes)
        } else {
            timeout(TIMEOUT_CHECK_INTERVAL, list.next()).await.ok()
        };
        if let Some(changes) = changes {
            environment = changes.environment.clone();
            apply_row_changes(remote, watched, &changes);
        }
        if environment.state == SyncState::Forbidden || since.elapsed() >= remote.timeout() {
            return Some(environment);
        }
        if environment.state == SyncState::Live
            && watched.values().any(WatchedFunction::was_changed_or_deleted)
        {
            return None;
        }
    }
}

async fn judge(
    remote: &Remote<'_>,
    key: &FunctionKey,
    function: &WatchedFunction,
    environment: &Environment,
) -> Verdict {
    let mut verdict = Verdict { row: function.row.clone(), failure: None, warning: None };
    if let Some(row) = &function.row
        && function.is_settled()
    {
        if row.rollout_failed {
            verdict.failure = own_failure(remote, key, row).await;
        }
        // Errors in live requests never fail a deploy, which may be their fix. Nor does an older
        // revision.
        if verdict.failure.is_none() && row.status.is_faulty() {
            verdict.warning = Some(format!("{}: {}", row.name, diagnosis(row)));
        }
    } else if let Some(problem) = &environment.problem {
        verdict.failure = Some(problem.clone());
    } else {
        verdict.failure = Some(timeout_error(function.row.as_deref(), remote.timeout()));
    }
    verdict
}

fn apply_row_changes(
    remote: &Remote,
    watched: &mut BTreeMap<FunctionKey, WatchedFunction>,
    changes: &RowChanges,
) {
    for key in &changes.removals {
        if let Some(function) = watched.get_mut(key) {
            function.row = None;
        }
    }
    for row in &changes.upserts {
        let Ok(key) = row.key() else { continue };
        let Some(function) = watched.get_mut(&key) else { continue };
        let state = |row: &Function| (row.rollout_failed, row.rolling_out);
        if function.row.as_deref().is_none_or(|old| state(old) != state(row)) {
            function.changed_at = Instant::now();
        }
        if row.rolling_out && function.row.as_ref().is_none_or(|old| old.cause != row.cause) {
            remote.report(Progress::Note(&row.name, progress(row)));
        }
        function.row = Some(row.clone());
    }
}

/// Why the deploy of a faulty function has failed, unless the fault is only an older revision's.
async fn own_failure(remote: &Remote<'_>, key: &FunctionKey, row: &Function) -> Option<Error> {
    if row.status != Status::Degraded {
        return Some(diagnosis(row));
    }
    let detail = read_detail(&remote.watched, key).await;
    let service = remote.watched.objects().get(&SERVICE, key.namespace(), key.name()).await;
    let (Ok(detail), Ok(Some(service))) = (detail, service) else { return Some(diagnosis(row)) };
    match blame(&service.into(), &detail.revisions) {
        Blame::OlderRevision => None,
        Blame::Tag { tag, revision } => Some(Error::new(
            ErrorKind::Upstream,
            format!(
                "The new revision is ready, but Knative moves no traffic while the tag {tag} is \
                 on the failed revision {}.",
                short_revision(&revision)
            ),
            "Remove or move that tag, on the function's Revisions tab or in spec.traffic.",
        )),
        Blame::Deploy => Some(diagnosis(row)),
    }
}

/// What is at fault when a function is degraded after a deploy.
#[derive(Debug, PartialEq)]
enum Blame {
    /// The newest revision works, and the traffic is where the spec puts it.
    OlderRevision,
    /// The newest revision works, and a tag on a failed one keeps the traffic from it.
    Tag {
        tag: String,
        revision: String,
    },
    Deploy,
}

fn blame(service: &Document, revisions: &[Revision]) -> Blame {
    let find = |name: &str| revisions.iter().find(|revision| revision.name == name);
    let Some(own) = service.latest_created() else { return Blame::Deploy };
    if service.latest_ready() != Some(own)
        || find(own).is_none_or(|revision| revision.fault.is_some())
    {
        return Blame::Deploy;
    }
    let conditions = &service["status"]["conditions"];
    let route = condition(conditions, "RoutesReady").or(condition(conditions, "Ready"));
    if !matches!(route, Some(("True", ..) | ("False", "RevisionMissing", _))) {
        return Blame::Deploy;
    }
    if traffic_shares(service.traffic(), own) == traffic_shares(service.routed(), own) {
        return Blame::OlderRevision;
    }
    for TrafficTarget { revision, tag, .. } in service.traffic() {
        if let Some(revision) = revision
            && !tag.is_empty()
            && find(&revision).is_some_and(|tagged| tagged.fault.is_some())
        {
            return Blame::Tag { tag, revision };
        }
    }
    Blame::Deploy
}

/// The percentage of each revision and tag. A target that names no revision counts as `latest`.
fn traffic_shares(targets: Vec<TrafficTarget>, latest: &str) -> HashMap<(String, String), u32> {
    let mut shares = HashMap::<_, u32>::new();
    for target in targets {
        if target.percent == 0 && target.tag.is_empty() {
            continue;
        }
        let revision = target.revision.unwrap_or(latest.to_owned());
        let share = shares.entry((revision, target.tag)).or_default();
        *share = share.saturating_add(target.percent);
    }
    shares
}

fn timeout_error(row: Option<&Function>, waited: Duration) -> Error {
    let (cause, next_step) = match row {
        Some(row) => (row.cause.as_str(), row.next_step.as_deref()),
        None => ("", None),
    };
    Error::new(
        ErrorKind::Timeout,
        format!("It is not ready after {} s. {cause}", waited.as_secs()),
        next_step.unwrap_or("Look at its page, or raise provider.buildtimeout."),
    )
}

/// The next step is left out while Knative has not observed the change, since it advises on a long
/// wait, which has not happened yet.
fn progress(row: &Function) -> String {
    match &row.next_step {
        Some(next_step) if row.reason != Reason::Unobserved => format!("{} {next_step}", row.cause),
        _ => row.cause.clone(),
    }
}

fn diagnosis(function: &Function) -> Error {
    Error::new(
        ErrorKind::Upstream,
        format!("{}. {}", function.status_word(), function.cause),
        function.next_step.clone().unwrap_or_default(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_older_revisions_fault_fails_a_deploy_only_where_it_holds_the_traffic_back() {
        let tagged = json!({"revisionName": "a-1", "percent": 0, "tag": "old"});
        let held = || Blame::Tag { tag: "old".into(), revision: "a-1".into() };
        for (faulty, latest_ready, serving, route, expected) in [
            ("a-1", "a-3", "a-3", ("True", ""), Blame::OlderRevision),
            ("a-1", "a-3", "a-3", ("False", "RevisionMissing"), Blame::OlderRevision),
            ("a-1", "a-3", "a-2", ("False", "RevisionMissing"), held()),
            ("a-1", "a-3", "a-3", ("False", "IngressNotConfigured"), Blame::Deploy),
            ("a-1", "a-2", "a-2", ("True", ""), Blame::Deploy),
            ("a-3", "a-3", "a-3", ("True", ""), Blame::Deploy),
            ("a-2", "a-3", "a-2", ("True", ""), Blame::Deploy),
        ] {
            let service = json!({
                "spec": {"traffic": [{"latestRevision": true, "percent": 100}, tagged]},
                "status": {
                    "latestCreatedRevisionName": "a-3",
                    "latestReadyRevisionName": latest_ready,
                    "traffic": [{"revisionName": serving, "percent": 100}, tagged],
                    "conditions": [{"type": "RoutesReady", "status": route.0, "reason": route.1}],
                },
            });
            let revisions = ["a-3", "a-2", "a-1"].map(|name| {
                let fault = if name == faulty { Some("CrashLoopBackOff".to_owned()) } else { None };
                Revision { name: name.into(), fault, ..Revision::default() }
            });
            assert_eq!(
                blame(&service.into(), &revisions),
                expected,
                "{faulty} {latest_ready} {serving} {route:?}"
            );
        }
    }
}
