//! Whose an object is, and what its earlier owner is taken to have written.

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::{fields::*, marks, naming::short_hash};
use serde_json::{Value, json};

use crate::Deploy;

impl Deploy<'_> {
    /// The value of the owner label.
    pub(crate) fn owner(&self) -> String {
        let file = || self.manifest.file.as_ref().map(|file| self.origin.relative(file));
        short_hash(
            format!("{}\n{}", self.origin.project, self.manifest.service.clone().or_else(file).unwrap_or_default()),
            20,
        )
    }

    /// Fails if deploying over this namesake would take it from someone.
    pub(crate) fn check_may_take(&self, live: &Value) -> Result<()> {
        let labels = &live["metadata"]["labels"];
        let template_labels = &live["spec"]["template"]["metadata"]["labels"];
        let source =
            serde_json::from_value(live["metadata"].clone()).ok().and_then(|metadata| marks::source(&metadata));
        let is_from_tm =
            |service: &String| [labels, template_labels].iter().any(|labels| labels[marks::SERVICE] == **service);
        let whose = match (labels[marks::OWNER].as_str(), source) {
            _ if self.options.adopts => return Ok(()),
            (Some(owner), _) if owner == self.owner() => return Ok(()),
            (Some(_), source) => {
                let project = live["metadata"]["annotations"][marks::PROJECT].as_str().unwrap_or("another project");
                format!(
                    "was deployed from {} of {project}, not from this project and service",
                    source.map_or("a file".into(), |source| source.owner)
                )
            }
            (None, Some(source)) => format!("belongs to {}", source.owner),
            (None, None)
                if self.manifest.service.as_ref().is_none_or(is_from_tm) || labels.get(marks::FUNCTION).is_some() =>
            {
                return Ok(());
            }
            (None, None) => "was not deployed from this file".into(),
        };
        let message = format!("The {} {} already exists, and {whose}.", text(&live["kind"]), name_of(live));
        Err(Error::new(ErrorKind::Conflict, message, "Choose another name or namespace, or take it over with --adopt."))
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
