//! Finds the triggers of a function or an environment, whoever made them.

use funcboard_api::{Error, ErrorKind, Result, Triggers};
use funcboard_cluster::{Cluster, invoke::read_first_ingress, readable_namespaces};
use funcboard_knative::{
    ingress, marks,
    trigger::{broker, describe},
};
use funcboard_kubernetes::{json::namespace_of, resource::*};
use futures_util::{StreamExt, stream};
use serde_json::Value;

use crate::Function;

static API_SERVER_SOURCE: Resource =
    namespaced("sources.knative.dev/v1", "ApiServerSource", "apiserversources");
static CONTAINER_SOURCE: Resource =
    namespaced("sources.knative.dev/v1", "ContainerSource", "containersources");
static SINK_BINDING: Resource = namespaced("sources.knative.dev/v1", "SinkBinding", "sinkbindings");
/// How many list requests a second one open page may cause. The page may cause more where it would
/// otherwise wait over 15 s for its next answer.
const LISTS_A_SECOND: usize = 5;
const PARALLEL_LISTS: usize = 8;

impl Function {
    /// Finds the function's triggers in its own namespace.
    pub async fn triggers(&self) -> Result<Triggers> {
        let service = self.service().await?;
        let mut found = find(&self.cluster, &[self.key.namespace().to_owned()], false).await?;
        found.triggers.extend(describe(&service, &[], 0));
        found.triggers.retain(|trigger| trigger.function == self.key);
        add_dns_records(&self.cluster, &mut found).await;
        Ok(found)
    }
}

pub async fn triggers_of_environment(cluster: &Cluster) -> Result<Triggers> {
    let mut found = find(cluster, &readable_namespaces(cluster).await?, true).await?;
    add_dns_records(cluster, &mut found).await;
    Ok(found)
}

async fn find(cluster: &Cluster, namespaces: &[String], with_hooks: bool) -> Result<Triggers> {
    let objects = cluster.objects();
    let (has_eventing, has_routes, others) = tokio::join!(
        objects.is_served(&TRIGGER),
        objects.is_served(&HTTP_ROUTE),
        other_sources(cluster)
    );
    let mut found =
        Triggers { has_eventing: has_eventing?, has_routes: has_routes?, ..Triggers::default() };
    let mut kinds = vec![&DOMAIN_MAPPING];
    if found.has_eventing {
        kinds.extend([
            &PING_SOURCE,
            &TRIGGER,
            &SUBSCRIPTION,
            &API_SERVER_SOURCE,
            &CONTAINER_SOURCE,
            &SINK_BINDING,
            &BROKER,
        ]);
    }
    if found.has_routes {
        kinds.push(&HTTP_ROUTE);
    }
    if with_hooks {
        kinds.push(&SERVICE);
    }
    for other in &others {
        if kinds.iter().all(|known| known.kind != other.kind) {
            kinds.push(other);
        }
    }
    let Listed { objects, problems } = Listed::of(cluster, &kinds, namespaces).await;
    let (brokers, triggers): (Vec<_>, Vec<_>) =
        objects.iter().partition(|object| BROKER.is_kind_of(object));
    found.brokers = brokers
        .into_iter()
        .filter_map(|object| broker::describe(object, triggers.iter().copied()))
        .collect();
    found.triggers = triggers
        .iter()
        .flat_map(|object| describe(object, &found.brokers, funcboard_cluster::now()))
        .collect();
    found.triggers.retain(|trigger| cluster.check_in_scope(trigger.function.namespace()).is_ok());
    found.triggers.sort_by(|a, b| a.function.cmp(&b.function));
    found.problems = problems;
    let list_count = kinds.len() * namespaces.len();
    found.poll_seconds = ((list_count / LISTS_A_SECOND) as i64).clamp(2, 15);
    Ok(found)
}

/// The objects of some kinds within the environment, and why some may be missing.
#[derive(Default)]
pub(super) struct Listed {
    pub objects: Vec<Value>,
    pub problems: Vec<Error>,
}

impl Listed {
    pub async fn of(cluster: &Cluster, kinds: &[&Resource], namespaces: &[String]) -> Self {
        let mut lists = Vec::new();
        for &kind in kinds {
            // A Service counts as a trigger only if it has a webhook.
            let selector = if *kind == SERVICE { marks::HOOK } else { "" };
            for namespace in namespaces {
                lists.push(async move {
                    (kind, cluster.objects().list(kind, namespace, selector).await)
                });
            }
        }
        let mut listed = Self::default();
        let mut forbidden = Vec::new();
        for (kind, list) in stream::iter(lists).buffered(PARALLEL_LISTS).collect::<Vec<_>>().await {
            match list {
                Ok(list) => {
                    let is_covered =
                        |object: &Value| cluster.check_in_scope(namespace_of(object)).is_ok();
                    listed.objects.extend(list.into_iter().flatten().filter(is_covered));
                }
                // Triggers are found even if their brokers may not be listed.
                Err(error) if error.kind == ErrorKind::Forbidden && *kind == BROKER => {}
                Err(error) if error.kind == ErrorKind::Forbidden => {
                    forbidden.push(kind.plural.as_ref())
                }
                Err(error) if listed.problems.contains(&error) => {}
                Err(error) => listed.problems.push(error),
            }
        }
        forbidden.dedup();
        if !forbidden.is_empty() {
            let message =
                format!("Some triggers may be missing: you may not list {}.", forbidden.join(", "));
            listed.problems.push(Error::new(
                ErrorKind::Forbidden,
                message,
                "Ask the cluster's administrator for that permission.",
            ));
        }
        listed
    }
}

/// The installed kinds of event source, such as KafkaSource. It is empty if the caller may not list
/// the cluster's definitions.
async fn other_sources(cluster: &Cluster) -> Vec<Resource> {
    let listed = cluster.objects().list(&DEFINITION, "", "duck.knative.dev/source=true").await;
    let definitions = listed.ok().flatten().unwrap_or_default();
    definitions.iter().filter_map(|definition| Resource::defined_by(definition, None)).collect()
}

async fn add_dns_records(cluster: &Cluster, found: &mut Triggers) {
    let domains: Vec<_> =
        found.triggers.iter_mut().filter(|trigger| trigger.kind == DOMAIN_MAPPING.kind).collect();
    if domains.is_empty() {
        return;
    }
    let public = read_first_ingress(cluster, &ingress::PUBLIC).await;
    let record = public.and_then(|(_, service)| ingress::dns_record(&service));
    let record =
        record.as_deref().unwrap_or("A or CNAME, to the external address of the cluster's ingress");
    for domain in domains {
        domain.details.push(format!("DNS record: {} {record}", domain.name));
    }
}
