//! A core Event.

use funcboard_api::UnixTime;
use serde::Deserialize;

use super::{Metadata, Time};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Event {
    pub metadata: Metadata,
    pub involved_object: Reference,
    #[serde(rename = "type")]
    pub severity: String,
    pub reason: String,
    pub message: String,
    pub count: Option<u32>,
    pub last_timestamp: Option<Time>,
    pub event_time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub kind: String,
    pub name: String,
}

impl Event {
    pub fn is_warning(&self) -> bool {
        self.severity == "Warning"
    }

    /// The scheduler sets `eventTime` and leaves `lastTimestamp` null.
    pub fn at(&self) -> Option<UnixTime> {
        self.last_timestamp.or(self.event_time).or(self.metadata.creation_timestamp).map(Time::seconds)
    }
}
