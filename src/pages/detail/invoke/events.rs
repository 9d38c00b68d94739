//! Mock events to start from, and the user's own.

use std::collections::BTreeMap;

use funcboard_api::NamedEvent;
use leptos::prelude::*;

use crate::{
    client::{poll::poll, storage::Shelf},
    components::Select,
    model::draft::Draft,
};

#[component]
pub fn EventLibrary(draft: RwSignal<Draft>) -> impl IntoView {
    let library = poll::<_, Vec<NamedEvent>>(Memo::new(|_| ()), |()| Some("/api/v1/events".into()), || i64::MAX);
    let (saved, name) =
        (Shelf::Browser.signal::<BTreeMap<String, Draft>>("events".into()), RwSignal::new(String::new()));
    let all = Signal::derive(move || {
        let mocks = library
            .answer
            .get()
            .into_iter()
            .flat_map(|(_, events)| events)
            .map(|it| (it.name, Draft::of_event(it.invocation)));
        saved.get().into_iter().map(|(name, draft)| (format!("{name} (saved)"), draft)).chain(mocks).collect::<Vec<_>>()
    });
    let options = Signal::derive(move || {
        [(String::new(), "Choose one…".into())]
            .into_iter()
            .chain(all.get().into_iter().map(|(name, _)| (name.clone(), name)))
            .collect::<Vec<_>>()
    });
    let chosen = RwSignal::new(String::new());
    let choose = move |wanted: String| {
        if let Some((_, event)) = all.get_untracked().into_iter().find(|(name, _)| *name == wanted) {
            draft.update(|draft| *draft = Draft { tag: draft.tag.clone(), ..event });
        }
        chosen.set(wanted);
    };
    // Another tab may have saved one since this page read them.
    let change_saved = move |change: &dyn Fn(&mut BTreeMap<String, Draft>)| {
        saved.update(|all| (*all = Shelf::Browser.load("events").unwrap_or(all.clone()), change(all)).1)
    };
    let save = move |_| {
        let name = name.try_update(std::mem::take).unwrap_or_default().trim().to_owned();
        change_saved(&|all| drop(all.insert(name.clone(), draft.get_untracked())));
        chosen.set(format!("{name} (saved)"));
    };
    let own = move || chosen.get().strip_suffix(" (saved)").map(str::to_owned);
    let forget = move |_| {
        (own().into_iter().for_each(|name| change_saved(&|all| drop(all.remove(&name)))), chosen.set(String::new())).1
    };
    view! {
        <div class="line">
            <span>"Mock"</span>
            <Select label="Mock event" options value=chosen on_choose=choose />
        </div>
        <details>
            <summary>"Save this event"</summary>
            <div class="actions">
                <input class="grow" aria-label="Name of the event" placeholder="A name" bind:value=name />
                <button type="button" class="button" disabled=move || name.read().trim().is_empty() on:click=save>"Save event"</button>
                <button type="button" class="link" hidden=move || own().is_none() on:click=forget>"Forget"</button>
            </div>
        </details>
    }
}
