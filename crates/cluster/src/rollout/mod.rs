//! Drives a guarded rollout to its end. Any process may, and the lease in the Service lets only one
//! do so at a time.

mod checks;
mod measure;
mod steer;

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

pub use checks::{CheckResult, run_checks, run_checks_when_ready};
use funcboard_api::{
    Error, ErrorKind, FunctionKey, Result, RolloutFigures, RolloutPhase, UnixTime, check::Check,
};
use funcboard_knative::{
    edit::{Document, Provenance},
    rollout::{Driver, LEASE_SECONDS, Launch, State, note_interruption},
};
use funcboard_kubernetes::resource::SERVICE;
pub use measure::why_unmeasured;
use parking_lot::Mutex;
pub use steer::is_routed;
use tokio::time::sleep;

use crate::{Cluster, now};

const RENEW_INTERVAL: Duration = Duration::from_secs(LEASE_SECONDS.unsigned_abs() / 4);
const POLL_INTERVAL: Duration = Duration::from_secs(1);
pub const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(600);

/// Makes a driver with a random ID, so that no other process can be mistaken for it.
pub fn new_driver(name: String) -> Driver {
    Driver { id: format!("{:016x}", fastrand::u64(..)), name, seen_at: now() }
}

/// Makes the ID and the first lease of a rollout that begins now.
pub fn launch(driver: &Driver) -> Launch {
    Launch {
        id: format!("{:08x}", fastrand::u32(..)),
        driver: Driver { seen_at: now(), ..driver.clone() },
    }
}

pub struct Drive<'a> {
    pub cluster: &'a Arc<Cluster>,
    pub key: &'a FunctionKey,
    /// The ID of the rollout.
    pub id: &'a str,
    pub driver: &'a Driver,
    /// The checks come from the project's file, so this is empty unless a deploy is driving.
    pub checks: &'a [Check],
    /// How long the canary may take to become ready.
    pub start_timeout: Duration,
    pub report: &'a (dyn Fn(&str) + Sync),
}

pub struct Driven {
    /// The rollout has ended, or is held.
    pub phase: RolloutPhase,
    pub decision: String,
    pub checks: Vec<CheckResult>,
}

/// The latest decision and figures, which each renewal of the lease stores for the page.
type LatestProgress = Mutex<Option<(String, Option<RolloutFigures>)>>;

impl Drive<'_> {
    /// While another process drives it, this only watches. An error means that nobody may be
    /// driving now.
    pub async fn run(&self) -> Result<Driven> {
        let mut checks = Vec::new();
        let mut was_watching = false;
        loop {
            let service = self.cluster.service(self.key).await?;
            let state = match State::of(&service) {
                Some(state) if state.id == self.id => state,
                _ => {
                    let decision = "A newer deploy or an edit took its place.".into();
                    return Ok(Driven { phase: RolloutPhase::Interrupted, decision, checks });
                }
            };
            if state.phase.is_open() && !state.is_in_charge(&service) {
                edit_service(self.cluster, self.key, |service| {
                    note_interruption(service, now());
                    Ok(())
                })
                .await?;
            } else if !state.phase.needs_driver() {
                return Ok(Driven { phase: state.phase, decision: state.decision, checks });
            } else if self.may_drive(&state) {
                was_watching = false;
                self.drive(&state, &mut checks).await?;
            } else {
                if !was_watching {
                    was_watching = true;
                    (self.report)(&format!(
                        "{} drives the rollout. This takes over if that stops.",
                        state.driver.name
                    ));
                }
                sleep(POLL_INTERVAL).await;
            }
        }
    }

    fn may_drive(&self, state: &State) -> bool {
        state.driver.id == self.driver.id || !state.is_driven(now())
    }

    /// Drives until the rollout has ended, or is no longer this driver's.
    async fn drive(&self, state: &State, checks: &mut Vec<CheckResult>) -> Result<()> {
        if state.phase == RolloutPhase::Starting
            && state.check_tag.is_some()
            && self.checks.is_empty()
        {
            return Err(Error::invalid(
                "The canary has yet to pass its checks, which only its file has.",
                "Deploy again with them, or promote or abort the rollout.",
            ));
        }
        let latest = LatestProgress::default();
        let driving = async {
            // An empty change takes the lease.
            self.change(|_, _| {}).await?;
            tokio::select! {
                steered = self.steer(&latest, checks) => steered,
                never = self.renew(&latest) => match never {},
            }
        };
        match driving.await {
            Err(error) if error.kind == ErrorKind::Conflict => sleep(POLL_INTERVAL).await,
            other => other?,
        }
        Ok(())
    }

    /// A renewal that fails is tried again with the next. If the lease is lost meanwhile, steering
    /// finds that out.
    async fn renew(&self, latest: &LatestProgress) -> Infallible {
        loop {
            sleep(RENEW_INTERVAL).await;
            let _ = self
                .change(|state, _| {
                    if let Some((decision, figures)) = latest.lock().clone() {
                        state.decision = decision;
                        state.figures = figures.or(state.figures);
                    }
                })
                .await;
        }
    }

    /// Every write of a driver takes or renews the lease, and is a conflict where another holds it.
    async fn change(&self, change: impl Fn(&mut State, &mut Document)) -> Result<State> {
        let edit = |service: &mut Document| {
            let mut state = State::open(service, self.id)?;
            if !state.phase.needs_driver() || !self.may_drive(&state) {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    "Another process drives the rollout.",
                    "Let it.",
                ));
            }
            state.driver = Driver { seen_at: now(), ..self.driver.clone() };
            change(&mut state, service);
            state.store(service);
            Ok(())
        };
        let service = edit_service(self.cluster, self.key, edit).await?;
        Ok(State::of(&service).unwrap_or_default())
    }
}

/// Rolls the canary back if this driver holds the rollout's lease, and returns whether it did
/// hold it.
pub async fn give_up_rollout(
    cluster: &Cluster,
    key: &FunctionKey,
    driver: &Driver,
) -> Result<bool> {
    if state_if_driving(&cluster.service(key).await?, driver).is_none() {
        return Ok(false);
    }
    // Another driver may take the lease between the read above and the write.
    let is_rolled_back = AtomicBool::new(false);
    let edit = |service: &mut Document| {
        is_rolled_back.store(roll_back_if_driving(service, driver, now()), Ordering::Relaxed);
        Ok(())
    };
    edit_service(cluster, key, edit).await?;
    Ok(is_rolled_back.into_inner())
}

fn state_if_driving(service: &Document, driver: &Driver) -> Option<State> {
    let state = State::open(service, &State::of(service)?.id).ok()?;
    if state.phase.needs_driver() && state.driver.id == driver.id { Some(state) } else { None }
}

/// Returns whether it has rolled the canary back.
fn roll_back_if_driving(service: &mut Document, driver: &Driver, now: UnixTime) -> bool {
    let Some(mut state) = state_if_driving(service, driver) else { return false };
    let decision = format!("It was taken back, since {} was interrupted.", driver.name);
    state.roll_back(service, &decision, now);
    state.store(service);
    true
}

/// Stores an edit that makes no revision. The edit is made again if someone else writes first.
async fn edit_service(
    cluster: &Cluster,
    key: &FunctionKey,
    edit: impl Fn(&mut Document) -> Result<()>,
) -> Result<Document> {
    let decide = |live: Option<&serde_json::Value>| {
        let Some(live) = live else { return Err(cluster.no_such_function(key)) };
        let mut service = Document::from(live.clone());
        edit(&mut service)?;
        Ok(service.into())
    };
    let live = cluster.service(key).await?.into();
    let provenance = Provenance::Page { author: None };
    let writer = cluster.writer(&provenance);
    let written = writer.write(&SERVICE, key.namespace(), key.name(), Some(live), decide).await?;
    Ok(written.after.into())
}

#[cfg(test)]
mod tests {
    use funcboard_knative::rollout::{Guard, begin_for_deploy};
    use serde_json::json;

    use super::*;

    fn driver(id: &str) -> Driver {
        Driver { id: id.into(), ..Driver::default() }
    }

    /// A Service with a rollout that has just begun.
    fn service_driven_by(driver: Driver) -> Document {
        let mut service = Document::from(json!({
            "metadata": {"name": "f", "generation": 1},
            "spec": {},
            "status": {
                "observedGeneration": 1,
                "latestCreatedRevisionName": "f-1",
                "latestReadyRevisionName": "f-1",
                "traffic": [{"revisionName": "f-1", "percent": 100}],
            },
        }));
        let guard = Guard { policy: None, has_checks: true };
        begin_for_deploy(&mut service, &guard, &Launch { id: "r".into(), driver }).unwrap();
        service
    }

    #[test]
    fn the_driver_that_holds_the_lease_rolls_back() {
        let mut service = service_driven_by(driver("ours"));
        assert!(roll_back_if_driving(&mut service, &driver("ours"), 0));
        assert_eq!(State::of(&service).unwrap().phase, RolloutPhase::RolledBack);
    }

    #[test]
    fn a_driver_that_has_lost_the_lease_claims_no_rollback() {
        let mut service = service_driven_by(driver("theirs"));
        assert!(!roll_back_if_driving(&mut service, &driver("ours"), 0));
        assert_eq!(State::of(&service).unwrap().phase, RolloutPhase::Starting);
    }

    #[test]
    fn no_rollback_is_claimed_of_a_rollout_that_has_ended() {
        let mut service = service_driven_by(driver("ours"));
        let mut state = State::of(&service).unwrap();
        state.canary = Some("f-2".into());
        state.promote(&mut service, "It is ready.", 0);
        state.store(&mut service);
        assert!(!roll_back_if_driving(&mut service, &driver("ours"), 0));
    }
}
