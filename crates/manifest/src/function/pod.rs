//! The keys of a function that give its pods an identity, a readiness probe and files.

use std::collections::{BTreeMap, HashSet};

use funcboard_api::{Error, Result, check_name};
use funcboard_knative::{
    fields::{set, set_unless_empty},
    naming::short_hash,
};
use serde_json::{Value, json};

use super::Reading;
use crate::{format::Mount, report::Report};

/// Knative refuses a mount at these.
const RESERVED_PATHS: [&str; 6] = ["/", "/dev", "/dev/log", "/tmp", "/var", "/var/log"];

impl Reading<'_> {
    pub(super) fn configure_pod(&self, spec: &mut Value, container: &mut Value, report: &mut Report) {
        let provider = &self.file.provider;
        // Empty text is how a function does without the provider's.
        let account = self.entry.service_account.as_ref().or(provider.service_account.as_ref());
        if let Some(account) = account.filter(|account| !account.is_empty()) {
            if let Err(error) = check_name(account) {
                report.refusal(self.first_written(&[&["service-account"]]), error);
            }
            set(spec, &["serviceAccountName"], account.as_str());
        }
        if let Some(path) = self.entry.probe.as_ref().or(provider.probe.as_ref()).filter(|path| !path.is_empty()) {
            if !path.starts_with('/') || !path.chars().all(|character| character.is_ascii_graphic()) {
                let message = format!("{path:?} is not a path to probe.");
                report.error(self.first_written(&[&["probe"]]), message, "Write it as /healthz.");
            }
            // With no period, Knative's own proxy probes many times a second, which keeps cold starts short.
            set(container, &["readinessProbe"], json!({"httpGet": {"path": path}}));
        }

        let files: BTreeMap<_, _> = provider.files.iter().chain(&self.entry.files).collect();
        let mut volumes = Vec::new();
        let mut mounts = Vec::new();
        let mut taken = HashSet::new();
        for (written, mount) in files {
            let path = format!("/{}", Vec::from_iter(written.split('/').filter(|part| !part.is_empty())).join("/"));
            let made = if taken.insert(path.clone()) {
                check_path(written, &path).and_then(|()| volume(&path, mount))
            } else {
                Err(Error::invalid(format!("{path} is given files twice."), "Remove one of them."))
            };
            match made {
                Ok((volume, mount)) => {
                    volumes.push(volume);
                    mounts.push(mount);
                }
                Err(error) => report.refusal(self.first_written(&[&["files", written]]), error),
            }
        }
        set_unless_empty(spec, &["volumes"], volumes);
        set_unless_empty(container, &["volumeMounts"], mounts);
    }
}

fn check_path(written: &str, path: &str) -> Result<()> {
    if !written.starts_with('/') || path.contains([':', '$']) || path.split('/').any(|part| matches!(part, "." | ".."))
    {
        return Err(Error::invalid(format!("{written:?} is not a plain absolute path."), "Write it as /etc/tls."));
    }
    if RESERVED_PATHS.contains(&path) {
        let next_step = "Use a folder of the function's own, such as /etc/settings.";
        return Err(Error::invalid(format!("Knative allows no files to be mounted at {path}."), next_step));
    }
    Ok(())
}

/// The volume and its mount. Its name comes from the path, so that it does not change when other files are added.
fn volume(path: &str, files: &Mount) -> Result<(Value, Value)> {
    let (kind, name_field, source) = match (&files.secret, &files.config_map) {
        (Some(secret), None) => ("secret", "secretName", secret),
        (None, Some(config_map)) => ("configMap", "name", config_map),
        _ => {
            let message = format!("{path} needs either a secret or a config-map.");
            return Err(Error::invalid(message, format!("Write it as {path}: {{ secret: NAME }}.")));
        }
    };
    if !source.contains("${env:") {
        check_name(source)?;
    }
    let name = format!("files-{}", short_hash(path, 8));
    let mut volume = json!({"name": name, kind: {name_field: source}});
    let mut mount = json!({"name": name, "mountPath": path, "readOnly": true});
    set(&mut volume, &[kind, "optional"], files.optional.then_some(true));
    if let Some(key) = &files.key {
        let is_allowed = |character: char| character.is_ascii_alphanumeric() || "-_.".contains(character);
        let is_key = !key.is_empty() && key != "." && !key.starts_with("..") && key.chars().all(is_allowed);
        if !is_key && !key.contains("${env:") {
            let next_step = "Use letters, digits, hyphens, underscores and dots.";
            return Err(Error::invalid(format!("{key:?} cannot be a key of {source}."), next_step));
        }
        // Without `items`, a missing key would be mounted as an empty folder.
        set(&mut volume, &[kind, "items"], json!([{"key": key, "path": key}]));
        set(&mut mount, &["subPath"], key.as_str());
    }
    Ok((volume, mount))
}
