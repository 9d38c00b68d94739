//! The files that travel in a Service, as the Code tab holds them.

use std::collections::BTreeMap;

use funcboard_api::Definition;

use super::{choices::Choices, editing::keep_typed, editor::trace::in_cause, syntax::Syntax};

/// Each file's text, by its path.
pub type Texts = BTreeMap<String, String>;

pub fn texts(definition: &Definition) -> Texts {
    definition.files.iter().map(|file| (file.path.clone(), file.text.clone())).collect()
}

/// The file that the verdict blames, or else the likeliest entry point.
pub fn first_shown(files: &Texts, cause: &str) -> String {
    let rank = |path: &&String| {
        let is_code = !matches!(Syntax::of_file(path), Syntax::Plain | Syntax::Json | Syntax::Yaml);
        let has_usual_name = ["index.", "function.", "handler.", "main."].iter().any(|name| path.starts_with(name));
        (in_cause(cause, path).is_none(), !is_code, !has_usual_name, path.contains('/'))
    };
    files.keys().min_by_key(rank).cloned().unwrap_or_default()
}

pub fn choices(saved: &Texts, typed: &Texts) -> Choices {
    let choice = |(path, text): (&String, &String)| {
        let label = if saved.get(path) == Some(text) { path.clone() } else { format!("{path} (changed)") };
        (path.clone(), label)
    };
    typed.iter().map(choice).collect()
}

/// A file that the user has not touched follows the cluster.
pub fn rebase(base: &Texts, typed: &Texts, theirs: &Texts) -> Texts {
    let merged = |(path, their_text): (&String, &String)| match (base.get(path), typed.get(path)) {
        (Some(base), Some(typed)) if base != typed => (path.clone(), keep_typed(base, typed, their_text)),
        _ => (path.clone(), their_text.clone()),
    };
    theirs.iter().map(merged).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files(pairs: &str) -> Texts {
        pairs
            .split(' ')
            .filter_map(|pair| pair.split_once('='))
            .map(|(path, text)| (path.into(), text.into()))
            .collect()
    }

    #[test]
    fn the_blamed_file_is_shown_first_and_otherwise_the_entry_point() {
        let all = files("README.md= a/b.js= c.js= index.js=");
        assert_eq!(first_shown(&all, "It exits: Error (b.js, line 2)."), "a/b.js");
        assert_eq!(first_shown(&all, "Serving."), "index.js");
        assert_eq!(first_shown(&files("README.md= a/b.js= c.js="), ""), "c.js");
    }

    #[test]
    fn after_a_conflict_each_persons_files_are_kept() {
        assert_eq!(rebase(&files("a=1 b=1"), &files("a=2 b=1"), &files("a=1 b=3 c=3")), files("a=2 b=3 c=3"));
    }
}
