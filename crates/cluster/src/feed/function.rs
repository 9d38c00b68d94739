//! One function's page, whole each time it changes. Its own watches make a deep link quick in a large cluster.

use std::sync::Arc;

use funcboard_api::{Detail, Environment, FunctionKey, Result, SyncState};
use funcboard_knative::{detail::detail, object::Kind};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Lease,
    follow::follow,
    mirror::{Mirror, outline},
};
use crate::Cluster;

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionView {
    pub environment: Environment,
    /// Absent while syncing, and when the function does not exist.
    pub detail: Option<Arc<Detail>>,
}

pub(crate) struct FunctionFeed {
    view: watch::Sender<FunctionView>,
    _task: AbortOnDropHandle<()>,
}

pub struct FunctionSubscription {
    _feed: Lease<FunctionFeed>,
    view: watch::Receiver<FunctionView>,
}

impl Cluster {
    /// The function's page, once.
    pub async fn detail(self: &Arc<Self>, key: &FunctionKey) -> Result<Arc<Detail>> {
        let mut subscription = self.subscribe_to_function(key)?;
        loop {
            let FunctionView { environment, detail } = subscription.next().await;
            if environment.state != SyncState::Syncing {
                return environment.problem.map_or_else(|| detail.ok_or_else(|| self.no_such_function(key)), Err);
            }
        }
    }

    pub fn subscribe_to_function(self: &Arc<Self>, key: &FunctionKey) -> Result<FunctionSubscription> {
        self.check_in_scope(key.namespace())?;
        let mut feeds = self.feeds.functions.lock();
        feeds.retain(|_, feed| feed.strong_count() > 0);
        let feed = Lease::share(feeds.entry(key.clone()).or_default(), || {
            let view = watch::Sender::new(FunctionView { environment: outline(&self.settings), detail: None });
            let target = view.clone();
            let focus = key.clone();
            let task = tokio::spawn(follow(self.clone(), Some(key.clone()), move |mirror| {
                let fresh = project(mirror, &focus);
                target.send_if_modified(|view| std::mem::replace(view, fresh) != *view);
            }));
            FunctionFeed { view, _task: AbortOnDropHandle::new(task) }
        });
        let mut view = feed.0.view.subscribe();
        view.mark_changed();
        Ok(FunctionSubscription { _feed: feed, view })
    }
}

fn project(mirror: &mut Mirror, key: &FunctionKey) -> FunctionView {
    mirror.take_touched();
    let environment = mirror.environment();
    // A verdict made before the revisions and pods are in could be wrong.
    let entry = mirror.entry(key).filter(|_| environment.state != SyncState::Syncing);
    let detail = entry.map(|entry| Detail {
        pods_problem: mirror.problem_with(Kind::Pod),
        events_problem: mirror.problem_with(Kind::Event),
        ..detail(&environment.name, &entry)
    });
    FunctionView { environment, detail: detail.map(Arc::new) }
}

impl FunctionSubscription {
    /// The present view at first, then each changed one. A slow reader skips those in between.
    pub async fn next(&mut self) -> FunctionView {
        // The lease keeps the sender alive.
        let _ = self.view.changed().await;
        self.view.borrow_and_update().clone()
    }
}
