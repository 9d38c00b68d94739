//! Which cluster and namespace a deploy goes to.

use std::{collections::HashMap, sync::Arc};

use funcboard_api::{Error, Result, check_namespace};
use funcboard_cluster::Cluster;
use funcboard_deploy::Environment;
use funcboard_knative::naming::{child_name, slug};
use funcboard_manifest::Manifest;

use crate::project::{Project, Selection, configured};

pub struct Target {
    pub cluster: Arc<Cluster>,
    pub namespace: String,
    /// The namespace is this one review app's own, and is made if need be.
    pub is_review: bool,
    pub environment: Option<Environment>,
    /// Its name in `funcboard.toml`.
    pub project: Option<String>,
}

impl Target {
    pub fn find(selection: &Selection, manifest: &Manifest, variables: &HashMap<String, String>) -> Result<Self> {
        let variable = |name: &str| variables.get(name).filter(|value| !value.is_empty()).cloned();
        let (project, has_environments) = configured(selection)?;
        let mut selection = selection.clone();
        // Without a file the environments are contexts, and GitLab has already chosen the kubeconfig for the job's.
        selection.environment = selection.environment.or(variable("CI_ENVIRONMENT_NAME").filter(|_| has_environments));
        if selection.contexts.is_empty() && selection.environment.is_none() {
            selection.contexts.extend(variable("KUBE_CONTEXT"));
        }
        if selection.namespaces.len() > 1 {
            return Err(Error::invalid("A deploy goes to one namespace.", "Pass -n once."));
        }
        let found = Project::require(&selection)?;
        let cluster = found.sole_environment("There are several environments.")?;
        let settings = cluster.settings();
        let given = selection.namespaces.first().cloned().or(variable("KUBE_NAMESPACE"));
        let of_review =
            review_namespace(cluster.name(), selection.environment.as_deref(), settings.namespaces.patterns());
        // Without a file, -e names a context, and each person has their own names for those.
        let name = if has_environments { selection.environment.clone() } else { variable("CI_ENVIRONMENT_NAME") };
        // A scope such as review/* is not one environment.
        let environment = name.filter(|name| !name.ends_with('*')).map(|name| {
            let is_the_jobs = variable("CI_ENVIRONMENT_NAME").as_ref() == Some(&name);
            let gitlab_slug = if is_the_jobs { variable("CI_ENVIRONMENT_SLUG") } else { None };
            Environment { name, review_namespace: of_review.clone(), gitlab_slug }
        });
        let fallbacks = [manifest.namespace.as_deref(), Some(&settings.default_namespace)].into_iter().flatten();
        let is_review = given
            .as_ref()
            .map_or(of_review.is_some(), |given| of_review.is_some() && settings.namespaces.contains(given));
        let namespace = given.or(of_review).or_else(|| {
            cluster
                .sole_namespace()
                .into_iter()
                .chain(fallbacks)
                .find(|namespace| settings.namespaces.contains(namespace))
                .map(str::to_owned)
        });
        let namespace = namespace.ok_or_else(|| {
            Error::invalid(
                format!("The environment {} has several namespaces.", cluster.name()),
                "Choose one with -n, KUBE_NAMESPACE or provider.namespace.",
            )
        })?;
        check_namespace(&namespace)?;
        Ok(Self { cluster: cluster.clone(), namespace, is_review, environment, project })
    }
}

/// `review/fix-tax`, in the scope `review/*` with the namespaces `shop-review-*`, is `shop-review-fix-tax`.
fn review_namespace(scope: &str, name: Option<&str>, patterns: &[String]) -> Option<String> {
    let own = name?.strip_prefix(scope.strip_suffix('*')?).filter(|own| *own != "*")?;
    let prefix = patterns.iter().find_map(|pattern| pattern.strip_suffix('*'))?;
    // Two branches can have one slug, and stopping either must not delete the other.
    let plain = slug(own);
    let suffix =
        if plain == own { plain } else { slug(&format!("{plain}-{}", funcboard_knative::naming::short_hash(own, 6))) };
    let whole = format!("{prefix}{suffix}");
    Some(if whole.len() <= 63 { whole } else { child_name(&whole, "app") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_review_app_has_a_namespace_of_its_own() {
        let of = |name: &str| review_namespace("review/*", Some(name), &["shop-review-*".into()]);
        assert_eq!(of("review/fix-tax").unwrap(), "shop-review-fix-tax");
        assert_ne!(of("review/fix/tax"), of("review/fix-tax"));
        for name in ["review/Ünï", "review/__", &format!("review/{}", "a".repeat(99))] {
            assert!(
                check_namespace(&of(name).unwrap()).is_ok() && of(name).unwrap().starts_with("shop-review-"),
                "{name}"
            );
        }
        assert_eq!(
            (of("review/*"), review_namespace("production", Some("production"), &["shop-*".into()])),
            (None, None)
        );
    }
}
