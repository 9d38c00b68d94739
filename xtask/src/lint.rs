//! Formatting, lints and types, with warnings denied.

use std::{collections::BTreeMap, process::Command};

use anyhow::Result;

use crate::{
    licences,
    programs::{
        GO, NODE, PYTHON, Program, RUBOCOP, SHELLCHECK, node_modules, provide, provide_from_crate,
        python_with,
    },
    shell::{WASM, cargo, output, root, run, target_folder, tools_folder},
};

const LEPTOSFMT_VERSION: &str = "0.1.33";
const NODE_TOOLS: [&str; 4] = ["oxlint@1", "typescript@5", "@types/node@20", "@biomejs/biome@2.3"];
const PYTHON_TOOLS: [&str; 3] = ["ruff==0.14.*", "mypy==1.*", "py-rattler"];

pub fn all() -> Result<()> {
    rust()?;
    views()?;
    licences::check()?;
    scripts()
}

/// Checks everything that is not Rust.
pub fn scripts() -> Result<()> {
    styles()?;
    javascript()?;
    go()?;
    shell()?;
    ruby()?;
    python()
}

/// Formats what `all` checks the format of.
pub fn format() -> Result<()> {
    run(&mut leptosfmt()?)?;
    run(&mut cargo(&["fmt", "--all"]))?;
    run(node_tool("biome")?.args(["format", "--write"]))
}

fn rust() -> Result<()> {
    run(&mut cargo(&["fmt", "--all", "--check"]))?;
    const DENIED: [&str; 3] = ["--", "--deny", "warnings"];
    run(cargo(&["clippy", "--all-targets", "--workspace"]).args(DENIED))?;
    // The gateway's build script has compiled the app's macros with this profile in this folder.
    let mut app = cargo(&["clippy", "--all-targets", "--package", "funcboard-app"]);
    app.args(["--target", WASM, "--profile", "app"]);
    app.arg("--target-dir").arg(target_folder().join("app"));
    run(app.args(DENIED))
}

/// rustfmt leaves the inside of `view!` alone.
fn views() -> Result<()> {
    run(leptosfmt()?.arg("--check"))
}

fn leptosfmt() -> Result<Command> {
    let mut command = Command::new("leptosfmt");
    command
        .current_dir(root())
        .env("PATH", provide_from_crate("leptosfmt", "leptosfmt", LEPTOSFMT_VERSION)?);
    command.args(["--quiet", "--max-width", "100", "src"]);
    Ok(command)
}

fn styles() -> Result<()> {
    run(node_tool("biome")?.args(["ci", "--error-on-warnings"]))
}

fn node_tool(name: &str) -> Result<Command> {
    let mut tool = Command::new(node_modules("linters", &NODE_TOOLS)?.join(".bin").join(name));
    tool.current_dir(root()).env("PATH", provide(&[NODE])?);
    Ok(tool)
}

fn go() -> Result<()> {
    let script = r#"unformatted=$(gofmt -d "$@") && echo "$unformatted" && test -z "$unformatted" &&
        CGO_ENABLED=0 go vet "$@""#;
    for package in by_folder(source_files("*.go")?) {
        run_script(&[GO], script, package)?;
    }
    Ok(())
}

fn ruby() -> Result<()> {
    run_script(
        &[RUBOCOP],
        r#"rubocop --cache false --config runtimes/ruby/.rubocop.yml "$@""#,
        source_files("*.rb")?,
    )
}

/// Go has a package in each folder, and functions in different folders have modules of the same
/// name.
fn by_folder(files: Vec<String>) -> impl Iterator<Item = Vec<String>> {
    let mut folders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for file in files {
        let (folder, _) = file.rsplit_once('/').unwrap_or_default();
        folders.entry(folder.to_owned()).or_default().push(file);
    }
    folders.into_values()
}

fn shell() -> Result<()> {
    run_script(&[SHELLCHECK], r#"shellcheck .ci/run "$@""#, source_files("*.sh")?)
}

/// The script's arguments are the files.
fn run_script(programs: &[Program], script: &str, files: Vec<String>) -> Result<()> {
    let mut shell = Command::new("sh");
    shell.current_dir(root()).env("PATH", provide(programs)?);
    run(shell.args(["-c", script, "sh"]).args(files))
}

fn javascript() -> Result<()> {
    let files = [source_files("*.js")?, source_files("*.ts")?, source_files("*.mts")?].concat();
    run(node_tool("oxlint")?.arg("--deny-warnings").args(&files))?;
    let mut tsc = node_tool("tsc")?;
    tsc.args(["--noEmit", "--allowJs", "--checkJs", "--strict", "--skipLibCheck"]);
    tsc.args(["--allowImportingTsExtensions", "--target", "es2022", "--module", "node16"]);
    tsc.arg("--typeRoots").arg(node_modules("linters", &NODE_TOOLS)?.join("@types"));
    run(tsc.args(&files))
}

fn python() -> Result<()> {
    provide(&[PYTHON])?;
    let files = source_files("*.py")?;
    let mut ruff = python_with("linters", &PYTHON_TOOLS)?;
    ruff.args(["-m", "ruff", "check", "--no-cache", "--line-length=120"]);
    run(ruff.args(&files))?;
    for files in by_folder(files) {
        let mut mypy = python_with("linters", &PYTHON_TOOLS)?;
        mypy.args(["-m", "mypy", "--strict"]);
        mypy.arg("--cache-dir").arg(tools_folder().join("mypy-cache"));
        run(mypy.args(files))?;
    }
    Ok(())
}

/// Lists the matching files that git does not ignore, including those not yet added.
fn source_files(pattern: &str) -> Result<Vec<String>> {
    let mut git = Command::new("git");
    git.current_dir(root());
    git.args(["ls-files", "--cached", "--others", "--exclude-standard", pattern]);
    Ok(output(&mut git)?.lines().map(str::to_owned).collect())
}
