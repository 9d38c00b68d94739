//! Adds and removes a function's triggers.

use funcboard_api::{Differences, Error, ErrorKind, Result, TriggerSpec};
use funcboard_cluster::objects::{Objects, not_served};
use funcboard_knative::{
    diff::diff_objects,
    edit::undo_warning,
    fields::*,
    ingress, marks,
    resource::{DOMAIN_CLAIM, DOMAIN_MAPPING, SERVICE, TRIGGER_KINDS},
    trigger::{TriggerObjects, describe, objects as objects_for},
};
use serde_json::Value;

use crate::Function;

impl Function {
    pub(crate) async fn add_trigger(
        &self,
        objects: Objects<'_>,
        service: &Value,
        spec: &TriggerSpec,
    ) -> Result<Differences> {
        let spec = self.completed(spec).await?;
        let TriggerObjects { mut own, prerequisite } = objects_for(&self.key, &spec)?;
        set(&mut own, &["metadata", "namespace"], self.key.namespace());
        set_owner(&mut own, service);
        let resource = objects.resource_of(&own).await?;
        // Nothing shared is made for a trigger that will be refused.
        objects.dry_run(true).create(&resource, &own).await.map_err(|error| match error.kind {
            ErrorKind::NotFound => not_served(&resource.api_version, &resource.kind),
            ErrorKind::Conflict => Error::invalid(
                format!("The {} {} already exists.", resource.kind, name_of(&own)),
                "Remove that one first.",
            ),
            _ => error,
        })?;
        let mut differences = Differences::default();
        if let Some(shared) = prerequisite {
            self.ensure(objects, shared, &mut differences).await?;
        }
        let created = objects.create(&resource, &own).await?;
        for row in describe(&created, funcboard_cluster::now()).into_iter().take(1) {
            differences
                .summary
                .insert(0, [vec![format!("{}: {}", row.label, row.title)], row.details].concat().join(" · "));
        }
        differences.diff.splice(..0, diff_objects(&Value::Null, &created));
        Ok(differences)
    }

    /// Checks and fills in what only the cluster knows.
    async fn completed(&self, spec: &TriggerSpec) -> Result<TriggerSpec> {
        match spec.clone() {
            TriggerSpec::Subscription { dead_letter: Some(name), .. }
                if self.cluster.objects().get(&SERVICE, self.key.namespace(), &name).await?.is_none() =>
            {
                Err(Error::invalid(
                    format!("There is no function {name} in this namespace."),
                    "Choose another for the dead letters.",
                )
                .at("dead_letter"))
            }
            TriggerSpec::Path { url, gateway, ingress } => {
                // A grant is written into the ingress's namespace, so a request cannot name just any.
                let ingress = self.private_ingress(ingress).await?;
                Ok(TriggerSpec::Path { url, gateway, ingress: Some(ingress) })
            }
            spec => Ok(spec),
        }
    }

    /// The one asked for if it is a usual one, else the one that is there, else Kourier's.
    async fn private_ingress(&self, asked: Option<String>) -> Result<String> {
        let Some(asked) = asked else {
            let found = self.cluster.read_first_ingress(&ingress::PRIVATE).await;
            return Ok(found.map_or(ingress::PRIVATE[0], |(service, _)| service).to_string());
        };
        if ingress::PRIVATE.iter().any(|usual| usual.to_string() == asked) {
            return Ok(asked);
        }
        let message = format!("{asked} is not the private ingress of Kourier, Istio or Contour.");
        Err(Error::invalid(message, "Name another one in serverless.yml.").at("ingress"))
    }

    /// Makes what the trigger shares with others, unless it is there.
    async fn ensure(&self, objects: Objects<'_>, mut shared: Value, differences: &mut Differences) -> Result<()> {
        let resource = objects.resource_of(&shared).await?;
        let namespace =
            Some(namespace_of(&shared)).filter(|own| !own.is_empty()).unwrap_or(self.key.namespace()).to_owned();
        set(&mut shared, &["metadata", "namespace"], resource.is_namespaced.then_some(namespace.as_str()));
        set_label(&mut shared, marks::FUNCTION, (resource == DOMAIN_CLAIM).then_some(self.key.name()));
        let what = format!("{} {}", resource.kind, name_of(&shared));
        let made = match objects.get(&resource, &namespace, name_of(&shared)).await {
            Ok(Some(claim)) if resource == DOMAIN_CLAIM && claim["spec"] != shared["spec"] => {
                return Err(Error::invalid(
                    "Another namespace has claimed this domain.",
                    "Choose another, or ask the cluster's administrator.",
                )
                .at("host"));
            }
            Ok(Some(_)) => return Ok(()),
            Ok(None) => objects.create(&resource, &shared).await,
            Err(error) => Err(error),
        };
        match made {
            Ok(made) => {
                differences.summary.push(format!("The {what} is created."));
                differences
                    .diff
                    .extend([funcboard_api::DiffLine::Gap].into_iter().chain(diff_objects(&Value::Null, &made)));
            }
            Err(error) if error.kind == ErrorKind::NotFound && resource == DOMAIN_CLAIM => {}
            Err(error) if error.kind == ErrorKind::Forbidden => {
                differences.warnings.push(format!(
                    "You may not create the {what}. Unless it exists or the cluster \
                    makes it, have an administrator apply: {shared}"
                ));
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(crate) async fn remove_trigger(&self, objects: Objects<'_>, kind: &str, name: &str) -> Result<Differences> {
        let missing = || {
            Error::new(
                ErrorKind::NotFound,
                format!("{} has no trigger {name} that can be removed here.", self.key.name()),
                "Reload the page.",
            )
        };
        let resource = TRIGGER_KINDS.into_iter().find(|resource| resource.kind == kind).ok_or_else(missing)?;
        let object = objects.get(resource, self.key.namespace(), name).await?.ok_or_else(missing)?;
        let row = describe(&object, 0)
            .into_iter()
            .find(|row| row.function == self.key && row.is_removable)
            .ok_or_else(missing)?;
        objects.delete(resource, &object).await?;
        if *resource == DOMAIN_MAPPING {
            let is_ours = |claim: &Value| {
                claim["metadata"]["labels"].get(marks::FUNCTION).is_some()
                    && claim["spec"]["namespace"] == self.key.namespace()
            };
            if let Some(claim) = objects.get(&DOMAIN_CLAIM, "", name).await.ok().flatten().filter(is_ours) {
                objects.delete(&DOMAIN_CLAIM, &claim).await?;
            }
        }
        let warnings = undo_warning(&object).into_iter().collect();
        Ok(Differences {
            summary: vec![format!("Removes {}: {}", row.label, row.title)],
            warnings,
            diff: diff_objects(&object, &Value::Null),
            ..Differences::default()
        })
    }
}
