//! A whole deploy, from the plan to the pruning.

use std::time::Duration;

use funcboard_api::{Error, ErrorKind, FunctionKey, Result};
use funcboard_build::{confinement, sweep};
use funcboard_knative::{
    fields::*,
    resource::{NAMESPACE, SERVICE},
};
use funcboard_manifest::Function;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::Semaphore;

use crate::{
    Action, Deploy, Outcome, Progress, Step, credentials::without_string_data, owned::Owned, prepare::Prepared,
    triggers::AwaitedTrigger,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const PARALLEL_FUNCTIONS: usize = 16;
const PARALLEL_BUILDS: usize = 3;

impl Deploy<'_> {
    pub(crate) fn timeout(&self) -> Duration {
        self.manifest.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    /// An error means that the plan could not be made, or that shared objects could not be written or deleted.
    pub async fn run(&self) -> Result<Outcome> {
        let selected = self.selected()?;
        let owned = self.owned().await?;
        let has_code = selected.iter().any(|function| function.code.is_some());
        let user = if has_code { confinement::user_in(self.cluster).await? } else { None };
        let preparing: Vec<_> = selected.iter().map(|function| self.prepare(function, &owned, user)).collect();
        let functions: Vec<_> = stream::iter(preparing).buffered(PARALLEL_FUNCTIONS).try_collect().await?;
        let shared = self.shared(&functions, &owned).await?;

        let own = functions
            .iter()
            .flat_map(|function| function.secret.iter().chain([&function.service]).chain(&function.triggers));
        let wanted: Vec<_> = shared.iter().chain(own).collect();
        let names: Vec<_> = selected.iter().map(|function| function.name()).collect();
        let unwanted = self.plan_pruning(&owned, &wanted, &names).await?;
        let deletions: Vec<_> = unwanted.iter().filter(|step| step.action == Action::Delete).collect();
        let deleted_functions: Vec<_> = deletions.iter().filter(|step| step.resource == SERVICE).collect();
        if selected.is_empty() && !deleted_functions.is_empty() && !self.options.allows_empty {
            let count = deleted_functions.len();
            let message = format!("The file defines no function, so this would delete all {count} that it deployed.");
            return Err(Error::invalid(message, "If that is meant, pass --allow-empty."));
        }
        (self.report)(Progress::Plan(wanted.into_iter().chain(&unwanted).collect()));
        let mut warnings: Vec<_> = functions.iter().flat_map(|function| function.warnings.clone()).collect();
        warnings.sort();
        warnings.dedup();
        for warning in warnings {
            (self.report)(Progress::Warning(warning));
        }
        if self.options.is_dry_run {
            return self.remove(&unwanted).await.map(|()| Outcome::default());
        }

        let own_triggers = functions.iter().flat_map(|function| &function.triggers);
        let triggers = shared.iter().chain(own_triggers).filter_map(AwaitedTrigger::of).collect();
        for step in shared {
            self.apply(step).await?;
        }
        let mut outcome = self.roll_out(functions).await;
        // A trigger cannot become ready before its function has.
        if self.options.waits && outcome.failures.is_empty() {
            outcome.failures = self.wait_for_triggers(triggers).await;
        }
        if outcome.failures.is_empty() {
            self.remove(&unwanted).await?;
            for step in deleted_functions {
                (self.report)(Progress::Note(step.name(), "deleted".into()));
            }
        } else if !deletions.is_empty() {
            (self.report)(Progress::Warning("Nothing was deleted, since the deploy failed.".into()));
        }
        Ok(outcome)
    }

    pub(crate) fn selected(&self) -> Result<Vec<&Function>> {
        let all = &self.manifest.functions;
        let named = &self.options.functions;
        let is_called = |function: &Function, name: &String| function.key == *name || function.name() == name;
        if let Some(unknown) = named.iter().find(|name| !all.iter().any(|function| is_called(function, name))) {
            let keys: Vec<_> = all.iter().map(|function| function.key.as_str()).collect();
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("The file has no function {unknown}."),
                format!("Its functions are: {}.", keys.join(", ")),
            ));
        }
        Ok(all
            .iter()
            .filter(|function| named.is_empty() || named.iter().any(|name| is_called(function, name)))
            .collect())
    }

    /// What is written before any function: the namespace, the file's other objects, and what functions share.
    async fn shared(&self, functions: &[Prepared], owned: &Owned) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        if self.options.creates_namespace && !self.declares_namespace(&self.options.namespace) {
            steps.extend(self.plan_if_missing(&NAMESPACE, NAMESPACE.named(&self.options.namespace)).await?);
        }
        for object in self.manifest.others.iter().filter(|_| self.options.functions.is_empty()) {
            let resource = self.cluster.objects().resource_of(object).await?;
            steps.push(
                self.plan_own(&resource, without_string_data(object.clone()), self.namespace_for(object), owned)
                    .await?,
            );
        }
        for step in functions.iter().flat_map(|function| &function.shared) {
            if !steps.iter().any(|earlier| earlier.resource == step.resource && earlier.name() == step.name()) {
                steps.push(step.clone());
            }
        }
        Ok(steps)
    }

    /// One function's failure stops no other.
    async fn roll_out(&self, functions: Vec<Prepared>) -> Outcome {
        if functions.iter().any(|function| function.build.is_some()) {
            sweep(self.cluster, &self.options.namespace, &self.options.run_id).await;
        }
        let builders = Semaphore::new(PARALLEL_BUILDS);
        let writers = Semaphore::new(PARALLEL_FUNCTIONS);
        let names: Vec<_> = functions.iter().map(|function| function.name.clone()).collect();
        let written = futures_util::future::join_all(
            functions.into_iter().map(|function| self.write(function, &builders, &writers)),
        )
        .await;
        let mut outcome = Outcome::default();
        let mut awaited = Vec::new();
        for (name, result) in names.into_iter().zip(written) {
            match result {
                Ok(generation) => awaited.push(generation),
                Err(error) => outcome.failures.push((name, error)),
            }
        }
        if self.options.waits && !awaited.is_empty() {
            self.wait(awaited, &mut outcome).await;
        }
        outcome
    }

    /// Gives the generation to wait for.
    async fn write(&self, function: Prepared, builders: &Semaphore, writers: &Semaphore) -> Result<(FunctionKey, i64)> {
        let Prepared { name, secret, build, mut service, triggers, .. } = function;
        if let Some(build) = build {
            let _place = builders.acquire().await;
            (self.report)(Progress::Note(&name, format!("building {}", build.image)));
            let image = build.run(self.cluster, &|line| (self.report)(Progress::BuildLog(&name, line))).await?;
            change_container(&mut service.object, |container| set(container, &["image"], image));
            service.action = Action::Change(Vec::new());
        }
        let _place = writers.acquire().await;
        if let Some(secret) = secret {
            self.apply(secret).await?;
        }
        let is_changed = service.action != Action::Unchanged;
        let service = self.apply(service).await?;
        for mut trigger in triggers {
            set_owner(&mut trigger.object, &service);
            self.apply(trigger).await?;
        }
        if is_changed {
            (self.report)(Progress::Note(&name, "applied".into()));
        }
        Ok((
            FunctionKey::new(namespace_of(&service), &name)?,
            service["metadata"]["generation"].as_i64().unwrap_or_default(),
        ))
    }
}
