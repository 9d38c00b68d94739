//! Builds, runs and tests Funcboard, and fetches what that needs.

mod bench;
mod lint;
mod programs;
mod shell;

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};
use programs::provide;
use shell::{cargo, is_root, root, run, succeeds, target_folder};

const USAGE: &str = "\
usage: cargo xtask TASK [ARGUMENTS]

  run [ARGUMENTS]     build and run funcboard; with no arguments, `serve --local`
  test [FILTER]       fetch what the tests need, and run them
  bench [ARGUMENTS]   measure the release build beside kubectl; see `bench --help`
  lint                formatting, lints and types, for every language and target
  trunk [ARGUMENTS]   fetch Trunk and run it, as in `trunk serve`";

const WASM: &str = "wasm32-unknown-unknown";
/// An address for documentation. The API server's proxy refuses pods on loopback.
const POD_ADDRESS: &str = "192.0.2.10";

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
        "test" => test,
        "bench" => bench::run_benchmark,
        "lint" => |_| lint::all(),
        "trunk" => trunk,
        _ => bail!("{USAGE}"),
    };
    add_wasm_target()?;
    task(rest)
}

fn add_wasm_target() -> Result<()> {
    let libraries = Command::new("rustc").args(["--print", "target-libdir", "--target", WASM]).output()?.stdout;
    if std::path::Path::new(String::from_utf8_lossy(&libraries).trim()).exists() {
        return Ok(());
    }
    run(Command::new("rustup").args(["target", "add", WASM])).with_context(|| format!("install Rust's {WASM} target"))
}

fn run_product(arguments: &[String]) -> Result<()> {
    let default = ["serve".to_owned(), "--local".to_owned()];
    let arguments = if arguments.is_empty() { &default } else { arguments };
    let mut product = cargo(&["run", "--package", "funcboard", "--"]);
    product.current_dir(std::env::current_dir()?).args(arguments);
    // Taking this process's place means that a signal to it reaches the product.
    Err(std::os::unix::process::CommandExt::exec(&mut product).into())
}

fn test(filters: &[String]) -> Result<()> {
    let path = provide(programs::FOR_TESTS)?;
    run(&mut cargo(&["build", "--workspace", "--all-targets"]))?;
    let arguments = ["test", "--workspace", "--lib", "--bins", "--tests", "--no-fail-fast", "--"];
    let mut tests =
        if is_root() && provide(&[programs::IP]).is_ok() && succeeds(Command::new("unshare").args(["--net", "true"])) {
            // In a network of their own, the tests can give a pod an address, and can reach nothing else.
            let script = format!(r#"ip link set lo up && ip address add {POD_ADDRESS}/32 dev lo && exec "$@""#);
            let mut isolated = Command::new("unshare");
            isolated.current_dir(root()).args(["--net", "sh", "-c", &script, "sh", env!("CARGO")]).args(arguments);
            isolated.arg("--include-ignored").env("FUNCBOARD_TEST_POD_ADDRESS", POD_ADDRESS);
            isolated
        } else {
            eprintln!("These tests need root and a network namespace, and are left out:");
            run(cargo(&arguments).args(["--ignored", "--list", "--format=terse"]).stderr(std::process::Stdio::null()))?;
            cargo(&arguments)
        };
    if let Some(data) = std::env::var_os("FUNCBOARD_TEST_DATA") {
        tests.env("FUNCBOARD_TEST_DATA", std::path::absolute(data)?);
    }
    run(tests.args(filters).env("PATH", path))
}

fn trunk(arguments: &[String]) -> Result<()> {
    programs::provide_wasm_bindgen()?;
    let path = provide(&[programs::TRUNK])?;
    let trunk = which::which_in("trunk", Some(&path), root())?;
    // The gateway's build script compiles the app into the same folder, so it is compiled once.
    run(Command::new(trunk)
        .current_dir(root())
        .args(arguments)
        .env("PATH", path)
        .env("CARGO_TARGET_DIR", target_folder().join("app")))
}
