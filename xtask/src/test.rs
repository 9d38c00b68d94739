//! Fetches what the tests need, and runs them.

use std::{ffi::OsString, path::PathBuf, process::Command};

use anyhow::{Context, Result};

use crate::{
    dist,
    programs::{
        FOR_TESTS, FOR_TESTS_AS_ROOT, node_modules, provide, provide_axe, provide_func_servers,
        provide_runtimes, python_with, runtime_packages,
    },
    shell::{cargo, is_root, output, root, run, succeeds, target_folder, tools_folder},
};

/// The API server's proxy refuses pods on loopback, so the tests' pods get this address, which is
/// reserved for documentation.
const POD_ADDRESS: &str = "192.0.2.10";
/// The name of every module whose tests need `FUNCBOARD_TEST_DATA`.
const RECORDED: &str = "recorded";
const TEST_ARGUMENTS: &[&str] =
    &["test", "--workspace", "--lib", "--bins", "--tests", "--no-fail-fast", "--"];

pub fn all(filters: &[String]) -> Result<()> {
    with_archive(filters, || dist::pack("debug", &target_folder().join("debug/dist")))
}

pub struct Fetched {
    path: OsString,
    /// This is `path`, with each language in the version of its image.
    runtimes_path: OsString,
    /// This is true if the tests can have a network of their own.
    is_isolated: bool,
}

/// Fetching mostly waits for the network, so the tests are built meanwhile.
pub fn prepare() -> Result<Fetched> {
    let fetching = std::thread::spawn(fetch);
    let built = run(&mut cargo(&["build", "--workspace", "--all-targets"]));
    let fetched = fetching.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    built?;
    fetched
}

fn fetch() -> Result<Fetched> {
    provide(FOR_TESTS)?;
    let runtimes_path = provide_runtimes()?;
    let path = provide(FOR_TESTS)?;
    node_modules("frameworks", &["hono@4", "express@5", "esbuild@0.25"])?;
    runtime_packages("frameworks", &["flask==3.*", "fastapi==0.*", "awslambdaric"])?;
    provide_axe()?;
    provide_func_servers()?;
    // This package carries GitLab's published schema for pipelines.
    python_with("check-jsonschema", &["check-jsonschema"])?;
    // Version 8 is the last that runs on Node.js 18 and 20.
    node_modules("oidc-provider", &["oidc-provider@8.8.1"])?;
    let is_isolated = is_root()
        && succeeds(Command::new("unshare").args(["--net", "true"]))
        && provide(FOR_TESTS_AS_ROOT).is_ok();
    Ok(Fetched { path, runtimes_path, is_isolated })
}

/// `archive` is called once everything has been built.
pub fn with_archive(filters: &[String], archive: impl Fn() -> Result<PathBuf>) -> Result<()> {
    let Fetched { path, runtimes_path, is_isolated } = prepare()?;
    let mut tests = if is_isolated { isolated_cargo() } else { cargo(&[]) };
    tests.args(TEST_ARGUMENTS).arg("--include-ignored").args(filters);
    tests.env("PATH", path).env("FUNCBOARD_TEST_ARCHIVE", archive()?);
    tests
        .env("FUNCBOARD_TEST_RUNTIMES_PATH", runtimes_path)
        .env("FUNCBOARD_TEST_TOOLS", tools_folder());

    // The tests' servers are written in Go, and need less CPU time if they collect garbage less often.
    tests.env("GOGC", "400");

    // Most tests spend much of their time waiting for a server or a timer.
    if std::env::var_os("RUST_TEST_THREADS").is_none() {
        let threads = 2 * std::thread::available_parallelism()?.get();
        tests.env("RUST_TEST_THREADS", threads.to_string());
    }

    // A test is ignored for one of two reasons, and its module says which.
    let (need_data, need_root): (Vec<_>, Vec<_>) =
        ignored_tests(filters)?.into_iter().partition(|name| needs_test_data(name));
    let mut left_out = Vec::new();
    if !is_isolated {
        left_out.extend(need_root.into_iter().map(|name| (name, "root and a network namespace")));
    }
    match std::env::var_os("FUNCBOARD_TEST_DATA") {
        Some(data) => {
            let data =
                std::fs::canonicalize(data).context("FUNCBOARD_TEST_DATA names no folder")?;
            tests.env("FUNCBOARD_TEST_DATA", data);
        }
        None => left_out.extend(need_data.into_iter().map(|name| (name, "FUNCBOARD_TEST_DATA"))),
    }
    for (name, _) in &left_out {
        tests.args(["--skip", name]);
    }
    let outcome = run(&mut tests);
    for (name, need) in &left_out {
        eprintln!("left out, since it needs {need}: {name}");
    }
    outcome
}

fn needs_test_data(test_name: &str) -> bool {
    test_name.split("::").any(|module| module == RECORDED)
}

/// In a network of their own, the tests can give a pod an address, and can reach nothing else.
fn isolated_cargo() -> Command {
    let script =
        format!(r#"ip link set lo up && ip address add {POD_ADDRESS}/32 dev lo && exec "$@""#);
    let mut isolated = Command::new("unshare");
    isolated.current_dir(root()).args(["--net", "sh", "-c", &script, "sh", env!("CARGO")]);
    isolated.env("FUNCBOARD_TEST_POD_ADDRESS", POD_ADDRESS);
    isolated
}

/// The names of the tests that match the filters and are marked `#[ignore]`.
fn ignored_tests(filters: &[String]) -> Result<Vec<String>> {
    let listed = output(
        cargo(TEST_ARGUMENTS).args(["--ignored", "--list", "--format=terse"]).args(filters),
    )?;
    Ok(listed.lines().filter_map(|line| line.strip_suffix(": test")).map(str::to_owned).collect())
}
