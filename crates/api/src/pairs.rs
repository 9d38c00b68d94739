//! Labels and annotations.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize, Serializer};

/// Holds labels or annotations, sorted by key. It is an object in JSON.
///
/// A map would take over 500 bytes for its first entry, in each of tens of thousands of objects. A
/// clone shares the entries, so a row's labels are those of its Service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<String, String>")]
pub struct Pairs(Arc<[(Box<str>, Box<str>)]>);

impl Pairs {
    pub fn get(&self, key: &str) -> Option<&str> {
        let position = self.0.binary_search_by(|(each, _)| (**each).cmp(key)).ok()?;
        Some(&self.0[position].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        let kept: Vec<_> = self.0.iter().filter(|(key, _)| is_kept(key)).cloned().collect();
        *self = Self::from_sorted(kept);
    }

    fn from_sorted(pairs: Vec<(Box<str>, Box<str>)>) -> Self {
        // The default allocates nothing.
        if pairs.is_empty() { Self::default() } else { Self(pairs.into()) }
    }
}

impl From<BTreeMap<String, String>> for Pairs {
    fn from(map: BTreeMap<String, String>) -> Self {
        Self::from_sorted(map.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl Serialize for Pairs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs() -> Pairs {
        serde_json::from_str(r#"{"team": "web", "app": "shop", "tier": ""}"#).unwrap()
    }

    #[test]
    fn pairs_are_written_as_an_object_in_order_of_key() {
        let json = serde_json::to_string(&pairs()).unwrap();
        assert_eq!(json, r#"{"app":"shop","team":"web","tier":""}"#);
    }

    #[test]
    fn only_the_retained_keys_are_found() {
        let mut pairs = pairs();
        pairs.retain(|key| key != "team");
        assert_eq!(
            ["app", "team", "tier"].map(|key| pairs.get(key)),
            [Some("shop"), None, Some("")]
        );
    }
}
