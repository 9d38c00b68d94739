//! A function's code: its files, its runtime and its entry point.
//!
//! Paths start at the source's root. That is the function's own folder, unless it shares others:
//! then it is the nearest folder that holds them all and the file that names them.

mod context;
mod entry;
mod files;
mod imports;
mod layout;
#[cfg(test)]
mod tests;
mod withheld;
mod workspace;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use context::Context;
pub(crate) use files::Content;
use files::SourceFile;
pub use files::fingerprint;
use funcboard_api::{Error, ErrorKind, Result};
use funcboard_manifest::{Code, Language, Location, Runtime, Style};
use layout::Layout;
use serde_json::Value;
use workspace::Workspace;
pub(crate) use workspace::dependencies;
pub use workspace::workspace_root;

use crate::{Clones, runtimes::row};

/// Linux allows 128 KiB in one variable, and the whole object must stay small.
pub const MAX_INLINE_BYTES: usize = 64 * 1024;
const MAX_INLINE_FILES: usize = 50;
const MAX_SOURCE_BYTES: u64 = 128 * 1024 * 1024;

pub struct Source {
    pub runtime: Runtime,
    /// `HANDLER` for a wrapper, or the Dockerfile. It starts at the function's own folder.
    pub entry: Option<String>,
    pub(crate) root: PathBuf,
    /// The function's own folder. It is empty where that is the root.
    pub(crate) inner: String,
    /// The folders that may have dependencies to install: the function's own, the shared ones, and
    /// those of shared files.
    pub(crate) folders: Vec<String>,
    pub(crate) workspace: Option<Workspace>,
    pub(crate) files: Vec<SourceFile>,
    /// What was left out although `.dockerignore` does not say so.
    withheld: Vec<String>,
    /// The folder from which `shared` names others.
    base: PathBuf,
    /// What the build installs besides the packages that its files list.
    pub(crate) packages: Vec<String>,
    pub(crate) docker_arguments: BTreeMap<String, String>,
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

fn too_large(limit: &str) -> Error {
    let message = format!("The source is over the limit of {limit}.");
    Error::new(ErrorKind::TooLarge, message, "List what the build does not need in .dockerignore.")
}

/// The function's folder, and the file in it that may be its entry point.
fn locate(code: &Code, clones: &Clones) -> Result<(PathBuf, Option<String>)> {
    let git = match &code.location {
        Location::Folder(folder) => return Ok((folder.clone(), code.entry_hint.clone())),
        Location::Git(git) => git,
    };
    let root = clones.fetch(git)?.canonicalize().unwrap_or_default();
    let mut path = root.join(&git.path).canonicalize().unwrap_or_default();
    // A link in someone else's repository must not lead to this machine's files.
    if !path.starts_with(&root) {
        let message = format!("{} has no {}.", git.shown(), git.path.display());
        return Err(Error::invalid(message, "Check DIRECTORY and the revision."));
    }
    if path.is_dir() {
        return Ok((path, code.entry_hint.clone()));
    }
    let name = path.file_name().map(|name| name.to_string_lossy().into_owned());
    path.pop();
    Ok((path, name))
}

/// A value that changes when one of the function's files is saved, or its packages are installed.
/// It is cheap enough to be asked for often.
pub fn fingerprint_of(code: &Code) -> String {
    let Location::Folder(folder) = &code.location else { return String::new() };
    let is_node = code.runtime.is_some_and(|runtime| runtime.language == Language::Node);
    let Ok(layout) = Layout::of(folder, code, is_node) else { return String::new() };
    let installed = layout
        .workspace
        .iter()
        .map(|workspace| files::last_install(&layout.root.join(&workspace.root)));
    layout.parts.iter().map(|part| fingerprint(&layout.root.join(part))).chain(installed).collect()
}

/// Gives the files of all parts in order of path, and the paths that were left out.
fn list_parts(
    root: &Path,
    parts: &[String],
    dockerfile: Option<&str>,
) -> Result<(Vec<SourceFile>, Vec<String>)> {
    let mut files = Vec::new();
    let mut withheld = Vec::new();
    for part in parts {
        let (listed, left_out) = withheld::list(&root.join(part), dockerfile)?;
        // A part that is a single file is listed with an empty path.
        let from_root = |path: &str| if path.is_empty() { part.clone() } else { join(part, path) };
        for file in listed {
            files.push(SourceFile { path: from_root(&file.path), ..file });
        }
        withheld.extend(left_out.iter().map(|path| from_root(path)));
    }
    // One shared folder may lie in another.
    files.sort_by(|one, other| Path::new(&one.path).cmp(Path::new(&other.path)));
    files.dedup_by(|one, other| one.path == other.path);
    Ok((files, withheld))
}

impl Source {
    pub fn read(code: &Code, key: &str, clones: &Clones) -> Result<Self> {
        let (folder, hint) = locate(code, clones)?;
        let runtime = match code.runtime {
            Some(runtime) => runtime,
            None => Runtime::of_files(&files::top_names(&folder, code.entry.as_deref())?)?,
        };
        let Layout { root, inner, parts, folders, workspace } =
            Layout::of(&folder, code, runtime.language == Language::Node)?;
        let mut dockerfile = None;
        if runtime.language == Language::Dockerfile {
            dockerfile = Some(code.entry.as_deref().unwrap_or("Dockerfile"));
        }
        let (files, withheld) = list_parts(&root, &parts, dockerfile)?;
        let own = join(&inner, "");
        let names: Vec<_> = files
            .iter()
            .filter_map(|file| file.path.strip_prefix(&own))
            .map(str::to_owned)
            .collect();
        let entry = entry::resolve(runtime, code.entry.as_deref(), hint.as_deref(), key, &names)?;
        let base = code.base.canonicalize().unwrap_or_default();
        let (packages, docker_arguments) = (code.packages.clone(), code.docker_arguments.clone());
        let mut source = Self {
            runtime,
            entry,
            root,
            inner,
            folders,
            workspace,
            files,
            withheld,
            base,
            packages,
            docker_arguments,
        };
        if source.entry.is_none()
            && (runtime.language, runtime.style) == (Language::Node, Style::Func)
        {
            source.entry = entry::of_start_script(&source.package(&source.inner), &names);
        }
        if source.entry.is_none() && runtime.language == Language::Node {
            source.entry = entry::in_typescript(&source.package(&source.inner), &names);
        }
        Ok(source)
    }

    /// Whole sentences on what the function will not have, although it is on this machine.
    pub fn notices(&self) -> Vec<String> {
        let mut notices = self.unshared();
        if !self.withheld.is_empty() && self.inline_files().is_none() {
            notices.push(format!(
                "Left out of the build: {}. To send one all the same, list it in .dockerignore \
                 after a !.",
                funcboard_manifest::listed(&self.withheld[..self.withheld.len().min(10)])
            ));
        }
        notices
    }

    /// What the wrapper is told in `FUNCBOARD_STYLE`.
    pub(crate) fn style_word(&self) -> &'static str {
        let Runtime { language, style, .. } = self.runtime;
        if language == Language::Bootstrap { "bootstrap" } else { style.word() }
    }

    fn file(&self, path: &str) -> Option<&SourceFile> {
        let found = self.files.binary_search_by(|file| Path::new(&file.path).cmp(Path::new(path)));
        self.files.get(found.ok()?)
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.file(path).is_some()
    }

    pub(crate) fn text_of(&self, path: &str) -> Option<String> {
        let Content::File { .. } = self.file(path)?.content else { return None };
        funcboard_manifest::text::read_text(&self.root.join(path)).ok()
    }

    /// The folder's `package.json`, or null.
    pub(crate) fn package(&self, folder: &str) -> Value {
        serde_json::from_str(&self.text_of(&join(folder, "package.json")).unwrap_or_default())
            .unwrap_or_default()
    }

    /// A checkout on Windows, or a zip file, loses the mode of a `bootstrap` program.
    pub(crate) fn mode_of(&self, file: &SourceFile) -> u32 {
        let is_bootstrap = self.runtime.language == Language::Bootstrap
            && file.path == join(&self.inner, "bootstrap");
        if is_bootstrap || matches!(file.content, Content::File { is_executable: true, .. }) {
            0o755
        } else {
            0o644
        }
    }

    /// The folders in which npm may have installed packages.
    pub(crate) fn install_folders(&self) -> impl Iterator<Item = &String> {
        self.folders.iter().chain(self.workspace.iter().map(|workspace| &workspace.root))
    }

    pub(crate) fn fingerprint(&self) -> String {
        let installs: String = self
            .install_folders()
            .map(|folder| files::last_install(&self.root.join(folder)))
            .collect();
        files::hash(&self.files, &installs)
    }

    pub(crate) fn check_size(&self) -> Result<()> {
        if self.files.iter().filter_map(SourceFile::size).sum::<u64>() > MAX_SOURCE_BYTES {
            return Err(too_large("128 MiB"));
        }
        Ok(())
    }

    /// Each file's text and its path from the function's own folder, if the function is small
    /// enough to need no build. Hidden files are left behind.
    pub fn inline_files(&self) -> Option<Vec<(String, String)>> {
        let is_visible = |file: &&SourceFile| {
            let path = file.path.strip_prefix(&join(&self.inner, "")).unwrap_or(&file.path);
            file.content != Content::Folder
                && !path.split('/').any(|part| part.starts_with('.') || part == "node_modules")
        };
        let files: Vec<_> = self.files.iter().filter(is_visible).collect();
        let has_installed_packages =
            self.folders.iter().any(|folder| self.has(&join(folder, "node_modules")));
        if has_installed_packages || !self.packages.is_empty() || files.len() > MAX_INLINE_FILES {
            return None;
        }
        let mut total_bytes = 0;
        for file in &files {
            // A link has no size, and cannot be carried as a text.
            total_bytes += file.size()?;
        }
        if total_bytes > MAX_INLINE_BYTES as u64 {
            return None;
        }
        let needs_build = row(self.runtime.language)?.needs_build;
        if needs_build(self) {
            return None;
        }
        let mut texts = Vec::new();
        for file in files {
            let text = std::fs::read_to_string(self.root.join(&file.path)).ok()?;
            if text.contains('\0') || file.path.contains('\n') {
                return None;
            }
            texts.push((layout::relative(Path::new(&file.path), Path::new(&self.inner)), text));
        }
        // The function's own files come first, since the editor opens the first file.
        texts.sort_by_key(|(path, _)| path.starts_with("../"));
        Some(texts)
    }
}
