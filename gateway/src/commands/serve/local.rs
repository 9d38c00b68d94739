//! What `serve` shows with no cluster: a repository, or the built-in example, on the local cluster.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use funcboard_api::{FunctionKey, LogLine, without_escapes};
use funcboard_cluster::Cluster;
use funcboard_deploy::Origin;
use funcboard_knative::marks;
use funcboard_kubernetes::{json::name_of, naming::short_hash, resource::SERVICE};
use funcboard_local::{Description, LocalCluster, example};
use funcboard_manifest::{LOCAL, LoadOptions, listed, load};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use crate::{
    project::{
        Project, SocketFile,
        local_deploy::LocalDeploy,
        workspace::{RepositoryFeed, Workspace, no_repository},
    },
    terminal::remark,
};

const BANNER: &str = "Local cluster: these functions run as processes on this machine";
const NOTHING_IS_KEPT: &str = "What you make on this page is gone when Funcboard stops.";

pub struct Local {
    pub banner: String,
    environments: Vec<Arc<Cluster>>,
    /// Dropping it ends every function's process.
    _cluster: LocalCluster,
    _socket: Option<SocketFile>,
}

impl Local {
    pub async fn start(repository: Option<&Path>) -> Result<(Self, Project, RepositoryFeed)> {
        // A folder with nothing to run is a mistake on the command line, not a problem to show on
        // the page.
        let manifest = repository.map(|path| load(path, LoadOptions::default())).transpose()?;
        let description = describe(manifest.as_ref().map(|manifest| manifest.folder.as_path()));
        let name = description.project.clone();
        let cluster = LocalCluster::start(std::env::current_exe()?, description).await;
        let mut cluster = cluster.context("the local cluster cannot start")?;
        let environments = cluster.environments()?;
        let (banner, feed) = match (repository, environments.first()) {
            (Some(path), Some(environment)) => {
                if let Some(address) = &environment.settings().ingresses.private {
                    remark(&format!("Brokers take events at {address}NAMESPACE/BROKER"));
                }
                tokio::spawn(print_output(cluster.output()));
                let banner = format!(
                    "{BANNER}, and are deployed again whenever you save. {NOTHING_IS_KEPT}"
                );
                (banner, Workspace::open(path.to_owned(), Some(environment.clone())).await)
            }
            _ => (start_example(&environments).await?, no_repository()),
        };
        let socket = match SocketFile::open() {
            Ok((file, listener)) => {
                cluster.serve_at(listener);
                Some(file)
            }
            Err(error) => {
                remark(&format!(
                    "warning: other commands cannot reach this local cluster: {error:#}"
                ));
                None
            }
        };
        let project = Project { name, environments: environments.clone() };
        Ok((Self { banner, environments, _cluster: cluster, _socket: socket }, project, feed))
    }

    /// Names the functions that no file defines.
    pub async fn warn_of_losses(&self) {
        let Some(cluster) = self.environments.first() else { return };
        let services =
            cluster.objects().list(&SERVICE, "", "").await.ok().flatten().unwrap_or_default();
        let made_here =
            services.iter().filter(|service| service["metadata"]["labels"][marks::OWNER].is_null());
        let names = Vec::from_iter(made_here.map(name_of));
        if !names.is_empty() {
            remark(&format!(
                "warning: no file defines {}, so the next start will lack that.",
                listed(&names)
            ));
        }
    }
}

/// With no folder, this describes the built-in example.
fn describe(folder: Option<&Path>) -> Description {
    let folder = folder.map(|folder| folder.canonicalize().unwrap_or(folder.to_owned()));
    let (project, environments) = match &folder {
        Some(folder) => (
            Origin::of(folder, None, &Default::default()).project,
            vec![(LOCAL.to_owned(), Vec::new())],
        ),
        None => (
            "example/shop".into(),
            example::ENVIRONMENTS.map(|(name, _)| (name.into(), vec![name.into()])).into(),
        ),
    };
    Description { ports: usual_ports(folder.as_deref()), project, folder, environments }
}

/// The ports follow from the folder, so that addresses outlast a restart. No system gives out ports
/// of this range by itself.
fn usual_ports(folder: Option<&Path>) -> [u16; 2] {
    let hash = short_hash(folder.unwrap_or(Path::new("")).as_os_str().as_encoded_bytes(), 4);
    let first = 20_000 + u16::from_str_radix(&hash, 16).unwrap_or_default() % 5_000 * 2;
    [first, first + 1]
}

async fn print_output(mut lines: Receiver<(FunctionKey, LogLine)>) {
    loop {
        let text = match lines.recv().await {
            Ok((function, line)) => {
                format!("{} | {}", function.name(), without_escapes(&line.text))
            }
            Err(RecvError::Lagged(lines)) => {
                format!("({lines} lines came too fast to print. The Logs tab has them.)")
            }
            Err(RecvError::Closed) => return,
        };
        // A terminal that is not read must not hold up a thread that serves requests.
        let _ = tokio::task::spawn_blocking(move || remark(&text)).await;
    }
}

/// Returns the banner. The example's functions travel in their Services, so its folder is needed
/// only while they are deployed.
async fn start_example(environments: &[Arc<Cluster>]) -> Result<String> {
    let folder = tempfile::tempdir().context("the example cannot be unpacked; check TMPDIR")?;
    let root = folder.path().join("shop");
    example::unpack(&root)?;
    let manifest = load(&root, LoadOptions::default())?;
    let missing: Vec<_> = example::INTERPRETERS
        .into_iter()
        .filter(|(_, program)| which::which(program).is_err())
        .collect();
    let production = environments.first().context("the example has no environment")?;
    example::add_secret(production).await?;
    for (environment, (_, functions)) in environments.iter().zip(example::ENVIRONMENTS) {
        let mut functions = functions.to_vec();
        functions.retain(|function| missing.iter().all(|(left_out, _)| left_out != function));
        let deploy = LocalDeploy {
            cluster: environment,
            manifest: &manifest,
            variables: Default::default(),
            clones: &Default::default(),
            copies: &Default::default(),
        };
        deploy.run(&functions, &|_| {}).await?;
    }
    example::add_second_revisions(production).await?;
    tokio::spawn(example::send_traffic(production.settings().ingresses.clone()));
    let left_out: String = missing
        .iter()
        .map(|(_, program)| {
            format!(" Its {program} function is left out: {program} is not installed.")
        })
        .collect();
    Ok(format!(
        "{BANNER}, and the example sends some of them a light stream of real requests. To watch a \
         bad release being taken back, open the revisions of shop-order-events, and roll out \
         00002 gradually.{left_out}"
    ))
}
