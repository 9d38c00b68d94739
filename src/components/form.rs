//! Fields that show the part of a refusal that is about them.

use funcboard_api::Error;
use leptos::prelude::*;

use super::{Notice, Tone};

/// Why the form around a field was last refused.
#[derive(Clone, Copy, Default)]
pub struct Refusal(pub RwSignal<Option<Error>>);

impl Refusal {
    pub fn about(self, field: &str) -> Option<String> {
        let error = self.0.read();
        let messages: Vec<_> =
            error.as_ref()?.fields.iter().filter(|it| it.field == field).map(|it| it.message.as_str()).collect();
        (!messages.is_empty()).then(|| messages.join(" "))
    }
}

/// `key` is what a refusal calls the field, if not its label.
#[component]
pub fn Field(
    label: &'static str,
    #[prop(optional)] key: Option<&'static str>,
    #[prop(optional)] example: &'static str,
    #[prop(optional)] is_secret: bool,
    refusal: Refusal,
    #[prop(into)] value: Signal<String>,
    #[prop(into)] on_input: Callback<(String,)>,
) -> impl IntoView {
    let problem = Memo::new(move |_| refusal.about(key.unwrap_or(label)));
    // An input would lose the line breaks of a key or a description.
    let is_long = is_secret || value.read_untracked().contains('\n');
    let invalid = move || problem.read().is_some().then_some("true");
    let on_input = move |event| on_input.run((event_target_value(&event),));
    view! {
        <label class="field">
            <span>{label}</span>
            {match is_long {
                true => view! { <textarea rows="2" class:masked=is_secret aria-label=label autocomplete="off" spellcheck="false" aria-invalid=invalid prop:value=value on:input=on_input></textarea> }.into_any(),
                false => view! { <input aria-label=label placeholder=example autocomplete="off" spellcheck="false" aria-invalid=invalid prop:value=value on:input=on_input /> }.into_any(),
            }}
            <span class="fault" aria-live="polite">{problem}</span>
        </label>
    }
    .into_any()
}

/// The whole refusal, with every field that it names.
#[component]
pub fn Refused(refusal: Refusal) -> impl IntoView {
    move || {
        let Error { message, next_step, fields, .. } = refusal.0.get()?;
        let fields: Vec<_> = fields
            .into_iter()
            .filter(|it| it.message != message)
            .map(|it| view! { <li><code>{it.field}</code> ": " {it.message}</li> })
            .collect();
        Some(view! { <Notice tone=Tone::Bad><p class="strong">{message}</p><ul>{fields}</ul><p class="muted">{next_step}</p></Notice> }.into_any())
    }
}

/// A plain text area with line numbers. Tab leaves it, as everywhere else.
#[component]
pub fn Editor(
    label: &'static str,
    #[prop(into)] value: Signal<String>,
    #[prop(into)] on_input: Callback<(String,)>,
) -> impl IntoView {
    let lines = Memo::new(move |_| value.read().matches('\n').count().clamp(11, 5_000) + 1);
    view! {
        <div class="editor">
            <pre aria-hidden="true">{move || (1..=lines.get()).map(|number| format!("{number}\n")).collect::<String>()}</pre>
            <textarea
                aria-label=label
                wrap="off"
                spellcheck="false"
                autocapitalize="off"
                rows=move || lines.get() + 1
                prop:value=value
                on:input=move |event| on_input.run((event_target_value(&event),))
            ></textarea>
        </div>
    }
    .into_any()
}

/// `options` are values and their labels.
#[component]
pub fn Select(
    #[prop(into)] label: String,
    #[prop(into)] options: Signal<Vec<(String, String)>>,
    #[prop(into)] value: Signal<String>,
    #[prop(into)] on_choose: Callback<(String,)>,
) -> impl IntoView {
    // Redrawing the options would close an open list.
    let options = Memo::new(move |_| options.get());
    let option = move |(own, text): (String, String)| view! { <option value=own.clone() prop:selected=move || *value.read() == own>{text}</option> };
    view! {
        <select aria-label=label on:change=move |event| on_choose.run((event_target_value(&event),))>
            {move || options.get().into_iter().map(option).collect_view()}
        </select>
    }
    .into_any()
}

#[component]
pub fn Check(
    label: &'static str,
    #[prop(into)] value: Signal<bool>,
    #[prop(into)] on_change: Callback<(bool,)>,
) -> impl IntoView {
    view! {
        <label class="check">
            <input type="checkbox" prop:checked=value on:change=move |event| on_change.run((event_target_checked(&event),)) />
            {label}
        </label>
    }
    .into_any()
}
