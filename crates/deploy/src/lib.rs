//! Makes a cluster run what a manifest defines.
//!
//! ```text
//! manifest -> desired objects --+-> Plan -> check -> Order -> execute -> Outcome
//! cluster  -> live objects -----'   pure   dry runs   pure    one writer
//! ```
//!
//! `render`, `--dry-run` and a real deploy all show or run the same [`Plan`]. Nothing is written
//! until the server has accepted it, and what worked goes only once its successor works. Every plan
//! starts from what the cluster has, so running a deploy again finishes one that was interrupted.

mod credentials;
mod desired;
mod environment;
mod execute;
#[cfg(test)]
mod fixtures;
mod git;
mod knative_func;
mod last_applied;
mod lineage;
mod live;
mod merge;
mod object;
mod options;
mod outcome;
mod ownership;
mod plan;
#[cfg(test)]
mod properties;
mod remote;
mod render;
mod scope;
mod stamp;
mod upstream;

use std::sync::Arc;

pub use environment::Environment;
use funcboard_build::{Clones, Copies};
use funcboard_cluster::Cluster;
use funcboard_manifest::Manifest;
pub use git::Origin;
pub use object::Object;
pub use options::{Options, process_variables};
pub use outcome::{Outcome, PendingChecks, PendingRollout, Progress, Report};
pub use plan::{Action, Plan, Step};
pub use render::{Rendered, render};
pub use upstream::Upstream;

/// The inputs of one run of `funcboard deploy` or `funcboard delete`.
pub struct Deploy<'a> {
    pub cluster: &'a Arc<Cluster>,
    pub manifest: &'a Manifest,
    pub origin: &'a Origin,
    pub clones: &'a Clones,
    /// These are used only with [`Options::runs_in_place`].
    pub copies: &'a Copies,
    pub options: Options,
    pub report: &'a Report<'a>,
}
