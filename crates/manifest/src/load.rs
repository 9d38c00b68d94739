//! Finds the file, tells what kind it is, and follows its includes.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::LazyLock,
};

use funcboard_api::{Error, ErrorKind, Result, check_name, check_namespace};
use funcboard_knative::admission::{is_image, name_fault};
use serde_json::Value;

use crate::{
    GitSource, Manifest,
    conform::conform,
    convention,
    format::{File, schema},
    function::{Reading, parse_duration},
    objects,
    report::Report,
    text::read_text,
    yaml::{self, Node, Position},
};

const FILE_NAMES: [&str; 2] = ["serverless.yaml", "serverless.yml"];
const MAX_INCLUDES: usize = 100;
static SCHEMA: LazyLock<Value> = LazyLock::new(schema);

/// Clones a repository, and gives the folder of the clone.
pub type Fetch<'a> = &'a dyn Fn(&GitSource) -> Result<PathBuf>;

#[derive(Clone, Copy, Default)]
pub struct Loading<'a> {
    /// Whether a source that does not exist, or a placeholder for an image, is an error.
    pub needs_sources: bool,
    /// Without it, a remote include is left out with a warning.
    pub fetch: Option<Fetch<'a>>,
}

/// The nearest folder that defines functions, between `from` and the root of its repository.
pub fn find(from: &Path) -> Option<PathBuf> {
    let depth = from.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    let folders = || from.ancestors().take(depth + 1);
    let by_convention = || folders().filter(|folder| convention::implied_file(folder).is_some()).last();
    folders().find(|folder| file_in(folder).is_some()).or_else(by_convention).map(Path::to_owned)
}

fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// `path` is a file or a folder. It fails only where there is nothing to read; the rest is in `problems`.
pub fn load(path: &Path, loading: Loading) -> Result<Manifest> {
    let other_spelling = || {
        ["yml", "yaml"]
            .map(|ending| path.with_extension(ending))
            .into_iter()
            .find(|file| file.is_file() && path.extension().is_some())
    };
    let file = if path.is_dir() {
        file_in(path)
    } else {
        Some(other_spelling().filter(|_| !path.exists()).unwrap_or(path.to_owned()))
    };
    let Some(file) = file else { return by_convention(path, loading) };
    let text = read_text(&file)?;
    let mut manifest =
        Manifest { folder: folder_of(&file), file: Some(file.clone()), is_whole: true, ..Manifest::default() };
    let mut report = Report::new(shown(&file), &text);
    match documents(&text, &mut report).as_deref() {
        None => {}
        Some([]) => report.error(
            Position::default(),
            "The file is empty.",
            "Write service: and functions:, or run funcboard init.",
        ),
        Some(all)
            if all
                .iter()
                .any(|it| it.get(&["kind"]).is_some() && it.get(&["service"]).or(it.get(&["functions"])).is_none()) =>
        {
            objects::read(all, loading, &mut manifest, &mut report);
        }
        Some([tree, rest @ ..]) => {
            if let Some(second) = rest.first() {
                report.error(
                    second.at,
                    "serverless.yml holds one document, and this is a second.",
                    "Remove the --- before it, or include it from another file.",
                );
            }
            read_serverless(tree, loading, &mut manifest, &mut report);
        }
    }
    manifest.problems.splice(..0, report.finish());
    Ok(manifest)
}

fn by_convention(folder: &Path, loading: Loading) -> Result<Manifest> {
    let file = convention::implied_file(folder).ok_or_else(|| {
        let message = format!("{} has no serverless.yml, no functions/NAME/ folder and no Dockerfile.", shown(folder));
        Error::new(ErrorKind::NotFound, message, "Name the file with -f, or start one with: funcboard init")
    })?;
    let mut manifest = Manifest {
        folder: folder.to_owned(),
        service: Some(file.service.clone()),
        is_whole: true,
        ..Manifest::default()
    };
    let mut report = Report::new(shown(folder), "");
    add_functions(&file, (&file, None, folder), loading, &mut manifest, &mut report);
    manifest.problems = report.finish();
    Ok(manifest)
}

fn folder_of(file: &Path) -> PathBuf {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).to_owned()
}

fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let relative = path.strip_prefix(&here).or(path.strip_prefix(".")).unwrap_or(path);
    if relative == Path::new("") { "This folder".into() } else { relative.display().to_string() }
}

/// A Helm template is not YAML yet, and the parser's complaint about it would mislead.
pub fn documents(text: &str, report: &mut Report) -> Option<Vec<Rc<Node>>> {
    let parsed = yaml::parse(text, report);
    let action =
        text.lines().zip(1..).filter(|(line, _)| !line.trim_start().starts_with('#')).find_map(|(line, number)| {
            let start = line.find("{{")?;
            let is_helm =
                [".Values", ".Release", ".Chart", "include ", "toYaml"].iter().any(|word| line[start..].contains(word));
            (is_helm || !report.problems.is_empty())
                .then(|| Position { line: number, column: line[..start].chars().count() + 1 })
        });
    let Some(at) = action else { return parsed };
    report.problems.clear();
    report.error(
        at,
        "This is a Helm template, not yet a manifest.",
        "Render it with helm template, and pass the result.",
    );
    None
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
            "Remove provider.name and that provider's keys, and give each function a source. Lambda handlers run with runtime: node-lambda or python.",
        );
        return None;
    }
    // What conforms to the schema fits the types that it was made from.
    serde_json::from_value(conform(tree, &SCHEMA, "the file", report)?).ok()
}

fn read_serverless(tree: &Node, loading: Loading, manifest: &mut Manifest, report: &mut Report) {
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
    let tree = documents(&text, &mut report).and_then(|all| all.into_iter().next());
    if let Some((file, tree)) = tree.and_then(|tree| Some((typed(&tree, &mut report)?, tree))) {
        for key in ["include", "provider"].into_iter().filter(|key| {
            tree.get(&[key])
                .is_some_and(|it| it.entries().iter().any(|entry| entry.key != "name") || !it.items().is_empty())
        }) {
            report.warning(
                tree.position(&[key]),
                format!("{key} is ignored in an included file."),
                "Move it to the including file.",
            );
        }
        add_functions(outer, (&file, Some(&tree), &folder_of(&path)), loading, manifest, &mut report);
    }
    manifest.problems.extend(report.finish());
    Ok(())
}

fn add_functions(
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
