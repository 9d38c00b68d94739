//! Finds an environment's metrics source: the configured one, or a Prometheus in a usual place.

use std::{sync::Arc, time::Duration};

use funcboard_api::{ErrorKind, FunctionKey, NoData, NoDataReason, Range, check_name};
use funcboard_knative::{
    metrics::{FINDING, Finding, Query, Sampling},
    object::Metadata,
};
use futures_util::future::join_all;
use serde::Deserialize;
use tokio::{sync::Mutex, time::Instant};

use super::{MetricsSetting, MetricsSource, PrometheusService, prometheus::Prometheus};
use crate::Cluster;

const USUAL_NAMESPACES: [&str; 7] = [
    "monitoring",
    "observability",
    "prometheus",
    "knative-monitoring",
    "kube-prometheus-stack",
    "istio-system",
    "default",
];
/// From kube-prometheus, the operator, the Helm charts and Istio. The first match wins.
const USUAL_NAMES: [&str; 5] =
    ["prometheus-k8s", "prometheus-operated", "prometheus-server", "prometheus", "prometheus-system-np"];
/// The Helm charts put the release's name first.
const USUAL_ENDINGS: [&str; 2] = ["-prometheus", "-prometheus-server"];
const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(30);

type Outcome = Result<Arc<dyn MetricsSource>, NoData>;

#[derive(Default)]
pub struct MetricsFinder(Mutex<Option<(Instant, Outcome)>>);

impl Cluster {
    /// The source's name, and what it holds for the namespaces of these functions, which the caller has read.
    pub async fn metrics_findings(&self, functions: Vec<FunctionKey>) -> Result<(String, Vec<Finding>), NoData> {
        let source = self.find_metrics_source().await?;
        let answer = source.ask(Query::Findings(functions), Sampling::whole(Range::Hour, crate::now())).await?;
        let holds = |finding: &Finding| answer.iter().any(|series| series.label(FINDING) == finding.word());
        let wanted = [Finding::RequestsAreCounted, Finding::PodsAreCounted, Finding::ActivatorIsScraped];
        Ok((source.name(), wanted.into_iter().filter(holds).collect()))
    }

    pub(super) async fn metrics_source(&self) -> Outcome {
        let mut last = self.metrics.0.lock().await;
        let is_configured = !matches!(self.settings.metrics, MetricsSetting::Discover);
        if let Some((at, outcome)) = &*last
            && (at.elapsed() < LOOK_AGAIN_AFTER || (is_configured && outcome.is_ok()))
        {
            return outcome.clone();
        }
        let outcome = self.find_metrics_source().await;
        // An outage is not remembered, so that its notice ends with it.
        if !outcome.as_ref().is_err_and(NoData::may_pass) {
            *last = Some((Instant::now(), outcome.clone()));
        }
        outcome
    }

    async fn find_metrics_source(&self) -> Outcome {
        let through_api_server = |service, was_found| Prometheus::service(self.connection.clone(), service, was_found);
        Ok(match &self.settings.metrics {
            MetricsSetting::Source(source) => source.clone(),
            MetricsSetting::Url(url) => Arc::new(Prometheus::url(url.clone())?),
            MetricsSetting::Service(service) => Arc::new(through_api_server(service.clone(), false)),
            MetricsSetting::Discover => Arc::new(through_api_server(self.discover_prometheus().await?, true)),
        })
    }

    async fn discover_prometheus(&self) -> Result<PrometheusService, NoData> {
        let paths = USUAL_NAMESPACES.map(|namespace| format!("/api/v1/namespaces/{namespace}/services"));
        let lists = join_all(paths.iter().map(|path| self.connection.get_json::<ServiceList>(path))).await;
        let found =
            USUAL_NAMESPACES.iter().zip(&lists).find_map(|(namespace, list)| pick(namespace, list.as_ref().ok()?));
        if let Some(service) = found {
            return Ok(service);
        }
        let errors = || lists.iter().filter_map(|list| list.as_ref().err());
        // An API server that does not answer is no evidence that there is none.
        if let Some(error) = errors().find(|error| !matches!(error.kind, ErrorKind::Forbidden | ErrorKind::NotFound)) {
            let message = format!("The search for Prometheus failed. {}", error.message);
            return Err(NoData { reason: NoDataReason::Unreachable, message, next_step: error.next_step.clone() });
        }
        let is_forbidden = errors().any(|error| error.kind == ErrorKind::Forbidden);
        let places =
            if is_forbidden { "those of the usual namespaces that you may read" } else { "the usual namespaces" };
        Err(NoData {
            reason: NoDataReason::NotConfigured,
            message: format!("No Prometheus is configured, and none was found in {places}."),
            next_step: "Set prometheus for this environment in funcboard.toml, or pass --prometheus URL.".into(),
        })
    }
}

#[derive(Deserialize)]
struct ServiceList {
    items: Vec<CoreService>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CoreService {
    metadata: Metadata,
    spec: ServiceSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ServiceSpec {
    ports: Vec<ServicePort>,
}

#[derive(Deserialize)]
struct ServicePort {
    port: u16,
}

fn pick(namespace: &str, list: &ServiceList) -> Option<PrometheusService> {
    let rank = |name: &str| {
        let by_ending = || USUAL_ENDINGS.iter().any(|ending| name.ends_with(ending)).then_some(USUAL_NAMES.len());
        USUAL_NAMES.iter().position(|usual| *usual == name).or_else(by_ending)
    };
    let candidates = list.items.iter().filter_map(|service| {
        let name = &service.metadata.name;
        let ports = &service.spec.ports;
        check_name(name).ok()?;
        let port = ports.iter().find(|each| each.port == 9090).or(ports.first())?.port;
        Some((
            rank(name)?,
            PrometheusService { namespace: namespace.to_owned(), name: name.clone(), port, path: String::new() },
        ))
    });
    candidates.min_by_key(|(rank, _)| *rank).map(|(_, service)| service)
}
