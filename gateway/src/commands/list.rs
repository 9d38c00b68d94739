//! `funcboard list`

use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use funcboard_api::{Function, FunctionList};
use funcboard_cluster::feed::list_functions_with_requests;

use super::find::sign_in;
use crate::{
    cli::Format,
    project::{Project, Selection},
    terminal::{json, output, remark, table},
};

/// List the functions of every environment
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard list\n  funcboard list -e production -o json")]
pub struct List {
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

/// Succeeds if any environment could be listed. The others are reported, and never hide it.
pub async fn run(options: &List, selection: &Selection) -> Result<ExitCode> {
    let project = Project::require(selection)?;
    sign_in(&project).await;
    let list = list_functions_with_requests(&project.environments).await;
    let has_answer = list.environments.iter().any(|environment| environment.state.is_whole());
    for environment in &list.environments {
        for problem in environment.problem.iter().chain(&environment.notes) {
            remark(&format!("{}: {}: {problem}", if has_answer { "warning" } else { "error" }, environment.name));
        }
    }
    match options.output {
        Format::Json => output(json(&list)?.as_bytes())?,
        Format::Table if !list.functions.is_empty() => output(to_table(&list).as_bytes())?,
        Format::Table if has_answer => remark("No functions yet."),
        Format::Table => {}
    }
    Ok(if has_answer { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn to_table(list: &FunctionList) -> String {
    let row = |function: &Function| {
        let url = function.url.as_deref().unwrap_or("-");
        let pods = format!("{}/{}", function.pods.ready, function.pods.total());
        [
            &function.environment,
            &function.namespace,
            &function.name,
            function.status_word(),
            &pods,
            url,
            &function.cause,
        ]
        .map(String::from)
        .into()
    };
    let head = ["ENVIRONMENT", "NAMESPACE", "NAME", "STATUS", "PODS", "URL", "CAUSE"].map(String::from).into();
    table(&std::iter::once(head).chain(list.functions.iter().map(|function| row(function))).collect::<Vec<_>>())
}
