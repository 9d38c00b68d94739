//! Knative Serving's Service and Revision.

use serde::Deserialize;

use super::{Conditions, GENERATION_LABEL, Metadata};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Service {
    pub metadata: Metadata,
    pub spec: ServiceSpec,
    pub status: ServiceStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ServiceSpec {
    pub template: Template,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Template {
    pub metadata: Metadata,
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
    /// Until this holds, the conditions and the latest revision are those of an earlier spec. The Service reports a
    /// generation as soon as it has passed it on, before its Configuration has made the revision.
    pub fn is_observed(&self) -> bool {
        let configuration = self.status.conditions.get("ConfigurationsReady");
        self.status.observed_generation == Some(self.metadata.generation)
            && configuration.is_none_or(|condition| condition.reason != "OutOfDate")
    }

    /// The revisions that get live traffic, each once.
    pub fn routed_revisions(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for target in self.status.traffic.iter().filter(|target| target.percent > 0) {
            let name = target.revision_name.as_deref().or(self.status.latest_ready_revision_name.as_deref());
            names.extend(name.filter(|name| !names.contains(name)));
        }
        names
    }

    /// One revision can be the target of several entries.
    pub fn targets_of(&self, revision: &str) -> impl Iterator<Item = &TrafficTarget> {
        self.status.traffic.iter().filter(move |target| target.revision_name.as_deref() == Some(revision))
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
    pub timeout_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Container {
    pub image: String,
    pub ports: Vec<Port>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Port {}

impl RevisionSpec {
    /// The serving container is the one with a port; it need not be first.
    pub fn serving_image(&self) -> Option<&str> {
        let serving = self.containers.iter().find(|container| !container.ports.is_empty());
        serving.or(self.containers.first()).map(|container| container.image.as_str())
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
    /// Its place among the function's revisions. Names say nothing about order: users may choose them.
    pub fn generation(&self) -> u64 {
        self.metadata.label(GENERATION_LABEL).and_then(|number| number.parse().ok()).unwrap_or_default()
    }

    pub fn ready_replicas(&self) -> u32 {
        self.status.actual_replicas.and_then(|count| count.try_into().ok()).unwrap_or_default()
    }

    pub fn desired_replicas(&self) -> u32 {
        self.status.desired_replicas.and_then(|count| count.try_into().ok()).unwrap_or_default()
    }

    /// Whether a request would have to wait for a pod, as far as the Revision says.
    pub fn is_cold(&self) -> Option<bool> {
        let by_condition = || self.status.conditions.get("Active").map(|active| active.status != "True");
        self.status.actual_replicas.map(|ready| ready <= 0).or_else(by_condition)
    }
}
