use funcboard_api::Error;
use leptos::prelude::*;

use super::Tone;

#[component]
pub fn Notice(tone: Tone, children: Children) -> impl IntoView {
    view! {
        <div class=tone.class("notice") role=if tone == Tone::Bad { "alert" } else { "status" }>
            {children()}
        </div>
    }
}

/// The one way to show an error: its cause, the fields that it is about, and its next step.
#[component]
pub fn Problem(error: Error, #[prop(default = Tone::Bad)] tone: Tone) -> impl IntoView {
    let Error { message, next_step, fields, .. } = error;
    let others = fields.into_iter().filter(|problem| problem.message != message);
    let fields = others
        .map(|problem| {
            view! {
                <li>
                    <code>{problem.field}</code>
                    ": "
                    {problem.message}
                </li>
            }
        })
        .collect_view();
    view! {
        <Notice tone>
            <p class="strong">{message}</p>
            <ul>{fields}</ul>
            <p class="muted">{next_step}</p>
        </Notice>
    }
}
