//! The function's logs, live.

mod feed;

use std::{collections::BTreeSet, sync::Arc};

use feed::Feed;
use funcboard_api::{LogLine, LogSelection, Revision, short_pod};
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::{
        address::{href, use_query},
        clock::{day_and_time, time_of_day},
        export::download,
        storage::Shelf,
    },
    components::{Card, Check, Problem, Select, Tone},
    model::{
        choices,
        log_buffer::{following, plain},
        tab::Tab,
    },
    reactive::{Each, Show},
};

/// Only the last of the lines that are held are drawn, which is what keeps a flood from slowing the page.
const DRAWN_LINES: usize = 300;

#[component]
pub fn Logs() -> impl IntoView {
    let subject = expect_context::<Subject>();
    let query = use_query();
    let selection =
        RwSignal::new(LogSelection { revision: query.read_untracked().get("revision"), ..Default::default() });
    let since = Memo::new(move |_| query.read().get_str("since").and_then(|time| time.parse().ok()).unwrap_or(0));
    let feed = Feed::follow(subject, selection);
    let search = RwSignal::new(String::new());
    let is_unwrapped = Shelf::Tab.signal::<bool>("unwrapped-logs".into());
    let wraps = Signal::derive(move || !is_unwrapped.get());
    let room = RwSignal::new(DRAWN_LINES);

    let matching = Signal::derive(move || feed.matching(&search.read(), since.get()));
    // How many lines match, and those of them that are drawn.
    let shown = Memo::new(move |_| {
        let mut lines = matching.get();
        (lines.len(), lines.split_off(lines.len().saturating_sub(room.get())))
    });
    let is_all_shown = move || shown.with(|(count, lines)| *count == lines.len());
    let show_earlier = move |_| {
        feed.pause();
        *room.write() += DRAWN_LINES;
    };
    let status =
        move || format!("{} {}", following(feed.pods.get(), selection.read().previous), feed.summary(shown.read().0));
    let save = move |_| {
        let text: String = matching.get_untracked().iter().map(|(_, line)| saved_line(line)).collect();
        download(&format!("{}.log", subject.name()), text.as_bytes());
    };
    let tools = move || {
        view! {
            <Sources selection />
            <input type="search" class="grow" aria-label="Search the logs" placeholder="Search" bind:value=search />
            <Check
                label="Previous run"
                value=Signal::derive(move || selection.read().previous)
                on_change=move |is_on| selection.write().previous = is_on
            />
            <Check label="Wrap" value=wraps on_change=move |is_on: bool| is_unwrapped.set(!is_on) />
            <button
                type="button"
                class="button"
                on:click=move |_| if feed.is_paused() { feed.resume() } else { feed.pause() }
            >
                {move || if feed.is_paused() { "Resume" } else { "Pause" }}
            </button>
            <button type="button" class="button" on:click=save>
                "Download"
            </button>
        }
    };
    view! {
        <Card title="Logs" class="logs" tools is_flush=true>
            {move || feed.problem.get().map(|error| view! { <Problem error tone=Tone::Warning /> })}
            <div class="log" class:wraps=wraps tabindex="0" role="log" aria-label="Log lines" aria-live="off">
                <div>
                    <button type="button" class="link" hidden=is_all_shown on:click=show_earlier>
                        "Show earlier lines"
                    </button>
                    <Each of=move || shown.get().1 key=|(number, _)| *number let((_, line))>
                        <Line line />
                    </Each>
                </div>
            </div>
            <p class="footnote">
                {status}
                <Show when=move || {
                    since.get() != 0
                }>
                    " Since " {move || time_of_day(since.get())} ". "
                    <a href=href(&subject.address.read_value().tab(Tab::Logs))>"Show all"</a>
                </Show>
            </p>
        </Card>
    }
}

/// The choice of revision and container.
#[component]
fn Sources(selection: RwSignal<LogSelection>) -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    let revision = Signal::derive(move || selection.get().revision.unwrap_or_default());
    let revisions = Signal::derive(move || {
        let may_log =
            |revision: &&Revision| revision.percent > 0 || !revision.tags.is_empty() || !revision.pods.is_empty();
        let detail = detail.read();
        let names = detail.revisions.iter().filter(may_log).map(|revision| revision.name.clone());
        choices::or_none("All revisions", choices::keeping(names, &revision.read()))
    });
    let container = Signal::derive(move || selection.get().container.unwrap_or_default());
    let containers = Signal::derive(move || {
        let detail = detail.read();
        let pods = detail.revisions.iter().flat_map(|revision| &revision.pods);
        let mut sidecars = BTreeSet::new();
        sidecars.extend(pods.flat_map(|pod| pod.containers.iter().skip(1).cloned()));
        choices::or_none("Function's container", choices::keeping(sidecars, &container.read()))
    });
    view! {
        <Select
            label="Revision"
            options=revisions
            value=revision
            on_choose=move |name| selection.write().revision = choices::given(name)
        />
        <Select
            label="Container"
            options=containers
            value=container
            on_choose=move |name| selection.write().container = choices::given(name)
        />
    }
}

#[component]
fn Line(line: Arc<LogLine>) -> impl IntoView {
    let origin = format!("{} {} ", time_of_day(line.at / 1_000_000), short_pod(&line.pod));
    view! {
        <div>
            <span class="muted">{origin}</span>
            {plain(&line.text)}
        </div>
    }
}

fn saved_line(line: &LogLine) -> String {
    format!("{} {} {}\n", day_and_time(line.at / 1_000_000), line.pod, line.text)
}
