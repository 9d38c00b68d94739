//! Charts and sparklines for functions that the caller has been able to read.

mod discovery;
mod prometheus;

use std::sync::Arc;

pub(crate) use discovery::MetricsFinder;
use funcboard_api::{
    Chart, Comparison, Error, FunctionKey, MAX_SPARKLINES, Metrics, NoData, Range, Result, Sparklines,
};
use funcboard_knative::metrics::{
    self as charts, Findings, QUANTILES, Query, Samples, Sampling, Split, Usage, revisions,
};
use futures_util::future::{BoxFuture, try_join_all};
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
            Ok(source) => chart_function(&*source, key, &Vec::from_iter(measured), range, split).await,
            Err(no_data) => without_data(String::new(), range, no_data),
        })
    }

    pub async fn comparison(&self, key: &FunctionKey, range: Range) -> Result<Comparison> {
        self.read_service(key).await?;
        let compared = async { compare(&*self.metrics_source().await?, key, range).await };
        Ok(compared.await.unwrap_or_else(|no_data| Comparison { no_data: Some(no_data), ..Comparison::default() }))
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

async fn chart_function(
    source: &dyn MetricsSource,
    key: &FunctionKey,
    measured: &[String],
    range: Range,
    split: Split,
) -> Metrics {
    let sampling = Sampling::chart(range, now(), source.resolution());
    let by_revision = split == Split::ByRevision;
    let ask = |query| source.ask(query, sampling);
    let quantiles = QUANTILES.iter().filter(|(name, _)| !by_revision || *name == "p95");
    let (findings, requests, quantiles, requested, ready, cpu, memory) = tokio::join!(
        source.ask(Query::Findings(vec![key.clone()]), Sampling::whole(range, sampling.timeline.end())),
        ask(Query::Requests(key.clone(), split)),
        try_join_all(quantiles.map(|(_, quantile)| ask(Query::Latency(key.clone(), *quantile, split)))),
        ask(Query::PodsRequested(key.clone())),
        ask(Query::PodsReady(key.clone(), split)),
        ask(Query::Usage(key.clone(), measured.to_vec(), Usage::Cpu, split)),
        ask(Query::Usage(key.clone(), measured.to_vec(), Usage::Memory, split)),
    );
    let findings = match findings {
        Ok(findings) => Findings(findings),
        Err(error) => return without_data(source.name(), range, error.into()),
    };
    let failed = |error: Error| Chart::NoData(error.into());
    let split_up =
        |answer: &[Samples], scale| by_revision.then(|| revisions::grouped(answer, measured, scale)).flatten();
    let usage = |answer: Result<Vec<Samples>>| {
        answer.map_or_else(failed, |answer| {
            revisions::grouped(&answer, measured, 1.0).unwrap_or_else(revisions::no_usage)
        })
    };
    let (invocations, total) = match requests {
        Ok(classes) => {
            let (whole, total) = charts::invocations(&classes, sampling, range, &findings);
            (split_up(&classes, 1.0 / sampling.window as f64).unwrap_or(whole), total)
        }
        Err(error) => (failed(error), None),
    };
    let latency = |answers: Vec<Vec<Samples>>| {
        split_up(&answers.concat(), 1.0).unwrap_or_else(|| charts::latency(answers, total, range, &findings))
    };
    let pods = |(requested, ready): (_, Vec<Samples>)| {
        split_up(&ready, 1.0).unwrap_or_else(|| charts::pods(requested, ready, &findings))
    };
    Metrics {
        source: source.name(),
        range,
        timeline: sampling.timeline,
        invocations,
        total,
        latency: quantiles.map_or_else(failed, latency),
        pods: requested.and_then(|requested| Ok((requested, ready?))).map_or_else(failed, pods),
        cpu: usage(cpu),
        memory: usage(memory),
        by_revision,
    }
}

async fn compare(source: &dyn MetricsSource, key: &FunctionKey, range: Range) -> Result<Comparison, NoData> {
    let ask = |query| source.ask(query, Sampling::whole(range, now()));
    let (requests, latencies) = tokio::try_join!(
        ask(Query::Requests(key.clone(), Split::ByRevision)),
        try_join_all(QUANTILES.map(|(_, quantile)| ask(Query::Latency(key.clone(), quantile, Split::ByRevision)))),
    )?;
    match revisions::figures(&requests, &latencies) {
        none if none.is_empty() => Err(Findings(ask(Query::Findings(vec![key.clone()])).await?).why_no_requests(range)),
        revisions => Ok(Comparison { revisions, no_data: None }),
    }
}

async fn chart_rows(
    source: &dyn MetricsSource,
    functions: Vec<FunctionKey>,
    range: Range,
) -> Result<Sparklines, NoData> {
    let sampling = Sampling::sparkline(range, now(), source.resolution());
    let answer = source.ask(Query::RequestsOfEach(functions.clone()), sampling).await?;
    if answer.is_empty() {
        let findings = Findings(source.ask(Query::Findings(functions.clone()), Sampling::whole(range, now())).await?);
        if let Some(why) = charts::why_no_sparklines(range, &findings) {
            return Err(why);
        }
    }
    Ok(charts::sparklines(&functions, &answer, sampling))
}

fn without_data(source: String, range: Range, no_data: NoData) -> Metrics {
    let chart = Chart::NoData(no_data);
    let timeline = Sampling::whole(range, now()).timeline;
    Metrics {
        source,
        range,
        timeline,
        invocations: chart.clone(),
        total: None,
        latency: chart.clone(),
        pods: chart.clone(),
        cpu: chart.clone(),
        memory: chart,
        by_revision: false,
    }
}
