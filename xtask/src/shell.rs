//! Running commands from the repository's root.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// The app is compiled for this target.
pub const WASM: &str = "wasm32-unknown-unknown";

pub fn root() -> &'static Path {
    let xtask_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask_folder.parent().unwrap_or(xtask_folder)
}

pub fn target_folder() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

pub fn tools_folder() -> PathBuf {
    target_folder().join("tools")
}

pub fn cargo(arguments: &[&str]) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(root()).args(arguments);
    cargo
}

/// `cargo run` describes xtask in these variables. Some build scripts watch them, and would run
/// again whenever they change.
fn remove_package_variables(command: &mut Command) {
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
}

/// Returns the command's standard output. Its standard error is shown only if it fails.
pub fn output(command: &mut Command) -> Result<String> {
    remove_package_variables(command);
    let output = command
        .output()
        .with_context(|| format!("cannot run {}", command.get_program().display()))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub fn run(command: &mut Command) -> Result<()> {
    remove_package_variables(command);
    let words = std::iter::once(command.get_program()).chain(command.get_args().take(3));
    let shown = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    let status = command.status().with_context(|| format!("cannot run {shown}"))?;
    ensure!(status.success(), "{shown} failed ({status})");
    Ok(())
}

pub fn succeeds(command: &mut Command) -> bool {
    command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .is_ok_and(|status| status.success())
}

pub fn is_root() -> bool {
    Command::new("id").arg("-u").output().is_ok_and(|output| output.stdout == b"0\n")
}
