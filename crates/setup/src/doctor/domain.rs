//! Whether functions have a public host, and whether it resolves.

use std::sync::Arc;

use funcboard_api::{Function, SetupCheck};
use funcboard_cluster::{Cluster, invoke::read_first_ingress};
use funcboard_knative::ingress;
use funcboard_kubernetes::{
    address::is_cluster_local,
    json::{entries, text},
};
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use super::{DOMAIN, NETWORK_TIMEOUT, settings};

pub async fn check(cluster: &Cluster, functions: &[Arc<Function>]) -> SetupCheck {
    let configured = settings(cluster, "config-domain").await;
    let domain = configured.as_ref().and_then(public_domain);
    let example = functions.iter().filter(|function| !function.internal).find_map(|function| {
        let url = Url::parse(function.url.as_ref()?).ok()?;
        url.host_str().map(str::to_owned)
    });
    let Some(host) = example.or(domain.map(|domain| format!("hello.default.{domain}"))) else {
        if configured.is_none() && functions.is_empty() {
            return DOMAIN.unknown(
                "Knative's settings cannot be read, and there is no function whose address would \
                 show the domain.",
            );
        }
        return DOMAIN.warning(
            "Functions have no public address, so only Funcboard and callers inside the cluster \
             reach them.",
            "Add a domain to the ConfigMap knative-serving/config-domain. If Funcboard installed \
             Knative, run: funcboard install-knative --domain NAME",
        );
    };
    if cluster.settings().ingresses.public.is_some() {
        return DOMAIN.ok(format!(
            "Functions have hosts such as {host}. Funcboard calls them through the configured \
             ingress, with no DNS."
        ));
    }
    if matches!(
        timeout(NETWORK_TIMEOUT, tokio::net::lookup_host((host.as_str(), 0))).await,
        Ok(Ok(_))
    ) {
        return DOMAIN.ok(format!("Functions have hosts such as {host}, which resolves."));
    }
    let record = match domain {
        Some(domain) => format!("*.{domain}"),
        None => "a wildcard DNS record for the domain".to_owned(),
    };
    DOMAIN.warning(
        format!("Functions have hosts such as {host}, which does not resolve from here."),
        format!(
            "Point {record} at {}.",
            external_address(cluster).await.unwrap_or("the ingress's external address".into())
        ),
    )
}

/// The default domain is the one with no selector. Keys that begin with an underscore are
/// documentation.
fn public_domain(data: &Value) -> Option<&str> {
    let public = entries(data)
        .filter(|(key, _)| !key.starts_with('_') && !is_cluster_local(&format!("a.b.{key}")));
    public.min_by_key(|(_, value)| text(value).contains("selector")).map(|(key, _)| key.as_str())
}

async fn external_address(cluster: &Cluster) -> Option<String> {
    let (name, service) = read_first_ingress(cluster, &ingress::PUBLIC).await?;
    Some(match ingress::external_address(&service) {
        Some(address) => format!("{address}, the address of {name}"),
        None => {
            format!("the Service {name}, once a load balancer has given it an external address")
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn neither_the_example_nor_the_clusters_own_domain_is_public() {
        assert_eq!(
            public_domain(&json!({"_example": "example.com: |", "svc.cluster.local": ""})),
            None
        );
    }

    #[test]
    fn the_domain_without_a_selector_is_preferred() {
        assert_eq!(
            public_domain(&json!({"a.example": "selector: {}", "b.example": ""})),
            Some("b.example")
        );
    }
}
