//! `funcboard traffic`, and the wait for a route that it shares with `rollback` and `rollout`.

use std::{process::ExitCode, sync::Arc, time::Duration};

use anyhow::Result;
use clap::Args;
use funcboard_api::{
    Change, Detail, Edit, Error, ErrorKind, FunctionKey, Reason, TrafficTarget, short_revision,
};
use funcboard_cluster::{
    Cluster,
    feed::{read_detail, subscribe_to_function},
    rollout::is_routed,
};
use funcboard_operate::Function;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::find::find_function;
use crate::{
    commands::format::ReportFormat,
    project::{LocalFlag, Selection},
    terminal::{self, output, remark, table},
};

/// A revision that has been scaled to zero may have to start a pod first.
const ROUTE_TIMEOUT: Duration = Duration::from_secs(600);
/// A route can report the failure of an earlier spec for a moment.
const STUCK_ROUTE_TIMEOUT: Duration = Duration::from_secs(5);

/// Show how a function's traffic is shared, or share it anew and wait until the route has moved
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard traffic checkout\n  funcboard traffic checkout \
                        00007=90 latest=10\n  funcboard traffic checkout latest=100")]
pub struct Traffic {
    /// NAME, or NAMESPACE/NAME
    name: String,
    /// A revision's name or number, or latest, and its share. They must add up to 100, and tags
    /// stay
    #[arg(value_name = "REVISION=PERCENT", value_parser = parse_share)]
    shares: Vec<(String, u32)>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
    #[command(flatten)]
    local: LocalFlag,
}

fn parse_share(text: &str) -> Result<(String, u32), &'static str> {
    const EXPECTED: &str = "write it as REVISION=PERCENT, such as 00007=90";
    let (name, percent) = text.split_once('=').ok_or(EXPECTED)?;
    let percent = percent.trim_end_matches('%').parse().map_err(|_| EXPECTED)?;
    Ok((name.to_owned(), percent))
}

pub async fn run(options: Traffic, selection: &Selection) -> Result<ExitCode> {
    let project = options.local.project(selection).await?;
    let (cluster, key) = find_function(&project, &options.name).await?;
    let mut detail = read_detail(cluster, &key).await?;
    if !options.shares.is_empty() {
        let service = cluster.service(&key).await?;
        let mut shares = Vec::new();
        for (name, percent) in &options.shares {
            let revision =
                if name == "latest" { None } else { Some(revision_named(&detail, name)?) };
            shares.push((revision, *percent));
        }
        let edit = Edit::Traffic(with_shares(service.traffic(), shares));
        detail = change_and_wait(
            cluster,
            &key,
            Change { version: service.version(), edit, dry_run: false },
        )
        .await?;
    }
    print(&[detail], options.output)?;
    Ok(ExitCode::SUCCESS)
}

/// Finds a revision by its whole name, or by its number with or without the zeros.
pub fn revision_named(detail: &Detail, name: &str) -> Result<String, Error> {
    let names = || detail.revisions.iter().map(|revision| revision.name.as_str());
    if names().any(|whole| whole == name) {
        return Ok(name.to_owned());
    }
    let number = name.trim_start_matches('0');
    for whole in names() {
        if short_revision(whole).trim_start_matches('0') == number {
            return Ok(whole.to_owned());
        }
    }
    let newest = Vec::from_iter(names().take(10).map(short_revision)).join(", ");
    let message = format!("{} has no revision {name}.", detail.function.name);
    Err(Error::new(ErrorKind::NotFound, message, format!("Its newest are {newest}.")))
}

fn with_shares(
    mut targets: Vec<TrafficTarget>,
    shares: Vec<(Option<String>, u32)>,
) -> Vec<TrafficTarget> {
    for target in &mut targets {
        target.percent = 0;
    }
    for (revision, percent) in shares {
        match targets.iter_mut().find(|target| target.revision == revision) {
            Some(target) => target.percent = target.percent.saturating_add(percent),
            None => targets.push(TrafficTarget { revision, percent, tag: String::new() }),
        }
    }
    targets
}

pub async fn change_and_wait(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    change: Change,
) -> Result<Arc<Detail>, Error> {
    let differences = Function::new(cluster, key)?.change(&change, None).await?;
    for warning in differences.warnings {
        let warning = warning.replace(
            "choose Follow latest",
            &format!("run funcboard traffic {} latest=100", key.name()),
        );
        remark(&format!("warning: {}: {warning}", key.name()));
    }
    wait_for_route(cluster, key).await
}

/// Waits until the route has what the spec says now.
pub async fn wait_for_route(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
) -> Result<Arc<Detail>, Error> {
    let generation = cluster.service(key).await?.generation().unwrap_or_default();
    let mut views = subscribe_to_function(cluster, key)?;
    let latest_deadline = Instant::now() + ROUTE_TIMEOUT;
    let mut deadline = latest_deadline;
    let mut last_seen = None;
    while let Ok(view) = timeout_at(deadline, views.next()).await {
        let Some(detail) = view.detail else { continue };
        let function = &detail.function;
        if function.generation < generation {
            continue;
        }
        if function.generation > generation {
            let message =
                format!("Someone else has changed {} while its traffic was moving.", key.name());
            return Err(Error::new(
                ErrorKind::Conflict,
                message,
                format!("See funcboard traffic {}.", key.name()),
            ));
        }
        if is_routed(&detail) {
            return Ok(detail);
        }
        let is_stuck = matches!(function.reason, Reason::RouteFailed | Reason::RevisionMissing)
            || !detail.blocking_tags.is_empty();
        deadline = if is_stuck {
            deadline.min(Instant::now() + STUCK_ROUTE_TIMEOUT)
        } else {
            latest_deadline
        };
        last_seen = Some(detail);
    }
    let function = last_seen.map(|detail| detail.function.clone()).unwrap_or_default();
    let message = format!(
        "The change is stored, but the route of {} has not taken it. {}",
        key.name(),
        function.cause
    );
    Err(Error::new(
        ErrorKind::Timeout,
        message,
        function.next_step.unwrap_or("Look at its page.".into()),
    ))
}

/// Prints where the traffic really is, which may differ from the spec.
pub fn print(functions: &[Arc<Detail>], format: ReportFormat) -> Result<()> {
    let mut rows = vec![["REVISION", "TRAFFIC", "TAGS", "STATUS"].map(String::from).into()];
    let mut objects: Vec<Value> = Vec::new();
    for detail in functions {
        let mut traffic = Vec::new();
        for revision in detail
            .revisions
            .iter()
            .filter(|revision| revision.percent > 0 || !revision.tags.is_empty())
        {
            let status = revision.status.word().to_owned();
            rows.push(vec![
                revision.name.clone(),
                format!("{}%", revision.percent),
                revision.tags.join(","),
                status,
            ]);
            traffic.push(json!({"revision": revision.name, "percent": revision.percent, "tags": revision.tags}));
        }
        let function = &detail.function;
        objects.push(json!({"namespace": function.namespace, "name": function.name, "pinned": detail.is_pinned, "traffic": traffic}));
    }
    let text = if format == ReportFormat::Json {
        terminal::json(&json!({"functions": objects}))?
    } else {
        table(&rows)
    };
    Ok(output(text.as_bytes())?)
}
