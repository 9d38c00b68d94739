//! npm workspaces: the packages of the same repository that a function depends on.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use funcboard_kubernetes::json::{entries, items, text};
use funcboard_manifest::text::read_text;
use globset::GlobBuilder;
use serde_json::Value;
use walkdir::WalkDir;

/// How deep `**` in a workspace's pattern is followed.
const MAX_DEPTH: usize = 6;

/// The paths in a workspace are relative to the source's root.
pub struct Workspace {
    pub root: String,
    /// The folders of the packages that the function needs, by name.
    pub packages: BTreeMap<String, String>,
    /// Whether the function or those packages also need packages from a registry.
    pub needs_install: bool,
}

/// The part of a workspace that one function uses, with absolute paths.
pub struct UsedWorkspace {
    pub root: PathBuf,
    pub packages: BTreeMap<String, PathBuf>,
    /// What npm reads to install the rest. It is empty where there is nothing to install.
    pub install_files: Vec<PathBuf>,
}

/// The names and versions of what a package needs in order to run.
pub fn dependencies(package: &Value) -> impl Iterator<Item = (&String, &Value)> {
    entries(&package["dependencies"]).chain(entries(&package["optionalDependencies"]))
}

fn package_in(folder: &Path) -> Value {
    serde_json::from_str(&read_text(&folder.join("package.json")).unwrap_or_default())
        .unwrap_or_default()
}

/// The folders that the patterns of a workspace's root take in.
fn members(root: &Path) -> Vec<PathBuf> {
    let package = package_in(root);
    let patterns = package["workspaces"].get("packages").unwrap_or(&package["workspaces"]);
    let mut members = Vec::new();
    for written in items(patterns).iter().map(text) {
        let pattern =
            written.trim_start_matches('!').trim_start_matches("./").trim_end_matches('/');
        let Ok(glob) = GlobBuilder::new(pattern).literal_separator(true).build() else { continue };
        let glob = glob.compile_matcher();
        let matches = |path: &Path| path.strip_prefix(root).is_ok_and(|path| glob.is_match(path));
        if written.starts_with('!') {
            members.retain(|path: &PathBuf| !matches(path));
            continue;
        }
        let depth = if pattern.contains("**") { MAX_DEPTH } else { pattern.split('/').count() };
        let walk = WalkDir::new(root).min_depth(1).max_depth(depth).sort_by_file_name().into_iter();
        let folders = walk.filter_entry(|entry| {
            entry.file_type().is_dir()
                && entry.file_name() != "node_modules"
                && entry.file_name() != ".git"
        });
        let folders = folders.flatten().map(walkdir::DirEntry::into_path);
        members.extend(folders.filter(|path| matches(path) && path.join("package.json").is_file()));
    }
    members
}

/// Finds the nearest workspace that has the folder as a member, without leaving the repository.
/// Gives its root and its members.
fn enclosing_workspace(folder: &Path) -> Option<(&Path, Vec<PathBuf>)> {
    let levels_to_repository = folder
        .ancestors()
        .position(|ancestor| ancestor.join(".git").exists())
        .unwrap_or(usize::MAX);
    for root in folder.ancestors().skip(1).take(levels_to_repository) {
        let members = members(root);
        if members.iter().any(|member| member == folder) {
            return Some((root, members));
        }
    }
    None
}

/// The root of the npm workspace that has this folder as a member.
pub fn workspace_root(folder: &Path) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    let (root, _) = enclosing_workspace(&folder)?;
    Some(root.to_owned())
}

/// Gives `None` for a function that is in no workspace, or that npm would install just as well
/// without it.
pub fn used_by(folder: &Path) -> Option<UsedWorkspace> {
    let own = package_in(folder);
    // A function with no dependencies needs nothing from a workspace.
    dependencies(&own).next()?;
    let (root, members) = enclosing_workspace(folder)?;
    let by_name: BTreeMap<_, _> =
        members.iter().map(|path| (text(&package_in(path)["name"]).to_owned(), path)).collect();

    let mut packages = BTreeMap::new();
    let mut needs_install = false;
    let mut unread = vec![own];
    while let Some(package) = unread.pop() {
        for (name, _) in dependencies(&package) {
            let Some(&path) = by_name.get(name) else {
                needs_install = true;
                continue;
            };
            if !packages.contains_key(name) {
                packages.insert(name.clone(), path.clone());
                unread.push(package_in(path));
            }
        }
    }
    let is_locked_at_root =
        root.join("package-lock.json").is_file() && !folder.join("package-lock.json").exists();
    if packages.is_empty() && !is_locked_at_root {
        return None;
    }
    let mut install_files = Vec::new();
    if needs_install {
        // npm would ask a registry for a member that it does not find.
        install_files.extend(members.iter().map(|member| member.join("package.json")));
        install_files
            .extend(["package.json", "package-lock.json", ".npmrc"].map(|name| root.join(name)));
        install_files.retain(|file| file.is_file());
    }
    Some(UsedWorkspace { root: root.to_owned(), packages, install_files })
}
