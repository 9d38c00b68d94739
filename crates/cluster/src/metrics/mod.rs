//! Charts and sparklines for functions that the caller has been able to read, and recent requests for verdicts.

mod deliveries;
mod discovery;
mod function;
mod prometheus;

use std::{collections::HashMap, sync::Arc};

pub(crate) use discovery::MetricsFinder;
use funcboard_api::{
    Comparison, Error, ErrorKind, FunctionKey, MAX_SPARKLINES, Metrics, NoData, Range, Result, Sparklines,
};
use funcboard_knative::{
    metrics::{self as charts, Finding, Findings, Query, RECENT_SECONDS, Samples, Sampling, Split, recent},
    requests::RevisionRequests,
};
use function::{FunctionQueries, without_data};
use futures_util::future::BoxFuture;
pub use prometheus::{PrometheusService, PrometheusUrl, Token};

use crate::{Cluster, now};

/// Their names go into the queries for CPU and memory.
const MAX_MEASURED_REVISIONS: usize = 40;

/// Something that can answer the catalogue of queries.
pub trait MetricsSource: Send + Sync {
    /// Where the figures come from, for the page.
    fn name(&self) -> String;
    /// The shortest window that always holds a sample, in seconds.
    fn resolution(&self) -> i64;
    fn ask(&self, query: Query, sampling: Sampling) -> BoxFuture<'_, Result<Vec<Samples>>>;
}

#[derive(Clone, Default)]
pub enum MetricsSetting {
    /// Look for a Prometheus in the usual places.
    #[default]
    Discover,
    Url(PrometheusUrl),
    Service(PrometheusService),
    Source(Arc<dyn MetricsSource>),
}

impl Cluster {
    pub async fn metrics(&self, key: &FunctionKey, range: Range, split: Split) -> Result<Metrics> {
        // Kubernetes' rights do not reach Prometheus, so they are applied here.
        let (service, revisions) = tokio::join!(self.read_service(key), self.read_revisions(key));
        let service = service?;
        let mut revisions = revisions.unwrap_or_default();
        revisions.sort_by_key(|revision| std::cmp::Reverse(revision.generation()));
        let newest = revisions.iter().take(MAX_MEASURED_REVISIONS).map(|revision| revision.metadata.name.as_str());
        let measured: std::collections::BTreeSet<_> =
            newest.chain(service.routed_revisions()).map(str::to_owned).collect();
        Ok(match self.metrics_source().await {
            Ok(source) => {
                FunctionQueries { source: &*source, key, range, now: now() }
                    .metrics(&Vec::from_iter(measured), split)
                    .await
            }
            Err(no_data) => without_data(String::new(), range, now(), no_data),
        })
    }

    pub async fn comparison(&self, key: &FunctionKey, range: Range) -> Result<Comparison> {
        self.read_service(key).await?;
        let compared = async {
            let source = self.metrics_source().await?;
            FunctionQueries { source: &*source, key, range, now: now() }.comparison().await
        };
        Ok(compared.await.unwrap_or_else(|no_data| Comparison { no_data: Some(no_data), ..Comparison::default() }))
    }

    /// The last five minutes of the environment's functions, from one query. Only functions that had a 5xx are
    /// returned, each with all of its revisions that had requests. The caller applies Kubernetes' rights.
    pub async fn recent_requests(&self) -> Result<HashMap<FunctionKey, Vec<RevisionRequests>>> {
        let source = self.metrics_source().await.map_err(|why| {
            let kind = if why.may_pass() { ErrorKind::Unreachable } else { ErrorKind::NotFound };
            Error::new(kind, why.message, why.next_step)
        })?;
        let namespaces = &self.settings.namespaces;
        let sampling = Sampling::last(RECENT_SECONDS, now());
        let answer = source.ask(Query::RecentRequests(namespaces.patterns().to_vec()), sampling).await?;
        let mut functions = recent::failing_functions(&answer, sampling);
        functions.retain(|key, _| namespaces.contains(key.namespace()));
        if functions.is_empty() && !Findings(answer).has(Finding::KnativeIsMeasured) {
            let message = format!("{} answers, but gets no metrics from Knative.", source.name());
            return Err(Error::new(ErrorKind::NotFound, message, charts::SWITCH_METRICS_ON));
        }
        Ok(functions)
    }

    pub async fn sparklines(self: &Arc<Self>, functions: &[FunctionKey], range: Range) -> Result<Sparklines> {
        if functions.len() > MAX_SPARKLINES {
            return Err(Error::invalid(
                format!("More than {MAX_SPARKLINES} functions were named."),
                "Ask for fewer at a time.",
            ));
        }
        let mut list = self.subscribe_to_list();
        if !functions.iter().all(|key| list.has_row(key)) {
            list.settled().await;
        }
        let readable: Vec<_> = functions.iter().filter(|key| list.has_row(key)).cloned().collect();
        if readable.is_empty() {
            return Ok(Sparklines::default());
        }
        let drawn = async { chart_rows(&*self.metrics_source().await?, readable, range).await };
        Ok(drawn.await.unwrap_or_else(|no_data| Sparklines { no_data: Some(no_data), ..Sparklines::default() }))
    }
}

async fn chart_rows(
    source: &dyn MetricsSource,
    functions: Vec<FunctionKey>,
    range: Range,
) -> Result<Sparklines, NoData> {
    let sampling = Sampling::sparkline(range, now(), source.resolution());
    let answer = source.ask(Query::Requests(functions.clone()), sampling).await?;
    if answer.is_empty() {
        let findings = Findings(source.ask(Query::Findings(functions.clone()), Sampling::whole(range, now())).await?);
        if let Some(why) = charts::why_no_sparklines(range, &findings) {
            return Err(why);
        }
    }
    Ok(charts::sparklines(&functions, &answer, sampling))
}
