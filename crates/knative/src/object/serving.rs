//! Knative Serving's Service and Revision.

use funcboard_api::UnixTime;
use serde::Deserialize;

use super::{
    condition::Conditions,
    labels::{GENERATION_LABEL, PROGRESS_DEADLINE},
    metadata::{Metadata, TemplateMetadata},
};
use crate::mark_keys::{AUTHOR, COMMIT};

pub(super) const CREATOR: &str = "serving.knative.dev/creator";
/// What Knative calls a container that has no name.
const DEFAULT_CONTAINER: &str = "user-container";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Service {
    pub metadata: Metadata,
    pub spec: ServiceSpec,
    pub status: ServiceStatus,
    /// The version of its definition. Only [`super::Object::parse_with_version`] fills it in.
    #[serde(skip)]
    pub version: Box<str>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    pub template: Template,
    pub traffic: Vec<TrafficTarget>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: TemplateMetadata,
    pub spec: RevisionSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServiceStatus {
    pub observed_generation: Option<i64>,
    pub conditions: Conditions,
    pub url: Option<String>,
    pub address: Address,
    pub latest_created_revision_name: Option<String>,
    pub latest_ready_revision_name: Option<String>,
    pub traffic: Vec<TrafficTarget>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Address {
    pub url: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TrafficTarget {
    pub revision_name: Option<String>,
    pub percent: u32,
    pub tag: Option<String>,
    pub url: Option<String>,
}

impl Service {
    /// Until this holds, the conditions and the latest revision are those of an earlier spec. The
    /// Service reports a generation as soon as it has passed it on, before its Configuration
    /// has made the revision.
    pub fn is_observed(&self) -> bool {
        let configuration = self.status.conditions.get("ConfigurationsReady");
        self.status.observed_generation == Some(self.metadata.generation)
            && configuration.is_none_or(|condition| condition.reason != "OutOfDate")
    }

    /// The revisions that get live traffic, each once.
    pub fn routed_revisions(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for target in self.status.traffic.iter().filter(|target| target.percent > 0) {
            let latest = self.status.latest_ready_revision_name.as_deref();
            if let Some(name) = target.revision_name.as_deref().or(latest)
                && !names.contains(&name)
            {
                names.push(name);
            }
        }
        names
    }

    /// One revision can be the target of several entries.
    pub fn targets_of(&self, revision: &str) -> impl Iterator<Item = &TrafficTarget> {
        self.status
            .traffic
            .iter()
            .filter(move |target| target.revision_name.as_deref() == Some(revision))
    }

    pub fn share_of(&self, revision: &str) -> u32 {
        self.targets_of(revision).fold(0, |sum, target| sum.saturating_add(target.percent))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Revision {
    pub metadata: Metadata,
    pub spec: RevisionSpec,
    pub status: RevisionStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RevisionSpec {
    pub containers: Vec<Container>,
    pub init_containers: Box<[Container]>,
    pub timeout_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: String,
    pub image: String,
    pub ports: Box<[Port]>,
    pub readiness_probe: Option<Box<Probe>>,
    pub resources: Option<Box<Resources>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub limits: Amounts,
}

/// Kubernetes takes a quantity as a number too, and a Revision always has it as text.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Amounts {
    pub cpu: Option<serde_json::Value>,
    pub memory: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub container_port: u32,
}

/// A probe with none of these actions checks the port, which is Knative's default.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Probe {
    pub http_get: Option<Action>,
    pub exec: Option<Action>,
    pub grpc: Option<Action>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Action {
    pub path: String,
}

impl Container {
    pub fn name_in_pod(&self) -> &str {
        if self.name.is_empty() { DEFAULT_CONTAINER } else { &self.name }
    }

    /// The port that it is told to listen on, where that is not the default.
    pub fn port(&self) -> Option<u32> {
        self.ports.iter().map(|port| port.container_port).find(|port| ![0, 8080].contains(port))
    }

    /// The container's readiness probe, unless that is only Knative's default.
    pub fn own_probe(&self) -> Option<&Probe> {
        let probe = self.readiness_probe.as_deref()?;
        if *probe == Probe::default() { None } else { Some(probe) }
    }

    pub(super) fn has_defaults(&self) -> bool {
        ["", DEFAULT_CONTAINER].contains(&self.name.as_str())
            && self.port().is_none()
            && self.own_probe().is_none()
    }
}

impl RevisionSpec {
    /// The serving container is the one with a port; it need not be first.
    pub fn serving_container(&self) -> Option<&Container> {
        self.containers
            .iter()
            .find(|container| !container.ports.is_empty())
            .or(self.containers.first())
    }

    pub fn serving_image(&self) -> Option<&str> {
        self.serving_container().map(|container| container.image.as_str())
    }

    /// Whether a pod's container is the function's own, and not one that the cluster has added.
    pub fn declares(&self, name: &str) -> bool {
        let mut containers = self.containers.iter().chain(&self.init_containers);
        ["", DEFAULT_CONTAINER].contains(&name)
            || containers.any(|container| container.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RevisionStatus {
    pub conditions: Conditions,
    pub actual_replicas: Option<i32>,
    pub desired_replicas: Option<i32>,
}

impl Revision {
    /// These are Knative's defaults, in seconds.
    pub const DEFAULT_TIMEOUT: i64 = 300;
    const DEFAULT_PROGRESS_DEADLINE: i64 = 600;

    /// How many seconds a request may wait.
    pub fn timeout(&self) -> i64 {
        match self.spec.timeout_seconds {
            None | Some(0) => Self::DEFAULT_TIMEOUT,
            Some(seconds) => seconds.try_into().unwrap_or(i64::MAX),
        }
    }

    /// How many seconds Knative gives a pod to become ready.
    pub fn progress_deadline(&self) -> i64 {
        if let Some(written) = self.metadata.annotation(PROGRESS_DEADLINE)
            && let Ok(deadline) = written.parse::<jiff::SignedDuration>()
        {
            return deadline.as_secs();
        }
        Self::DEFAULT_PROGRESS_DEADLINE
    }

    /// Who deployed or edited it, or else the Kubernetes user who made it.
    pub fn author(&self) -> Option<&str> {
        self.metadata.annotation(AUTHOR).or(self.metadata.annotation(CREATOR))
    }

    pub fn commit(&self) -> Option<&str> {
        self.metadata.annotation(COMMIT)
    }

    /// Whether the revision has been scaled to zero.
    pub fn is_inactive(&self) -> bool {
        self.status.conditions.failed("Active").is_some()
    }

    /// Whether the revision has fewer ready pods than its minimum scale, or has none although one
    /// is wanted.
    pub fn is_activating(&self) -> bool {
        self.status.conditions.pending("Active").is_some()
    }

    pub fn activating_since(&self) -> Option<UnixTime> {
        self.status.conditions.pending("Active")?.since()
    }

    pub fn wants_pod(&self) -> bool {
        self.is_activating() || self.desired_replicas() > 0
    }

    /// Its place among the function's revisions. Names say nothing about order: users may choose
    /// them.
    pub fn generation(&self) -> u64 {
        self.metadata
            .label(GENERATION_LABEL)
            .and_then(|number| number.parse().ok())
            .unwrap_or_default()
    }

    pub fn ready_replicas(&self) -> u32 {
        self.status.actual_replicas.and_then(|count| count.try_into().ok()).unwrap_or_default()
    }

    pub fn desired_replicas(&self) -> u32 {
        self.status.desired_replicas.and_then(|count| count.try_into().ok()).unwrap_or_default()
    }

    /// Whether a request would have to wait for a pod, as far as the Revision says.
    pub fn is_cold(&self) -> Option<bool> {
        if let Some(ready) = self.status.actual_replicas {
            return Some(ready <= 0);
        }
        let active = self.status.conditions.get("Active")?;
        Some(active.status != "True")
    }
}
