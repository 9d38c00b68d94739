//! Builds the release binary, and runs the benchmark in `tests/bench` on it.

use std::{fs, process::Command};

use anyhow::Result;

use crate::{
    programs::{self, node_modules, provide, provide_runtimes, runtime_packages},
    shell::{cargo, run, target_folder, tools_folder},
};

pub fn run_benchmark(arguments: &[String]) -> Result<()> {
    let path = provide(programs::FOR_TESTS)?;
    programs::provide_func_servers()?;
    node_modules("functions-framework", &["@google-cloud/functions-framework@4"])?;
    runtime_packages("functions-framework", &["functions-framework==3.*"])?;
    // The harness is built as for the tests, which spares a second build of all that it depends on.
    run(&mut cargo(&["build", "--workspace", "--all-targets"]))?;
    let asks_for_help = arguments.iter().any(|argument| argument == "--help");
    let measures_only_wrappers = arguments == ["wrappers"];
    if !asks_for_help && !measures_only_wrappers {
        run(&mut cargo(&["build", "--release", "--package", "funcboard"]))?;
    }
    // The tests' helpers run the `funcboard` in the folder above their own.
    let folder = target_folder().join("release/harness");
    // A program that is still running cannot be overwritten, only removed.
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    fs::copy(target_folder().join("debug/funcboard-bench"), folder.join("funcboard-bench"))?;
    let mut harness = Command::new(folder.join("funcboard-bench"));
    harness
        .env("FUNCBOARD_TEST_RUNTIMES_PATH", provide_runtimes()?)
        .env("FUNCBOARD_TEST_TOOLS", tools_folder());
    run(harness.args(arguments).env("PATH", path))
}
