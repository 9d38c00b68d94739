//! One environment's table. Only the rows in view exist; padding stands in for the others.

use std::{ops::Range, sync::Arc, time::Duration};

use funcboard_api::{FunctionKey, NoData, SyncState};
use leptos::{html, prelude::*};

use super::{
    Filters, Group,
    row::{FunctionRow, TableState},
    sparkline::Rates,
};
use crate::{
    client::viewport::{Viewport, design_token},
    model::{
        list_query::Sort,
        list_row::ListRow,
        usage::Figure,
        window::{Heights, Positions, Slot, fill_slots, height_of, positions, sparkline_block},
    },
    reactive::{Each, Lasting, effect},
};

/// The rows out of view wait this long, so that the browser can first show those in view.
const TIME_TO_PAINT: Duration = Duration::from_millis(40);

#[component]
pub fn FunctionTable(group: Group) -> impl IntoView {
    let body = NodeRef::<html::Tbody>::new();
    let count = Memo::new(move |_| group.selection.read().rows.len());
    let tall = Memo::new(move |_| group.selection.read().tall.clone());
    let positions = follow_positions(body, count, tall);
    let rows = follow_rows(group, follow_slots(group, positions));
    let is_syncing = Memo::new(move |_| group.rows.read().environment.state == SyncState::Syncing);

    let Filters { query, range, .. } = expect_context();
    let chosen_range = Lasting(Memo::new(move |_| query.read().range));
    let with_sparklines = Memo::new(move |_| {
        let block = if is_syncing.get() {
            0..0
        } else {
            sparkline_block(&positions.read().drawn, count.get())
        };
        let mut keys: Vec<_> = keys_at(group, block).into_iter().map(|(key, _)| key).collect();
        keys.sort_unstable();
        keys
    });
    let rates = Rates::poll(group.name.get_value(), range, with_sparklines);
    let gaps = Memo::new(move |_| {
        let rows = group.rows.read();
        let mut gaps: Vec<NoData> =
            rows.usage.iter().flat_map(|usage| usage.gaps()).cloned().collect();
        if gaps.is_empty() {
            gaps.extend(rates.gap());
        }
        gaps
    });
    let footnote = |NoData { message, next_step, .. }| {
        view! { <p class="footnote">{format!("Some figures are not shown. {message} {next_step}")}</p> }
    };

    let table = TableState { environment: group.name, rows, chosen_range, rates };
    let hidden_above = Memo::new(move |_| rows.read().first().map_or(0, |row| row.position));
    view! {
        <table
            class="functions"
            role="table"
            aria-label=format!("Functions in {}", group.name.read_value())
            aria-rowcount=move || count.get() + 1
        >
            <thead role="rowgroup">
                <tr role="row" aria-rowindex="1">
                    <SortingHeader label="Status" sort=Sort::Status />
                    <SortingHeader label="Function" sort=Sort::Name />
                    <th role="columnheader">"URL"</th>
                    <SortingHeader label="Pods" sort=Sort::Pods />
                    <SortingHeader label="Requests" sort=Sort::Figure(Figure::Requests) />
                    <SortingHeader label="5xx" sort=Sort::Figure(Figure::ErrorShare) />
                    <SortingHeader label="p95" sort=Sort::Figure(Figure::P95) />
                    <SortingHeader label="Pod-hours" sort=Sort::Figure(Figure::PodHours) />
                    <SortingHeader label="Deployed" sort=Sort::Deployed />
                    <SortingHeader label="Author" sort=Sort::Author />
                    <SortingHeader label="Commit" sort=Sort::Commit />
                </tr>
            </thead>
            <tbody
                role="rowgroup"
                node_ref=body
                style:height=move || height_of(count.get(), &tall.read())
                style:padding-top=move || height_of(hidden_above.get(), &tall.read())
            >
                <Each of=move || rows.get() key=|row| row.id let(first)>
                    <FunctionRow first table />
                </Each>
            </tbody>
        </table>
        {move || gaps.get().into_iter().map(footnote).collect_view()}
    }
}

fn keys_at(group: Group, positions: Range<usize>) -> Vec<(FunctionKey, usize)> {
    let selection = group.selection.read();
    positions
        .filter_map(|position| Some((selection.rows.get(position)?.key().ok()?, position)))
        .collect()
}

/// Measures which rows are in the window whenever that may have changed.
fn follow_positions(
    body: NodeRef<html::Tbody>,
    count: Memo<usize>,
    tall: Memo<Vec<usize>>,
) -> ReadSignal<Positions> {
    let layout = expect_context::<Filters>().layout;
    let viewport = expect_context::<Viewport>();
    let (current, set_current) = signal(Positions::default());
    let measure = move || {
        let body = body.try_get_untracked()??;
        let pixels = |token| design_token(&body, token).trim_end_matches("px").parse().ok();
        let tall = tall.try_read_untracked()?;
        let heights = Heights {
            row: pixels("--row-height")?,
            second_line: pixels("--second-line")?,
            tall: &tall,
        };
        let window_height = window().inner_height().ok()?.as_f64()?;
        Some(positions(
            count.get_untracked(),
            body.get_bounding_client_rect().top(),
            heights,
            window_height,
        ))
    };
    let update = move || {
        if let Some(measured) = measure()
            && measured != current.get_untracked()
        {
            set_current.set(measured);
        }
    };
    effect(move || {
        viewport.scrolled.track();
        viewport.restyled.track();
        layout.track();
        count.track();
        tall.track();
        body.track();
        update();
        // The groups above may not have been redrawn yet.
        request_animation_frame(update);
    });
    current
}

/// The rows to draw, each with the element that it goes in.
fn follow_slots(group: Group, positions: ReadSignal<Positions>) -> Memo<Vec<Slot>> {
    let painted = Trigger::new();
    Memo::new(move |last: Option<&Vec<Slot>>| {
        painted.track();
        let Positions { visible, drawn } = positions.get();
        let wanted = keys_at(group, drawn);
        let wanted_count = wanted.len();
        let slots = fill_slots(last.map_or(&[], Vec::as_slice), wanted, &visible);
        if slots.len() < wanted_count || slots.iter().any(|slot| slot.is_deferred) {
            request_animation_frame(move || set_timeout(move || painted.notify(), TIME_TO_PAINT));
        }
        slots
    })
}

/// What the drawn rows show. It is a signal and not a memo, so that a change to a function that is
/// out of view wakes none of them.
fn follow_rows(group: Group, slots: Memo<Vec<Slot>>) -> Lasting<RwSignal<Vec<Arc<ListRow>>>> {
    let drawn = RwSignal::new(Vec::new());
    effect(move || {
        let slots = slots.get();
        let selection = group.selection.read();
        let all = group.rows.read();
        let rows: Vec<_> = slots
            .iter()
            .filter_map(|slot| ListRow::new(slot, &all, &selection.tall))
            .map(Arc::new)
            .collect();
        if rows != *drawn.read_untracked() {
            drawn.set(rows);
        }
    });
    Lasting(drawn)
}

#[component]
fn SortingHeader(label: &'static str, sort: Sort) -> impl IntoView {
    let filters = expect_context::<Filters>();
    let order = move || {
        let query = filters.query.read();
        if query.sort != sort {
            return None;
        }
        Some(if query.descending { "descending" } else { "ascending" })
    };
    view! {
        <th role="columnheader" aria-sort=order class:figure=matches!(sort, Sort::Figure(_))>
            <button type="button" on:click=move |_| filters.change(|query| query.sorted_by(sort))>
                {label}
            </button>
        </th>
    }
}
