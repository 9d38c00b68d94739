//! `funcboard deploy`, `promote` and `delete`

mod comment;
mod dotenv;
mod json;
mod markdown;
mod progress;
mod supervise;
mod target;

use std::{
    path::PathBuf,
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use funcboard_api::FunctionKey;
use funcboard_build::{Clones, Copies, sweep};
use funcboard_cluster::rollout::new_driver;
use funcboard_deploy::{Action, Deploy as Deployment, Options, Origin, Outcome, Progress};
use funcboard_manifest::Manifest;
use parking_lot::Mutex;
pub use supervise::{give_up_rollouts, supervise};
pub use target::Target;

use super::{
    files::{FileChoice, parse_registry},
    junit,
};
use crate::{
    project::Selection,
    terminal::{self, counted, output, printable, remark, table},
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

/// Build and deploy the functions of serverless.yml, and delete those that it no longer has
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard deploy --dry-run\n  funcboard deploy -e \
                        production --registry registry.example.com/acme\n  funcboard deploy \
                        checkout")]
pub struct Deploy {
    #[command(flatten)]
    choice: FileChoice,
    /// Only these; no other function is then changed or deleted
    #[arg(value_name = "FUNCTION")]
    functions: Vec<String>,
    /// Where built images go [default: $CI_REGISTRY_IMAGE, or provider.registry]
    #[arg(long, value_name = "HOST/PATH", value_parser = parse_registry)]
    registry: Option<String>,
    /// kaniko's executor [default: $FUNCBOARD_KANIKO_IMAGE, or a pinned release]
    #[arg(long, value_name = "IMAGE")]
    kaniko_image: Option<String>,
    /// Stop at the plan, which the server has checked
    #[arg(long)]
    dry_run: bool,
    /// Do not wait for the functions to become ready
    #[arg(long, conflicts_with_all = ["dotenv", "junit"])]
    no_wait: bool,
    /// Let a file with no function delete all that it deployed
    #[arg(long)]
    allow_empty: bool,
    /// Take over objects of the same name that something else made
    #[arg(long)]
    adopt: bool,
    /// Also delete what other files deployed for this service, or other manifests under this
    /// file's name
    #[arg(long, conflicts_with = "functions")]
    prune: bool,
    #[command(flatten)]
    reports: Reports,
}

/// Where the plan and its outcome go.
#[derive(Args)]
struct Reports {
    /// Write the functions' addresses to this file, as a dotenv report for GitLab
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    dotenv: Option<PathBuf>,
    /// Write the checks that were run to this file, as a JUnit report
    #[arg(long, value_name = "FILE", conflicts_with = "dry_run")]
    junit: Option<PathBuf>,
    /// Also keep the Markdown as one comment on the job's merge request, if FUNCBOARD_GITLAB_TOKEN
    /// is set
    #[arg(long)]
    comment: bool,
    /// The form of the plan and its outcome
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
}

/// Deploy the images and code that another environment serves, with this one's settings, checks and
/// rollout
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard promote --from staging -e production\n  funcboard \
                        promote --from staging -e production checkout --dry-run")]
pub struct Promote {
    #[command(flatten)]
    choice: FileChoice,
    /// The environment whose functions are taken
    #[arg(long, value_name = "ENV")]
    from: String,
    /// Only these; no other function is then changed or deleted
    #[arg(value_name = "FUNCTION")]
    functions: Vec<String>,
    /// Stop at the plan, which the server has checked
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    reports: Reports,
}

/// Delete what a deploy of this file made
#[derive(Args)]
#[command(
    after_help = "Examples:\n  funcboard delete -e review/fix-tax\n  funcboard delete checkout"
)]
pub struct Delete {
    #[command(flatten)]
    choice: FileChoice,
    /// Only these
    #[arg(value_name = "FUNCTION")]
    functions: Vec<String>,
    /// Stop at the plan
    #[arg(long)]
    dry_run: bool,
    /// The form of the plan and its outcome
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
}

/// Finds where the manifest goes, and says so.
fn find_target(manifest: &Manifest, selection: &Selection) -> Result<(Target, Origin, Options)> {
    let variables = funcboard_deploy::process_variables();
    let target = Target::find(selection, manifest, &variables)?;
    let origin = Origin::of(&manifest.folder, target.project.clone(), &variables);
    remark(&format!(
        "{}: the namespace {} of {}",
        origin.project,
        target.namespace,
        target.cluster.name()
    ));
    let options = Options {
        namespace: target.namespace.clone(),
        creates_namespace: target.creates_namespace,
        environment: target.environment.clone(),
        kaniko_image: variables.get("FUNCBOARD_KANIKO_IMAGE").cloned(),
        run_id: format!("{:x}-{:x}", funcboard_cluster::now(), std::process::id()),
        driver: new_driver(driver_name(&origin, &variables)),
        variables,
        ..Options::default()
    };
    Ok((target, origin, options))
}

fn driver_name(origin: &Origin, variables: &std::collections::HashMap<String, String>) -> String {
    match (variables.get("CI_JOB_ID"), &origin.author) {
        (Some(job), _) => format!("the CI job {job}"),
        (None, Some(author)) => format!("a deploy of {author}'s commit"),
        (None, None) => "a deploy".into(),
    }
}

pub async fn deploy(flags: Deploy, selection: &Selection) -> Result<ExitCode> {
    let clones = Clones::default();
    let manifest = flags
        .choice
        .load_for_functions(&flags.functions, selection, &|source| clones.fetch(source))?;
    if flags.prune && manifest.is_piped {
        bail!(
            "piped input never prunes; save it to a file, or remove functions with funcboard \
             delete"
        );
    }
    let (target, origin, options) = find_target(&manifest, selection)?;
    let options = Options {
        functions: flags.functions,
        is_dry_run: flags.dry_run,
        waits: !flags.no_wait,
        allows_empty: flags.allow_empty,
        adopts: flags.adopt,
        prunes_all: flags.prune,
        registry: flags.registry,
        kaniko_image: flags.kaniko_image.or(options.kaniko_image),
        ..options
    };
    run_deployment(&manifest, &target, &origin, &clones, options, &flags.reports).await
}

pub async fn promote(flags: Promote, selection: &Selection) -> Result<ExitCode> {
    let clones = Clones::default();
    let manifest = flags
        .choice
        .load_for_functions(&flags.functions, selection, &|source| clones.fetch(source))?;
    let (target, origin, options) = find_target(&manifest, selection)?;
    let source = Target::find_upstream(selection, &flags.from, &manifest)?;
    let is_same_cluster =
        source.cluster.settings().cluster_name == target.cluster.settings().cluster_name;
    if is_same_cluster && source.namespace == target.namespace {
        bail!(
            "--from names the very namespace that this would deploy to; name the other \
             environment with -e"
        );
    }
    let options = Options {
        functions: flags.functions,
        is_dry_run: flags.dry_run,
        waits: true,
        upstream: Some(source),
        ..options
    };
    run_deployment(&manifest, &target, &origin, &clones, options, &flags.reports).await
}

async fn run_deployment(
    manifest: &Manifest,
    Target { cluster, namespace, .. }: &Target,
    origin: &Origin,
    clones: &Clones,
    options: Options,
    reports: &Reports,
) -> Result<ExitCode> {
    let has_built = AtomicBool::new(false);
    let guarded = Mutex::new(Vec::new());
    let report = |progress: Progress| {
        if matches!(progress, Progress::Building(..)) {
            has_built.store(true, Relaxed);
        }
        if let Progress::Plan(plan) = &progress {
            let steps = plan.steps.iter().filter(|step| step.is_guarded());
            *guarded.lock() = steps
                .filter_map(|step| {
                    FunctionKey::new(step.object.namespace(), step.object.name()).ok()
                })
                .collect();
        }
        progress::print(progress, reports.output);
    };
    let copies = &Copies::default();
    let deployment =
        Deployment { cluster, manifest, origin, clones, copies, options, report: &report };
    let options = &deployment.options;
    let clean_up = async {
        let guarded = std::mem::take(&mut *guarded.lock());
        give_up_rollouts(cluster, guarded, &options.driver).await;
        if has_built.load(Relaxed) {
            sweep(cluster, namespace, &options.run_id).await;
        }
    };
    let outcome = supervise(cluster, deployment.run(), clean_up).await;
    // The deploy has happened, whatever becomes of its comment.
    if reports.comment
        && let Err(error) = comment(&deployment, &outcome).await
    {
        remark(&format!("warning: the merge request's comment was not written: {error:#}"));
    }
    let outcome = outcome?;
    if options.is_dry_run {
        remark(&progress::dry_run_verdict(&outcome.plan));
    }
    let addresses = dotenv::report(outcome.functions.iter().map(|function| &**function));
    let checks = outcome.checks.clone();
    let printed = print_outcome(outcome, options, reports.output);
    if let Some(file) = &reports.junit {
        junit::write(file, &checks).context("the deploy has ended")?;
    }
    let exit_code = printed?;
    if let Some(file) = &reports.dotenv {
        let failed =
            || format!("the deploy has ended, but {} could not be written", file.display());
        std::fs::write(file, addresses).with_context(failed)?;
    }
    Ok(exit_code)
}

/// A deploy that has no plan says so too, or an earlier commit's plan would stay on show.
async fn comment(deployment: &Deployment<'_>, outcome: &Result<Outcome>) -> Result<()> {
    let Deployment { manifest, origin, options, .. } = deployment;
    let request = match comment::MergeRequest::of_job(&options.variables)? {
        Ok(request) => request,
        Err(why) => {
            remark(&format!("No comment is written, since {why}."));
            return Ok(());
        }
    };
    let document = match outcome {
        Ok(outcome) => markdown::document(options, outcome),
        Err(error) => markdown::failure(options, &format!("{error:#}")),
    };
    let footer = origin.commit.as_deref().map(markdown::footer).unwrap_or_default();
    let file = manifest.file.as_deref().map(|file| origin.relative(file)).unwrap_or_default();
    let environment = match &options.environment {
        Some(environment) => environment.name.as_str(),
        None => "",
    };
    let subject = format!("{file}\n{environment}\n{}", options.namespace);
    request.keep_comment(&subject, &printable(&(document + &footer))).await
}

fn print_outcome(outcome: Outcome, options: &Options, format: Format) -> Result<ExitCode> {
    let rows = outcome.functions.iter().map(|function| {
        vec![
            function.name.clone(),
            function.status_word().to_owned(),
            function.url.clone().unwrap_or_default(),
        ]
    });
    let result = match format {
        Format::Text => table(&rows.collect::<Vec<_>>()),
        Format::Json => terminal::json(&json::document(options, &outcome))?,
        Format::Markdown => printable(&markdown::document(options, &outcome)),
    };
    output(result.as_bytes())?;
    for (name, error) in &outcome.failures {
        remark(&format!("error: {name}: {}\n  {}", error.message, error.next_step));
    }
    match outcome.stopped_by {
        Some(error) => Err(error.into()),
        None if outcome.failures.is_empty() => Ok(ExitCode::SUCCESS),
        None => Ok(ExitCode::FAILURE),
    }
}

pub async fn delete(flags: Delete, selection: &Selection) -> Result<ExitCode> {
    let manifest = flags.choice.load_for_delete(selection)?;
    let (target, origin, options) = find_target(&manifest, selection)?;
    let options = Options { functions: flags.functions, is_dry_run: flags.dry_run, ..options };
    let deployment = Deployment {
        cluster: &target.cluster,
        manifest: &manifest,
        origin: &origin,
        clones: &Clones::default(),
        copies: &Copies::default(),
        options,
        report: &|progress| progress::print(progress, flags.output),
    };
    let outcome = supervise(&target.cluster, deployment.delete(), async {}).await?;
    let deletions: Vec<_> =
        outcome.plan.steps.iter().filter(|step| step.action == Action::Delete).collect();
    if deletions.is_empty() {
        remark("Nothing that this file deployed is there to delete.");
    } else if flags.dry_run {
        remark("This was a dry run: nothing was deleted.");
    } else {
        let deleted = deletions.iter().filter(|step| step.is_done).count();
        remark(&format!("Deleted {}.", counted(deleted, "object")));
    }
    print_outcome(outcome, &deployment.options, flags.output)
}
