//! The kinds of object that only setting up needs.

use std::borrow::Cow;

use funcboard_knative::{fields::text, resource::Resource};
use serde_json::Value;

pub const fn kind(
    api_version: &'static str,
    kind: &'static str,
    plural: &'static str,
    is_namespaced: bool,
) -> Resource {
    Resource {
        api_version: Cow::Borrowed(api_version),
        kind: Cow::Borrowed(kind),
        plural: Cow::Borrowed(plural),
        is_namespaced,
    }
}

pub static DEFINITION: Resource =
    kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", false);
pub static STATEFUL_SET: Resource = kind("apps/v1", "StatefulSet", "statefulsets", true);
pub static POD_MONITOR: Resource = kind("monitoring.coreos.com/v1", "PodMonitor", "podmonitors", true);
pub static PROMETHEUS: Resource = kind("monitoring.coreos.com/v1", "Prometheus", "prometheuses", true);

/// Where `object` will be kept, if `definition` is the one that defines its kind.
pub fn defined_by(definition: &Value, object: &Value) -> Option<Resource> {
    let (spec, api_version) = (&definition["spec"], text(&object["apiVersion"]));
    let is_its_own = DEFINITION.is_kind_of(definition)
        && spec["names"]["kind"] == object["kind"]
        && spec["group"] == api_version.split_once('/')?.0;
    is_its_own.then(|| Resource {
        api_version: api_version.to_owned().into(),
        kind: text(&object["kind"]).to_owned().into(),
        plural: text(&spec["names"]["plural"]).to_owned().into(),
        is_namespaced: spec["scope"] == "Namespaced",
    })
}
