//! How a function's code reaches its pods: in the Service, where it lies, or in an image that is built.

use funcboard_api::{Error, Result};
use funcboard_build::{Build, Input, Pods, carry, source::Source};
use funcboard_knative::{fields::*, marks};
use funcboard_manifest::{Code, Function, Location};
use serde_json::Value;

use crate::{Deploy, credentials::Login};

impl Deploy<'_> {
    /// Makes the container run the code, and says what has to be built for that.
    pub(crate) async fn deliver(
        &self,
        function: &Function,
        code: &Code,
        service: &mut Value,
        live: Option<&Value>,
        user: Option<u32>,
    ) -> Result<Option<Build>> {
        let source = Source::read(code, &function.key, self.clones)?;
        if let Location::Folder(folder) = &code.location {
            set_annotation(service, marks::SOURCE, self.origin.relative(folder));
        }
        let pods = Pods { user, run_in_place: self.options.runs_in_place };
        let Some(context) = carry(&source, service, pods)? else { return Ok(None) };
        let image = format!("{}/{}:{}", self.registry()?, function.name(), context.hash);
        let built =
            live.map(|live| text(&container_of(live)["image"])).filter(|live| live.starts_with(&format!("{image}@")));
        change_container(service, |container| set(container, &["image"], built.unwrap_or(&image)));
        if built.is_some() {
            return Ok(None);
        }
        let namespace = self.namespace_for(service);
        let login = Login::find(&self.options, "CI_REGISTRY", &image);
        let named_login = if login.is_none() { self.named_login(namespace).await? } else { None };
        Ok(Some(Build {
            function: function.name().to_owned(),
            namespace: namespace.to_owned(),
            input: Input::Archive(context.compressed()?),
            dockerfile: context.dockerfile,
            kaniko_image: self.options.kaniko_image.clone(),
            login_secret: named_login.map(|login| (login.name, login.key.to_owned())),
            login: login.as_ref().map(|login| login.secret("login")),
            hidden: login.map(|login| login.secrets()).unwrap_or_default(),
            timeout: self.timeout(),
            run_id: self.options.run_id.clone(),
            image,
        }))
    }

    pub(crate) fn registry(&self) -> Result<&str> {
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
}
