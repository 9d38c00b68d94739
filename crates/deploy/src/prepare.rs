//! One function's share of the plan: its Secrets, its build, its Service and its triggers.

use funcboard_api::{Error, FunctionKey, Result};
use funcboard_knative::{
    fields::*,
    marks,
    naming::{child_name, sha256},
    resource::{Resource, SECRET, SERVICE},
    trigger,
};
use funcboard_manifest::{Code, Function, Location, Runtime};
use serde_json::{Value, json};

use crate::{
    Action, Deploy, Step,
    build::{Build, Input},
    credentials::{self, Login},
    prune::Owned,
    source::{Context, Source, fingerprint, wrapper},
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
        let live = owned.find(resource, namespace, name_of(&object)).cloned();
        self.plan(resource, object, live).await
    }

    pub(crate) async fn prepare(&self, function: &Function, owned: &Owned) -> Result<Prepared> {
        let (name, namespace) = (function.name(), self.namespace_for(&function.service));
        let (mut service, mut shared, mut warnings) = (function.service.clone(), Vec::new(), Vec::new());
        set_annotation(&mut service, marks::PROJECT, self.origin.project.as_str());
        set_annotation(&mut service, marks::REPOSITORY, self.origin.web_url.clone());
        set_annotation(&mut service, marks::FILE, self.manifest.file.as_ref().map(|file| self.origin.relative(file)));
        if let Some(variable) = &function.hook_variable {
            let token = credentials::required(&self.options, function, variable)?.trim();
            if token.len() < MIN_HOOK_TOKEN {
                return Err(Error::invalid(
                    format!("The webhook token in {variable} is too short."),
                    "Use at least 16 random characters.",
                ));
            }
            set_annotation(&mut service, marks::HOOK, sha256(token));
            set_label(&mut service, marks::HOOK, "gitlab");
        }
        let mut build = None;
        if let Some(code) = &function.code {
            let live = owned.find(&SERVICE, namespace, name);
            let delivered = self.deliver(function, code, &mut service, live).await;
            build = delivered.map_err(|error| Error { message: format!("{name}: {}", error.message), ..error })?;
        }
        shared.extend(self.pull_secret(function, &mut service, owned, &mut warnings).await?);

        let mut secret = None;
        if !function.secret_variables.is_empty() {
            let live = owned.find(&SECRET, namespace, &credentials::variables_secret_name(function));
            let wanted = credentials::variables_secret(&self.options, function, live)?;
            set_template_annotation(
                &mut service,
                credentials::VERSION,
                wanted["metadata"]["annotations"][credentials::VERSION].clone(),
            );
            secret = Some(self.plan_own(&SECRET, wanted, namespace, owned).await?);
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
            service.live.iter().for_each(|owner| set_owner(&mut own, owner));
            triggers
                .push(self.plan_own(&self.cluster.objects().resource_of(&own).await?, own, namespace, owned).await?);
        }
        Ok(Prepared { name: name.to_owned(), secret, build, service, triggers, shared, warnings })
    }

    /// Makes the container run the code, and says what has to be built for that.
    async fn deliver(
        &self,
        function: &Function,
        code: &Code,
        service: &mut Value,
        live: Option<&Value>,
    ) -> Result<Option<Build>> {
        let source = Source::read(code, &function.key, self.clones)?;
        set_label(service, marks::RUNTIME, source.runtime.language());
        if let Location::Folder(folder) = &code.location {
            set_annotation(service, marks::SOURCE, self.origin.relative(folder));
        }
        change_container(service, |container| wrapper::configure(container, source.runtime, source.entry.as_deref()));
        if let Some(files) = source.inline_files() {
            change_container(service, |container| {
                wrapper::run_unbuilt(container, source.runtime);
                wrapper::carry_files(container, &files);
            });
            return Ok(None);
        }
        if self.options.runs_in_place {
            set_template_annotation(service, "funcboard.dev/saved", fingerprint(&source.folder));
            let folder = source.folder.canonicalize().ok().filter(|_| source.runtime != Runtime::Dockerfile);
            change_container(service, |container| {
                wrapper::run_unbuilt(container, source.runtime);
                set(container, &["workingDir"], folder.map(|folder| folder.to_string_lossy().into_owned()));
            });
            return Ok(None);
        }
        let context = Context::of(&source)?;
        let image = format!("{}/{}:{}", self.registry()?, function.name(), context.hash);
        let built =
            live.map(|live| text(&container_of(live)["image"])).filter(|live| live.starts_with(&format!("{image}@")));
        change_container(service, |container| set(container, &["image"], built.unwrap_or(&image)));
        if built.is_some() {
            return Ok(None);
        }
        let (namespace, login) = (self.namespace_for(service), Login::find(&self.options, "CI_REGISTRY", &image));
        Ok(Some(Build {
            function: function.name().to_owned(),
            namespace: namespace.to_owned(),
            input: Input::Archive(context.compressed()?),
            dockerfile: context.dockerfile,
            kaniko_image: self.options.kaniko_image.clone(),
            login_secret: self.named_login(namespace).await.filter(|_| login.is_none()),
            login: login.as_ref().map(|login| login.secret("login")),
            hidden: login.map(|login| login.secrets()).unwrap_or_default(),
            timeout: self.timeout(),
            run_id: self.options.run_id.clone(),
            image,
        }))
    }

    fn registry(&self) -> Result<&str> {
        let given = self
            .options
            .registry
            .as_deref()
            .or(self.options.variable("CI_REGISTRY_IMAGE"))
            .or(self.manifest.registry.as_deref());
        let registry = given.ok_or_else(|| {
            Error::invalid("It has to be built, and there is no registry for its image.", "Pass --registry HOST/PATH, or set provider.registry. In GitLab CI, turn on the project's container registry.")
        })?;
        funcboard_manifest::check_registry(registry).map(|()| registry.trim_end_matches('/'))
    }

    /// `tm` kept the credentials under another key than Kubernetes does.
    async fn named_login(&self, namespace: &str) -> Option<(String, String)> {
        let name = self.manifest.registry_secret.clone()?;
        let secret = self.cluster.objects().get(&SECRET, namespace, &name).await.ok().flatten().unwrap_or_default();
        Some((
            name,
            if secret["data"].get("config.json").is_some() { "config.json" } else { ".dockerconfigjson" }.to_owned(),
        ))
    }

    /// A job's own token dies with the job, and a cold start may come a month later.
    async fn pull_secret(
        &self,
        function: &Function,
        service: &mut Value,
        owned: &Owned,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Step>> {
        let (image, namespace) =
            (text(&container_of(service)["image"]).to_owned(), self.namespace_for(&function.service));
        let Some(name) = self.manifest.service.as_ref().map(|service| child_name(service, "registry")) else {
            return Ok(None);
        };
        let is_built =
            function.code.is_some() && container_of(service).get("command").is_none() && !self.options.runs_in_place;
        let refer = |service: &mut Value| {
            set(service, &["spec", "template", "spec", "imagePullSecrets"], json!([{"name": name}]))
        };
        let is_private = is_built || self.options.variable("CI_REGISTRY") == Some(credentials::host_of(&image));
        if let Some(login) = Login::find(&self.options, "CI_DEPLOY", &image).filter(|_| is_private) {
            refer(service);
            return self.plan_own(&SECRET, login.secret(&name), namespace, owned).await.map(Some);
        }
        // A deploy from a laptop must not take away what CI set up.
        let had_it = owned.find(&SERVICE, namespace, function.name()).is_some_and(|live| {
            items(&live["spec"]["template"]["spec"]["imagePullSecrets"]).contains(&json!({"name": name}))
        });
        match owned.find(&SECRET, namespace, &name).filter(|_| is_private || had_it) {
            Some(kept) => return Ok((refer(service), Some(Step::new(&SECRET, kept.clone(), Action::Unchanged))).1),
            None if is_private => warnings.push(
                "CI_DEPLOY_USER and CI_DEPLOY_PASSWORD are not set for this registry, so the cluster may be unable to pull a private image. \
                 In GitLab, add a deploy token named gitlab-deploy-token with the scope read_registry.".into(),
            ),
            None => {}
        }
        Ok(None)
    }
}

fn pinned_warning(service: &Step) -> Option<String> {
    let targets = items(&service.live.as_ref()?["spec"]["traffic"]);
    let follows_latest =
        targets.is_empty() || targets.iter().any(|it| it["revisionName"].is_null() && it["percent"].as_u64() > Some(0));
    (!follows_latest && service.action != Action::Unchanged && service.object["spec"]["traffic"].is_null()).then(|| {
        format!(
            "The traffic of {} is pinned, so its new revision gets none. Choose Follow latest on its Revisions tab.",
            service.name()
        )
    })
}
