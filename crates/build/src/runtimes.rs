//! The table of runtimes: one row for each language that has a wrapper in `runtimes/`.
//!
//! What a runtime is called is in `manifest`. A function with a Dockerfile of its own has no row.

use funcboard_api::Language;
use funcboard_knative::fields::is_empty;
use funcboard_manifest::{Runtime, Style};
use serde_json::Value;

use crate::{confinement::USER, source::Source};

/// What a compiled function runs on. It has a shell and the CA certificates.
pub const ALPINE_IMAGE: &str = "docker.io/library/alpine:3.22";

const NODE_SERVER: &str = include_str!("../../../runtimes/node/server.js");
const PYTHON_SERVER: &str = include_str!("../../../runtimes/python/server.py");
const GO_SERVER: &str = include_str!("../../../runtimes/go/server.go");
const GO_BUILD: &str = include_str!("../../../runtimes/go/build.sh");

pub struct Row {
    /// The language's official image.
    pub image: &'static str,
    /// Starts the wrapper on that image, with nothing built.
    pub command: &'static [&'static str],
    /// The endings of the files that can be the entry point, the usual one first. Empty where the entry is no file.
    pub script_endings: &'static [&'static str],
    /// Code that has not been built is compiled each time that a pod starts.
    pub compiles_at_start: bool,
    /// Whether something has to be installed or compiled before the source can run.
    pub needs_build: fn(&Source) -> bool,
    /// The files of the wrapper, which go beside the Dockerfile.
    pub wrapper_files: &'static [(&'static str, &'static str)],
    pub dockerfile: fn(&Source) -> String,
}

static NODE: Row = Row {
    image: "docker.io/library/node:24-slim",
    command: &["node", "-e", NODE_SERVER],
    script_endings: &[".js", ".mjs", ".cjs"],
    compiles_at_start: false,
    needs_build: has_node_dependencies,
    wrapper_files: &[("funcboard-server.js", NODE_SERVER)],
    dockerfile: node_dockerfile,
};

static PYTHON: Row = Row {
    image: "docker.io/library/python:3.13-slim",
    command: &["python3", "-u", "-c", PYTHON_SERVER],
    script_endings: &[".py"],
    compiles_at_start: false,
    needs_build: has_python_requirements,
    wrapper_files: &[("funcboard-server.py", PYTHON_SERVER)],
    dockerfile: python_dockerfile,
};

static GO: Row = Row {
    image: "docker.io/library/golang:1.26-alpine",
    command: &["sh", "-c", GO_BUILD, "build.sh", GO_SERVER],
    script_endings: &[],
    compiles_at_start: true,
    needs_build: |_| true,
    wrapper_files: &[("build.sh", GO_BUILD), ("server.go", GO_SERVER)],
    dockerfile: go_dockerfile,
};

pub fn row(runtime: Runtime) -> Option<&'static Row> {
    match runtime {
        Runtime::Node(_) => Some(&NODE),
        Runtime::Python(_) => Some(&PYTHON),
        Runtime::Go => Some(&GO),
        Runtime::Dockerfile => None,
    }
}

/// The runtime of code that is pasted on the page.
pub fn runtime_of(language: Language) -> Runtime {
    match language {
        Language::Node => Runtime::Node(Style::Plain),
        Language::Python => Runtime::Python(Style::Lambda),
        Language::Go => Runtime::Go,
    }
}

fn has_node_dependencies(source: &Source) -> bool {
    let text = source.text_of("package.json").unwrap_or_default();
    let package: Value = serde_json::from_str(&text).unwrap_or_default();
    !is_empty(&package["dependencies"]) || !is_empty(&package["optionalDependencies"])
}

fn has_python_requirements(source: &Source) -> bool {
    let text = source.text_of("requirements.txt").unwrap_or_default();
    text.lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'))
}

fn node_dockerfile(source: &Source) -> String {
    let install = if source.has("package-lock.json") { "npm ci --omit=dev" } else { "npm install --omit=dev" };
    interpreted_dockerfile(&NODE, source, install, r#""node""#)
}

fn python_dockerfile(source: &Source) -> String {
    let install = "python3 -m pip install --no-cache-dir -r requirements.txt";
    interpreted_dockerfile(&PYTHON, source, install, r#""python3", "-u""#)
}

fn interpreted_dockerfile(row: &Row, source: &Source, install: &str, interpreter: &str) -> String {
    let image = row.image;
    let (server, _) = row.wrapper_files[0];
    let install = if (row.needs_build)(source) { format!("RUN {install}\n") } else { String::new() };
    format!(
        "FROM {image}\nWORKDIR /function\nCOPY function/ ./\n{install}COPY {server} /{server}\n\
         USER {USER}\nCMD [{interpreter}, \"/{server}\"]\n"
    )
}

fn go_dockerfile(source: &Source) -> String {
    let image = GO.image;
    // The entry is a checked identifier.
    let handler = source.entry.as_deref().unwrap_or("Handle");
    format!(
        "FROM {image} AS build\nWORKDIR /source\nCOPY function/ ./\nCOPY build.sh server.go /runtime/\n\
         RUN HANDLER={handler} sh /runtime/build.sh \"$(cat /runtime/server.go)\" /server\n\n\
         FROM {ALPINE_IMAGE}\nCOPY --from=build /server /server\nUSER {USER}\nCMD [\"/server\"]\n"
    )
}
