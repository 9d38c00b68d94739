//! Containers that run code through the wrappers in `runtimes/`, on the official language images.

use funcboard_knative::fields::{literal, set, set_variable, variable};
use funcboard_manifest::Runtime;
use serde_json::Value;

pub const NODE_IMAGE: &str = "docker.io/library/node:24-slim";
pub const PYTHON_IMAGE: &str = "docker.io/library/python:3.13-slim";
pub const GO_IMAGE: &str = "docker.io/library/golang:1.26-alpine";
/// What a compiled Go function runs on. It has the CA certificates.
pub const ALPINE_IMAGE: &str = "docker.io/library/alpine:3.22";

pub const NODE_SERVER: &str = include_str!("../../../../runtimes/node/server.js");
pub const PYTHON_SERVER: &str = include_str!("../../../../runtimes/python/server.py");
pub const GO_SERVER: &str = include_str!("../../../../runtimes/go/server.go");
pub const GO_BUILD: &str = include_str!("../../../../runtimes/go/build.sh");

/// Tells the wrapper how to call the code. A variable that the user has set stands.
pub fn configure(container: &mut Value, runtime: Runtime, entry: Option<&str>) {
    let style = match runtime {
        Runtime::Node(style) | Runtime::Python(style) => Some(style.word()),
        Runtime::Go => None,
        Runtime::Dockerfile => return,
    };
    for (name, value) in [("FUNCBOARD_STYLE", style), ("HANDLER", entry)] {
        if let Some(value) = value.filter(|_| variable(container, name).is_none()) {
            set_variable(container, name, &literal(value));
        }
    }
}

/// The language's own image, with the wrapper as its command, so that nothing has to be built.
pub fn run_unbuilt(container: &mut Value, runtime: Runtime) {
    let (image, command) = match runtime {
        Runtime::Node(_) => (NODE_IMAGE, vec!["node", "-e", NODE_SERVER]),
        Runtime::Python(_) => (PYTHON_IMAGE, vec!["python3", "-u", "-c", PYTHON_SERVER]),
        Runtime::Go => (GO_IMAGE, vec!["sh", "-c", GO_BUILD, "build.sh", GO_SERVER]),
        Runtime::Dockerfile => return,
    };
    set(container, &["image"], image);
    set(container, &["command"], command.into_iter().map(literal).collect::<Vec<_>>());
}

/// One variable for each file, its path on the first line, so that a diff of the Service is a diff of the code.
pub fn carry_files(container: &mut Value, files: &[(String, String)]) {
    for (number, (path, text)) in (1..).zip(files) {
        set_variable(container, &format!("FUNCBOARD_FILE_{number}"), &literal(&format!("{path}\n{text}")));
    }
}
