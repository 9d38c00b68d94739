//! The credentials with which a cluster pulls a function's private image.

use funcboard_api::{ErrorKind, Result};
use funcboard_build::no_such_login;
use funcboard_knative::{
    fields::*,
    naming::child_name,
    resource::{SECRET, SERVICE},
};
use funcboard_manifest::Function;
use serde_json::{Value, json};

use crate::{
    Action, Deploy, Step,
    credentials::{self, Login, NamedLogin},
    owned::Owned,
};

const PULL_SECRETS: [&str; 4] = ["spec", "template", "spec", "imagePullSecrets"];

fn pull_with(service: &mut Value, secret: &str) {
    set(service, &PULL_SECRETS, json!([{"name": secret}]));
}

impl Deploy<'_> {
    /// Fails if `provider.registry-secret` names a Secret that cannot serve.
    pub(crate) async fn named_login(&self, namespace: &str) -> Result<Option<NamedLogin>> {
        let Some(name) = &self.manifest.registry_secret else { return Ok(None) };
        match self.cluster.objects().get(&SECRET, namespace, name).await {
            Ok(Some(secret)) => NamedLogin::of(&secret).map(Some),
            Ok(None) => Err(no_such_login(name, namespace)),
            Err(error) if error.kind == ErrorKind::Forbidden => Ok(Some(NamedLogin::assumed(name))),
            Err(error) => Err(error),
        }
    }

    /// Has the Service refer to a pull secret, and gives the step for that Secret where it is ours.
    ///
    /// A job's own token is never used: it dies with the job, and a cold start may come a month later.
    pub(crate) async fn pull_secret(
        &self,
        function: &Function,
        service: &mut Value,
        owned: &Owned,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Step>> {
        let Some(prefix) = &self.manifest.service else { return Ok(None) };
        if self.options.runs_in_place {
            return Ok(None);
        }
        let name = child_name(prefix, "registry");
        let namespace = self.namespace_for(&function.service);
        let image = text(&container_of(service)["image"]).to_owned();
        let is_built = function.code.is_some() && container_of(service).get("command").is_none();
        let is_private = is_built || self.options.variable("CI_REGISTRY") == Some(credentials::host_of(&image));

        if is_private && let Some(login) = Login::find(&self.options, "CI_DEPLOY", &image) {
            pull_with(service, &name);
            return self.plan_own(&SECRET, login.secret(&name), namespace, owned).await.map(Some);
        }
        // A deploy from a laptop must not take away what CI set up.
        let live = owned.find(&SERVICE, namespace, function.name());
        let had_it = live.is_some_and(|live| items(at(live, &PULL_SECRETS)).contains(&json!({"name": name})));
        if (is_private || had_it)
            && let Some(kept) = owned.find(&SECRET, namespace, &name)
        {
            pull_with(service, &name);
            return Ok(Some(Step::new(&SECRET, kept.clone(), Action::Unchanged)));
        }
        let is_in_registry = self.registry().is_ok_and(|registry| image.starts_with(&format!("{registry}/")));
        let named_login = if is_in_registry { self.named_login(namespace).await } else { Ok(None) };
        match named_login {
            Ok(Some(NamedLogin { name, needs_copy: None, .. })) => pull_with(service, &name),
            Ok(Some(NamedLogin { needs_copy: Some(contents), .. })) => {
                let copy = credentials::registry_secret(&child_name(prefix, "registry-copy"), &contents);
                pull_with(service, name_of(&copy));
                return self.plan_own(&SECRET, copy, namespace, owned).await.map(Some);
            }
            // No build needs it, or that would have been refused already, and the image may be public.
            Err(error) if error.kind == ErrorKind::Invalid => {
                warnings.push(format!("{} The cluster may be unable to pull a private image.", error.message));
            }
            Err(error) => return Err(error),
            Ok(None) if is_private => warnings.push(
                "CI_DEPLOY_USER and CI_DEPLOY_PASSWORD are not set for this registry, so the cluster may be unable \
                 to pull a private image. In GitLab, add a deploy token named gitlab-deploy-token with the scope \
                 read_registry. Elsewhere, set provider.registry-secret."
                    .into(),
            ),
            Ok(None) => {}
        }
        Ok(None)
    }
}
