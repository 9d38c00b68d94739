//! One function in the list.

use std::sync::Arc;

use funcboard_api::{Function, FunctionKey};
use leptos::prelude::*;

use super::table::Shared;
use crate::{
    client::browser::href,
    components::{Age, Endpoint, PodSquares, StatusBadge},
    model::{chart, format::figure, links::Address},
};

#[component]
pub fn FunctionRow(key: FunctionKey, position: Signal<usize>, shared: Shared) -> impl IntoView {
    let address = Address { environment: shared.group.name.get_value(), key: key.clone() };
    let own_key = key.clone();
    // A removed row keeps its last value for the moment until it leaves the page.
    let function = Memo::new(move |last: Option<&Arc<Function>>| {
        shared.group.rows.read().functions.get(&own_key).or(last).cloned().unwrap_or_default()
    });
    // Its own memo, so that a change of pods leaves the copy button and its focus alone.
    let endpoint =
        Memo::new(move |_| function.with(|function| function.url.clone().map(|url| (url, function.internal))));

    let status = move || match shared.is_syncing.get() {
        true => view! { <span class="badge neutral">"Checking…"</span> }.into_any(),
        false => {
            view! { <StatusBadge status=function.read().status is_malformed=function.read().malformed /> }.into_any()
        }
    };
    let is_faulty = move || function.read().status.is_faulty() && !shared.is_syncing.get();
    let summary = move || function.read().summary().map(str::to_owned);
    let second_line = move || {
        summary().filter(|_| !is_faulty()).or_else(|| (!shared.is_syncing.get()).then(|| function.read().cause.clone()))
    };
    let namespace = key.namespace().to_owned();
    view! {
        <tr role="row" aria-rowindex=move || position.get() + 2>
            <td role="cell" title=move || function.read().cause.clone()>{status}</td>
            <td role="cell" class="function">
                <div class="name">
                    <a class="clip" href=href(&address.page()) title=key.name().to_owned()>{key.name().to_owned()}</a>
                    {move || shared.shows_namespace.get().then(|| view! { <span class="chip clip" title="Namespace">{namespace.clone()}</span> })}
                    {move || function.read().runtime.clone().map(|runtime| view! { <span class="chip clip" title="Runtime">{runtime}</span> })}
                    {move || summary().filter(|_| is_faulty()).map(|summary| view! { <span class="aside clip muted">{summary}</span> })}
                </div>
                <div class="clip muted" class:fault=is_faulty title=second_line>{second_line}</div>
            </td>
            <td role="cell">{move || endpoint.get().map(|(url, is_internal)| view! { <Endpoint url is_internal is_short=true /> })}</td>
            <td role="cell">{move || view! { <PodSquares counts=function.read().pods room=6 /> }}</td>
            <td role="cell"><Sparkline key shared /></td>
            <td role="cell" class="muted"><Age at=Signal::derive(move || function.read().deployed_at) /></td>
        </tr>
    }
}

#[component]
fn Sparkline(key: FunctionKey, shared: Shared) -> impl IntoView {
    let rates = Memo::new(move |_| match &*shared.sparklines.answer.read() {
        _ if shared.sparklines.error.read().is_some() => Err("no data"),
        Some((_, answer)) if answer.no_data.is_some() => Err("no data"),
        Some((asked, answer)) if asked.contains(&key) => answer.rates.get(&key).cloned().ok_or("no requests"),
        _ => Err("…"),
    });
    move || match rates.get() {
        Err(why) => view! { <span class="muted">{why}</span> }.into_any(),
        Ok(rates) => {
            let (line, area) = chart::sparkline(&rates);
            let peak = rates.iter().flatten().fold(0.0, |a, b| b.max(a));
            view! {
                <span class="sparkline">
                    <svg viewBox="0 0 100 24" preserveAspectRatio="none" role="img" aria-label=format!("Invocations, peaking at {} a second", figure(peak))>
                        <path class="area" d=area />
                        <path class="line" d=line />
                    </svg>
                    {rates.last().copied().flatten().map(|rate| format!("{}/s", figure(rate)))}
                </span>
            }
            .into_any()
        }
    }
}
