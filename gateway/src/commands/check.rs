//! `funcboard check`

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Args;
use funcboard_api::{Error, ErrorKind, FunctionKey, Severity};
use funcboard_build::Clones;
use funcboard_cluster::rollout::{CheckResult, run_checks};
use funcboard_manifest::{Function, Manifest};
use futures_util::{StreamExt, stream};
use serde_json::json;

use super::{deploy::Target, files::FileChoice, junit};
use crate::{
    commands::format::ReportFormat,
    project::{LocalFlag, Project, Selection, local_deploy::load_locally},
    terminal::{self, counted, output, printable, remark},
};

const PARALLEL_FUNCTIONS: usize = 8;

/// Send the checks of serverless.yml to the functions that are live
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard check -e staging --junit checks.xml\n  funcboard \
                        check checkout --local")]
pub struct Check {
    #[command(flatten)]
    choice: FileChoice,
    /// Only these
    #[arg(value_name = "FUNCTION")]
    functions: Vec<String>,
    /// Also write a JUnit report to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
    #[command(flatten)]
    local: LocalFlag,
}

pub async fn run(options: Check, selection: &Selection) -> Result<ExitCode> {
    let clones = Clones::default();
    let is_local = options.local.is_local() || Project::is_absent(selection);
    let (manifest, cluster, namespace) = if is_local {
        let project = options.local.project(selection).await?;
        let cluster = project.sole_environment("There are several environments.")?.clone();
        let here = std::env::current_dir()?;
        let path = options.choice.file.clone().or(funcboard_manifest::find(&here)).unwrap_or(here);
        (load_locally(&path)?.0, cluster, "default".to_owned())
    } else {
        let manifest = options.choice.load_for_deploy(selection, &|source| clones.fetch(source))?;
        let target = Target::find(selection, &manifest, &funcboard_deploy::process_variables())?;
        (manifest, target.cluster, target.namespace)
    };
    if let Some(problem) =
        manifest.problems.iter().find(|problem| problem.severity == Severity::Error)
    {
        anyhow::bail!("{problem}");
    }
    let mut checked = Vec::new();
    for function in functions_to_check(&manifest, &options.functions)? {
        let key = FunctionKey::new(&namespace, function.name())?;
        let cluster = &cluster;
        checked.push(async move { run_checks(cluster, &key, &function.checks, None).await });
    }
    let results = stream::iter(checked).buffered(PARALLEL_FUNCTIONS).concat().await;
    if let Some(file) = &options.junit {
        junit::write(file, &results)?;
    }
    let text = match options.output {
        ReportFormat::Json => terminal::json(&json!({"checks": results}))?,
        ReportFormat::Text => printable(&results.iter().map(describe).collect::<String>()),
    };
    output(text.as_bytes())?;
    let failed = results.iter().filter(|result| result.failure.is_some()).count();
    if results.is_empty() {
        remark("warning: no function has a check here, so nothing was checked.");
    } else {
        remark(&format!(
            "{} in {}, of which {failed} failed.",
            counted(results.len(), "check"),
            cluster.name()
        ));
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn functions_to_check<'a>(
    manifest: &'a Manifest,
    names: &[String],
) -> Result<Vec<&'a Function>, Error> {
    let is_named =
        |function: &Function, name: &String| function.key == *name || function.name() == name;
    let with_checks = || manifest.functions.iter().filter(|function| !function.checks.is_empty());
    if let Some(name) =
        names.iter().find(|name| !with_checks().any(|function| is_named(function, name)))
    {
        let message = format!("The file has no function {name} with a check in this environment.");
        return Err(Error::new(
            ErrorKind::NotFound,
            message,
            "Give it one, as in check: { path: /healthz }.",
        ));
    }
    Ok(with_checks()
        .filter(|function| names.is_empty() || names.iter().any(|name| is_named(function, name)))
        .collect())
}

fn describe(result: &CheckResult) -> String {
    let title = format!("{}: {}", result.function, result.check);
    let Some(failure) = &result.failure else { return format!("passed {title}\n") };
    let details: String = result.details().lines().map(|line| format!("    {line}\n")).collect();
    format!("FAILED {title}. {failure}\n{details}")
}
