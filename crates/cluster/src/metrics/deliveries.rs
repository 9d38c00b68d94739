//! What triggers have delivered.

use std::collections::BTreeSet;

use funcboard_api::{Deliveries, NoData, Range};
use funcboard_knative::{
    metrics::{Query, Sampling, eventing::LAST_RUN_SECONDS},
    trigger::deliveries::{Answers, unknown},
};
use funcboard_kubernetes::json::namespace_of;
use serde_json::Value;

use super::find_metrics_source;
use crate::{Cluster, now};

/// `triggers` are the PingSources and Triggers that the caller has been able to read. Only they
/// are reported on.
pub async fn read_deliveries(
    cluster: &Cluster,
    triggers: &[Value],
    brokers: &[Value],
    range: Range,
) -> Deliveries {
    if triggers.is_empty() {
        return Deliveries { range, ..Deliveries::default() };
    }
    count_deliveries(cluster, triggers, brokers, range).await.unwrap_or_else(|no_data| Deliveries {
        range,
        source: String::new(),
        triggers: triggers.iter().map(unknown).collect(),
        no_data: Some(no_data),
    })
}

async fn count_deliveries(
    cluster: &Cluster,
    triggers: &[Value],
    brokers: &[Value],
    range: Range,
) -> Result<Deliveries, NoData> {
    let source = find_metrics_source(cluster).await?;
    let namespaces: BTreeSet<_> =
        triggers.iter().map(|trigger| namespace_of(trigger).to_owned()).collect();
    let namespaces = Vec::from_iter(namespaces);
    // With several windows, a restart of one of Eventing's pods loses at most one of them.
    let sampling = Sampling::sparkline(range, now(), source.resolution());
    let last_runs = async {
        if triggers.iter().all(|trigger| trigger["kind"] != "PingSource") {
            return Ok(Vec::new());
        }
        source
            .ask(Query::LastRuns(namespaces.clone()), Sampling::last(LAST_RUN_SECONDS, now()))
            .await
    };
    let (counts, last_runs) =
        tokio::try_join!(source.ask(Query::Deliveries(namespaces.clone()), sampling), last_runs)?;
    let answers = Answers::new(&counts, sampling, &last_runs);
    let (figures, reasons): (Vec<_>, Vec<_>) =
        triggers.iter().map(|trigger| answers.of(trigger, brokers)).unzip();
    Ok(Deliveries {
        range,
        source: source.name(),
        triggers: figures,
        no_data: reasons.into_iter().flatten().next(),
    })
}
