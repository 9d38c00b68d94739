//! The way to a function: the ingress, and the domain.

use std::{sync::Arc, time::Duration};

use funcboard_api::{Function, SetupCheck};
use funcboard_cluster::Cluster;
use funcboard_knative::{
    address::is_cluster_local,
    fields::{entries, text},
    ingress::{self, IngressService},
    resource::SERVICE_PROXY,
};
use serde_json::Value;
use tokio::{net::TcpStream, time::timeout};
use url::Url;

use super::{DOMAIN, INGRESS, settings};
use crate::desired::KOURIER_CLASS;

const PATIENCE: Duration = Duration::from_secs(5);
const DEFAULT_CLASS: &str = "istio.ingress.networking.knative.dev";
pub async fn check_ingress(cluster: &Cluster) -> SetupCheck {
    let ingresses = &cluster.settings().ingresses;
    let mut reached = Vec::new();
    for url in ingresses.public.iter().chain(&ingresses.private) {
        let origin = url.origin().ascii_serialization();
        let fix = "Correct its address, or start the port-forward that it stands for.";
        let address =
            format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        match timeout(PATIENCE, TcpStream::connect(address)).await.map_err(std::io::Error::from).flatten() {
            Ok(_) => reached.extend((!reached.contains(&origin)).then_some(origin)),
            Err(error) => {
                return INGRESS
                    .failed(format!("The configured ingress {origin} cannot be reached: {}.", error.kind()), fix);
            }
        }
    }
    if !reached.is_empty() {
        return INGRESS.ok(format!("The configured ingress takes connections at {}.", reached.join(" and ")));
    }
    match cluster.ingress_service().await {
        Ok(Some(service)) => {
            let may_proxy =
                cluster.objects().may("create", &SERVICE_PROXY, service.namespace, "").await.unwrap_or(true);
            judge_ingress(service, settings(cluster, "config-network").await.as_ref(), may_proxy)
        }
        Ok(None) => INGRESS.failed(
            "No Kourier, Istio or Contour ingress was found in the cluster.",
            "Install one of Knative's networking layers. If it has another, give its address as ingress in \
             funcboard.toml, or with --ingress.",
        ),
        Err(error) => SetupCheck {
            fix: "To invoke functions with no public address, ask for get and create on services/proxy in the \
                ingress's namespace, or set internal_ingress."
                .into(),
            ..INGRESS.hindered_by(error)
        },
    }
}

fn judge_ingress(
    IngressService { namespace, name }: IngressService,
    network: Option<&Value>,
    may_proxy: bool,
) -> SetupCheck {
    // Knative reads the key with a dot too, and the dashed one wins.
    let class = network.map(|settings| {
        settings["ingress-class"].as_str().or(settings["ingress.class"].as_str()).unwrap_or(DEFAULT_CLASS)
    });
    if name.starts_with("kourier") && class == Some(DEFAULT_CLASS) {
        return INGRESS.failed(
            "Kourier is installed, but Knative is set to use Istio.",
            format!("Set ingress-class to {KOURIER_CLASS} in the ConfigMap knative-serving/config-network."),
        );
    }
    if !may_proxy {
        return INGRESS.warning(
            format!(
                "The ingress is {namespace}/{name}, but you may not reach it through the API server, so \
                functions with no public address cannot be invoked."
            ),
            format!("Ask for get and create on services/proxy in the namespace {namespace}, or set internal_ingress."),
        );
    }
    INGRESS.ok(format!("The ingress is {namespace}/{name}, and you may reach it through the API server."))
}

pub async fn check_domain(cluster: &Cluster, functions: &[Arc<Function>]) -> SetupCheck {
    let configured = settings(cluster, "config-domain").await;
    let domain = configured.as_ref().and_then(public_domain);
    let public = functions.iter().filter(|function| !function.internal);
    let example =
        public.filter_map(|function| Some(Url::parse(function.url.as_ref()?).ok()?.host_str()?.to_owned())).next();
    let Some(host) = example.or(domain.map(|domain| format!("hello.default.{domain}"))) else {
        if configured.is_none() && functions.is_empty() {
            return DOMAIN.unknown("Knative's settings cannot be read, and there is no function to tell by.");
        }
        return DOMAIN.warning(
            "Functions have no public address, so only Funcboard and callers inside the cluster reach them.",
            "Add a domain to the ConfigMap knative-serving/config-domain. If Funcboard installed Knative, run: \
             funcboard install-knative --domain NAME",
        );
    };
    if cluster.settings().ingresses.public.is_some() {
        return DOMAIN.ok(format!(
            "Functions have hosts such as {host}. Funcboard calls them through the configured ingress, with no DNS."
        ));
    }
    if matches!(timeout(PATIENCE, tokio::net::lookup_host((host.as_str(), 0))).await, Ok(Ok(_))) {
        return DOMAIN.ok(format!("Functions have hosts such as {host}, which resolves."));
    }
    let record = domain.map_or("a wildcard DNS record for the domain".to_owned(), |domain| format!("*.{domain}"));
    DOMAIN.warning(
        format!("Functions have hosts such as {host}, which does not resolve from here."),
        format!(
            "Point {record} at {}.",
            external_address(cluster).await.unwrap_or("the ingress's external address".into())
        ),
    )
}

/// The default domain is the one with no selector. Keys that begin with an underscore are documentation.
fn public_domain(data: &Value) -> Option<&str> {
    let public = entries(data).filter(|(key, _)| !key.starts_with('_') && !is_cluster_local(&format!("a.b.{key}")));
    public.min_by_key(|(_, value)| text(value).contains("selector")).map(|(key, _)| key.as_str())
}

async fn external_address(cluster: &Cluster) -> Option<String> {
    let (name, service) = cluster.read_first_ingress(&ingress::PUBLIC).await?;
    Some(match ingress::external_address(&service) {
        Some(address) => format!("{address}, the address of {name}"),
        None => format!("the Service {name}, once a load balancer has given it an external address"),
    })
}

#[cfg(test)]
mod tests {
    use funcboard_api::CheckOutcome::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn kourier_must_be_chosen_as_well_as_installed() {
        let outcome =
            |network: Option<Value>, may_proxy| judge_ingress(ingress::PRIVATE[0], network.as_ref(), may_proxy).outcome;
        assert_eq!(outcome(Some(json!({"_example": "…"})), true), Failed);
        assert_eq!(outcome(Some(json!({"ingress.class": KOURIER_CLASS})), true), Ok);
        assert_eq!([outcome(None, true), outcome(None, false)], [Ok, Warning]);
    }

    #[test]
    fn the_example_and_the_clusters_own_domain_are_no_public_domain() {
        assert_eq!(public_domain(&json!({"_example": "example.com: |", "svc.cluster.local": ""})), None);
        assert_eq!(public_domain(&json!({"a.example": "selector: {}", "b.example": ""})), Some("b.example"));
    }
}
