//! One environment's cluster, and single reads from it.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use bytes::Bytes;
use funcboard_api::{Error, ErrorKind, FunctionKey, Result, check_name};
use funcboard_knative::object::{GENERATION_LABEL, Kind, Metadata, Object, Revision, SERVICE_LABEL, Service};
use tokio::sync::watch;

use crate::{
    Connection, Namespaces,
    connection::with_query,
    failure,
    feed::{Feeds, Page},
    invoke::{Ingresses, Invoker},
    metrics::{MetricsFinder, MetricsSetting},
};

/// What may be read through the Kubernetes proxy. Never Secrets.
const READABLE: [(&str, Kind); 6] = [
    ("services", Kind::Service),
    ("configurations", Kind::Service),
    ("routes", Kind::Service),
    ("revisions", Kind::Revision),
    ("pods", Kind::Pod),
    ("events", Kind::Event),
];

#[derive(Clone, Default)]
pub struct Settings {
    /// The environment's name, or a scope such as `review/*`.
    pub name: String,
    pub cluster_name: String,
    pub namespaces: Namespaces,
    /// The context's namespace, tried when cluster-wide reads are forbidden.
    pub default_namespace: String,
    /// As kind and minikube are; their functions' URLs may then lead to this machine.
    pub is_on_loopback: bool,
    pub ingresses: Ingresses,
    pub metrics: MetricsSetting,
}

pub struct Cluster {
    pub(crate) settings: Settings,
    pub(crate) connection: Arc<Connection>,
    pub(crate) typed_namespaces: watch::Sender<BTreeSet<String>>,
    /// Changes when someone asks to try again now.
    pub(crate) retry: watch::Sender<()>,
    pub(crate) feeds: Feeds,
    pub(crate) invoker: Invoker,
    pub(crate) metrics: MetricsFinder,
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
            invoker: Invoker::default(),
            metrics: MetricsFinder::default(),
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

    /// The same cluster, with watches of its own over these namespaces alone.
    pub fn within<'a>(&self, namespaces: impl Iterator<Item = &'a str>) -> Arc<Self> {
        let names: BTreeSet<_> =
            namespaces.filter(|name| self.check_in_scope(name).is_ok()).map(str::to_owned).collect();
        let namespaces = Namespaces::new(names.into_iter().collect()).ok().filter(|it| !it.is_open());
        let namespaces = namespaces.unwrap_or(self.settings.namespaces.clone());
        Self::new(Settings { namespaces, ..self.settings.clone() }, self.connection.clone())
    }

    /// A single empty name stands for the whole cluster.
    pub async fn readable_namespaces(&self) -> Result<Vec<String>> {
        Ok(match self.resolve_scope().await? {
            crate::scope::Scope::Everywhere => vec![String::new()],
            crate::scope::Scope::Within(names) => names.into_iter().collect(),
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn retry_now(&self) {
        self.retry.send_replace(());
    }

    /// An object or a list as the API server gives it, on a path built from checked parts.
    pub async fn read_raw(&self, namespace: &str, plural: &str, name: Option<&str>) -> Result<Bytes> {
        self.check_in_scope(namespace)?;
        name.map_or(Ok(()), check_name)?;
        let (plural, kind) = READABLE.iter().find(|(readable, _)| *readable == plural).ok_or_else(|| {
            let next_step = format!("The kinds are: {}.", READABLE.map(|(plural, _)| plural).join(", "));
            Error::new(ErrorKind::Forbidden, format!("{plural:?} cannot be read through the gateway."), next_step)
        })?;
        let name = name.map(|name| format!("/{name}")).unwrap_or_default();
        self.connection.get(&format!("{}/namespaces/{namespace}/{plural}{name}", kind.api_root())).await
    }

    pub(crate) async fn read_service(&self, key: &FunctionKey) -> Result<Service> {
        let bytes = match self.read_raw(key.namespace(), "services", Some(key.name())).await {
            Err(error) if error.kind == ErrorKind::NotFound => return Err(self.no_such_function(key)),
            other => other?,
        };
        match Object::parse(Kind::Service, &String::from_utf8_lossy(&bytes)) {
            Object::Service(service) => Ok(*service),
            _ => {
                Err(Error::new(ErrorKind::Upstream, format!("The Service {key} is malformed."), "Its page says where."))
            }
        }
    }

    pub(crate) async fn read_revisions(&self, key: &FunctionKey) -> Result<Vec<Revision>> {
        self.check_in_scope(key.namespace())?;
        let selector = format!("{SERVICE_LABEL}={}", key.name());
        // From the server's cache: etcd would search the whole namespace at each poll of the charts.
        let query = [("labelSelector", selector.as_str()), ("resourceVersion", "0")];
        let path = with_query(&Kind::Revision.path(Some(key.namespace())), query);
        let page = Page::parse(Kind::Revision, &self.connection.get(&path).await?)?;
        Ok(page
            .objects
            .into_iter()
            .filter_map(|it| if let Object::Revision(it) = it { Some(*it) } else { None })
            .collect())
    }

    /// How often the present functions have been deployed, by anyone. Knative numbers each function's Revisions, so
    /// those that it has collected still count.
    pub async fn count_deploys(&self) -> Result<u64> {
        #[derive(serde::Deserialize)]
        struct List {
            items: Vec<Item>,
        }
        #[derive(serde::Deserialize)]
        struct Item {
            metadata: Metadata,
        }
        let mut newest = HashMap::<(String, String), u32>::new();
        for namespace in self.readable_namespaces().await? {
            let path = Kind::Revision.path(Some(namespace.as_str()).filter(|name| !name.is_empty()));
            // Version 0 is answered from the API server's memory.
            let path = with_query(&path, [("labelSelector", SERVICE_LABEL), ("resourceVersion", "0")]);
            let List { items } = self.connection.get_json(&path).await?;
            for Item { metadata } in items.iter().filter(|it| self.check_in_scope(&it.metadata.namespace).is_ok()) {
                let function = (metadata.namespace.clone(), metadata.label(SERVICE_LABEL).unwrap_or_default().into());
                let number = metadata.label(GENERATION_LABEL).and_then(|number| number.parse().ok()).unwrap_or(1);
                newest.entry(function).and_modify(|newest| *newest = number.max(*newest)).or_insert(number);
            }
        }
        Ok(newest.into_values().map(u64::from).sum())
    }

    pub fn no_such_function(&self, key: &FunctionKey) -> Error {
        Error::new(
            ErrorKind::NotFound,
            format!("There is no function {} in the namespace {} of {}.", key.name(), key.namespace(), self.name()),
            "It may have been deleted; look for it in the list.",
        )
    }

    /// Rights are checked before routing, so a cluster without Knative can answer 403. Discovery is open to all.
    pub(crate) async fn explain_list_failure(&self, kind: Kind, error: Error) -> Error {
        let is_missing = |error: &Error| error.kind == ErrorKind::NotFound;
        let has_no_knative = match error.kind {
            _ if kind != Kind::Service => false,
            ErrorKind::Forbidden => self.connection.get(kind.api_root()).await.is_err_and(|error| is_missing(&error)),
            _ => is_missing(&error),
        };
        if has_no_knative { failure::no_knative() } else { error }
    }
}
