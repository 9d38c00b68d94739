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
/// More than these get small squares and a line of their own, so that the charts stay within reach.
const LARGE_PODS: usize = 30;
/// Further revisions wait behind a button, unless they get traffic or have a failing pod.
const FIRST_ROWS: usize = 6;

/// Those that have something to show, newest first, each with whether it is shown unasked.
fn rows(revisions: &[Revision]) -> Vec<(String, bool)> {
    let is_of_interest = |(index, it): &(usize, &Revision)| {
        *index == 0 || it.percent > 0 || !it.tags.is_empty() || it.counts.total() > 0
    };
    let of_interest = revisions.iter().enumerate().filter(is_of_interest).map(|(_, revision)| revision);
    let is_first = |row, it: &Revision| row < FIRST_ROWS || it.percent > 0 || it.counts.failing > 0;
    of_interest.enumerate().map(|(row, it)| (it.name.clone(), is_first(row, it))).collect()
}

#[component]
pub fn DeployBoard() -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    let (rows, (shows_all, set_shows_all)) = (Memo::new(move |_| rows(&detail.read().revisions)), signal(false));
    let names = move || {
        rows.get()
            .into_iter()
            .filter(move |(_, is_first)| *is_first || shows_all.get())
            .map(|(name, _)| name)
            .collect::<Vec<_>>()
    };
    let further = Memo::new(move |_| rows.read().iter().filter(|(_, is_first)| !is_first).count());
    let offer = move || {
        format!("{} {}", if shows_all.get() { "Hide" } else { "Show" }, counted(further.get(), "further revision"))
    };
    let summary = move || match detail.read().function.pods {
        pods if pods.total() == 0 => "none running".to_owned(),
        pods => format!("{} of {} ready", pods.ready, pods.total()),
    };
    let footnote = move || match (rows.read().len(), detail.read().revisions.len()) {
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
            <ul><For each=names key=String::clone let(name)><RevisionRow name /></For></ul>
            <Show when=move || further.get() != 0>
                <p class="footnote">
                    <button type="button" class="link" on:click=move |_| set_shows_all.update(|it| *it = !*it)>{offer}</button>
                </p>
            </Show>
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
    let is_crowded = Memo::new(move |_| revision.read().pods.len() > LARGE_PODS);
    let if_crowded = move |value: &'static str| move || is_crowded.get().then_some(value);
    let pods = move || revision.get().pods.into_iter().enumerate();
    let squares = move || {
        match has_pods.get() {
        true => view! {
            <span class="pods" style=("--pod", if_crowded("12px")) style:gap=if_crowded("2px") style:grid-area=if_crowded("auto / 1 / auto / -1") style:order=if_crowded("1")>
                <For each=pods key=|(_, pod)| (pod.name.clone(), pod.state as u8, pod.restarts, pod.reason.clone()) let((index, pod))><PodSquare index pod /></For>
            </span>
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
