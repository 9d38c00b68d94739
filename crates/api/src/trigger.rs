//! What feeds a function.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, FunctionKey, Invocation, UnixTime};

/// A trigger as a user asks for it, on the page or in `serverless.yml`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum TriggerSpec {
    Schedule {
        cron: String,
        /// An IANA name; UTC when absent.
        timezone: Option<String>,
        #[serde(default)]
        data: String,
    },
    Subscription {
        broker: String,
        /// Attributes that an event must have, with these very values.
        #[serde(default)]
        filters: BTreeMap<String, String>,
        #[serde(default)]
        retries: u32,
        /// The function that gets the events that could not be delivered.
        dead_letter: Option<String>,
    },
    Domain {
        host: String,
    },
    /// A path on a host that several functions share.
    Path {
        /// Such as `example.com/api/thumbnail`.
        url: String,
        /// The Gateway API's Gateway, as `NAMESPACE/NAME`.
        gateway: String,
        /// The private ingress's Service, as `NAMESPACE/NAME`.
        ingress: Option<String>,
    },
}

/// Everything that feeds one function, or an environment's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Triggers {
    pub triggers: Vec<Trigger>,
    pub has_eventing: bool,
    /// The Gateway API, for paths on a shared host.
    pub has_routes: bool,
    /// Why some may be missing.
    pub problems: Vec<Error>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Trigger {
    pub function: FunctionKey,
    /// Its object's kind, or [`HOOK_KIND`].
    pub kind: String,
    pub name: String,
    /// Such as `Schedule`.
    pub label: String,
    /// Such as `At 09:00`.
    pub title: String,
    /// The broker, channel or gateway in between.
    pub via: Option<String>,
    pub details: Vec<String>,
    /// Absent until its controller has said.
    pub is_ready: Option<bool>,
    pub next_runs: Vec<UnixTime>,
    /// What it would send.
    pub event: Option<Invocation>,
    pub is_removable: bool,
    /// A deploy made it, and the next one would make it again.
    pub is_from_file: bool,
}

pub const HOOK_KIND: &str = "GitLab";

/// One of the mock events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct NamedEvent {
    pub name: String,
    pub invocation: Invocation,
}
