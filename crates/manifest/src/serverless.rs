//! Reads `serverless.yml`: its service, its provider, its functions and its includes.

use std::{path::Path, sync::LazyLock};

use funcboard_api::{Error, ErrorKind, Result, check_name, check_namespace};
use funcboard_knative::admission::{is_image, name_fault};
use serde_json::Value;

use crate::{
    GitSource, Loading, Manifest,
    conform::conform,
    format::{File, schema},
    function::{Reading, parse_duration},
    load::{FILE_NAMES, documents, file_in, folder_of, shown, sole_document},
    report::Report,
    text::read_text,
    yaml::Node,
};

const MAX_INCLUDES: usize = 100;

static SCHEMA: LazyLock<Value> = LazyLock::new(schema);

pub fn read(tree: &Node, loading: Loading, manifest: &mut Manifest, report: &mut Report) {
    let Some(mut file) = typed(tree, report) else { return };
    if let Some(fault) = name_fault(&file.service) {
        let message = if file.service.is_empty() {
            "The file has no service.".into()
        } else {
            format!("The service {:?} {fault}.", file.service)
        };
        report.error(
            tree.position(&["service"]),
            message,
            "Give it a name of lower-case letters, digits and hyphens, as in service: shop.",
        );
        // One mistake, and not one for each function.
        file.service = "service".into();
    } else {
        manifest.service = Some(file.service.clone());
    }
    read_provider(&file, tree, manifest, report);
    let folder = manifest.folder.clone();
    add_functions(&file, (&file, Some(tree), &folder), loading, manifest, report);
    if file.include.len() > MAX_INCLUDES {
        return report.error(tree.position(&["include"]), "There are more than 100 includes.", "Include fewer files.");
    }
    for (index, item) in file.include.iter().enumerate() {
        let at = tree.position(&["include", &index.to_string()]);
        let path = match (GitSource::parse(item.trim(), None, None), loading.fetch) {
            (None, _) => Ok(folder.join(item.trim())),
            (Some(git), Some(fetch)) => git.and_then(|git| Ok(fetch(&git)?.join(git.path))),
            (Some(_), None) => {
                manifest.is_whole = false;
                report.warning(
                    at,
                    "This remote include is not read, so its functions are left out.",
                    "Only funcboard deploy fetches it.",
                );
                continue;
            }
        };
        match path.and_then(|path| include(&file, &path, loading, manifest)) {
            Ok(()) => {}
            Err(error) if error.kind == ErrorKind::NotFound && !loading.needs_sources => {
                manifest.is_whole = false;
                report.warning(at, error.message, "Its functions are left out.");
            }
            Err(error) => report.refusal(at, error),
        }
    }
}

fn typed(tree: &Node, report: &mut Report) -> Option<File> {
    let provider = tree.get(&["provider", "name"]).or(tree.get(&["provider"])).and_then(Node::text).unwrap_or_default();
    if !["", "triggermesh", "knative", "funcboard"].contains(&provider) && tree.get(&["provider", "name"]).is_some()
        || provider == "aws"
    {
        let shown = if provider == "aws" { "AWS" } else { provider };
        report.error(
            tree.position(&["provider", "name"]),
            format!("This is a Serverless Framework file for the provider {shown}; Funcboard deploys to Knative."),
            "Remove provider.name and that provider's keys, and give each function a source. Lambda handlers run \
             with runtime: node-lambda or python.",
        );
        return None;
    }
    // What conforms to the schema fits the types that it was made from.
    serde_json::from_value(conform(tree, &SCHEMA, "the file", report)?).ok()
}

fn read_provider(file: &File, tree: &Node, manifest: &mut Manifest, report: &mut Report) {
    let provider = &file.provider;
    let mut checked = |key: &str, value: &Option<String>, check: &dyn Fn(&str) -> Result<()>| {
        value.clone().filter(|value| {
            check(value).map_err(|error| report.refusal(tree.position(&["provider", key]), error)).is_ok()
        })
    };
    manifest.namespace = checked("namespace", &provider.namespace, &check_namespace);
    manifest.registry_secret = checked("registry-secret", &provider.registry_secret, &check_name);
    manifest.registry = checked("registry", &provider.registry, &check_registry);
    manifest.timeout = provider.buildtimeout.as_deref().and_then(parse_duration);
    if provider.buildtimeout.is_some() && manifest.timeout.is_none() {
        report.warning(
            tree.position(&["provider", "buildtimeout"]),
            "This is not a duration, so 10 minutes are used.",
            "Write it as 90s or 15m.",
        );
    }
}

pub fn check_registry(registry: &str) -> Result<()> {
    if is_image(&format!("{}/name", registry.trim_end_matches('/'))) {
        return Ok(());
    }
    Err(Error::invalid(
        format!("{registry:?} is not a registry."),
        "Write it as HOST/PATH, in lower case and with no scheme.",
    ))
}

/// As `tm` does, this takes only the included file's functions.
fn include(outer: &File, path: &Path, loading: Loading, manifest: &mut Manifest) -> Result<()> {
    let path = if path.is_dir() { file_in(path).unwrap_or(path.join(FILE_NAMES[1])) } else { path.to_owned() };
    let text = read_text(&path)?;
    let mut report = Report::new(shown(&path), &text);
    let documents = documents(&text, &mut report);
    if let Some(tree) = documents.as_deref().and_then(|all| sole_document(all, &mut report))
        && let Some(file) = typed(tree, &mut report)
    {
        // A file that was cut short can still be valid, and must not take its functions with it.
        if file.functions.is_empty() {
            manifest.is_whole = false;
            report.warning(
                tree.at,
                "This included file defines no function, so a deploy deletes none.",
                "Restore its functions, or remove it from include.",
            );
        }
        for key in ["include", "provider"].into_iter().filter(|key| {
            tree.get(&[key])
                .is_some_and(|node| node.entries().iter().any(|entry| entry.key != "name") || !node.items().is_empty())
        }) {
            report.warning(
                tree.position(&[key]),
                format!("{key} is ignored in an included file."),
                "Move it to the including file.",
            );
        }
        add_functions(outer, (&file, Some(tree), &folder_of(&path)), loading, manifest, &mut report);
    }
    manifest.problems.extend(report.finish());
    Ok(())
}

pub fn add_functions(
    outer: &File,
    (file, tree, folder): (&File, Option<&Node>, &Path),
    loading: Loading,
    manifest: &mut Manifest,
    report: &mut Report,
) {
    let written: Vec<&str> = tree.and_then(|tree| tree.get(&["functions"])).map_or_else(
        || file.functions.keys().map(String::as_str).collect(),
        |functions| functions.entries().iter().map(|entry| entry.key.as_str()).collect(),
    );
    let earlier = manifest.functions.len();
    for (key, entry) in written.into_iter().filter_map(|key| file.functions.get_key_value(key)) {
        if manifest.functions[..earlier].iter().any(|function| function.key == *key) {
            let at = tree.map(|tree| tree.position(&["functions", key])).unwrap_or_default();
            report.error(
                at,
                format!("The function {key} is already defined in another file."),
                "Rename or remove one.",
            );
            continue;
        }
        manifest.functions.push(
            Reading { file: outer, key, entry, folder, tree, needs_sources: loading.needs_sources }.function(report),
        );
    }
}
