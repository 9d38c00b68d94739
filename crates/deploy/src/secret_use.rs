//! Which Secrets are still needed. A revision that has lost one cannot start another pod.

use std::collections::HashSet;

use funcboard_knative::{
    fields::{items, name_of, namespace_of, text},
    marks,
    object::SERVICE_LABEL,
};
use serde_json::Value;

/// What the functions that remain in one namespace refer to.
pub struct SecretUse<'a> {
    functions: HashSet<&'a str>,
    secrets: HashSet<&'a str>,
    knows_revisions: bool,
}

/// The names of the Secrets that a pod's or a revision's spec refers to.
fn secrets_in(spec: &Value) -> Vec<&str> {
    let mut names: Vec<_> = items(&spec["imagePullSecrets"]).iter().map(|secret| &secret["name"]).collect();
    for container in items(&spec["containers"]).iter().chain(items(&spec["initContainers"])) {
        names.extend(items(&container["envFrom"]).iter().map(|source| &source["secretRef"]["name"]));
        names.extend(items(&container["env"]).iter().map(|variable| &variable["valueFrom"]["secretKeyRef"]["name"]));
    }
    for volume in items(&spec["volumes"]) {
        names.push(&volume["secret"]["secretName"]);
        names.extend(items(&volume["projected"]["sources"]).iter().map(|source| &source["secret"]["name"]));
    }
    names.into_iter().filter_map(Value::as_str).collect()
}

impl<'a> SecretUse<'a> {
    /// A Service's template counts too, since its revision may not exist yet. `revisions` are the namespace's, and
    /// `None` where they may not be listed. The functions in `deleted` need nothing any more.
    pub fn new(namespace: &str, services: &[&'a Value], revisions: Option<&'a [Value]>, deleted: &[&Value]) -> Self {
        let is_here = |object: &Value| namespace_of(object) == namespace;
        let deleted: HashSet<_> = deleted.iter().filter(|service| is_here(service)).map(|each| name_of(each)).collect();
        let mut found =
            Self { functions: HashSet::new(), secrets: HashSet::new(), knows_revisions: revisions.is_some() };
        for service in services.iter().filter(|service| is_here(service) && !deleted.contains(name_of(service))) {
            found.functions.insert(name_of(service));
            found.secrets.extend(secrets_in(&service["spec"]["template"]["spec"]));
        }
        for revision in revisions.unwrap_or_default() {
            if !deleted.contains(text(&revision["metadata"]["labels"][SERVICE_LABEL])) {
                found.secrets.extend(secrets_in(&revision["spec"]));
            }
        }
        found
    }

    pub fn reason_to_keep(&self, secret: &Value) -> Option<&'static str> {
        if self.secrets.contains(name_of(secret)) {
            return Some("a revision uses it");
        }
        let may_be_used = match secret["metadata"]["labels"][marks::FUNCTION].as_str() {
            Some(function) => self.functions.contains(function),
            None => !self.functions.is_empty(),
        };
        if may_be_used && !self.knows_revisions {
            return Some("revisions may use it, and listing them is not allowed");
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn reading(secret: &str) -> Value {
        json!({"containers": [{"envFrom": [{"secretRef": {"name": secret}}]}]})
    }

    #[test]
    fn every_kind_of_reference_is_found() {
        let spec = json!({
            "imagePullSecrets": [{"name": "pull"}],
            "containers": [{"envFrom": [{"secretRef": {"name": "all"}}, {"configMapRef": {"name": "no"}}]}],
            "initContainers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "key"}}}, {"value": "no"}]}],
            "volumes": [
                {"secret": {"secretName": "files"}},
                {"projected": {"sources": [{"secret": {"name": "part"}}]}},
            ],
        });
        assert_eq!(secrets_in(&spec), ["pull", "all", "key", "files", "part"]);
    }

    #[test]
    fn a_secret_stays_while_a_function_that_remains_may_need_it() {
        let service =
            json!({"metadata": {"name": "a", "namespace": "n"}, "spec": {"template": {"spec": reading("new")}}});
        let revision =
            |function, secret| json!({"metadata": {"labels": {SERVICE_LABEL: function}}, "spec": reading(secret)});
        let all = [revision("a", "old"), revision("stranger", "lent")];
        let listed = Some(&all[..]);
        for (name, function, revisions, is_function_deleted, is_kept) in [
            ("new", Some("a"), listed, false, true),
            ("old", Some("a"), listed, false, true),
            ("unused", Some("a"), listed, false, false),
            ("new", Some("a"), listed, true, false),
            ("old", Some("a"), listed, true, false),
            ("lent", Some("a"), listed, true, true),
            ("unused", Some("a"), None, false, true),
            ("unused", Some("a"), None, true, false),
            ("unused", Some("gone"), None, false, false),
            ("shared", None, None, false, true),
            ("shared", None, None, true, false),
        ] {
            let deleted = if is_function_deleted { vec![&service] } else { Vec::new() };
            let secret = json!({"metadata": {"name": name, "labels": {marks::FUNCTION: function}}});
            let reason = SecretUse::new("n", &[&service], revisions, &deleted).reason_to_keep(&secret);
            assert_eq!(reason.is_some(), is_kept, "{name} {function:?} {is_function_deleted}");
        }
    }
}
