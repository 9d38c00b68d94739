//! Whose an object is, and what its earlier owner is taken to have written.

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::{fields::*, marks, naming::short_hash, resource::SERVICE};
use serde_json::{Value, json};

use crate::{Deploy, Environment};

impl Deploy<'_> {
    /// The value of the owner label.
    pub(crate) fn owner(&self) -> String {
        owner_label(&self.origin.project, &self.manifest.service.clone().or_else(|| self.file()).unwrap_or_default())
    }

    /// The manifest's path from the repository's root.
    pub(crate) fn file(&self) -> Option<String> {
        if self.manifest.is_piped {
            return Some("stdin".into());
        }
        self.manifest.file.as_ref().map(|file| self.origin.relative(file))
    }

    /// Piped input used to be named after its device, and outside CI its project after that device's folder.
    fn former_owners(&self) -> Vec<String> {
        let (true, Some(device)) = (self.manifest.is_piped, &self.manifest.file) else { return Vec::new() };
        let device = device.canonicalize().unwrap_or(device.clone());
        let file = device.file_name().unwrap_or_default().to_string_lossy();
        let name = self.manifest.service.as_deref().unwrap_or(&file);
        [self.origin.project.as_str(), "dev", "fd"].map(|project| owner_label(project, name)).into()
    }

    pub(crate) fn claim(&self) -> Claim<'_> {
        Claim {
            owner: self.owner(),
            former_owners: self.former_owners(),
            service: self.manifest.service.as_deref(),
            environment: self.options.environment.as_ref(),
            adopts: self.options.adopts,
        }
    }
}

fn owner_label(project: &str, service_or_file: &str) -> String {
    short_hash(format!("{project}\n{service_or_file}"), 20)
}

/// Who a deploy is, as far as the right to change an object goes.
pub struct Claim<'a> {
    pub owner: String,
    /// Owner labels that earlier versions wrote for the same input.
    pub former_owners: Vec<String>,
    /// Absent for a file of Kubernetes objects.
    pub service: Option<&'a str>,
    pub environment: Option<&'a Environment>,
    pub adopts: bool,
}

impl Claim<'_> {
    pub fn owns(&self, live: &Value) -> bool {
        let owner = &live["metadata"]["labels"][marks::OWNER];
        *owner == self.owner || self.former_owners.iter().any(|former| owner == former)
    }

    /// The label selector for what it owns.
    pub fn selector(&self) -> String {
        if self.former_owners.is_empty() {
            return format!("{}={}", marks::OWNER, self.owner);
        }
        format!("{} in ({},{})", marks::OWNER, self.owner, self.former_owners.join(","))
    }

    /// Fails if writing `wanted` over its namesake would take that from someone.
    pub fn check_may_take(&self, live: &Value, wanted: &Value) -> Result<()> {
        if self.adopts {
            return Ok(());
        }
        let refusal = |whose: String, next_step| {
            let message = format!("The {} {} already exists, and {whose}.", text(&live["kind"]), name_of(live));
            Err(Error::new(ErrorKind::Conflict, message, next_step))
        };
        if let Some(whose) = self.other_owner(live, wanted) {
            return refusal(whose, "Choose another name or namespace, or take it over with --adopt.");
        }
        if let Some(whose) = self.other_environment(live) {
            let next_step = "Give each environment a namespace of its own, with KUBE_NAMESPACE or in funcboard.toml. \
                If the object is meant to change hands, pass --adopt.";
            return refusal(whose, next_step);
        }
        Ok(())
    }

    /// Says which environment's the object is, unless this deploy may change it.
    pub fn other_environment(&self, live: &Value) -> Option<String> {
        self.environment?.other_than(live)
    }

    /// Says whose the object is, unless it is this deploy's to take.
    fn other_owner(&self, live: &Value, wanted: &Value) -> Option<String> {
        if self.owns(live) {
            return None;
        }
        let labels = &live["metadata"]["labels"];
        let source =
            serde_json::from_value(live["metadata"].clone()).ok().and_then(|metadata| marks::source(&metadata));
        if labels.get(marks::OWNER).is_some() {
            let project = live["metadata"]["annotations"][marks::PROJECT].as_str().unwrap_or("another project");
            let file = source.map_or("a file".into(), |source| source.owner);
            return Some(format!("was deployed from {file} of {project}, not from this project and service"));
        }
        if let Some(source) = source {
            return Some(format!("belongs to {}", source.owner));
        }
        let template_labels = &live["spec"]["template"]["metadata"]["labels"];
        let is_from_tm = SERVICE.is_kind_of(live)
            && self
                .service
                .is_some_and(|service| labels[marks::SERVICE] == service || template_labels[marks::SERVICE] == service);
        // A trigger that was added on the page, and that the file now has too.
        let function = &labels[marks::FUNCTION];
        let is_from_page = !function.is_null() && *function == wanted["metadata"]["labels"][marks::FUNCTION];
        if is_from_tm || is_from_page { None } else { Some("was not deployed from this file".into()) }
    }
}

/// What stands for the last deploy on an object that Funcboard did not make.
pub fn assumed_last(live: &Value) -> Value {
    if let Ok(applied) =
        serde_json::from_str(text(&live["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"]))
    {
        return without_bookkeeping(&applied);
    }
    // `tm` replaced a Service whole, so all that it could write is the file's.
    let mut container = json!({"image": ""});
    for key in ["args", "command", "env", "envFrom", "imagePullPolicy"] {
        set(&mut container, &[key], container_of(live)[key].clone());
    }
    json!({
        "spec": {"template": {"metadata": {"annotations": {"Description": ""}}, "spec": {"containers": [container]}}},
    })
}

#[cfg(test)]
mod tests {
    use funcboard_knative::resource::{CONFIG_MAP, DOMAIN_MAPPING, NAMESPACE, Resource};

    use super::*;

    fn object(resource: &Resource, labels: Value) -> Value {
        let mut object = resource.named("a");
        object["metadata"]["labels"] = labels;
        object
    }

    impl<'a> Claim<'a> {
        pub fn of(owner: &str, service: Option<&'a str>) -> Self {
            Self { owner: owner.into(), former_owners: Vec::new(), service, environment: None, adopts: false }
        }
    }

    #[test]
    fn a_namesake_is_taken_only_where_it_is_ours_or_with_adopt() {
        let shop = Some("shop");
        let wanted = json!({"metadata": {"labels": {marks::FUNCTION: "shop-a"}}});
        for (service, resource, labels, is_taken) in [
            (shop, &SERVICE, json!({marks::OWNER: "us"}), true),
            (None, &NAMESPACE, json!({marks::OWNER: "us"}), true),
            (shop, &SERVICE, json!({marks::OWNER: "them", "service": "shop"}), false),
            (shop, &SERVICE, json!({"service": "shop"}), true),
            (shop, &SERVICE, json!({"service": "blog"}), false),
            (shop, &SERVICE, json!({"service": "shop", "helm.toolkit.fluxcd.io/name": "shop"}), false),
            (shop, &DOMAIN_MAPPING, json!({"service": "shop"}), false),
            (shop, &DOMAIN_MAPPING, json!({marks::FUNCTION: "shop-a"}), true),
            (shop, &DOMAIN_MAPPING, json!({marks::FUNCTION: "blog"}), false),
            (None, &SERVICE, json!({}), false),
            (None, &NAMESPACE, json!({}), false),
            (None, &CONFIG_MAP, json!({}), false),
        ] {
            let live = object(resource, labels);
            assert_eq!(Claim::of("us", service).check_may_take(&live, &wanted).is_ok(), is_taken, "{service:?} {live}");
            assert_eq!(Claim { adopts: true, ..Claim::of("us", service) }.check_may_take(&live, &wanted), Ok(()));
        }
    }
}
