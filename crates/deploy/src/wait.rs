//! Waits for the verdicts of the functions that were written.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use funcboard_api::{Error, ErrorKind, Function, FunctionKey, Status, SyncState};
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
        self.row.as_ref().filter(|row| row.generation >= self.generation && !row.rolling_out).is_some_and(|row| {
            match row.status {
                Status::Ready | Status::Idle => true,
                Status::Deploying => false,
                Status::Failed | Status::Degraded => self.changed_at.elapsed() > SETTLING,
            }
        })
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
        while !(environment.state == SyncState::Live && awaited.values().all(Awaited::is_settled))
            && environment.state != SyncState::Forbidden
            && began.elapsed() < self.timeout()
        {
            let Ok(changes) = timeout(GLANCE, list.next()).await else { continue };
            environment = changes.environment.clone();
            for row in &changes.upserts {
                let Some(each) = row.key().ok().and_then(|key| awaited.get_mut(&key)) else { continue };
                if each.row.as_ref().is_none_or(|old| (old.status, old.rolling_out) != (row.status, row.rolling_out)) {
                    each.changed_at = Instant::now();
                }
                if row.rolling_out && each.row.as_ref().is_none_or(|old| old.cause != row.cause) {
                    (self.report)(Progress::Note(&row.name, row.cause.clone()));
                }
                each.row = Some(row.clone());
            }
        }
        for (key, each) in awaited {
            let failure = match (&each.row, each.is_settled()) {
                (Some(row), true) if !row.status.is_faulty() => None,
                // Its own page has the events, which can name the cause better.
                (Some(row), true) => {
                    Some(diagnosis(cluster.detail(&key).await.as_ref().map_or(row, |detail| &detail.function)))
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

fn diagnosis(function: &Function) -> Error {
    Error::new(
        ErrorKind::Upstream,
        format!("{}. {}", function.status.word(), function.cause),
        function.next_step.clone().unwrap_or_default(),
    )
}
