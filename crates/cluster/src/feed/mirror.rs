//! What a feed knows of its cluster, and how far that can be trusted. Pure: reports and the time go in.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use funcboard_api::{Environment, Error, ErrorKind, FunctionKey, SyncState, UnixTime};
use funcboard_knative::{
    index::{Entry, Index},
    object::{Kind, Metadata, Object},
};

use super::watch::{Report, WatchId};
use crate::{Namespaces, Settings, scope::Scope};

#[derive(Clone)]
struct Failure {
    error: Error,
    since: UnixTime,
    retry_at: UnixTime,
}

impl Failure {
    fn after(earlier: Option<&Self>, error: Error, retry_at: UnixTime, since: UnixTime) -> Self {
        Self { error, retry_at, since: earlier.map_or(since, |earlier| earlier.since) }
    }

    /// The objects are not merely out of date: they are gone, or no longer ours to show.
    fn withdraws(&self) -> bool {
        matches!(self.error.kind, ErrorKind::Forbidden | ErrorKind::NoKnative | ErrorKind::NotFound)
    }
}

#[derive(Clone, Default)]
struct Health {
    has_list: bool,
    failure: Option<Failure>,
}

pub struct Mirror {
    index: Index,
    namespaces: Namespaces,
    /// The parts of the environment that do not depend on the watches' health.
    outline: Environment,
    watches: BTreeMap<WatchId, Health>,
    /// Set while not even the namespaces can be found out.
    scope_failure: Option<Failure>,
    has_answered: bool,
}

impl Mirror {
    pub fn new(settings: &Settings) -> Self {
        Self {
            index: Index::default(),
            namespaces: settings.namespaces.clone(),
            outline: outline(settings),
            watches: BTreeMap::new(),
            scope_failure: None,
            has_answered: false,
        }
    }

    pub fn fail(&mut self, error: Error, retry_at: UnixTime, now: UnixTime) {
        let failure = Failure::after(self.scope_failure.as_ref(), error, retry_at, now);
        self.outline.accepts_namespace = failure.error.kind == ErrorKind::Forbidden;
        if failure.withdraws() {
            self.replace_watches(Vec::new());
        }
        self.scope_failure = Some(failure);
    }

    pub fn begin(&mut self, scope: &Scope, watches: Vec<WatchId>) {
        self.scope_failure = None;
        (self.outline.namespaces, self.outline.accepts_namespace) = match scope {
            Scope::Everywhere => (self.namespaces.patterns().to_vec(), false),
            Scope::Within(names) => (names.iter().cloned().collect(), self.namespaces.is_open()),
        };
        self.replace_watches(watches);
    }

    fn replace_watches(&mut self, ids: Vec<WatchId>) {
        let mut old = std::mem::take(&mut self.watches);
        self.watches = ids.into_iter().map(|id| (id.clone(), old.remove(&id).unwrap_or_default())).collect();
        for id in old.into_keys() {
            self.index.retain_listed(id.kind, id.namespace.as_deref(), &HashSet::new());
        }
    }

    pub fn watch_ids(&self) -> impl Iterator<Item = &WatchId> {
        self.watches.keys()
    }

    pub fn apply(&mut self, id: &WatchId, report: Report) {
        let Some(health) = self.watches.get_mut(id) else { return };
        let had_list = health.has_list;
        match report {
            Report::Seen(objects) => {
                self.has_answered = true;
                for object in
                    objects.into_iter().filter(|object| self.namespaces.contains(&object.metadata().namespace))
                {
                    if let Object::Malformed(malformed) = &object {
                        let Metadata { namespace, name, .. } = &malformed.metadata;
                        tracing::warn!(kind = ?malformed.kind, namespace, name, "malformed object");
                    }
                    self.index.insert(object);
                }
            }
            Report::Deleted(object) => self.index.remove(&object),
            Report::Listed(names) => {
                self.index.retain_listed(id.kind, id.namespace.as_deref(), &names);
                *health = Health { has_list: true, failure: None };
            }
            Report::Failed { error, since, retry_at } => {
                let failure = Failure::after(health.failure.as_ref(), error, retry_at, since);
                // Part of a first list is neither followed nor marked as stale, so it goes too.
                if failure.withdraws() || !health.has_list {
                    self.index.retain_listed(id.kind, id.namespace.as_deref(), &HashSet::new());
                    health.has_list = false;
                }
                health.failure = Some(failure);
            }
        }
        if id.kind == Kind::Pod && health.has_list != had_list {
            self.index.touch_all();
        }
    }

    /// Whether the cluster has sent anything at all.
    pub fn has_answered(&self) -> bool {
        self.has_answered
    }

    pub fn take_touched(&mut self) -> BTreeSet<FunctionKey> {
        self.index.take_touched()
    }

    pub fn entry(&self, key: &FunctionKey) -> Option<Entry<'_>> {
        let has_pods =
            |namespace| self.watches.get(&WatchId { kind: Kind::Pod, namespace }).is_some_and(|watch| watch.has_list);
        self.index.entry(key, has_pods(None) || has_pods(Some(key.namespace().to_owned())))
    }

    /// Why objects of this kind are missing, if they are.
    pub fn problem_with(&self, kind: Kind) -> Option<Error> {
        self.health_of(kind)
            .filter(|health| !health.has_list)
            .find_map(|health| Some(health.failure.as_ref()?.error.clone()))
    }

    fn health_of(&self, kind: Kind) -> impl Iterator<Item = &Health> {
        self.watches.iter().filter(move |(id, _)| id.kind == kind).map(|(_, health)| health)
    }

    pub fn environment(&self) -> Environment {
        let (state, failure) = self.state();
        let notes = match state {
            SyncState::Live => {
                [Kind::Service, Kind::Revision, Kind::Pod].into_iter().filter_map(|kind| self.note(kind)).collect()
            }
            _ => Vec::new(),
        };
        Environment {
            state,
            problem: failure.map(|failure| failure.error.clone()),
            stale_since: failure.filter(|_| state == SyncState::Stale).map(|failure| failure.since),
            retry_at: failure.map(|failure| failure.retry_at),
            notes,
            ..self.outline.clone()
        }
    }

    fn state(&self) -> (SyncState, Option<&Failure>) {
        let has_rows = self.health_of(Kind::Service).any(|health| health.has_list);
        let all_failed =
            self.health_of(Kind::Service).map(|health| health.failure.as_ref()).collect::<Option<Vec<_>>>();
        if let Some(failure) =
            self.scope_failure.as_ref().or(all_failed.and_then(|all| all.first().copied())).filter(|_| !has_rows)
        {
            let state = match failure.error.kind {
                ErrorKind::NoKnative => SyncState::NoKnative,
                ErrorKind::Forbidden | ErrorKind::Credential => SyncState::Forbidden,
                _ => SyncState::Unreachable,
            };
            return (state, Some(failure));
        }
        let deciding = || self.watches.iter().filter(|(id, _)| id.kind != Kind::Event).map(|(_, health)| health);
        let interrupted = deciding().filter(|health| health.has_list).filter_map(|health| health.failure.as_ref());
        if let Some(failure) =
            interrupted.chain(&self.scope_failure).min_by_key(|failure| failure.since).filter(|_| has_rows)
        {
            return (SyncState::Stale, Some(failure));
        }
        let is_whole = has_rows && deciding().all(|health| health.has_list || health.failure.is_some());
        (if is_whole { SyncState::Live } else { SyncState::Syncing }, None)
    }

    fn note(&self, kind: Kind) -> Option<Error> {
        let error = self.problem_with(kind)?;
        let effect = match kind {
            Kind::Service => "Some functions are missing",
            Kind::Revision => "Revisions cannot be read, so an idle function shows as Ready",
            _ => "Pods cannot be read, so a crash shows only once Knative reports it",
        };
        Some(Error { message: format!("{effect}: {}", error.message), ..error })
    }
}

/// An environment of which nothing is known yet.
pub fn outline(settings: &Settings) -> Environment {
    Environment {
        name: settings.name.clone(),
        cluster: settings.cluster_name.clone(),
        namespaces: settings.namespaces.patterns().to_vec(),
        ..Environment::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure;

    fn id(kind: Kind) -> WatchId {
        WatchId { kind, namespace: None }
    }

    fn list(mirror: &mut Mirror, kind: Kind, names: &[&str]) {
        let object =
            |name| Object::parse(kind, &format!(r#"{{"metadata": {{"namespace": "demo", "name": "{name}"}}}}"#));
        mirror.apply(&id(kind), Report::Seen(names.iter().map(object).collect()));
        mirror.apply(&id(kind), Report::Listed(names.iter().map(|name| ("demo".into(), (*name).into())).collect()));
    }

    fn fail(mirror: &mut Mirror, kind: Kind, code: u16, now: UnixTime) {
        mirror.apply(&id(kind), Report::Failed { error: failure::from_code(code, ""), since: now, retry_at: now + 1 });
    }

    fn begun() -> Mirror {
        let mut mirror = Mirror::new(&Settings::default());
        mirror.begin(&Scope::Everywhere, [Kind::Service, Kind::Revision, Kind::Pod].map(id).into());
        mirror
    }

    fn live() -> Mirror {
        let mut mirror = begun();
        list(&mut mirror, Kind::Service, &["a", "b"]);
        list(&mut mirror, Kind::Revision, &[]);
        assert_eq!(mirror.environment().state, SyncState::Syncing, "pods may still change a verdict");
        list(&mut mirror, Kind::Pod, &[]);
        assert_eq!(mirror.environment().state, SyncState::Live);
        mirror
    }

    fn has(mirror: &Mirror, name: &str) -> bool {
        mirror.entry(&FunctionKey::new("demo", name).unwrap()).is_some()
    }

    #[test]
    fn an_outage_keeps_the_rows_as_stale_until_a_relist_corrects_them() {
        let mut mirror = live();
        fail(&mut mirror, Kind::Service, 410, 100);
        fail(&mut mirror, Kind::Service, 503, 105);
        let environment = mirror.environment();
        assert_eq!(
            (environment.state, environment.stale_since, has(&mirror, "b")),
            (SyncState::Stale, Some(100), true)
        );

        list(&mut mirror, Kind::Service, &["a"]);
        assert_eq!((mirror.environment().state, has(&mirror, "a"), has(&mirror, "b")), (SyncState::Live, true, false));
    }

    #[test]
    fn lost_rights_withdraw_the_rows() {
        let mut mirror = live();
        fail(&mut mirror, Kind::Service, 403, 100);
        assert_eq!((mirror.environment().state, has(&mirror, "a")), (SyncState::Forbidden, false));
    }

    #[test]
    fn forbidden_pods_are_a_note_and_interrupted_pods_are_stale() {
        let mut mirror = live();
        fail(&mut mirror, Kind::Pod, 500, 100);
        assert_eq!(mirror.environment().state, SyncState::Stale);
        fail(&mut mirror, Kind::Pod, 403, 101);
        let environment = mirror.environment();
        assert_eq!((environment.state, environment.notes.len()), (SyncState::Live, 1));
    }

    #[test]
    fn a_first_list_that_breaks_off_leaves_no_rows_behind() {
        let mut mirror = begun();
        let object = Object::parse(Kind::Service, r#"{"metadata": {"namespace": "demo", "name": "a"}}"#);
        mirror.apply(&id(Kind::Service), Report::Seen(vec![object]));
        assert!(has(&mirror, "a"));
        fail(&mut mirror, Kind::Service, 503, 100);
        assert!(!has(&mirror, "a"));
    }

    #[test]
    fn a_cluster_that_never_answered_is_unreachable_and_not_stale() {
        let mut mirror = begun();
        fail(&mut mirror, Kind::Service, 503, 100);
        assert_eq!(mirror.environment().state, SyncState::Unreachable);
    }
}
