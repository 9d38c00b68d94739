//! The feed of one function's page, which is sent whole each time it changes. It has watches of its
//! own, so that a deep link is quick in a large cluster.

use std::sync::Arc;

use funcboard_api::{Detail, Environment, FunctionKey, Result, SyncState};
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    follow::follow,
    handle::FeedHandle,
    mirror::{Mirror, initial_environment},
    requests::{self, REQUESTS_TIMEOUT},
};
use crate::Cluster;

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionView {
    pub environment: Environment,
    /// This is `None` while syncing, and when the function does not exist.
    pub detail: Option<Arc<Detail>>,
    /// Whether Prometheus has answered, or is known not to.
    has_requests: bool,
}

pub(crate) struct FunctionFeed {
    view: watch::Sender<FunctionView>,
    _task: AbortOnDropHandle<()>,
}

impl FunctionFeed {
    fn start(cluster: &Arc<Cluster>, key: &FunctionKey) -> Self {
        let view = watch::Sender::new(FunctionView {
            environment: initial_environment(&cluster.settings),
            detail: None,
            has_requests: false,
        });
        let sender = view.clone();
        let function = key.clone();
        let publish = move |mirror: &mut Mirror| {
            let new_view = view_of(mirror, &function);
            sender.send_if_modified(|current| {
                let has_changed = *current != new_view;
                *current = new_view;
                has_changed
            });
        };
        let task = tokio::spawn(follow(cluster.clone(), Some(key.clone()), publish));
        Self { view, _task: AbortOnDropHandle::new(task) }
    }
}

pub struct FunctionSubscription {
    _handle: FeedHandle<FunctionFeed>,
    view: watch::Receiver<FunctionView>,
}

/// Reads the function's page once. It waits for the events, and briefly for the requests.
pub async fn read_detail(cluster: &Arc<Cluster>, key: &FunctionKey) -> Result<Arc<Detail>> {
    let deadline = Instant::now() + REQUESTS_TIMEOUT;
    let mut subscription = subscribe_to_function(cluster, key)?;
    let mut view = subscription.next().await;
    while view.environment.state == SyncState::Syncing {
        view = subscription.next().await;
    }
    while view.detail.is_some() && !view.has_requests {
        match timeout_at(deadline, subscription.next()).await {
            Ok(next) if next.environment.state != SyncState::Syncing => view = next,
            _ => break,
        }
    }
    if let Some(problem) = view.environment.problem {
        return Err(problem);
    }
    let mut detail = view.detail.ok_or_else(|| cluster.no_such_function(key))?;
    if !view.has_requests {
        Arc::make_mut(&mut detail).requests_problem = Some(requests::too_slow(REQUESTS_TIMEOUT));
    }
    Ok(detail)
}

pub fn subscribe_to_function(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
) -> Result<FunctionSubscription> {
    cluster.check_in_scope(key.namespace())?;
    let mut feeds = cluster.feeds.functions.lock();
    feeds.retain(|_, feed| feed.strong_count() > 0);
    let running = feeds.entry(key.clone()).or_default();
    let handle = FeedHandle::get_or_start(running, || FunctionFeed::start(cluster, key));
    let mut view = handle.feed.view.subscribe();
    view.mark_changed();
    Ok(FunctionSubscription { _handle: handle, view })
}

fn view_of(mirror: &mut Mirror, key: &FunctionKey) -> FunctionView {
    // The whole view is rebuilt, so the record of which functions changed is only cleared.
    mirror.take_touched();
    let environment = mirror.environment();
    // A verdict made before the revisions, pods and events are in could be wrong.
    let detail = if environment.state == SyncState::Syncing { None } else { mirror.detail(key) };
    FunctionView {
        environment,
        detail: detail.map(Arc::new),
        has_requests: !mirror.requests().is_pending(),
    }
}

impl FunctionSubscription {
    /// Returns the current view at first, and then each changed one. A slow reader skips those in
    /// between.
    pub async fn next(&mut self) -> FunctionView {
        // The handle keeps the sender alive.
        let _ = self.view.changed().await;
        self.view.borrow_and_update().clone()
    }
}
