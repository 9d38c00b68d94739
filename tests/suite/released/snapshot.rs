//! The files in `snapshots`. Only a released binary writes them, so a change cannot bless itself.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use funcboard_tests::gateway::binary;

pub type Facts = BTreeSet<String>;

fn recording_from() -> Option<PathBuf> {
    std::env::var_os("FUNCBOARD_RECORD_FROM").map(PathBuf::from)
}

/// The binary that was built, or the released one while snapshots are being recorded.
pub fn program() -> PathBuf {
    recording_from().unwrap_or_else(binary)
}

fn path(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("suite/released/snapshots").join(file)
}

pub fn read(file: &str) -> String {
    std::fs::read_to_string(path(file)).unwrap()
}

/// Returns what the released binary gave in the place of `current`. While snapshots are being
/// recorded, it saves `current` first.
pub fn released(file: &str, current: &str) -> String {
    if recording_from().is_some() {
        std::fs::write(path(file), current).unwrap();
    }
    read(file)
}

/// A field that was null is kept if it is still there, whatever it holds.
pub fn lost<'a>(released: &'a Facts, current: &Facts) -> Vec<&'a str> {
    let is_kept = |fact: &str| match fact.strip_suffix(": null") {
        Some(field) => current.iter().any(|other| other.starts_with(&format!("{field}: "))),
        None => current.contains(fact),
    };
    released.iter().map(String::as_str).filter(|fact| !is_kept(fact)).collect()
}

#[track_caller]
pub fn assert_nothing_is_lost(released: &Facts, current: &Facts) {
    assert!(!released.is_empty(), "the snapshot is empty");
    let added: Vec<_> = current.difference(released).map(String::as_str).collect();
    let lost = lost(released, current);
    assert!(
        lost.is_empty(),
        "released, and now gone:\n{}\n\nnew since then:\n{}",
        lost.join("\n"),
        added.join("\n")
    );
}

/// Compares with a snapshot that is itself a list of facts.
#[track_caller]
pub fn assert_keeps(file: &str, current: &Facts) {
    let text: String = current.iter().map(|fact| format!("{fact}\n")).collect();
    assert_nothing_is_lost(&released(file, &text).lines().map(str::to_owned).collect(), current);
}
