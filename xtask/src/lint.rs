//! Formatting, lints and types, with warnings denied.

use std::process::Command;

use anyhow::Result;

use crate::{
    WASM, licences,
    programs::{GO, NODE, PYTHON, Program, SHELLCHECK, node_modules, provide, python_with},
    shell::{cargo, root, run, tools_folder},
};

const NODE_TOOLS: [&str; 3] = ["oxlint@1", "typescript@5", "@types/node@20"];
const PYTHON_TOOLS: [&str; 3] = ["ruff==0.14.*", "mypy==1.*", "py-rattler"];

pub fn all() -> Result<()> {
    run(&mut cargo(&["fmt", "--all", "--check"]))?;
    run(&mut cargo(&["clippy", "--workspace", "--all-targets", "--", "--deny", "warnings"]))?;
    run(&mut cargo(&[
        "clippy",
        "--package",
        "funcboard-app",
        "--all-targets",
        "--target",
        WASM,
        "--",
        "--deny",
        "warnings",
    ]))?;
    licences::check()?;
    javascript()?;
    go()?;
    shell()?;
    python()
}

fn go() -> Result<()> {
    let script = r#"unformatted=$(gofmt -d "$@") && echo "$unformatted" && test -z "$unformatted" && go vet "$@""#;
    run_script(&[GO], script, "*.go")
}

fn shell() -> Result<()> {
    run_script(&[SHELLCHECK], r#"shellcheck .ci/run "$@""#, "*.sh")
}

/// The script's arguments are the files that match the pattern.
fn run_script(programs: &[Program], script: &str, pattern: &str) -> Result<()> {
    let mut shell = Command::new("sh");
    shell.current_dir(root()).env("PATH", provide(programs)?);
    run(shell.args(["-c", script, "sh"]).args(tracked(pattern)?))
}

fn javascript() -> Result<()> {
    let (path, modules) = (provide(&[NODE])?, node_modules("node-tools", &NODE_TOOLS)?);
    let files = tracked("*.js")?;
    let tool = |name: &str| {
        let mut tool = Command::new(modules.join(".bin").join(name));
        tool.current_dir(root()).env("PATH", &path).args(&files);
        tool
    };
    run(tool("oxlint").arg("--deny-warnings"))?;
    let strictly = [
        "--noEmit",
        "--allowJs",
        "--checkJs",
        "--strict",
        "--skipLibCheck",
        "--target",
        "es2022",
        "--module",
        "node16",
    ];
    run(tool("tsc").args(strictly).arg("--typeRoots").arg(modules.join("@types")))
}

fn python() -> Result<()> {
    provide(&[PYTHON])?;
    let files = tracked("*.py")?;
    run(python_with("linters", &PYTHON_TOOLS)?
        .args(["-m", "ruff", "check", "--no-cache", "--line-length=120"])
        .args(&files))?;
    let mut mypy = python_with("linters", &PYTHON_TOOLS)?;
    run(mypy.args(["-m", "mypy", "--strict", "--cache-dir"]).arg(tools_folder().join("mypy-cache")).args(&files))
}

fn tracked(pattern: &str) -> Result<Vec<String>> {
    let mut git = Command::new("git");
    let listed =
        git.current_dir(root()).args(["ls-files", "--cached", "--others", "--exclude-standard", pattern]).output()?;
    Ok(String::from_utf8(listed.stdout)?.lines().map(str::to_owned).collect())
}
