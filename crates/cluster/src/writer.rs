//! Brings one object to its desired state, for deploys and the page alike.
//!
//! The caller's decision is a pure function of the live object. Where someone else writes first, it
//! is asked again with what is there then, so a write never overwrites what its decision has not
//! seen.

use funcboard_api::{ErrorKind, Result};
use funcboard_knative::{
    edit::{Document, Effect, Provenance},
    fields::without_bookkeeping,
    marks,
};
use funcboard_kubernetes::{
    json::set,
    resource::{Resource, SERVICE},
};
use serde_json::Value;

use crate::objects::Objects;

/// Knative writes the status several times during a rollout, and each write is a conflict for ours.
const MAX_ATTEMPTS: usize = 8;

#[derive(Clone, Copy)]
pub struct Writer<'a> {
    objects: Objects<'a>,
    provenance: &'a Provenance,
    is_dry_run: bool,
    keeps_revision_name: bool,
}

pub struct Written {
    /// The live object from which the last decision was made.
    pub before: Option<Value>,
    /// The server's answer. In a dry run it lacks the author and the commit, which are no part of
    /// the change.
    pub after: Value,
    pub is_changed: bool,
    pub makes_revision: bool,
    /// The template's name, where an earlier revision has it and it was therefore cleared.
    pub freed_name: Option<String>,
}

impl Written {
    fn unchanged(live: &Value) -> Self {
        Self { is_changed: false, ..Self::changed(Some(live), live.clone()) }
    }

    fn changed(before: Option<&Value>, after: Value) -> Self {
        Self {
            before: before.cloned(),
            after,
            is_changed: true,
            makes_revision: false,
            freed_name: None,
        }
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(objects: Objects<'a>, provenance: &'a Provenance) -> Self {
        Self { objects, provenance, is_dry_run: false, keeps_revision_name: false }
    }

    /// The server then checks each write and answers as it would, and stores nothing.
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, objects: self.objects.dry_run(is_dry_run), ..self }
    }

    /// Keeps a revision name that the caller has chosen. If an earlier revision has that name,
    /// Knative refuses the change.
    pub fn keeping_revision_name(self, keeps_revision_name: bool) -> Self {
        Self { keeps_revision_name, ..self }
    }

    /// Creates or replaces the object. `live` is what the caller has read, and `decide` gives the
    /// whole object that is desired instead. An error from `decide` ends the write.
    pub async fn write(
        self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        mut live: Option<Value>,
        mut decide: impl FnMut(Option<&Value>) -> Result<Value>,
    ) -> Result<Written> {
        let mut attempts = 1;
        loop {
            let desired = decide(live.as_ref())?;
            let error = match self.attempt(resource, live.as_ref(), desired).await {
                Ok(written) => return Ok(written),
                Err(error) => error,
            };
            let has_gone = error.kind == ErrorKind::NotFound && live.is_some();
            let has_lost_race = error.kind == ErrorKind::Conflict || has_gone;
            if !has_lost_race || attempts == MAX_ATTEMPTS {
                return Err(error);
            }
            attempts += 1;
            live = self.objects.get(resource, namespace, name).await?;
        }
    }

    async fn attempt(
        self,
        resource: &Resource,
        live: Option<&Value>,
        mut desired: Value,
    ) -> Result<Written> {
        if let Some(live) = live {
            set(
                &mut desired,
                &["metadata", "resourceVersion"],
                live["metadata"]["resourceVersion"].clone(),
            );
            if desired == *live {
                return Ok(Written::unchanged(live));
            }
        }
        match live {
            Some(live) if *resource == SERVICE => {
                self.replace_service(live.clone().into(), desired.into()).await
            }
            None if *resource == SERVICE => self.create_service(desired.into()).await,
            Some(live) => self.replace(resource, live, &desired).await,
            None => Ok(Written::changed(None, self.objects.create(resource, &desired).await?)),
        }
    }

    async fn replace(self, resource: &Resource, live: &Value, desired: &Value) -> Result<Written> {
        let after = self.objects.replace(resource, desired).await?;
        let is_changed = differs(live, &after);
        Ok(Written { is_changed, ..Written::changed(Some(live), after) })
    }

    async fn create_service(self, mut desired: Document) -> Result<Written> {
        desired.check(None)?;
        if !self.is_dry_run {
            desired.finish(Effect::Revision, self.provenance);
        }
        let after = self.objects.create(&SERVICE, &desired).await?;
        Ok(Written { makes_revision: true, ..Written::changed(None, after) })
    }

    async fn replace_service(self, live: Document, mut desired: Document) -> Result<Written> {
        let freed_name =
            if self.keeps_revision_name { None } else { desired.free_revision_name(&live) };
        desired.check(Some(&live))?;
        // Only the server knows that 0.5 is 500m, and what its defaults are.
        let checked = Document::from(self.objects.dry_run(true).replace(&SERVICE, &desired).await?);
        if !differs(&live, &checked) {
            return Ok(Written::unchanged(&live));
        }
        let effect = Effect::of(Some(&live), &checked);
        let after = if self.is_dry_run {
            checked.into()
        } else {
            desired.finish(effect, self.provenance);
            self.objects.replace(&SERVICE, &desired).await?
        };
        Ok(Written {
            makes_revision: effect == Effect::Revision,
            freed_name,
            ..Written::changed(Some(&live), after)
        })
    }
}

/// The records of deploys and rollouts count, although no diff shows them.
fn differs(live: &Value, written: &Value) -> bool {
    let content = |object: &Value| {
        let record = [marks::APPLIED, marks::DEPLOY, marks::ROLLOUT]
            .map(|key| object["metadata"]["annotations"][key].clone());
        (without_bookkeeping(object), record)
    };
    content(live) != content(written)
}
