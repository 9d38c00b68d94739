//! A promotion: the functions get their images and code from what another environment serves, and
//! nothing is built.

use std::{collections::HashMap, sync::Arc};

use funcboard_api::{Error, Function, Result, short_commit};
use funcboard_build::{carry_over, confinement};
use funcboard_cluster::feed::list_functions_with_requests;
use funcboard_knative::{edit::Deployer, fields::container_of, marks};
use funcboard_kubernetes::json::text;
use serde_json::Value;

use crate::{
    Deploy, Progress, Upstream,
    desired::{Desired, desired_state},
    object::annotation,
    scope::Scope,
};

impl Deploy<'_> {
    /// Gives the desired state, and the revision that each function was taken from, by the
    /// function's name.
    pub(super) async fn read_upstream(
        &self,
        scope: &Scope<'_>,
        upstream: &Upstream,
    ) -> Result<(Desired, HashMap<String, Value>)> {
        let rows = self.rows_of(upstream).await?;
        let user = confinement::user_in(self.cluster).await?;
        // No source is read, since the code comes from the other environment.
        let mut desired = desired_state(scope, &mut |_, _, _| Ok(false))?;
        let mut revisions = HashMap::new();
        for (function, target) in scope.selected.iter().zip(&mut desired.functions) {
            let name = function.name();
            let Some(row) = rows.iter().find(|row| row.name == name) else {
                // A ready image that only this environment runs needs nothing from the other.
                let is_defined_upstream = upstream.defined.iter().any(|defined| defined == name);
                if function.code.is_some() || is_defined_upstream {
                    let why = format!("the namespace {} does not have it.", upstream.namespace);
                    return Err(upstream.refusal(name, &why));
                }
                let note = "only this environment has it, so it gets the file's image";
                (self.report)(Progress::Note(name, note.into()));
                continue;
            };
            let (service, serving, revision) = upstream.read_serving(row).await?;
            target.is_built = carry_over(&service, &revision, &mut target.service.value, user);

            let image = text(&container_of(&target.service.value)["image"]);
            if !image.contains('@') {
                let why =
                    format!("Knative has not resolved {image} to a digest in {}", upstream.name);
                (self.report)(Progress::Warning(format!(
                    "{name}: {why}, so the tag is promoted, and it may have moved."
                )));
            }
            let commit =
                annotation(&revision, marks::COMMIT).map(short_commit).unwrap_or("unknown");
            let note = format!("taking {serving} of {}, from the commit {commit}", upstream.name);
            (self.report)(Progress::Note(name, note));
            revisions.insert(name.to_owned(), revision);
        }
        Ok((desired, revisions))
    }

    async fn rows_of(&self, upstream: &Upstream) -> Result<Vec<Arc<Function>>> {
        upstream.cluster.sign_in().await;
        let cluster = upstream.cluster.within([upstream.namespace.as_str()].into_iter());
        let mut list = list_functions_with_requests(&[cluster]).await;
        for environment in list.environments {
            if let Some(problem) = environment.problem {
                return Err(Error {
                    message: format!("{}: {}", upstream.name, problem.message),
                    ..problem
                });
            }
            for note in environment.notes {
                (self.report)(Progress::Warning(format!("{}: {}", upstream.name, note.message)));
            }
        }
        list.functions.retain(|function| function.namespace == upstream.namespace);
        Ok(list.functions)
    }
}

/// A promoted revision has the commit and the author of its code, and this deploy's pipeline and
/// ID.
pub(super) fn deployer_of(revision: &Value, this_deploy: &Deployer) -> Deployer {
    let noted = |key| annotation(revision, key).map(str::to_owned);
    Deployer {
        commit: noted(marks::COMMIT),
        commit_title: noted(marks::COMMIT_TITLE),
        author: noted(marks::AUTHOR),
        ..this_deploy.clone()
    }
}
