//! Carries out an [`Edit`], or previews it.

use funcboard_api::{Change, Differences, Edit, Error, ErrorKind, Result};
use funcboard_cluster::random_secret;
use funcboard_knative::{
    diff::diff_objects,
    edit::{self, settings, traffic},
    fields::*,
    marks,
    resource::{REVISION, SERVICE},
    trigger::hook,
};
use serde_json::Value;

use crate::{Function, secret::check_secret};

/// A status that Knative writes between our read and our write is no reason to trouble the user.
const ATTEMPTS: usize = 5;

fn conflict() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "The function has changed since you began this edit.",
        "Your input is kept. Review it again, against what is there now.",
    )
}

fn removal(summary: String, object: &Value) -> Differences {
    Differences { summary: vec![summary], diff: diff_objects(object, &Value::Null), ..Differences::default() }
}

impl Function {
    /// `author` is recorded on a revision that this makes.
    pub async fn change(&self, change: &Change, author: Option<&str>) -> Result<Differences> {
        let objects = self.cluster.objects().dry_run(change.dry_run);
        for _ in 0..ATTEMPTS {
            let service = self.service().await?;
            if edit::version(&service) != change.version {
                break;
            }
            match &change.edit {
                Edit::AddTrigger(spec) => return self.add_trigger(objects, &service, spec).await,
                Edit::ChangeTrigger { kind, name, version, spec } => {
                    return self.change_trigger(objects, &service, (kind, name, version), spec).await;
                }
                Edit::RemoveTrigger { kind, name } => return self.remove_trigger(objects, kind, name).await,
                Edit::DeleteRevision(name) => {
                    traffic::check_unused(&service, name)?;
                    let revision = self.revision(name).await?;
                    return objects
                        .delete(&REVISION, &revision)
                        .await
                        .map(|()| removal(format!("The revision {name} is deleted."), &revision));
                }
                Edit::Delete => {
                    let summary =
                        format!("{} is deleted, with its revisions and the triggers made here.", self.key.name());
                    let warnings = edit::undo_warning(&service).into_iter().collect();
                    return objects
                        .delete(&SERVICE, &service)
                        .await
                        .map(|()| Differences { warnings, ..removal(summary, &service) });
                }
                _ => match self.edit_service(change, &service, author).await {
                    Err(error) if error.kind == ErrorKind::Conflict => {}
                    outcome => return outcome,
                },
            }
        }
        Err(conflict())
    }

    async fn edit_service(&self, change: &Change, service: &Value, author: Option<&str>) -> Result<Differences> {
        let mut edited = service.clone();
        let mut notes = Vec::new();
        let mut token = None;
        let now = format!("{}-{:04x}", funcboard_cluster::now(), fastrand::u16(..));
        match &change.edit {
            Edit::Settings(typed) => settings::write(&mut edited, typed)?,
            Edit::Traffic(targets) => self.route(&mut edited, targets, &mut notes).await?,
            Edit::RollBack(revision) => {
                self.route(&mut edited, &traffic::all_to(traffic::read(service), Some(revision)), &mut notes).await?
            }
            Edit::FollowLatest => {
                self.route(&mut edited, &traffic::all_to(traffic::read(service), None), &mut notes).await?
            }
            Edit::Tag(revisions) => self.route(&mut edited, &traffic::tagged(service, revisions), &mut notes).await?,
            Edit::Redeploy => set_template_annotation(&mut edited, marks::RESTART, now),
            Edit::Yaml(typed) => edit::replace_with(&mut edited, funcboard_manifest::read_service(typed)?)?,
            Edit::Code(code) => edit::set_code(&mut edited, code)?,
            Edit::Files(texts) => funcboard_knative::carried::set_files(&mut edited, texts)?,
            Edit::Secret { name, key, value } => {
                check_secret(name, key, value)?;
                edit::use_secret(&mut edited, name, key, &now);
            }
            Edit::Hook(is_on) => {
                token = is_on.then(random_secret).transpose()?;
                edit::set_hook(&mut edited, token.as_deref());
            }
            Edit::SetHook { events, new_token } => {
                token = new_token.then(random_secret).transpose()?;
                hook::set(&mut edited, token.as_deref(), events)?;
            }
            Edit::AddTrigger(_)
            | Edit::ChangeTrigger { .. }
            | Edit::RemoveTrigger { .. }
            | Edit::DeleteRevision(_)
            | Edit::Delete => {}
        }
        if edited == *service {
            return Ok(Differences::default());
        }
        notes.extend(edit::finish(service, &mut edited, author));
        let objects = self.cluster.objects().dry_run(change.dry_run);
        let mut summary = Vec::new();
        match &change.edit {
            Edit::Secret { name, key, value } => {
                // The Secret is not touched for a Service that will be refused.
                objects.dry_run(true).replace(&SERVICE, &edited).await?;
                summary.push(self.write_secret(objects, name, key, value).await?);
            }
            Edit::Hook(true) => {
                summary.push("A new token is made for GitLab's webhooks, and any earlier one stops working.".into())
            }
            Edit::SetHook { new_token, .. } => summary.extend(hook::summary(service, &edited, *new_token)),
            Edit::Hook(false) => summary.push("GitLab's webhooks are refused from now on.".into()),
            _ => {}
        }
        let written = objects.replace(&SERVICE, &edited).await.map_err(|error| match &change.edit {
            Edit::Settings(typed) => settings::locate(&edited, typed, error),
            _ => error,
        })?;
        let differences = edit::differences(service, &written);
        summary.extend(differences.summary);
        if written["spec"]["template"] != service["spec"]["template"] {
            summary.push("Knative makes a new revision.".into());
        }
        Ok(Differences {
            summary,
            warnings: notes,
            diff: differences.diff,
            token: token.filter(|_| !change.dry_run),
            generation: written["metadata"]["generation"].as_i64(),
        })
    }

    /// Knative accepts traffic for a revision that is missing or broken, and then fails the whole route.
    async fn route(
        &self,
        service: &mut Value,
        targets: &[funcboard_api::TrafficTarget],
        notes: &mut Vec<String>,
    ) -> Result<()> {
        let mut existing = Vec::new();
        let mut are_readable = true;
        for name in targets
            .iter()
            .take(100)
            .filter(|target| target.percent > 0 || !target.tag.is_empty())
            .filter_map(|target| target.revision.as_deref())
        {
            match self.revision(name).await {
                Ok(revision) => {
                    let failed =
                        condition(&revision["status"]["conditions"], "Ready").filter(|(status, ..)| *status == "False");
                    notes.extend(failed.map(|(_, reason, _)| {
                        format!(
                            "{name} has failed ({reason}), and Knative routes nothing anew while a target is not ready."
                        )
                    }));
                    existing.push(name);
                }
                Err(error) if error.kind == ErrorKind::Forbidden => are_readable = false,
                Err(error) if error.kind == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        traffic::write(service, targets, are_readable.then_some(&existing))
    }
}
