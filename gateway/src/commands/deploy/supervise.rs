//! Ends a deploy early when the user interrupts it or the API server falls silent, and has it wait
//! while that is busy.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use funcboard_api::{Error, FunctionKey};
use funcboard_cluster::{Cluster, rollout::give_up_rollout, until_silent};
use funcboard_knative::rollout::Driver;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;

use crate::terminal::remark;

/// Many requests are turned away at once, and one line is enough for them.
const NOTICE_INTERVAL: Duration = Duration::from_secs(10);
/// What is not removed in this time is swept up by a later build.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(5);

/// `clean_up` runs after an interruption, until a second one.
pub async fn supervise<T>(
    cluster: &Arc<Cluster>,
    work: impl Future<Output = Result<T, Error>>,
    clean_up: impl Future<Output = ()>,
) -> Result<T> {
    let last_notice = Mutex::new(None::<Instant>);
    cluster.wait_while_busy(move |wait| {
        let mut last_notice = last_notice.lock();
        if last_notice.is_none_or(|at| at.elapsed() > NOTICE_INTERVAL) {
            *last_notice = Some(Instant::now());
            remark(&format!(
                "The API server is busy, and has asked for a wait of {:.0} s.",
                wait.as_secs_f32()
            ));
        }
    });
    // It has a task of its own, since reading a large source holds up this one.
    let watched = cluster.clone();
    let silence = AbortOnDropHandle::new(tokio::spawn(async move { until_silent(&watched).await }));
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    tokio::select! {
        outcome = work => return Ok(outcome?),
        Ok(error) = silence => {
            let next_step = format!("{} Then run the same command again to finish.", error.next_step);
            return Err(Error { next_step, ..error }.into());
        }
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    let is_clean = tokio::select! {
        cleaned = tokio::time::timeout(CLEAN_UP_TIMEOUT, clean_up) => cleaned.is_ok(),
        _ = interrupt.recv() => false,
    };
    if !is_clean {
        remark(
            "warning: cleaning up was cut short, so a canary or a build may be left. See \
             funcboard list.",
        );
    }
    Err(anyhow!("interrupted; run the same command again to finish"))
}

/// A canary must not keep its traffic when nobody watches it.
pub async fn give_up_rollouts(cluster: &Cluster, functions: Vec<FunctionKey>, driver: &Driver) {
    let give_up = async |key: &FunctionKey| match give_up_rollout(cluster, key, driver).await {
        Ok(true) => remark(&format!("{}: its canary has been taken back.", key.name())),
        Err(error) if error.kind != funcboard_api::ErrorKind::NotFound => {
            remark(&format!(
                "warning: {0} may still have a canary. {error} Run: funcboard rollout abort {0}",
                key.name()
            ));
        }
        _ => {}
    };
    join_all(functions.iter().map(give_up)).await;
}
