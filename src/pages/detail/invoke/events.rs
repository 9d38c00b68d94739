//! Mock events to start from, and the user's own.

use std::collections::BTreeMap;

use funcboard_api::NamedEvent;
use leptos::prelude::*;

use crate::{
    client::{
        poll::{ONCE, poll},
        storage::Shelf,
    },
    components::{LoadProblem, Select},
    model::{choices, draft::Draft, links::EVENTS_API},
};

const KEPT_AS: &str = "events";
/// Ends the label of an event of the user's own.
const SAVED: &str = " (saved)";

type Saved = BTreeMap<String, Draft>;

#[component]
pub fn EventLibrary(draft: RwSignal<Draft>) -> impl IntoView {
    let mocks = poll::<Vec<NamedEvent>>(|| Some(EVENTS_API.into()), || ONCE);
    let saved = Shelf::Browser.signal::<Saved>(KEPT_AS.into());
    let all = Signal::derive(move || {
        let own = saved.get().into_iter().map(|(name, event)| (name + SAVED, event));
        let mocks = mocks.answer.get().into_iter().flatten().map(|mock| (mock.name, Draft::of_event(mock.invocation)));
        own.chain(mocks).collect::<Vec<_>>()
    });
    let options = Signal::derive(move || {
        choices::or_none("Choose one…", choices::named(all.get().into_iter().map(|(label, _)| label)))
    });
    let chosen = RwSignal::new(String::new());
    let choose = move |wanted: String| {
        if let Some((_, event)) = all.get_untracked().into_iter().find(|(label, _)| *label == wanted) {
            draft.update(|draft| *draft = Draft { tag: draft.tag.clone(), ..event });
        }
        chosen.set(wanted);
    };

    // Another tab may have saved one since this page read them.
    let reread = move || Shelf::Browser.load::<Saved>(KEPT_AS).unwrap_or(saved.get_untracked());
    let typed_name = RwSignal::new(String::new());
    let save = move |_| {
        let name = typed_name.get_untracked().trim().to_owned();
        let mut events = reread();
        events.insert(name.clone(), draft.get_untracked());
        saved.set(events);
        chosen.set(name + SAVED);
        typed_name.set(String::new());
    };
    let forget = move |_| {
        let mut events = reread();
        events.remove(chosen.get_untracked().strip_suffix(SAVED).unwrap_or_default());
        saved.set(events);
        chosen.set(String::new());
    };
    view! {
        <div class="line">
            <span>"Mock"</span>
            <Select label="Mock event" options value=chosen on_choose=choose />
        </div>
        <LoadProblem polled=mocks />
        <details>
            <summary>"Save this event"</summary>
            <div class="actions">
                <input class="grow" aria-label="Name of the event" placeholder="A name" bind:value=typed_name />
                <button type="button" class="button" disabled=move || typed_name.read().trim().is_empty() on:click=save>
                    "Save event"
                </button>
                <button type="button" class="link" hidden=move || !chosen.read().ends_with(SAVED) on:click=forget>
                    "Forget"
                </button>
            </div>
        </details>
    }
}
