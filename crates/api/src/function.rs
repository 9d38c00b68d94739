//! A function as one row of the list.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Environment, FunctionKey, Pairs, Reason, Result, RolloutMark, UnixTime, Usage};

/// This is the verdict on a function or a revision.
// The variants are ordered by how much attention they need.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub enum Status {
    /// It does not serve, whatever Knative's `Ready` condition says.
    Failed,
    /// It serves, but something is wrong.
    Degraded,
    /// The latest change is not finished, and nothing is known to be wrong.
    #[default]
    Deploying,
    /// It serves, or is starting a pod for a request.
    Ready,
    /// It is healthy, and scaled to zero.
    Idle,
}

impl Status {
    pub const ALL: [Self; 5] =
        [Self::Ready, Self::Idle, Self::Deploying, Self::Degraded, Self::Failed];

    pub fn word(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Idle => "Idle",
            Self::Deploying => "Deploying",
            Self::Degraded => "Degraded",
            Self::Failed => "Failed",
        }
    }

    pub fn is_faulty(self) -> bool {
        matches!(self, Self::Failed | Self::Degraded)
    }
}

/// A function is one Knative Service. This is its row in the list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Function {
    pub environment: String,
    pub namespace: String,
    pub name: String,
    pub status: Status,
    /// This says in words why the function has its status.
    pub cause: String,
    /// This says what to do about the cause, where there is something to do.
    pub next_step: Option<String>,
    /// This is Knative's `status.url`, as written. It is not necessarily an HTTP address.
    pub url: Option<String>,
    /// It is true if the URL works only inside the cluster.
    pub internal: bool,
    pub description: Option<String>,
    /// This names the function's runtime for people, where one of its labels gives it.
    pub runtime: Option<String>,
    /// These are the images of the containers in the Service's template.
    pub images: Vec<String>,
    /// These are the Service's own labels.
    #[cfg_attr(feature = "schema", schemars(with = "std::collections::BTreeMap<String, String>"))]
    pub labels: Pairs,
    /// This counts the pods of all the function's revisions.
    pub pods: PodCounts,
    /// The newest revision was created at this time. While there is none, it is the Service's
    /// creation time.
    pub deployed_at: Option<UnixTime>,
    /// This is the Service's generation, which counts the changes to its spec.
    pub generation: i64,
    /// It is true while Knative has yet to finish with the latest change, or to fail at it. It does
    /// not refer to a guarded rollout.
    pub rolling_out: bool,
    /// It is true if the Service could not be read. `cause` then says why, and only its name is
    /// known.
    pub malformed: bool,
    /// This is a stable code for `cause`, whose words may change.
    #[serde(default)]
    pub reason: Reason,
    /// It is true if the spec has failed to take effect. Errors in live requests, restarts and
    /// missing pods do not set this.
    #[serde(default)]
    pub rollout_failed: bool,
    /// It is present when so many recent requests have failed that it counts against the function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errors: Option<Box<RecentErrors>>,
    /// This says who made the newest revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
    /// The newest revision was deployed from this commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// These revisions have traffic, and the largest share comes first. It is left out where the
    /// newest has all of it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub serving: Vec<ServingRevision>,
    /// It is present while a guarded rollout is under way, and while one that has ended keeps the
    /// traffic pinned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutMark>,
    /// It is present only where a range was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Box<Usage>>,
}

/// This is a revision that has a share of the traffic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ServingRevision {
    pub name: String,
    pub percent: u32,
    /// The revision was deployed from this commit.
    pub commit: Option<String>,
}

/// This counts the 5xx replies of the last five minutes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RecentErrors {
    /// This many requests were answered with a 5xx.
    pub failed: u64,
    /// This counts all requests to the revisions that were judged, the failed ones included.
    pub total: u64,
    /// This many of the failed requests never reached a pod.
    pub unanswered: u64,
    /// This run of errors began at this time. It is null if that is too long ago to be known.
    pub since: Option<UnixTime>,
    /// These revisions failed the requests, and the one with the most comes first.
    pub revisions: Vec<String>,
}

impl Function {
    pub fn key(&self) -> Result<FunctionKey> {
        FunctionKey::new(&self.namespace, &self.name)
    }

    /// The commit of the revision with the most traffic.
    pub fn serving_commit(&self) -> Option<&str> {
        match self.serving.first() {
            Some(revision) => revision.commit.as_deref(),
            None => self.commit.as_deref(),
        }
    }

    /// The status for people. Two cases have a truer word than the status that they count under.
    pub fn status_word(&self) -> &'static str {
        match self.reason {
            Reason::Malformed => "Malformed",
            Reason::Deleting => "Deleting",
            _ => self.status.word(),
        }
    }

    /// The line to show where only one fits. `tm` writes the project's description first and the
    /// function's last.
    pub fn summary(&self) -> Option<&str> {
        self.description.as_deref()?.lines().map(str::trim).rfind(|line| !line.is_empty())
    }
}

/// This says what a pod is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum PodState {
    /// The pod takes requests.
    Ready,
    /// The pod is not ready yet, and nothing is known to be wrong.
    Starting,
    /// Something is known to be wrong with the pod.
    Failing,
    /// The pod is being deleted, or has finished.
    Stopping,
}

impl PodState {
    pub const ALL: [Self; 4] = [Self::Ready, Self::Starting, Self::Failing, Self::Stopping];

    pub fn word(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Starting => "starting",
            Self::Failing => "failing",
            Self::Stopping => "stopping",
        }
    }
}

/// This counts the pods in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PodCounts {
    pub ready: u32,
    pub starting: u32,
    pub failing: u32,
    pub stopping: u32,
}

impl PodCounts {
    pub fn of(self, state: PodState) -> u32 {
        match state {
            PodState::Ready => self.ready,
            PodState::Starting => self.starting,
            PodState::Failing => self.failing,
            PodState::Stopping => self.stopping,
        }
    }

    pub fn add(&mut self, state: PodState, pods: u32) {
        let count = match state {
            PodState::Ready => &mut self.ready,
            PodState::Starting => &mut self.starting,
            PodState::Failing => &mut self.failing,
            PodState::Stopping => &mut self.stopping,
        };
        *count = count.saturating_add(pods);
    }

    pub fn total(self) -> u32 {
        PodState::ALL.into_iter().fold(0, |sum, state| sum.saturating_add(self.of(state)))
    }
}

/// This lists the functions of every environment. `funcboard list -o json` prints the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FunctionList {
    /// Each environment's state says whether its functions are all in the list.
    pub environments: Vec<Environment>,
    pub functions: Vec<Arc<Function>>,
}
