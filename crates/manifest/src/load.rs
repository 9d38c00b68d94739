//! Finds the file, and tells what kind it is.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use funcboard_api::{Error, ErrorKind, Result};

use crate::{
    GitSource, Manifest, convention, objects,
    report::Report,
    serverless,
    text::{read_standard_input, read_text},
    yaml::{self, Node, Position},
};

pub const FILE_NAMES: [&str; 2] = ["serverless.yaml", "serverless.yml"];
const STANDARD_INPUT: &str = "/dev/stdin";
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

pub fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// `path` is a file, a folder, or `-`. It fails only where there is nothing to read; the rest is in `problems`.
pub fn load(path: &Path, loading: Loading) -> Result<Manifest> {
    if path == Path::new("-") || path == Path::new(STANDARD_INPUT) {
        return Ok(read(&read_standard_input()?, Path::new(STANDARD_INPUT), true, loading));
    }
    // This is how shells pass `<(command)`.
    if path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd") {
        return Ok(read(&read_text(path)?, path, true, loading));
    }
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
    Ok(read(&read_text(&file)?, &file, false, loading))
}

fn read(text: &str, file: &Path, is_piped: bool, loading: Loading) -> Manifest {
    let folder = if is_piped { PathBuf::from(".") } else { folder_of(file) };
    let mut manifest =
        Manifest { folder, file: Some(file.to_owned()), is_whole: true, is_piped, ..Manifest::default() };
    let mut report = Report::new(shown(file), text);
    match documents(text, &mut report).as_deref() {
        None => {}
        Some(all)
            if all.iter().any(|document| {
                document.get(&["kind"]).is_some()
                    && document.get(&["service"]).or(document.get(&["functions"])).is_none()
            }) =>
        {
            objects::read(all, loading, &mut manifest, &mut report);
        }
        Some(all) => {
            if let Some(tree) = sole_document(all, &mut report) {
                serverless::read(tree, loading, &mut manifest, &mut report);
            }
        }
    }
    manifest.problems.splice(..0, report.finish());
    manifest
}

/// The first document of a `serverless.yml`. Having none or several is an error, since functions would go unread.
pub fn sole_document<'a>(documents: &'a [Rc<Node>], report: &mut Report) -> Option<&'a Node> {
    match documents {
        [] => report.error(
            Position::default(),
            "The file is empty.",
            "Write service: and functions:, or run funcboard init.",
        ),
        [_] => {}
        [_, second, ..] => report.error(
            second.at,
            "serverless.yml holds one document, and this is a second.",
            "Remove the --- before it, or include it from another file.",
        ),
    }
    documents.first().map(Rc::as_ref)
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
    serverless::add_functions(&file, (&file, None, folder), loading, &mut manifest, &mut report);
    manifest.problems = report.finish();
    Ok(manifest)
}

pub fn folder_of(file: &Path) -> PathBuf {
    file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new(".")).to_owned()
}

pub fn shown(path: &Path) -> String {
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
