//! Chooses how a request reaches a function.

use std::time::Duration;

use funcboard_api::{self as api, Error, ErrorKind, Result, Way};
use funcboard_knative::{
    ingress::IngressService,
    invocation::{Request, Target},
};
use funcboard_kubernetes::address::is_under_any;
use futures_util::{FutureExt, future::BoxFuture};
use url::{Host, Url};

use super::{Ingresses, reply::Response, service_proxy};
use crate::Cluster;

const RESOLVE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) enum Route {
    /// The request goes to the function's own URL.
    Direct { url: Url },
    /// The request goes to a configured ingress, with the function's host.
    Ingress { ingress: Url, host: String },
    /// The API server passes the request on to the ingress's Service.
    ServiceProxy { service: IngressService, host: String },
}

impl Route {
    pub fn describe(&self) -> api::Route {
        let origin = |url: &Url| url.origin().ascii_serialization();
        let (way, address, host) = match self {
            Self::Direct { url } => (Way::Direct, origin(url), url.host_str().unwrap_or_default()),
            Self::Ingress { ingress, host } => (Way::Ingress, origin(ingress), host.as_str()),
            Self::ServiceProxy { service, host } => {
                (Way::ServiceProxy, service.to_string(), host.as_str())
            }
        };
        api::Route { way, address, host: host.to_owned() }
    }

    pub async fn choose(cluster: &Cluster, target: &Target) -> Result<Self> {
        let Ingresses { public, private, domains, .. } = &cluster.settings.ingresses;
        let through = |ingress: &Url, host| Ok(Route::Ingress { ingress: ingress.clone(), host });
        if !target.is_private() {
            if let Some(ingress) = public {
                return through(ingress, target.host()?);
            }
            let may_call = match domains {
                Some(domains) => is_under_any(&target.host()?, domains),
                None => true,
            };
            if may_call && resolves(&target.url).await {
                return Ok(Route::Direct { url: target.url.clone() });
            }
        }
        let private_host = target.private_host()?;
        if let Some(ingress) = private
            && let Some(host) = private_host.clone().or(target.usual_private_host_of_tag())
        {
            return through(ingress, host);
        }

        let found = cluster.invoke_cache.found_ingresses.get_or_find(&cluster.connection).await;
        if let Some(service) = found.private
            && let Some(host) = private_host
        {
            return Ok(Route::ServiceProxy { service, host });
        }
        if let Some(service) = found.public
            && !target.is_private()
        {
            return Ok(Route::ServiceProxy { service, host: target.host()? });
        }
        // The one ingress that was configured may be the private one. If it is not, it answers 404.
        if let Some(ingress) = public {
            return through(ingress, target.host()?);
        }
        if let Some(service) = found.private
            && let Some(host) = target.usual_private_host_of_tag()
        {
            return Ok(Route::ServiceProxy { service, host });
        }
        Err(no_route(target, domains.as_deref(), found.refusal))
    }

    /// Returns a future that sends the request. Checking the address and building a client happen
    /// here, so that they do not count towards the call's time.
    pub fn prepare_send<'a>(
        &'a self,
        cluster: &'a Cluster,
        request: Request,
    ) -> Result<BoxFuture<'a, Result<Response>>> {
        let clients = &cluster.invoke_cache.clients;
        match self {
            Self::Direct { url } => clients.send_to_url(&cluster.settings, url, request),
            Self::Ingress { ingress, host } => {
                clients.send_to_ingress(&cluster.settings.ingresses.trust, ingress, host, request)
            }
            Self::ServiceProxy { service, host } => {
                Ok(service_proxy::send(&cluster.connection, service, host, request).boxed())
            }
        }
    }
}

async fn resolves(url: &Url) -> bool {
    let Some(Host::Domain(name)) = url.host() else { return true };
    matches!(
        tokio::time::timeout(RESOLVE_TIMEOUT, tokio::net::lookup_host((name, 0))).await,
        Ok(Ok(_))
    )
}

fn no_route(target: &Target, domains: Option<&[String]>, refusal: Option<Error>) -> Error {
    let host = target.url.host_str().unwrap_or_default();
    let (why, key, flag) = if target.is_private() {
        ("is cluster-local", "internal_ingress", "--internal-ingress")
    } else if domains.is_some_and(|domains| !is_under_any(host, domains)) {
        ("is under none of the environment's domains", "ingress", "--ingress")
    } else {
        ("does not resolve from here", "ingress", "--ingress")
    };
    let configure = format!(
        "{key} in funcboard.toml (or {flag}) to an address of the ingress, such as a kubectl \
         port-forward"
    );
    match refusal {
        Some(refusal) => Error::new(
            refusal.kind,
            format!(
                "{host} {why}, and the API server's service proxy cannot be used: {}",
                refusal.message
            ),
            format!(
                "Ask for get and create on services/proxy in the ingress's namespace, or set \
                 {configure}."
            ),
        ),
        None => Error::new(
            ErrorKind::Unreachable,
            format!(
                "{host} {why}, and no Kourier, Istio or Contour ingress was found in the cluster."
            ),
            format!("Set {configure}."),
        ),
    }
}
