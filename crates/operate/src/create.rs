//! A function made on the page: from pasted code, an image or a Git address.

use funcboard_api::{Error, ErrorKind, Language, Material, NewFunction, Result};
use funcboard_deploy::{build, confinement, source::wrapper};
use funcboard_knative::{
    admission::{is_image, name_fault, objections},
    edit::{self, PASTED},
    fields::*,
    marks,
    resource::SERVICE,
};
use funcboard_manifest::{Runtime, Style};
use serde_json::Value;

use crate::Function;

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
        let mut build = None;
        match &new.from {
            Material::Code { .. } => {
                let user = confinement::user_in(&self.cluster).await?;
                change_container(&mut service, |container| confinement::confine(container, user));
            }
            Material::Git(git) => build = Some(self.build(git, &mut service)?),
            Material::Image(_) => {}
        }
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
            self.check_login_exists(&build).await?;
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
}
