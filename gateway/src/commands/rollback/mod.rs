//! `funcboard rollback`

mod last_deploy;

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Args;
use funcboard_api::{
    Change, Detail, Edit, Error, ErrorKind, FunctionKey, Revision, RolloutPhase, Status,
    short_revision,
};
use funcboard_cluster::{Cluster, feed::read_detail};
use futures_util::future::join_all;

use super::{
    find::find_function,
    rollout::change_rollout,
    traffic::{change_and_wait, print, revision_named, wait_for_route},
};
use crate::{
    commands::format::ReportFormat,
    project::{LocalFlag, Selection},
    terminal::remark,
};

/// Give a function's traffic back to an earlier revision, and wait until the route has moved
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard rollback checkout\n  funcboard rollback checkout \
                        --to 00007\n  funcboard rollback --all -e production")]
pub struct Rollback {
    /// NAME, or NAMESPACE/NAME
    #[arg(required_unless_present = "all")]
    name: Option<String>,
    /// A revision's name or number [default: the last healthy one before the newest]
    #[arg(long, value_name = "REVISION", requires = "name")]
    to: Option<String>,
    /// Every function to which this project's last deploy gave a new revision
    #[arg(long, conflicts_with = "name")]
    all: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
    #[command(flatten)]
    local: LocalFlag,
}

pub async fn run(options: Rollback, selection: &Selection) -> Result<ExitCode> {
    let project = options.local.project(selection).await?;
    let (cluster, keys) = match &options.name {
        Some(name) => {
            let (cluster, key) = find_function(&project, name).await?;
            (cluster, vec![key])
        }
        None => {
            let cluster =
                project.sole_environment("A rollback of everything is of one environment.")?;
            (cluster, last_deploy::functions(cluster, selection).await?)
        }
    };
    let results =
        join_all(keys.iter().map(|key| roll_back(cluster, key, options.to.as_deref()))).await;
    let mut details = Vec::new();
    for (key, result) in keys.iter().zip(results) {
        match result {
            Ok(detail) => details.push(detail),
            Err(error) => {
                remark(&format!("error: {}: {}\n  {}", key.name(), error.message, error.next_step))
            }
        }
    }
    if !details.is_empty() {
        print(&details, options.output)?;
    }
    Ok(if details.len() == keys.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn roll_back(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    to: Option<&str>,
) -> Result<Arc<Detail>, Error> {
    let detail = read_detail(cluster, key).await?;
    if to.is_none()
        && let Some(rollout) = &detail.rollout
        && rollout.mark.phase.is_open()
    {
        change_rollout(cluster, key, Edit::AbortRollout(rollout.id.clone())).await?;
        return wait_for_route(cluster, key).await;
    }
    let target = match to {
        Some(name) => revision_named(&detail, name)?,
        None => match default_target(&detail)? {
            Some(target) => target,
            None => {
                remark(&format!(
                    "{}: its newest revision has no traffic already. To go further back, pass \
                     --to.",
                    key.name()
                ));
                return wait_for_route(cluster, key).await;
            }
        },
    };
    remark(&format!("{}: rolling back to {}", key.name(), short_revision(&target)));
    let change = Change {
        version: detail.definition_version.clone(),
        edit: Edit::RollBack(target),
        dry_run: false,
    };
    change_and_wait(cluster, key, change).await
}

/// Returns `None` if the newest revision has no traffic, so that a job which is run again goes no
/// further back.
fn default_target(detail: &Detail) -> Result<Option<String>, Error> {
    let Some((newest, earlier)) = detail.revisions.split_first() else { return Ok(None) };
    let may_get_traffic = !detail.is_pinned && newest.status == Status::Deploying;
    if newest.percent == 0 && !may_get_traffic {
        return Ok(None);
    }
    // Where the traffic is split, the revision that has the most of the rest is the one to return
    // to. Of several with the same share, this gives the newest.
    let candidates = earlier.iter().rev().filter(|revision| can_return_to(revision));
    let Some(target) = candidates.max_by_key(|revision| revision.percent) else {
        return Err(Error::new(
            ErrorKind::NotFound,
            "It has no healthy earlier revision.",
            "Deploy a fix, or name one with --to.",
        ));
    };
    Ok(Some(target.name.clone()))
}

fn can_return_to(revision: &Revision) -> bool {
    if !matches!(revision.status, Status::Ready | Status::Idle) {
        return false;
    }
    let was_taken_back =
        revision.rollout.as_ref().is_some_and(|ending| ending.phase != RolloutPhase::Promoted);
    revision.percent > 0 || !was_taken_back
}

#[cfg(test)]
mod tests {
    use funcboard_api::RolloutEnding;

    use super::*;

    fn target(
        newest_first: &[(u32, Status, Option<RolloutPhase>)],
    ) -> Result<Option<String>, Error> {
        let revision =
            |(index, (percent, status, ending)): (usize, &(u32, Status, Option<RolloutPhase>))| {
                Revision {
                    name: index.to_string(),
                    percent: *percent,
                    status: *status,
                    rollout: ending.map(|phase| RolloutEnding {
                        revision: String::new(),
                        phase,
                        decision: String::new(),
                        at: 0,
                    }),
                    ..Revision::default()
                }
            };
        default_target(&Detail {
            revisions: newest_first.iter().enumerate().map(revision).collect(),
            ..Detail::default()
        })
    }

    #[test]
    fn the_target_is_the_last_revision_that_is_healthy_and_was_not_taken_back() {
        let serving = (100, Status::Degraded, None);
        let skipped =
            [(0, Status::Failed, None), (0, Status::Idle, Some(RolloutPhase::RolledBack))];
        let idle = (0, Status::Idle, None);
        assert_eq!(target(&[serving, skipped[0], skipped[1], idle, idle]), Ok(Some("3".into())));
        assert!(target(&[serving, skipped[0], skipped[1]]).is_err());
    }

    #[test]
    fn a_split_returns_to_the_revision_that_has_the_rest() {
        let revisions =
            [(10, Status::Ready, None), (0, Status::Idle, None), (90, Status::Ready, None)];
        assert_eq!(target(&revisions), Ok(Some("2".into())));
    }

    #[test]
    fn a_second_rollback_goes_no_further() {
        assert_eq!(
            target(&[(0, Status::Idle, None), (100, Status::Ready, None), (0, Status::Idle, None)]),
            Ok(None)
        );
    }
}
