//! What the doctor, or a plan, has found.

use funcboard_api::{CheckOutcome, SetupCheck};
use leptos::prelude::*;

use crate::components::{Badge, Tone};

#[component]
pub fn Checks(checks: Vec<SetupCheck>) -> impl IntoView {
    let item = |SetupCheck { name, outcome, finding, fix, snippet }| {
        let tone = match outcome {
            CheckOutcome::Ok => Tone::Good,
            CheckOutcome::Warning => Tone::Warning,
            CheckOutcome::Failed => Tone::Bad,
            CheckOutcome::Unknown => Tone::Neutral,
        };
        let snippet = (!snippet.is_empty()).then(|| {
            view! {
                <details>
                    <summary>"Configuration"</summary>
                    <pre tabindex="0">{snippet}</pre>
                </details>
            }
        });
        view! {
            <li aria-label=name.clone()>
                <Badge tone>{outcome.word()}</Badge>
                <div>
                    <h3>{name.clone()}</h3>
                    <p>{finding}</p>
                    {(!fix.is_empty()).then(|| view! { <p class="muted">{fix}</p> })}
                    {snippet}
                </div>
            </li>
        }
    };
    view! { <ul class="checks">{checks.into_iter().map(item).collect_view()}</ul> }
}
