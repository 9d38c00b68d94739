//! One environment's table. Only the rows in view exist; padding stands in for the others.

use std::time::Duration;

use funcboard_api::{FunctionKey, Range, Session, Sparklines, SyncState};
use leptos::{html, prelude::*};

use super::{Filters, Group, row::FunctionRow};
use crate::{
    client::{
        browser::{Viewport, token_at},
        poll::{Polled, poll},
    },
    model::{
        links::sparklines_api,
        list_query::Sort,
        rows::{in_view, sparkline_block, to_draw_first},
    },
};

/// What every row of a table needs.
#[derive(Clone, Copy)]
pub struct Shared {
    pub group: Group,
    pub shows_namespace: Memo<bool>,
    pub is_syncing: Memo<bool>,
    pub sparklines: Polled<Vec<FunctionKey>, Sparklines>,
}

#[component]
pub fn FunctionTable(group: Group) -> impl IntoView {
    let (filters, viewport) = (expect_context::<Filters>(), expect_context::<Viewport>());
    let range = expect_context::<Session>().default_range.for_sparklines();
    let body = NodeRef::<html::Tbody>::new();
    let count = Memo::new(move |_| group.selection.read().rows.len());

    let (drawn, set_drawn) = signal(0..0);
    let measure = move || {
        let body = body.try_get_untracked()??;
        let row_height = token_at(&body, "--row-height").trim_end_matches("px").parse().ok()?;
        let rows = in_view(
            count.get_untracked(),
            body.get_bounding_client_rect().top(),
            row_height,
            window().inner_height().ok()?.as_f64()?,
        );
        (rows != drawn.get_untracked()).then(|| set_drawn.set(rows))
    };
    Effect::new(move || {
        [viewport.scrolled, viewport.restyled, filters.layout].iter().for_each(Track::track);
        count.track();
        body.track();
        measure();
        // The groups above may not have been redrawn yet.
        request_animation_frame(move || _ = measure());
    });
    let keys_of = move |rows: std::ops::Range<usize>| {
        let selection = group.selection.read();
        rows.filter_map(|index| Some((selection.rows.get(index)?.key().ok()?, index))).collect::<Vec<_>>()
    };
    let painted = Trigger::new();
    let visible = Memo::new(move |last: Option<&Vec<(FunctionKey, usize)>>| {
        painted.track();
        let mut wanted = keys_of(drawn.get());
        let was_drawn = |key| last.is_some_and(|last| last.iter().any(|(each, _)| each == key));
        let is_drawn = |index| wanted.iter().all(|(key, each)| *each != index || was_drawn(key));
        let first = to_draw_first(drawn.get(), count.get(), is_drawn);
        if first != drawn.get() {
            wanted.retain(|(_, index)| first.contains(index));
            // A timer that is set during a frame fires after it has been painted.
            request_animation_frame(move || set_timeout(move || painted.notify(), Duration::ZERO));
        }
        wanted
    });
    let hidden_above = Memo::new(move |_| visible.read().first().map_or(0, |(_, index)| *index));

    let is_syncing = Memo::new(move |_| group.rows.read().environment.state == SyncState::Syncing);
    let wanted = Memo::new(move |_| {
        let mut keys: Vec<_> =
            keys_of(sparkline_block(&drawn.get(), count.get())).into_iter().map(|(key, _)| key).collect();
        keys.sort();
        keys
    });
    let path = move |keys: &Vec<FunctionKey>| {
        (!keys.is_empty() && !is_syncing.get()).then(|| sparklines_api(&group.name.read_value(), keys))
    };
    let sparklines: Polled<_, Sparklines> =
        poll(wanted, path, move || if range == Range::FiveMinutes { 3 } else { 30 });
    let shared = Shared {
        group,
        is_syncing,
        sparklines,
        shows_namespace: Memo::new(move |_| group.rows.read().has_several_namespaces()),
    };

    let why_no_sparklines = move || {
        let no_data = sparklines.answer.read().as_ref().and_then(|(_, answer)| answer.no_data.clone());
        let no_data = sparklines.error.get().map(Into::into).or(no_data)?;
        Some(
            view! { <p class="footnote">{format!("No invocation figures. {} {}", no_data.message, no_data.next_step)}</p> },
        )
    };
    let padding = |rows: usize| format!("calc({rows} * var(--row-height))");
    view! {
        <table class="functions" role="table" aria-label=format!("Functions in {}", group.name.read_value()) aria-rowcount=move || count.get() + 1>
            <thead role="rowgroup">
                <tr role="row" aria-rowindex="1">
                    <SortingHeader label="Status" sort=Sort::Status />
                    <SortingHeader label="Function" sort=Sort::Name />
                    <th role="columnheader">"Endpoint"</th>
                    <SortingHeader label="Pods" sort=Sort::Pods />
                    <th role="columnheader">"Invocations, " {range.label()}</th>
                    <SortingHeader label="Deployed" sort=Sort::Deployed />
                </tr>
            </thead>
            <tbody role="rowgroup" node_ref=body style:height=move || padding(count.get()) style:padding-top=move || padding(hidden_above.get())>
                <For each=move || visible.get() key=|(key, _)| key.clone() let((key, _))>
                    <FunctionRow position=position_of(visible, &key) key shared />
                </For>
            </tbody>
        </table>
        {why_no_sparklines}
    }
}

fn position_of(visible: Memo<Vec<(FunctionKey, usize)>>, key: &FunctionKey) -> Signal<usize> {
    let key = key.clone();
    Signal::derive(move || visible.read().iter().find(|(each, _)| *each == key).map_or(0, |(_, index)| *index))
}

#[component]
fn SortingHeader(label: &'static str, sort: Sort) -> impl IntoView {
    let filters = expect_context::<Filters>();
    let order = move || {
        filters
            .query
            .with(|query| (query.sort == sort).then_some(if query.descending { "descending" } else { "ascending" }))
    };
    view! {
        <th role="columnheader" aria-sort=order>
            <button type="button" on:click=move |_| filters.change(|query| query.sorted_by(sort))>{label}</button>
        </th>
    }
}
