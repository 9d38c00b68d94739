//! What a person does to a guarded rollout: starting one for a revision, and promoting, aborting or
//! resuming it.

use funcboard_api::{
    Change, Differences, Edit, Error, ErrorKind, Result, RolloutPhase, short_revision,
};
use funcboard_cluster::{
    now,
    rollout::{launch, why_unmeasured},
};
use funcboard_knative::{
    edit,
    edit::{Document, Provenance},
    rollout::{Driver, Launch, State, begin_for_revision},
};
use funcboard_kubernetes::json::condition;

use crate::{Function, service_write::conflict};

impl Function {
    /// Gives what has changed, and the rollout's ID. `driver` is recorded as the driver of a
    /// rollout that this starts or resumes.
    pub async fn change_rollout(
        &self,
        change: &Change,
        author: Option<&str>,
        driver: &Driver,
    ) -> Result<(Differences, String)> {
        let before = Document::from(self.service().await?);
        let launch = launch(driver);
        let provenance = Provenance::Page { author: author.map(str::to_owned) };
        let writer = self.cluster.writer(&provenance).dry_run(change.dry_run);
        let edit = |live: &Document| apply(live, &change.edit, author, &launch);
        let mut warnings = Vec::new();
        let written = match &change.edit {
            Edit::StartRollout { revision, .. } => {
                if before.version() != change.version {
                    return Err(conflict());
                }
                self.check_is_ready(revision).await?;
                if let Some(why) = why_unmeasured(&self.cluster, &self.key).await {
                    warnings.push(format!(
                        "The rollout will be held at its first step, since it cannot be judged. {}",
                        why.message
                    ));
                }
                self.write_unless_changed(writer, &before, edit).await?
            }
            Edit::PromoteRollout(id) => {
                let state = State::open(&before, id)?;
                let canary = state.canary.as_deref().ok_or_else(no_canary)?;
                self.check_is_ready(canary).await?;
                if awaits_checks(&state) {
                    warnings.push("The canary has not passed its checks.".into());
                }
                self.write(writer, &before, edit).await?
            }
            _ => self.write(writer, &before, edit).await?,
        };
        let after = Document::from(written.after);
        let state = State::of(&after).unwrap_or_default();
        let mut differences = edit::differences(&before, &after);
        differences.summary.insert(0, summary(&change.edit, &state));
        Ok((Differences { warnings, generation: after.generation(), ..differences }, state.id))
    }

    async fn check_is_ready(&self, name: &str) -> Result<()> {
        let revision = self.revision(name).await?;
        if let Some(("True", ..)) = condition(&revision["status"]["conditions"], "Ready") {
            return Ok(());
        }
        let message =
            format!("Revision {} is not ready, so it can take no traffic.", short_revision(name));
        Err(Error::invalid(message, "Wait until it is, or look at its fault."))
    }
}

fn awaits_checks(state: &State) -> bool {
    state.phase == RolloutPhase::Starting && state.check_tag.is_some()
}

fn no_canary() -> Error {
    Error::invalid("Knative has not made the canary's revision yet.", "Try again in a moment.")
}

fn apply(live: &Document, edit: &Edit, author: Option<&str>, launch: &Launch) -> Result<Document> {
    let mut service = live.clone();
    let by = match author {
        Some(name) => format!(" by {name}"),
        None => " by hand".into(),
    };
    let state = match edit {
        Edit::StartRollout { revision, policy } => {
            begin_for_revision(&mut service, revision, policy, launch)?;
            return Ok(service);
        }
        Edit::PromoteRollout(id) => {
            let mut state = State::open(live, id)?;
            state.promote(&mut service, &format!("It was promoted{by}."), now());
            state
        }
        Edit::AbortRollout(id) => {
            let mut state = State::open(live, id)?;
            state.roll_back(&mut service, &format!("It was aborted{by}."), now());
            state
        }
        Edit::ResumeRollout(id) => {
            let mut state = State::open(live, id)?;
            check_can_resume(&state)?;
            state.driver = launch.driver.clone();
            state
        }
        _ => return Ok(service),
    };
    state.store(&mut service);
    Ok(service)
}

fn check_can_resume(state: &State) -> Result<()> {
    if state.phase == RolloutPhase::Held {
        return Err(Error::invalid("The rollout's deadline has passed.", "Promote or abort it."));
    }
    if state.is_driven(now()) {
        let message = format!("The rollout is being driven, by {}.", state.driver.name);
        return Err(Error::new(
            ErrorKind::Conflict,
            message,
            "Let it go on, or promote or abort it.",
        ));
    }
    if awaits_checks(state) {
        let message = "The canary has yet to pass its checks, which only its file has.";
        return Err(Error::invalid(message, "Deploy again, or promote or abort the rollout."));
    }
    Ok(())
}

fn summary(edit: &Edit, state: &State) -> String {
    let stable = short_revision(&state.stable);
    let canary = match &state.canary {
        Some(name) => format!("revision {}", short_revision(name)),
        None => "the canary".into(),
    };
    match edit {
        Edit::StartRollout { policy, .. } => format!(
            "The gateway gives {canary} {} of the traffic, each for at least {} s, and takes it \
             back if it is worse than revision {stable}.",
            Vec::from_iter(policy.steps.iter().map(|step| format!("{step}%"))).join(", "),
            policy.wait_seconds,
        ),
        Edit::PromoteRollout(_) => format!("The rollout ends, and {canary} gets the traffic."),
        Edit::AbortRollout(_) => {
            format!("The rollout of {canary} ends, and revision {stable} keeps the traffic.")
        }
        _ => format!("The gateway drives the rollout of {canary} from here on."),
    }
}
