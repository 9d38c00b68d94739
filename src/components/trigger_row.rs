//! One trigger, on a function's tab and on the page of all triggers.

use funcboard_api::{Invocation, Reply, Result, Trigger};
use leptos::{prelude::*, task::spawn_local};

use super::Tone;
use crate::{
    client::{clock::day_and_time, http},
    model::links::Address,
};

/// `denied` says why it cannot be fired.
pub fn trigger_row(trigger: Trigger, environment: &str, denied: Signal<Option<String>>, last: AnyView) -> AnyView {
    let Trigger { function, label, title, via, details, is_ready, next_runs, event, .. } = trigger;
    let (tone, state) = match is_ready {
        Some(true) => (Tone::Good, "Ready"),
        Some(false) => (Tone::Bad, "Not ready"),
        None => (Tone::Neutral, "Pending"),
    };
    let runs = (!next_runs.is_empty())
        .then(|| format!("Next: {}", next_runs.into_iter().map(day_and_time).collect::<Vec<_>>().join("; ")));
    let (path, outcome) =
        (Address { environment: environment.to_owned(), key: function }.api("invoke"), RwSignal::new(String::new()));
    let fire = move |event: Invocation| {
        let path = path.clone();
        outcome.set("Sending…".into());
        spawn_local(async move {
            let reply: Result<Reply> = http::post(&path, &event, None).await;
            outcome.try_set(reply.map_or_else(
                |error| error.to_string(),
                |reply| format!("The function answered {} {}.", reply.status, reply.reason),
            ));
        });
    };
    let fire_label = format!("Fire now: {title}");
    view! {
        <li>
            <span class=tone.class("badge")>{state}</span>
            <div class="grow">
                <p><span class="chip">{label}</span> " " <span class="strong">{title}</span></p>
                <p class="muted">{via.into_iter().chain(details).collect::<Vec<_>>().join(" · ")}</p>
                <p class="muted">{runs}</p>
                <p role="status">{outcome}</p>
            </div>
            {event.map(|event| view! {
                <button type="button" class="button" aria-label=fire_label disabled=move || denied.read().is_some() title=denied on:click=move |_| fire(event.clone())>"Fire now"</button>
            })}
            {last}
        </li>
    }
    .into_any()
}
