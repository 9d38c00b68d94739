//! Works out the project and its environments from the flags, `funcboard.toml` and the kubeconfig.

mod file;
mod kubeconfig;
pub mod workspace;

use std::sync::Arc;

pub use file::parse_http_url;
use file::{ConfigFile, EnvironmentEntry};
use funcboard_api::{Error, ErrorKind, Result};
use funcboard_cluster::{
    Cluster, Connection, Namespaces, Settings, Trust,
    invoke::Ingresses,
    metrics::{MetricsSetting, PrometheusUrl},
};
use funcboard_knative::address::is_loopback_host;
use kubeconfig::Credentials;

use crate::cli::Selection;

pub struct Project {
    pub name: String,
    pub environments: Vec<Arc<Cluster>>,
}

impl Project {
    /// `None` when nothing at all points to a cluster. Anything that points to one and is broken is an error.
    pub fn find(selection: &Selection) -> Result<Option<Self>> {
        let file = ConfigFile::find(selection.config.as_deref())?;
        let configured = file.as_ref().map(|file| file.environments.clone()).unwrap_or_default();
        let Some(credentials) = Credentials::find(selection.kubeconfig.as_deref())? else {
            let expects_cluster =
                !configured.is_empty() || !selection.contexts.is_empty() || selection.environment.is_some();
            return if expects_cluster { Err(no_cluster()) } else { Ok(None) };
        };
        selection.contexts.iter().try_for_each(|context| credentials.check_context(context))?;
        let entries = if configured.is_empty() {
            from_contexts(selection, &credentials)?
        } else {
            narrow(configured, selection)?
        };

        let mut faults = Vec::new();
        let environments = entries.into_iter().map(|entry| environment(entry, selection, &credentials, &mut faults));
        let environments = environments.collect::<Result<Vec<_>>>()?;
        // One broken environment among several is that environment's own message on the page.
        if faults.len() == environments.len() {
            return Err(faults.swap_remove(0));
        }
        let name = file
            .and_then(|file| file.project)
            .unwrap_or_else(|| funcboard_deploy::Origin::of(".".as_ref(), None, &Default::default()).project);
        Ok(Some(Self { name, environments }))
    }

    /// For every command but `serve`, which alone may fall back on the local cluster.
    pub fn require(selection: &Selection) -> Result<Self> {
        Self::find(selection)?.ok_or_else(no_cluster)
    }
}

/// The project's name in `funcboard.toml`, and whether that file defines environments.
pub fn configured(selection: &Selection) -> Result<(Option<String>, bool)> {
    Ok(ConfigFile::find(selection.config.as_deref())?
        .map(|file| (file.project, !file.environments.is_empty()))
        .unwrap_or_default())
}

fn no_cluster() -> Error {
    Error::new(
        ErrorKind::NotFound,
        "No cluster is configured: there is no kubeconfig with a context, and this is not a pod.",
        "Pass --kubeconfig FILE or set KUBECONFIG. To try Funcboard with no cluster, run: funcboard --local",
    )
}

fn from_contexts(selection: &Selection, credentials: &Credentials) -> Result<Vec<EnvironmentEntry>> {
    let mut contexts = match &selection.environment {
        Some(name) if selection.contexts.is_empty() || selection.contexts.contains(name) => {
            credentials.check_context(name).map_err(|error| Error {
                message: format!("There is no environment {name:?}: without funcboard.toml, environments are the kubeconfig's contexts."),
                ..error
            })?;
            vec![name.clone()]
        }
        Some(name) => return Err(no_such_environment(name, &selection.contexts)),
        None if selection.contexts.is_empty() => vec![credentials.current_context()?],
        None => selection.contexts.clone(),
    };
    let mut seen = std::collections::HashSet::new();
    contexts.retain(|context| seen.insert(context.clone()));
    Ok(contexts.into_iter().map(EnvironmentEntry::of_context).collect())
}

fn narrow(mut entries: Vec<EnvironmentEntry>, selection: &Selection) -> Result<Vec<EnvironmentEntry>> {
    if let Some(wanted) = &selection.environment {
        let names: Vec<_> = entries.iter().map(|entry| entry.name.clone()).collect();
        entries =
            vec![entries.swap_remove(best_scope(&names, wanted).ok_or_else(|| no_such_environment(wanted, &names))?)];
    }
    entries.retain(|entry| {
        selection.contexts.is_empty() || entry.context.as_ref().is_none_or(|it| selection.contexts.contains(it))
    });
    if entries.is_empty() {
        let message =
            format!("No selected environment in funcboard.toml uses the context {}.", selection.contexts.join(" or "));
        return Err(Error::invalid(message, "Choose an environment with --environment instead."));
    }
    Ok(entries)
}

/// As in GitLab, a name wins over a scope such as `review/*`, and a longer scope over a shorter one.
fn best_scope(scopes: &[String], name: &str) -> Option<usize> {
    let fit = |scope: &str| match scope.strip_suffix('*') {
        _ if scope == name => Some(usize::MAX),
        Some(prefix) if name.starts_with(prefix) => Some(prefix.len()),
        _ => None,
    };
    scopes.iter().enumerate().filter_map(|(index, scope)| Some((fit(scope)?, index))).max().map(|(_, index)| index)
}

pub fn no_such_environment(name: &str, known: &[String]) -> Error {
    Error::new(
        ErrorKind::NotFound,
        format!("There is no environment {name:?}."),
        format!("The environments are: {}.", known.join(", ")),
    )
}

fn environment(
    entry: EnvironmentEntry,
    selection: &Selection,
    credentials: &Credentials,
    faults: &mut Vec<Error>,
) -> Result<Arc<Cluster>> {
    let context = entry.context.clone().or_else(|| selection.contexts.first().cloned());
    // Fixed now, so that a later `kubectl config use-context` cannot point this environment at another cluster.
    let context = context.map_or_else(|| credentials.current_context(), Ok);
    let cluster_name = context.as_ref().map(|context| credentials.cluster_name(context)).unwrap_or_default();
    let (source, origin) = (credentials.source(), entry.origin.clone());
    let load = move || {
        let located = |error: Error| Error { message: format!("{origin}{}", error.message), ..error };
        source.config(&context.clone()?).map_err(located)
    };
    let config = load().map_err(|fault| faults.push(fault)).ok();

    let from_flag = |url| MetricsSetting::Url(PrometheusUrl { url, token: None, trust: Trust::default() });
    let settings = Settings {
        name: entry.name,
        cluster_name,
        namespaces: if selection.namespaces.is_empty() {
            entry.namespaces
        } else {
            Namespaces::new(selection.namespaces.clone())?
        },
        default_namespace: config.as_ref().map_or_else(|| "default".into(), |config| config.default_namespace.clone()),
        // Behind a proxy, loopback is the proxy's and not ours.
        is_on_loopback: config
            .is_some_and(|it| it.proxy_url.is_none() && it.cluster_url.host().is_some_and(is_loopback_host)),
        ingresses: Ingresses {
            public: selection.ingress.clone().or(entry.ingresses.public),
            private: selection.internal_ingress.clone().or(entry.ingresses.private),
            trust: entry.ingresses.trust,
        },
        metrics: selection.prometheus.clone().map_or(entry.metrics, from_flag),
    };
    Ok(Cluster::new(settings, Connection::from_config(load)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_scope_is_chosen() {
        let scopes = ["*", "review/main", "review/*", "production"].map(String::from);
        let chosen = ["review/main", "review/fix", "production", "other"].map(|name| best_scope(&scopes, name));
        assert_eq!(chosen, [Some(1), Some(2), Some(3), Some(0)]);
        assert_eq!(best_scope(&scopes[1..], "other"), None);
    }
}
