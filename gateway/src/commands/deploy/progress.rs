//! A deploy in words. The plan is a result, and the rest is progress.

use funcboard_deploy::{Action, Progress, Step};

use crate::terminal::{output, printable, remark};

/// A changed wrapper or a pasted file would otherwise bury the plan.
const MAX_DIFF_LINES: usize = 80;

pub fn print(progress: Progress) {
    match progress {
        // With standard output gone, the deploy itself is still worth finishing.
        Progress::Plan(steps) => _ = output(printable(&steps.into_iter().map(describe).collect::<String>()).as_bytes()),
        Progress::Warning(text) => remark(&format!("warning: {text}")),
        Progress::Note(function, text) => remark(&format!("{function}: {text}")),
        Progress::BuildLog(function, line) => remark(&format!("{function} | {line}")),
    }
}

fn describe(step: &Step) -> String {
    let (verb, diff) = match &step.action {
        Action::Create => ("create", &[][..]),
        Action::Change(diff) if !diff.is_empty() => ("change", diff.as_slice()),
        Action::Change(_) | Action::Unchanged => ("unchanged", &[][..]),
        Action::Delete => ("delete", &[][..]),
        Action::Keep => ("keep", &[][..]),
    };
    let remark = step.remark.map(|remark| format!(" ({remark})")).unwrap_or_default();
    let lines: String = diff.iter().take(MAX_DIFF_LINES).map(|line| format!("    {line}\n")).collect();
    let rest = diff
        .len()
        .checked_sub(MAX_DIFF_LINES)
        .filter(|rest| *rest > 0)
        .map(|rest| format!("    and {rest} more lines\n"));
    format!("{verb:9} {} {}{remark}\n{lines}{}", step.resource.kind, step.name(), rest.unwrap_or_default())
}
