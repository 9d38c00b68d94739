//! A function's logs: live from its pods, and their past from a store.

mod error_groups;
mod errors;
mod follow;
mod history;
pub mod link;
mod loki;
mod pod;
mod store;

use std::sync::Arc;

pub use errors::read_error_groups;
pub use follow::{LogSubscription, subscribe_to_logs};
use funcboard_api::{
    Detail, Error, ErrorKind, FunctionKey, LogBatch, LogLine, LogSelection, Pod, PodState, Result,
};
use futures_util::{FutureExt, StreamExt, stream};
pub use history::{History, MAX_PAGE_LINES, open_log_history};
#[cfg(test)]
pub(crate) use loki::LOKI;
pub use pod::{LogOptions, RawLine, open_pod_log};
pub use store::{LogStore, LogsSetting, Stored};

use crate::{Cluster, feed::read_detail};

/// The pods that the selection covers, each with the name of the container to read.
fn selected_containers<'a>(
    detail: &'a Detail,
    selection: &LogSelection,
) -> Vec<(&'a Pod, &'a str)> {
    let mut selected = Vec::new();
    for revision in &detail.revisions {
        if selection.revision.as_ref().is_some_and(|name| *name != revision.name) {
            continue;
        }
        for pod in &revision.pods {
            let has_previous_run = pod.restarts > 0 || pod.state == PodState::Failing;
            if selection.previous && !has_previous_run {
                continue;
            }
            let container = match &selection.container {
                Some(wanted) => pod.containers.iter().find(|name| *name == wanted),
                None => pod.containers.first(),
            };
            if let Some(container) = container {
                selected.push((pod, container.as_str()));
            }
        }
    }
    selected
}

fn log_line(pod: &str, RawLine { at, text }: RawLine) -> LogLine {
    LogLine { at: (at / 1_000) as i64, pod: pod.to_owned(), text }
}

/// Whether the error only means that the container has not started yet, or that the pod has just
/// gone.
fn is_transient(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Invalid | ErrorKind::NotFound)
}

/// Reads what the current pods have logged, oldest first.
pub async fn read_logs(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    selection: &LogSelection,
    tail: u32,
) -> Result<LogBatch> {
    let detail = read_detail(cluster, key).await?;
    if let Some(problem) = &detail.pods_problem {
        return Err(problem.clone());
    }
    let mut batch = LogBatch::default();
    let mut reads = Vec::new();
    for (pod, container) in selected_containers(&detail, selection) {
        let options = LogOptions {
            container,
            is_previous: selection.previous,
            tail: Some(tail),
            ..LogOptions::default()
        };
        reads.push(read_whole_log(cluster, key.namespace(), &pod.name, options).boxed());
    }
    for read in stream::iter(reads).buffer_unordered(8).collect::<Vec<_>>().boxed().await {
        batch.pods += 1;
        match read {
            Ok(lines) => batch.lines.extend(lines),
            Err(error) if is_transient(&error) => {}
            Err(error) => return Err(error),
        }
    }
    batch.lines.sort_by_key(|line| line.at);
    Ok(batch)
}

async fn read_whole_log(
    cluster: &Cluster,
    namespace: &str,
    pod: &str,
    options: LogOptions<'_>,
) -> Result<Vec<LogLine>> {
    let lines = open_pod_log(cluster, namespace, pod, options).await?;
    Ok(lines.map(|raw| log_line(pod, raw)).collect().await)
}
