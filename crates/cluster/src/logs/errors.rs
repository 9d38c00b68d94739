//! Reads a function's errors from its history and from its pods, and groups them.

use std::sync::Arc;

use funcboard_api::{
    ErrorGroup, ErrorGroups, FunctionKey, LogLine, LogSelection, MICROSECONDS, NoData, ParsedLine,
    Result, Window, fold_lines, join_history,
};
use funcboard_knative::logs::Interest;

use super::{History, MAX_PAGE_LINES, open_log_history, read_logs};
use crate::{
    Cluster,
    logs::error_groups::{group_errors, mark_new},
};

const MAX_PAGES: usize = 4;
const MAX_GROUPS: usize = 20;
const POD_LINES: u32 = 1_000;
/// How far before a revision was made an error is looked for, to tell whether it is new.
const LOOK_BACK_SECONDS: i64 = 86_400;
const MAX_COMPARED_REVISIONS: usize = 3;

#[derive(Default)]
struct ErrorLines {
    lines: Vec<Arc<ParsedLine>>,
    /// The time from which they were read, if there were more before it.
    cut_at: Option<i64>,
    no_data: Option<NoData>,
}

pub async fn read_error_groups(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    window: Window,
) -> Result<ErrorGroups> {
    let history = open_log_history(cluster, key, &LogSelection::default(), window).await?;
    let (stored, pod_lines) =
        tokio::join!(read_errors(&history), read_pod_lines(cluster, key, window));
    let pod_lines = match pod_lines {
        Ok(lines) => lines,
        // Either source is enough, so this fails only if both have failed.
        Err(error) if stored.no_data.is_some() => return Err(error),
        Err(_) => Vec::new(),
    };
    let names =
        Vec::from_iter(history.revisions.iter().map(|revision| revision.metadata.name.clone()));
    let mut groups = group_errors(&fold_lines(join_history(&stored.lines, &pod_lines)), &names);
    let omitted = groups.len().saturating_sub(MAX_GROUPS);
    groups.truncate(MAX_GROUPS);
    mark_new_errors(&history, &mut groups, &names).await;
    let read_since = stored.cut_at.map(|at| at / MICROSECONDS);
    Ok(ErrorGroups { groups, omitted, read_since, no_history: stored.no_data })
}

/// Marks the errors that occur in only one revision, and did not occur before it was created.
async fn mark_new_errors(history: &History, groups: &mut [ErrorGroup], revision_names: &[String]) {
    let mut candidates = Vec::from_iter(history.revisions.iter().filter(|revision| {
        // In a function's first revision, every error would be new.
        revision.generation() > 1
            && groups.iter().any(|group| group.revisions == [revision.metadata.name.as_str()])
    }));
    candidates.sort_by_key(|revision| std::cmp::Reverse(revision.generation()));
    for revision in candidates.into_iter().take(MAX_COMPARED_REVISIONS) {
        let Some(created_at) = revision.metadata.created_at() else { continue };
        let before = Window { from: created_at - LOOK_BACK_SECONDS, to: created_at };
        let earlier = read_errors(&history.over(before)).await;
        let is_complete = earlier.cut_at.is_none() && earlier.no_data.is_none();
        let earlier_groups = group_errors(&fold_lines(earlier.lines), revision_names);
        mark_new(groups, &revision.metadata.name, &earlier_groups, is_complete);
    }
}

/// Reads what the current pods have logged within the window, in this run and the one before,
/// because a store lags behind them.
async fn read_pod_lines(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    window: Window,
) -> Result<Vec<Arc<ParsedLine>>> {
    let previous_run = LogSelection { previous: true, ..LogSelection::default() };
    let current_run = LogSelection { previous: false, ..LogSelection::default() };
    let (previous, current) = tokio::try_join!(
        read_logs(cluster, key, &previous_run, POD_LINES),
        read_logs(cluster, key, &current_run, POD_LINES)
    )?;
    let parsed = |lines: Vec<LogLine>| {
        let within = lines
            .into_iter()
            .filter(|line| (window.from..=window.to).contains(&(line.at / MICROSECONDS)));
        Vec::from_iter(within.map(|line| Arc::new(ParsedLine::new(line))))
    };
    // While a container waits to be started again, both runs are the same one.
    Ok(join_history(&parsed(previous.lines), &parsed(current.lines)))
}

async fn read_errors(history: &History) -> ErrorLines {
    let mut found = ErrorLines::default();
    for _ in 0..MAX_PAGES {
        let page = history.page(found.cut_at, MAX_PAGE_LINES, Interest::Errors).await;
        if page.no_data.is_some() {
            // The failure matters only on the first page. After that, the lines that have been read
            // are still complete from `cut_at` on.
            if found.cut_at.is_none() {
                found.no_data = page.no_data;
            }
            break;
        }
        found.lines.splice(..0, page.lines.into_iter().map(|line| Arc::new(ParsedLine::new(line))));
        found.cut_at = page.earlier;
        if found.cut_at.is_none() {
            break;
        }
    }
    found
}
