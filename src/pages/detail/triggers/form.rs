//! The form for a new trigger of one type.

use funcboard_api::{Differences, Result};
use leptos::prelude::*;

use crate::{
    client::{address::href, storage::Shelf},
    components::{CopyButton, Field, Notice, Refusal, Refused, Tone, submitting},
    model::trigger_form::{FieldSpec, TriggerType, Typed},
    pages::detail::{
        Subject,
        change::{Changer, Proposal, ReviewButton},
    },
};

#[component]
pub fn TriggerForm(kind: TriggerType) -> impl IntoView {
    let changer = expect_context::<Changer>();
    let typed = Shelf::Tab.signal::<Typed>(expect_context::<Subject>().storage_key(kind.code()));
    let refusal = Refusal::default();
    let token = RwSignal::new(None);
    let on_end = Callback::new(move |outcome: Result<Differences>| {
        if let Ok(done) = outcome {
            typed.set(Typed::new());
            token.set(done.token);
        }
    });
    let submit = submitting(move || match kind.edit(&typed.get_untracked()) {
        Ok(edit) => {
            let proposal = Proposal::new("Add the trigger", edit);
            changer.propose(Proposal { refusal: Some(refusal), on_end: Some(on_end), ..proposal });
        }
        Err(error) => refusal.0.set(Some(error)),
    });
    let field = move |&FieldSpec { key, label, example }| {
        let value = Signal::derive(move || typed.read().get(key).cloned().unwrap_or_default());
        let on_input = move |text| _ = typed.write().insert(key.into(), text);
        view! { <Field label key example refusal value on_input /> }
    };
    let label = if kind == TriggerType::Domain { "Review domain" } else { "Review trigger" };
    view! {
        <form class="stack" on:submit=submit>
            {kind.fields().iter().map(field).collect_view()}
            {(kind == TriggerType::Hook).then(|| view! { <HookDetails token /> })}
            <Refused refusal />
            <div class="actions">
                <ReviewButton label right=kind.right() />
            </div>
        </form>
    }
}

#[component]
fn HookDetails(token: RwSignal<Option<String>>) -> impl IntoView {
    let location = window().location();
    let url = location.origin().unwrap_or_default() + &href(&expect_context::<Subject>().api("hooks/gitlab"));
    let is_loopback =
        location.hostname().is_ok_and(|host| host == "localhost" || host == "[::1]" || host.starts_with("127."));
    let new_token = |text| {
        view! {
            <Copyable label="Secret token" text />
            <p class="strong">"Paste both into GitLab, under Settings, Webhooks. The token is not shown again."</p>
        }
    };
    view! {
        <Show when=move || is_loopback>
            <Notice tone=Tone::Info>
                "This gateway is on your own machine, where GitLab cannot reach it. That needs a team deployment."
            </Notice>
        </Show>
        <Copyable label="Webhook URL" text=url />
        {move || token.get().map(new_token)}
    }
}

#[component]
fn Copyable(label: &'static str, text: String) -> impl IntoView {
    view! {
        <div class="field" role="group" aria-label=label>
            <span>{label}</span>
            <span class="endpoint">
                <code class="grow">{text.clone()}</code>
                <CopyButton label=format!("Copy the {label}") text />
            </span>
        </div>
    }
}
