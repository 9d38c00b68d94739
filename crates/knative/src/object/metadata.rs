//! What every object has.

use std::collections::BTreeMap;

use funcboard_api::{Pairs, UnixTime};
use serde::Deserialize;

use crate::mark_keys::APPLIED;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub finalizers: Box<[String]>,
    /// The kind and name of the object whose controller writes this one.
    #[serde(rename = "ownerReferences", deserialize_with = "controller_among_owners")]
    pub controller: Option<Box<str>>,
    pub labels: Pairs,
    #[serde(deserialize_with = "annotations_in_use")]
    pub annotations: Pairs,
}

impl Metadata {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key)
    }

    pub fn created_at(&self) -> Option<UnixTime> {
        self.creation_timestamp.map(Time::seconds)
    }

    pub fn deleted_at(&self) -> Option<UnixTime> {
        self.deletion_timestamp.map(Time::seconds)
    }
}

/// The metadata of a Service's template, which is no object of its own.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct TemplateMetadata {
    pub labels: Pairs,
    #[serde(deserialize_with = "annotations_in_use")]
    pub annotations: Pairs,
}

fn controller_among_owners<'de, D: serde::Deserializer<'de>>(
    input: D,
) -> Result<Option<Box<str>>, D::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Owner {
        kind: String,
        name: String,
        controller: bool,
    }
    let controller = Vec::<Owner>::deserialize(input)?.into_iter().find(|owner| owner.controller);
    Ok(controller.map(|owner| format!("{} {}", owner.kind, owner.name).into()))
}

/// kubectl keeps a second copy of the whole object in an annotation.
fn annotations_in_use<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Pairs, D::Error> {
    let mut annotations = BTreeMap::<String, String>::deserialize(input)?;
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    annotations.remove(APPLIED);
    Ok(annotations.into())
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(from = "jiff::Timestamp")]
pub struct Time(UnixTime);

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_second())
    }
}

impl Time {
    pub fn seconds(self) -> UnixTime {
        self.0
    }
}
