//! Single reads, which start no watch.

use bytes::Bytes;
use funcboard_api::{Error, ErrorKind, FunctionKey, Result, check_name};
use funcboard_knative::{
    edit::Document,
    object::{Kind, Object, Revision, SERVICE_LABEL, Service},
};
use funcboard_kubernetes::resource::*;

use crate::{Cluster, Connection, connection::with_query, failure, object_list::Page};

/// Only these may be read through the Kubernetes proxy. Secrets must never be among them.
static READABLE: [&Resource; 6] = [&SERVICE, &CONFIGURATION, &ROUTE, &REVISION, &POD, &EVENT];

impl Cluster {
    /// Reads a function's Service with all of its fields.
    pub async fn service(&self, key: &FunctionKey) -> Result<Document> {
        self.check_in_scope(key.namespace())?;
        let service = self.objects().get(&SERVICE, key.namespace(), key.name()).await?;
        Ok(service.ok_or_else(|| self.no_such_function(key))?.into())
    }

    /// Reads an object or a list as the API server gives it, for the Kubernetes proxy.
    pub async fn read_raw(
        &self,
        namespace: &str,
        plural: &str,
        name: Option<&str>,
    ) -> Result<Bytes> {
        let Some(resource) = READABLE.iter().find(|resource| resource.plural == plural) else {
            let kinds = READABLE.map(|resource| &*resource.plural).join(", ");
            return Err(Error::new(
                ErrorKind::Forbidden,
                format!("{plural:?} cannot be read through the gateway."),
                format!("The kinds are: {kinds}."),
            ));
        };
        read_in_scope(self, resource, namespace, name).await
    }
}

/// Reads one object, or with no name a list. Each part of the path is checked first.
pub async fn read_in_scope(
    cluster: &Cluster,
    resource: &Resource,
    namespace: &str,
    name: Option<&str>,
) -> Result<Bytes> {
    cluster.check_in_scope(namespace)?;
    let mut path = resource.collection(namespace);
    if let Some(name) = name {
        check_name(name)?;
        path = format!("{path}/{name}");
    }
    cluster.connection.get(&path).await
}

pub async fn read_service(cluster: &Cluster, key: &FunctionKey) -> Result<Service> {
    let bytes = match read_in_scope(cluster, &SERVICE, key.namespace(), Some(key.name())).await {
        Ok(bytes) => bytes,
        Err(error) if error.kind == ErrorKind::NotFound => {
            return Err(cluster.no_such_function(key));
        }
        Err(error) => return Err(error),
    };
    match Object::parse(Kind::Service, &String::from_utf8_lossy(&bytes)) {
        Object::Service(service) => Ok(*service),
        _ => Err(Error::new(
            ErrorKind::Upstream,
            format!("The Service {key} is malformed."),
            "Open its page to see which field.",
        )),
    }
}

pub async fn read_revisions(cluster: &Cluster, key: &FunctionKey) -> Result<Vec<Revision>> {
    cluster.check_in_scope(key.namespace())?;
    let selector = format!("{SERVICE_LABEL}={}", key.name());
    // Version 0 is answered from the server's cache. Otherwise etcd would search the whole
    // namespace at each poll of the charts.
    let query = [("labelSelector", selector.as_str()), ("resourceVersion", "0")];
    let path = with_query(&Kind::Revision.path(Some(key.namespace())), query);
    let page = Page::parse(Kind::Revision, &cluster.connection.get(&path).await?)?;
    Ok(page.objects.into_iter().filter_map(Object::into_revision).collect())
}

/// Replaces the error of a failed list of Services if its real cause is that Knative is missing.
pub async fn explain_list_failure(connection: &Connection, kind: Kind, error: Error) -> Error {
    if kind != Kind::Service {
        return error;
    }
    let is_knative_missing = match error.kind {
        ErrorKind::NotFound => true,
        // Rights are checked before routing, so a cluster without Knative can answer 403.
        // Discovery is open to everyone.
        ErrorKind::Forbidden => {
            let discovery = connection.get(&api_root(&SERVICE.api_version)).await;
            discovery.is_err_and(|error| error.kind == ErrorKind::NotFound)
        }
        _ => false,
    };
    if is_knative_missing { failure::no_knative() } else { error }
}
