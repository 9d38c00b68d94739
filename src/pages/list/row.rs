//! One function in the list. The same element is given another function as the list moves, so it
//! is built once, and only the texts that differ are written.

use std::sync::Arc;

use funcboard_api::{FunctionKey, Range, Status, short_commit};
use leptos::prelude::*;

use super::sparkline::{Rates, Sparkline};
use crate::{
    client::address::href,
    components::{Age, Badge, EndpointIcons, PodSquares, RolloutBadge, StatusBadge, Tone},
    model::{
        links::Address,
        list_row::{ListRow, SecondLine},
        usage::{DASH, Shown},
    },
    reactive::{Fields, Lasting},
};

/// What every row of a table needs.
#[derive(Clone, Copy)]
pub struct TableState {
    pub environment: StoredValue<String>,
    pub rows: Lasting<RwSignal<Vec<Arc<ListRow>>>>,
    /// The range in the address, which a link to a function's page carries on.
    pub chosen_range: Lasting<Memo<Option<Range>>>,
    pub rates: Rates,
}

type RowFields = Fields<Arc<ListRow>>;

#[component]
pub fn FunctionRow(first: Arc<ListRow>, table: TableState) -> impl IntoView {
    let id = first.id;
    let mut fields = Fields::new(first);
    // The header is the first row, and the index counts from 1.
    let row_index = fields.add(|row| (row.position + 2).to_string());
    let is_tall = fields.add(|row| row.is_tall);
    let key = fields.add(|row| row.key.clone());
    let status = fields.add(|row| row.status());
    let cause = fields.add(|row| row.function.cause.clone());
    let is_internal = fields.add(|row| row.function.internal);
    let name = name(&mut fields, key, is_internal, table);
    let second_line = fields.add(|row| row.second_line());
    let url = fields.add(|row| row.function.url.clone());
    let pods = fields.add(|row| row.function.pods);
    let requests = fields.add(|row| row.requests.clone());
    let error_share = fields.add(|row| row.error_share.clone());
    let has_errors = fields.add(|row| row.has_errors);
    let p95 = fields.add(|row| row.p95.clone());
    let pod_hours = fields.add(|row| row.pod_hours.clone());
    let deployed_at = fields.add(|row| row.function.deployed_at);
    let author = fields.add(|row| row.function.author.clone());
    let commit = fields.add(|row| row.function.commit.clone());
    fields.follow(move || table.rows.read().iter().find(|row| row.id == id).cloned());

    view! {
        <tr role="row" aria-rowindex=row_index class:tall=is_tall>
            <td role="cell" class="status" title=cause>
                {move || status_badge(status.get())}
            </td>
            <td role="cell" class="function">
                {name}
                {move || second_line.get().map(|line| view! { <Cause line /> })}
            </td>
            <td role="cell" class="url">
                <EndpointIcons url is_internal />
            </td>
            <td role="cell" class="pod-count">
                {move || view! { <PodSquares counts=pods.get() room=4 /> }}
            </td>
            <FigureCell class="requests" figure=requests>
                <Sparkline function=key rates=table.rates />
            </FigureCell>
            <FigureCell class="error-share" figure=error_share is_failure=has_errors />
            <FigureCell class="p95" figure=p95 />
            <FigureCell class="pod-hours" figure=pod_hours />
            <td role="cell" class="deployed muted">
                <Age at=deployed_at />
            </td>
            <td
                role="cell"
                class="author muted clip"
                title=move || author.get().unwrap_or("No author is recorded.".into())
            >
                {move || author.get().unwrap_or(DASH.into())}
            </td>
            <td
                role="cell"
                class="commit muted mono"
                title=move || commit.get().unwrap_or("No commit is recorded.".into())
            >
                {move || commit.read().as_deref().map_or(DASH, short_commit).to_owned()}
            </td>
        </tr>
    }
}

fn status_badge(status: Option<(Status, &'static str)>) -> AnyView {
    match status {
        Some((status, word)) => view! { <StatusBadge status word /> }.into_any(),
        None => view! { <Badge tone=Tone::Neutral>"Checking…"</Badge> }.into_any(),
    }
}

/// The link to the function's page, with its chips and its description.
fn name(
    fields: &mut RowFields,
    key: ReadSignal<FunctionKey>,
    is_internal: ReadSignal<bool>,
    table: TableState,
) -> AnyView {
    let name = fields.add(|row| row.function.name.clone());
    let has_namespace = fields.add(|row| row.namespace().is_some());
    let namespace = fields.add(|row| row.namespace().unwrap_or_default().to_owned());
    let runtime = fields.add(|row| row.function.runtime.clone());
    let aside = fields.add(|row| row.aside().unwrap_or_default().to_owned());
    let page = move || {
        let address = Address { environment: table.environment.get_value(), key: key.get() };
        match table.chosen_range.get() {
            Some(range) => href(&address.charts(range.into(), false)),
            None => href(&address.page()),
        }
    };
    let chip = |title: &'static str, text: String| {
        view! {
            <span class="chip clip" title=title>
                {text}
            </span>
        }
    };
    let internal_chip = move || {
        if !is_internal.get() {
            return None;
        }
        Some(chip("It is reachable only from inside the cluster.", "internal".into()))
    };
    view! {
        <div class="name">
            <a class="clip" href=page title=name>
                {name}
            </a>
            <span class="chip clip" title="Namespace" hidden=move || !has_namespace.get()>
                {namespace}
            </span>
            {move || runtime.get().map(|runtime| chip("Runtime", runtime))}
            {internal_chip}
            <span class="aside clip muted" title=aside>
                {aside}
            </span>
        </div>
    }
    .into_any()
}

#[component]
fn Cause(line: SecondLine) -> impl IntoView {
    let class = if line.is_fault { "cause clip fault" } else { "cause clip muted" };
    view! {
        <div class=class title=line.cause.clone()>
            {line.rollout.map(|mark| view! { <RolloutBadge mark /> })}
            {line.cause.clone()}
        </div>
    }
}

#[component]
fn FigureCell(
    class: &'static str,
    figure: ReadSignal<Shown>,
    #[prop(optional, into)] is_failure: Signal<bool>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    view! {
        <td role="cell" class=format!("figure {class}") title=move || figure.read().remark.clone()>
            {children.map(|children| children())}
            <span class:failures=is_failure>{move || figure.read().text.clone()}</span>
        </td>
    }
}
