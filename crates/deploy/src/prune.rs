//! Plans and carries out deletions: those at the end of a deploy, and `delete`.

use std::collections::BTreeSet;

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::{
    fields::{name_of, namespace_of},
    resource::{REVISION, SECRET, SERVICE},
};

use crate::{
    Action, Deploy, Progress, Step,
    owned::{Owned, function_of},
    removal::reason_to_keep,
    secret_use::SecretUse,
};

const PIPED: &str = "piped input never prunes";
const OF_ANOTHER_MANIFEST: &str = "another manifest of this name deployed it; deploy --prune deletes it";

fn belongs_to(step: &Step, functions: &[&str]) -> bool {
    functions.contains(&function_of(&step.resource, &step.object))
}

fn keep_other_manifests(steps: &mut [Step], owned: &Owned) {
    let Some(lineage) = &owned.lineage else { return };
    for step in steps.iter_mut().filter(|step| !lineage.includes(&step.object)) {
        step.keep(OF_ANOTHER_MANIFEST);
    }
}

impl Deploy<'_> {
    /// What a deploy of the `selected` functions does with the objects that it no longer wants.
    pub(crate) async fn plan_pruning(&self, owned: &Owned, wanted: &[&Step], selected: &[&str]) -> Result<Vec<Step>> {
        let is_named = !self.options.functions.is_empty();
        // A manifest's triggers and Secrets are among its other objects, which such a deploy leaves alone.
        if is_named && self.manifest.service.is_none() {
            return Ok(Vec::new());
        }
        let mut steps = owned.unwanted(wanted);
        if is_named || !self.manifest.is_whole || self.manifest.is_piped {
            steps.retain(|step| belongs_to(step, selected));
        }
        let empties = self.options.allows_empty && selected.is_empty();
        if self.manifest.is_piped {
            steps.iter_mut().for_each(|step| step.keep(PIPED));
        } else if !self.options.prunes_all && !empties {
            keep_other_manifests(&mut steps, owned);
        }
        self.spare(&mut steps, owned, wanted).await?;
        Ok(steps)
    }

    /// Turns the deletions that must not happen into steps that keep their object.
    async fn spare(&self, steps: &mut [Step], owned: &Owned, wanted: &[&Step]) -> Result<()> {
        let claim = self.claim();
        for step in steps.iter_mut() {
            if let Some(reason) = reason_to_keep(&claim, &step.resource, &step.object) {
                step.keep(reason);
            }
        }
        let deletions = steps.iter_mut().filter(|step| step.action == Action::Delete);
        let (mut secrets, others): (Vec<_>, Vec<_>) = deletions.partition(|step| step.resource == SECRET);
        let deleted: Vec<_> = others.iter().filter(|step| step.resource == SERVICE).map(|step| &step.object).collect();
        let live = owned.objects.iter().chain(&owned.foreign).map(|(_, object)| object);
        let services: Vec<_> =
            live.chain(wanted.iter().map(|step| &step.object)).filter(|object| SERVICE.is_kind_of(object)).collect();
        let namespaces: BTreeSet<_> = secrets.iter().map(|step| namespace_of(&step.object).to_owned()).collect();
        for namespace in namespaces {
            let revisions = match self.cluster.objects().list(&REVISION, &namespace, "").await {
                Err(error) if error.kind == ErrorKind::Forbidden => None,
                revisions => revisions?,
            };
            let secret_use = SecretUse::new(&namespace, &services, revisions.as_deref(), &deleted);
            for step in secrets.iter_mut().filter(|step| namespace_of(&step.object) == namespace) {
                if let Some(reason) = secret_use.reason_to_keep(&step.object) {
                    step.keep(reason);
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn remove(&self, steps: &[Step]) -> Result<()> {
        for step in steps.iter().filter(|step| step.action == Action::Delete) {
            self.cluster.objects().dry_run(self.options.is_dry_run).delete(&step.resource, &step.object).await?;
        }
        Ok(())
    }

    /// Deletes what a deploy of this file made, even where the file no longer has it. Gives how many objects that was.
    pub async fn delete(&self) -> Result<usize> {
        let owned = self.owned().await?;
        let named =
            self.options.functions.iter().map(|given| self.full_name(given, &owned)).collect::<Result<Vec<_>>>()?;
        let named: Vec<_> = named.iter().map(String::as_str).collect();
        let mut steps = owned.unwanted(&[]);
        if named.is_empty() {
            if self.manifest.is_piped {
                steps.retain(|Step { resource, object, .. }| {
                    self.defines(function_of(resource, object)) || self.declares(resource, object)
                });
            }
            keep_other_manifests(&mut steps, &owned);
            steps.extend(self.deletions_of_other_kinds(&owned).await?);
        } else {
            steps.retain(|step| belongs_to(step, &named));
        }
        let claim = self.claim();
        steps.retain(|step| claim.owns(&step.object) && claim.other_environment(&step.object).is_none());
        if steps.is_empty() {
            self.check_is_not_foreign(&owned, &named)?;
        }
        self.spare(&mut steps, &owned, &[]).await?;
        (self.report)(Progress::Plan(steps.iter().collect()));
        self.remove(&steps).await?;
        Ok(steps.iter().filter(|step| step.action == Action::Delete).count())
    }

    /// Fails where there is nothing to delete because the file's functions are another environment's.
    fn check_is_not_foreign(&self, owned: &Owned, named: &[&str]) -> Result<()> {
        let claim = self.claim();
        for (resource, live) in &owned.foreign {
            let is_meant = if named.is_empty() { self.defines(name_of(live)) } else { named.contains(&name_of(live)) };
            if **resource == SERVICE
                && is_meant
                && let Some(whose) = claim.other_environment(live)
            {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("Nothing was deleted. The Service {} {whose}.", name_of(live)),
                    "Check the environment and the namespace. To delete it, run this for its own environment.",
                ));
            }
        }
        Ok(())
    }

    fn full_name(&self, given: &str, owned: &Owned) -> Result<String> {
        let prefixed = self.manifest.service.iter().map(|service| format!("{service}-{given}"));
        let is_deployed =
            |name: &str| owned.objects.iter().any(|(resource, object)| function_of(resource, object) == name);
        prefixed.chain([given.to_owned()]).find(|name| is_deployed(name) || self.defines(name)).ok_or_else(|| {
            Error::new(
                ErrorKind::NotFound,
                format!("This file has deployed no function {given}."),
                "Check the name, the environment and the namespace.",
            )
        })
    }

    /// No label search finds the kinds that are not pruned, so these are the ones that the file has now.
    async fn deletions_of_other_kinds(&self, owned: &Owned) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for object in self.manifest.others.iter().rev() {
            let Ok(resource) = self.cluster.objects().resource_of(object).await else { continue };
            if let Some(live) =
                self.cluster.objects().get(&resource, self.namespace_for(object), name_of(object)).await?
                && owned.find(&resource, namespace_of(&live), name_of(&live)).is_none()
            {
                steps.push(Step::new(&resource, live, Action::Delete));
            }
        }
        Ok(steps)
    }
}
