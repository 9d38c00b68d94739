//! Runs the built binary and a browser against a cluster where Knative's containers really run.

mod browsers;
mod cluster;
mod journeys;
mod options;
mod sandbox;
mod verdict;
mod wait;

use std::{panic::AssertUnwindSafe, process::ExitCode, time::Instant};

use browsers::Browsers;
use cluster::Cluster;
use funcboard_tests::gateway::binary;
use futures_util::{FutureExt, StreamExt, stream};
use journeys::Journey;
use options::{Options, USAGE};
use sandbox::Sandbox;
use tokio::signal::unix::{SignalKind, signal};

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if arguments.iter().any(|argument| argument == "--help") {
        print_help();
        return ExitCode::SUCCESS;
    }
    match run(&arguments).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn print_help() {
    println!("{USAGE}\n\nJourneys:");
    for journey in journeys::ALL {
        match journey.need {
            Some(need) => println!("  {} (needs {need})", journey.name),
            None => println!("  {}", journey.name),
        }
    }
}

async fn run(arguments: &[String]) -> Result<(), String> {
    let options = Options::parse(arguments).map_err(|error| format!("{error}\n\n{USAGE}"))?;
    let chosen = journeys::matching(&options.filters)?;
    funcboard_tests::set_patience(wait::PATIENCE);
    let cluster = Cluster::new(options);
    let unmet_needs = cluster.unmet_needs().await?;
    let mut left_out = Vec::new();
    let mut possible = Vec::new();
    for journey in chosen {
        match journey.need {
            Some(need) if unmet_needs.contains(&need) => left_out.push((journey.name, need)),
            _ => possible.push(journey),
        }
    }

    // From here on a signal waits to be handled, so none can come between making the namespaces and
    // removing them.
    let listen = |kind| signal(kind).map_err(|error| format!("cannot listen for signals: {error}"));
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;
    let outcome = match cluster.make_namespaces(possible.len()).await {
        Ok(namespaces) => tokio::select! {
            outcome = run_all(&cluster, &possible, &namespaces) => outcome,
            _ = interrupt.recv() => Err("interrupted".into()),
            _ = terminate.recv() => Err("terminated".into()),
            _ = hangup.recv() => Err("hung up".into()),
        },
        Err(error) => Err(error),
    };
    cluster.remove_namespaces().await?;

    for (name, need) in left_out {
        println!("left out, since it needs {need}: {name}");
    }
    if possible.is_empty() {
        return Err("none of these journeys can run on this cluster".into());
    }
    outcome
}

async fn run_all(
    cluster: &Cluster,
    journeys: &[&Journey],
    namespaces: &[String],
) -> Result<(), String> {
    let began = Instant::now();
    let browsers = Browsers::new();
    let runs = journeys
        .iter()
        .zip(namespaces)
        .map(|(journey, namespace)| run_one(cluster, &browsers, journey, namespace));
    let outcomes: Vec<_> =
        stream::iter(runs).buffer_unordered(cluster.options.jobs).collect().await;
    let failed: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
    println!(
        "{} passed and {} failed in {} s",
        journeys.len() - failed.len(),
        failed.len(),
        began.elapsed().as_secs()
    );
    if failed.is_empty() {
        Ok(())
    } else {
        Err(format!("these journeys failed:\n  {}", failed.join("\n  ")))
    }
}

/// A failure gives the journey's name. Its panic has already said why.
async fn run_one(
    cluster: &Cluster,
    browsers: &Browsers,
    journey: &Journey,
    namespace: &str,
) -> Result<(), &'static str> {
    let began = Instant::now();
    let steps = async {
        let sandbox = Sandbox::open(cluster, browsers, namespace).await;
        (journey.run)(&sandbox).await;
    };
    let outcome = AssertUnwindSafe(steps).catch_unwind().await;
    let label = if outcome.is_ok() { "ok    " } else { "FAILED" };
    println!("{label} {} ({} s)", journey.name, began.elapsed().as_secs());
    if outcome.is_err() {
        let folder = binary().with_file_name("live").join(journey.name.replace("::", "-"));
        match cluster.save_objects(namespace, &folder).await {
            Ok(()) => println!("       its objects are in {}", folder.display()),
            Err(error) => eprintln!("warning: its objects could not be saved: {error}"),
        }
    }
    // Its pods would slow the journeys that are still running.
    if let Err(error) = cluster.remove_namespace(namespace).await {
        eprintln!("warning: {error}");
    }
    outcome.map_err(|_| journey.name)
}
