use funcboard_api::{ClientMessage, Environment, Error, SyncState};
use leptos::prelude::*;

use super::Tone;
use crate::{
    client::{
        browser::href,
        clock::{time_of_day, use_clock},
        stream::Stream,
    },
    model::links::setup_page,
};

#[component]
pub fn Notice(tone: Tone, children: Children) -> impl IntoView {
    view! { <div class=tone.class("notice") role=if tone == Tone::Bad { "alert" } else { "status" }>{children()}</div> }
}

/// The one way to show an error: its cause, then its next step.
#[component]
pub fn Problem(error: Error, #[prop(default = Tone::Bad)] tone: Tone) -> impl IntoView {
    view! {
        <Notice tone>
            <p class="strong">{error.message}</p>
            <p class="muted">{error.next_step}</p>
        </Notice>
    }
}

/// Why an environment is not live, if it is not.
#[component]
pub fn EnvironmentProblem(#[prop(into)] environment: Signal<Environment>) -> impl IntoView {
    let (stream, clock) = (expect_context::<Stream>(), use_clock());
    // The time of the next try changes often, and must not redraw the button under the user's focus.
    let trouble = Memo::new(move |_| environment.with(|it| Some((it.state, it.problem.clone()?, it.stale_since))));
    let next_try = move || match environment.read().retry_at.map(|at| at - clock.get()) {
        Some(seconds @ 1..) => format!("Retrying in {seconds} s."),
        _ => "Retrying…".into(),
    };
    let retry = move |_| stream.send(&ClientMessage::Retry { environment: environment.read_untracked().name.clone() });
    move || {
        let (state, problem, stale_since) = trouble.get()?;
        let tone = match state {
            SyncState::Forbidden => Tone::Bad,
            SyncState::NoKnative => Tone::Info,
            _ => Tone::Warning,
        };
        Some(view! {
            <Notice tone>
                <p class="strong">{stale_since.map(|since| format!("Stale since {}. ", time_of_day(since)))} {problem.message}</p>
                <p class="muted">
                    {problem.next_step} " " <span aria-live="off">{next_try}</span> " "
                    <button type="button" class="link" on:click=retry>"Retry now"</button>
                    " · "
                    <a href=href(&setup_page(&environment.read_untracked().name))>{if state == SyncState::NoKnative { "Install Knative" } else { "Check the environment" }}</a>
                </p>
            </Notice>
        })
    }
}
