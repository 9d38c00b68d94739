//! Charts and sparklines for functions that the caller has been able to read.

mod discovery;
mod prometheus;

use std::sync::Arc;

pub(crate) use discovery::MetricsFinder;
use funcboard_api::{Chart, Error, FunctionKey, MAX_SPARKLINES, Metrics, NoData, Range, Result, Sparklines};
use funcboard_knative::metrics::{self as charts, Findings, QUANTILES, Query, Samples, Sampling};
use futures_util::future::{BoxFuture, join_all};
pub use prometheus::{PrometheusService, PrometheusUrl, Token};

use crate::{Cluster, now};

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
    pub async fn metrics(&self, key: &FunctionKey, range: Range) -> Result<Metrics> {
        // Kubernetes' rights do not reach Prometheus, so they are applied here.
        self.read_service(key).await?;
        Ok(match self.metrics_source().await {
            Ok(source) => chart_function(&*source, key, range).await,
            Err(no_data) => without_data(String::new(), range, no_data),
        })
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

async fn chart_function(source: &dyn MetricsSource, key: &FunctionKey, range: Range) -> Metrics {
    let sampling = Sampling::chart(range, now(), source.resolution());
    let ask = |query| source.ask(query, sampling);
    let (findings, requests, quantiles, requested, ready) = tokio::join!(
        source.ask(Query::Findings(vec![key.clone()]), Sampling::whole(range, sampling.timeline.end())),
        ask(Query::Requests(key.clone())),
        join_all(QUANTILES.map(|(_, quantile)| ask(Query::Latency(key.clone(), quantile)))),
        ask(Query::PodsRequested(key.clone())),
        ask(Query::PodsReady(key.clone())),
    );
    let findings = match findings {
        Ok(findings) => Findings(findings),
        Err(error) => return without_data(source.name(), range, error.into()),
    };
    let failed = |error: Error| Chart::NoData(error.into());
    let (invocations, total) = match requests {
        Ok(classes) => charts::invocations(&classes, sampling, range, &findings),
        Err(error) => (failed(error), None),
    };
    let quantiles: Result<Vec<_>> = quantiles.into_iter().collect();
    Metrics {
        source: source.name(),
        range,
        timeline: sampling.timeline,
        invocations,
        total,
        latency: quantiles.map_or_else(failed, |answers| charts::latency(answers, range, &findings)),
        pods: requested.and_then(|requested| Ok(charts::pods(requested, ready?, &findings))).unwrap_or_else(failed),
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
        charts::why_no_sparklines(range, &findings).map_or(Ok(()), Err)?;
    }
    Ok(charts::sparklines(&functions, &answer, sampling))
}

fn without_data(source: String, range: Range, no_data: NoData) -> Metrics {
    let chart = Chart::NoData(no_data);
    let timeline = Sampling::whole(range, now()).timeline;
    Metrics { source, range, timeline, invocations: chart.clone(), total: None, latency: chart.clone(), pods: chart }
}
