//! Deploys a repository to the local cluster.

use std::{collections::HashMap, path::Path, sync::Arc};

use funcboard_api::{Error, Result};
use funcboard_build::{Clones, Copies};
use funcboard_cluster::{
    Cluster,
    rollout::{DEFAULT_START_TIMEOUT, Drive, new_driver, run_checks_when_ready},
};
use funcboard_deploy::{Deploy, Options, Origin, PendingChecks, PendingRollout, Progress};
use funcboard_knative::{marks, rollout::Driver};
use funcboard_kubernetes::{json::text, resource::SERVICE};
use funcboard_manifest::{
    EnvironmentChoice, Function, LOCAL, LoadOptions, Manifest, load, text::read_text,
};

use crate::terminal::remark;

const DOTENV: &str = ".env";

pub type Variables = HashMap<String, String>;

/// The file as the local cluster has it, and the variables that it was read with.
pub fn load_locally(path: &Path) -> Result<(Manifest, Variables)> {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    let mut variables = read_dotenv(&folder.join(DOTENV))?;
    variables.extend(funcboard_deploy::process_variables());
    let loading = LoadOptions {
        environment: EnvironmentChoice::Named(LOCAL),
        needs_sources: true,
        needs_variables: true,
        variables: Some(&variables),
        ..LoadOptions::default()
    };
    Ok((load(path, loading)?, variables))
}

fn read_dotenv(file: &Path) -> Result<Variables> {
    if !file.is_file() {
        return Ok(Variables::new());
    }
    let text = read_text(file)?;
    let mut variables = Variables::new();
    for entry in dotenvy::from_read_iter(text.as_bytes()) {
        // The parser's own message quotes the line, which may be a secret.
        let (name, value) = entry.map_err(|error| {
            let line = match &error {
                dotenvy::Error::LineParse(part, _) => {
                    text.find(part.trim()).map(|at| 1 + text[..at].matches('\n').count())
                }
                _ => None,
            };
            let place = match line {
                Some(line) => format!("{DOTENV}:{line}"),
                None => DOTENV.into(),
            };
            Error::invalid(
                format!("{place}: This is not NAME=VALUE."),
                "Put a value that has spaces or a $ in single quotes.",
            )
        })?;
        variables.insert(name, value);
    }
    Ok(variables)
}

/// Why a function cannot be deployed with these variables, if so.
pub fn missing_variable(function: &Function, variables: &Variables) -> Option<Error> {
    let mut needed = function.secret_variables.iter().chain(&function.hook_variable);
    let name = needed.find(|name| variables.get(*name).is_none_or(String::is_empty))?;
    let message =
        format!("{} is not deployed, since its variable {name} is not set.", function.name());
    Some(Error::invalid(message, format!("Add {name}=VALUE to {DOTENV}, beside the file.")))
}

pub struct LocalDeploy<'a> {
    pub cluster: &'a Arc<Cluster>,
    pub manifest: &'a Manifest,
    pub variables: Variables,
    pub clones: &'a Clones,
    pub copies: &'a Copies,
}

impl LocalDeploy<'_> {
    /// Deploys the named functions, or all of them if none is named. Checks and rollouts go on
    /// after this returns.
    pub async fn run(&self, functions: &[&str], report: &(dyn Fn(Progress) + Sync)) -> Result<()> {
        let Self { cluster, manifest, clones, copies, .. } = *self;
        let driver = new_driver("the local cluster".into());
        let options = Options {
            namespace: self.namespace(),
            functions: functions.iter().map(|name| (*name).to_owned()).collect(),
            allows_empty: true,
            adopts: true,
            runs_in_place: true,
            leaves_rollouts: true,
            driver: driver.clone(),
            variables: self.variables.clone(),
            ..Options::default()
        };
        let origin = Origin::of(&manifest.folder, None, &Default::default());
        let outcome =
            Deploy { cluster, manifest, origin: &origin, clones, copies, options, report }
                .run()
                .await?;
        for rollout in outcome.pending_rollouts {
            tokio::spawn(drive(cluster.clone(), rollout, driver.clone()));
        }
        for checks in outcome.pending_checks {
            tokio::spawn(check(cluster.clone(), checks));
        }
        if let Some(error) = outcome.stopped_by {
            return Err(error);
        }
        match outcome.failures.into_iter().next() {
            Some((_, error)) => Err(error),
            None => Ok(()),
        }
    }

    fn namespace(&self) -> String {
        self.cluster.settings().namespaces.patterns().first().cloned().unwrap_or("default".into())
    }

    /// A deploy deletes only what its own `service` made. Here every deployed function is this
    /// repository's, under whatever name it had, and its triggers go with it.
    pub async fn remove_strays(&self) -> Result<Vec<String>> {
        let objects = self.cluster.objects();
        let mut removed = Vec::new();
        for service in objects.list(&SERVICE, "", marks::OWNER).await?.unwrap_or_default() {
            let name = text(&service["metadata"]["name"]);
            if self.manifest.functions.iter().all(|function| function.name() != name) {
                objects.delete(&SERVICE, &service).await?;
                removed.push(name.to_owned());
            }
        }
        Ok(removed)
    }
}

async fn check(cluster: Arc<Cluster>, PendingChecks { key, generation, checks }: PendingChecks) {
    let results = match run_checks_when_ready(&cluster, &key, generation, &checks).await {
        Ok(results) => results,
        Err(error) => return remark(&format!("{}: its checks were not run. {error}", key.name())),
    };
    for result in results {
        if let Some(summary) = result.summary() {
            remark(format!("{}: {summary}\n{}", key.name(), result.details()).trim_end());
        }
    }
}

async fn drive(
    cluster: Arc<Cluster>,
    PendingRollout { key, id, checks }: PendingRollout,
    driver: Driver,
) {
    let report = |sentence: &str| remark(&format!("{}: {sentence}", key.name()));
    let start_timeout = DEFAULT_START_TIMEOUT;
    let drive = Drive {
        cluster: &cluster,
        key: &key,
        id: &id,
        driver: &driver,
        checks: &checks,
        start_timeout,
        report: &report,
    };
    match drive.run().await {
        Ok(driven) => {
            report(&format!("{}. {}", driven.phase.word(), driven.decision));
            for check in &driven.checks {
                let details = check.details();
                if !details.is_empty() {
                    report(&details);
                }
            }
        }
        Err(error) => report(&format!("its rollout has stopped. {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Variables> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(DOTENV), bytes).unwrap();
        read_dotenv(&folder.path().join(DOTENV))
    }

    #[test]
    fn a_file_saved_on_windows_gives_the_same_variables() {
        let clean = read(b"# keys\nexport A=1\nB='two words'\n").unwrap();
        assert_eq!(clean["B"], "two words");
        assert_eq!(read(b"\xef\xbb\xbf# keys\r\nexport A=1\r\nB='two words'").unwrap(), clean);
    }

    #[test]
    fn a_mistake_is_reported_without_quoting_its_line() {
        assert_eq!(
            read(b"A=1\nKEY=top SECRET\n").unwrap_err().message,
            ".env:2: This is not NAME=VALUE."
        );
    }
}
