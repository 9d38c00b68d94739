//! `funcboard logs`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use funcboard_api::{ErrorKind, LogBatch, LogSelection, short_pod};

use super::find::find_function;
use crate::{
    project::{Project, Selection},
    terminal::{printable, remark, write_unless_closed},
};

/// Print a function's logs, merged across its pods
#[derive(Args)]
#[command(
    after_help = "Examples:\n  funcboard logs checkout --follow\n  funcboard logs checkout --revision checkout-00008 \
        --previous"
)]
pub struct Logs {
    /// NAME, or NAMESPACE/NAME
    name: String,
    /// Keep printing, and attach to new pods as they start
    #[arg(short, long)]
    follow: bool,
    /// Only this revision's pods
    #[arg(long, value_name = "NAME")]
    revision: Option<String>,
    /// [default: the container that serves]
    #[arg(short, long, value_name = "NAME")]
    container: Option<String>,
    /// The run before each container's last restart
    #[arg(short, long)]
    previous: bool,
    /// The most lines from each pod
    #[arg(long, value_name = "LINES", default_value_t = 1_000, conflicts_with = "follow")]
    tail: u32,
}

pub async fn run(options: Logs, selection: &Selection) -> Result<ExitCode> {
    let project = Project::require(selection)?;
    let (cluster, key) = find_function(&project, &options.name).await?;
    let selection = LogSelection {
        revision: options.revision,
        container: options.container,
        previous: options.previous,
        tail: None,
    };
    if !options.follow {
        let batch = cluster.logs(&key, &selection, options.tail).await?;
        if batch.pods == 0 {
            remark("No pod matches; an idle function has none. With --follow, this waits for the next.");
        }
        print(&batch)?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut logs = cluster.subscribe_to_logs(&key, selection)?;
    let mut last = None;
    loop {
        let batch = logs.next().await;
        let is_news = last.replace((batch.pods == 0, batch.problem.clone())) != last;
        match batch.problem.clone() {
            Some(error) if matches!(error.kind, ErrorKind::Forbidden | ErrorKind::NotFound | ErrorKind::NoKnative) => {
                return Err(error.into());
            }
            Some(error) if is_news => remark(&format!("warning: {error}")),
            None if is_news && batch.pods == 0 => remark("Waiting for a pod."),
            _ => {}
        }
        if batch.dropped > 0 {
            remark(&format!("warning: {} lines came too fast and were dropped.", batch.dropped));
        }
        if !print(&batch)? {
            return Ok(ExitCode::SUCCESS);
        }
    }
}

fn print(batch: &LogBatch) -> std::io::Result<bool> {
    write_unless_closed(
        printable(
            &batch.lines.iter().map(|line| format!("{} {}\n", short_pod(&line.pod), line.text)).collect::<String>(),
        )
        .as_bytes(),
    )
}
