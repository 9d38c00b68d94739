//! Builds the release binary, and runs the benchmark in `tests/bench` on it.

use std::{fs, process::Command};

use anyhow::Result;

use crate::{
    programs::{self, provide},
    shell::{cargo, run, target_folder},
};

pub fn run_benchmark(arguments: &[String]) -> Result<()> {
    let path = provide(programs::FOR_TESTS)?;
    // The harness is built as for the tests, which spares a second build of all that it depends on.
    run(&mut cargo(&["build", "--workspace", "--all-targets"]))?;
    if !arguments.iter().any(|argument| argument == "--help") {
        run(&mut cargo(&["build", "--release", "--package", "funcboard"]))?;
    }
    // The tests' helpers run the `funcboard` in the folder above their own.
    let folder = target_folder().join("release/harness");
    // A program that is still running cannot be overwritten, only removed.
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder)?;
    fs::copy(target_folder().join("debug/funcboard-bench"), folder.join("funcboard-bench"))?;
    run(Command::new(folder.join("funcboard-bench")).args(arguments).env("PATH", path))
}
