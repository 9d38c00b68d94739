//! The deploy board: a square for each pod, in a row for each revision.

use funcboard_api::{Pod, PodState, Revision};
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::clock::use_clock,
    components::{Age, PodSquares, Problem, Tone},
    model::format::{ago, counted},
};

/// Beyond these, only failing pods take the keyboard's focus, so that hundreds of pods are not hundreds of stops.
const FOCUSABLE_PODS: usize = 10;

#[component]
pub fn DeployBoard() -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    let names = Memo::new(move |_| {
        let is_of_interest = |(index, it): &(usize, &Revision)| {
            *index == 0 || it.percent > 0 || !it.tags.is_empty() || it.counts.total() > 0
        };
        detail
            .read()
            .revisions
            .iter()
            .enumerate()
            .filter(is_of_interest)
            .map(|(_, revision)| revision.name.clone())
            .collect::<Vec<_>>()
    });
    let summary = move || match detail.read().function.pods {
        pods if pods.total() == 0 => "none running".to_owned(),
        pods => format!("{} of {} ready", pods.ready, pods.total()),
    };
    let footnote = move || match (names.read().len(), detail.read().revisions.len()) {
        (_, 0) => Some("No revision to show yet.".to_owned()),
        (shown, all) => (shown < all)
            .then(|| format!("And {} with no traffic and no pods.", counted(all - shown, "older revision"))),
    };
    let legend =
        PodState::ALL.map(|state| view! { <li><span class=format!("pod {}", state.word())></span>{state.word()}</li> });
    let problem = Memo::new(move |_| detail.read().pods_problem.clone());
    view! {
        <section id="board" class="card board" aria-label="Pods" tabindex="-1">
            <header>
                <h2>"Pods"</h2>
                <span class="muted">{summary}</span>
                <ul class="legend" aria-hidden="true">{legend}</ul>
            </header>
            {move || problem.get().map(|mut error| {
                error.message = format!("Pods cannot be read, so these are Knative's counts: {}", error.message);
                view! { <Problem error tone=Tone::Neutral /> }
            })}
            <ul><For each=move || names.get() key=String::clone let(name)><RevisionRow name /></For></ul>
            {move || footnote().map(|text| view! { <p class="footnote">{text}</p> })}
        </section>
    }
}

#[component]
fn RevisionRow(name: String) -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    let own_name = name.clone();
    let revision =
        Memo::new(move |_| detail.read().revisions.iter().find(|it| it.name == own_name).cloned().unwrap_or_default());
    let has_pods = Memo::new(move |_| !revision.read().pods.is_empty());
    let pods = move || revision.get().pods.into_iter().enumerate();
    let squares = move || {
        match has_pods.get() {
        true => view! {
            <span class="pods"><For each=pods key=|(_, pod)| (pod.name.clone(), pod.state as u8, pod.restarts, pod.reason.clone()) let((index, pod))><PodSquare index pod /></For></span>
        }
        .into_any(),
        false => view! { <PodSquares counts=revision.read().counts room=40 /> }.into_any(),
    }
    };
    let remarks = move || {
        revision.with(|it| {
            it.fault
                .iter()
                .cloned()
                .chain(it.tags.iter().map(|tag| format!("tag {tag}")))
                .map(|text| text + " · ")
                .collect::<String>()
        })
    };
    view! {
        <li>
            <span class="mono clip" title=name.clone()>{name.clone()}</span>
            <span class="strong" title="Share of traffic">{move || format!("{}%", revision.read().percent)}</span>
            {squares}
            <span class="muted">{remarks}<Age at=Signal::derive(move || revision.read().created_at) /></span>
        </li>
    }
}

#[component]
fn PodSquare(index: usize, pod: Pod) -> impl IntoView {
    let clock = use_clock();
    let Pod { name, state, reason, restarts, created_at, .. } = pod;
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let restarts = if restarts > 0 { format!(", {}", counted(restarts as usize, "restart")) } else { String::new() };
    let label = format!("Pod {name}: {}{reason}{restarts}", state.word());
    let tooltip = label.clone();
    view! {
        <span
            class=format!("pod {}", state.word())
            role="img"
            aria-label=label
            title=move || created_at.map_or(tooltip.clone(), |at| format!("{tooltip}, created {}", ago(at, clock.get())))
            tabindex=(index < FOCUSABLE_PODS || state == PodState::Failing).then_some("0")
        ></span>
    }
}
