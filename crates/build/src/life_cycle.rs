//! Builds an image with kaniko, as a pod in the cluster.

use std::time::Duration;

use funcboard_api::{Error, ErrorKind, ErrorReason, Result};
use funcboard_cluster::{Cluster, logs::LogOptions};
use funcboard_knative::{
    fields::*,
    naming::child_name,
    resource::{POD, SECRET},
};
use funcboard_manifest::GitSource;
use futures_util::StreamExt;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::{
    log::{complaint, plain_line},
    pod::{CONTAINER, State, state},
};

/// On build pods and their Secrets; its value tells one run's from another's.
pub const LABEL: &str = "funcboard.dev/build";
const POLL: Duration = Duration::from_millis(500);

pub enum Input {
    /// A gzipped tar.
    Archive(Vec<u8>),
    /// kaniko clones it.
    Git(GitSource),
}

pub struct Build {
    pub function: String,
    pub namespace: String,
    pub input: Input,
    pub dockerfile: String,
    /// With a tag, and no digest.
    pub image: String,
    pub kaniko_image: Option<String>,
    /// A Secret with the credentials to push, made for this build alone.
    pub login: Option<Value>,
    /// Or else the name and key of one that is already there.
    pub login_secret: Option<(String, String)>,
    /// Texts that are blanked in the log.
    pub hidden: Vec<String>,
    pub timeout: Duration,
    pub run_id: String,
}

impl Build {
    /// The pod and its Secrets are gone afterwards, however it went.
    pub async fn run(&self, cluster: &Cluster, log: &(dyn Fn(&str) + Sync)) -> Result<String> {
        let pod = self.start(cluster).await?;
        let built = self.wait(cluster, &pod, log).await;
        remove(cluster, &pod).await;
        built
    }

    /// Gives the image with its digest.
    pub async fn wait(&self, cluster: &Cluster, pod: &Value, log: &(dyn Fn(&str) + Sync)) -> Result<String> {
        // The pod's own deadline does not run while it waits for a node.
        let ended = timeout(self.timeout + 4 * POLL, self.follow(cluster, name_of(pod), log)).await;
        let late = |_| {
            Error::new(
                ErrorKind::Timeout,
                format!("The build did not end within {} s.", self.timeout.as_secs()),
                "Raise provider.buildtimeout, or look at the namespace's events.",
            )
        };
        Ok(format!("{}@{}", self.image, ended.map_err(late)??))
    }

    /// The Secrets belong to the pod, so Kubernetes removes them with it whatever becomes of this process.
    pub async fn start(&self, cluster: &Cluster) -> Result<Value> {
        let (pod, secrets) =
            self.objects(&child_name(&self.function, &format!("build-{:06x}", fastrand::u32(..1 << 24))));
        let pod = cluster.objects().create(&POD, &pod).await.map_err(refused)?;
        for mut secret in secrets {
            set_owner(&mut secret, &pod);
            if let Err(error) = cluster.objects().create(&SECRET, &secret).await {
                remove(cluster, &pod).await;
                return Err(error);
            }
        }
        Ok(pod)
    }

    async fn follow(&self, cluster: &Cluster, name: &str, log: &(dyn Fn(&str) + Sync)) -> Result<String> {
        let mut has_logged = false;
        let mut complaint = None;
        let mut last_reason = String::new();
        loop {
            let gone = || Error::new(ErrorKind::NotFound, "The build's pod was deleted.", "Deploy again.");
            let state = match cluster.objects().get(&POD, &self.namespace, name).await {
                Err(error) if matches!(error.kind, ErrorKind::Unreachable | ErrorKind::Timeout | ErrorKind::Busy) => {
                    State::Waiting(error.message)
                }
                pod => state(&pod?.ok_or_else(gone)?, complaint.as_deref()),
            };
            match state {
                State::Running | State::Ended(_) if !has_logged => {
                    complaint = self.pass_on_log(cluster, name, log).await;
                    has_logged = true;
                }
                State::Ended(outcome) => return outcome,
                State::Waiting(reason) if reason != last_reason && !reason.is_empty() => {
                    log(&reason);
                    last_reason = reason;
                }
                _ => sleep(POLL).await,
            }
        }
    }

    /// Follows the log to its end, and gives the error that kaniko exited with.
    async fn pass_on_log(&self, cluster: &Cluster, name: &str, log: &(dyn Fn(&str) + Sync)) -> Option<String> {
        let options = LogOptions { container: CONTAINER, follows: true, ..LogOptions::default() };
        let mut lines = match cluster.pod_log(&self.namespace, name, options).await {
            Ok(lines) => lines,
            Err(error) => {
                log(&format!("The log cannot be read: {}", error.message));
                return None;
            }
        };
        let mut last_complaint = None;
        while let Some(line) = lines.next().await {
            let text = self.hidden.iter().fold(plain_line(&line.text), |text, secret| text.replace(secret, "[hidden]"));
            log(&text);
            if let Some(complaint) = complaint(&text) {
                last_complaint = Some(complaint.to_owned());
            }
        }
        last_complaint
    }
}

/// The usual advice on Pod Security is about a function's own image, which cannot help kaniko.
fn refused(error: Error) -> Error {
    let next_step = if error.is(ErrorReason::PodSecurity) {
        "kaniko has to run as root. Build the image elsewhere and name it with image:, or have the namespace's Pod \
         Security level lowered to baseline."
            .to_owned()
    } else {
        error.next_step
    };
    Error { message: format!("The build cannot start: {}", error.message), next_step, ..error }
}

pub fn no_such_login(name: &str, namespace: &str) -> Error {
    Error::invalid(
        format!("The registry Secret {name} does not exist in the namespace {namespace}."),
        format!("Correct the name, or create it with: kubectl create secret docker-registry {name} -n {namespace} ..."),
    )
}

/// What cannot be deleted now is swept up by a later deploy.
pub async fn remove(cluster: &Cluster, pod: &Value) {
    let volumes = items(&pod["spec"]["volumes"]);
    let parts = volumes
        .iter()
        .flat_map(|volume| items(&volume["projected"]["sources"]))
        .map(|source| text(&source["secret"]["name"]));
    let names = parts.chain(volumes.iter().map(|volume| text(&volume["secret"]["secretName"])));
    for name in names.filter(|name| name.starts_with(name_of(pod))) {
        let mut secret = SECRET.named(name);
        set(&mut secret, &["metadata", "namespace"], namespace_of(pod));
        let _ = cluster.objects().delete(&SECRET, &secret).await;
    }
    let _ = cluster.objects().delete(&POD, pod).await;
}

/// Removes this run's build pods, and those of any run that are an hour past their deadline.
pub async fn sweep(cluster: &Cluster, namespace: &str, run_id: &str) {
    for pod in cluster.objects().list(&POD, namespace, LABEL).await.ok().flatten().unwrap_or_default() {
        let created = serde_json::from_value::<funcboard_knative::object::Metadata>(pod["metadata"].clone())
            .ok()
            .and_then(|found| found.created_at());
        let deadline = created.unwrap_or_default() + pod["spec"]["activeDeadlineSeconds"].as_i64().unwrap_or_default();
        if pod["metadata"]["labels"][LABEL] == run_id || deadline + 3_600 < funcboard_cluster::now() {
            remove(cluster, &pod).await;
        }
    }
}
