//! Fetches what the tests need, and runs them.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use crate::{
    dist,
    programs::{FOR_TESTS, FOR_TESTS_AS_ROOT, node_modules, provide},
    shell::{cargo, is_root, root, run, succeeds, target_folder},
};

/// An address for documentation. The API server's proxy refuses pods on loopback.
const POD_ADDRESS: &str = "192.0.2.10";

pub fn all(filters: &[String]) -> Result<()> {
    with_archive(filters, || dist::pack("debug", &target_folder().join("debug/dist")))
}

/// `archive` is called once everything has been built.
pub fn with_archive(filters: &[String], archive: impl Fn() -> Result<PathBuf>) -> Result<()> {
    let path = provide(FOR_TESTS)?;
    node_modules("axe", &["axe-core@4"])?;
    // The last line of releases that runs on Node.js 18 and 20.
    node_modules("oidc-provider", &["oidc-provider@8.8.1"])?;
    run(&mut cargo(&["build", "--workspace", "--all-targets"]))?;
    let arguments = ["test", "--workspace", "--lib", "--bins", "--tests", "--no-fail-fast", "--"];
    let mut tests =
        if is_root() && succeeds(Command::new("unshare").args(["--net", "true"])) && provide(FOR_TESTS_AS_ROOT).is_ok()
        {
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
    run(tests.args(filters).env("PATH", path).env("FUNCBOARD_TEST_ARCHIVE", archive()?))
}
