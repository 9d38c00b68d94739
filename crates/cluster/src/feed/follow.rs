//! Runs the watches of one feed, and applies their reports to a mirror.

use std::sync::Arc;

use funcboard_api::{ErrorKind, FunctionKey};
use funcboard_knative::object::{Kind, SERVICE_LABEL};
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    mirror::Mirror,
    watch::{Backoff, Report, Watch, WatchId, retry_at, wait_to_retry},
};
use crate::{Cluster, now, scope::Scope};

/// Follows every function of the environment, or only `focus` together with its events.
pub async fn follow(cluster: Arc<Cluster>, focus: Option<FunctionKey>, mut publish: impl FnMut(&mut Mirror)) {
    let mut mirror = Mirror::new(&cluster.settings);
    let mut typed_namespaces = cluster.typed_namespaces.subscribe();
    let mut backoff = Backoff::default();
    let finds_own_scope = focus.is_none() && cluster.settings.namespaces.is_open();
    loop {
        typed_namespaces.mark_unchanged();
        let scope = match &focus {
            Some(function) => Ok(Scope::Within([function.namespace().to_owned()].into())),
            None => cluster.resolve_scope().await,
        };
        let scope = match scope {
            Ok(scope) => scope,
            Err(error) => {
                let delay = backoff.next_delay();
                mirror.fail(error, retry_at(delay), now());
                publish(&mut mirror);
                tokio::select! {
                    () = wait_to_retry(&cluster, delay) => continue,
                    _ = typed_namespaces.changed() => continue,
                }
            }
        };

        let (sender, mut reports) = mpsc::channel(64);
        let mut watches = JoinSet::new();
        let ids = watch_ids(&scope, focus.is_some());
        for id in &ids {
            let selector = selector(id.kind, focus.as_ref());
            watches.spawn(Watch { cluster: cluster.clone(), id: id.clone(), selector, reports: sender.clone() }.run());
        }
        mirror.begin(&scope, ids);

        let mut batch = Vec::new();
        loop {
            tokio::select! {
                _ = reports.recv_many(&mut batch, 256) => {}
                _ = typed_namespaces.changed(), if finds_own_scope => break,
            }
            let has_lost_rights = batch.iter().any(|(id, report)| {
                id.kind == Kind::Service
                    && matches!(report, Report::Failed { error, .. } if error.kind == ErrorKind::Forbidden)
            });
            batch.drain(..).for_each(|(id, report)| mirror.apply(&id, report, now()));
            publish(&mut mirror);
            // Rights may remain in fewer namespaces.
            if has_lost_rights && finds_own_scope {
                wait_to_retry(&cluster, backoff.next_delay()).await;
                break;
            }
        }
    }
}

fn watch_ids(scope: &Scope, with_events: bool) -> Vec<WatchId> {
    let namespaces = match scope {
        Scope::Everywhere => vec![None],
        Scope::Within(names) => names.iter().cloned().map(Some).collect(),
    };
    let kinds = Kind::ALL.into_iter().filter(|kind| with_events || *kind != Kind::Event);
    kinds
        .flat_map(|kind| namespaces.iter().map(move |namespace| WatchId { kind, namespace: namespace.clone() }))
        .collect()
}

fn selector(kind: Kind, focus: Option<&FunctionKey>) -> Option<(&'static str, String)> {
    match (kind, focus) {
        (Kind::Event, _) | (Kind::Service, None) => None,
        (Kind::Service, Some(function)) => Some(("fieldSelector", format!("metadata.name={}", function.name()))),
        (_, Some(function)) => Some(("labelSelector", format!("{SERVICE_LABEL}={}", function.name()))),
        (_, None) => Some(("labelSelector", SERVICE_LABEL.to_owned())),
    }
}
