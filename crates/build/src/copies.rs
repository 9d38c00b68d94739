//! The folders in which the local cluster runs functions that a real one would build.
//!
//! A copy has the files of a build and no others, so what is missing from an image is missing here
//! too. Only the installed packages are the user's own, through links.

use std::{
    collections::{HashMap, VecDeque},
    fs, io,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use funcboard_api::{Error, Result};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::source::{Content, Source};

/// A function can be rolled back by this many saves.
const MAX_COPIES: usize = 20;

/// Each function's copies with their fingerprints, from the oldest to the newest. They are removed
/// when this is dropped, so it has to last as long as the functions run.
#[derive(Default)]
pub struct Copies(Mutex<HashMap<String, VecDeque<(String, TempDir)>>>);

impl Copies {
    /// Gives the function's own folder in the copy.
    pub(crate) fn of(&self, function: &str, source: &Source) -> Result<PathBuf> {
        // A source that is too large for a build runs where it lies, since it is too much to copy
        // at each save.
        if source.check_size().is_err() {
            return Ok(source.root.join(&source.inner).components().collect());
        }
        let fingerprint = source.fingerprint();
        let mut all = self.0.lock();
        let copies = all.entry(function.to_owned()).or_default();
        if let Some((made_from, newest)) = copies.back()
            && *made_from == fingerprint
        {
            return Ok(own_folder_in(newest, source));
        }
        let newest = copy(source).map_err(|error| {
            Error::invalid(
                format!("The source cannot be copied: {error}."),
                "Check that TMPDIR has room.",
            )
        })?;
        let folder = own_folder_in(&newest, source);
        copies.push_back((fingerprint, newest));
        if copies.len() > MAX_COPIES {
            copies.pop_front();
        }
        Ok(folder)
    }
}

/// Collecting the components drops the slash that an empty `inner` would leave at the end.
fn own_folder_in(copy: &TempDir, source: &Source) -> PathBuf {
    copy.path().join("function").join(&source.inner).components().collect()
}

/// Links `folder/node_modules` to the installed packages, if there are any and the name is free.
fn link_packages(installed: &Path, folder: &Path) -> io::Result<()> {
    let link = folder.join("node_modules");
    if installed.is_dir() && link.symlink_metadata().is_err() {
        symlink(installed, link)?;
    }
    Ok(())
}

fn copy(source: &Source) -> io::Result<TempDir> {
    let copy = tempfile::Builder::new().prefix("funcboard-source-").tempdir()?;
    let root = copy.path().join("function");
    fs::create_dir_all(root.join(&source.inner))?;
    for file in &source.files {
        let path = root.join(&file.path);
        fs::create_dir_all(path.parent().unwrap_or(&root))?;
        match &file.content {
            Content::Folder => fs::create_dir_all(path)?,
            Content::Link(target) => symlink(target, path)?,
            Content::File { .. } => {
                fs::copy(source.root.join(&file.path), &path)?;
                fs::set_permissions(path, fs::Permissions::from_mode(source.mode_of(file)))?;
            }
        }
    }
    for folder in source.install_folders() {
        link_packages(&source.root.join(folder).join("node_modules"), &root.join(folder))?;
    }
    // node also finds packages that were installed further up.
    let own = source.root.join(&source.inner);
    if let Some(above) =
        own.ancestors().skip(1).map(|folder| folder.join("node_modules")).find(|path| path.is_dir())
    {
        link_packages(&above, copy.path())?;
    }
    Ok(copy)
}
