//! Waits for the verdicts of the functions that were written.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use funcboard_api::{Error, ErrorKind, Function, FunctionKey, Reason, Status, SyncState};
use funcboard_cluster::feed::REQUESTS_PATIENCE;
use futures_util::FutureExt;
use tokio::time::{Instant, timeout};

use crate::{Deploy, Outcome, Progress};

/// Pods, Revisions and the Service report in any order, so a fault must last this long to count.
const SETTLING: Duration = Duration::from_secs(2);
const GLANCE: Duration = Duration::from_millis(250);

struct Awaited {
    generation: i64,
    row: Option<Arc<Function>>,
    changed_at: Instant,
}

impl Awaited {
    fn is_settled(&self) -> bool {
        let Some(row) = &self.row else { return false };
        if row.generation < self.generation || row.rolling_out {
            return false;
        }
        if row.rollout_failed { self.changed_at.elapsed() > SETTLING } else { row.status != Status::Deploying }
    }
}

impl Deploy<'_> {
    pub(crate) async fn wait(&self, written: Vec<(FunctionKey, i64)>, outcome: &mut Outcome) {
        let cluster = self.cluster.within(written.iter().map(|(key, _)| key.namespace()));
        let fresh = |(key, generation)| (key, Awaited { generation, row: None, changed_at: Instant::now() });
        let mut awaited: BTreeMap<_, _> = written.into_iter().map(fresh).collect();
        let mut list = cluster.subscribe_to_list();
        let began = Instant::now();
        let mut environment = funcboard_api::Environment::default();
        loop {
            // The requests decide nothing here, but the status that is printed must be the list's.
            let has_requests = list.has_requests() || began.elapsed() > REQUESTS_PATIENCE;
            let is_done = environment.state == SyncState::Live && awaited.values().all(Awaited::is_settled);
            if environment.state == SyncState::Forbidden || began.elapsed() >= self.timeout() {
                break;
            }
            // Rows that the requests have changed may still be waiting to be read.
            let changes = if is_done && has_requests {
                match list.next().now_or_never() {
                    Some(changes) => changes,
                    None => break,
                }
            } else {
                let Ok(changes) = timeout(GLANCE, list.next()).await else { continue };
                changes
            };
            environment = changes.environment.clone();
            for row in &changes.upserts {
                let Some(each) = row.key().ok().and_then(|key| awaited.get_mut(&key)) else { continue };
                if each
                    .row
                    .as_ref()
                    .is_none_or(|old| (old.rollout_failed, old.rolling_out) != (row.rollout_failed, row.rolling_out))
                {
                    each.changed_at = Instant::now();
                }
                if row.rolling_out && each.row.as_ref().is_none_or(|old| old.cause != row.cause) {
                    (self.report)(Progress::Note(&row.name, progress(row)));
                }
                each.row = Some(row.clone());
            }
        }
        for (key, each) in awaited {
            let failure = match (&each.row, each.is_settled()) {
                (Some(row), true) if row.rollout_failed => Some(diagnosis(row)),
                (Some(row), true) => {
                    // Errors in live requests never fail a deploy, which may be their fix.
                    if row.status.is_faulty() {
                        (self.report)(Progress::Warning(format!("{}: {}", row.name, diagnosis(row))));
                    }
                    None
                }
                (row, _) => Some(environment.problem.clone().unwrap_or_else(|| self.too_late(row.as_deref()))),
            };
            outcome.failures.extend(failure.map(|error| (key.name().to_owned(), error)));
            outcome.functions.extend(each.row);
        }
    }

    fn too_late(&self, row: Option<&Function>) -> Error {
        let message =
            format!("It is not ready after {} s. {}", self.timeout().as_secs(), row.map_or("", |row| &row.cause));
        let next_step = row
            .and_then(|row| row.next_step.clone())
            .unwrap_or("Look at its page, or raise provider.buildtimeout.".into());
        Error::new(ErrorKind::Timeout, message, next_step)
    }
}

/// The next step is left out while it is only advice for a wait that has not happened.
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
