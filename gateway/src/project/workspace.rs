//! The repository that the gateway was started in: what it defines, kept up to date as its files
//! are saved.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use funcboard_api::{Error, FileProblem, Repository, Result, Severity};
use funcboard_build::{Clones, Copies, source::fingerprint_of};
use funcboard_cluster::Cluster;
use funcboard_deploy::{Action, Progress};
use funcboard_manifest::{EnvironmentChoice, LoadOptions, Manifest, load};
use tokio::sync::watch;

use super::{
    Configuration,
    local_deploy::{LocalDeploy, Variables, load_locally, missing_variable},
    save_watcher::{SaveWatcher, WatchedFolders},
};
use crate::terminal::remark;

/// A gateway that deploys nothing reads only the manifest. It watches no folder, since it may have
/// been started in a very large repository.
const MANIFEST_POLL_INTERVAL: Duration = Duration::from_millis(1_200);

pub type RepositoryFeed = watch::Receiver<Option<Arc<Repository>>>;

pub struct Workspace {
    path: PathBuf,
    /// A local environment that runs the repository, and so gets a deploy at each save.
    runs_on: Option<Arc<Cluster>>,
    published: watch::Sender<Option<Arc<Repository>>>,
    last_fingerprint: String,
    /// It is started only where the repository runs on a local environment.
    saves: SaveWatcher,
    /// A function from a Git source runs in its clone.
    clones: Clones,
    /// A function that a real cluster would build runs in a copy of its source.
    copies: Copies,
}

/// Returns the feed of a gateway that has no repository.
pub fn no_repository() -> RepositoryFeed {
    watch::channel(None).1
}

impl Workspace {
    /// The first deploy is over when this returns.
    pub async fn open(path: PathBuf, runs_on: Option<Arc<Cluster>>) -> RepositoryFeed {
        let (published, feed) = watch::channel(None);
        let mut workspace = Self {
            path,
            runs_on,
            published,
            last_fingerprint: String::new(),
            saves: SaveWatcher::new(),
            clones: Clones::default(),
            copies: Copies::default(),
        };
        workspace.refresh().await;
        tokio::spawn(workspace.keep_up_to_date());
        feed
    }

    async fn keep_up_to_date(mut self) {
        while !self.published.is_closed() {
            if self.runs_on.is_some() {
                self.saves.wait().await;
            } else {
                tokio::time::sleep(MANIFEST_POLL_INTERVAL).await;
            }
            self.refresh().await;
        }
    }

    async fn refresh(&mut self) {
        let path = self.path.clone();
        let scan = if self.runs_on.is_some() { scan_with_sources } else { scan_manifest };
        let Ok(scan) = tokio::task::spawn_blocking(move || scan(&path)).await else {
            return;
        };
        if let Some(folders) = scan.folders {
            self.saves.watch(folders).await;
        }
        if scan.fingerprint == self.last_fingerprint {
            return;
        }
        self.last_fingerprint = scan.fingerprint;

        let (mut repository, errors) = match scan.loaded {
            Ok((manifest, variables)) => {
                (manifest.summary(), self.deploy_if_runnable(&manifest, variables).await)
            }
            Err(error) => (Repository::default(), vec![error]),
        };
        for error in errors {
            repository.problems.push(as_problem(&repository.file, error));
        }
        if self.runs_on.is_some() {
            for problem in &repository.problems {
                remark(&problem.to_string());
            }
        }
        self.published.send_replace(Some(Arc::new(repository)));
    }

    async fn deploy_if_runnable(&self, manifest: &Manifest, variables: Variables) -> Vec<Error> {
        let Some(cluster) = &self.runs_on else { return Vec::new() };
        // What is running stays, until the file is right again.
        if !can_run(manifest) {
            return Vec::new();
        }
        deploy(LocalDeploy {
            cluster,
            manifest,
            variables,
            clones: &self.clones,
            copies: &self.copies,
        })
        .await
    }
}

/// In another tool's file, the functions that can carry over run without the others.
fn can_run(manifest: &Manifest) -> bool {
    !manifest.has_errors() || (manifest.errors_are_confined && !manifest.functions.is_empty())
}

/// The repository as it is on disk at one moment.
struct Scan {
    loaded: Result<(Manifest, Variables)>,
    /// This changes whenever a deploy could have another result.
    fingerprint: String,
    /// These are the folders to watch for saves, if the repository runs locally.
    folders: Option<WatchedFolders>,
}

fn scan_with_sources(path: &Path) -> Scan {
    let loaded = load_locally(path);
    let manifest = loaded.as_ref().ok().map(|(manifest, _)| manifest);
    let mut fingerprint = manifest_fingerprint(&loaded);
    for function in manifest.into_iter().flat_map(|manifest| &manifest.functions) {
        if let Some(code) = &function.code {
            fingerprint += &fingerprint_of(code);
        }
    }
    let folders = Some(WatchedFolders::of(path, manifest));
    Scan { loaded, fingerprint, folders }
}

fn scan_manifest(path: &Path) -> Scan {
    let variables = funcboard_deploy::process_variables();
    let configured = Configuration::find(None).unwrap_or_default().environments();
    let loading = LoadOptions {
        environment: EnvironmentChoice::Every,
        configured: &configured,
        needs_sources: true,
        variables: Some(&variables),
        ..LoadOptions::default()
    };
    let loaded = load(path, loading).map(|manifest| (manifest, variables));
    Scan { fingerprint: manifest_fingerprint(&loaded), loaded, folders: None }
}

/// The variables are sorted, since each `HashMap` has an order of its own.
fn manifest_fingerprint(loaded: &Result<(Manifest, Variables)>) -> String {
    let sorted =
        loaded.as_ref().map(|(manifest, variables)| (manifest, BTreeMap::from_iter(variables)));
    format!("{sorted:?}")
}

/// A function that lacks a variable fails alone.
async fn deploy(local: LocalDeploy<'_>) -> Vec<Error> {
    warn_of_files(local.manifest);
    let mut errors = Vec::new();
    let mut complete = Vec::new();
    for function in &local.manifest.functions {
        match missing_variable(function, &local.variables) {
            Some(error) => errors.push(error),
            None => complete.push(function.key.as_str()),
        }
    }
    // An empty list of names would deploy every function.
    let outcome = if errors.is_empty() {
        local.run(&[], &announce).await
    } else if complete.is_empty() {
        Ok(())
    } else {
        local.run(&complete, &announce).await
    };
    if let Err(error) = outcome {
        errors.push(error);
        return errors;
    }
    // A function that has been left out for a mistake goes on as it was.
    if local.manifest.has_errors() {
        return errors;
    }
    match local.remove_strays().await {
        Ok(removed) => {
            for name in removed {
                remark(&format!("Removing {name}"));
            }
        }
        Err(error) => errors.push(error),
    }
    errors
}

fn warn_of_files(manifest: &Manifest) {
    for function in &manifest.functions {
        if !function.service["spec"]["template"]["spec"]["volumes"].is_null() {
            remark(&format!(
                "warning: {} runs without its files: the local cluster mounts none.",
                function.name()
            ));
        }
    }
}

fn as_problem(file: &str, Error { message, next_step, .. }: Error) -> FileProblem {
    FileProblem {
        severity: Severity::Error,
        file: file.to_owned(),
        line: 0,
        column: 0,
        message,
        next_step,
        snippet: String::new(),
    }
}

fn announce(progress: Progress) {
    let steps = match progress {
        Progress::Plan(plan) => &plan.steps,
        Progress::Warning(text) => return remark(&format!("warning: {text}")),
        _ => return,
    };
    for step in steps.iter().filter(|step| step.object.is_function()) {
        let verb = match step.action {
            Action::Create | Action::Change => "Deploying",
            Action::Delete => "Removing",
            Action::Unchanged | Action::Keep => continue,
        };
        remark(&format!("{verb} {}", step.object.name()));
    }
}
