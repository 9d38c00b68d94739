//! The last few requests, to repeat or to start from.

use leptos::prelude::*;

use super::sender::Sender;
use crate::{
    components::{Badge, Tone},
    model::draft::{Draft, Sent},
    reactive::Each,
};

#[component]
pub fn Recent(sender: Sender, draft: RwSignal<Draft>, denied: Memo<Option<String>>) -> impl IntoView {
    // Rows are keyed by place, so that the focus stays in the list when a request moves to its top.
    let row = move |place: usize| {
        let sent = Memo::new(move |_| sender.recent.read().get(place).cloned().unwrap_or_default());
        let title = move || sent.read().draft.title();
        let status = move || {
            let Sent { status, .. } = *sent.read();
            let code = status.map_or("–".into(), |code| code.to_string());
            view! { <Badge tone=Tone::of_http_status(status)>{code}</Badge> }
        };
        view! {
            <li>
                {status}
                <button
                    type="button"
                    class="mono clip"
                    title="Put it in the form"
                    on:click=move |_| draft.set(sent.get_untracked().draft)
                >
                    {title}
                </button> <span class="muted">{move || sent.read().summary.clone()}</span>
                <button
                    type="button"
                    class="link"
                    disabled=move || denied.read().is_some()
                    aria-label=move || format!("Repeat {}", title())
                    on:click=move |_| sender.send(sent.get_untracked().draft)
                >
                    "Repeat"
                </button>
            </li>
        }
    };
    view! {
        <Show when=move || !sender.recent.read().is_empty()>
            <div class="recent">
                <h3>"Recent"</h3>
                <ul aria-label="Recent requests">
                    <Each of=move || 0..sender.recent.read().len() key=|place| *place children=row />
                </ul>
            </div>
        </Show>
    }
}
