use funcboard_api::{Invocation, Reply, Trigger};
use leptos::prelude::*;

use super::{Badge, Problem, Tone};
use crate::{
    client::{
        call::{Call, CallState},
        clock::day_and_time,
        http,
    },
    model::links::Address,
};

/// One trigger, on a function's tab and on the page of all triggers. Its children end the row.
#[component]
pub fn TriggerRow(
    trigger: Trigger,
    environment: String,
    /// Why it cannot be fired.
    #[prop(into)]
    denied: Signal<Option<String>>,
    /// Where the answer is kept, if it is to outlive the row.
    #[prop(default = Call::new())]
    firing: Call<Reply>,
    children: Children,
) -> impl IntoView {
    let Trigger { function, label, title, via, details, is_ready, next_runs, event, .. } = trigger;
    let (tone, state) = match is_ready {
        Some(true) => (Tone::Good, "Ready"),
        Some(false) => (Tone::Bad, "Not ready"),
        None => (Tone::Neutral, "Pending"),
    };
    let details = via.into_iter().chain(details).collect::<Vec<_>>().join(" · ");
    let next_runs: Vec<_> = next_runs.into_iter().map(day_and_time).collect();
    let next_runs = (!next_runs.is_empty()).then(|| format!("Next: {}", next_runs.join("; ")));

    let outcome = move || match firing.state() {
        CallState::Waiting => Some("Sending…".to_owned()),
        CallState::Done(reply) => Some(format!("The function answered {} {}.", reply.status, reply.reason)),
        CallState::Idle | CallState::Failed(_) => None,
    };
    let path = Address { environment, key: function }.api("invoke");
    let fire_label = format!("Fire now: {title}");
    let fire_button = |event: Invocation| {
        let fire = move |_| {
            let path = path.clone();
            let event = event.clone();
            firing.send(async move { http::post(&path, &event).await });
        };
        let is_denied = move || denied.read().is_some();
        view! {
            <button type="button" class="button" aria-label=fire_label disabled=is_denied title=denied on:click=fire>
                "Fire now"
            </button>
        }
    };
    view! {
        <li>
            <Badge tone>{state}</Badge>
            <div class="grow">
                <p>
                    <span class="chip">{label}</span>
                    " "
                    <span class="strong">{title}</span>
                </p>
                <p class="muted">{details}</p>
                <p class="muted">{next_runs}</p>
                <p role="status">{outcome}</p>
                {move || firing.error().map(|error| view! { <Problem error /> })}
            </div>
            {event.map(fire_button)}
            {children()}
        </li>
    }
}
