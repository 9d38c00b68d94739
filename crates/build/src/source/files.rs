//! The files of a source folder, as `.dockerignore` leaves them.

use std::{
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use funcboard_api::{Error, Result};
use funcboard_knative::naming::short_hash;
use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

/// An edit to one of these must not rebuild a function whose source is the repository's root.
const NEVER_AT_THE_TOP: [&str; 4] = ["serverless.yml", "serverless.yaml", "funcboard.toml", ".gitlab-ci.yml"];
const NEVER: [&str; 2] = [".git", "__pycache__"];

pub struct SourceFile {
    /// From the folder, with slashes.
    pub path: String,
    pub content: Content,
    modified: (i64, i64),
}

#[derive(Debug, PartialEq)]
pub enum Content {
    File {
        size: u64,
        is_executable: bool,
    },
    Folder,
    /// It is kept as a link, and never followed.
    Link(PathBuf),
}

/// Docker's rules: patterns start at the folder, match a path or any of its parents, and the last match decides.
struct Ignored(Vec<(GlobMatcher, bool)>);

impl Ignored {
    fn parse(text: &str) -> Result<Self> {
        let rule = |line: &str| {
            let (pattern, is_exception) = line.strip_prefix('!').map_or((line, false), |rest| (rest.trim(), true));
            let pattern = pattern.trim_start_matches("./").trim_matches('/').replace('{', "\\{").replace('}', "\\}");
            let glob = GlobBuilder::new(&pattern).literal_separator(true).backslash_escape(true).build();
            let glob =
                glob.map_err(|error| Error::invalid(format!(".dockerignore: {error}."), "Correct that pattern."))?;
            Ok((glob.compile_matcher(), is_exception))
        };
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
            .map(rule)
            .collect::<Result<_>>()
            .map(Self)
    }

    fn covers(&self, path: &Path) -> bool {
        let last =
            self.0.iter().rfind(|(glob, _)| path.ancestors().any(|each| each != Path::new("") && glob.is_match(each)));
        last.is_some_and(|(_, is_exception)| !is_exception)
    }
}

/// In order of path. `dockerfile` is listed even if it is ignored, as Docker does.
pub fn list(folder: &Path, dockerfile: &str) -> Result<Vec<SourceFile>> {
    let ignore_file = folder.join(".dockerignore");
    let ignored = Ignored::parse(&if ignore_file.is_file() {
        funcboard_manifest::text::read_text(&ignore_file)?
    } else {
        String::new()
    })?;
    let has_exceptions = ignored.0.iter().any(|(_, is_exception)| *is_exception);
    let dockerfile = Path::new(dockerfile.trim_start_matches("./"));
    let relative = |entry: &walkdir::DirEntry| entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_owned();
    let is_ignored = |path: &Path| ignored.covers(path) && !dockerfile.starts_with(path);
    let is_entered = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let path = relative(entry);
        let is_never = NEVER.contains(&&*name) || (entry.depth() == 1 && NEVER_AT_THE_TOP.contains(&&*name));
        !is_never && (has_exceptions || !is_ignored(&path))
    };
    let unreadable = |why: &dyn std::fmt::Display| {
        Error::invalid(
            format!("The source cannot be read: {why}."),
            "Check its files' permissions, or list them in .dockerignore.",
        )
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(is_entered) {
        let entry = entry.map_err(|error| unreadable(&error))?;
        let path = relative(&entry);
        let named = |error: std::io::Error| unreadable(&format!("{}: {error}", entry.path().display()));
        let metadata = entry.path().symlink_metadata().map_err(named)?;
        let content = match metadata.file_type() {
            _ if is_ignored(&path) => continue,
            kind if kind.is_dir() => Content::Folder,
            kind if kind.is_symlink() => Content::Link(std::fs::read_link(entry.path()).map_err(named)?),
            kind if kind.is_file() => {
                Content::File { size: metadata.len(), is_executable: metadata.permissions().mode() & 0o100 != 0 }
            }
            _ => continue,
        };
        let Some(path) = path.to_str().map(str::to_owned) else {
            let name = entry.path().as_os_str().as_encoded_bytes().escape_ascii();
            let message = format!("The name of the file {name} is not UTF-8.");
            return Err(Error::invalid(message, "Rename it, or leave it out with a pattern in .dockerignore."));
        };
        files.push(SourceFile { path, content, modified: (metadata.mtime(), metadata.mtime_nsec()) });
    }
    Ok(files)
}

/// Changes when a file is saved. It reads no file, so it can be asked often.
pub fn fingerprint(folder: &Path) -> String {
    let files = list(folder, "Dockerfile").unwrap_or_default();
    let saved = files.iter().filter(|file| {
        file.content != Content::Folder
            && !file.path.split('/').any(|part| part.starts_with('.') || part.ends_with('~'))
    });
    short_hash(
        saved.map(|file| format!("{} {:?} {:?}\n", file.path, file.content, file.modified)).collect::<String>(),
        12,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dockerignore_follows_dockers_rules() {
        let ignored = Ignored::parse("# a comment\n*.md\n!README.md\n/secrets/\n**/*.log\ntemp?\n{a,b}\n").unwrap();
        for (path, expected) in [
            ("notes.md", true),
            ("README.md", false),
            ("docs/notes.md", false),
            ("secrets/a/key", true),
            ("a/b/c.log", true),
            ("c.log", true),
            ("temp1/a", true),
            ("a", false),
            ("{a,b}", true),
        ] {
            assert_eq!(ignored.covers(Path::new(path)), expected, "{path}");
        }
    }
}
