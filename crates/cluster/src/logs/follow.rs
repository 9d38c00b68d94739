//! Follows the logs of a function's pods as those come and go, holding a bounded amount for a slow
//! reader.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use funcboard_api::{
    Error, ErrorKind, FunctionKey, LogBatch, LogLine, LogSelection, Result, SyncState,
};
use futures_util::StreamExt;
use parking_lot::Mutex;
use tokio::{task::JoinSet, time::sleep};
use tokio_util::task::AbortOnDropHandle;

use super::{LogOptions, is_transient, log_line, open_pod_log, selected_containers};
use crate::{
    Cluster,
    feed::{FunctionSubscription, FunctionView, subscribe_to_function},
};

const BATCH_INTERVAL: Duration = Duration::from_millis(200);
const REATTACH_AFTER: Duration = Duration::from_secs(1);
/// This much is kept for a slow reader. Beyond it the oldest lines are dropped, and counted.
const MAX_BUFFERED_LINES: usize = 5_000;
const MAX_BUFFERED_BYTES: usize = 2 * 1024 * 1024;
/// Each pod that is followed costs a connection.
const MAX_PODS: usize = 50;
const TAIL_LINES: u32 = 1_000;

#[derive(Default)]
struct Buffer {
    lines: VecDeque<LogLine>,
    bytes: usize,
    dropped: u64,
    /// The number of selected pods. It is `None` until the pods are known.
    pods: Option<usize>,
    /// A problem with the function, or with finding its pods.
    pods_problem: Option<Error>,
    /// A problem with the log that was last opened.
    reading_problem: Option<Error>,
}

impl Buffer {
    fn push(&mut self, line: LogLine) {
        self.bytes += line.text.len();
        self.lines.push_back(line);
        while (self.lines.len() > MAX_BUFFERED_LINES || self.bytes > MAX_BUFFERED_BYTES)
            && let Some(oldest) = self.lines.pop_front()
        {
            self.bytes -= oldest.text.len();
            self.dropped += 1;
        }
    }
}

pub struct LogSubscription {
    buffer: Arc<Mutex<Buffer>>,
    /// The number of pods and the problem, as of the last batch.
    last_status: Option<(usize, Option<Error>)>,
    _task: AbortOnDropHandle<()>,
}

impl LogSubscription {
    /// Returns a batch when there are lines, or when the pods or the problem have changed.
    pub async fn next(&mut self) -> LogBatch {
        loop {
            sleep(BATCH_INTERVAL).await;
            let mut buffer = self.buffer.lock();
            let Some(pods) = buffer.pods else { continue };
            let problem = buffer.pods_problem.clone().or(buffer.reading_problem.clone());
            let status = Some((pods, problem.clone()));
            if status == self.last_status && buffer.lines.is_empty() {
                continue;
            }
            self.last_status = status;
            let mut lines = Vec::from(std::mem::take(&mut buffer.lines));
            lines.sort_by_key(|line| line.at);
            buffer.bytes = 0;
            let dropped = std::mem::take(&mut buffer.dropped);
            return LogBatch { lines, dropped, pods, problem };
        }
    }
}

pub fn subscribe_to_logs(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    selection: LogSelection,
) -> Result<LogSubscription> {
    let buffer = Arc::<Mutex<Buffer>>::default();
    let follower =
        Follower { cluster: cluster.clone(), key: key.clone(), selection, buffer: buffer.clone() };
    let task = tokio::spawn(follower.run(subscribe_to_function(cluster, key)?));
    Ok(LogSubscription { buffer, last_status: None, _task: AbortOnDropHandle::new(task) })
}

/// Where the next reading of a pod's log begins.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// Only the last lines are read, because the pod ran before anyone followed it.
    Tail,
    /// The lines after this time are read. It is in nanoseconds since the epoch.
    After(i128),
}

#[derive(Clone, Copy, PartialEq)]
enum ReaderState {
    /// No task reads the pod's log, and the next one will begin here.
    Idle(Start),
    Reading,
}

#[derive(Clone)]
struct Follower {
    cluster: Arc<Cluster>,
    key: FunctionKey,
    selection: LogSelection,
    buffer: Arc<Mutex<Buffer>>,
}

impl Follower {
    async fn run(self, mut function: FunctionSubscription) {
        let mut states: HashMap<String, ReaderState> = HashMap::new();
        let mut start_for_new_pods = Start::Tail;
        let mut readers = JoinSet::new();
        let mut view = function.next().await;
        loop {
            let detail = view.detail.clone().unwrap_or_default();
            let pods = selected_containers(&detail, &self.selection);
            states.retain(|name, state| {
                *state == ReaderState::Reading || pods.iter().any(|(pod, _)| pod.name == *name)
            });
            for (index, (pod, container)) in pods.iter().enumerate() {
                let state =
                    states.entry(pod.name.clone()).or_insert(ReaderState::Idle(start_for_new_pods));
                if index < MAX_PODS
                    && let ReaderState::Idle(start) = *state
                {
                    *state = ReaderState::Reading;
                    let container = (*container).to_owned();
                    readers.spawn(self.clone().read(pod.name.clone(), container, start));
                }
            }
            if view.environment.state == SyncState::Live && detail.pods_problem.is_none() {
                // Later pods are read from their beginning, because a tail would lose lines without
                // counting them as dropped.
                start_for_new_pods = Start::After(0);
            }
            if view.environment.state != SyncState::Syncing {
                let problem = self.pods_problem(&view, pods.len());
                let mut buffer = self.buffer.lock();
                buffer.pods_problem = problem;
                buffer.pods = Some(pods.len());
            }
            tokio::select! {
                next = function.next() => view = next,
                Some(Ok((pod, start))) = readers.join_next() => {
                    states.insert(pod, ReaderState::Idle(start));
                }
            }
        }
    }

    /// Why some or all of the function's pods cannot be followed.
    fn pods_problem(&self, view: &FunctionView, pod_count: usize) -> Option<Error> {
        if let Some(problem) = &view.environment.problem {
            return Some(problem.clone());
        }
        let Some(detail) = &view.detail else {
            return Some(self.cluster.no_such_function(&self.key));
        };
        if let Some(problem) = &detail.pods_problem {
            return Some(problem.clone());
        }
        if pod_count > MAX_PODS {
            let message = format!("Only {MAX_PODS} of {pod_count} pods are followed.");
            return Some(Error::new(ErrorKind::TooLarge, message, "Choose a revision."));
        }
        None
    }

    /// Reads until the log ends, which it does at each restart, and returns where to go on. It
    /// keeps reading after the pod has left the function's view, so that no last line is lost.
    async fn read(self, pod: String, container: String, start: Start) -> (String, Start) {
        let is_previous = self.selection.previous;
        let (tail, after) = match start {
            Start::Tail => (Some(self.selection.tail.unwrap_or(TAIL_LINES).min(TAIL_LINES)), 0),
            Start::After(time) => (None, time),
        };
        let mut last = after;
        let options = LogOptions {
            container: &container,
            follows: !is_previous,
            is_previous,
            tail,
            since: if after > 0 { Some(after) } else { None },
        };
        let opened = open_pod_log(&self.cluster, self.key.namespace(), &pod, options).await;
        self.buffer.lock().reading_problem = match &opened {
            Err(error) if !is_transient(error) => Some(error.clone()),
            _ => None,
        };
        let (pause, next) = match opened {
            Ok(mut lines) => {
                while let Some(raw) = lines.next().await {
                    if raw.at > after {
                        last = last.max(raw.at);
                        self.buffer.lock().push(log_line(&pod, raw));
                    }
                }
                (REATTACH_AFTER, Start::After(last))
            }
            Err(error) if is_transient(&error) => (REATTACH_AFTER / 4, Start::After(last)),
            Err(_) => (REATTACH_AFTER * 5, start),
        };
        sleep(pause).await;
        (pod, next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_buffer_counts_the_oldest_lines_as_dropped() {
        for (size, kept) in [(1, MAX_BUFFERED_LINES), (8_192, MAX_BUFFERED_BYTES / 8_192)] {
            let mut buffer = Buffer::default();
            for at in 0..6_000 {
                buffer.push(LogLine { at, pod: String::new(), text: "a".repeat(size) });
            }
            assert_eq!(
                (buffer.lines.len(), buffer.dropped as usize, buffer.lines.back().unwrap().at),
                (kept, 6_000 - kept, 5_999)
            );
        }
    }
}
