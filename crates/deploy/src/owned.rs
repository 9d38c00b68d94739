//! What earlier deploys of this project and service made.

use std::collections::HashSet;

use funcboard_api::{ErrorKind, Result};
use funcboard_cluster::objects::not_served;
use funcboard_knative::{
    fields::{name_of, namespace_of, text},
    marks,
    resource::{PING_SOURCE, Resource, SECRET, SERVICE, TRIGGER_KINDS},
};
use futures_util::future::try_join_all;
use serde_json::Value;

use crate::{Action, Deploy, Step, lineage::Lineage};

pub struct Owned {
    /// Functions come first, so that one is never left running without its Secret.
    pub objects: Vec<(&'static Resource, Value)>,
    /// What the same file made for other environments. It is neither pruned nor deleted.
    pub foreign: Vec<(&'static Resource, Value)>,
    /// Only a file of Kubernetes objects has one. A `serverless.yml` is known by its `service`.
    pub lineage: Option<Lineage>,
}

impl Owned {
    pub fn find(&self, resource: &Resource, namespace: &str, name: &str) -> Option<&Value> {
        self.objects
            .iter()
            .find(|(kind, object)| *kind == resource && name_of(object) == name && namespace_of(object) == namespace)
            .map(|(_, object)| object)
    }

    pub fn of_function(&self, resource: &Resource, namespace: &str, function: &str) -> impl Iterator<Item = &Value> {
        let of_function = self.objects.iter().filter(move |(kind, object)| {
            *kind == resource && function_of(kind, object) == function && namespace_of(object) == namespace
        });
        of_function.map(|(_, object)| object)
    }

    /// A deletion of everything but what is `wanted`.
    pub fn unwanted(&self, wanted: &[&Step]) -> Vec<Step> {
        let wanted: HashSet<_> = wanted.iter().map(|step| identity(&step.resource, &step.object)).collect();
        let unwanted = self.objects.iter().filter(|(resource, object)| !wanted.contains(&identity(resource, object)));
        unwanted.map(|(resource, object)| Step::new(resource, object.clone(), Action::Delete)).collect()
    }
}

fn identity<'a>(resource: &'a Resource, object: &'a Value) -> [&'a str; 4] {
    [resource.group(), &resource.kind, namespace_of(object), name_of(object)]
}

fn pruned_kinds() -> impl Iterator<Item = &'static Resource> {
    [&SERVICE].into_iter().chain(TRIGGER_KINDS).chain([&SECRET])
}

pub fn is_pruned(resource: &Resource) -> bool {
    pruned_kinds().any(|kind| kind == resource)
}

/// The name of the function that an object is or belongs to. It is empty for a shared one.
pub fn function_of<'a>(resource: &Resource, object: &'a Value) -> &'a str {
    let labels = &object["metadata"]["labels"];
    if *resource == SERVICE {
        name_of(object)
    } else {
        labels[marks::FUNCTION].as_str().unwrap_or(text(&labels[marks::TM_FUNCTION]))
    }
}

impl Deploy<'_> {
    pub(crate) fn defines(&self, function: &str) -> bool {
        self.manifest.functions.iter().any(|defined| defined.name() == function)
    }

    /// Whether the file has this very object among its other objects.
    pub(crate) fn declares(&self, resource: &Resource, live: &Value) -> bool {
        self.manifest.others.iter().any(|object| {
            resource.is_kind_of(object)
                && name_of(object) == name_of(live)
                && (!resource.is_namespaced || self.namespace_for(object) == namespace_of(live))
        })
    }

    pub(crate) async fn owned(&self) -> Result<Owned> {
        let namespaces = self.namespaces()?;
        let selector = self.claim().selector();
        let searches =
            pruned_kinds().flat_map(|resource| namespaces.iter().map(move |namespace| (resource, *namespace)));
        let own = try_join_all(searches.map(|(resource, namespace)| self.list(resource, namespace, &selector)));
        // The schedules that `tm` made for the file's functions would otherwise fire beside ours.
        let of_tm =
            try_join_all(namespaces.iter().map(|namespace| self.list(&PING_SOURCE, namespace, marks::TM_FUNCTION)));
        let (own, of_tm) = tokio::try_join!(own, of_tm)?;
        let mut objects = own.concat();
        objects.extend(of_tm.concat().into_iter().filter(|(kind, object)| self.defines(function_of(kind, object))));
        let claim = self.claim();
        // A function that is taken over brings its triggers and Secrets with it.
        let adopted = if claim.adopts { self.selected()? } else { Vec::new() };
        let adopted: HashSet<_> = adopted.into_iter().map(|function| function.name()).collect();
        let (objects, foreign): (Vec<_>, Vec<_>) = objects.into_iter().partition(|(resource, live)| {
            adopted.contains(function_of(resource, live)) || claim.other_environment(live).is_none()
        });
        let lineage = self.lineage(&objects);
        Ok(Owned { objects, foreign, lineage })
    }

    fn namespaces(&self) -> Result<Vec<&str>> {
        let mut namespaces: Vec<_> =
            self.manifest.functions.iter().map(|function| self.namespace_for(&function.service)).collect();
        if namespaces.is_empty() || self.cluster.check_in_scope(&self.options.namespace).is_ok() {
            namespaces.push(&self.options.namespace);
        }
        namespaces.sort_unstable();
        namespaces.dedup();
        namespaces.iter().try_for_each(|namespace| self.cluster.check_in_scope(namespace))?;
        Ok(namespaces)
    }

    async fn list(
        &self,
        resource: &'static Resource,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<(&'static Resource, Value)>> {
        match self.cluster.objects().list(resource, namespace, selector).await {
            Ok(None) if *resource == SERVICE => Err(not_served(&SERVICE.api_version, &SERVICE.kind)),
            // Whoever may not list a kind has not deployed any of it, or will be told when they try.
            Err(error) if error.kind == ErrorKind::Forbidden && *resource != SERVICE => Ok(Vec::new()),
            objects => Ok(objects?.into_iter().flatten().map(|object| (resource, object)).collect()),
        }
    }

    fn lineage(&self, objects: &[(&'static Resource, Value)]) -> Option<Lineage> {
        if self.manifest.service.is_some() || self.manifest.is_piped {
            return None;
        }
        let functions = self.manifest.functions.iter();
        let services: HashSet<_> = functions.map(|each| (self.namespace_for(&each.service), each.name())).collect();
        let claim = self.claim();
        let mut deployed = Vec::new();
        let mut shared = Vec::new();
        for (resource, live) in objects.iter().filter(|(_, live)| claim.owns(live)) {
            deployed.push(live);
            // A manifest with no Service can be known only by its other objects.
            let is_shared = if services.is_empty() {
                self.declares(resource, live)
            } else {
                **resource == SERVICE && services.contains(&(namespace_of(live), name_of(live)))
            };
            if is_shared {
                shared.push(live);
            }
        }
        Some(Lineage::of(&deployed, &shared, &format!("{:08x}", fastrand::u32(..))))
    }
}
