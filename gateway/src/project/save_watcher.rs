//! Wakes the local cluster's workspace when a file may have been saved.
//!
//! An event is only a reason to look. The workspace then compares fingerprints, and those decide
//! which files count, so a write to an ignored file deploys nothing.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use funcboard_build::source::workspace_root;
use funcboard_manifest::{Location, Manifest};
use notify::{Config, Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{
    sync::watch,
    task::spawn_blocking,
    time::{sleep, timeout},
};

/// An editor's save is several operations, and the file may be missing or empty between them.
const DEBOUNCE: Duration = Duration::from_millis(200);
/// Some saves cause no event: those on a network mount, behind a symbolic link, or outside the
/// watched folders. They are found after this time.
const RESCAN_INTERVAL: Duration = Duration::from_secs(5);

/// Absolute paths, none of which lies within one of the `trees`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WatchedFolders {
    /// These are watched with everything below them, including folders that are made later.
    trees: BTreeSet<PathBuf>,
    /// These hold a shared file. A watch on the file itself would end when an editor renames a new
    /// one over it.
    parents: BTreeSet<PathBuf>,
}

impl WatchedFolders {
    /// `path` is the repository's folder or file. `manifest` is absent if that cannot be read.
    pub fn of(path: &Path, manifest: Option<&Manifest>) -> Self {
        let mut folders = Self::default();
        if path.is_dir() {
            folders.add(path);
        } else if let Some(parent) = std::path::absolute(path).unwrap_or_default().parent() {
            folders.add(parent);
        }
        let functions = manifest.into_iter().flat_map(|manifest| &manifest.functions);
        for code in functions.filter_map(|function| function.code.as_ref()) {
            let Location::Folder(source) = &code.location else { continue };
            folders.add(source);
            for shared in &code.shared {
                folders.add(shared);
            }
            // The packages of an npm workspace, and what npm installs for them, may lie outside the
            // repository's own folder.
            if let Some(workspace) = workspace_root(source) {
                folders.add(&workspace);
            }
        }
        folders
    }

    /// A path that does not exist is left out.
    fn add(&mut self, path: &Path) {
        let Ok(path) = path.canonicalize() else { return };
        if self.trees.iter().any(|tree| path.starts_with(tree)) {
            return;
        }
        if path.is_dir() {
            self.trees.retain(|tree| !tree.starts_with(&path));
            self.parents.retain(|parent| !parent.starts_with(&path));
            self.trees.insert(path);
        } else if let Some(parent) = path.parent() {
            self.parents.insert(parent.to_owned());
        }
    }
}

pub struct SaveWatcher {
    folders: WatchedFolders,
    /// The watches last as long as this does.
    watcher: Option<RecommendedWatcher>,
    event_sender: watch::Sender<()>,
    events: watch::Receiver<()>,
}

impl SaveWatcher {
    pub fn new() -> Self {
        let (event_sender, events) = watch::channel(());
        Self { folders: WatchedFolders::default(), watcher: None, event_sender, events }
    }

    /// Watches these folders in place of the earlier ones.
    pub async fn watch(&mut self, folders: WatchedFolders) {
        if folders == self.folders {
            return;
        }
        self.folders = folders.clone();
        // The old watches are given up first, since they count against the system's limit.
        self.watcher = None;
        let event_sender = self.event_sender.clone();
        // On Linux, starting walks every folder.
        match spawn_blocking(move || start(&folders, event_sender)).await {
            Ok(Ok(watcher)) => self.watcher = Some(watcher),
            Ok(Err(error)) => tracing::warn!("saves will be noticed up to 5 s late: {error}"),
            Err(error) => tracing::warn!("saves will be noticed up to 5 s late: {error}"),
        }
        // A file may have been saved while nothing watched it.
        self.event_sender.send_replace(());
    }

    /// Returns when the files should be looked at again.
    pub async fn wait(&mut self) {
        if timeout(RESCAN_INTERVAL, self.events.changed()).await.is_ok() {
            sleep(DEBOUNCE).await;
            self.events.mark_unchanged();
        }
    }
}

fn start(
    folders: &WatchedFolders,
    event_sender: watch::Sender<()>,
) -> notify::Result<RecommendedWatcher> {
    let on_event = move |event: notify::Result<Event>| {
        if may_be_a_save(&event) {
            event_sender.send_replace(());
        }
    };
    // A link within a source is deployed as a link, so what it points to does not count.
    let config = Config::default().with_follow_symlinks(false);
    let mut watcher = RecommendedWatcher::new(on_event, config)?;
    for tree in &folders.trees {
        watcher.watch(tree, RecursiveMode::Recursive)?;
    }
    for parent in &folders.parents {
        watcher.watch(parent, RecursiveMode::NonRecursive)?;
    }
    Ok(watcher)
}

/// Looking at the files opens them, which must not cause another look.
fn may_be_a_save(event: &notify::Result<Event>) -> bool {
    match event {
        Ok(event) => !event.kind.is_access(),
        Err(_) => true,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn folders_for(paths: &[&Path]) -> WatchedFolders {
        let mut folders = WatchedFolders::default();
        for path in paths {
            folders.add(path);
        }
        folders
    }

    async fn watching(path: &Path) -> SaveWatcher {
        let mut watcher = SaveWatcher::new();
        watcher.watch(folders_for(&[path])).await;
        watcher.wait().await;
        watcher
    }

    /// It waits for the event itself, since `wait` would also return for a rescan.
    async fn assert_event(watcher: &mut SaveWatcher) {
        timeout(Duration::from_secs(20), watcher.events.changed()).await.unwrap().unwrap();
        sleep(DEBOUNCE).await;
        watcher.events.mark_unchanged();
    }

    #[test]
    fn a_folder_within_a_watched_one_is_not_watched_twice() {
        let root = tempfile::tempdir().unwrap();
        let inner = root.path().join("inner");
        fs::create_dir(&inner).unwrap();
        assert_eq!(folders_for(&[&inner, root.path(), &inner]), folders_for(&[root.path()]));
    }

    #[tokio::test]
    async fn each_save_by_rename_of_a_shared_file_is_noticed() {
        let root = tempfile::tempdir().unwrap();
        let (file, draft) = (root.path().join("shared.js"), root.path().join("draft"));
        fs::write(&file, "first").unwrap();
        let mut watcher = watching(&file).await;
        for text in ["second", "third"] {
            fs::write(&draft, text).unwrap();
            fs::rename(&draft, &file).unwrap();
            assert_event(&mut watcher).await;
        }
    }

    #[tokio::test]
    async fn a_save_in_a_new_folder_is_noticed() {
        let root = tempfile::tempdir().unwrap();
        let mut watcher = watching(root.path()).await;
        fs::create_dir(root.path().join("new")).unwrap();
        assert_event(&mut watcher).await;
        // The system's watch on the folder follows its event, so a busy machine may miss a write.
        let keep_saving = async {
            loop {
                fs::write(root.path().join("new/index.js"), "").unwrap();
                sleep(DEBOUNCE).await;
            }
        };
        tokio::select! {
            () = assert_event(&mut watcher) => {}
            () = keep_saving => {}
        }
    }

    #[test]
    fn reading_a_file_is_no_save() {
        let read = Event::new(notify::EventKind::Access(notify::event::AccessKind::Any));
        assert!(!may_be_a_save(&Ok(read)));
    }
}
