//! A function's logs.

use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct LogSelection {
    /// Absent for all of them.
    pub revision: Option<String>,
    /// Absent for the one that serves.
    pub container: Option<String>,
    /// The run before each container's last restart.
    pub previous: bool,
    /// How many earlier lines of each pod to begin with. The default, and the most, is 1,000.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LogBatch {
    /// Oldest first.
    pub lines: Vec<LogLine>,
    /// Lines since the last batch that came faster than they were taken.
    pub dropped: u64,
    /// How many pods the selection has now.
    pub pods: usize,
    pub problem: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct LogLine {
    /// Microseconds since the Unix epoch.
    pub at: i64,
    pub pod: String,
    pub text: String,
}

/// `checkout-00008-deployment-6d4f9-x7k2p` as `00008-x7k2p`.
pub fn short_pod(name: &str) -> String {
    match name.split_once("-deployment-") {
        Some((revision, rest)) => {
            format!("{}-{}", crate::short_revision(revision), rest.rsplit('-').next().unwrap_or(rest))
        }
        None => name.to_owned(),
    }
}
