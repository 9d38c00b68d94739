//! One environment's cluster: its settings, its connection, and what is cached for it. Its single
//! reads are in `reads`. Feeds, logs, metrics, invocations and rollouts are functions that take it.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use funcboard_api::{Error, ErrorKind, FunctionKey, Result, check_namespace};
use funcboard_knative::{edit::Provenance, requests::ErrorLimits};
use tokio::sync::watch;

use crate::{
    Connection, Namespaces,
    feed::Feeds,
    invoke::{Ingresses, InvokeCache},
    logs::{LogStore, LogsSetting, link::LinkTemplate},
    metrics::{MetricsSetting, MetricsSource, UsageCache},
    objects::Objects,
    store::StoreCache,
    writer::Writer,
};

#[derive(Clone, Default)]
pub struct Settings {
    /// The environment's name, or a scope such as `review/*`.
    pub name: String,
    pub cluster_name: String,
    pub namespaces: Namespaces,
    /// The context's namespace, tried when cluster-wide reads are forbidden.
    pub default_namespace: String,
    /// Whether the cluster is on this machine, as kind and minikube are. Its functions' URLs may
    /// then lead to this machine too.
    pub is_on_loopback: bool,
    pub ingresses: Ingresses,
    pub metrics: MetricsSetting,
    pub logs: LogsSetting,
    pub logs_url: Option<LinkTemplate>,
    pub error_limits: ErrorLimits,
}

pub struct Cluster {
    pub(crate) settings: Settings,
    pub(crate) connection: Arc<Connection>,
    /// The namespaces that the user has added with [`crate::add_typed_namespace`].
    pub(crate) typed_namespaces: watch::Sender<BTreeSet<String>>,
    /// This channel is notified when someone asks to retry at once.
    pub(crate) retry: watch::Sender<()>,
    pub(crate) feeds: Feeds,
    pub(crate) invoke_cache: InvokeCache,
    pub(crate) metrics: StoreCache<dyn MetricsSource>,
    pub(crate) usage: UsageCache,
    pub(crate) log_store: StoreCache<dyn LogStore>,
}

impl Cluster {
    /// Nothing connects until it is used.
    pub fn new(settings: Settings, connection: Arc<Connection>) -> Arc<Self> {
        Arc::new(Self {
            settings,
            connection,
            typed_namespaces: watch::Sender::default(),
            retry: watch::Sender::default(),
            feeds: Feeds::default(),
            invoke_cache: InvokeCache::default(),
            metrics: StoreCache::default(),
            usage: UsageCache::default(),
            log_store: StoreCache::default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.settings.name
    }

    /// The namespace, where the environment has exactly one.
    pub fn sole_namespace(&self) -> Option<&str> {
        match self.settings.namespaces.patterns() {
            [only] if !self.settings.namespaces.is_open() => Some(only),
            _ => None,
        }
    }

    /// Returns the same cluster with watches of its own, over these namespaces alone. If none of
    /// them is in scope, it covers what this one does.
    pub fn within<'a>(&self, namespaces: impl Iterator<Item = &'a str>) -> Arc<Self> {
        let names: BTreeSet<_> = namespaces
            .filter(|name| self.check_in_scope(name).is_ok())
            .map(str::to_owned)
            .collect();
        let namespaces = match Namespaces::new(names.into_iter().collect()) {
            Ok(narrowed) if !narrowed.is_open() => narrowed,
            _ => self.settings.namespaces.clone(),
        };
        Self::new(Settings { namespaces, ..self.settings.clone() }, self.connection.clone())
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn check_in_scope(&self, namespace: &str) -> Result<()> {
        check_namespace(namespace)?;
        if self.settings.namespaces.contains(namespace) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Forbidden,
            format!(
                "The namespace {namespace} is not part of the environment {}.",
                self.settings.name
            ),
            format!("It covers {}.", self.settings.namespaces.patterns().join(", ")),
        ))
    }

    pub fn no_such_function(&self, key: &FunctionKey) -> Error {
        Error::new(
            ErrorKind::NotFound,
            format!(
                "There is no function {} in the namespace {} of {}.",
                key.name(),
                key.namespace(),
                self.name()
            ),
            "It may have been deleted; look for it in the list.",
        )
    }

    pub fn objects(&self) -> Objects<'_> {
        Objects::new(&self.connection)
    }

    pub fn writer<'a>(&'a self, provenance: &'a Provenance) -> Writer<'a> {
        Writer::new(self.objects(), provenance)
    }

    /// From now on, a request that gets a 429 is sent again after its `Retry-After`.
    pub fn wait_while_busy(&self, notify: impl Fn(Duration) + Send + Sync + 'static) {
        self.connection.busy_retry.enable(notify);
    }

    /// Waits while a credential plugin signs its user in. If that fails, the next request says why.
    pub async fn sign_in(&self) {
        let _ = self.connection.sign_in().await;
    }

    pub fn retry_now(&self) {
        self.retry.send_replace(());
    }
}
