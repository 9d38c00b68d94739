//! Does with a build's pod what the kubelet and kaniko would.

use std::{path::PathBuf, process::Command};

use funcboard_kubernetes::json::{entries, items, name_of, text};
use funcboard_tests::{
    eventually, gateway::Outcome, knative::build_pod_status, kubelet::Kubelet, process::run,
};
use serde_json::{Value, json};

use super::decode_base64;
use crate::deploy::Site;

/// The digest that a successful build reports when nothing is really built.
pub const DIGEST: &str = "sha256:7777777777777777777777777777777777777777777777777777777777777777";

pub struct BuildPod {
    pub object: Value,
    /// This folder holds what the pod's volumes would: `config.json` and the unpacked `context`.
    pub folder: PathBuf,
}

impl BuildPod {
    /// Waits for a pending pod, and for all the Secrets that it mounts.
    pub async fn next(site: &Site) -> Self {
        eventually(async || Self::read_pending(site).await).await
    }

    async fn read_pending(site: &Site) -> Result<Self, String> {
        let pods = site.all("pods").await;
        let pending = pods.into_iter().find(|pod| pod["status"]["phase"] == "Pending");
        let object = pending.ok_or("no build pod")?;
        let secrets = site.all("secrets").await;
        let archive = context_archive(&object, &secrets)?;
        let login = registry_login(&object, &secrets)?;

        let name = name_of(&object);
        site.home.write(&format!("{name}/config.json"), login);
        site.home.write(&format!("{name}/context.tar.gz"), archive);
        let folder = site.home.path().join(name);
        let unpack = "mkdir -p context && tar -xzf context.tar.gz -C context";
        run(Command::new("sh").args(["-c", unpack]).current_dir(&folder));
        Ok(Self { object, folder })
    }

    /// Returns the value of one of kaniko's flags.
    pub fn flag(&self, name: &str) -> &str {
        let prefix = format!("--{name}=");
        let arguments = items(&self.object["spec"]["containers"][0]["args"]);
        arguments.iter().find_map(|argument| text(argument).strip_prefix(&prefix)).unwrap()
    }

    pub async fn write_log(&self, site: &Site, lines: &str) {
        let kubelet = Kubelet::shared().await;
        let name = name_of(&self.object);
        kubelet.bind(&site.namespace, name).await;
        kubelet.write(name, "kaniko", lines);
    }

    /// kaniko reports the digest of its image in the termination message.
    pub async fn terminate(&self, site: &Site, exit_code: i32, message: &str) {
        let state = json!({"terminated": {"exitCode": exit_code, "message": message}});
        let phase = if exit_code == 0 { "Succeeded" } else { "Failed" };
        let status = build_pod_status(phase, state);
        let path = format!("{}/status", site.path("pods", name_of(&self.object)));
        site.server.patch(&path, status).await;
    }
}

/// Deploys a site that needs one build, and lets that build succeed with [`DIGEST`].
pub async fn deploy_with_build(site: &Site) -> BuildPod {
    let as_kaniko = async {
        let pod = BuildPod::next(site).await;
        pod.terminate(site, 0, DIGEST).await;
        pod
    };
    let (outcome, pod) = tokio::join!(site.deploy(&[]), as_kaniko);
    outcome.success();
    pod
}

/// Deploys a site that needs one build. That build logs these lines, and then ends in this way.
pub async fn deploy_with_build_log(
    site: &Site,
    log: &str,
    exit_code: i32,
    message: &str,
) -> Outcome {
    let as_kaniko = async {
        let pod = BuildPod::next(site).await;
        pod.write_log(site, log).await;
        pod.terminate(site, exit_code, message).await;
    };
    let (outcome, ()) = tokio::join!(site.deploy(&[]), as_kaniko);
    outcome
}

fn find_secret<'a>(secrets: &'a [Value], name: &Value) -> Result<&'a Value, String> {
    let secret = secrets.iter().find(|secret| secret["metadata"]["name"] == *name);
    secret.ok_or("a Secret is not there yet".into())
}

/// Joins the parts of the archive. Each part is a Secret, which must belong to the pod.
fn context_archive(pod: &Value, secrets: &[Value]) -> Result<Vec<u8>, String> {
    let mut archive = Vec::new();
    for volume in items(&pod["spec"]["volumes"]) {
        for source in items(&volume["projected"]["sources"]) {
            let part = find_secret(secrets, &source["secret"]["name"])?;
            assert_eq!(part["metadata"]["ownerReferences"][0]["uid"], pod["metadata"]["uid"]);
            for (_, data) in entries(&part["data"]) {
                archive.extend(decode_base64(data));
            }
        }
    }
    Ok(archive)
}

fn registry_login(pod: &Value, secrets: &[Value]) -> Result<Vec<u8>, String> {
    let volumes = items(&pod["spec"]["volumes"]);
    let volume = volumes.iter().find(|volume| volume["name"] == "login").unwrap();
    let secret = find_secret(secrets, &volume["secret"]["secretName"])?;
    let key = text(&volume["secret"]["items"][0]["key"]);
    Ok(decode_base64(&secret["data"][key]))
}
