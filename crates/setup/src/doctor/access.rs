//! The user's rights in the environment's namespaces.

use funcboard_api::{Environment, SetupCheck};
use funcboard_cluster::objects::Objects;
use funcboard_knative::resource::{EVENT, POD, POD_LOG, REVISION, Resource, SERVICE};

use super::RIGHTS;
use crate::{
    check::some_of,
    rights::{Right, lacking},
};

const MAX_NAMESPACES: usize = 10;
/// What each thing that Funcboard does needs, beyond the list of functions.
static NEEDS: [(&str, &[&Resource], &[&str]); 4] = [
    ("follow functions", &[&SERVICE, &REVISION], &["get", "list", "watch"]),
    ("say why one fails", &[&POD, &EVENT], &["list", "watch"]),
    ("show logs", &[&POD_LOG], &["get"]),
    ("deploy or change functions", &[&SERVICE], &["create", "update", "patch", "delete"]),
];

pub async fn check(objects: Objects<'_>, environment: &Environment) -> SetupCheck {
    if let Some(problem) = environment.problem.clone().filter(|_| !environment.state.is_whole()) {
        return RIGHTS.failed(problem.message, problem.next_step);
    }
    let named: Vec<_> = environment.named_namespaces().take(MAX_NAMESPACES).map(str::to_owned).collect();
    let (place, namespaces) =
        if named.is_empty() { ("every namespace".to_owned(), vec![String::new()]) } else { (named.join(", "), named) };
    let mut lost = Vec::new();
    let mut wanted = Vec::new();
    for (ability, resources, verbs) in NEEDS {
        let mut rights = Vec::new();
        for namespace in &namespaces {
            rights.extend(
                resources.iter().flat_map(|resource| verbs.iter().map(|verb| Right::new(verb, resource, namespace))),
            );
        }
        match lacking(objects, rights).await {
            Ok(lacking) => {
                if !lacking.is_empty() {
                    lost.push(ability);
                }
                wanted.extend(lacking);
            }
            Err(error) => return RIGHTS.hindered_by(error),
        }
    }
    if lost.is_empty() {
        return RIGHTS.ok(format!("You may see, invoke and change functions in {place}."));
    }
    RIGHTS.warning(
        format!("With your rights in {place}, Funcboard cannot {}.", lost.join(", nor ")),
        format!("Ask the cluster's administrator for: {}.", some_of(&wanted, 12)),
    )
}
