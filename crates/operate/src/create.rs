//! A function made on the page: from pasted code, an image or a Git address.

use std::time::Duration;

use funcboard_api::{BuildProgress, Error, ErrorKind, GitBuild, Language, Material, NewFunction, Result, check_name};
use funcboard_cluster::logs::LogOptions;
use funcboard_deploy::{
    build::{self, Build, Input, State},
    source::wrapper,
};
use funcboard_knative::{
    admission::{is_image, name_fault, objections},
    edit::{self, PASTED},
    fields::*,
    marks,
    resource::{POD, SERVICE},
};
use funcboard_manifest::{GitSource, Runtime, Style, check_registry};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::Function;

const BUILD_TIMEOUT: Duration = Duration::from_secs(900);

pub fn runtime_of(language: Language) -> Runtime {
    match language {
        Language::Node => Runtime::Node(Style::Plain),
        Language::Python => Runtime::Python(Style::Lambda),
        Language::Go => Runtime::Go,
    }
}

impl Function {
    /// With a Git address this only starts the build, and the Service follows when that has ended.
    pub async fn create(&self, new: &NewFunction, author: Option<&str>) -> Result<()> {
        let mut service = self.new_service(new, author)?;
        let build = if let Material::Git(git) = &new.from { Some(self.build(git, &mut service)?) } else { None };
        let settings = funcboard_api::Settings { variables: Some(new.variables.clone()), ..Default::default() };
        self.cluster.objects().dry_run(build.is_some()).create(&SERVICE, &service).await.map_err(
            |error| match error.kind {
                ErrorKind::Conflict => Error::new(
                    ErrorKind::Conflict,
                    format!("There is already a function {}.", self.key.name()),
                    "Choose another name.",
                )
                .at("Name"),
                ErrorKind::NotFound if error.message.starts_with("namespaces ") => error.at("Namespace"),
                ErrorKind::NotFound => funcboard_cluster::objects::not_served(&SERVICE.api_version, &SERVICE.kind),
                _ => edit::settings::locate(&service, &settings, error),
            },
        )?;
        if let Some(build) = build {
            build::sweep(&self.cluster, self.key.namespace(), &build.run_id).await;
            let pod = build.start(&self.cluster).await?;
            tokio::spawn(self.clone().finish(build, pod, service));
        }
        Ok(())
    }

    fn new_service(&self, new: &NewFunction, author: Option<&str>) -> Result<Value> {
        if let Some(fault) = name_fault(self.key.name()) {
            return Err(Error::invalid(
                format!("The name {fault}."),
                "Use up to 63 lower-case letters, digits and hyphens, starting with a letter.",
            )
            .at("Name"));
        }
        let mut service = SERVICE.named(self.key.name());
        set(&mut service, &["metadata", "namespace"], self.key.namespace());
        set_annotation(&mut service, marks::DESCRIPTION, Some(new.description.trim()).filter(|text| !text.is_empty()));
        set_template_annotation(&mut service, marks::AUTHOR, author);
        match &new.from {
            Material::Code { language, code } => {
                let runtime = runtime_of(*language);
                set_label(&mut service, marks::RUNTIME, runtime.language());
                // It compiles at each start, which no request should wait for.
                set_template_annotation(
                    &mut service,
                    "autoscaling.knative.dev/min-scale",
                    (*language == Language::Go).then_some("1"),
                );
                change_container(&mut service, |container| {
                    wrapper::run_unbuilt(container, runtime);
                    set_variable(container, PASTED, language.file_name());
                });
                edit::set_code(&mut service, code)?;
            }
            Material::Image(image) if is_image(image.trim()) => {
                change_container(&mut service, |container| set(container, &["image"], image.trim()))
            }
            Material::Image(image) => {
                return Err(Error::invalid(
                    format!("{image:?} is not the name of an image."),
                    "Write it as HOST/PATH:TAG, in lower case.",
                )
                .at("Image"));
            }
            Material::Git(_) => set_label(&mut service, marks::RUNTIME, Runtime::Dockerfile.language()),
        }
        let mut fields = Vec::new();
        change_container(&mut service, |container| fields = edit::write_variables(container, &new.variables));
        let reserved = objections(&service).into_iter().find(|objection| objection.path.contains(&"env".to_owned()));
        match reserved {
            _ if !fields.is_empty() => {
                Err(Error { fields, ..Error::invalid("Some variables are not valid.", "Correct the marked fields.") })
            }
            Some(objection) => Err(Error::invalid(objection.message, objection.next_step)),
            None => Ok(service),
        }
    }

    fn build(&self, git: &GitBuild, service: &mut Value) -> Result<Build> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let url = git.url.trim();
        let source = GitSource::parse(url, given(&git.revision).as_deref(), given(&git.directory).as_deref())
            .filter(|_| url.starts_with("https://") && !url.contains(['@', '#', ' ']));
        let source = source.unwrap_or_else(|| {
            Err(Error::invalid(
                "This is not the HTTPS address of a public repository.",
                "Build a private one from serverless.yml.",
            ))
        });
        let source = source.map_err(|error| error.at("Git address"))?;
        check_registry(git.registry.trim()).map_err(|error| error.at("Registry"))?;
        let secret = given(&git.secret)
            .map(|name| check_name(&name).map(|()| name).map_err(|error| error.at("Registry Secret")))
            .transpose()?;
        let image =
            format!("{}/{}:{}", git.registry.trim().trim_end_matches('/'), self.key.name(), funcboard_cluster::now());
        change_container(service, |container| set(container, &["image"], image.as_str()));
        set(
            service,
            &["spec", "template", "spec", "imagePullSecrets"],
            secret.as_ref().map(|name| json!([{"name": name}])),
        );
        Ok(Build {
            function: self.key.name().to_owned(),
            namespace: self.key.namespace().to_owned(),
            input: Input::Git(source),
            dockerfile: "Dockerfile".into(),
            image,
            kaniko_image: std::env::var("FUNCBOARD_KANIKO_IMAGE").ok(),
            login: None,
            login_secret: secret.map(|name| (name, ".dockerconfigjson".into())),
            hidden: Vec::new(),
            timeout: BUILD_TIMEOUT,
            run_id: self.key.name().to_owned(),
        })
    }

    /// A failed build's pod stays for the page to show, until the next build in its namespace sweeps it up.
    async fn finish(self, build: Build, pod: Value, mut service: Value) {
        let created = async {
            let image = build.wait(&self.cluster, &pod, &|_| {}).await?;
            change_container(&mut service, |container| set(container, &["image"], image));
            self.cluster.objects().create(&SERVICE, &service).await
        };
        match created.await {
            Ok(_) => build::remove(&self.cluster, &pod).await,
            Err(error) => {
                tracing::warn!(environment = self.cluster.name(), function = %self.key, "not created: {}", error.message)
            }
        }
    }

    /// From the cluster alone, so any replica can answer.
    pub async fn build_progress(&self) -> Result<Option<BuildProgress>> {
        let selector = format!("{}={}", build::LABEL, self.key.name());
        let Some(pod) =
            self.cluster.objects().list(&POD, self.key.namespace(), &selector).await?.and_then(|mut pods| pods.pop())
        else {
            return Ok(None);
        };
        let (state, failure) = match build::state(&pod) {
            State::Waiting(reason) => (format!("Waiting for the build's pod to start. {reason}"), None),
            State::Running => ("Building the image.".into(), None),
            State::Ended(Ok(digest)) => {
                (format!("The image is built, with the digest {digest}. Creating the function."), None)
            }
            State::Ended(Err(error)) => (String::new(), Some(error)),
        };
        let options = LogOptions { container: build::CONTAINER, tail: Some(200), ..LogOptions::default() };
        let log = match self.cluster.pod_log(self.key.namespace(), name_of(&pod), options).await {
            Ok(lines) => lines.map(|line| line.text + "\n").collect().await,
            Err(_) => String::new(),
        };
        Ok(Some(BuildProgress { state, failure, log }))
    }
}
