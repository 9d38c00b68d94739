//! A form that began from one version of a function, while others may change that function.

use funcboard_api::{Function, Settings, Variable};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Editing<T> {
    /// The version that the user saw, and what the form held then.
    pub version: String,
    pub base: T,
    pub typed: T,
    /// The user has been told of a conflict, so the form may move on to the newer version.
    pub has_conflicted: bool,
    /// What is typed began from a part that has been changed since, so saving it may undo that change.
    #[serde(default)]
    pub needs_review: bool,
}

/// Gives what was typed on top of what is there now, from the base, what was typed, and what is there now.
pub type Rebase<T> = fn(&T, &T, &T) -> T;

impl<T: Clone + PartialEq> Editing<T> {
    pub fn is_touched(&self) -> bool {
        self.typed != self.base
    }

    /// An untouched form follows the cluster. A touched one keeps its version, so that saving it is a conflict.
    pub fn follow(&mut self, version: &str, theirs: T, rebase: Rebase<T>) {
        let typed = if !self.is_touched() {
            theirs.clone()
        } else if self.has_conflicted && version != self.version {
            rebase(&self.base, &self.typed, &theirs)
        } else {
            return;
        };
        let needs_review = typed != theirs && (self.needs_review || theirs != self.base);
        *self = Self { version: version.to_owned(), base: theirs, typed, has_conflicted: false, needs_review };
    }

    /// The user may have typed on during the save. That stays, and moves on to the version that the save has made.
    pub fn note_saved(&mut self, sent: T) {
        self.base = sent;
        self.has_conflicted = self.is_touched();
        self.needs_review = false;
    }
}

/// A change that the cluster has taken.
#[derive(Clone, Copy)]
pub struct Saved {
    pub title: &'static str,
    /// The function's, with the change.
    pub generation: Option<i64>,
}

impl Saved {
    /// The watch may not have reported the change yet, and the function as it was before would seem done.
    pub fn progress(self, function: &Function) -> String {
        let is_seen = self.generation.is_none_or(|generation| function.generation >= generation);
        let state = if is_seen && !function.rolling_out { "done." } else { "saved. Knative is rolling it out…" };
        format!("{}: {state}", self.title)
    }
}

/// For a text or a split, which cannot be merged. The review then shows all that it would undo.
pub fn keep_typed<T: Clone>(_: &T, typed: &T, _: &T) -> T {
    typed.clone()
}

pub fn rebase_settings(base: &Settings, typed: &Settings, theirs: &Settings) -> Settings {
    let mut merged = theirs.clone();
    merged
        .values
        .extend(typed.values.clone().into_iter().filter(|(setting, value)| base.values.get(setting) != Some(value)));
    let rows = |settings: &Settings| settings.variables.clone().unwrap_or_default();
    let before = rows(base);
    let mine = rows(typed);
    let mut variables = rows(theirs);
    let is_same = |a: &Variable, b: &Variable| a == b || (a.name == b.name && !a.name.is_empty());
    variables.retain(|variable| {
        mine.iter().any(|kept| is_same(kept, variable)) || !before.iter().any(|old| is_same(old, variable))
    });
    for changed in mine.into_iter().filter(|variable| !before.contains(variable)) {
        match variables.iter_mut().find(|variable| is_same(variable, &changed)) {
            Some(old) => *old = changed,
            None => variables.push(changed),
        }
    }
    Settings { variables: Some(variables), ..merged }
}

#[cfg(test)]
mod tests {
    use funcboard_api::Setting;

    use super::*;

    fn settings(timeout: &str, image: &str, variables: &str) -> Settings {
        let variable =
            |(name, value): (&str, &str)| Variable { name: name.into(), value: value.into(), ..Variable::default() };
        Settings {
            values: [(Setting::Timeout, timeout.into()), (Setting::Image, image.into())].into(),
            variables: Some(variables.split(' ').filter_map(|pair| pair.split_once('=')).map(variable).collect()),
        }
    }

    #[test]
    fn after_a_conflict_both_peoples_changes_are_in_the_form() {
        let mut form = Editing::default();
        form.follow("1", settings("30", "a", "A=1 B=1 C=1"), rebase_settings);
        form.typed = settings("60", "a", "A=2 C=1 D=1");
        let theirs = settings("30", "b", "A=1 B=1 C=9 E=1");
        form.follow("2", theirs.clone(), rebase_settings);
        assert_eq!(form.version, "1");
        form.has_conflicted = true;
        form.follow("2", theirs, rebase_settings);
        assert_eq!((form.version.as_str(), &form.typed), ("2", &settings("60", "b", "A=2 C=9 E=1 D=1")));
    }

    #[test]
    fn what_is_typed_during_a_save_stays_and_needs_a_review_only_if_it_would_undo_something() {
        for (theirs, needs_review) in [("sent", false), ("another's", true)] {
            let mut form = Editing::default();
            form.follow("1", "old", keep_typed);
            form.typed = "sent, and more";
            form.note_saved("sent");
            form.follow("2", theirs, keep_typed);
            assert_eq!((form.version.as_str(), form.typed, form.needs_review), ("2", "sent, and more", needs_review));
        }
    }

    #[test]
    fn a_change_is_done_only_once_its_generation_has_rolled_out() {
        let saved = Saved { title: "Redeploy", generation: Some(4) };
        let progress =
            |generation, rolling_out| saved.progress(&Function { generation, rolling_out, ..Function::default() });
        assert_eq!(progress(3, false), "Redeploy: saved. Knative is rolling it out…");
        assert_eq!(progress(4, true), "Redeploy: saved. Knative is rolling it out…");
        assert_eq!(progress(4, false), "Redeploy: done.");
    }
}
