//! Whether requests get through the ingress, and whether Funcboard can reach it.

use std::sync::Arc;

use funcboard_api::{CheckOutcome, Function, Result, SetupCheck};
use funcboard_cluster::{Cluster, invoke::find_ingress_service};
use funcboard_knative::ingress::IngressService;
use funcboard_kubernetes::resource::SERVICE_PROXY;
use tokio::{net::TcpStream, time::timeout};

use super::{INGRESS, NETWORK_TIMEOUT, layer::Layer};

pub async fn check(cluster: &Cluster, functions: &[Arc<Function>]) -> SetupCheck {
    let (configured, service) =
        tokio::join!(check_configured(cluster), find_ingress_service(cluster));
    let layer = Layer::read(cluster, service.clone().ok().flatten(), functions).await;
    // A port-forward or a load balancer takes connections even with nothing behind it.
    match (configured, layer.fault()) {
        (_, Some(fault)) if fault.outcome == CheckOutcome::Failed => fault,
        (Some(configured), _) if configured.outcome == CheckOutcome::Failed => configured,
        (_, Some(warning)) => warning,
        (Some(configured), None) => configured,
        (None, None) => check_found(cluster, service, &layer).await,
    }
}

/// Returns `None` if no ingress is configured.
async fn check_configured(cluster: &Cluster) -> Option<SetupCheck> {
    let ingresses = &cluster.settings().ingresses;
    let mut reached = Vec::new();
    for url in ingresses.public.iter().chain(&ingresses.private) {
        let origin = url.origin().ascii_serialization();
        let address = format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default()
        );
        let connected = match timeout(NETWORK_TIMEOUT, TcpStream::connect(address)).await {
            Ok(connected) => connected.map(drop),
            Err(elapsed) => Err(std::io::Error::from(elapsed)),
        };
        if let Err(error) = connected {
            return Some(INGRESS.failed(
                format!("The configured ingress {origin} cannot be reached: {}.", error.kind()),
                "Correct its address, or start its port-forward.",
            ));
        }
        if !reached.contains(&origin) {
            reached.push(origin);
        }
    }
    if reached.is_empty() {
        return None;
    }
    Some(
        INGRESS
            .ok(format!("The configured ingress takes connections at {}.", reached.join(" and "))),
    )
}

async fn check_found(
    cluster: &Cluster,
    service: Result<Option<IngressService>>,
    layer: &Layer,
) -> SetupCheck {
    match (service, layer.evidence()) {
        (Ok(Some(service)), _) => {
            let namespace = service.namespace;
            if cluster.objects().may("create", &SERVICE_PROXY, namespace, "").await.unwrap_or(true)
            {
                return INGRESS.ok(format!(
                    "The ingress is {service}, and you may reach it through the API server."
                ));
            }
            INGRESS.warning(
                format!(
                    "The ingress is {service}, but you may not reach it through the API server, \
                     so functions with no public address cannot be invoked."
                ),
                format!(
                    "Ask for get and create on services/proxy in the namespace {namespace}, or \
                     set internal_ingress."
                ),
            )
        }
        (Ok(None), Some(evidence)) => SetupCheck {
            fix: "To invoke functions with no public address, set internal_ingress in \
                  funcboard.toml."
                .into(),
            ..INGRESS
                .ok(format!("{evidence}. Funcboard calls functions at their public addresses."))
        },
        (Ok(None), None) => INGRESS.failed(
            "No ingress was found in the cluster.",
            "Install one of Knative's networking layers. If it has another, give its address as \
             ingress in funcboard.toml, or with --ingress.",
        ),
        (Err(error), _) => SetupCheck {
            fix: "To invoke functions with no public address, ask for get and create on \
                  services/proxy in the ingress's namespace, or set internal_ingress."
                .into(),
            ..INGRESS.hindered_by(error)
        },
    }
}
