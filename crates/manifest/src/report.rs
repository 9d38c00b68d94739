//! Collects one file's problems, each with its place and a snippet.

use funcboard_api::{Error, FileProblem, Severity};

use crate::yaml::Position;

/// More would only bury the first ones.
const MAX_PROBLEMS: usize = 200;
const SNIPPET_CHARS: usize = 120;

pub struct Report<'a> {
    file: String,
    text: &'a str,
    pub problems: Vec<FileProblem>,
}

impl<'a> Report<'a> {
    pub fn new(file: impl Into<String>, text: &'a str) -> Self {
        Self { file: file.into(), text, problems: Vec::new() }
    }

    pub fn error(&mut self, at: Position, message: impl Into<String>, next_step: impl Into<String>) {
        self.add(Severity::Error, at, message.into(), next_step.into());
    }

    pub fn warning(&mut self, at: Position, message: impl Into<String>, next_step: impl Into<String>) {
        self.add(Severity::Warning, at, message.into(), next_step.into());
    }

    pub fn refusal(&mut self, at: Position, error: Error) {
        self.error(at, error.message, error.next_step);
    }

    pub fn add(&mut self, severity: Severity, at: Position, message: String, next_step: String) {
        // A shared setting or an anchor is read once for each function that uses it.
        let is_repeat = self
            .problems
            .iter()
            .any(|earlier| (earlier.line, earlier.column, &earlier.message) == (at.line, at.column, &message));
        if is_repeat || self.problems.iter().filter(|problem| problem.severity == severity).count() >= MAX_PROBLEMS {
            return;
        }
        let file = self.file.clone();
        let snippet = self.snippet(at).unwrap_or_default();
        self.problems.push(FileProblem {
            severity,
            file,
            line: at.line,
            column: at.column,
            message,
            next_step,
            snippet,
        });
    }

    pub fn finish(mut self) -> Vec<FileProblem> {
        self.problems.sort_by_key(|problem| (problem.line, problem.column));
        self.problems
    }

    fn snippet(&self, Position { line, column }: Position) -> Option<String> {
        let skipped = column.saturating_sub(SNIPPET_CHARS / 2);
        let text = self.text.lines().nth(line.checked_sub(1)?)?.chars().skip(skipped).take(SNIPPET_CHARS);
        let text = String::from_iter(text).replace('\t', " ");
        let gutter = " ".repeat(line.to_string().len());
        Some(format!("{line} | {text}\n{gutter} | {}^", " ".repeat((column - skipped).saturating_sub(1))))
    }
}

/// "Did you mean", if one of `known` is close.
pub fn suggestion<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let plain = |word: &str| word.chars().take(64).collect::<String>().to_lowercase().replace(['-', '_'], "");
    let likeness = |word: &str| strsim::jaro_winkler(&plain(written), &plain(word));
    let best = known.into_iter().map(|word| (likeness(word), word)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (best.0 > 0.82).then(|| format!("Did you mean {}?", best.1))
}
