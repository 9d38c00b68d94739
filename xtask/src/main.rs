//! Builds, runs and tests Funcboard, and fetches what that needs.

mod bench;
mod dist;
mod licences;
mod lint;
mod live;
mod programs;
mod shell;
mod test;

use std::{
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, bail};
use programs::provide;
use shell::{WASM, cargo, root, run, target_folder};

const USAGE: &str = "\
usage: cargo xtask TASK [ARGUMENTS]

  run [ARGUMENTS]     build and run funcboard; with no arguments, `serve --local`
  test [FILTER]       fetch what the tests need, and run them
  prepare             fetch and build what the tests need, and run none
  live [ARGUMENTS]    run journeys on a real cluster that you name; see `live --help`
  bench [ARGUMENTS]   measure the release build beside kubectl; see `bench --help`
  dist                make the release archive in target/dist, and test it
  fmt                 format the Rust, its views and the styles
  lint [scripts]      formatting, lints and types for every language and target, and licences; or all but Rust's
  trunk [ARGUMENTS]   fetch Trunk and run it, as in `trunk serve`";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match dispatch(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(arguments: &[String]) -> Result<()> {
    let Some((task, rest)) = arguments.split_first() else { bail!("{USAGE}") };
    let task: fn(&[String]) -> Result<()> = match task.as_str() {
        "run" => run_product,
        "test" => test::all,
        "prepare" => |_| test::prepare().map(drop),
        "live" => live::run_suite,
        "dist" => dist,
        "bench" => bench::run_benchmark,
        "fmt" => |_| lint::format(),
        "lint" => run_lints,
        "trunk" => trunk,
        _ => bail!("{USAGE}"),
    };
    add_wasm_target()?;
    task(rest)
}

fn add_wasm_target() -> Result<()> {
    let printed =
        Command::new("rustc").args(["--print", "target-libdir", "--target", WASM]).output()?.stdout;
    let library_folder = String::from_utf8_lossy(&printed);
    if Path::new(library_folder.trim()).exists() {
        return Ok(());
    }
    run(Command::new("rustup").args(["target", "add", WASM]))
        .with_context(|| format!("install Rust's {WASM} target"))
}

fn run_product(arguments: &[String]) -> Result<()> {
    let default = ["serve".to_owned(), "--local".to_owned()];
    let arguments = if arguments.is_empty() { &default } else { arguments };
    let mut product = cargo(&["run", "--package", "funcboard", "--"]);
    product.current_dir(std::env::current_dir()?).args(arguments);
    // Taking this process's place means that a signal to it reaches the product.
    Err(product.exec().into())
}

fn run_lints(arguments: &[String]) -> Result<()> {
    if arguments == ["scripts"] { lint::scripts() } else { lint::all() }
}

fn dist(_: &[String]) -> Result<()> {
    let archive = dist::release()?;
    test::with_archive(&["archive::".into()], || Ok(archive.clone()))?;
    println!("{}", archive.display());
    Ok(())
}

fn trunk(arguments: &[String]) -> Result<()> {
    programs::provide_wasm_bindgen()?;
    let path = provide(&[programs::TRUNK])?;
    let program = which::which_in("trunk", Some(&path), root())?;
    // The gateway's build script compiles the app into the same folder, so it is compiled once.
    let app_target_folder = target_folder().join("app");
    let mut trunk = Command::new(program);
    trunk.current_dir(root()).args(arguments);
    trunk.env("PATH", path).env("CARGO_TARGET_DIR", app_target_folder);
    run(&mut trunk)
}
