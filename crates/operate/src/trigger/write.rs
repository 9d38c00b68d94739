//! Adds, changes and removes a function's triggers.

use funcboard_api::{DiffLine, Differences, Error, ErrorKind, Result, Trigger, TriggerSpec};
use funcboard_cluster::{
    invoke::read_first_ingress,
    objects::{Objects, not_served},
};
use funcboard_knative::{
    diff::diff_objects,
    edit::undo_warning,
    fields::*,
    ingress, trigger,
    trigger::{TriggerObjects, describe, edit},
};
use funcboard_kubernetes::{
    json::*,
    naming::child_name,
    resource::{DOMAIN_MAPPING, Resource, SERVICE, TRIGGER_KINDS},
};
use serde_json::Value;

use crate::Function;

/// A change is tried several times, since a controller may write a status between the read and the
/// write.
const CHANGE_ATTEMPTS: usize = 5;

/// One of the function's triggers, as it is in the cluster.
struct LiveTrigger {
    resource: &'static Resource,
    object: Value,
    row: Trigger,
}

/// Describes a trigger in one line, such as `Schedule: At 09:00 · 0 9 * * * in UTC`.
fn in_words(object: &Value) -> Option<String> {
    // The status is left out, since it describes the object before the change.
    let rows = describe(&without_bookkeeping(object), &[], funcboard_cluster::now());
    let row = rows.into_iter().next()?;
    let mut parts = vec![format!("{}: {}", row.label, row.title)];
    parts.extend(row.details);
    Some(parts.join(" · "))
}

/// A trigger keeps its name when it is edited, so the name for a new trigger can be in use for
/// another. A number is then added to it.
fn unused_name(preferred: &str, existing: &[Value]) -> String {
    let mut name = preferred.to_owned();
    let mut number = 1;
    while existing.iter().any(|other| name_of(other) == name) {
        number += 1;
        name = child_name(preferred, &number.to_string());
    }
    name
}

/// Says in the form's terms why the server would not create a trigger.
fn explain_refusal(error: Error, resource: &Resource, spec: &TriggerSpec) -> Error {
    match error.kind {
        ErrorKind::NotFound => not_served(&resource.api_version, &resource.kind),
        ErrorKind::Conflict if *resource == DOMAIN_MAPPING => {
            Error::invalid("This domain is already in use.", "Choose another.").at("host")
        }
        ErrorKind::Conflict => {
            Error::invalid("This trigger already exists.", "Remove that one first.")
                .at(main_field(spec))
        }
        _ => error,
    }
}

/// The field of the form at which a trigger as a whole is refused.
fn main_field(spec: &TriggerSpec) -> &'static str {
    match spec {
        TriggerSpec::Schedule { .. } => "cron",
        TriggerSpec::Subscription { .. } => "filters",
        TriggerSpec::Domain { .. } => "host",
        TriggerSpec::Path { .. } => "url",
    }
}

/// Whether two paths are one address of one Gateway.
fn is_same_address(a: Option<&TriggerSpec>, b: Option<&TriggerSpec>) -> bool {
    match (a, b) {
        (
            Some(TriggerSpec::Path { url, gateway, .. }),
            Some(TriggerSpec::Path { url: other_url, gateway: other_gateway, .. }),
        ) => url == other_url && gateway == other_gateway,
        _ => false,
    }
}

fn conflict() -> Error {
    Error::new(
        ErrorKind::Conflict,
        "The trigger has changed since you began this edit.",
        "Your input is kept. Review it again, against what is there now.",
    )
}

impl Function {
    pub(crate) async fn add_trigger(
        &self,
        objects: Objects<'_>,
        service: &Value,
        spec: &TriggerSpec,
    ) -> Result<Differences> {
        let spec = self.complete_spec(spec).await?;
        let TriggerObjects { mut own, prerequisite } = trigger::objects(&self.key, &spec)?;
        set(&mut own, &["metadata", "namespace"], self.key.namespace());
        set_owner(&mut own, service);
        let resource = objects.resource_of(&own).await?;
        let neighbours = self.neighbours(&resource).await?;
        self.check_is_new(&own, &spec, &neighbours)?;
        let name = unused_name(name_of(&own), &neighbours);
        set(&mut own, &["metadata", "name"], name);

        // The dry run comes first, so that nothing shared is made for a refused trigger.
        if let Err(error) = objects.dry_run(true).create(&resource, &own).await {
            return Err(explain_refusal(error, &resource, &spec));
        }
        let mut differences = Differences {
            warnings: Vec::from_iter(trigger::warning(&spec)),
            ..Differences::default()
        };
        if let Some(shared) = prerequisite {
            self.ensure_prerequisite(objects, shared, &mut differences).await?;
        }
        let created = objects.create(&resource, &own).await?;
        if let Some(line) = in_words(&created) {
            differences.summary.insert(0, line);
        }
        differences.diff.splice(..0, diff_objects(&Value::Null, &created));
        Ok(differences)
    }

    /// The namespace's objects of a kind. It is empty if they may not be listed, since writing does
    /// not need that right and the API server still refuses a name that is taken.
    async fn neighbours(&self, resource: &Resource) -> Result<Vec<Value>> {
        match self.cluster.objects().list(resource, self.key.namespace(), "").await {
            Err(error) if error.kind == ErrorKind::Forbidden => Ok(Vec::new()),
            Err(error) => Err(error),
            Ok(listed) => Ok(listed.unwrap_or_default()),
        }
    }

    /// Two equal triggers would deliver everything twice.
    fn check_is_new(&self, wanted: &Value, spec: &TriggerSpec, neighbours: &[Value]) -> Result<()> {
        let wanted_spec = edit::spec_of(wanted);
        for other in neighbours {
            let row = describe(other, &[], 0).into_iter().find(|row| !row.is_dead_letter);
            let error = match (spec, row) {
                (TriggerSpec::Domain { host }, row) if name_of(other) == host => {
                    let owner = match &row {
                        Some(row) => row.function.name(),
                        None => "something else",
                    };
                    Error::invalid(
                        format!("{host} already leads to {owner}."),
                        "Choose another domain, or remove it there first.",
                    )
                }
                (TriggerSpec::Path { url, .. }, Some(row))
                    if is_same_address(row.spec.as_ref(), wanted_spec.as_ref()) =>
                {
                    Error::invalid(
                        format!("{url} already leads to {}.", row.function.name()),
                        "Choose another path, or remove it there first.",
                    )
                }
                (_, Some(row)) if row.function == self.key && row.spec == wanted_spec => {
                    Error::invalid(
                        "This trigger already exists.",
                        "Edit that one, or change something here.",
                    )
                }
                _ => continue,
            };
            return Err(error.at(main_field(spec)));
        }
        Ok(())
    }

    /// `version` is the version of the trigger that the user saw.
    pub(crate) async fn change_trigger(
        &self,
        objects: Objects<'_>,
        service: &Value,
        (kind, name, version): (&str, &str, &str),
        spec: &TriggerSpec,
    ) -> Result<Differences> {
        for _ in 0..CHANGE_ATTEMPTS {
            let found = self.find_trigger(kind, name).await?;
            if found.row.version != version {
                break;
            }
            match self.change_live_trigger(objects, service, found, spec).await {
                Err(error) if error.kind == ErrorKind::Conflict => {}
                outcome => return outcome,
            }
        }
        Err(conflict())
    }

    async fn change_live_trigger(
        &self,
        objects: Objects<'_>,
        service: &Value,
        found: LiveTrigger,
        spec: &TriggerSpec,
    ) -> Result<Differences> {
        let mut wanted = trigger::objects(&self.key, spec)?.own;
        set(&mut wanted, &["metadata", "namespace"], self.key.namespace());
        if found.row.spec.is_none() || !found.resource.is_kind_of(&wanted) {
            return Err(Error::invalid(
                "This trigger cannot be changed into that here.",
                "Remove it and add another, or edit it with kubectl.",
            ));
        }
        let Some(edited) = edit::edited(&found.object, &wanted) else {
            return self.replace_trigger(objects, service, found, spec).await;
        };
        if edited == found.object {
            return Ok(Differences::default());
        }
        self.check_dead_letter(spec).await?;
        let mut neighbours = self.neighbours(found.resource).await?;
        neighbours.retain(|other| name_of(other) != found.row.name);
        self.check_is_new(&edited, spec, &neighbours)?;
        let written = objects.replace(found.resource, &edited).await?;
        Ok(Differences {
            summary: Vec::from_iter(in_words(&written)),
            warnings: trigger::warning(spec)
                .into_iter()
                .chain(undo_warning(&found.object))
                .collect(),
            diff: diff_objects(&found.object, &written),
            ..Differences::default()
        })
    }

    /// The new trigger is added before the old one is removed, so that a failure midway never
    /// leaves the function with neither.
    async fn replace_trigger(
        &self,
        objects: Objects<'_>,
        service: &Value,
        found: LiveTrigger,
        spec: &TriggerSpec,
    ) -> Result<Differences> {
        objects.dry_run(true).delete(found.resource, &found.object).await?;
        let mut differences = self.add_trigger(objects, service, spec).await?;
        let removed = self.remove_live_trigger(objects, &found).await.map_err(|error| {
            let message = format!(
                "The new trigger was added, and the old one is still there. {}",
                error.message
            );
            Error::new(ErrorKind::Upstream, message, "Remove the old one.")
        })?;
        differences.summary.extend(removed.summary);
        differences.diff.push(DiffLine::Gap);
        differences.diff.extend(removed.diff);
        differences.warnings.push(match spec {
            TriggerSpec::Domain { .. } => format!(
                "{} stops working at once, even if the new domain is not ready yet.",
                found.row.name
            ),
            _ => "Knative cannot move a trigger to another broker, so this makes a new one, with \
                  only what the form shows."
                .into(),
        });
        if found.row.is_from_file {
            differences.warnings.push(
                "The repository defines the old trigger, so its next deploy brings that back \
                 beside the new one."
                    .into(),
            );
        }
        Ok(differences)
    }

    /// Checks and fills in what only the cluster knows.
    async fn complete_spec(&self, spec: &TriggerSpec) -> Result<TriggerSpec> {
        self.check_dead_letter(spec).await?;
        let TriggerSpec::Path { url, gateway, ingress } = spec.clone() else {
            return Ok(spec.clone());
        };
        // A grant is written into the ingress's namespace, so a request may name only a known
        // ingress.
        let ingress = self.private_ingress(ingress).await?;
        Ok(TriggerSpec::Path { url, gateway, ingress: Some(ingress) })
    }

    async fn check_dead_letter(&self, spec: &TriggerSpec) -> Result<()> {
        let TriggerSpec::Subscription { dead_letter: Some(name), .. } = spec else { return Ok(()) };
        let found = self.cluster.objects().get(&SERVICE, self.key.namespace(), name).await;
        match found {
            Ok(Some(_)) => Ok(()),
            Ok(None) => {
                let message = format!("There is no function {name} in this namespace.");
                Err(Error::invalid(message, "Choose another for the dead letters.")
                    .at("dead_letter"))
            }
            Err(error) if error.kind == ErrorKind::Invalid => Err(error.at("dead_letter")),
            Err(error) => Err(error),
        }
    }

    /// An ingress that is asked for must be a usual one. If none is asked for, this gives the one
    /// that the cluster has, or else Kourier's.
    async fn private_ingress(&self, asked: Option<String>) -> Result<String> {
        let Some(asked) = asked else {
            let found = read_first_ingress(&self.cluster, &ingress::PRIVATE).await;
            return match found {
                Some((service, _)) => Ok(service.to_string()),
                None => Ok(ingress::PRIVATE[0].to_string()),
            };
        };
        if ingress::PRIVATE.iter().any(|usual| usual.to_string() == asked) {
            return Ok(asked);
        }
        let message = format!("{asked} is not the private ingress of Kourier, Istio or Contour.");
        Err(Error::invalid(message, "Name another one in serverless.yml.").at("ingress"))
    }

    pub(crate) async fn remove_trigger(
        &self,
        objects: Objects<'_>,
        kind: &str,
        name: &str,
    ) -> Result<Differences> {
        let found = self.find_trigger(kind, name).await?;
        self.remove_live_trigger(objects, &found).await
    }

    async fn remove_live_trigger(
        &self,
        objects: Objects<'_>,
        LiveTrigger { resource, object, row }: &LiveTrigger,
    ) -> Result<Differences> {
        objects.delete(resource, object).await?;
        if **resource == DOMAIN_MAPPING {
            self.release_claim(objects, &row.name).await?;
        }
        Ok(Differences {
            summary: vec![format!("Removes {}: {}", row.label, row.title)],
            warnings: Vec::from_iter(undo_warning(object)),
            diff: diff_objects(object, &Value::Null),
            ..Differences::default()
        })
    }

    /// Reads one of this function's triggers. Another function's trigger counts as missing.
    async fn find_trigger(&self, kind: &str, name: &str) -> Result<LiveTrigger> {
        let missing = || {
            let message =
                format!("{} has no trigger {name} that can be changed here.", self.key.name());
            Error::new(ErrorKind::NotFound, message, "Someone may have removed it.")
        };
        let resource =
            TRIGGER_KINDS.into_iter().find(|resource| resource.kind == kind).ok_or_else(missing)?;
        let object = self.cluster.objects().get(resource, self.key.namespace(), name).await?;
        let object = object.ok_or_else(missing)?;
        let row = describe(&object, &[], 0)
            .into_iter()
            .find(|row| row.function == self.key && row.is_removable)
            .ok_or_else(missing)?;
        Ok(LiveTrigger { resource, object, row })
    }
}
