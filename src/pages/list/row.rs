//! One function in the list. The same element is given another function as the list moves.

use std::sync::Arc;

use funcboard_api::{Function, Reason};
use leptos::prelude::*;

use super::{sparkline::Sparkline, table::Table};
use crate::{
    client::address::href,
    components::{Age, Badge, Endpoint, PodSquares, StatusBadge, Tone},
    model::{links::Address, window::Slot},
};

#[component]
pub fn FunctionRow(first: Slot, table: Table) -> impl IntoView {
    let Table { group, slots, is_syncing, shows_namespace, rates } = table;
    // A row that has gone keeps its last values for the moment until it leaves the page.
    let slot = Memo::new(move |last: Option<&Slot>| {
        slots.read().iter().find(|slot| slot.id == first.id).or(last).unwrap_or(&first).clone()
    });
    let key = Memo::new(move |_| slot.read().key.clone());
    let function = Memo::new(move |last: Option<&Arc<Function>>| {
        group.rows.read().functions.get(&key.read()).or(last).cloned().unwrap_or_default()
    });

    let status = move || {
        if is_syncing.get() {
            return view! { <Badge tone=Tone::Neutral>"Checking…"</Badge> }.into_any();
        }
        view! { <StatusBadge status=function.read().status word=function.read().status_word() /> }.into_any()
    };
    let name = move || {
        let address = Address { environment: group.name.get_value(), key: key.get() };
        let function = function.get();
        view! { <Name address function shows_namespace=shows_namespace.get() is_syncing=is_syncing.get() /> }
    };
    // Its own memo, so that a change of pods leaves the copy button and what it says alone.
    let endpoint = Memo::new(move |_| function.with(|function| Some((function.url.clone()?, function.internal))));
    let endpoint =
        move || endpoint.get().map(|(url, is_internal)| view! { <Endpoint url is_internal is_short=true /> });
    view! {
        <tr role="row" aria-rowindex=move || slot.read().position + 2>
            <td role="cell" title=move || function.read().cause.clone()>
                {status}
            </td>
            <td role="cell" class="function">
                {name}
            </td>
            <td role="cell">{endpoint}</td>
            <td role="cell">{move || view! { <PodSquares counts=function.read().pods room=6 /> }}</td>
            <td role="cell">
                <Sparkline function=key rates />
            </td>
            <td role="cell" class="muted">
                <Age at=Signal::derive(move || function.read().deployed_at) />
            </td>
        </tr>
    }
}

/// The second line is the description, unless the function has trouble to tell of.
#[component]
fn Name(address: Address, function: Arc<Function>, shows_namespace: bool, is_syncing: bool) -> impl IntoView {
    let is_faulty = function.status.is_faulty() && !is_syncing;
    let summary = function.summary().map(str::to_owned);
    let cause = (!is_syncing).then(|| function.cause.clone());
    // A function that is stuck has a next step before it has a fault. Every change is unobserved for a moment.
    let needs_attention = function.next_step.is_some() && function.reason != Reason::Unobserved && !is_syncing;
    let (aside, second_line) = if needs_attention { (summary, cause) } else { (None, summary.or(cause)) };
    let chip = |title: &'static str, text: String| {
        view! {
            <span class="chip clip" title=title>
                {text}
            </span>
        }
    };
    view! {
        <div class="name">
            <a class="clip" href=href(&address.page()) title=function.name.clone()>
                {function.name.clone()}
            </a>
            {shows_namespace.then(|| chip("Namespace", function.namespace.clone()))}
            {function.runtime.clone().map(|runtime| chip("Runtime", runtime))}
            {aside.map(|summary| view! { <span class="aside clip muted">{summary}</span> })}
        </div>
        <div class=if is_faulty { "clip fault" } else { "clip muted" } title=second_line.clone()>
            {second_line.clone()}
        </div>
    }
}
