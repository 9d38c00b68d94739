//! Finds the functions to which a project's last deploy gave a new revision.

use std::collections::{BTreeMap, BTreeSet};

use funcboard_api::{Error, ErrorKind, FunctionKey, Result, short_revision};
use funcboard_cluster::{Cluster, readable_namespaces};
use funcboard_deploy::Origin;
use funcboard_knative::{
    marks,
    object::{GENERATION_LABEL, SERVICE_LABEL},
};
use funcboard_kubernetes::{
    json::{name_of, namespace_of, text},
    resource::{REVISION, SERVICE},
};
use serde_json::Value;

use crate::{
    project::{Configuration, Selection},
    terminal::remark,
};

/// Refuses them all if one has changed since that deploy, as that one's rollback would undo
/// something else.
pub async fn functions(cluster: &Cluster, selection: &Selection) -> Result<Vec<FunctionKey>> {
    let (namespace, names) = deployed_functions(cluster, selection).await?;
    let mut histories = BTreeMap::<_, Vec<_>>::new();
    for revision in
        cluster.objects().list(&REVISION, &namespace, SERVICE_LABEL).await?.unwrap_or_default()
    {
        if let Some(name) = names.get(text(&revision["metadata"]["labels"][SERVICE_LABEL])) {
            histories.entry(name).or_default().push(revision);
        }
    }
    let deployed = histories.values().flatten().filter(|revision| deploy_of(revision).is_some());
    // An ID begins with its time in milliseconds, which tells apart two deploys of one second.
    let last = deployed.max_by_key(|revision| {
        (text(&revision["metadata"]["creationTimestamp"]), deploy_of(revision))
    });
    let Some(last) = last.and_then(deploy_of) else {
        let message = format!("No revision in {namespace} says which deploy made it.");
        return Err(Error::new(ErrorKind::NotFound, message, "Name each function to roll back."));
    };
    let mut keys = Vec::new();
    for (name, revisions) in &histories {
        let of_last = revisions.iter().filter(|revision| deploy_of(revision) == Some(last));
        let Some(made) = of_last.min_by_key(|revision| generation(revision)) else { continue };
        if revisions.iter().any(|revision| generation(revision) > generation(made)) {
            let made = short_revision(name_of(made));
            let message = format!(
                "The last deploy made revision {made} of {name}. It has had another revision \
                 since."
            );
            return Err(Error::new(
                ErrorKind::Conflict,
                message,
                "Name each function to roll back, with --to.",
            ));
        }
        if generation(made) == 1 {
            remark(&format!(
                "{name}: that deploy created it, so it stays. To remove it, run funcboard delete \
                 {name}."
            ));
        } else {
            keys.push(FunctionKey::new(&namespace, name)?);
        }
    }
    Ok(keys)
}

/// The namespace and the names of the functions that this project has deployed to the chosen
/// environment.
async fn deployed_functions(
    cluster: &Cluster,
    selection: &Selection,
) -> Result<(String, BTreeSet<String>)> {
    let variables = funcboard_deploy::process_variables();
    let configuration = Configuration::find(selection.config.as_deref())?;
    // Without that file's environments, -e names a context.
    let named =
        if configuration.has_environments() { selection.environment.as_ref() } else { None };
    let environment =
        named.or(variables.get("CI_ENVIRONMENT_NAME")).filter(|name| !name.is_empty());
    let project = Origin::of(".".as_ref(), configuration.project, &variables).project;
    let mut found = BTreeMap::<_, BTreeSet<_>>::new();
    for namespace in readable_namespaces(cluster).await? {
        for service in
            cluster.objects().list(&SERVICE, &namespace, marks::OWNER).await?.unwrap_or_default()
        {
            let annotations = &service["metadata"]["annotations"];
            let recorded = annotations[marks::ENVIRONMENT].as_str();
            let is_elsewhere =
                recorded.zip(environment).is_some_and(|(recorded, chosen)| recorded != chosen);
            let is_in_scope = cluster.check_in_scope(namespace_of(&service)).is_ok();
            if annotations[marks::PROJECT] == project.as_str() && is_in_scope && !is_elsewhere {
                found
                    .entry(namespace_of(&service).to_owned())
                    .or_default()
                    .insert(name_of(&service).to_owned());
            }
        }
    }
    if found.len() > 1 {
        let namespaces = Vec::from_iter(found.into_keys()).join(", ");
        return Err(Error::invalid(
            format!("{project} is deployed to {namespaces}."),
            "Choose one with -n.",
        ));
    }
    found.pop_first().ok_or_else(|| {
        let message = format!("{project} has deployed no function to {}.", cluster.name());
        Error::new(
            ErrorKind::NotFound,
            message,
            "Run this in the project's repository, or name a function.",
        )
    })
}

/// A revision from before deploys had IDs is known by its commit.
fn deploy_of(revision: &Value) -> Option<&str> {
    let annotations = &revision["metadata"]["annotations"];
    annotations[marks::DEPLOY_ID].as_str().or(annotations[marks::COMMIT].as_str())
}

fn generation(revision: &Value) -> u64 {
    text(&revision["metadata"]["labels"][GENERATION_LABEL]).parse().unwrap_or_default()
}
