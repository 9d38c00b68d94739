//! The rows of one environment, as a snapshot followed by changes.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use funcboard_api::{Environment, Function, FunctionKey, FunctionList, RowChanges, SyncState};
use funcboard_knative::row::row;
use futures_util::{StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::{
    sync::broadcast,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Lease,
    follow::follow,
    mirror::{Mirror, outline},
};
use crate::{Cluster, failure};

const ROWS_PER_MESSAGE: usize = 500;
/// A subscriber that falls further behind than this starts over, so a slow reader costs no memory.
const BACKLOG: usize = 256;
/// How long a silent cluster may delay a whole list once another has delivered its own.
const PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct ListFeed {
    published: Arc<Mutex<Published>>,
    _task: AbortOnDropHandle<()>,
}

struct Published {
    environment: Environment,
    rows: BTreeMap<FunctionKey, Arc<Function>>,
    has_answered: bool,
    changes: broadcast::Sender<Arc<RowChanges>>,
}

impl Published {
    fn update(&mut self, mirror: &mut Mirror) {
        let mut changes = RowChanges { environment: mirror.environment(), ..RowChanges::default() };
        for key in mirror.take_touched() {
            let fresh = mirror.entry(&key).map(|entry| row(&changes.environment.name, &entry));
            match fresh {
                Some(fresh) if self.rows.get(&key).is_some_and(|old| **old == fresh) => {}
                Some(fresh) => {
                    let fresh = Arc::new(fresh);
                    changes.upserts.push(fresh.clone());
                    self.rows.insert(key, fresh);
                }
                None => changes.removals.extend(self.rows.remove(&key).map(|_| key)),
            }
        }
        self.has_answered = mirror.has_answered();
        if changes.environment != self.environment || !changes.upserts.is_empty() || !changes.removals.is_empty() {
            self.environment = changes.environment.clone();
            // Nobody listens while the feed lingers.
            let _ = self.changes.send(Arc::new(changes));
        }
    }

    /// Only the last message carries the real state, so a reader never takes part of the list for the whole.
    fn snapshot(&self) -> Vec<Arc<RowChanges>> {
        let rows: Vec<_> = self.rows.values().cloned().collect();
        let batches = rows.len().div_ceil(ROWS_PER_MESSAGE).max(1);
        let message = |batch: usize| {
            let mut environment = self.environment.clone();
            if batch + 1 < batches {
                environment.state = SyncState::Syncing;
            }
            let upserts = rows.iter().skip(batch * ROWS_PER_MESSAGE).take(ROWS_PER_MESSAGE).cloned().collect();
            Arc::new(RowChanges { environment, reset: batch == 0, upserts, removals: Vec::new() })
        };
        (0..batches).map(message).collect()
    }
}

pub struct ListSubscription {
    feed: Lease<ListFeed>,
    reading: Option<Reading>,
}

/// What is left of a snapshot, and the changes that follow it.
type Reading = (std::vec::IntoIter<Arc<RowChanges>>, broadcast::Receiver<Arc<RowChanges>>);

impl Cluster {
    pub fn subscribe_to_list(self: &Arc<Self>) -> ListSubscription {
        let feed = Lease::share(&mut self.feeds.list.lock(), || {
            let published = Arc::new(Mutex::new(Published {
                environment: outline(&self.settings),
                rows: BTreeMap::new(),
                has_answered: false,
                changes: broadcast::Sender::new(BACKLOG),
            }));
            let target = published.clone();
            let task = tokio::spawn(follow(self.clone(), None, move |mirror| target.lock().update(mirror)));
            ListFeed { published, _task: AbortOnDropHandle::new(task) }
        });
        ListSubscription { feed, reading: None }
    }
}

impl ListSubscription {
    /// Applying these in order gives the cluster's list. Cancelling the wait loses nothing.
    pub async fn next(&mut self) -> Arc<RowChanges> {
        loop {
            let (snapshot, changes) = self.reading.get_or_insert_with(|| {
                let published = self.feed.0.published.lock();
                (published.snapshot().into_iter(), published.changes.subscribe())
            });
            if let Some(batch) = snapshot.next() {
                return batch;
            }
            match changes.recv().await {
                Ok(changes) => return changes,
                Err(_) => self.reading = None,
            }
        }
    }

    /// Waits until the list is whole or cannot be had.
    pub(crate) async fn settled(&mut self) -> SyncState {
        loop {
            let state = self.feed.0.published.lock().environment.state;
            if state != SyncState::Syncing {
                return state;
            }
            self.next().await;
        }
    }

    pub(crate) fn has_row(&self, key: &FunctionKey) -> bool {
        self.feed.0.published.lock().rows.contains_key(key)
    }
}

/// Every environment's list, once. A silent cluster is given up on instead of holding up the others.
pub async fn list_functions(clusters: &[Arc<Cluster>]) -> FunctionList {
    let mut subscriptions: Vec<_> = clusters.iter().map(Cluster::subscribe_to_list).collect();
    let deadline = Instant::now() + PATIENCE;
    let mut settling: FuturesUnordered<_> = subscriptions.iter_mut().map(ListSubscription::settled).collect();
    while settling.next().await.is_some_and(|state| !state.is_whole()) {}
    drop(settling);

    let mut list = FunctionList::default();
    for subscription in &mut subscriptions {
        let is_late = timeout_at(deadline, subscription.settled()).await.is_err();
        if is_late && subscription.feed.0.published.lock().has_answered {
            subscription.settled().await;
        }
        let published = subscription.feed.0.published.lock();
        let mut environment = published.environment.clone();
        if environment.state == SyncState::Syncing {
            (environment.state, environment.problem) = (SyncState::Unreachable, Some(failure::silent(PATIENCE)));
        }
        list.functions.extend(published.rows.values().filter(|_| environment.state.is_whole()).cloned());
        list.environments.push(environment);
    }
    list
}
