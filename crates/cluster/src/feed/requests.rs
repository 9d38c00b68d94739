//! The recent requests of an environment's functions. One query serves the list, every open page
//! and every viewer.

use std::{collections::HashMap, sync::Arc, time::Duration};

use funcboard_api::{Error, ErrorKind, FunctionKey};
use funcboard_knative::requests::RevisionRequests;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::handle::FeedHandle;
use crate::{Cluster, metrics::read_recent_requests};

/// How long a command or a route waits for Prometheus before it answers without.
pub const REQUESTS_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_secs(10);
/// The pause after a query is this many times as long as the query took, so that polling never
/// keeps a large store busy.
const PAUSE_FACTOR: u32 = 10;
const MAX_PAUSE: Duration = Duration::from_secs(60);
/// When a query takes longer than this, the previous answer is dropped as out of date.
const QUERY_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone, PartialEq)]
pub enum Requests {
    Pending,
    /// Holds only the functions that have had a 5xx.
    Known(Arc<HashMap<FunctionKey, Vec<RevisionRequests>>>),
    Unknown(Error),
}

impl Requests {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Pending)
    }

    pub fn of(&self, key: &FunctionKey) -> &[RevisionRequests] {
        match self {
            Self::Known(functions) => functions.get(key).map_or(&[], Vec::as_slice),
            Self::Pending | Self::Unknown(_) => &[],
        }
    }

    pub fn functions(&self) -> impl Iterator<Item = &FunctionKey> {
        let known = match self {
            Self::Known(functions) => Some(functions),
            Self::Pending | Self::Unknown(_) => None,
        };
        known.into_iter().flat_map(|functions| functions.keys())
    }

    pub fn problem(&self) -> Option<Error> {
        if let Self::Unknown(error) = self { Some(error.clone()) } else { None }
    }

    pub fn note(&self) -> Option<Error> {
        self.problem().map(note)
    }
}

/// Explains what it means for an environment's rows that the requests are unknown.
pub fn note(problem: Error) -> Error {
    Error {
        message: format!(
            "Failed requests cannot be seen, so a function that returns errors looks healthy: {}",
            problem.message
        ),
        ..problem
    }
}

pub fn too_slow(waited: Duration) -> Error {
    let message = format!("Prometheus has not answered within {} s.", waited.as_secs());
    Error::new(ErrorKind::Timeout, message, "Try again, and check its load if this lasts.")
}

pub(crate) struct RequestsFeed {
    requests: watch::Sender<Requests>,
    _task: AbortOnDropHandle<()>,
}

/// This needs no [`FeedHandle`] of its own, because the list and function feeds that hold it
/// already outlive their subscribers.
pub struct RequestsSubscription {
    _feed: Arc<RequestsFeed>,
    requests: watch::Receiver<Requests>,
}

impl RequestsSubscription {
    pub fn new(cluster: &Arc<Cluster>) -> Self {
        let handle = FeedHandle::get_or_start(&mut cluster.feeds.requests.lock(), || {
            let requests = watch::Sender::new(Requests::Pending);
            let task = tokio::spawn(poll(cluster.clone(), requests.clone()));
            RequestsFeed { requests, _task: AbortOnDropHandle::new(task) }
        });
        let mut requests = handle.feed.requests.subscribe();
        requests.mark_changed();
        Self { _feed: handle.feed.clone(), requests }
    }

    /// Returns the current answer at first, and then each changed one. Cancelling the wait loses nothing.
    pub async fn next(&mut self) -> Requests {
        // The feed keeps the sender alive.
        let _ = self.requests.changed().await;
        self.requests.borrow_and_update().clone()
    }
}

async fn poll(cluster: Arc<Cluster>, sender: watch::Sender<Requests>) {
    let mut retry = cluster.retry.subscribe();
    loop {
        let began = Instant::now();
        let answer = match timeout(QUERY_TIMEOUT, read_recent_requests(&cluster)).await {
            Ok(Ok(functions)) => Requests::Known(Arc::new(functions)),
            Ok(Err(error)) => Requests::Unknown(error),
            Err(_) => Requests::Unknown(too_slow(QUERY_TIMEOUT)),
        };
        let pause = match answer {
            Requests::Known(_) => POLL_INTERVAL.max(began.elapsed() * PAUSE_FACTOR).min(MAX_PAUSE),
            _ => POLL_INTERVAL,
        };
        sender.send_if_modified(|current| {
            let has_changed = *current != answer;
            *current = answer;
            has_changed
        });
        tokio::select! {
            () = sleep(pause) => {}
            _ = retry.changed() => {}
        }
    }
}
