//! Sources that lie in other repositories.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_manifest::GitSource;
use parking_lot::Mutex;
use tempfile::TempDir;

/// Each revision of each repository is fetched once, and removed when this is dropped.
#[derive(Default)]
pub struct Clones {
    fetched: Mutex<HashMap<(String, Option<String>), TempDir>>,
}

impl Clones {
    /// Gives the root of the clone.
    pub fn fetch(&self, source: &GitSource) -> Result<PathBuf> {
        let mut clones = self.fetched.lock();
        let key = (source.url.clone(), source.revision.clone());
        if let Some(folder) = clones.get(&key) {
            return Ok(folder.path().to_owned());
        }
        let failed = |why: String| {
            let why = why.lines().next().unwrap_or_default().replace(&source.url, &source.shown());
            let next_step =
                "Check the address and the revision, and that git can clone it from here.";
            Error::new(
                ErrorKind::Unreachable,
                format!("{} cannot be fetched: {}.", source.shown(), why.trim_end_matches('.')),
                next_step,
            )
        };
        let folder = tempfile::tempdir().map_err(|error| failed(error.to_string()))?;
        let revision = source.revision.as_deref().unwrap_or("HEAD");
        let commands: [&[&str]; 3] = [
            &["init", "-q"],
            &["fetch", "-q", "--depth=1", "--", &source.url, revision],
            &["checkout", "-q", "FETCH_HEAD"],
        ];
        for arguments in commands {
            git(folder.path(), arguments).map_err(failed)?;
        }
        Ok(clones.entry(key).or_insert(folder).path().to_owned())
    }
}

/// Runs git in a folder, and gives its standard output. If it fails, the error is its standard
/// error.
pub fn git(folder: &Path, arguments: &[&str]) -> Result<String, String> {
    let mut git = Command::new("git");
    git.arg("-C").arg(folder).args(arguments).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
    let output = git.output().map_err(|error| format!("git cannot be run ({error})"))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
