//! One file for each command.

mod find;
mod invoke;
mod list;
mod serve;
pub mod setup;

use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::cli::{Cli, Command, Serve};

pub async fn run(Cli { command, serve, selection }: Cli) -> Result<ExitCode> {
    let Some(command) = command else { return serve::run(serve, &selection).await };
    // Ignoring --local or --read-only here would act on a real cluster against the user's intent.
    ensure!(
        serve == Serve::default(),
        "flags such as --local and --read-only belong to serve; write them after it, or leave the command out"
    );
    match command {
        Command::Serve(serve) => serve::run(serve, &selection).await,
        Command::Doctor(doctor) => setup::doctor(doctor, &selection).await,
        Command::InstallKnative(install) => setup::install_knative(install, &selection).await,
        Command::List(list) => list::run(&list, &selection).await,
        Command::Invoke(invoke) => invoke::run(invoke, &selection).await,
        Command::Schema => {
            crate::terminal::output(format!("{:#}\n", funcboard_manifest::schema()).as_bytes())?;
            Ok(ExitCode::SUCCESS)
        }
        Command::ExampleFunction { name } => {
            funcboard_local::example::serve_function(&name).await.map_err(anyhow::Error::msg)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
