//! The figures of every function in an environment. One set of queries serves all who look at the
//! same range.

use std::{collections::HashMap, sync::Arc, time::Duration};

use funcboard_api::{EnvironmentUsage, Error, ErrorKind, FunctionKey, FunctionList, NoData, Range};
use funcboard_knative::metrics::{
    FunctionScope, NAME, NAMESPACE, Query, Sampling,
    environment::{Answers, usage},
};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{MetricsSource, find_metrics_source};
use crate::{
    Cluster,
    feed::{list_functions_with_requests, subscribe_to_list},
    now,
};

/// An answer is cached for this many times as long as its queries took, so that viewers never keep
/// a large store busy.
const LIFETIME_FACTOR: u32 = 10;
const MIN_LIFETIME_AFTER_OUTAGE: Duration = Duration::from_secs(4);
const MAX_LIFETIME_AFTER_OUTAGE: Duration = Duration::from_secs(40);

/// An answer, and the time until which it is used again. It is locked while the next one is
/// fetched.
type CacheEntry = Arc<tokio::sync::Mutex<Option<(Arc<EnvironmentUsage>, Instant)>>>;

#[derive(Default)]
pub struct UsageCache(Mutex<HashMap<Range, CacheEntry>>);

/// Reads every environment's list. With a range, each function gets its figures, and each
/// environment gets a note for the figures that are unknown.
pub async fn list_functions_with_usage(
    clusters: &[Arc<Cluster>],
    range: Option<Range>,
) -> FunctionList {
    let mut list = list_functions_with_requests(clusters).await;
    let Some(range) = range else { return list };
    let listed = clusters
        .iter()
        .zip(&mut list.environments)
        .filter(|(_, environment)| environment.state.is_whole());
    let (clusters, environments): (Vec<_>, Vec<_>) = listed.unzip();
    let usages =
        join_all(Vec::from_iter(clusters.iter().map(|cluster| cached_usage(cluster, range)))).await;
    for (environment, usage) in environments.into_iter().zip(usages) {
        for gap in usage.gaps() {
            let message = format!("Some figures are unknown: {}", gap.message);
            environment.notes.push(Error::new(ErrorKind::Upstream, message, &gap.next_step));
        }
        for function in
            list.functions.iter_mut().filter(|function| function.environment == environment.name)
        {
            let own = function.key().ok().and_then(|key| usage.functions.get(&key).copied());
            Arc::make_mut(function).usage = Some(Box::new(own.unwrap_or_default()));
        }
    }
    list
}

/// The answer holds only the functions in this cluster's list, so Kubernetes' rights apply.
pub async fn read_usage(cluster: &Arc<Cluster>, range: Range) -> EnvironmentUsage {
    let mut list = subscribe_to_list(cluster);
    let (usage, _) = tokio::join!(cached_usage(cluster, range), list.settled());
    let mut usage = Arc::unwrap_or_clone(usage);
    usage.functions.retain(|key, _| list.has_row(key));
    usage
}

/// The caller must have been able to read the function.
pub async fn read_pod_hours(cluster: &Cluster, key: &FunctionKey, range: Range) -> Option<f64> {
    let source = find_metrics_source(cluster).await.ok()?;
    let query = Query::PodHours(FunctionScope::Functions(vec![key.clone()]));
    let answer = source.ask(query, Sampling::whole(range, now())).await.ok()?;
    let series = answer.iter().find(|series| {
        series.label(NAMESPACE) == key.namespace() && series.label(NAME) == key.name()
    })?;
    series.last()
}

async fn cached_usage(cluster: &Cluster, range: Range) -> Arc<EnvironmentUsage> {
    let entry = cluster.usage.0.lock().entry(range).or_default().clone();
    let mut cached = entry.lock().await;
    if let Some((usage, expires_at)) = &*cached
        && Instant::now() < *expires_at
    {
        return usage.clone();
    }
    let source = match find_metrics_source(cluster).await {
        Ok(source) => source,
        Err(why) => return Arc::new(EnvironmentUsage::without_data(range, why)),
    };
    let began = Instant::now();
    let usage = Arc::new(ask(&*source, cluster.settings.namespaces.patterns(), range).await);
    let has_outage = usage.gaps().into_iter().any(NoData::may_pass);
    let min_lifetime = Duration::from_secs(source.resolution().unsigned_abs()) / 4;
    let lifetime_by_cost = began.elapsed() * LIFETIME_FACTOR;
    let lifetime = if has_outage {
        lifetime_by_cost.clamp(MIN_LIFETIME_AFTER_OUTAGE, MAX_LIFETIME_AFTER_OUTAGE)
    } else {
        lifetime_by_cost.max(min_lifetime)
    };
    *cached = Some((usage.clone(), Instant::now() + lifetime));
    usage
}

async fn ask(source: &dyn MetricsSource, namespaces: &[String], range: Range) -> EnvironmentUsage {
    let sampling = Sampling::whole(range, now());
    let (requests, latencies, pod_hours) = tokio::join!(
        source.ask(Query::Requests(FunctionScope::Namespaces(namespaces.to_vec())), sampling),
        source.ask(Query::Latencies(namespaces.to_vec()), sampling),
        source.ask(Query::PodHours(FunctionScope::Namespaces(namespaces.to_vec())), sampling),
    );
    usage(range, sampling, Answers { requests, latencies, pod_hours })
}
