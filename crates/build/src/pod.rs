//! The pod that runs kaniko, the Secrets that feed it, and what its status means.

use base64::{Engine, prelude::BASE64_STANDARD};
use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::{
    fields::*,
    resource::{POD, SECRET},
};
use serde_json::{Value, json};

use crate::{Build, Input, LABEL, log, runtimes::ALPINE_IMAGE};

pub const KANIKO_IMAGE: &str = "ghcr.io/osscontainertools/kaniko:v1.28.3";
pub const CONTAINER: &str = "kaniko";
/// Under a Secret's limit of 1 MiB.
const PART_BYTES: usize = 900 * 1024;
const ARCHIVE: &str = "context.tar.gz";

impl Build {
    /// The pod, then the Secrets that it waits for.
    pub fn objects(&self, name: &str) -> (Value, Vec<Value>) {
        let mut pod = POD.named(name);
        let mut secrets = Vec::new();
        let mut kaniko = json!({"name": CONTAINER, "image": self.kaniko_image.as_deref().unwrap_or(KANIKO_IMAGE)});
        pod["spec"] = json!({
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "activeDeadlineSeconds": self.timeout.as_secs().max(1),
        });
        let mut mount = |pod: &mut Value, volume: &str, path: &str, kind: &str, source: Value| {
            push(pod, &["spec", "volumes"], json!({"name": volume, kind: source}));
            push(&mut kaniko, &["volumeMounts"], json!({"name": volume, "mountPath": path}));
        };
        let mut arguments = vec![
            format!("--dockerfile={}", self.dockerfile),
            format!("--destination={}", self.image),
            "--digest-file=/dev/termination-log".to_owned(),
        ];
        match &self.input {
            Input::Git(git) => {
                let address = git.url.split_once("://").map_or(git.url.as_str(), |(_, rest)| rest);
                arguments.push(format!(
                    "--context=git://{address}{}",
                    git.revision.as_ref().map(|revision| format!("#{revision}")).unwrap_or_default()
                ));
                arguments.extend(
                    git.path.to_str().filter(|path| !path.is_empty()).map(|path| format!("--context-sub-path={path}")),
                );
            }
            Input::Archive(bytes) => {
                arguments.push(format!("--context=tar:///context/{ARCHIVE}"));
                let is_split = bytes.len() > PART_BYTES;
                for (number, part) in bytes.chunks(PART_BYTES).enumerate() {
                    let mut secret = SECRET.named(&format!("{name}-{number}"));
                    let file = if is_split { format!("part-{number:03}") } else { ARCHIVE.to_owned() };
                    set(&mut secret, &["data", &file], BASE64_STANDARD.encode(part));
                    secrets.push(secret);
                }
                let source = |secret| json!({"secret": {"name": name_of(secret)}});
                let parts = json!({"sources": Vec::from_iter(secrets.iter().map(source))});
                if is_split {
                    // kaniko's image has no shell to join them with.
                    push(&mut pod, &["spec", "volumes"], json!({"name": "parts", "projected": parts}));
                    mount(&mut pod, "context", "/context", "emptyDir", json!({}));
                    pod["spec"]["initContainers"] = json!([
                        {
                            "name": "join",
                            "image": ALPINE_IMAGE,
                            "command": ["sh", "-c", format!("cat /parts/part-* > /context/{ARCHIVE}")],
                            "volumeMounts": [
                                {"name": "parts", "mountPath": "/parts"},
                                {"name": "context", "mountPath": "/context"},
                            ],
                        },
                    ]);
                } else {
                    mount(&mut pod, "context", "/context", "projected", parts);
                }
            }
        }
        let mut own_login = self.login.clone();
        if let Some(secret) = &mut own_login {
            set(secret, &["metadata", "name"], format!("{name}-login"));
        }
        // The pod's own Secret is made after it. A missing one of the user's would hold the pod back in silence.
        let is_optional = own_login.is_none();
        let login = own_login
            .as_ref()
            .map(|secret| (name_of(secret).to_owned(), ".dockerconfigjson".to_owned()))
            .or(self.login_secret.clone());
        if let Some((secret, key)) = login {
            mount(
                &mut pod,
                "login",
                "/kaniko/.docker",
                "secret",
                json!({"secretName": secret, "optional": is_optional, "items": [{"key": key, "path": "config.json"}]}),
            );
        }
        secrets.extend(own_login);
        kaniko["args"] = json!(arguments.iter().map(|argument| literal(argument)).collect::<Vec<_>>());
        pod["spec"]["containers"] = json!([kaniko]);
        for object in secrets.iter_mut().chain([&mut pod]) {
            set(object, &["metadata", "namespace"], self.namespace.as_str());
            set_label(object, LABEL, self.run_id.as_str());
        }
        // A mesh's sidecar would keep the pod from ever ending.
        set_annotation(&mut pod, "sidecar.istio.io/inject", "false");
        (pod, secrets)
    }
}

pub enum State {
    /// With the reason, if one is known.
    Waiting(String),
    Running,
    /// With the image's digest.
    Ended(Result<String>),
}

/// `complaint` is the error in kaniko's log, if one has been seen there.
pub fn state(pod: &Value, complaint: Option<&str>) -> State {
    let status = &pod["status"];
    let failed = |why: String, next_step| {
        State::Ended(Err(Error::new(
            ErrorKind::Upstream,
            format!("The build failed: {}.", why.trim_end_matches('.')),
            next_step,
        )))
    };
    let containers = items(&status["initContainerStatuses"]).iter().chain(items(&status["containerStatuses"]));
    let mut waits = containers.map(|container| &container["state"]["waiting"]);
    if let Some(wait) = waits.find(|wait| {
        matches!(text(&wait["reason"]), "ImagePullBackOff" | "InvalidImageName" | "CreateContainerConfigError")
    }) {
        return failed(
            format!("{}: {}", text(&wait["reason"]), text(&wait["message"])),
            "Check that the cluster may pull kaniko, or name a copy with --kaniko-image.",
        );
    }
    let kaniko = items(&status["containerStatuses"]).iter().find(|container| container["name"] == CONTAINER);
    let own = &kaniko.unwrap_or(&Value::Null)["state"];
    let exit = &own["terminated"];
    let digest = text(&own["terminated"]["message"]).trim();
    match exit["exitCode"].as_i64() {
        _ if status["reason"] == "DeadlineExceeded" => {
            failed("it took too long".into(), "Raise provider.buildtimeout.")
        }
        Some(0) if funcboard_knative::admission::is_image(&format!("a@{digest}")) => {
            State::Ended(Ok(digest.to_owned()))
        }
        Some(0) => failed("kaniko gave no digest".into(), "Check that --kaniko-image is kaniko's executor."),
        Some(_) if exit["reason"] == "OOMKilled" => {
            failed("it ran out of memory".into(), "Raise the namespace's default memory limit.")
        }
        Some(code) => match complaint {
            Some(complaint) => failed(complaint.to_owned(), log::next_step(complaint)),
            None => failed(format!("kaniko exited with code {code}"), "Read the build's log."),
        },
        None if status["phase"] == "Failed" => {
            failed(format!("{} {}", text(&status["reason"]), text(&status["message"])), "Deploy again.")
        }
        None if own.get("running").is_some() => State::Running,
        None => State::Waiting(
            condition(&status["conditions"], "PodScheduled").map_or("", |(_, _, message)| message).to_owned(),
        ),
    }
}
