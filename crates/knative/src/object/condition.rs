//! The conditions in an object's status.

use compact_str::CompactString;
use funcboard_api::UnixTime;
use serde::Deserialize;

use super::metadata::Time;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: CompactString,
    pub status: CompactString,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Time>,
}

impl Condition {
    pub fn since(&self) -> Option<UnixTime> {
        self.last_transition_time.map(Time::seconds)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Conditions(pub Vec<Condition>);

impl Conditions {
    pub fn get(&self, name: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.name == name)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|condition| condition.status == "True")
    }

    /// The condition, if it is False. Unknown and missing are not failures.
    pub fn failed(&self, name: &str) -> Option<&Condition> {
        self.get(name).filter(|condition| condition.status == "False")
    }

    /// The condition, if it is Unknown.
    pub fn pending(&self, name: &str) -> Option<&Condition> {
        self.get(name).filter(|condition| condition.status == "Unknown")
    }

    /// Drops the conditions that are not kept, and frees their memory. Of two with one type, only
    /// the first is ever read, so the second goes too.
    pub(super) fn keep(&mut self, is_kept: impl Fn(&Condition) -> bool) {
        let all = std::mem::take(&mut self.0);
        for (position, condition) in all.iter().enumerate() {
            let is_first = all[..position].iter().all(|earlier| earlier.name != condition.name);
            if is_first && is_kept(condition) {
                self.0.push(condition.clone());
            }
        }
        self.0.shrink_to_fit();
    }
}
