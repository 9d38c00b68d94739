//! A build from its start to its removal.
//!
//! ```text
//! Build::start -> Waiting -> Running -> Ended -> remove, or sweep
//! ```
//!
//! The pod holds all that is known of a build, so a process that did not start it can say how it
//! stands.

use std::time::Duration;

use funcboard_api::{Error, ErrorKind, ErrorReason, Result, UnixTime};
use funcboard_cluster::{
    Cluster,
    logs::{LogOptions, open_pod_log},
    now,
};
use funcboard_knative::object::Time;
use funcboard_kubernetes::{
    json::*,
    naming::child_name,
    resource::{POD, SECRET},
};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::{
    Build, LABEL,
    log::{kaniko_error, plain_line},
    pod::CONTAINER,
    state::{State, kaniko_state, state},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// kaniko follows some errors with its usage, which takes about a hundred lines.
const LOG_LINES: u32 = 200;
/// How long past its deadline another run's pod is left alone.
const KEPT_SECONDS: i64 = 3_600;

impl Build {
    /// Gives the image with its digest. The pod and its Secrets are removed afterwards, even if the
    /// build has failed.
    pub async fn run(&self, cluster: &Cluster, log: &(dyn Fn(&str) + Sync)) -> Result<String> {
        let pod = self.start(cluster, &[]).await?;
        let built = pod.wait(cluster, &self.hidden, log).await;
        pod.remove(cluster).await;
        built
    }

    /// The Secrets belong to the pod, so Kubernetes removes them with it whatever becomes of this
    /// process.
    pub async fn start(&self, cluster: &Cluster, annotations: &[(&str, &str)]) -> Result<BuildPod> {
        let name = child_name(&self.function, &format!("build-{:06x}", fastrand::u32(..1 << 24)));
        let (mut pod, secrets) = self.objects(&name);
        for (key, value) in annotations {
            set_annotation(&mut pod, key, *value);
        }
        let pod = BuildPod(cluster.objects().create(&POD, &pod).await.map_err(explain_refusal)?);
        for mut secret in secrets {
            set_owner(&mut secret, &pod.0);
            if let Err(error) = cluster.objects().create(&SECRET, &secret).await {
                pod.remove(cluster).await;
                return Err(error);
            }
        }
        Ok(pod)
    }
}

fn explain_refusal(mut error: Error) -> Error {
    // The usual advice on Pod Security is about a function's own image, which cannot help kaniko.
    if error.is(ErrorReason::PodSecurity) {
        error.next_step = "kaniko has to run as root. Build the image elsewhere and name it with \
                           image:, or have the namespace's Pod Security level lowered to baseline."
            .to_owned();
    }
    if error.is(ErrorReason::Quota) {
        error.next_step = "Give the build an amount of CPU and memory that the quota allows, in \
                           provider.build.resources or in FUNCBOARD_BUILD_CPU and \
                           FUNCBOARD_BUILD_MEMORY."
            .to_owned();
    }
    Error { message: format!("The build cannot start: {}", error.message), ..error }
}

/// A build's pod, as it was when it was read.
pub struct BuildPod(Value);

impl BuildPod {
    /// The newest pod of a run, unless that is being deleted.
    pub async fn latest(cluster: &Cluster, namespace: &str, run_id: &str) -> Result<Option<Self>> {
        let pods = cluster
            .objects()
            .list(&POD, namespace, &format!("{LABEL}={run_id}"))
            .await?
            .unwrap_or_default();
        let staying = pods.into_iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        Ok(staying.map(Self).max_by_key(Self::created_at))
    }

    /// Follows the build to its end, and gives the image with its digest. The `hidden` texts are
    /// blanked in the log.
    pub async fn wait(
        &self,
        cluster: &Cluster,
        hidden: &[String],
        log: &(dyn Fn(&str) + Sync),
    ) -> Result<String> {
        // The pod's own deadline does not run while it waits for a node.
        let limit = Duration::from_secs(self.seconds_allowed().unsigned_abs()) + 4 * POLL_INTERVAL;
        match timeout(limit, self.follow(cluster, hidden, log)).await {
            Ok(result) => result,
            Err(_) => Err(self.timed_out()),
        }
    }

    /// Gives the build's state and the last lines of its log, without waiting for it to end.
    pub async fn look(&self, cluster: &Cluster) -> (State, Vec<String>) {
        let options =
            LogOptions { container: CONTAINER, tail: Some(LOG_LINES), ..LogOptions::default() };
        let lines: Vec<_> =
            match open_pod_log(cluster, namespace_of(&self.0), name_of(&self.0), options).await {
                Ok(lines) => lines.map(|line| plain_line(&line.text)).collect().await,
                // A pod that has not started has no log.
                Err(_) => Vec::new(),
            };
        let logged_error = lines.iter().rev().find_map(|line| kaniko_error(line));
        let state = match state(&self.0, logged_error) {
            State::Waiting(_) if now() > self.deadline() => State::Ended(Err(self.timed_out())),
            state => state,
        };
        (state, lines)
    }

    pub fn ended_at(&self) -> Option<UnixTime> {
        time(&kaniko_state(&self.0)["terminated"]["finishedAt"])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.0["metadata"]["annotations"][key].as_str()
    }

    /// This succeeds even if the pod has gone.
    pub async fn annotate(&self, cluster: &Cluster, key: &str, value: &str) -> Result<()> {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        cluster.objects().patch(&POD, namespace_of(&self.0), name_of(&self.0), &patch).await?;
        Ok(())
    }

    /// What cannot be deleted now is swept up by a later build.
    pub async fn remove(&self, cluster: &Cluster) {
        for name in self.own_secrets() {
            let mut secret = SECRET.named(name);
            set(&mut secret, &["metadata", "namespace"], namespace_of(&self.0));
            let _ = cluster.objects().delete(&SECRET, &secret).await;
        }
        let _ = cluster.objects().delete(&POD, &self.0).await;
    }

    async fn follow(
        &self,
        cluster: &Cluster,
        hidden: &[String],
        log: &(dyn Fn(&str) + Sync),
    ) -> Result<String> {
        let mut has_logged = false;
        let mut logged_error = None;
        let mut last_reason = String::new();
        loop {
            match self.read_state(cluster, logged_error.as_deref()).await? {
                State::Running | State::Ended(_) if !has_logged => {
                    logged_error = self.forward_log(cluster, hidden, log).await;
                    has_logged = true;
                }
                State::Ended(outcome) => return outcome,
                State::Waiting(reason) if reason != last_reason && !reason.is_empty() => {
                    log(&reason);
                    last_reason = reason;
                }
                _ => sleep(POLL_INTERVAL).await,
            }
        }
    }

    async fn read_state(&self, cluster: &Cluster, logged_error: Option<&str>) -> Result<State> {
        match cluster.objects().get(&POD, namespace_of(&self.0), name_of(&self.0)).await {
            Ok(Some(pod)) => Ok(state(&pod, logged_error)),
            Ok(None) => Err(Error::new(
                ErrorKind::NotFound,
                "The build's pod was deleted.",
                "Build it again.",
            )),
            Err(error)
                if matches!(
                    error.kind,
                    ErrorKind::Unreachable | ErrorKind::Timeout | ErrorKind::Busy
                ) =>
            {
                Ok(State::Waiting(error.message))
            }
            Err(error) => Err(error),
        }
    }

    /// Follows the log to its end, and gives the error that kaniko exited with.
    async fn forward_log(
        &self,
        cluster: &Cluster,
        hidden: &[String],
        log: &(dyn Fn(&str) + Sync),
    ) -> Option<String> {
        let options = LogOptions { container: CONTAINER, follows: true, ..LogOptions::default() };
        let mut lines =
            match open_pod_log(cluster, namespace_of(&self.0), name_of(&self.0), options).await {
                Ok(lines) => lines,
                Err(error) => {
                    log(&format!("The log cannot be read: {}", error.message));
                    return None;
                }
            };
        let mut last_error = None;
        while let Some(line) = lines.next().await {
            let mut text = plain_line(&line.text);
            for secret in hidden {
                text = text.replace(secret, "[hidden]");
            }
            log(&text);
            if let Some(error) = kaniko_error(&text) {
                last_error = Some(error.to_owned());
            }
        }
        last_error
    }

    /// The Secrets that were made for this pod are named after it. One of the user's may be mounted
    /// beside them.
    fn own_secrets(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for volume in items(&self.0["spec"]["volumes"]) {
            names.push(text(&volume["secret"]["secretName"]));
            names.extend(
                items(&volume["projected"]["sources"])
                    .iter()
                    .map(|source| text(&source["secret"]["name"])),
            );
        }
        names.retain(|name| name.starts_with(name_of(&self.0)));
        names
    }

    fn created_at(&self) -> UnixTime {
        time(&self.0["metadata"]["creationTimestamp"]).unwrap_or_default()
    }

    fn seconds_allowed(&self) -> i64 {
        self.0["spec"]["activeDeadlineSeconds"].as_i64().unwrap_or_default()
    }

    fn deadline(&self) -> UnixTime {
        self.created_at() + self.seconds_allowed()
    }

    fn timed_out(&self) -> Error {
        let message = format!("The build did not end within {} s.", self.seconds_allowed());
        Error::new(
            ErrorKind::Timeout,
            message,
            "Raise provider.buildtimeout, or look at the namespace's events.",
        )
        .because(ErrorReason::BuildTimedOut)
    }
}

/// Removes this run's build pods, and those of any run that are an hour past their deadline.
pub async fn sweep(cluster: &Cluster, namespace: &str, run_id: &str) {
    let Ok(Some(pods)) = cluster.objects().list(&POD, namespace, LABEL).await else { return };
    for pod in pods.into_iter().map(BuildPod) {
        let is_of_this_run = pod.0["metadata"]["labels"][LABEL] == run_id;
        if is_of_this_run || pod.deadline() + KEPT_SECONDS < now() {
            pod.remove(cluster).await;
        }
    }
}

fn time(value: &Value) -> Option<UnixTime> {
    serde_json::from_value(value.clone()).ok().map(Time::seconds)
}
