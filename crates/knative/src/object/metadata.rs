//! What every object has.

use std::collections::BTreeMap;

use funcboard_api::UnixTime;
use serde::Deserialize;

use super::{GENERATION_LABEL, REVISION_LABEL, SERVICE_LABEL, SERVICE_UID_LABEL};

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
    pub labels: BTreeMap<String, String>,
    #[serde(deserialize_with = "annotations_in_use")]
    pub annotations: BTreeMap<String, String>,
}

impl Metadata {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    pub fn created_at(&self) -> Option<UnixTime> {
        self.creation_timestamp.map(Time::seconds)
    }

    pub(super) fn keep_descriptions(&mut self) {
        // An emptied map would keep its memory.
        let annotations = std::mem::take(&mut self.annotations).into_iter();
        self.annotations.extend(annotations.filter(|(key, _)| key.eq_ignore_ascii_case(crate::marks::DESCRIPTION)));
    }

    pub(super) fn keep_kinship(&mut self) {
        let kinship = [SERVICE_LABEL, SERVICE_UID_LABEL, REVISION_LABEL, GENERATION_LABEL];
        self.labels.retain(|key, _| kinship.contains(&key.as_str()));
        (self.annotations, self.uid, self.resource_version) = Default::default();
    }
}

/// kubectl keeps a second copy of the whole object in an annotation.
fn annotations_in_use<'de, D: serde::Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    let mut annotations = BTreeMap::<String, String>::deserialize(input)?;
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    annotations.remove(crate::marks::APPLIED);
    Ok(annotations)
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Time(jiff::Timestamp);

impl Time {
    pub fn seconds(self) -> UnixTime {
        self.0.as_second()
    }
}
