//! Reads what one function has logged so far: from its pods, and before that from the history.

use std::sync::Arc;

use funcboard_api::{
    LogEntry, LogLine, MICROSECONDS, NoDataReason, ParsedLine, Result, fold_lines, join_history,
};
use funcboard_cluster::logs::{open_log_history, read_logs};
use funcboard_knative::logs::Interest;

use super::{LogQuery, LogTarget};
use crate::{commands::words, terminal::remark};

/// With a filter, this many lines are searched for each one that may be printed.
const SEARCHED_PER_MATCH: usize = 100;
const MAX_SEARCHED_LINES: usize = 500_000;

pub type Lines = Vec<Arc<ParsedLine>>;

pub fn parsed(lines: Vec<LogLine>) -> Lines {
    lines.into_iter().map(|line| Arc::new(ParsedLine::new(line))).collect()
}

pub fn matching(lines: Lines, query: &LogQuery) -> Vec<LogEntry> {
    let mut entries = fold_lines(lines);
    entries.retain(|entry| query.filter.matches(entry));
    entries
}

pub async fn read(function: &LogTarget, query: &LogQuery) -> Result<Vec<LogEntry>> {
    let (cluster, key) = function;
    let batch = read_logs(cluster, key, &query.selection, query.most_lines).await?;
    let history = read_history(function, query).await;
    if batch.pods == 0 && history.is_empty() {
        let name = key.name();
        remark(&format!(
            "No pod matches; an idle function has none. With --follow, this waits for the next of \
             {name}."
        ));
    }
    let mut lines = join_history(&history, &parsed(batch.lines));
    if query.is_window_chosen {
        lines.retain(|parsed| {
            (query.window.from..=query.window.to).contains(&(parsed.line.at / MICROSECONDS))
        });
    }
    Ok(matching(lines, query))
}

/// Reads the newest lines of the history, with as many matches as `--tail` allows. A store that is
/// missing or fails takes away only the history, and that is said.
pub async fn read_history((cluster, key): &LogTarget, query: &LogQuery) -> Lines {
    let mut lines = Lines::new();
    if query.selection.previous || query.most_lines == 0 {
        return lines;
    }
    let warn = |why: &str| remark(&format!("warning: {}: {why}", key.name()));
    let history = match open_log_history(cluster, key, &query.selection, query.window).await {
        Ok(history) => history,
        Err(error) => {
            warn(&format!("its history cannot be read. {error}"));
            return lines;
        }
    };
    let wanted = query.most_lines as usize;
    let is_filtered = query.filter != Default::default();
    let max_searched = if is_filtered {
        wanted.saturating_mul(SEARCHED_PER_MATCH).min(MAX_SEARCHED_LINES).max(wanted)
    } else {
        wanted
    };
    let mut matches = 0;
    let mut before = None;
    loop {
        let page_size = max_searched.saturating_sub(lines.len()).max(1);
        let page = history.page(before, page_size, Interest::of(&query.filter)).await;
        if let Some(warning) = &page.warning {
            warn(warning);
        }
        if let Some(why) = page.no_data {
            if why.reason != NoDataReason::NotConfigured || query.is_window_chosen {
                warn(&format!("it has no more history. {} {}", why.message, why.next_step));
                if let Some(link) = page.link {
                    remark(&format!("Its logs are at {link}"));
                }
            }
            return lines;
        }
        let mut earlier = parsed(page.lines);
        before = page.earlier;
        let match_times = match_times(&earlier, query, is_filtered);
        // A page may hold more matches than are still wanted.
        let surplus = (matches + match_times.len()).saturating_sub(wanted);
        if surplus > 0
            && let Some(&oldest_kept) = match_times.get(surplus)
        {
            earlier.retain(|parsed| parsed.line.at >= oldest_kept);
            before = Some(oldest_kept);
        }
        matches += match_times.len();
        lines.splice(..0, earlier);
        let Some(cut_at) = before else { return lines };
        // A page leaves the lines of its oldest microsecond to the next, so it is a little short of
        // its limit.
        if matches + 1 >= wanted || lines.len() + 1 >= max_searched {
            if query.is_window_chosen || matches + 1 < wanted {
                warn(&format!(
                    "only its history since {} was read. Raise --tail for more.",
                    words::time(cut_at / MICROSECONDS)
                ));
            }
            return lines;
        }
    }
}

/// The time of each match, oldest first. With no filter, every line counts as one.
fn match_times(lines: &Lines, query: &LogQuery, is_filtered: bool) -> Vec<i64> {
    if is_filtered {
        matching(lines.clone(), query).iter().map(|entry| entry.first.line.at).collect()
    } else {
        lines.iter().map(|parsed| parsed.line.at).collect()
    }
}
