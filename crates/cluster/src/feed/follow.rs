//! Runs the watches of one feed, and applies their reports to a mirror.
//!
//! A feed must know its [`Scope`] before it can watch anything, and the scope changes with the
//! user's rights. [`State`] says how far it is known. [`Follower::step`] waits for one [`Event`],
//! handles it, and returns the next state.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use funcboard_api::{FunctionKey, Result};
use funcboard_knative::object::{Kind, SERVICE_LABEL};
use futures_util::{FutureExt, future::BoxFuture};
use tokio::{
    sync::{mpsc, watch},
    time::{Instant, Interval, MissedTickBehavior, interval, sleep_until, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    backoff::{Backoff, retry_at, wait_to_retry},
    mirror::Mirror,
    requests::{Requests, RequestsSubscription},
    watch::{Report, Watch, WatchId},
};
use crate::{
    Cluster, now,
    scope::{Scope, resolve_scope},
};

/// The first change after a pause is published at once. Changes that follow it within this time
/// are published together.
const LIST_PUBLISH_INTERVAL: Duration = Duration::from_millis(50);
/// This is longer because a function's page is sent whole, and a thousand revisions make it half a
/// megabyte.
const FUNCTION_PUBLISH_INTERVAL: Duration = Duration::from_millis(100);
/// No watch tells a user with rights in only some namespaces that there is a new one.
const SCOPE_REFRESH_INTERVAL: Duration = Duration::from_secs(60);
/// The list's other watches wait this long at most for the first page of Services. Their lists can
/// be tens of megabytes, which would delay that page in the API server and on the network.
const FIRST_PAGE_HEAD_START: Duration = Duration::from_millis(150);
/// How often the mirror is asked whether time alone has changed a verdict.
const TICK_INTERVAL: Duration = Duration::from_secs(1);

/// Follows every function of the environment with their warnings, or only `function` with all its
/// events. It never returns.
pub async fn follow(
    cluster: Arc<Cluster>,
    function: Option<FunctionKey>,
    publish: impl FnMut(&mut Mirror),
) {
    let mut follower = Follower::new(cluster, function, publish);
    let mut state =
        State::Resolving { lookup: follower.look_up_scope(None), backoff: Backoff::default() };
    loop {
        state = follower.step(state).await;
    }
}

/// A lookup of the scope, which may begin with a delay.
type ScopeLookup = BoxFuture<'static, Result<Scope>>;

/// How far the feed knows which namespaces to watch.
enum State {
    /// The scope is unknown or in doubt: the feed has just started, the last lookup failed, or a
    /// watch of Services was forbidden. Earlier watches may still be running. If one of them is
    /// forbidden, the lookup is not restarted, so its backoff holds.
    Resolving { lookup: ScopeLookup, backoff: Backoff },
    /// The watches cover the scope that was last found, and another lookup is pending because the
    /// scope may have grown. The user has rights in only some namespaces, or has just typed one.
    Refreshing { lookup: ScopeLookup },
    /// The watches cover the scope, and no lookup is pending. The scope is the whole cluster, the
    /// configured namespaces, or the namespace of one function.
    Resolved,
}

impl State {
    /// Waits for the pending lookup, or for ever if there is none. Cancelling the wait loses
    /// nothing.
    async fn lookup_result(&mut self) -> Result<Scope> {
        match self {
            Self::Resolving { lookup, .. } | Self::Refreshing { lookup } => lookup.await,
            Self::Resolved => std::future::pending().await,
        }
    }
}

/// Something that a feed waits for.
enum Event {
    /// The mirror has unpublished changes, and the publish interval has passed.
    PublishDue,
    /// Time has passed, which may change a verdict.
    Tick,
    /// The query for recent requests has a new answer.
    RequestsChanged(Requests),
    /// The user has typed a namespace to add to the scope.
    NamespaceAdded,
    /// The pending lookup of the scope has ended.
    LookupEnded(Result<Scope>),
    /// A watch has seen a change, finished a list, or failed.
    Reported(WatchId, Report),
}

/// What a feed holds in every state.
struct Follower<Publish> {
    cluster: Arc<Cluster>,
    /// The one function that is followed, or `None` for all of them.
    function: Option<FunctionKey>,
    mirror: Mirror,
    /// Removing a watch from here ends its task.
    watches: BTreeMap<WatchId, AbortOnDropHandle<()>>,
    report_sender: mpsc::Sender<(WatchId, Report)>,
    reports: mpsc::Receiver<(WatchId, Report)>,
    /// This is cancelled by the first report, which lets the waiting watches start.
    head_start: CancellationToken,
    typed_namespaces: watch::Receiver<BTreeSet<String>>,
    requests: RequestsSubscription,
    ticks: Interval,
    publish: Publish,
    has_unpublished_changes: bool,
    publish_not_before: Instant,
}

impl<Publish: FnMut(&mut Mirror)> Follower<Publish> {
    fn new(cluster: Arc<Cluster>, function: Option<FunctionKey>, publish: Publish) -> Self {
        let (report_sender, reports) = mpsc::channel(16);
        let mut ticks = interval(TICK_INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Self {
            function,
            mirror: Mirror::new(&cluster.settings),
            watches: BTreeMap::new(),
            report_sender,
            reports,
            head_start: CancellationToken::new(),
            typed_namespaces: cluster.typed_namespaces.subscribe(),
            requests: RequestsSubscription::new(&cluster),
            ticks,
            publish,
            has_unpublished_changes: false,
            publish_not_before: Instant::now(),
            cluster,
        }
    }

    /// Waits for one event, handles it, and returns the next state.
    async fn step(&mut self, mut state: State) -> State {
        match self.next_event(&mut state).await {
            Event::PublishDue => {
                self.publish_changes();
                state
            }
            Event::Tick => {
                if self.mirror.advance_to(now()) {
                    self.has_unpublished_changes = true;
                }
                state
            }
            Event::RequestsChanged(requests) => {
                self.mirror.set_requests(requests);
                self.has_unpublished_changes = true;
                state
            }
            Event::NamespaceAdded => {
                self.has_unpublished_changes = true;
                let lookup = self.look_up_scope(None);
                match state {
                    State::Resolving { backoff, .. } => State::Resolving { lookup, backoff },
                    State::Refreshing { .. } | State::Resolved => State::Refreshing { lookup },
                }
            }
            Event::LookupEnded(Ok(scope)) => {
                self.mirror.set_scope(&scope, watch_ids(&scope));
                self.reconcile_watches();
                self.has_unpublished_changes = true;
                if self.discovers_scope() && scope != Scope::Everywhere {
                    State::Refreshing { lookup: self.look_up_scope(Some(SCOPE_REFRESH_INTERVAL)) }
                } else {
                    State::Resolved
                }
            }
            Event::LookupEnded(Err(error)) => {
                let mut backoff = match state {
                    State::Resolving { backoff, .. } => backoff,
                    State::Refreshing { .. } | State::Resolved => Backoff::default(),
                };
                let delay = backoff.next_delay(self.cluster.connection.retry_after());
                self.mirror.fail_scope(error, retry_at(delay), now());
                self.reconcile_watches();
                self.has_unpublished_changes = true;
                State::Resolving { lookup: self.look_up_scope(Some(delay)), backoff }
            }
            Event::Reported(id, report) => {
                let has_lost_rights = id.kind == Kind::Service && report.is_forbidden();
                self.apply_report(&id, report);
                let is_resolving = matches!(state, State::Resolving { .. });
                if has_lost_rights && self.discovers_scope() && !is_resolving {
                    // The user may still have rights in fewer namespaces.
                    let lookup = self.look_up_scope(None);
                    return State::Resolving { lookup, backoff: Backoff::default() };
                }
                state
            }
        }
    }

    /// The branches are tried in order, so a flood of reports cannot delay publishing.
    async fn next_event(&mut self, state: &mut State) -> Event {
        let discovers_scope = self.discovers_scope();
        tokio::select! {
            biased;
            () = sleep_until(self.publish_not_before), if self.has_unpublished_changes => {
                Event::PublishDue
            }
            _ = self.ticks.tick() => Event::Tick,
            requests = self.requests.next() => Event::RequestsChanged(requests),
            _ = self.typed_namespaces.changed(), if discovers_scope => Event::NamespaceAdded,
            result = state.lookup_result() => Event::LookupEnded(result),
            Some((id, report)) = self.reports.recv() => Event::Reported(id, report),
        }
    }

    /// Whether the scope depends on the user's rights, and so can change.
    fn discovers_scope(&self) -> bool {
        self.function.is_none() && self.cluster.settings.namespaces.is_open()
    }

    fn look_up_scope(&self, delay: Option<Duration>) -> ScopeLookup {
        let cluster = self.cluster.clone();
        let function = self.function.clone();
        async move {
            if let Some(delay) = delay {
                wait_to_retry(&cluster, delay).await;
            }
            match function {
                Some(function) => Ok(Scope::Within([function.namespace().to_owned()].into())),
                None => resolve_scope(&cluster).await,
            }
        }
        .boxed()
    }

    /// Starts the watches that the mirror expects, and ends the others. A watch that is still
    /// expected keeps running, so its rows are followed without a gap.
    fn reconcile_watches(&mut self) {
        let mut previous = std::mem::take(&mut self.watches);
        for id in self.mirror.watch_ids() {
            let task = previous.remove(id).unwrap_or_else(|| self.start_watch(id));
            self.watches.insert(id.clone(), task);
        }
    }

    fn start_watch(&self, id: &WatchId) -> AbortOnDropHandle<()> {
        let watch = Watch {
            cluster: self.cluster.clone(),
            id: id.clone(),
            selector: selector(id.kind, self.function.as_ref()),
            abridges: self.function.is_none(),
            reports: self.report_sender.clone(),
        };
        let waits = self.function.is_none() && id.kind != Kind::Service;
        let head_start = self.head_start.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            if waits {
                let _ = timeout(FIRST_PAGE_HEAD_START, head_start.cancelled()).await;
            }
            watch.run().await;
        }))
    }

    fn apply_report(&mut self, id: &WatchId, report: Report) {
        // Someone is waiting for the first rows and for the whole list, so both are published at
        // once.
        if !self.mirror.has_answered() || matches!(report, Report::Listed(_)) {
            self.publish_not_before = Instant::now();
        }
        self.head_start.cancel();
        self.mirror.apply(id, report);
        self.has_unpublished_changes = true;
    }

    fn publish_changes(&mut self) {
        self.mirror.advance_to(now());
        (self.publish)(&mut self.mirror);
        self.has_unpublished_changes = false;
        let interval = match self.function {
            Some(_) => FUNCTION_PUBLISH_INTERVAL,
            None => LIST_PUBLISH_INTERVAL,
        };
        self.publish_not_before = Instant::now() + interval;
    }
}

fn watch_ids(scope: &Scope) -> Vec<WatchId> {
    let namespaces = match scope {
        Scope::Everywhere => vec![None],
        Scope::Within(names) => names.iter().cloned().map(Some).collect(),
    };
    let mut ids = Vec::new();
    for kind in Kind::ALL {
        for namespace in &namespaces {
            ids.push(WatchId { kind, namespace: namespace.clone() });
        }
    }
    ids
}

fn selector(kind: Kind, function: Option<&FunctionKey>) -> Option<(&'static str, String)> {
    match function {
        Some(function) => match kind {
            Kind::Service => Some(("fieldSelector", format!("metadata.name={}", function.name()))),
            Kind::Revision | Kind::Pod => {
                Some(("labelSelector", format!("{SERVICE_LABEL}={}", function.name())))
            }
            Kind::Event => None,
        },
        None => match kind {
            Kind::Service => None,
            Kind::Revision | Kind::Pod => Some(("labelSelector", SERVICE_LABEL.to_owned())),
            Kind::Event => Some(("fieldSelector", "type=Warning".to_owned())),
        },
    }
}
