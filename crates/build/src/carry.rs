//! Makes a Service run a function's code. Nothing here needs a cluster.

use funcboard_api::Result;
use funcboard_knative::{
    edit::{PASTED, set_code},
    fields::*,
    marks,
};
use funcboard_kubernetes::{json::*, naming::short_hash, syntax::amount};
use funcboard_manifest::{BuildSettings, Runtime, Style};
use serde_json::{Value, json};

use crate::{
    Copies,
    confinement::{USER, confine},
    runtimes::{Row, row, runtime_of},
    source::{Context, Source},
};

/// An annotation of the template. It holds the style, and a hash of the wrapper's files for it.
pub(crate) const WRAPPER: &str = "funcboard.dev/wrapper";
/// An annotation of the template on the local cluster. It changes with each save.
const SAVED: &str = "funcboard.dev/saved";
const STYLE: &str = "FUNCBOARD_STYLE";

/// How the cluster runs pods. The default is an ordinary cluster.
pub struct Pods<'a> {
    /// The user to run a language's own image as. `None` where the cluster chooses one.
    pub user: Option<u32>,
    /// Where pods are processes of this machine, this keeps the copies of the code that they run.
    pub local: Option<&'a Copies>,
    pub settings: BuildSettings,
}

impl Default for Pods<'_> {
    fn default() -> Self {
        Self { user: Some(USER), local: None, settings: BuildSettings::default() }
    }
}

/// Gives the build context if an image has to be built. The caller then names that image.
pub fn carry(source: &Source, service: &mut Value, pods: &Pods) -> Result<Option<Context>> {
    let mut runtime = source.runtime;
    set_label(service, marks::RUNTIME, runtime.language.label());
    let row = match row(runtime.language) {
        Some(row) if row.has_wrapper() => row,
        _ => return carry_without_wrapper(source, service, pods),
    };
    // The user may choose another style by setting its variable.
    if let Some(word) = variable(container_of(service), STYLE)
        && let Some(style) = Style::of_word(word)
    {
        runtime.style = style;
    }
    mark_wrapper(service, row, runtime.style);
    set_wrapper_variables(service, source);
    if let Some(files) = source.inline_files() {
        change_container(service, |container| {
            run_unbuilt(container, row, runtime, &pods.settings);
            write_files(container, source, &files);
            confine(container, pods.user);
        });
        return Ok(None);
    }
    if let Some(copies) = pods.local {
        // Each save gives another copy, and so a new revision.
        let folder = copies.of(name_of(service), source)?;
        set_template_annotation(service, SAVED, source.fingerprint());
        change_container(service, |container| {
            run_unbuilt(container, row, runtime, &pods.settings);
            set(container, &["workingDir"], folder.to_string_lossy().as_ref());
            if let Some(bundle) = source.bundle() {
                set_variable(container, "FUNCBOARD_BUNDLE", bundle.format);
            }
        });
        return Ok(None);
    }
    // The image names its user.
    change_container(service, |container| confine(container, None));
    Context::of(source, runtime.style, &pods.settings).map(Some)
}

/// A whole program, or a function with its own Dockerfile, always needs a build.
fn carry_without_wrapper(
    source: &Source,
    service: &mut Value,
    pods: &Pods,
) -> Result<Option<Context>> {
    if pods.local.is_some() {
        // The local cluster cannot build anything, and says so when the function starts.
        set_template_annotation(service, SAVED, source.fingerprint());
        return Ok(None);
    }
    Context::of(source, source.runtime.style, &pods.settings).map(Some)
}

/// Pasted code is one file, and is never built.
pub fn carry_pasted(
    language: funcboard_api::Language,
    code: &str,
    service: &mut Value,
    pods: &Pods,
) -> Result<()> {
    let runtime = runtime_of(language);
    set_label(service, marks::RUNTIME, runtime.language.label());
    if let Some(row) = row(runtime.language) {
        if row.compiles_at_start {
            // No request should wait for the compiler.
            set_template_annotation(service, "autoscaling.knative.dev/min-scale", "1");
        }
        change_container(service, |container| {
            run_unbuilt(container, row, runtime, &pods.settings);
            set_variable(container, PASTED, language.file_name());
            confine(container, pods.user);
        });
    }
    set_code(service, code)
}

fn mark_wrapper(service: &mut Value, row: &Row, style: Style) {
    let texts: String =
        row.command.iter().copied().chain(row.wrapper(style).map(|(_, text)| text)).collect();
    set_template_annotation(service, WRAPPER, format!("{}-{}", style.word(), short_hash(texts, 8)));
}

/// Whether the function has the same runtime as before, and another release of Funcboard has
/// changed its wrapper.
pub fn wrapper_has_changed(live: &Value, wanted: &Value) -> bool {
    let language = |service: &Value| service["metadata"]["labels"][marks::RUNTIME].clone();
    let wrapper = |service| text(&at(service, &TEMPLATE_ANNOTATIONS)[WRAPPER]).split_once('-');
    if language(live) != language(wanted) {
        return false;
    }
    let Some((style, hash)) = wrapper(wanted) else { return false };
    match wrapper(live) {
        Some((live_style, live_hash)) => live_style == style && live_hash != hash,
        // The first release left no mark.
        None => true,
    }
}

/// Sets the variables that tell the wrapper how to call the code, and what limits it runs under.
fn set_wrapper_variables(service: &mut Value, source: &Source) {
    set_unless_set(service, STYLE, source.style_word());
    set_unless_set(service, "HANDLER", source.entry.as_deref().unwrap_or_default());
    set_unless_set(service, "FUNCBOARD_FOLDER", &source.inner);
    set_limit_variables(service);
}

pub(crate) fn set_limit_variables(service: &mut Value) {
    if let Some(seconds) = service["spec"]["template"]["spec"]["timeoutSeconds"].as_u64() {
        set_unless_set(service, "FUNCBOARD_TIMEOUT", &seconds.to_string());
    }
    if let Some(bytes) = amount(text(&container_of(service)["resources"]["limits"]["memory"])) {
        set_unless_set(service, "FUNCBOARD_MEMORY", &format!("{:.0}", bytes / 1_048_576.0));
    }
}

/// A variable that the user has set is left as it is.
fn set_unless_set(service: &mut Value, name: &str, value: &str) {
    if !value.is_empty() && variable(container_of(service), name).is_none() {
        change_container(service, |container| set_variable(container, name, &literal(value)));
    }
}

/// Has the container run the language's own image, with the wrapper as its command.
fn run_unbuilt(container: &mut Value, row: &Row, runtime: Runtime, settings: &BuildSettings) {
    let modules = row.wrapper(runtime.style).flat_map(|(name, text)| [name, text]);
    set(container, &["image"], row.image.resolve(runtime.version, settings));
    set(
        container,
        &["command"],
        row.command.iter().copied().chain(modules).map(literal).collect::<Vec<_>>(),
    );
}

/// Writes one variable for each file, with its path on the first line, so that a diff of the
/// Service is a diff of the code.
fn write_files(container: &mut Value, source: &Source, files: &[(String, String)]) {
    if let Some(workspace) = &source.workspace {
        set_variable(
            container,
            "FUNCBOARD_PACKAGES",
            &literal(&json!(workspace.packages).to_string()),
        );
    }
    for (number, (path, text)) in (1..).zip(files) {
        set_variable(
            container,
            &format!("FUNCBOARD_FILE_{number}"),
            &literal(&format!("{path}\n{text}")),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_new_release_of_the_same_wrapper_counts_as_its_change() {
        let service = |language: &str, wrapper: Option<&str>| {
            let mut service = json!({});
            set_label(&mut service, marks::RUNTIME, language);
            set_template_annotation(&mut service, WRAPPER, wrapper);
            service
        };
        let wanted = service("node", Some("plain-2"));
        for (language, wrapper, expected) in [
            ("node", Some("plain-1"), true),
            ("node", None, true),
            ("node", Some("plain-2"), false),
            ("node", Some("lambda-1"), false),
            ("go", Some("plain-1"), false),
        ] {
            assert_eq!(
                wrapper_has_changed(&service(language, wrapper), &wanted),
                expected,
                "{language} {wrapper:?}"
            );
        }
    }
}
