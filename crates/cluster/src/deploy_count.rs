//! Counts deploys from the Revisions that they have made.

use std::collections::HashMap;

use funcboard_api::Result;
use funcboard_knative::object::{GENERATION_LABEL, Kind, Metadata, SERVICE_LABEL};

use crate::{Cluster, connection::with_query, readable_namespaces};

/// How often the present functions have been deployed, by anyone. Knative numbers each
/// function's Revisions, so those that it has collected still count.
pub async fn count_deploys(cluster: &Cluster) -> Result<u64> {
    #[derive(serde::Deserialize)]
    struct List {
        items: Vec<Item>,
    }
    #[derive(serde::Deserialize)]
    struct Item {
        metadata: Metadata,
    }
    let mut newest = HashMap::<(String, String), u32>::new();
    for namespace in readable_namespaces(cluster).await? {
        let namespace = if namespace.is_empty() { None } else { Some(namespace.as_str()) };
        // Version 0 is answered from the API server's memory.
        let query = [("labelSelector", SERVICE_LABEL), ("resourceVersion", "0")];
        let path = with_query(&Kind::Revision.path(namespace), query);
        let List { items } = cluster.connection.get_json(&path).await?;
        for Item { metadata } in &items {
            if cluster.check_in_scope(&metadata.namespace).is_err() {
                continue;
            }
            let name = metadata.label(SERVICE_LABEL).unwrap_or_default().to_owned();
            let generation = metadata
                .label(GENERATION_LABEL)
                .and_then(|number| number.parse().ok())
                .unwrap_or(1);
            let highest = newest.entry((metadata.namespace.clone(), name)).or_default();
            *highest = u32::max(*highest, generation);
        }
    }
    Ok(newest.into_values().map(u64::from).sum())
}
