use funcboard_api::{DiffLine, Differences};
use leptos::prelude::*;

use super::{Notice, Tone};

const MAX_LINES: usize = 2_000;

pub fn diff(label: &'static str, lines: Vec<DiffLine>) -> AnyView {
    let line = |line: &DiffLine| {
        let class = match line {
            DiffLine::Added(_) => "added",
            DiffLine::Removed(_) => "removed",
            DiffLine::Same(_) | DiffLine::Gap => "muted",
        };
        view! { <span class=class>{format!("{line}\n")}</span> }
    };
    let rest = (lines.len() > MAX_LINES).then(|| format!("and {} more lines", lines.len() - MAX_LINES));
    view! { <pre class="diff" role="group" tabindex="0" aria-label=label>{lines.iter().take(MAX_LINES).map(line).collect_view()}{rest}</pre> }.into_any()
}

/// In plain terms first, then as YAML.
pub fn differences(
    Differences { summary, warnings, diff: lines, .. }: Differences,
    when_same: &'static str,
) -> AnyView {
    view! {
        <ul class="summary">{summary.into_iter().map(|line| view! { <li>{line}</li> }).collect_view()}</ul>
        {warnings.into_iter().map(|warning| view! { <Notice tone=Tone::Warning>{warning}</Notice> }).collect_view()}
        {if lines.is_empty() { view! { <p class="muted">{when_same}</p> }.into_any() } else { diff("Difference in YAML", lines) }}
    }
    .into_any()
}
