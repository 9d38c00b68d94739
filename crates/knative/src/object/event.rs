//! A core Event.

use compact_str::CompactString;
use funcboard_api::UnixTime;
use serde::Deserialize;

use super::metadata::{Metadata, Time};

/// The longest name of a pod, and of anything that Knative names.
const MAX_NAME: usize = 63;
const DEPLOYMENT_SUFFIX: &str = "-deployment";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub metadata: Metadata,
    pub involved_object: Reference,
    #[serde(rename = "type")]
    pub severity: CompactString,
    pub reason: String,
    pub message: String,
    pub count: Option<u32>,
    pub first_timestamp: Option<Time>,
    pub last_timestamp: Option<Time>,
    pub event_time: Option<Time>,
    pub series: Option<Series>,
}

/// How the newer events API, which the scheduler uses, counts repeats.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Series {
    pub count: u32,
    pub last_observed_time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reference {
    pub kind: CompactString,
    pub name: String,
    /// The part of the object that is meant, such as `spec.containers{user-container}`.
    pub field_path: String,
}

impl Event {
    pub fn is_warning(&self) -> bool {
        self.severity == "Warning"
    }

    /// When it last happened. The scheduler sets `eventTime` and leaves `lastTimestamp` null.
    pub fn at(&self) -> Option<UnixTime> {
        let repeated = self.series.as_ref().and_then(|series| series.last_observed_time);
        repeated
            .or(self.last_timestamp)
            .or(self.event_time)
            .or(self.metadata.creation_timestamp)
            .map(Time::seconds)
    }

    pub fn first_at(&self) -> Option<UnixTime> {
        self.first_timestamp.or(self.event_time).map(Time::seconds).or(self.at())
    }

    pub fn occurrences(&self) -> u32 {
        self.series.as_ref().map(|series| series.count).or(self.count).unwrap_or(1)
    }
}

impl Reference {
    pub fn container(&self) -> Option<&str> {
        self.field_path.split_once('{')?.1.strip_suffix('}')
    }

    /// Whether it is the function itself, whose name it then has.
    pub fn is_function(&self) -> bool {
        matches!(self.kind.as_str(), "Service" | "Configuration" | "Route")
    }

    /// The [`workload_name`] of the revision that it belongs to.
    ///
    /// Events carry no labels, and a failed pod is soon removed, so its name is all there is to go
    /// by. That is `WORKLOAD-deployment-HASH-SUFFIX`, cut before the suffix if it is too long.
    /// The hash has no vowels, so the last `-deplo` is always Knative's.
    pub fn workload(&self) -> Option<String> {
        let name = self.name.as_str();
        match self.kind.as_str() {
            "Revision" | "PodAutoscaler" => Some(workload_name(name)),
            "Deployment" | "ReplicaSet" | "Pod" => {
                let (workload, rest) = name.split_at(name.rfind("-deplo")?);
                let is_knatives = rest.starts_with(DEPLOYMENT_SUFFIX) || name.len() == MAX_NAME;
                if is_knatives { Some(workload.to_owned()) } else { None }
            }
            _ => None,
        }
    }
}

/// What the names of a revision's Deployment, ReplicaSet and pods begin with. Knative cuts and
/// hashes a long name.
pub fn workload_name(revision: &str) -> String {
    const MD5_DIGITS: usize = 32;
    let room = MAX_NAME - DEPLOYMENT_SUFFIX.len();
    if revision.len() <= room {
        return revision.to_owned();
    }
    format!(
        "{}{:x}",
        &revision[..revision.floor_char_boundary(room - MD5_DIGITS)],
        md5::compute(revision)
    )
}
