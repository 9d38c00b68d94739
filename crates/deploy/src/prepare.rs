//! One function's share of the plan: its Secrets, its build, its Service and its triggers.

use funcboard_api::{Error, FunctionKey, Result, is_pinned};
use funcboard_build::Build;
use funcboard_knative::{
    edit::{self, traffic},
    fields::*,
    marks,
    resource::{Resource, SERVICE},
    trigger,
};
use funcboard_manifest::Function;
use serde_json::Value;

use crate::{
    Action, Deploy, Step, credentials,
    lineage::Lineage,
    owned::{Owned, is_pruned},
};

const MIN_HOOK_TOKEN: usize = 16;

pub struct Prepared {
    pub name: String,
    /// Written before the Service.
    pub secret: Option<Step>,
    pub build: Option<Build>,
    pub service: Step,
    pub triggers: Vec<Step>,
    /// What it needs and shares with other functions.
    pub shared: Vec<Step>,
    pub warnings: Vec<String>,
}

impl Deploy<'_> {
    pub(crate) fn namespace_for<'a>(&'a self, object: &'a Value) -> &'a str {
        Some(namespace_of(object)).filter(|own| !own.is_empty()).unwrap_or(&self.options.namespace)
    }

    /// Marks an object as this deploy's, and plans it.
    pub(crate) async fn plan_own(
        &self,
        resource: &Resource,
        mut object: Value,
        namespace: &str,
        owned: &Owned,
    ) -> Result<Step> {
        if resource.is_namespaced {
            self.cluster.check_in_scope(namespace)?;
        }
        set(&mut object, &["metadata", "namespace"], resource.is_namespaced.then_some(namespace));
        set_label(&mut object, marks::OWNER, self.owner());
        if is_pruned(resource) {
            set_annotation(&mut object, marks::MANIFEST, owned.lineage.as_ref().and_then(Lineage::id));
        }
        let live = owned.find(resource, namespace, name_of(&object)).cloned();
        self.plan(resource, object, live).await
    }

    /// `user` is the one that wrapped code runs as, unless the cluster chooses.
    pub(crate) async fn prepare(&self, function: &Function, owned: &Owned, user: Option<u32>) -> Result<Prepared> {
        let name = function.name();
        let namespace = self.namespace_for(&function.service);
        let mut service = function.service.clone();
        let mut shared = Vec::new();
        let mut warnings = Vec::new();
        set_annotation(&mut service, marks::PROJECT, self.origin.project.as_str());
        set_annotation(&mut service, marks::REPOSITORY, self.origin.web_url.clone());
        set_annotation(&mut service, marks::FILE, self.file());
        if let Some(variable) = &function.hook_variable {
            let token = credentials::required(&self.options, function, variable)?.trim();
            if token.len() < MIN_HOOK_TOKEN {
                return Err(Error::invalid(
                    format!("The webhook token in {variable} is too short."),
                    "Use at least 16 random characters.",
                ));
            }
            edit::set_hook(&mut service, Some(token));
        }
        let mut build = None;
        if let Some(code) = &function.code {
            let live = owned.find(&SERVICE, namespace, name);
            let delivered = self.deliver(function, code, &mut service, live, user).await;
            build = delivered.map_err(|error| Error { message: format!("{name}: {}", error.message), ..error })?;
        }
        shared.extend(self.pull_secret(function, &mut service, owned, &mut warnings).await?);

        let mut secret = None;
        if !function.secret_variables.is_empty() {
            secret = Some(self.variables_secret(function, &mut service, owned).await?);
        }
        let mut service = self.plan_own(&SERVICE, service, namespace, owned).await?;
        service.remark = build.as_ref().map(|_| "to be built");
        warnings.extend(pinned_warning(&service));

        let mut triggers = Vec::new();
        for spec in &function.triggers {
            let trigger::TriggerObjects { mut own, prerequisite } =
                trigger::objects(&FunctionKey::new(namespace, name)?, spec)?;
            if let Some(mut object) = prerequisite {
                let resource = self.cluster.objects().resource_of(&object).await?;
                let home = self.namespace_for(&object).to_owned();
                set(&mut object, &["metadata", "namespace"], resource.is_namespaced.then_some(home));
                shared.extend(self.plan_if_missing(&resource, object).await?);
            }
            if let Some(owner) = &service.live {
                set_owner(&mut own, owner);
            }
            triggers
                .push(self.plan_own(&self.cluster.objects().resource_of(&own).await?, own, namespace, owned).await?);
        }
        Ok(Prepared { name: name.to_owned(), secret, build, service, triggers, shared, warnings })
    }
}

fn pinned_warning(service: &Step) -> Option<String> {
    let stays_pinned = is_pinned(&traffic::read(service.live.as_ref()?)) && service.object["spec"]["traffic"].is_null();
    let advice = "Choose Follow latest on its Revisions tab.";
    (stays_pinned && service.action != Action::Unchanged)
        .then(|| format!("The traffic of {} is pinned, so its new revision gets none. {advice}", service.name()))
}
