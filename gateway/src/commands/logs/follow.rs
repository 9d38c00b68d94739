//! Prints several functions' logs as they come.

use std::collections::HashMap;

use anyhow::Result;
use funcboard_api::{ErrorKind, MICROSECONDS, join_history};
use funcboard_cluster::logs::{read_logs, subscribe_to_logs};
use futures_util::future::try_join_all;
use tokio_util::sync::CancellationToken;

use super::{
    LogQuery, LogTarget,
    past::{Lines, matching, parsed, read_history},
    print::Printer,
};
use crate::terminal::remark;

/// It ends when nobody reads the output any more.
pub async fn follow(functions: &[LogTarget], query: &LogQuery, printer: &Printer) -> Result<()> {
    let closed = CancellationToken::new();
    let each = functions.iter().map(|function| follow_one(function, query, printer, &closed));
    match closed.run_until_cancelled(try_join_all(each)).await {
        Some(Err(error)) => Err(error),
        Some(Ok(_)) | None => Ok(()),
    }
}

async fn follow_one(
    function: &LogTarget,
    query: &LogQuery,
    printer: &Printer,
    closed: &CancellationToken,
) -> Result<()> {
    let (cluster, key) = function;
    let mut logs = subscribe_to_logs(cluster, key, query.selection.clone())?;
    let print =
        |lines: Lines| printer.print(matching(lines, query).iter().map(|entry| (key, entry)));
    let mut past = Lines::new();
    if query.is_window_chosen {
        let of_pods = read_logs(cluster, key, &query.selection, query.most_lines).await?.lines;
        past = join_history(&read_history(function, query).await, &parsed(of_pods));
        past.retain(|parsed| parsed.line.at / MICROSECONDS >= query.window.from);
    }
    // The subscription begins with each pod's last lines, which have then been printed already.
    let printed_until = HashMap::<_, _>::from_iter(
        past.iter().map(|parsed| (parsed.line.pod.clone(), parsed.line.at)),
    );
    let since = if query.is_window_chosen { query.window.from * MICROSECONDS } else { i64::MIN };
    let mut has_reader = print(past)?;
    let mut last_state = None;
    while has_reader {
        let mut batch = logs.next().await;
        let state = Some((batch.pods == 0, batch.problem.clone()));
        let has_changed = state != last_state;
        last_state = state;
        match batch.problem {
            Some(error)
                if matches!(
                    error.kind,
                    ErrorKind::Forbidden | ErrorKind::NotFound | ErrorKind::NoKnative
                ) =>
            {
                return Err(error.into());
            }
            Some(error) if has_changed => remark(&format!("warning: {error}")),
            None if has_changed && batch.pods == 0 => remark("Waiting for a pod."),
            _ => {}
        }
        if batch.dropped > 0 {
            remark(&format!("warning: {} lines came too fast and were dropped.", batch.dropped));
        }
        batch.lines.retain(|line| {
            line.at >= since && printed_until.get(&line.pod).is_none_or(|until| line.at > *until)
        });
        has_reader = print(parsed(batch.lines))?;
    }
    closed.cancel();
    Ok(())
}
