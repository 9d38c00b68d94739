//! Makes a Service run a function's code. Nothing here needs a cluster.

use funcboard_api::{Language, Result};
use funcboard_knative::{
    edit::{PASTED, set_code},
    fields::*,
    marks,
};
use funcboard_manifest::Runtime;
use serde_json::Value;

use crate::{
    confinement::{USER, confine},
    runtimes::{Row, row, runtime_of},
    source::{Context, Source, fingerprint},
};

/// How the cluster runs pods. The default is an ordinary cluster.
#[derive(Clone, Copy)]
pub struct Pods {
    /// The user to run a language's own image as. `None` where the cluster chooses one.
    pub user: Option<u32>,
    /// They are processes of this machine, which can run code where it lies.
    pub run_in_place: bool,
}

impl Default for Pods {
    fn default() -> Self {
        Self { user: Some(USER), run_in_place: false }
    }
}

/// Gives what has to be built, if anything has. The caller then names the image.
pub fn carry(source: &Source, service: &mut Value, pods: Pods) -> Result<Option<Context>> {
    set_label(service, marks::RUNTIME, source.runtime.language());
    if pods.run_in_place && source.runtime == Runtime::Dockerfile {
        // Nothing can be built there. The local cluster says so when the function starts.
        mark_last_save(source, service);
        return Ok(None);
    }
    let Some(row) = row(source.runtime) else { return Context::of(source).map(Some) };
    change_container(service, |container| name_handler(container, source));
    if let Some(files) = source.inline_files() {
        change_container(service, |container| {
            run_unbuilt(container, row);
            write_files(container, &files);
            confine(container, pods.user);
        });
        return Ok(None);
    }
    if pods.run_in_place {
        mark_last_save(source, service);
        let folder = source.folder.canonicalize().ok().map(|folder| folder.to_string_lossy().into_owned());
        change_container(service, |container| {
            run_unbuilt(container, row);
            set(container, &["workingDir"], folder);
        });
        return Ok(None);
    }
    // The image names its user.
    change_container(service, |container| confine(container, None));
    Context::of(source).map(Some)
}

/// Pasted code is one file, and is never built.
pub fn carry_pasted(language: Language, code: &str, service: &mut Value, pods: Pods) -> Result<()> {
    let runtime = runtime_of(language);
    set_label(service, marks::RUNTIME, runtime.language());
    if let Some(row) = row(runtime) {
        if row.compiles_at_start {
            // No request should wait for the compiler.
            set_template_annotation(service, "autoscaling.knative.dev/min-scale", "1");
        }
        change_container(service, |container| {
            run_unbuilt(container, row);
            set_variable(container, PASTED, language.file_name());
            confine(container, pods.user);
        });
    }
    set_code(service, code)
}

/// Tells the wrapper how to call the code. A variable that the user has set stands.
fn name_handler(container: &mut Value, source: &Source) {
    let style = match source.runtime {
        Runtime::Node(style) | Runtime::Python(style) => Some(style.word()),
        Runtime::Go | Runtime::Dockerfile => None,
    };
    for (name, value) in [("FUNCBOARD_STYLE", style), ("HANDLER", source.entry.as_deref())] {
        if let Some(value) = value
            && variable(container, name).is_none()
        {
            set_variable(container, name, &literal(value));
        }
    }
}

/// The language's own image, with the wrapper as its command.
fn run_unbuilt(container: &mut Value, row: &Row) {
    set(container, &["image"], row.image);
    set(container, &["command"], row.command.iter().map(|word| literal(word)).collect::<Vec<_>>());
}

/// One variable for each file, its path on the first line, so that a diff of the Service is a diff of the code.
fn write_files(container: &mut Value, files: &[(String, String)]) {
    for (number, (path, text)) in (1..).zip(files) {
        set_variable(container, &format!("FUNCBOARD_FILE_{number}"), &literal(&format!("{path}\n{text}")));
    }
}

/// Code that runs where it lies gets a new revision whenever a file is saved.
fn mark_last_save(source: &Source, service: &mut Value) {
    set_template_annotation(service, "funcboard.dev/saved", fingerprint(&source.folder));
}
