//! The fields of a test request.

use leptos::prelude::*;

use super::events::EventLibrary;
use crate::{
    model::draft::{Draft, METHODS},
    pages::detail::Subject,
};

#[component]
pub fn RequestFields(draft: RwSignal<Draft>, #[prop(default = true)] has_target: bool) -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    let is_event = Memo::new(move |_| draft.read().is_event);
    let text = move |label: &'static str, field: fn(&mut Draft) -> &mut String| {
        view! {
            <input
                class="mono"
                aria-label=label
                placeholder=label
                title=label
                spellcheck="false"
                prop:value=move || (draft.track(), field(&mut draft.write_untracked()).clone()).1
                on:input=move |event| *field(&mut draft.write()) = event_target_value(&event)
            />
        }
    };
    let option = move |value: String, label: String, chosen: fn(&Draft) -> &str| {
        view! { <option value=value.clone() prop:selected=move || chosen(&draft.read()) == value>{label}</option> }
    };
    // A chosen tag that has gone stays in the list, so that the request is not silently sent to live traffic.
    let tags = Memo::new(move |_| {
        let (mut tags, chosen) =
            (detail.read().tags.iter().map(|tag| tag.name.clone()).collect::<Vec<_>>(), draft.read().tag.clone());
        tags.extend((!chosen.is_empty() && !tags.contains(&chosen)).then_some(chosen));
        tags
    });
    let first_field = move || {
        match is_event.get() {
        false => view! {
            <select aria-label="Method" on:change=move |event| draft.write().method = event_target_value(&event)>
                {METHODS.map(|method| option(method.into(), method.into(), |draft| &draft.method))}
            </select>
        }
        .into_any(),
        true => view! {
            <select aria-label="Event mode" on:change=move |event| draft.write().is_structured = event_target_value(&event) == "Structured">
                {["Binary", "Structured"].map(|mode| option(mode.into(), mode.into(), |draft| if draft.is_structured { "Structured" } else { "Binary" }))}
            </select>
        }
        .into_any(),
    }
    };
    view! {
        <div class="line">{first_field}{text("Path and query", |draft| &mut draft.path)}</div>
        <Show when=move || is_event.get()>
            <EventLibrary draft />
            <label class="line"><span>"Type"</span>{text("Event type", |draft| &mut draft.event_type)}</label>
            <label class="line"><span>"Source"</span>{text("Event source", |draft| &mut draft.event_source)}</label>
        </Show>
        <Show when=move || has_target && !tags.read().is_empty()>
            <label class="line">
                <span>"Target"</span>
                <select aria-label="Target" on:change=move |event| draft.write().tag = event_target_value(&event)>
                    {option(String::new(), "Live traffic".into(), |draft| &draft.tag)}
                    {move || tags.get().into_iter().map(|tag| option(tag.clone(), format!("Tag {tag}"), |draft| &draft.tag)).collect_view()}
                </select>
            </label>
        </Show>
        <details>
            <summary>{move || format!("Headers ({})", draft.read().header_lines().count())}</summary>
            <textarea
                aria-label="Headers"
                placeholder="Name: value, one on each line"
                rows="3"
                spellcheck="false"
                prop:value=move || draft.read().headers.clone()
                on:input=move |event| draft.write().headers = event_target_value(&event)
            ></textarea>
        </details>
        <textarea
            aria-label="Body"
            placeholder=move || if is_event.get() { "The event's data" } else { "Body" }
            rows="4"
            spellcheck="false"
            prop:value=move || draft.read().body.clone()
            on:input=move |event| draft.write().set_body(event_target_value(&event))
        ></textarea>
    }
}
