//! What the triggers of a function or an environment have delivered.
//!
//! Kubernetes' rights do not reach Prometheus, so only the triggers that the caller can list are
//! reported on.

use funcboard_api::{Deliveries, Range, Result};
use funcboard_cluster::{Cluster, metrics::read_deliveries, readable_namespaces};
use funcboard_knative::trigger::describe;
use funcboard_kubernetes::resource::{BROKER, PING_SOURCE, TRIGGER};
use serde_json::Value;

use super::find::Listed;
use crate::Function;

impl Function {
    /// Gives the deliveries of the function's own triggers, and of those whose dead letter it is.
    pub async fn deliveries(&self, range: Range) -> Result<Deliveries> {
        self.service().await?;
        let (mut triggers, brokers) =
            triggers_and_brokers(&self.cluster, &[self.key.namespace().to_owned()]).await;
        triggers
            .retain(|object| describe(object, &[], 0).iter().any(|row| row.function == self.key));
        Ok(read_deliveries(&self.cluster, &triggers, &brokers, range).await)
    }
}

pub async fn deliveries_of_environment(cluster: &Cluster, range: Range) -> Result<Deliveries> {
    let (triggers, brokers) =
        triggers_and_brokers(cluster, &readable_namespaces(cluster).await?).await;
    Ok(read_deliveries(cluster, &triggers, &brokers, range).await)
}

/// Gives the PingSources and Triggers first, and the brokers second. A kind that cannot be listed
/// is left out, since the list of triggers reports that.
async fn triggers_and_brokers(
    cluster: &Cluster,
    namespaces: &[String],
) -> (Vec<Value>, Vec<Value>) {
    let listed = Listed::of(cluster, &[&PING_SOURCE, &TRIGGER, &BROKER], namespaces).await;
    listed.objects.into_iter().partition(|object| !BROKER.is_kind_of(object))
}
