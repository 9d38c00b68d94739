//! What earlier deploys of this project and service made, and which of it is to go.

use std::collections::HashSet;

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::{
    fields::{name_of, namespace_of, text},
    marks,
    resource::{PING_SOURCE, Resource, SECRET, SERVICE, TRIGGER_KINDS},
};
use futures_util::future::try_join_all;
use serde_json::Value;

use crate::{Action, Deploy, Progress, Step, removal::reason_to_keep};

/// Functions first, so that one is never left running without its Secret.
pub struct Owned(Vec<(&'static Resource, Value)>);

impl Owned {
    pub fn find(&self, resource: &Resource, namespace: &str, name: &str) -> Option<&Value> {
        self.0
            .iter()
            .find(|(kind, object)| *kind == resource && name_of(object) == name && namespace_of(object) == namespace)
            .map(|(_, object)| object)
    }

    /// Everything but what is `wanted`. With `only`, nothing that belongs to other functions.
    pub fn unwanted(&self, wanted: &[&Step], only: Option<&[&str]>) -> Vec<Step> {
        let wanted: HashSet<_> = wanted.iter().map(|step| identity(&step.resource, &step.object)).collect();
        let unwanted = self.0.iter().filter(|(resource, object)| {
            !wanted.contains(&identity(resource, object))
                && only.is_none_or(|names| names.contains(&function_of(resource, object)))
        });
        unwanted.map(|(resource, object)| Step::new(resource, object.clone(), Action::Delete)).collect()
    }
}

fn identity<'a>(resource: &'a Resource, object: &'a Value) -> [&'a str; 4] {
    [resource.group(), &resource.kind, namespace_of(object), name_of(object)]
}

fn function_of<'a>(resource: &Resource, object: &'a Value) -> &'a str {
    let labels = &object["metadata"]["labels"];
    if *resource == SERVICE {
        name_of(object)
    } else {
        labels[marks::FUNCTION].as_str().unwrap_or(text(&labels[marks::TM_FUNCTION]))
    }
}

impl Deploy<'_> {
    /// With the schedules that `tm` made for the file's functions, which would otherwise fire beside ours.
    pub(crate) async fn owned(&self) -> Result<Owned> {
        let mut namespaces: Vec<_> =
            self.manifest.functions.iter().map(|function| self.namespace_for(&function.service)).collect();
        namespaces.extend(
            Some(self.options.namespace.as_str())
                .filter(|own| namespaces.is_empty() || self.cluster.check_in_scope(own).is_ok()),
        );
        namespaces.sort_unstable();
        namespaces.dedup();
        namespaces.iter().try_for_each(|namespace| self.cluster.check_in_scope(namespace))?;
        let selector = format!("{}={}", marks::OWNER, self.owner());
        let kinds =
            [&SERVICE].into_iter().chain(TRIGGER_KINDS).chain([&SECRET]).map(|resource| (resource, selector.as_str()));
        let searches = kinds
            .chain([(&PING_SOURCE, marks::TM_FUNCTION)])
            .flat_map(|search| namespaces.iter().map(move |namespace| (search, *namespace)));
        let found = searches.map(async |((resource, selector), namespace)| {
            match self.cluster.objects().list(resource, namespace, selector).await {
                Ok(None) if *resource == SERVICE => {
                    Err(funcboard_cluster::objects::not_served(&SERVICE.api_version, &SERVICE.kind))
                }
                // Whoever may not list a kind has not deployed any of it, or will be told when they try.
                Err(error) if error.kind == ErrorKind::Forbidden && *resource != SERVICE => Ok(Vec::new()),
                objects => {
                    let is_ours = |object: &Value| {
                        selector != marks::TM_FUNCTION
                            || self
                                .manifest
                                .functions
                                .iter()
                                .any(|defined| defined.name() == function_of(resource, object))
                    };
                    Ok(objects?
                        .into_iter()
                        .flatten()
                        .filter(is_ours)
                        .map(|object| (resource, object))
                        .collect::<Vec<_>>())
                }
            }
        });
        Ok(Owned(try_join_all(found).await?.concat()))
    }

    /// Turns the deletions that must not happen into steps that keep their object.
    pub(crate) fn spare(&self, steps: &mut [Step]) {
        let claim = self.claim();
        for step in steps {
            if let Some(reason) = reason_to_keep(&claim, &step.resource, &step.object) {
                step.keep(reason);
            }
        }
    }

    pub(crate) async fn remove(&self, steps: &[Step]) -> Result<()> {
        for step in steps.iter().filter(|step| step.action == Action::Delete) {
            self.cluster.objects().dry_run(self.options.is_dry_run).delete(&step.resource, &step.object).await?;
        }
        Ok(())
    }

    /// Deletes what a deploy of this file made, whatever the file holds now. Gives how many objects that was.
    pub async fn delete(&self) -> Result<usize> {
        let owned = self.owned().await?;
        let full_name = |given: &String| {
            let prefixed = self.manifest.service.iter().map(|service| format!("{service}-{given}"));
            let mut names = prefixed.chain([given.clone()]);
            names
                .find(|name| {
                    owned.0.iter().any(|(resource, object)| function_of(resource, object) == name)
                        || self.manifest.functions.iter().any(|defined| defined.name() == name)
                })
                .ok_or_else(|| {
                    Error::new(
                        ErrorKind::NotFound,
                        format!("This file has deployed no function {given}."),
                        "Check the name, the environment and the namespace.",
                    )
                })
        };
        let names = self.options.functions.iter().map(full_name).collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let mut steps = owned.unwanted(&[], if names.is_empty() { None } else { Some(&names) });
        for object in self.manifest.others.iter().rev().filter(|_| names.is_empty()) {
            let Ok(resource) = self.cluster.objects().resource_of(object).await else { continue };
            let live = self.cluster.objects().get(&resource, self.namespace_for(object), name_of(object)).await?;
            let live = live.filter(|live| owned.find(&resource, namespace_of(live), name_of(live)).is_none());
            steps.extend(live.map(|live| Step::new(&resource, live, Action::Delete)));
        }
        let claim = self.claim();
        steps.retain(|step| claim.owns(&step.object));
        self.spare(&mut steps);
        (self.report)(Progress::Plan(steps.iter().collect()));
        self.remove(&steps).await?;
        Ok(steps.iter().filter(|step| step.action == Action::Delete).count())
    }
}
