//! The function's triggers, each with the way to remove it.

use funcboard_api::{Edit, HOOK_KIND, Right, Trigger, Triggers};
use leptos::prelude::*;

use crate::{
    components::{Loaded, Problem, Tone, TriggerRow},
    pages::detail::{Subject, change::Action, invoke::TestState},
    reactive::Each,
};

/// With `only`, those of that kind.
#[component]
pub fn TriggerList(#[prop(optional)] only: Option<&'static str>) -> impl IntoView {
    let polled = expect_context::<Subject>().triggers;
    let is_listed = move |trigger: &Trigger| only.is_none_or(|kind| trigger.kind == kind);
    let remarks = move |Triggers { triggers, problems, .. }| {
        let problems = problems.into_iter().filter(|_| only.is_none());
        view! {
            {(!triggers.iter().any(is_listed)).then(|| view! { <p class="muted">"None yet."</p> })}
            {problems.map(|error| view! { <Problem error tone=Tone::Neutral /> }).collect_view()}
        }
    };
    // Keyed apart from the rest, so that a change to one trigger leaves what another has answered on the page.
    let listed = move || polled.answer.get().unwrap_or_default().triggers.into_iter().filter(is_listed);
    let looks = |trigger: &Trigger| {
        let Trigger { name, label, title, is_ready, details, next_runs, .. } = trigger.clone();
        (name, label, title, is_ready, details, next_runs)
    };
    view! {
        <Loaded polled what="triggers" children=remarks />
        <ul class="rows flush">
            <Each of=listed key=looks let(trigger)>
                <Row trigger />
            </Each>
        </ul>
    }
}

#[component]
fn Row(trigger: Trigger) -> impl IntoView {
    let subject = expect_context::<Subject>();
    let Trigger { kind, name, title, is_from_file, is_removable, .. } = trigger.clone();
    let edit = if kind == HOOK_KIND { Edit::Hook(false) } else { Edit::RemoveTrigger { kind, name } };
    let environment = subject.address.get_value().environment;
    let firing = expect_context::<TestState>().firing(&trigger);
    view! {
        <TriggerRow trigger environment denied=subject.denied(Right::Invoke) firing>
            {is_from_file.then(|| view! { <span class="chip">"from the repository"</span> })}
            {is_removable.then(|| view! { <Action title="Remove" of=title edit class="link" /> })}
        </TriggerRow>
    }
}
