//! Reaches the cluster's ingress through the API server, for functions that have no address here.

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::invocation::Request;
use futures_util::{StreamExt, TryStreamExt, future::join_all};
use http::{StatusCode, header::HOST};
use http_body_util::BodyExt;
use kube::client::Body;
use parking_lot::Mutex;

use super::reply::Response;
use crate::{
    Cluster,
    failure::{self, ApiStatus},
};

/// Only these namespaces are searched: elsewhere, any tenant could put up a Service of the same name.
const PRIVATE: [IngressService; 5] = [
    IngressService("kourier-system", "kourier-internal"),
    IngressService("knative-serving", "kourier-internal"),
    IngressService("knative-serving-ingress", "kourier-internal"),
    IngressService("istio-system", "knative-local-gateway"),
    IngressService("contour-internal", "envoy"),
];
const PUBLIC: [IngressService; 5] = [
    IngressService("kourier-system", "kourier"),
    IngressService("knative-serving", "kourier"),
    IngressService("knative-serving-ingress", "kourier"),
    IngressService("istio-system", "istio-ingressgateway"),
    IngressService("contour-external", "envoy"),
];

/// Namespace and name.
#[derive(Clone, Copy)]
pub struct IngressService(&'static str, &'static str);

impl IngressService {
    fn path(self) -> String {
        format!("/api/v1/namespaces/{}/services/{}", self.0, self.1)
    }
}

impl std::fmt::Display for IngressService {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.0, self.1)
    }
}

#[derive(Clone, Default)]
pub struct Found {
    pub private: Option<IngressService>,
    pub public: Option<IngressService>,
    /// Why an ingress that may exist could not be seen.
    pub refusal: Option<Error>,
}

#[derive(Default)]
pub struct FoundIngresses(Mutex<Option<Found>>);

impl Cluster {
    /// The namespaces and names of the ingress's private and public Services, as they are now.
    pub async fn ingress_services(&self) -> Result<[Option<(&'static str, &'static str)>; 2]> {
        let found = match tokio::join!(self.first_existing(&PRIVATE), self.first_existing(&PUBLIC)) {
            (Err(error), Ok(None) | Err(_)) => return Err(error),
            (private, public) => [private, public],
        };
        Ok(found.map(|service| service.ok().flatten().map(|IngressService(namespace, name)| (namespace, name))))
    }

    pub(super) async fn find_ingress_services(&self) -> Found {
        if let Some(found) = self.invoker.found_ingresses.0.lock().clone() {
            return found;
        }
        let (private, public) = tokio::join!(self.first_existing(&PRIVATE), self.first_existing(&PUBLIC));
        let found =
            Found { refusal: private.clone().err(), private: private.ok().flatten(), public: public.ok().flatten() };
        if found.private.is_some() {
            *self.invoker.found_ingresses.0.lock() = Some(found.clone());
        }
        found
    }

    async fn first_existing(&self, candidates: &[IngressService]) -> Result<Option<IngressService>> {
        let answers = join_all(candidates.iter().map(|service| self.exists(*service))).await;
        let found = candidates.iter().zip(&answers).find(|(_, answer)| answer == &&Ok(true));
        match found {
            Some((service, _)) => Ok(Some(*service)),
            None => answers.into_iter().find_map(Result::err).map_or(Ok(None), Err),
        }
    }

    async fn exists(&self, service: IngressService) -> Result<bool> {
        match self.connection.get(&service.path()).await {
            Ok(_) => Ok(true),
            Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
            // The right to use a Service's proxy does not include reading it. With no function's Host, this
            // request ends at the ingress.
            Err(error) if error.kind == ErrorKind::Forbidden => {
                let probe = http::Request::get(format!("{}:80/proxy/", service.path())).body(Body::empty());
                let probe = self.connection.send(probe.map_err(|error| failure::unreadable(&error))?);
                let patience = std::time::Duration::from_secs(10);
                let response = tokio::time::timeout(patience, probe).await.map_err(|_| failure::silent(patience))??;
                let status = response.status();
                match api_server_refusal(status, &crate::connection::read(response.into_body()).await?) {
                    Some(error) if error.kind == ErrorKind::NotFound => Ok(false),
                    Some(error) if error.kind == ErrorKind::Forbidden => Err(error),
                    _ => Ok(true),
                }
            }
            Err(error) => Err(error),
        }
    }

    pub(super) async fn send_through_proxy(
        &self,
        service: &IngressService,
        host: &str,
        request: Request,
    ) -> Result<Response> {
        let mut proxied = http::Request::builder()
            .method(request.method)
            .uri(format!("{}:80/proxy{}", service.path(), request.path))
            .header(HOST, host)
            .body(Body::from(request.body))
            .map_err(|error| Error::invalid(format!("The request cannot be sent: {error}."), "Check its path."))?;
        proxied.headers_mut().extend(request.headers);
        Ok(self.connection.send(proxied).await?.map(|body| body.into_data_stream().map_err(drop).boxed()))
    }

    /// Fails if the reply is the API server's own, and so not the function's.
    pub(super) fn check_proxy_reply(&self, service: &IngressService, status: StatusCode, body: &[u8]) -> Result<()> {
        let Some(error) = api_server_refusal(status, body) else { return Ok(()) };
        *self.invoker.found_ingresses.0.lock() = None;
        let next_step = match error.kind {
            ErrorKind::Credential => return Err(self.connection.noticing(error)),
            ErrorKind::Forbidden => format!(
                "Ask for services/proxy in the namespace {} (get for GET, create for POST), or set internal_ingress.",
                service.0
            ),
            _ => "Check that the ingress's pods are running.".to_owned(),
        };
        let kind = if error.kind == ErrorKind::NotFound { ErrorKind::Upstream } else { error.kind };
        Err(Error::new(
            kind,
            format!("The API server did not pass the request to {service}: {}", error.message),
            next_step,
        ))
    }
}

fn api_server_refusal(status: StatusCode, body: &[u8]) -> Option<Error> {
    let refusal = serde_json::from_slice::<ApiStatus>(body)
        .ok()
        .filter(|it| it.kind == "Status" && it.code == status.as_u16())?;
    (!status.is_success()).then(|| failure::from_code(refusal.code, &refusal.message))
}
