//! Finds which of an environment's namespaces the user may read.

use std::collections::BTreeSet;

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::object::{Kind, Metadata};
use futures_util::{StreamExt, stream};
use serde::Deserialize;

use crate::{Cluster, Connection, reads::explain_list_failure};

/// Each readable namespace costs four watches, each with a connection of its own.
const MAX_PROBED: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    /// Each kind has one watch for the whole cluster.
    Everywhere,
    /// Each kind has one watch in each of these namespaces.
    Within(BTreeSet<String>),
}

#[derive(Deserialize)]
struct NamespaceList {
    items: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    metadata: Metadata,
}

/// A single empty name stands for the whole cluster.
pub async fn readable_namespaces(cluster: &Cluster) -> Result<Vec<String>> {
    Ok(match resolve_scope(cluster).await? {
        Scope::Everywhere => vec![String::new()],
        Scope::Within(names) => names.into_iter().collect(),
    })
}

/// Adds a namespace that the user typed, if functions may be listed in it.
pub async fn add_typed_namespace(cluster: &Cluster, namespace: &str) -> Result<()> {
    cluster.check_in_scope(namespace)?;
    if cluster.typed_namespaces.borrow().len() >= MAX_PROBED {
        return Err(Error::invalid(
            "Too many namespaces have been added.",
            "List them in funcboard.toml instead.",
        ));
    }
    check_may_list(&cluster.connection, Some(namespace)).await?;
    cluster.typed_namespaces.send_if_modified(|typed| typed.insert(namespace.to_owned()));
    Ok(())
}

/// Finds the namespaces in which the user may list Services.
pub async fn resolve_scope(cluster: &Cluster) -> Result<Scope> {
    let namespaces = &cluster.settings.namespaces;
    if !namespaces.is_open() {
        return Ok(Scope::Within(namespaces.patterns().iter().cloned().collect()));
    }
    let refusal = match check_may_list(&cluster.connection, None).await {
        Ok(()) => return Ok(Scope::Everywhere),
        Err(error) if error.kind == ErrorKind::Forbidden => error,
        Err(error) => return Err(error),
    };
    let probes = stream::iter(candidate_namespaces(cluster).await)
        .map(|name| async { (check_may_list(&cluster.connection, Some(&name)).await, name) });
    let mut readable = BTreeSet::new();
    for (outcome, name) in probes.buffer_unordered(8).collect::<Vec<_>>().await {
        match outcome {
            Ok(()) => {
                readable.insert(name);
            }
            Err(error) if error.kind == ErrorKind::Forbidden => {}
            Err(error) => return Err(error),
        }
    }
    if readable.is_empty() {
        let next_step = "Name a namespace that you have access to: here, with --namespace, or \
                         in the kubeconfig's context.";
        return Err(Error { next_step: next_step.into(), ..refusal });
    }
    Ok(Scope::Within(readable))
}

/// The namespaces that someone has named come first, so that the limit never drops them.
async fn candidate_namespaces(cluster: &Cluster) -> Vec<String> {
    let mut names = vec![cluster.settings.default_namespace.clone()];
    names.extend_from_slice(cluster.settings.namespaces.patterns());
    names.extend(cluster.typed_namespaces.borrow().iter().cloned());
    if let Ok(listed) = cluster.connection.get_json::<NamespaceList>("/api/v1/namespaces").await {
        names.extend(listed.items.into_iter().map(|namespace| namespace.metadata.name));
    }
    let mut candidates = Vec::new();
    for name in names {
        if candidates.len() == MAX_PROBED {
            break;
        }
        if cluster.check_in_scope(&name).is_ok() && !candidates.contains(&name) {
            candidates.push(name);
        }
    }
    candidates
}

/// Tries to list one Service. `None` stands for the whole cluster.
async fn check_may_list(connection: &Connection, namespace: Option<&str>) -> Result<()> {
    match connection.get(&format!("{}?limit=1", Kind::Service.path(namespace))).await {
        Ok(_) => Ok(()),
        Err(error) => Err(explain_list_failure(connection, Kind::Service, error).await),
    }
}
