//! A function made on the page: from pasted code, an image or a Git address.

use funcboard_api::{Error, ErrorKind, ErrorReason, FormField, Material, NewFunction, Result, Setting};
use funcboard_build::{self as build, Pods, carry_pasted, confinement};
use funcboard_knative::{
    admission::{is_image, name_fault, objections},
    edit,
    fields::*,
    marks,
    resource::SERVICE,
};
use funcboard_manifest::Runtime;
use serde_json::Value;

use crate::Function;

impl Function {
    /// With a Git address this only starts the build, and the Service follows when that has ended.
    pub async fn create(&self, new: &NewFunction, author: Option<&str>) -> Result<()> {
        let mut pods = Pods::default();
        if matches!(new.from, Material::Code { .. }) {
            pods.user = confinement::user_in(&self.cluster).await?;
        }
        let mut service = self.new_service(new, author, pods)?;
        let build = match &new.from {
            Material::Git(git) => Some(self.build(git, &mut service)?),
            Material::Code { .. } | Material::Image(_) => None,
        };
        let settings = funcboard_api::Settings { variables: Some(new.variables.clone()), ..Default::default() };
        self.cluster.objects().dry_run(build.is_some()).create(&SERVICE, &service).await.map_err(
            |error| match error.kind {
                ErrorKind::Conflict => Error::new(
                    ErrorKind::Conflict,
                    format!("There is already a function {}.", self.key.name()),
                    "Choose another name.",
                )
                .at(FormField::Name),
                _ if error.is(ErrorReason::NamespaceNotFound) => error.at(FormField::Namespace),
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

    fn new_service(&self, new: &NewFunction, author: Option<&str>, pods: Pods) -> Result<Value> {
        if let Some(fault) = name_fault(self.key.name()) {
            return Err(Error::invalid(
                format!("The name {fault}."),
                "Use up to 63 lower-case letters, digits and hyphens, starting with a letter.",
            )
            .at(FormField::Name));
        }
        let mut service = SERVICE.named(self.key.name());
        set(&mut service, &["metadata", "namespace"], self.key.namespace());
        set_annotation(&mut service, marks::DESCRIPTION, Some(new.description.trim()).filter(|text| !text.is_empty()));
        set_template_annotation(&mut service, marks::AUTHOR, author);
        match &new.from {
            Material::Code { language, code } => carry_pasted(*language, code, &mut service, pods)?,
            Material::Image(image) if is_image(image.trim()) => {
                change_container(&mut service, |container| set(container, &["image"], image.trim()))
            }
            Material::Image(image) => {
                return Err(Error::invalid(
                    format!("{image:?} is not the name of an image."),
                    "Write it as HOST/PATH:TAG, in lower case.",
                )
                .at(Setting::Image));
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
