//! One entry of `functions` becomes a Service, its code and its triggers.

mod code;
mod triggers;

use std::{collections::BTreeMap, path::Path, time::Duration};

use funcboard_api::{Severity, check_name};
use funcboard_knative::{
    admission::objections, fields::*, marks, naming::child_name, object::VISIBILITY_LABEL, resource::SERVICE,
};
use serde_json::{Value, json};

use self::code::Material;
use crate::{
    Function,
    format::{Entry, File, Visibility},
    report::Report,
    yaml::{Node, Position},
};

/// An entry, with all that it takes to read it.
pub struct Reading<'a> {
    /// The outermost file, whose `service` and `provider` hold for included functions too.
    pub file: &'a File,
    pub key: &'a str,
    pub entry: &'a Entry,
    /// The folder and the tree of the file that holds the entry.
    pub folder: &'a Path,
    pub tree: Option<&'a Node>,
    pub needs_sources: bool,
}

pub fn placeholder(registry: &str, name: &str) -> String {
    format!("{}/{name}:unbuilt", registry.trim_end_matches('/'))
}

/// A Go duration, or seconds.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let seconds = text.parse().ok().map(Duration::from_secs);
    seconds.or_else(|| Duration::try_from(text.parse::<jiff::SignedDuration>().ok()?).ok())
}

/// `K=V` or `K:V`, cut at whichever comes first.
fn split_pair(item: &str) -> Option<(&str, &str)> {
    item.split_once([':', '=']).map(|(key, value)| (key.trim(), value.trim()))
}

impl Reading<'_> {
    pub fn function(&self, report: &mut Report) -> Function {
        let Self { file, key, entry, .. } = *self;
        let name = self.full_name(key);
        let mut service = SERVICE.named(&name);
        let (image, code) = match self.material(report) {
            Some(Material::Image(image)) => (Some(image), None),
            Some(Material::Code(code)) => (None, Some(code)),
            None => (None, None),
        };
        let runtime = code.as_ref().and_then(|code| code.runtime).map(|runtime| runtime.language());

        let mut labels = BTreeMap::from_iter(self.pairs("labels", &entry.labels, report));
        labels.insert(marks::SERVICE, &file.service);
        labels.extend(runtime.map(|language| (marks::RUNTIME, language)));
        set(&mut service, &["metadata", "labels"], json!(labels));
        set(&mut service, &["spec", "template", "metadata", "labels"], json!(labels));
        set_label(
            &mut service,
            VISIBILITY_LABEL,
            (entry.visibility == Some(Visibility::ClusterLocal))
                .then_some("cluster-local")
                .or(labels.get(VISIBILITY_LABEL).copied()),
        );
        let description = [&file.description, &entry.description].into_iter().flatten().map(|line| line.trim());
        let description = description.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        set_annotation(&mut service, marks::DESCRIPTION, Some(description).filter(|text| !text.is_empty()));

        let scale = [("min-scale", entry.scale.min), ("max-scale", entry.scale.max), ("target", entry.scale.target)];
        let scale =
            scale.into_iter().filter_map(|(key, value)| Some((format!("{AUTOSCALING}{key}"), value?.to_string())));
        for (key, value) in file.provider.annotations.clone().into_iter().chain(entry.annotations.clone()).chain(scale)
        {
            set_template_annotation(&mut service, &key, value);
        }
        set(&mut service, &["spec", "template", "spec", "containerConcurrency"], entry.concurrency);
        set(&mut service, &["spec", "template", "spec", "timeoutSeconds"], self.timeout(report));
        let secret_variables = self.secret_variables(report);
        let image = image.unwrap_or_else(|| placeholder("registry.invalid", &funcboard_knative::naming::slug(&name)));
        set(&mut service, &CONTAINERS, vec![self.container(&name, image, !secret_variables.is_empty(), report)]);

        for objection in objections(&service) {
            let severity = if objection.is_certain { Severity::Error } else { Severity::Warning };
            report.add(severity, self.origin_of(&service, &objection.path), objection.message, objection.next_step);
        }
        let triggers = self.triggers(report);
        Function {
            key: key.to_owned(),
            service,
            code,
            secret_variables,
            hook_variable: entry.gitlab_hook.clone(),
            triggers,
        }
    }

    fn full_name(&self, key: &str) -> String {
        if key.is_empty() { self.file.service.clone() } else { format!("{}-{key}", self.file.service) }
    }

    fn container(&self, name: &str, image: String, has_secret_variables: bool, report: &mut Report) -> Value {
        let provider = &self.file.provider;
        let entry = self.entry;
        let mut container = json!({"image": image});
        set(&mut container, &["imagePullPolicy"], provider.pull_policy.map(|policy| format!("{policy:?}")));
        let variables: BTreeMap<_, _> =
            [&provider.environment, &provider.envs, &entry.environment, &entry.envs].into_iter().flatten().collect();
        for (name, value) in variables {
            set_variable(&mut container, name, value);
        }
        for secret in
            [&provider.env_secrets, &provider.secrets, &entry.env_secrets, &entry.secrets].into_iter().flatten()
        {
            if let Err(error) = check_name(secret) {
                report.refusal(self.first_written(&[&["env-secrets"], &["secrets"]]), error);
            }
            let reference = json!({"secretRef": {"name": secret, "optional": true}});
            if !items(&container["envFrom"]).contains(&reference) {
                push(&mut container, &["envFrom"], reference);
            }
        }
        if has_secret_variables {
            push(&mut container, &["envFrom"], json!({"secretRef": {"name": child_name(name, "variables")}}));
        }
        for (bound, amounts) in [("requests", &entry.resources.requests), ("limits", &entry.resources.limits)] {
            set(&mut container, &["resources", bound, "cpu"], amounts.cpu.clone());
            set(&mut container, &["resources", bound, "memory"], amounts.memory.clone());
        }
        container
    }

    fn secret_variables(&self, report: &mut Report) -> Vec<String> {
        let mut names = [self.file.provider.secret_variables.clone(), self.entry.secret_variables.clone()].concat();
        let is_name = |name: &String| {
            !name.is_empty() && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
        };
        if !names.iter().chain(&self.entry.gitlab_hook).all(is_name) {
            let at = self.first_written(&[&["secret-variables"], &["gitlab-hook"]]);
            report.error(
                at,
                "Only the names of variables belong here.",
                "Write each name alone, with no $ and no value.",
            );
        }
        names.sort();
        names.dedup();
        names
    }

    fn timeout(&self, report: &mut Report) -> Option<u64> {
        let written = self.entry.timeout.as_ref()?;
        let seconds = parse_duration(written).map(|duration| duration.as_secs()).filter(|seconds| *seconds > 0);
        if seconds.is_none() {
            report.error(
                self.at(&["timeout"]),
                format!("{written:?} is not a timeout."),
                "Write seconds, or a duration such as 30s or 2m.",
            );
        }
        seconds
    }

    fn pairs<'a>(&self, key: &str, list: &'a [String], report: &mut Report) -> Vec<(&'a str, &'a str)> {
        let each = list.iter().enumerate().filter_map(|(index, item)| {
            let pair = split_pair(item);
            if pair.is_none() {
                report.warning(
                    self.at(&[key, &index.to_string()]),
                    format!("{item:?} is skipped: it has no value."),
                    "Write it as KEY=VALUE.",
                );
            }
            pair
        });
        each.collect()
    }

    /// The place of a key of this function.
    fn at(&self, path: &[&str]) -> Position {
        self.tree.map(|tree| tree.position(&[&["functions", self.key], path].concat())).unwrap_or_default()
    }

    /// The first of these keys that the function has, or else that the provider has.
    fn first_written(&self, paths: &[&[&str]]) -> Position {
        let owners: [&[&str]; 2] = [&["functions", self.key], &["provider"]];
        let mut candidates = owners.iter().flat_map(|owner| paths.iter().map(|path| [*owner, *path].concat()));
        let written = self
            .tree
            .and_then(|tree| candidates.find(|path| tree.get(path).is_some()).map(|path| tree.position(&path)));
        written.unwrap_or(self.at(&[]))
    }

    /// The key that a field of the Service came from.
    fn origin_of(&self, service: &Value, path: &[String]) -> Position {
        match path.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
            [.., "env", index] => {
                let name = text(&container_of(service)["env"][index.parse::<usize>().unwrap_or_default()]["name"]);
                self.first_written(&[&["environment", name], &["envs", name]])
            }
            [.., "annotations", key] => self.first_written(&[&["annotations", key], &["scale", "max"]]),
            [.., "labels", _] => self.at(&["labels"]),
            [.., "resources", bound, resource] => self.at(&["resources", bound, resource]),
            [.., "timeoutSeconds"] => self.at(&["timeout"]),
            [.., "containerConcurrency"] => self.at(&["concurrency"]),
            [.., "image"] => self.at(&["image"]),
            _ => self.at(&[]),
        }
    }
}
