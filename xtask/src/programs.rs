//! Gets outside programs: from PATH, else from Debian where we may install, else from conda-forge
//! into `target/`.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Result, bail};

use crate::shell::{cargo, is_root, output, root, run, succeeds, tools_folder};

#[derive(Clone, Copy)]
pub struct Program {
    /// The program is present if any one of these commands is.
    commands: &'static [&'static str],
    /// Debian's package of this name has the program.
    debian: Option<&'static str>,
    /// conda-forge's package of this name, and perhaps version, has the program.
    conda: Option<&'static str>,
}

const fn program(
    commands: &'static [&'static str],
    debian: Option<&'static str>,
    conda: Option<&'static str>,
) -> Program {
    Program { commands, debian, conda }
}

pub const TRUNK: Program = program(&["trunk"], None, Some("trunk=0.21.14"));
pub const NODE: Program = program(&["node"], Some("nodejs"), Some("nodejs"));
const NPM: Program = program(&["npm"], Some("npm"), Some("nodejs"));
pub const PYTHON: Program = program(&["python3"], Some("python3-pip"), None);

pub const CARGO_DENY: Program = program(&["cargo-deny"], None, Some("cargo-deny=0.19"));
pub const SHELLCHECK: Program = program(&["shellcheck"], Some("shellcheck"), Some("shellcheck"));
pub const GO: Program = program(&["go"], None, Some(GO_PACKAGE));
pub const RUBOCOP: Program = program(&["rubocop"], Some("rubocop"), None);

/// These packages of conda-forge have each language in the version of its image.
const RUNTIME_PACKAGES: [&str; 4] = ["nodejs=24", "python=3.13", GO_PACKAGE, "ruby=3.4"];
const GO_PACKAGE: &str = "go-nocgo=1.26";

const CHROMIUM: Program =
    program(&["chromium", "chromium-browser", "google-chrome"], Some("chromium"), None);
const CHROMEDRIVER: Program = program(&["chromedriver"], Some("chromium-driver"), None);
const KUBECTL: Program = program(&["kubectl"], None, Some("kubernetes-client=1.34"));

pub const FOR_LIVE_TESTS: &[Program] = &[CHROMIUM, CHROMEDRIVER, KUBECTL];

pub const FOR_TESTS_AS_ROOT: &[Program] = &[
    program(&["ip"], Some("iproute2"), None),
    program(&["mount"], Some("mount"), None),
    program(&["setpriv"], Some("util-linux"), None),
    program(&["buildah"], Some("buildah"), None),
    program(&["docker-registry"], Some("docker-registry"), None),
];

pub const FOR_TESTS: &[Program] = &[
    GO,
    program(&["git"], Some("git"), Some("git")),
    program(&["etcd"], None, Some("etcd")),
    program(&["kube-apiserver"], None, Some("kubernetes-server=1.34")),
    program(&["prometheus"], Some("prometheus"), Some("prometheus")),
    // conda-forge's package can lack it.
    program(&["promtool"], Some("prometheus"), None),
    program(&["victoria-metrics"], Some("victoria-metrics"), None),
    CHROMIUM,
    CHROMEDRIVER,
    program(&["openssl"], Some("openssl"), Some("openssl")),
    program(&["curl"], Some("curl"), Some("curl")),
    program(&["ps"], Some("procps"), Some("procps-ng")),
    KUBECTL,
    program(&["nginx"], Some("nginx"), Some("nginx")),
    program(&["firefox", "firefox-esr"], Some("firefox-esr"), Some("firefox")),
    program(&["geckodriver"], None, Some("geckodriver")),
    NODE,
    NPM,
    PYTHON,
];

/// Returns a PATH on which all of them are found.
pub fn provide(wanted: &[Program]) -> Result<OsString> {
    // A source that fails only gives a warning, since the next may have the program.
    let debian_packages = missing_packages(wanted, |program| program.debian)?;
    if !debian_packages.is_empty() && which::which("apt-get").is_ok() {
        provide_from_debian(&debian_packages);
    }
    for package in missing_packages(wanted, |program| program.conda)? {
        warn_if_failed(install_from_conda_forge(package));
    }
    let advice: String = missing(wanted)?.iter().map(Program::advice).collect();
    if !advice.is_empty() {
        bail!("these programs could not be had; put them on PATH and run this again:{advice}");
    }
    search_path()
}

/// Names the packages of one source that have the programs which are still missing.
fn missing_packages(
    wanted: &[Program],
    package_of: fn(&Program) -> Option<&'static str>,
) -> Result<Vec<&'static str>> {
    let mut packages: Vec<_> = missing(wanted)?.iter().filter_map(package_of).collect();
    packages.dedup();
    Ok(packages)
}

/// Root installs every package. Any other user gets only those that work when merely unpacked.
fn provide_from_debian(packages: &[&str]) {
    if is_root() {
        warn_if_failed(install_from_debian(packages));
        return;
    }
    for package in ["prometheus", "victoria-metrics"] {
        if packages.contains(&package) {
            warn_if_failed(unpack_from_debian(package));
        }
    }
}

fn warn_if_failed(outcome: Result<()>) {
    if let Err(error) = outcome {
        eprintln!("warning: {error:#}");
    }
}

/// Returns a PATH on which each language has the version of its image, whatever this machine's own
/// is.
pub fn provide_runtimes() -> Result<OsString> {
    let mut folders = Vec::new();
    for package in RUNTIME_PACKAGES {
        install_from_conda_forge(package)?;
        folders.push(conda_prefix(package).join("bin"));
    }
    folders.extend(std::env::split_paths(&search_path()?));
    Ok(std::env::join_paths(folders)?)
}

/// Installs packages under `target/tools/python/NAME`, for the Python of [`provide_runtimes`].
pub fn runtime_packages(name: &str, packages: &[&str]) -> Result<()> {
    let path = provide_runtimes()?;
    // Only some conda clients add pip to Python.
    let has_pip = succeeds(Command::new("python3").args(["-c", "import pip"]).env("PATH", &path));
    if !has_pip {
        output(Command::new("python3").args(["-m", "ensurepip"]).env("PATH", &path))?;
    }
    pip_install(name, packages, path).map(drop)
}

/// Installs npm packages under `target/tools/NAME`, and gives their `node_modules`.
pub fn node_modules(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = tools_folder().join(name);
    install_once(&folder, || {
        let mut npm = Command::new("npm");
        npm.env("PATH", provide(&[NODE, NPM])?);
        npm.args(["install", "--silent", "--ignore-scripts"]).args(packages);
        run(npm.arg("--prefix").arg(&folder))
    })?;
    Ok(folder.join("node_modules"))
}

/// The browser tests check each page's accessibility with axe-core.
pub fn provide_axe() -> Result<()> {
    node_modules("axe", &["axe-core@4"]).map(drop)
}

/// The tests and the benchmark run the servers of Knative's `func` beside the wrappers.
pub fn provide_func_servers() -> Result<()> {
    node_modules("faas-js-runtime", &["faas-js-runtime@3"])?;
    runtime_packages("func-python", &["func-python==0.8.*"])
}

impl Program {
    /// Returns a line that says how to install the program.
    fn advice(&self) -> String {
        let mut ways = Vec::new();
        if let Some(package) = self.debian {
            ways.push(format!("sudo apt-get install {package}"));
        }
        if let Some(package) = self.conda {
            ways.push(format!("conda-forge's {package}"));
        }
        format!("\n  {}: {}", self.commands.join(" or "), ways.join(", or "))
    }
}

fn missing(wanted: &[Program]) -> Result<Vec<Program>> {
    let path = search_path()?;
    let is_found = |command: &&str| which::which_in(command, Some(&path), root()).is_ok();
    Ok(wanted.iter().filter(|program| !program.commands.iter().any(is_found)).copied().collect())
}

/// Returns the user's PATH, followed by everything that was fetched and by the folder where Debian
/// keeps servers.
fn search_path() -> Result<OsString> {
    let users_path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders: Vec<_> = std::env::split_paths(&users_path).collect();
    if let Ok(tools) = std::fs::read_dir(tools_folder()) {
        folders.extend(tools.flatten().map(|tool| tool.path().join("bin")));
    }
    folders.push("/usr/sbin".into());
    Ok(std::env::join_paths(folders)?)
}

fn install_from_debian(packages: &[&str]) -> Result<()> {
    run(Command::new("apt-get").args(["update", "-qq"]))?;
    let mut install = Command::new("apt-get");
    install.args(["install", "-qq", "--no-install-recommends"]).args(packages);
    run(install.env("DEBIAN_FRONTEND", "noninteractive"))
}

/// Unpacking needs no root, and suits only a package whose programs depend on nothing but the C
/// library.
fn unpack_from_debian(package: &str) -> Result<()> {
    eprintln!("Fetching {package} from Debian");
    let folder = tools_folder().join(format!("debian-{package}"));
    std::fs::create_dir_all(folder.join("lists/partial"))?;
    let script = r#"own() { apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" "$@"; }
        own update && own download "$0" && dpkg-deb --extract ./*.deb . && ln -sfn usr/bin bin"#;
    run(Command::new("sh").current_dir(folder).args(["-c", script, package]))
}

/// Each package gets a folder of its own, so that they cannot conflict.
fn conda_prefix(package: &str) -> PathBuf {
    tools_folder().join(package.replace('=', "-"))
}

fn install_from_conda_forge(package: &str) -> Result<()> {
    let prefix = conda_prefix(package);
    install_once(&prefix, || create_conda_prefix(package, &prefix))
}

/// Uses micromamba where it is present and works, and otherwise Python's rattler.
fn create_conda_prefix(package: &str, prefix: &Path) -> Result<()> {
    eprintln!("Fetching {package} from conda-forge");
    let cache = tools_folder().join("conda-cache");
    if which::which("micromamba").is_ok() {
        let outcome = install_with_micromamba(package, prefix, &cache);
        if outcome.is_ok() {
            return Ok(());
        }
    }
    let mut python = python_with("rattler", &["py-rattler"])?;
    python.arg(root().join("xtask/conda_install.py")).arg(package).arg(prefix);
    run(python.env("RATTLER_CACHE_DIR", cache))
}

fn install_with_micromamba(package: &str, prefix: &Path, cache: &Path) -> Result<()> {
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "--yes", "--quiet"]);
    micromamba.args(["--override-channels", "--channel", "conda-forge", package]);
    micromamba.arg("--prefix").arg(prefix);
    run(micromamba.env("MAMBA_ROOT_PREFIX", cache))
}

/// Returns a Python that can import these packages, which are installed under `target/`.
pub fn python_with(name: &str, packages: &[&str]) -> Result<Command> {
    let folder = pip_install(name, packages, std::env::var_os("PATH").unwrap_or_default())?;
    let mut python = Command::new("python3");
    python.current_dir(root()).env("PYTHONPATH", folder);
    Ok(python)
}

fn pip_install(name: &str, packages: &[&str], path: OsString) -> Result<PathBuf> {
    let folder = tools_folder().join("python").join(name);
    install_once(&folder, || {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--target"]).arg(&folder).args(packages);
        pip.env("PATH", path).env("PIP_ROOT_USER_ACTION", "ignore");
        run(&mut pip)
    })?;
    Ok(folder)
}

/// Calls `install` unless an earlier call has finished. What an interrupted one left is removed.
fn install_once(folder: &Path, install: impl FnOnce() -> Result<()>) -> Result<()> {
    let mark = folder.join(".installed");
    if mark.exists() {
        return Ok(());
    }
    if folder.exists() {
        std::fs::remove_dir_all(folder)?;
    }
    install()?;
    Ok(std::fs::write(mark, "")?)
}

/// Trunk needs the very version that the app was compiled with, and would otherwise download a
/// binary.
pub fn provide_wasm_bindgen() -> Result<()> {
    let manifest = std::fs::read_to_string(root().join("Cargo.toml"))?;
    let Some(version) = manifest
        .lines()
        .find_map(|line| line.strip_prefix("wasm-bindgen = \"=")?.strip_suffix('"'))
    else {
        bail!("Cargo.toml does not pin wasm-bindgen");
    };
    provide_from_crate("wasm-bindgen-cli", "wasm-bindgen", version).map(drop)
}

/// Builds this very version under `target/tools`, unless it is there or on PATH. Returns a PATH
/// with it.
pub fn provide_from_crate(package: &str, program: &str, version: &str) -> Result<OsString> {
    let version_check = format!("{program} --version | grep -qx '{program} {version}'");
    let is_current =
        succeeds(Command::new("sh").args(["-c", &version_check]).env("PATH", search_path()?));
    if !is_current {
        let mut install = cargo(&["install", package, "--bin", program]);
        install.args(["--debug", "--force", "--version", version]);
        run(install.arg("--root").arg(tools_folder().join(program)))?;
    }
    search_path()
}
