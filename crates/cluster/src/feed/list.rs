//! The rows of one environment, as a snapshot followed by changes.

use std::{sync::Arc, time::Duration};

use funcboard_api::{Environment, FunctionKey, FunctionList, RowChanges, SyncState};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    follow::follow,
    handle::FeedHandle,
    mirror::initial_environment,
    published::{Cursor, Published},
    requests::{self, REQUESTS_TIMEOUT},
};
use crate::Cluster;

/// How long a silent cluster may delay a whole list once another has delivered its own.
const SILENT_CLUSTER_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct ListFeed {
    published: watch::Sender<Published>,
    _task: AbortOnDropHandle<()>,
}

impl ListFeed {
    fn start(cluster: &Arc<Cluster>) -> Self {
        let published = watch::Sender::new(Published::new(initial_environment(&cluster.settings)));
        let sender = published.clone();
        let task = tokio::spawn(follow(cluster.clone(), None, move |mirror| {
            sender.send_if_modified(|published| published.update(mirror));
        }));
        Self { published, _task: AbortOnDropHandle::new(task) }
    }
}

pub struct ListSubscription {
    _handle: FeedHandle<ListFeed>,
    published: watch::Receiver<Published>,
    cursor: Cursor,
}

pub fn subscribe_to_list(cluster: &Arc<Cluster>) -> ListSubscription {
    let handle =
        FeedHandle::get_or_start(&mut cluster.feeds.list.lock(), || ListFeed::start(cluster));
    ListSubscription {
        published: handle.feed.published.subscribe(),
        _handle: handle,
        cursor: Cursor::default(),
    }
}

impl ListSubscription {
    /// Applying these in order gives the cluster's list. Cancelling the wait loses nothing.
    pub async fn next(&mut self) -> Arc<RowChanges> {
        loop {
            if let Some(changes) = self.published.borrow_and_update().advance(&mut self.cursor) {
                return Arc::new(changes);
            }
            // The handle keeps the sender alive.
            let _ = self.published.changed().await;
        }
    }

    /// Waits until the list is whole or cannot be had.
    pub(crate) async fn settled(&mut self) -> SyncState {
        let settled = self
            .published
            .wait_for(|published| published.environment.state != SyncState::Syncing)
            .await;
        match settled {
            Ok(published) => published.environment.state,
            Err(_) => SyncState::Unreachable,
        }
    }

    /// Whether Prometheus has answered, or is known not to.
    pub fn has_requests(&self) -> bool {
        self.published.borrow().has_requests
    }

    pub(crate) fn has_row(&self, key: &FunctionKey) -> bool {
        self.published.borrow().row(key).is_some()
    }
}

/// Reads every environment's list once, and gives up on a silent cluster so that it does not delay
/// the others. It does not wait for Prometheus, so it suits callers that need no verdicts.
pub async fn list_functions(clusters: &[Arc<Cluster>]) -> FunctionList {
    list_once(clusters, None).await
}

/// Does what [`list_functions`] does, and also waits briefly for the recent requests that the
/// verdicts depend on.
pub async fn list_functions_with_requests(clusters: &[Arc<Cluster>]) -> FunctionList {
    list_once(clusters, Some(Instant::now() + REQUESTS_TIMEOUT)).await
}

async fn list_once(clusters: &[Arc<Cluster>], requests_deadline: Option<Instant>) -> FunctionList {
    let mut subscriptions: Vec<_> = clusters.iter().map(subscribe_to_list).collect();
    let deadline = Instant::now() + SILENT_CLUSTER_TIMEOUT;
    wait_for_first_whole_list(&mut subscriptions).await;

    let mut list = FunctionList::default();
    for (cluster, subscription) in clusters.iter().zip(&mut subscriptions) {
        let is_late = timeout_at(deadline, subscription.settled()).await.is_err();
        // A cluster that has begun to answer is slow and not silent, so it gets all the time it needs.
        if is_late && subscription.published.borrow().has_answered {
            subscription.settled().await;
        }
        if let Some(deadline) = requests_deadline {
            let is_ready = |published: &Published| {
                published.has_requests || !published.environment.state.is_whole()
            };
            let _ = timeout_at(deadline, subscription.published.wait_for(is_ready)).await;
        }
        let published = subscription.published.borrow();
        let environment = final_environment(cluster, &published, requests_deadline.is_some());
        if environment.state.is_whole() {
            list.functions.extend(published.rows().cloned());
        }
        list.environments.push(environment);
    }
    list
}

/// Also returns when every list has failed.
async fn wait_for_first_whole_list(subscriptions: &mut [ListSubscription]) {
    let mut settling: FuturesUnordered<_> =
        subscriptions.iter_mut().map(ListSubscription::settled).collect();
    while let Some(state) = settling.next().await {
        if state.is_whole() {
            return;
        }
    }
}

/// The environment as it is reported when the waiting is over, with whatever did not arrive in time.
fn final_environment(
    cluster: &Cluster,
    published: &Published,
    wants_requests: bool,
) -> Environment {
    let mut environment = published.environment.clone();
    if wants_requests && !published.has_requests && environment.state == SyncState::Live {
        environment.notes.push(requests::note(requests::too_slow(REQUESTS_TIMEOUT)));
    }
    if environment.state == SyncState::Syncing {
        environment.state = SyncState::Unreachable;
        environment.problem = Some(cluster.connection.explain_silence(SILENT_CLUSTER_TIMEOUT));
    }
    environment
}
