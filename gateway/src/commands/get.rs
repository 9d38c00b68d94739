//! `funcboard get`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use funcboard_api::{
    Chart, Detail, ErrorGroups, Metrics, Range, Span, Usage, short_commit, short_revision,
};
use funcboard_cluster::{
    feed::read_detail,
    logs::read_error_groups,
    metrics::{read_metrics, read_pod_hours},
    now,
};
use funcboard_knative::metrics::Split;
use serde_json::json;

use super::{
    find::find_function,
    rollout,
    words::{self, UNKNOWN, or_unknown, parse_range},
};
use crate::{
    commands::format::ReportFormat,
    project::{LocalFlag, Selection},
    terminal::{self, output, printable, remark, table},
};

const SHOWN_REVISIONS: usize = 10;
const SHOWN_ERRORS: usize = 5;

/// Show what a function's page shows: its verdict, figures, errors and revisions
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard get checkout\n  funcboard get checkout -e \
                        production --range 24h -o json")]
pub struct Get {
    /// NAME, or NAMESPACE/NAME
    name: String,
    /// 5m, 15m, 30m, 1h, 6h, 24h or 7d
    #[arg(long, default_value = "1h", value_parser = parse_range)]
    range: Range,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
    #[command(flatten)]
    local: LocalFlag,
}

pub async fn run(options: Get, selection: &Selection) -> Result<ExitCode> {
    let project = options.local.project(selection).await?;
    let (cluster, key) = find_function(&project, &options.name).await?;
    let span = Span::Last(options.range);
    let (detail, metrics, errors, pod_hours) = tokio::join!(
        read_detail(cluster, &key),
        read_metrics(cluster, &key, span, Split::Whole),
        read_error_groups(cluster, &key, span.window(now())),
        read_pod_hours(cluster, &key, options.range),
    );
    let (detail, metrics) = (detail?, metrics?);
    let errors = match errors {
        Ok(errors) => Some(errors),
        Err(error) => {
            remark(&format!("warning: its errors cannot be read: {error}"));
            None
        }
    };
    let counts = metrics.requests_and_errors();
    let usage = Usage {
        requests: counts.map(|(requests, _)| requests),
        errors: counts.map(|(_, errors)| errors),
        p95_ms: metrics.p95,
        pod_hours,
    };
    let text = match options.output {
        ReportFormat::Json => terminal::json(
            &json!({"detail": detail, "usage": usage, "metrics": metrics, "errors": errors}),
        )?,
        ReportFormat::Text => {
            let errors = errors.as_ref().map(describe_errors).unwrap_or_default();
            printable(&[summary(&detail, &metrics, usage), errors, revisions(&detail)].concat())
        }
    };
    output(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

fn summary(detail: &Detail, metrics: &Metrics, usage: Usage) -> String {
    let function = &detail.function;
    let mut facts = vec![(
        "Function",
        format!("{}/{} in {}", function.namespace, function.name, function.environment),
    )];
    facts.push(("Status", format!("{}. {}", function.status_word(), function.cause)));
    if let Some(next_step) = &function.next_step {
        facts.push(("Next step", next_step.clone()));
    }
    facts.push(("URL", function.url.as_deref().unwrap_or(UNKNOWN).into()));
    facts.push(("Pods", format!("{} of {} ready", function.pods.ready, function.pods.total())));
    if let (Some(open), Some(_)) = (&detail.rollout, function.rollout) {
        facts.push(("Rollout", rollout::headline(open)));
    }
    let requests = match (usage.requests, &metrics.invocations) {
        (Some(requests), _) => format!("{requests} {}", metrics.span().phrase()),
        (None, Chart::NoData(why)) => format!("{UNKNOWN} ({})", why.message),
        (None, _) => UNKNOWN.into(),
    };
    facts.push(("Requests", requests));
    let share = |(errors, requests)| format!("{errors} ({})", words::error_share(errors, requests));
    facts.push(("5xx", or_unknown(usage.errors.zip(usage.requests), share)));
    facts.push(("p95", or_unknown(usage.p95_ms, words::milliseconds)));
    facts.push(("Pod-hours", or_unknown(usage.pod_hours, |hours| format!("{hours:.2}"))));
    facts.push(("Cold starts", or_unknown(metrics.cold_starts, |starts| starts.count.to_string())));
    for (name, limit) in [("CPU", &metrics.cpu_limit), ("Memory", &metrics.memory_limit)] {
        if let Some(limit) = limit
            && let Some(hint) = &limit.hint
        {
            facts.push((name, hint.clone()));
        }
    }
    facts
        .into_iter()
        .map(|(name, value)| format!("{name:12} {}\n", value.replace('\n', " ")))
        .collect()
}

fn describe_errors(errors: &ErrorGroups) -> String {
    let Some(commonest) = errors.groups.first() else { return String::new() };
    let mut rows = vec![["ERRORS", "FIRST", "LAST", "REVISIONS", "KIND"].map(String::from).into()];
    for group in errors.groups.iter().take(SHOWN_ERRORS) {
        let revisions =
            Vec::from_iter(group.revisions.iter().map(|name| short_revision(name))).join(",");
        let novelty = if group.is_new == Some(true) { " (new)" } else { "" };
        let (first, last) = (words::time(group.first_at), words::time(group.last_at));
        rows.push(vec![
            group.count.to_string(),
            first,
            last,
            revisions + novelty,
            group.sample.summary.clone(),
        ]);
    }
    let scope = match (&errors.no_history, errors.read_since) {
        (Some(why), _) => {
            format!("These are only from the last lines of the present pods. {}\n", why.message)
        }
        (None, Some(since)) => {
            format!("There were too many lines, so these are since {}.\n", words::time(since))
        }
        (None, None) => String::new(),
    };
    format!("\n{}{scope}\n{}\n", table(&rows), commonest.sample.trace)
}

fn revisions(detail: &Detail) -> String {
    let mut rows = vec![
        ["REVISION", "STATUS", "TRAFFIC", "MADE", "AUTHOR", "COMMIT"].map(String::from).into(),
    ];
    for (position, revision) in detail.revisions.iter().enumerate() {
        if position >= SHOWN_REVISIONS && revision.percent == 0 {
            continue;
        }
        let commit = revision.commit.as_deref().map_or(UNKNOWN, short_commit);
        rows.push(vec![
            revision.name.clone(),
            revision.status.word().into(),
            format!("{}%", revision.percent),
            or_unknown(revision.created_at, words::time),
            revision.author.as_deref().unwrap_or(UNKNOWN).into(),
            format!("{commit} {}", revision.commit_title.as_deref().unwrap_or_default()),
        ]);
    }
    format!("\n{}", table(&rows))
}
