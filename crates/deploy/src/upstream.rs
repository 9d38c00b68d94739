//! The environment that a promotion reads, and which of its functions are fit to be promoted.

use std::sync::Arc;

use funcboard_api::{Error, ErrorKind, Function, Result, Status};
use funcboard_cluster::Cluster;
use funcboard_knative::edit::Document;
use funcboard_kubernetes::resource::REVISION;
use serde_json::Value;

/// The environment that a promotion takes its functions from.
#[derive(Clone)]
pub struct Upstream {
    pub name: String,
    pub cluster: Arc<Cluster>,
    pub namespace: String,
    /// The names of the functions that the file gives that environment.
    pub defined: Vec<String>,
}

impl Upstream {
    /// Gives a function's Service, and the name and the object of the revision that serves it.
    /// Fails if the function is not fit to be promoted.
    pub(crate) async fn read_serving(&self, row: &Function) -> Result<(Document, String, Value)> {
        if let Some(why) = why_unfit(row) {
            return Err(self.refusal(&row.name, &why));
        }
        let service = self.cluster.service(&row.key()?).await?;
        let serving = match service.serving_revision() {
            Some(serving) if service.generation() == Some(row.generation) => serving,
            _ => return Err(self.refusal(&row.name, "it has changed just now.")),
        };
        match self.cluster.objects().get(&REVISION, &self.namespace, &serving).await? {
            Some(revision) => Ok((service, serving, revision)),
            None => Err(self.refusal(&row.name, &format!("its revision {serving} has gone."))),
        }
    }

    pub(crate) fn refusal(&self, function: &str, why: &str) -> Error {
        Error::new(
            ErrorKind::Conflict,
            format!("{function} cannot be promoted from {}: {why}", self.name),
            "Mend it there, or name the other functions.",
        )
    }
}

fn why_unfit(row: &Function) -> Option<String> {
    if !matches!(row.status, Status::Ready | Status::Idle) || row.rolling_out {
        return Some(format!("it is {}. {}", row.status_word(), row.cause));
    }
    if row.rollout.is_some_and(|rollout| rollout.phase.is_open()) {
        return Some("its rollout has not ended.".into());
    }
    if row.serving.len() > 1 {
        return Some("its traffic is split between revisions.".into());
    }
    None
}
