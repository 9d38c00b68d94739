//! One object: what would happen to it, and making that happen.

use funcboard_api::{DiffLine, Error, ErrorKind, ErrorReason, Result};
use funcboard_cluster::objects::not_served;
use funcboard_knative::{
    diff::diff_objects,
    fields::*,
    marks,
    resource::{NAMESPACE, Resource, SERVICE},
};
use serde_json::Value;

use crate::{Deploy, environment, merge, ownership::assumed_last, removal::needs_creator};

/// Knative writes the status several times during a rollout, and each write is a conflict for ours.
const ATTEMPTS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Create,
    /// With no lines where only our own record changes.
    Change(Vec<DiffLine>),
    Unchanged,
    Delete,
    /// It is no longer wanted, and stays for the reason in the step's remark.
    Keep,
}

#[derive(Clone)]
pub struct Step {
    pub resource: Resource,
    /// What is wanted, or what is to be deleted.
    pub object: Value,
    pub action: Action,
    /// What the plan says beside the action, such as that the function will be built.
    pub remark: Option<&'static str>,
    pub(crate) live: Option<Value>,
}

impl Step {
    pub fn name(&self) -> &str {
        name_of(&self.object)
    }

    pub(crate) fn new(resource: &Resource, object: Value, action: Action) -> Self {
        Self { resource: resource.clone(), object, action, remark: None, live: None }
    }

    pub(crate) fn keep(&mut self, reason: &'static str) {
        self.action = Action::Keep;
        self.remark = Some(reason);
    }
}

fn about(resource: &Resource, object: &Value, error: Error) -> Error {
    Error { message: format!("{} {}: {}", resource.kind, name_of(object), error.message), ..error }
}

impl Deploy<'_> {
    /// The server checks whatever would be written. `live` saves a read where the caller has the object.
    pub(crate) async fn plan(&self, resource: &Resource, wanted: Value, live: Option<Value>) -> Result<Step> {
        let mut step = Step { live, ..Step::new(resource, wanted, Action::Create) };
        if step.live.is_none() {
            step.live = self.read(&step).await?;
        }
        self.check_may_take(&step)?;
        // A deploy that names no environment leaves the object with the one that it has.
        let named = self.options.environment.as_ref().map(|environment| environment.name.as_str());
        set_annotation(
            &mut step.object,
            marks::ENVIRONMENT,
            named.or(step.live.as_ref().and_then(environment::recorded)),
        );
        step.action = self.converge(&mut step, true).await.map_err(|error| about(resource, &step.object, error))?;
        Ok(step)
    }

    /// For an object that others share. It is left out where it is not ours to look at or to make.
    pub(crate) async fn plan_if_missing(&self, resource: &Resource, object: Value) -> Result<Option<Step>> {
        let step = Step::new(resource, object, Action::Create);
        let checked = match self.read(&step).await {
            Ok(None) => self.create(&step, true).await,
            other => other,
        };
        match checked {
            Err(error)
                if matches!(error.kind, ErrorKind::Forbidden | ErrorKind::NoKnative) && resource.kind != "Broker" =>
            {
                Ok(None)
            }
            Err(error) => Err(about(resource, &step.object, error)),
            Ok(Some(live)) if !text(&live["metadata"]["resourceVersion"]).is_empty() => Ok(None),
            Ok(_) => Ok(Some(step)),
        }
    }

    /// Gives the object as it then is.
    pub(crate) async fn apply(&self, mut step: Step) -> Result<Value> {
        if step.action != Action::Unchanged {
            self.converge(&mut step, false).await.map_err(|error| about(&step.resource, &step.object, error))?;
        }
        Ok(step.live.unwrap_or_default())
    }

    fn check_may_take(&self, step: &Step) -> Result<()> {
        match &step.live {
            Some(live) => self.claim().check_may_take(live, &step.object),
            None => Ok(()),
        }
    }

    async fn read(&self, step: &Step) -> Result<Option<Value>> {
        self.cluster.objects().get(&step.resource, namespace_of(&step.object), step.name()).await
    }

    async fn converge(&self, step: &mut Step, is_dry_run: bool) -> Result<Action> {
        for attempt in 1.. {
            let outcome = match step.live.clone() {
                Some(live) => self.change(step, &live, is_dry_run).await,
                None => {
                    self.create(step, is_dry_run).await.map(|created| (Action::Create, created.filter(|_| !is_dry_run)))
                }
            };
            match outcome {
                Err(error) if error.kind == ErrorKind::Conflict && attempt < ATTEMPTS => {
                    step.live = self.read(step).await?;
                    self.check_may_take(step)?;
                }
                outcome => {
                    let (action, written) = outcome?;
                    step.live = written.or(step.live.take());
                    return Ok(action);
                }
            }
        }
        Ok(Action::Unchanged)
    }

    pub(crate) fn declares_namespace(&self, name: &str) -> bool {
        self.manifest.others.iter().any(|object| NAMESPACE.is_kind_of(object) && name_of(object) == name)
    }

    /// `None` where the namespace is yet to be made, so that nothing can be checked.
    async fn create(&self, step: &Step, is_dry_run: bool) -> Result<Option<Value>> {
        let mut object = merge::recorded(&step.object);
        self.stamp(&step.resource, &mut object, true);
        if self.claim().owns(&object) && needs_creator(&step.resource, self.manifest.service.is_some()) {
            set_annotation(&mut object, marks::CREATOR, self.owner());
        }
        let namespace = namespace_of(&object);
        let will_exist = self.options.creates_namespace || self.declares_namespace(namespace);
        match self.cluster.objects().dry_run(is_dry_run).create(&step.resource, &object).await {
            Err(error) if error.is(ErrorReason::NamespaceNotFound) => {
                if is_dry_run && will_exist {
                    Ok(None)
                } else {
                    Err(Error::new(
                        ErrorKind::NotFound,
                        format!("There is no namespace {namespace}."),
                        "Create it, or choose another with -n.",
                    ))
                }
            }
            Err(error) if error.kind == ErrorKind::NotFound => {
                Err(not_served(&step.resource.api_version, &step.resource.kind))
            }
            created => created.map(Some),
        }
    }

    async fn change(&self, step: &Step, live: &Value, is_dry_run: bool) -> Result<(Action, Option<Value>)> {
        let mut object = merge::merged(live, &step.object, &assumed_last(live));
        if object == *live {
            return Ok((Action::Unchanged, None));
        }
        let template = |object: &Value| object["spec"]["template"].clone();
        // Knative refuses a changed template under a name that someone gave to an earlier revision.
        if step.resource == SERVICE
            && template(&object) != template(live)
            && template(&step.object)["metadata"]["name"].is_null()
        {
            set(&mut object, &["spec", "template", "metadata", "name"], Value::Null);
        }
        // Only the server knows that 0.5 is 500m, and what its defaults are.
        let checked = self.cluster.objects().dry_run(true).replace(&step.resource, &object).await?;
        let diff = diff_objects(live, &checked);
        let record = |object: &Value| object["metadata"]["annotations"][marks::APPLIED].clone();
        let action = if diff.is_empty() && record(&object) == record(live) {
            Action::Unchanged
        } else {
            Action::Change(diff.clone())
        };
        if is_dry_run || action == Action::Unchanged {
            return Ok((action, None));
        }
        if !diff.is_empty() {
            self.stamp(&step.resource, &mut object, template(&checked) != template(live));
        }
        Ok((action, Some(self.cluster.objects().replace(&step.resource, &object).await?)))
    }

    /// The commit is no part of what is wanted: otherwise every commit would make a revision of every function.
    fn stamp(&self, resource: &Resource, object: &mut Value, makes_revision: bool) {
        let origin = self.origin;
        for (key, value) in [(marks::COMMIT, &origin.commit), (marks::AUTHOR, &origin.author)]
            .into_iter()
            .filter(|_| *resource == SERVICE)
        {
            set_annotation(object, key, value.clone());
            if makes_revision {
                set_template_annotation(object, key, value.clone());
            }
        }
    }
}
