//! `funcboard rollout`

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::{Args, ValueEnum};
use funcboard_api::{Change, Edit, Error, ErrorKind, FunctionKey, RolloutPhase, short_revision};
use funcboard_cluster::{
    Cluster,
    feed::read_detail,
    rollout::{DEFAULT_START_TIMEOUT, Drive, new_driver},
};
use funcboard_knative::rollout::Driver;
use funcboard_operate::Function;

use super::{
    deploy::{give_up_rollouts, supervise},
    find::find_function,
    traffic::wait_for_route,
    words,
};
use crate::{
    commands::format::ReportFormat,
    project::{LocalFlag, Selection},
    terminal::{self, output, printable, remark, table},
};

/// Show a function's guarded rollout, drive it on, or end it
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard rollout status checkout\n  funcboard rollout \
                        abort checkout -e production")]
pub struct Rollout {
    action: Action,
    /// NAME, or NAMESPACE/NAME
    name: String,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
    #[command(flatten)]
    local: LocalFlag,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Action {
    /// Say how far it has come
    Status,
    /// Drive it to its end, once nobody else does; this fails unless it is promoted
    Resume,
    /// Give the canary all the traffic now
    Promote,
    /// Take the canary's traffic back
    Abort,
}

pub async fn run(options: Rollout, selection: &Selection) -> Result<ExitCode> {
    let project = options.local.project(selection).await?;
    let (cluster, key) = find_function(&project, &options.name).await?;
    let mut detail = read_detail(cluster, &key).await?;
    let no_rollout = || {
        Error::new(
            ErrorKind::NotFound,
            format!("{} has had no rollout.", key.name()),
            "Give it one in serverless.yml.",
        )
    };
    let rollout = detail.rollout.as_ref().ok_or_else(no_rollout)?;
    let (id, phase) = (rollout.id.clone(), rollout.mark.phase);
    match (options.action, phase) {
        // A job that is run again finds its work done.
        (Action::Status, _)
        | (Action::Promote, RolloutPhase::Promoted)
        | (Action::Abort, RolloutPhase::RolledBack) => {}
        (Action::Resume, _) => resume(cluster, &key, &id).await?,
        (Action::Promote, _) => change_rollout(cluster, &key, Edit::PromoteRollout(id)).await?,
        (Action::Abort, _) => change_rollout(cluster, &key, Edit::AbortRollout(id)).await?,
    }
    if options.action != Action::Status {
        // The watch that has served the first look may be behind the last write.
        detail = wait_for_route(&cluster.within([key.namespace()].into_iter()), &key).await?;
    }
    let rollout = detail.rollout.as_ref().ok_or_else(no_rollout)?;
    let text = if options.output == ReportFormat::Json {
        terminal::json(rollout)?
    } else {
        printable(&describe(rollout))
    };
    output(text.as_bytes())?;
    let has_failed =
        options.action == Action::Resume && rollout.mark.phase != RolloutPhase::Promoted;
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn terminal_driver() -> Driver {
    let user = std::env::var("GITLAB_USER_LOGIN").or(std::env::var("USER"));
    match user {
        Ok(user) => new_driver(format!("the terminal of {user}")),
        Err(_) => new_driver("a terminal".into()),
    }
}

pub async fn change_rollout(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    edit: Edit,
) -> Result<(), Error> {
    let change = Change { version: String::new(), edit, dry_run: false };
    let (differences, _) =
        Function::new(cluster, key)?.change_rollout(&change, None, &terminal_driver()).await?;
    for warning in differences.warnings {
        remark(&format!("warning: {warning}"));
    }
    Ok(())
}

async fn resume(cluster: &Arc<Cluster>, key: &FunctionKey, id: &str) -> Result<()> {
    let driver = &terminal_driver();
    let report = |sentence: &str| remark(&format!("{}: {sentence}", key.name()));
    let drive = Drive {
        cluster,
        key,
        id,
        driver,
        checks: &[],
        start_timeout: DEFAULT_START_TIMEOUT,
        report: &report,
    };
    let clean_up = give_up_rollouts(cluster, vec![key.clone()], driver);
    supervise(cluster, drive.run(), clean_up).await?;
    Ok(())
}

pub fn headline(rollout: &funcboard_api::Rollout) -> String {
    format!("{}. {}", rollout.mark.words(), rollout.decision)
}

fn describe(rollout: &funcboard_api::Rollout) -> String {
    let mut text = headline(rollout) + "\n";
    if let Some(policy) = &rollout.policy {
        let steps = Vec::from_iter(policy.steps.iter().map(|step| format!("{step}%"))).join(", ");
        text += &format!("It has begun {} of its steps: {steps}.\n", rollout.steps_begun);
    }
    if rollout.mark.phase.needs_driver()
        && let Some(driver) = &rollout.driver
    {
        let deadline = rollout
            .deadline_at
            .map(|at| format!(" Its deadline is {}.", words::time(at)))
            .unwrap_or_default();
        text += &format!(
            "It {} by {driver}.{deadline}\n",
            if rollout.mark.is_abandoned { "was last driven" } else { "is driven" }
        );
    }
    let Some(figures) = rollout.figures else { return text };
    let mut rows = vec![["", "REVISION", "REQUESTS", "5XX", "SLOW"].map(String::from).into()];
    let canary = rollout.canary.as_deref().unwrap_or_default();
    for (role, revision, counts) in
        [("stable", rollout.stable.as_str(), figures.stable), ("canary", canary, figures.canary)]
    {
        let slow = words::or_unknown(figures.slow_ms, |_| counts.slow.to_string());
        let cells = [
            role,
            short_revision(revision),
            &counts.requests.to_string(),
            &counts.errors.to_string(),
            &slow,
        ];
        rows.push(cells.map(String::from).into());
    }
    text + &table(&rows)
}
