//! Finds the cluster's ingress among the usual Services.

use std::time::Duration;

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::ingress::{IngressService, PRIVATE, PUBLIC};
use funcboard_kubernetes::resource::CORE_SERVICE;
use futures_util::future::join_all;
use kube::client::Body;
use parking_lot::Mutex;
use serde_json::Value;

use super::service_proxy::{api_server_refusal, path_of};
use crate::{Cluster, Connection, connection::read, failure};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Found {
    pub private: Option<IngressService>,
    pub public: Option<IngressService>,
    /// Why an ingress that may exist could not be seen.
    pub refusal: Option<Error>,
}

/// Remembers the last search that found a private ingress.
#[derive(Default)]
pub struct FoundIngresses(Mutex<Option<Found>>);

impl FoundIngresses {
    pub async fn get_or_find(&self, connection: &Connection) -> Found {
        if let Some(found) = self.0.lock().clone() {
            return found;
        }
        let (private, public) =
            tokio::join!(first_existing(connection, &PRIVATE), first_existing(connection, &PUBLIC));
        let found = Found {
            refusal: private.clone().err(),
            private: private.ok().flatten(),
            public: public.ok().flatten(),
        };
        if found.private.is_some() {
            *self.0.lock() = Some(found.clone());
        }
        found
    }

    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}

/// Looks afresh for the ingress's private Service, or else for its public one.
pub async fn find_ingress_service(cluster: &Cluster) -> Result<Option<IngressService>> {
    let (private, public) = tokio::join!(
        first_existing(&cluster.connection, &PRIVATE),
        first_existing(&cluster.connection, &PUBLIC)
    );
    match (private, public) {
        (Ok(Some(service)), _) | (_, Ok(Some(service))) => Ok(Some(service)),
        (private, _) => private,
    }
}

/// The first of these Services that exists and may be read.
pub async fn read_first_ingress(
    cluster: &Cluster,
    candidates: &[IngressService],
) -> Option<(IngressService, Value)> {
    let get = |service: &IngressService| {
        cluster.objects().get(&CORE_SERVICE, service.namespace, service.name)
    };
    let answers = join_all(candidates.iter().map(get)).await;
    for (service, answer) in candidates.iter().zip(answers) {
        if let Ok(Some(object)) = answer {
            return Some((*service, object));
        }
    }
    None
}

/// Fails only if no candidate is known to exist and one of them could not be checked.
async fn first_existing(
    connection: &Connection,
    candidates: &[IngressService],
) -> Result<Option<IngressService>> {
    let answers = join_all(candidates.iter().map(|service| exists(connection, *service))).await;
    for (service, answer) in candidates.iter().zip(&answers) {
        if matches!(answer, Ok(true)) {
            return Ok(Some(*service));
        }
    }
    match answers.into_iter().find_map(Result::err) {
        Some(error) => Err(error),
        None => Ok(None),
    }
}

async fn exists(connection: &Connection, service: IngressService) -> Result<bool> {
    match connection.get(&path_of(service)).await {
        Ok(_) => Ok(true),
        Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
        // The right to use a Service's proxy does not include reading the Service.
        Err(error) if error.kind == ErrorKind::Forbidden => {
            exists_behind_proxy(connection, service).await
        }
        Err(error) => Err(error),
    }
}

/// The request has no function's Host, so it ends at the ingress.
async fn exists_behind_proxy(connection: &Connection, service: IngressService) -> Result<bool> {
    let request = http::Request::get(format!("{}:80/proxy/", path_of(service)))
        .body(Body::empty())
        .map_err(|error| failure::unreadable(&error))?;
    let response = tokio::time::timeout(PROBE_TIMEOUT, connection.send(request))
        .await
        .map_err(|_| failure::silent(PROBE_TIMEOUT))??;
    let status = response.status();
    let body = read(response.into_body()).await?;
    match api_server_refusal(status, &body) {
        Some(error) if error.kind == ErrorKind::NotFound => Ok(false),
        Some(error) if error.kind == ErrorKind::Forbidden => Err(error),
        _ => Ok(true),
    }
}
