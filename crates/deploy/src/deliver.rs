//! How a function's code reaches its pods: in the Service, where it lies, or in an image that is built and pulled.

use funcboard_api::{Error, Result};
use funcboard_knative::{
    fields::*,
    marks,
    naming::child_name,
    resource::{SECRET, SERVICE},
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

impl Deploy<'_> {
    /// Makes the container run the code, and says what has to be built for that.
    pub(crate) async fn deliver(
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
        let namespace = self.namespace_for(service);
        let login = Login::find(&self.options, "CI_REGISTRY", &image);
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
            Error::invalid(
                "It has to be built, and there is no registry for its image.",
                "Pass --registry HOST/PATH, or set provider.registry. \
                 In GitLab CI, turn on the project's container registry.",
            )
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
    pub(crate) async fn pull_secret(
        &self,
        function: &Function,
        service: &mut Value,
        owned: &Owned,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Step>> {
        let image = text(&container_of(service)["image"]).to_owned();
        let namespace = self.namespace_for(&function.service);
        let Some(name) = self.manifest.service.as_ref().map(|service| child_name(service, "registry")) else {
            return Ok(None);
        };
        let is_built =
            function.code.is_some() && container_of(service).get("command").is_none() && !self.options.runs_in_place;
        let refer = |service: &mut Value| {
            set(service, &["spec", "template", "spec", "imagePullSecrets"], json!([{"name": name}]))
        };
        let is_private = is_built
            || !self.options.runs_in_place
                && self.options.variable("CI_REGISTRY") == Some(credentials::host_of(&image));
        if let Some(login) = Login::find(&self.options, "CI_DEPLOY", &image).filter(|_| is_private) {
            refer(service);
            return self.plan_own(&SECRET, login.secret(&name), namespace, owned).await.map(Some);
        }
        // A deploy from a laptop must not take away what CI set up.
        let had_it = owned.find(&SERVICE, namespace, function.name()).is_some_and(|live| {
            items(&live["spec"]["template"]["spec"]["imagePullSecrets"]).contains(&json!({"name": name}))
        });
        match owned.find(&SECRET, namespace, &name).filter(|_| is_private || had_it) {
            Some(kept) => {
                refer(service);
                return Ok(Some(Step::new(&SECRET, kept.clone(), Action::Unchanged)));
            }
            None if is_private => warnings.push(
                "CI_DEPLOY_USER and CI_DEPLOY_PASSWORD are not set for this registry, so the cluster may be unable \
                 to pull a private image. \
                 In GitLab, add a deploy token named gitlab-deploy-token with the scope read_registry."
                    .into(),
            ),
            None => {}
        }
        Ok(None)
    }
}
