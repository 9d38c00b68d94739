//! Charts and sparklines for functions that the caller has been able to read, and recent requests
//! for verdicts.

mod deliveries;
mod environment;
mod function;
mod prometheus;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

pub use deliveries::read_deliveries;
pub(crate) use environment::UsageCache;
pub use environment::{list_functions_with_usage, read_pod_hours, read_usage};
use funcboard_api::{
    Comparison, Error, ErrorKind, FunctionKey, MAX_SPARKLINES, Metrics, NoData, Range, Result,
    Span, Sparklines,
};
use funcboard_knative::{
    metrics::{
        self as charts, Finding, Findings, FunctionScope, Query, RECENT_SECONDS, Samples, Sampling,
        Split, recent,
    },
    requests::RevisionRequests,
};
use function::{FunctionQueries, Revisions, without_data};
use futures_util::future::BoxFuture;
pub(crate) use prometheus::PROMETHEUS;
use prometheus::Prometheus;

use crate::{
    Cluster,
    feed::subscribe_to_list,
    now,
    reads::{read_revisions, read_service},
    store::StoreSetting,
};

/// Past this many functions with errors, it is cheaper to read all than to name them.
const MAX_NAMED_FUNCTIONS: usize = 20;
/// The revisions' names go into the queries for CPU and memory, so their number is limited.
const MAX_MEASURED_REVISIONS: usize = 40;

/// Something that can answer the catalogue of queries.
pub trait MetricsSource: Send + Sync {
    /// Where the figures come from, for the page.
    fn name(&self) -> String;
    /// The shortest window that always holds a sample, in seconds.
    fn resolution(&self) -> i64;
    fn ask(&self, query: Query, sampling: Sampling) -> BoxFuture<'_, Result<Vec<Samples>>>;
}

pub type MetricsSetting = StoreSetting<dyn MetricsSource>;

/// What a source holds for some namespaces.
pub struct Survey {
    pub source: String,
    pub findings: Vec<Finding>,
    /// A series for each cluster that has these namespaces, with the labels that tell it from the
    /// others.
    pub clusters: Vec<Samples>,
}

pub(crate) async fn find_metrics_source(
    cluster: &Cluster,
) -> Result<Arc<dyn MetricsSource>, NoData> {
    cluster
        .metrics
        .find(&cluster.settings.metrics, &PROMETHEUS, &cluster.connection, |store| {
            Arc::new(Prometheus(store))
        })
        .await
}

/// Surveys the namespaces of these functions, which the caller has been able to read. It looks
/// for the source afresh.
pub async fn survey_metrics(
    cluster: &Cluster,
    functions: Vec<FunctionKey>,
) -> Result<Survey, NoData> {
    cluster.metrics.forget().await;
    let source = find_metrics_source(cluster).await?;
    let sampling = Sampling::whole(Range::Hour, now());
    let (found, clusters) = tokio::try_join!(
        source.ask(Query::Neighbours(functions.clone(), Finding::OF_SCRAPING.into()), sampling),
        source.ask(Query::Clusters(functions), sampling),
    )?;
    let found = Findings(found);
    let findings = Finding::OF_SCRAPING.into_iter().filter(|finding| found.has(*finding)).collect();
    Ok(Survey { source: source.name(), findings, clusters })
}

pub async fn read_metrics(
    cluster: &Cluster,
    key: &FunctionKey,
    span: Span,
    split: Split,
) -> Result<Metrics> {
    let now = now();
    if span.window(now).from >= now {
        return Err(Error::invalid(
            "The window has not begun yet.",
            "Choose one that begins in the past.",
        ));
    }
    // Kubernetes' rights do not reach Prometheus, so they are applied here.
    let (service, revisions) =
        tokio::join!(read_service(cluster, key), read_revisions(cluster, key));
    let service = service?;
    let mut revisions = revisions.unwrap_or_default();
    revisions.sort_by_key(|revision| std::cmp::Reverse(revision.generation()));
    let newest = revisions
        .iter()
        .take(MAX_MEASURED_REVISIONS)
        .map(|revision| revision.metadata.name.as_str());
    let measured: BTreeSet<_> =
        newest.chain(service.routed_revisions()).map(str::to_owned).collect();
    let serving =
        revisions.iter().rev().max_by_key(|revision| service.share_of(&revision.metadata.name));
    let revisions = Revisions { measured: Vec::from_iter(measured), all: &revisions, serving };
    Ok(match find_metrics_source(cluster).await {
        Ok(source) => {
            FunctionQueries { source: &*source, key, span, now }.metrics(&revisions, split).await
        }
        Err(no_data) => without_data(String::new(), span, now, no_data),
    })
}

pub async fn read_comparison(
    cluster: &Cluster,
    key: &FunctionKey,
    span: Span,
) -> Result<Comparison> {
    // Kubernetes' rights do not reach Prometheus, so they are applied here.
    read_service(cluster, key).await?;
    let compared = async {
        let source = find_metrics_source(cluster).await?;
        FunctionQueries { source: &*source, key, span, now: now() }.comparison().await
    };
    Ok(compared
        .await
        .unwrap_or_else(|no_data| Comparison { no_data: Some(no_data), ..Comparison::default() }))
}

/// Reads the requests of the last five minutes. Only the functions that had a 5xx are returned,
/// each with all of its revisions that had requests. The caller applies Kubernetes' rights.
pub async fn read_recent_requests(
    cluster: &Cluster,
) -> Result<HashMap<FunctionKey, Vec<RevisionRequests>>> {
    let source = find_metrics_source(cluster).await.map_err(|why| {
        let kind = if why.may_pass() { ErrorKind::Unreachable } else { ErrorKind::NotFound };
        Error::new(kind, why.message, why.next_step)
    })?;
    let namespaces = &cluster.settings.namespaces;
    let sampling = Sampling::last(RECENT_SECONDS, now());
    let answer = source.ask(Query::Erring(namespaces.patterns().to_vec()), sampling).await?;
    let mut erring = recent::erring_functions(&answer);
    erring.retain(|key| namespaces.contains(key.namespace()));
    if erring.is_empty() {
        if Findings(answer).has(Finding::KnativeIsMeasured) {
            return Ok(HashMap::new());
        }
        let message = format!("{} answers, but gets no metrics from Knative.", source.name());
        return Err(Error::new(ErrorKind::NotFound, message, charts::SWITCH_METRICS_ON));
    }
    let scope = if erring.len() <= MAX_NAMED_FUNCTIONS {
        FunctionScope::Functions(erring)
    } else {
        FunctionScope::Namespaces(namespaces.patterns().to_vec())
    };
    let requests = source.ask(Query::RecentRequests(scope), sampling).await?;
    let mut functions = recent::failing_functions(&requests, sampling);
    functions.retain(|key, _| namespaces.contains(key.namespace()));
    Ok(functions)
}

pub async fn read_sparklines(
    cluster: &Arc<Cluster>,
    functions: &[FunctionKey],
    range: Range,
) -> Result<Sparklines> {
    if functions.len() > MAX_SPARKLINES {
        return Err(Error::invalid(
            format!("More than {MAX_SPARKLINES} functions were named."),
            "Ask for fewer at a time.",
        ));
    }
    let mut list = subscribe_to_list(cluster);
    if !functions.iter().all(|key| list.has_row(key)) {
        list.settled().await;
    }
    let readable: Vec<_> = functions.iter().filter(|key| list.has_row(key)).cloned().collect();
    if readable.is_empty() {
        return Ok(Sparklines::default());
    }
    let drawn =
        async { query_sparklines(&*find_metrics_source(cluster).await?, readable, range).await };
    Ok(drawn
        .await
        .unwrap_or_else(|no_data| Sparklines { no_data: Some(no_data), ..Sparklines::default() }))
}

async fn query_sparklines(
    source: &dyn MetricsSource,
    functions: Vec<FunctionKey>,
    range: Range,
) -> Result<Sparklines, NoData> {
    let sampling = Sampling::sparkline(range, now(), source.resolution());
    let answer =
        source.ask(Query::Requests(FunctionScope::Functions(functions.clone())), sampling).await?;
    if answer.is_empty() {
        let neighbours = Query::Neighbours(functions.clone(), Finding::OF_SCRAPING.into());
        let findings = Findings(source.ask(neighbours, Sampling::whole(range, now())).await?);
        if let Some(why) = charts::why_no_sparklines(range, &findings) {
            return Err(why);
        }
    }
    Ok(charts::sparklines(&functions, &answer, sampling))
}

/// The function's own series settle most findings. The series of its neighbours are many, so they
/// are read only for the remaining findings.
pub(crate) async fn findings(
    source: &dyn MetricsSource,
    key: &FunctionKey,
    sampling: Sampling,
) -> Result<Findings> {
    let mut findings = Findings(source.ask(Query::Findings(key.clone()), sampling).await?);
    let mut unsettled = Vec::from(Finding::OF_SCRAPING);
    unsettled.retain(|finding| !findings.has(*finding));
    // The autoscaler's series explain only the lack of a function's own.
    if findings.has(Finding::RequestsAreCounted) {
        unsettled.retain(|finding| *finding != Finding::PodsAreCounted);
    }
    if !unsettled.is_empty() {
        let neighbours = Query::Neighbours(vec![key.clone()], unsettled);
        findings.0.extend(source.ask(neighbours, sampling).await?);
    }
    Ok(findings)
}
