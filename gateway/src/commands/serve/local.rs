//! What `serve` shows with no cluster: a repository, or the built-in example, on the local cluster.

use std::path::Path;

use anyhow::{Context, Result};
use funcboard_cluster::Namespaces;
use funcboard_deploy::Origin;
use funcboard_local::{LocalCluster, example};
use funcboard_manifest::{Loading, load};

use crate::{
    project::{
        Project,
        workspace::{RepositoryFeed, Workspace, deploy_locally, no_repository},
    },
    terminal::remark,
};

const BANNER: &str = "Local cluster: these functions run as processes on this machine";

pub struct Local {
    pub project: Project,
    pub banner: String,
    pub repository: RepositoryFeed,
    /// Dropping it ends every function's process.
    pub cluster: LocalCluster,
}

impl Local {
    pub async fn start(repository: Option<&Path>) -> Result<Self> {
        // A folder with nothing to run is a mistake on the command line, not a problem to show on the page.
        let manifest = repository.map(|path| load(path, Loading::default())).transpose()?;
        let cluster = LocalCluster::start(std::env::current_exe()?).await.context("the local cluster cannot start")?;
        let Some((path, manifest)) = repository.zip(manifest) else { return Self::example(cluster).await };
        let environment = cluster.environment("local", Namespaces::default());
        if let Some(address) = &environment.settings().ingresses.private {
            remark(&format!("Brokers take events at {address}NAMESPACE/BROKER"));
        }
        Ok(Self {
            project: Project {
                name: Origin::of(&manifest.folder, None, &Default::default()).project,
                environments: vec![environment.clone()],
            },
            banner: format!("{BANNER}, and are deployed again whenever you save."),
            repository: Workspace::open(path.to_owned(), Some(environment)).await,
            cluster,
        })
    }

    /// Its functions travel in their Services, so its folder is needed only while they are deployed.
    async fn example(cluster: LocalCluster) -> Result<Self> {
        let folder = tempfile::tempdir().context("the example cannot be unpacked; check TMPDIR")?;
        let root = folder.path().join("shop");
        example::unpack(&root)?;
        let manifest = load(&root, Loading::default())?;
        let missing: Vec<_> =
            example::INTERPRETERS.into_iter().filter(|(_, program)| which::which(program).is_err()).collect();
        let mut environments = Vec::new();
        for (name, functions) in example::ENVIRONMENTS {
            let environment = cluster.environment(name, Namespaces::new(vec![name.to_owned()])?);
            let functions: Vec<_> = functions
                .iter()
                .copied()
                .filter(|function| !missing.iter().any(|(left_out, _)| left_out == function))
                .collect();
            if environments.is_empty() {
                example::add_secret(&environment).await?;
            }
            deploy_locally(&environment, &manifest, &Default::default(), &functions, &|_| {}).await?;
            environments.push(environment);
        }
        example::add_canary(&environments[0]).await?;
        tokio::spawn(example::send_traffic(environments[0].settings().ingresses.clone()));
        let left_out: String = missing
            .iter()
            .map(|(_, program)| format!(" Its {program} function is left out: {program} is not installed."))
            .collect();
        Ok(Self {
            project: Project { name: "example/shop".into(), environments },
            banner: format!("{BANNER}, and the example sends some of them a light stream of real requests.{left_out}"),
            repository: no_repository(),
            cluster,
        })
    }
}
