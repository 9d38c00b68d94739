//! A function's code: its files, its runtime and its entry point.

mod context;
mod entry;
mod files;

use std::path::PathBuf;

pub use context::Context;
pub use files::fingerprint;
use files::{Content, SourceFile};
use funcboard_api::{Error, Result};
use funcboard_manifest::{Code, Location, Runtime};

use crate::{Clones, runtimes::row};

/// Linux allows 128 KiB in one variable, and the whole object must stay small.
pub const MAX_INLINE_BYTES: usize = 64 * 1024;
const MAX_INLINE_FILES: usize = 50;

pub struct Source {
    pub folder: PathBuf,
    pub runtime: Runtime,
    /// `HANDLER` for a wrapper, or the Dockerfile.
    pub entry: Option<String>,
    files: Vec<SourceFile>,
}

impl Source {
    pub fn read(code: &Code, key: &str, clones: &Clones) -> Result<Self> {
        let mut folder = PathBuf::new();
        let mut hint = code.entry_hint.clone();
        match &code.location {
            Location::Folder(own) => folder.clone_from(own),
            Location::Git(git) => {
                let root = clones.fetch(git)?.canonicalize().unwrap_or_default();
                // A link in someone else's repository must not lead to this machine's files.
                folder = root.join(&git.path).canonicalize().ok().filter(|path| path.starts_with(&root)).ok_or_else(
                    || {
                        Error::invalid(
                            format!("{} has no {}.", git.shown(), git.path.display()),
                            "Check DIRECTORY and the revision.",
                        )
                    },
                )?;
                if folder.is_file() {
                    hint = folder.file_name().map(|name| name.to_string_lossy().into_owned());
                    folder.pop();
                }
            }
        }
        let files = files::list(&folder, code.entry.as_deref().unwrap_or("Dockerfile"))?;
        let names: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        let top_names = || names.iter().filter(|name| !name.contains('/')).cloned().collect::<Vec<_>>();
        let runtime = code.runtime.map_or_else(|| Runtime::of_files(&top_names()), Ok)?;
        let entry = entry::resolve(runtime, code.entry.as_deref(), hint.as_deref(), key, &names)?;
        Ok(Self { folder, runtime, entry, files })
    }

    pub(crate) fn text_of(&self, name: &str) -> Option<String> {
        let file = self.files.iter().find(|file| file.path == name && matches!(file.content, Content::File { .. }))?;
        funcboard_manifest::text::read_text(&self.folder.join(&file.path)).ok()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.files.iter().any(|file| file.path == name)
    }

    fn needs_build(&self) -> bool {
        row(self.runtime).is_none_or(|row| (row.needs_build)(self))
    }

    /// Each file's path and text, if the function is small enough to need no build. Hidden files are left behind.
    pub fn inline_files(&self) -> Option<Vec<(String, String)>> {
        let is_visible =
            |file: &&SourceFile| !file.path.split('/').any(|part| part.starts_with('.') || part == "node_modules");
        let files: Vec<_> =
            self.files.iter().filter(is_visible).filter(|file| file.content != Content::Folder).collect();
        let size = |file: &&SourceFile| if let Content::File { size, .. } = file.content { Some(size) } else { None };
        let is_vendored = self.has("node_modules") && !self.has("package.json");
        if self.needs_build()
            || is_vendored
            || files.len() > MAX_INLINE_FILES
            || files.iter().map(size).sum::<Option<u64>>()? > MAX_INLINE_BYTES as u64
        {
            return None;
        }
        let read = |file: &SourceFile| {
            let text = std::fs::read_to_string(self.folder.join(&file.path))
                .ok()
                .filter(|text| !text.contains('\0') && !file.path.contains('\n'))?;
            Some((file.path.clone(), text))
        };
        files.into_iter().map(read).collect()
    }
}
