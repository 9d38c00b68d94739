//! Finds what feeds functions.

use funcboard_api::{Error, ErrorKind, Result, Triggers};
use funcboard_cluster::Cluster;
use funcboard_knative::{
    fields::{items, text},
    marks,
    resource::*,
    trigger::describe,
};
use futures_util::{StreamExt, future::join_all, stream};

use crate::Function;

static API_SERVER_SOURCE: Resource = namespaced("sources.knative.dev/v1", "ApiServerSource", "apiserversources");
static CONTAINER_SOURCE: Resource = namespaced("sources.knative.dev/v1", "ContainerSource", "containersources");
static SINK_BINDING: Resource = namespaced("sources.knative.dev/v1", "SinkBinding", "sinkbindings");
static DEFINITION: Resource =
    cluster_wide("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");

/// Those of Kourier, Istio and Contour: the namespace, the public Service and the private one.
const INGRESSES: [[&str; 2]; 4] = [
    ["kourier-system/kourier", "kourier-system/kourier-internal"],
    ["knative-serving/kourier", "knative-serving/kourier-internal"],
    ["istio-system/istio-ingressgateway", "istio-system/knative-local-gateway"],
    ["contour-external/envoy", "contour-internal/envoy"],
];

impl Function {
    /// Those in its own namespace.
    pub async fn triggers(&self) -> Result<Triggers> {
        let service = self.service().await?;
        let mut found = find(&self.cluster, &[self.key.namespace().to_owned()], false).await?;
        found.triggers.extend(describe(&service, 0));
        found.triggers.retain(|trigger| trigger.function == self.key);
        add_dns_records(&self.cluster, &mut found).await;
        Ok(found)
    }
}

pub async fn triggers_of_environment(cluster: &Cluster) -> Result<Triggers> {
    let mut found = find(cluster, &cluster.readable_namespaces().await?, true).await?;
    add_dns_records(cluster, &mut found).await;
    Ok(found)
}

async fn find(cluster: &Cluster, namespaces: &[String], with_hooks: bool) -> Result<Triggers> {
    let objects = cluster.objects();
    let (has_eventing, has_routes, others) =
        tokio::join!(objects.is_served(&TRIGGER), objects.is_served(&HTTP_ROUTE), other_sources(cluster));
    let mut found = Triggers { has_eventing: has_eventing?, has_routes: has_routes?, ..Triggers::default() };
    let mut kinds = vec![&DOMAIN_MAPPING];
    kinds.extend(
        [&PING_SOURCE, &TRIGGER, &SUBSCRIPTION, &API_SERVER_SOURCE, &CONTAINER_SOURCE, &SINK_BINDING]
            .into_iter()
            .filter(|_| found.has_eventing),
    );
    kinds.extend(found.has_routes.then_some(&HTTP_ROUTE).into_iter().chain(with_hooks.then_some(&SERVICE)));
    kinds.extend(others.iter().filter(|other| !kinds.iter().any(|known| known.kind == other.kind)).collect::<Vec<_>>());
    let searches = kinds.iter().flat_map(|kind| namespaces.iter().map(move |namespace| (*kind, namespace)));
    let lists: Vec<_> = searches
        .map(async |(kind, namespace)| {
            (kind, objects.list(kind, namespace, if *kind == SERVICE { marks::HOOK } else { "" }).await)
        })
        .collect();
    let mut forbidden = Vec::new();
    for (kind, list) in stream::iter(lists).buffered(8).collect::<Vec<_>>().await {
        match list {
            Ok(list) => {
                let covered = list
                    .iter()
                    .flatten()
                    .filter(|object| cluster.check_in_scope(funcboard_knative::fields::namespace_of(object)).is_ok());
                found.triggers.extend(covered.flat_map(|object| describe(object, funcboard_cluster::now())));
            }
            Err(error) if error.kind == ErrorKind::Forbidden => forbidden.push(kind.plural.as_ref()),
            Err(error) => found.problems.extend((!found.problems.contains(&error)).then_some(error)),
        }
    }
    forbidden.dedup();
    if !forbidden.is_empty() {
        let message = format!("Some triggers may be missing: you may not list {}.", forbidden.join(", "));
        found.problems.push(Error::new(
            ErrorKind::Forbidden,
            message,
            "Ask the cluster's administrator for that right.",
        ));
    }
    found.triggers.retain(|trigger| cluster.check_in_scope(trigger.function.namespace()).is_ok());
    found.triggers.sort_by(|a, b| a.function.cmp(&b.function));
    Ok(found)
}

/// Kinds such as KafkaSource, where the caller may see which there are.
async fn other_sources(cluster: &Cluster) -> Vec<Resource> {
    let definitions = cluster
        .objects()
        .list(&DEFINITION, "", "duck.knative.dev/source=true")
        .await
        .ok()
        .flatten()
        .unwrap_or_default();
    let resource = |spec: &serde_json::Value| {
        let version = items(&spec["versions"]).iter().find(|version| version["storage"] == true)?;
        let owned = |name: &str| text(&spec["names"][name]).to_owned().into();
        let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"])).into();
        Some(Resource { api_version, kind: owned("kind"), plural: owned("plural"), is_namespaced: true })
    };
    definitions.iter().filter_map(|definition| resource(&definition["spec"])).collect()
}

async fn ingress_services(cluster: &Cluster, side: usize) -> Vec<(&'static str, serde_json::Value)> {
    let read = async |names: [&'static str; 2]| {
        let (namespace, name) = names[side].split_once('/')?;
        Some((names[side], cluster.objects().get(&CORE_SERVICE, namespace, name).await.ok()??))
    };
    join_all(INGRESSES.map(read)).await.into_iter().flatten().collect()
}

async fn add_dns_records(cluster: &Cluster, found: &mut Triggers) {
    let is_domain = |trigger: &&mut funcboard_api::Trigger| trigger.kind == DOMAIN_MAPPING.kind;
    let domains: Vec<_> = found.triggers.iter_mut().filter(is_domain).collect();
    let services = if domains.is_empty() { Vec::new() } else { ingress_services(cluster, 0).await };
    let record = services.iter().find_map(|(_, service)| {
        let address = &service["status"]["loadBalancer"]["ingress"][0];
        let by_ip = address["ip"].as_str().map(|ip| format!("{} {ip}", if ip.contains(':') { "AAAA" } else { "A" }));
        by_ip.or(address["hostname"].as_str().map(|host| format!("CNAME {host}")))
    });
    for domain in domains {
        let record = record.as_deref().unwrap_or("A or CNAME, to the external address of the cluster's ingress");
        domain.details.push(format!("DNS record: {} {record}", domain.name));
    }
}

/// The one asked for if it is a usual one, else the one that is there, else Kourier's.
pub async fn private_ingress(cluster: &Cluster, asked: Option<&str>) -> Result<String> {
    match asked {
        Some(asked) if INGRESSES.iter().any(|[_, private]| *private == asked) => Ok(asked.to_owned()),
        Some(asked) => Err(Error::invalid(
            format!("{asked} is not the private ingress of Kourier, Istio or Contour."),
            "Name another one in serverless.yml.",
        )
        .at("ingress")),
        None => Ok(ingress_services(cluster, 1).await.first().map_or(INGRESSES[0][1], |(name, _)| name).to_owned()),
    }
}
