//! `funcboard validate`, `render` and `schema`: the commands that need no cluster.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Result, bail};
use clap::Args;
use funcboard_api::{Severity, check_namespace};
use funcboard_knative::diff::to_yaml;
use funcboard_manifest::{GitSource, Loading, Manifest, check_registry, find, load, schema};

use crate::{
    project::Selection,
    terminal::{counted, output, output_exact_unless_shown, printable, remark},
};

#[derive(Args)]
pub struct FileChoice {
    /// serverless.yml, Knative manifests, a folder, or - for standard input [default: the nearest serverless.yml]
    #[arg(short, long, value_name = "FILE")]
    pub file: Option<PathBuf>,
}

/// Report every problem in serverless.yml
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard validate\n  funcboard validate -f service.yaml")]
pub struct Validate {
    #[command(flatten)]
    choice: FileChoice,
}

/// Print the objects as YAML, with no cluster and no build
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard render\n  funcboard render -f old-v1alpha1.yaml > service.yaml")]
pub struct Render {
    #[command(flatten)]
    choice: FileChoice,
    /// The registry of the placeholder images
    #[arg(long, value_name = "HOST/PATH", value_parser = parse_registry)]
    registry: Option<String>,
}

pub fn parse_registry(text: &str) -> Result<String, funcboard_api::Error> {
    check_registry(text).map(|()| text.to_owned())
}

impl FileChoice {
    /// With its problems, which the caller reports.
    pub fn load(&self, loading: Loading) -> Result<Manifest> {
        let here = std::env::current_dir()?;
        let path = match (
            &self.file,
            self.file.as_deref().and_then(Path::to_str).and_then(|text| GitSource::parse(text, None, None)),
        ) {
            (_, Some(git)) => match (git?, loading.fetch) {
                (git, Some(fetch)) => fetch(&git)?.join(git.path),
                _ => bail!("only deploy reads a file from a Git address; clone it first"),
            },
            (Some(file), None) => file.clone(),
            (None, None) => find(&here).unwrap_or(here),
        };
        Ok(load(&path, loading)?)
    }

    pub fn load_valid(&self, loading: Loading) -> Result<Manifest> {
        let manifest = self.load(loading)?;
        check_valid(&manifest)?;
        Ok(manifest)
    }
}

/// Reports the manifest's problems, and fails if any is an error.
pub fn check_valid(manifest: &Manifest) -> Result<()> {
    for problem in &manifest.problems {
        remark(&format!("{problem}\n"));
    }
    match manifest.problems.iter().filter(|problem| problem.severity == Severity::Error).count() {
        0 => Ok(()),
        errors => bail!("{} to correct", counted(errors, "error")),
    }
}

pub fn validate(options: &Validate) -> Result<ExitCode> {
    let manifest = options.choice.load_valid(Loading { needs_sources: true, fetch: None })?;
    let others = Some(manifest.others.len())
        .filter(|count| *count > 0)
        .map(|count| format!(" and {}", counted(count, "other object")));
    let summary = format!(
        "{} is valid: {}{}.\n",
        manifest.summary().file,
        counted(manifest.functions.len(), "function"),
        others.unwrap_or_default()
    );
    output(printable(&summary).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

pub fn render(options: &Render, selection: &Selection) -> Result<ExitCode> {
    let namespace = selection.namespaces.first().map(String::as_str);
    if let Some(namespace) = namespace {
        check_namespace(namespace)?;
    }
    let registry = options
        .registry
        .clone()
        .or(std::env::var("CI_REGISTRY_IMAGE").ok().filter(|text| check_registry(text).is_ok()));
    let objects = options.choice.load_valid(Loading::default())?.render(registry.as_deref(), namespace);
    output_exact_unless_shown(&objects.iter().map(to_yaml).collect::<Vec<_>>().join("---\n"))?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_schema() -> Result<ExitCode> {
    output(format!("{:#}\n", schema()).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
