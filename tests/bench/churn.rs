//! Fifty changes a second, each of which changes what a page shows.

use std::time::{Duration, Instant};

use serde_json::json;
use tokio::{
    sync::oneshot::{self, error::TryRecvError},
    task::{JoinHandle, JoinSet},
};

use crate::{
    figures::{Figures, Measure, median},
    fleet::{Admin, Fleet, path},
    objects::{Name, has_pod, revision_conditions},
};

const RATE: Measure = median("Changes made meanwhile", "a second");
/// This many changes are made and then undone in the same order, so each lasts a second.
const BATCH: usize = 50;
const MAX_UNFINISHED: usize = 16;

pub struct Churn {
    stop: oneshot::Sender<()>,
    rate: JoinHandle<f64>,
}

impl Churn {
    /// Wakes idle functions, and lets them sleep again.
    pub fn of_list(fleet: &Fleet) -> Self {
        let idle: Vec<_> =
            (0..fleet.size).filter(|number| !has_pod(*number)).map(Name::of).collect();
        Self::start(&fleet.admin, move |admin, number, is_undoing| {
            let function = &idle[number % idle.len()];
            let conditions = revision_conditions(if is_undoing { "False" } else { "Unknown" });
            let status = path(function, "revisions", &function.revision(1)) + "/status";
            async move { admin.patch(&status, json!({"status": {"conditions": conditions}})).await }
        })
    }

    /// `change` gets the change's number, and whether to undo it. Each is undone before the churn
    /// stops.
    pub fn start<Changing: Future<Output = ()> + Send + 'static>(
        admin: &Admin,
        change: impl Fn(Admin, usize, bool) -> Changing + Send + 'static,
    ) -> Self {
        let admin = admin.clone();
        let (stop, mut stopped) = oneshot::channel();
        let rate = tokio::spawn(async move {
            let began = Instant::now();
            let mut changes = JoinSet::new();
            let mut step = 0usize;
            let mut ticks = tokio::time::interval(Duration::from_millis(20));
            loop {
                let batch = step / (2 * BATCH);
                let step_in_batch = step % (2 * BATCH);
                let is_all_undone = step_in_batch == 0;
                if is_all_undone && stopped.try_recv() != Err(TryRecvError::Empty) {
                    break;
                }
                ticks.tick().await;
                limit_unfinished(&mut changes).await;
                let number = batch * BATCH + step % BATCH;
                let is_undoing = step_in_batch >= BATCH;
                changes.spawn(change(admin.clone(), number, is_undoing));
                step += 1;
            }
            changes.join_all().await;
            step as f64 / began.elapsed().as_secs_f64()
        });
        Self { stop, rate }
    }

    pub async fn stop(self, figures: &mut Figures) {
        drop(self.stop);
        figures.record(RATE, self.rate.await.unwrap());
    }
}

/// Waits until few changes are under way, so that an undoing cannot overtake its change. It also
/// passes on the panic of any change that has ended.
async fn limit_unfinished(changes: &mut JoinSet<()>) {
    while changes.len() > MAX_UNFINISHED {
        changes.join_next().await.unwrap().unwrap();
    }
    while let Some(finished) = changes.try_join_next() {
        finished.unwrap();
    }
}
