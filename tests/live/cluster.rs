//! The cluster as kubectl sees it, so that what is checked does not depend on Funcboard's own view.

use std::{
    fmt,
    path::Path,
    process::Stdio,
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::options::Options;

/// Every namespace that the suite makes has this label, with the run's name as its value.
const RUN_LABEL: &str = "funcboard.dev/live-run";

/// What a journey can need besides Knative Serving.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Eventing,
    Prometheus,
    Registry,
    ScrapedEventing,
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Eventing => "Knative Eventing",
            Self::Prometheus => "Prometheus",
            Self::Registry => "--registry",
            Self::ScrapedEventing => "Knative Eventing and Prometheus",
        })
    }
}

pub struct Cluster {
    pub options: Options,
    run_name: String,
}

impl Cluster {
    pub fn new(options: Options) -> Self {
        let milliseconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis();
        Self { options, run_name: format!("live-{milliseconds:x}") }
    }

    pub async fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        let mut kubectl = Command::new("kubectl");
        kubectl
            .arg("--kubeconfig")
            .arg(&self.options.kubeconfig)
            .args(["--context", &self.options.context]);
        // It runs in a process group of its own, so that Ctrl+C cannot cut short the removal of the
        // namespaces.
        kubectl.args(arguments).process_group(0).kill_on_drop(true);
        kubectl.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let failure = |why: &dyn fmt::Display| format!("kubectl {}: {why}", arguments.join(" "));
        let mut child = kubectl.spawn().map_err(|error| failure(&error))?;
        if let Some(mut stdin) = child.stdin.take() {
            // If it has stopped reading, its own error says why.
            _ = stdin.write_all(input.as_bytes()).await;
        }
        let output = child.wait_with_output().await.map_err(|error| failure(&error))?;
        if !output.status.success() {
            return Err(failure(&String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// It fails if the cluster does not even have Knative Serving.
    pub async fn unmet_needs(&self) -> Result<Vec<Need>, String> {
        let versions = self.kubectl(&["api-versions"], "").await?;
        let serves = |version: &str| versions.lines().any(|line| line == version);
        if !serves("serving.knative.dev/v1") {
            return Err(format!(
                "{} has no Knative Serving; add it with funcboard install-knative",
                self.options.context
            ));
        }
        let mut unmet = Vec::new();
        if !serves("eventing.knative.dev/v1") {
            unmet.push(Need::Eventing);
        }
        if self.options.prometheus.is_none() {
            let services =
                self.kubectl(&["get", "services", "--all-namespaces", "--output=name"], "").await?;
            if !services.contains("prometheus") {
                unmet.push(Need::Prometheus);
            }
        }
        if unmet.contains(&Need::Eventing) || unmet.contains(&Need::Prometheus) {
            unmet.push(Need::ScrapedEventing);
        }
        if self.options.registry.is_none() {
            unmet.push(Need::Registry);
        }
        Ok(unmet)
    }

    /// The namespaces are created and never applied, so one that exists already is an error and
    /// does not get the label.
    pub async fn make_namespaces(&self, count: usize) -> Result<Vec<String>, String> {
        let names: Vec<_> =
            (1..=count).map(|number| format!("{}-{number}", self.run_name)).collect();
        if names.is_empty() {
            return Ok(names);
        }
        let namespace = |name: &String| {
            json!({
                "apiVersion": "v1",
                "kind": "Namespace",
                "metadata": {"name": name, "labels": {RUN_LABEL: self.run_name}},
            })
        };
        let namespaces: Vec<Value> = names.iter().map(namespace).collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": namespaces});
        println!("Working in the namespaces {}-* of {}", self.run_name, self.options.context);
        self.kubectl(&["create", "--filename=-"], &list.to_string()).await?;
        Ok(names)
    }

    pub async fn remove_namespace(&self, name: &str) -> Result<(), String> {
        self.kubectl(&["delete", "namespace", name, "--wait=false"], "").await.map(drop)
    }

    /// This does not wait, since Kubernetes finishes by itself once the pods have drained.
    pub async fn remove_namespaces(&self) -> Result<(), String> {
        let selector = format!("--selector={RUN_LABEL}={}", self.run_name);
        let arguments = ["delete", "namespaces", &selector, "--wait=false", "--ignore-not-found"];
        match self.kubectl(&arguments, "").await {
            Ok(_) => Ok(()),
            Err(error) => Err(format!(
                "{error}\nRemove what is left with: kubectl delete namespaces {selector}"
            )),
        }
    }

    /// Keeps what a verdict is made from, a file for each kind.
    pub async fn save_objects(&self, namespace: &str, folder: &Path) -> Result<(), String> {
        std::fs::create_dir_all(folder).map_err(|error| error.to_string())?;
        for kind in ["ksvc", "revisions", "deployments", "pods", "events"] {
            let objects =
                self.kubectl(&["get", kind, "--namespace", namespace, "--output=json"], "").await?;
            std::fs::write(folder.join(format!("{kind}.json")), objects)
                .map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}
