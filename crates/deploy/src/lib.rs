//! Makes a cluster run what a manifest defines: plan, build, apply, wait, prune.
//!
//! Nothing is written until the whole plan has been accepted by the server, and nothing is deleted until everything
//! else has worked. Each step reads the cluster first, so running a deploy again finishes one that was interrupted.

mod apply;
mod credentials;
mod deliver;
mod environment;
mod git;
mod lineage;
mod merge;
mod owned;
mod ownership;
mod prepare;
mod prune;
mod pull;
mod removal;
mod run;
mod secret_use;
mod triggers;
mod variables;
mod wait;

use std::{collections::HashMap, ffi::OsString, sync::Arc};

pub use apply::{Action, Step};
pub use environment::Environment;
use funcboard_api::Function;
use funcboard_build::Clones;
use funcboard_cluster::Cluster;
use funcboard_manifest::Manifest;
pub use git::Origin;

pub struct Deploy<'a> {
    pub cluster: &'a Arc<Cluster>,
    pub manifest: &'a Manifest,
    pub origin: &'a Origin,
    pub clones: &'a Clones,
    pub options: Options,
    pub report: &'a (dyn Fn(Progress) + Sync),
}

#[derive(Clone, Default)]
pub struct Options {
    /// For the objects that name none.
    pub namespace: String,
    pub creates_namespace: bool,
    /// A deploy that names none may change any environment's objects.
    pub environment: Option<Environment>,
    /// Keys or full names. With any, nothing else is touched.
    pub functions: Vec<String>,
    pub is_dry_run: bool,
    pub waits: bool,
    pub allows_empty: bool,
    /// Take over namesakes that something else made.
    pub adopts: bool,
    /// Also prune what other manifests deployed under this file's name.
    pub prunes_all: bool,
    pub registry: Option<String>,
    pub kaniko_image: Option<String>,
    /// The cluster's pods are processes of this machine, which can run code where it lies.
    pub runs_in_place: bool,
    /// Those of the deploying process.
    pub variables: HashMap<String, String>,
    /// Labels this deploy's build pods.
    pub run_id: String,
}

pub enum Progress<'a> {
    /// Everything that is about to happen.
    Plan(Vec<&'a Step>),
    Warning(String),
    /// A function, and what has just happened to it.
    Note(&'a str, String),
    BuildLog(&'a str, &'a str),
}

#[derive(Default)]
pub struct Outcome {
    /// As they stand at the end, if the deploy waited.
    pub functions: Vec<Arc<Function>>,
    /// A function, and why it was not deployed or does not work.
    pub failures: Vec<(String, funcboard_api::Error)>,
}

/// For [`Options::variables`]. One that is not Unicode is left out.
pub fn process_variables() -> HashMap<String, String> {
    let as_text = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.into_string().ok()?));
    std::env::vars_os().filter_map(as_text).collect()
}

impl Options {
    fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}
