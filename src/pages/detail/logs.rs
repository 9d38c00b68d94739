//! The function's logs, live.

use std::{collections::BTreeSet, sync::Arc};

use funcboard_api::{Error, LogLine, LogSelection, Topic, TopicUpdate, short_pod};
use leptos::prelude::*;
use leptos_router::hooks::use_query_map;

use super::Subject;
use crate::{
    client::{
        browser::{download, href},
        clock::{day_and_time, time_of_day},
        stream::{Link, Stream},
    },
    components::{Check, Problem, Select, Tone},
    model::{
        format::{counted, grouped},
        log_buffer::{LogBuffer, plain},
    },
};

/// Only the last of the lines that are held are drawn, which is what keeps a flood from slowing the page.
const DRAWN_LINES: usize = 300;

#[component]
pub fn Logs() -> impl IntoView {
    let (Subject { address, detail, .. }, stream, query) =
        (expect_context(), expect_context::<Stream>(), use_query_map());
    let selection =
        RwSignal::new(LogSelection { revision: query.read_untracked().get("revision"), ..LogSelection::default() });
    let since = Memo::new(move |_| query.read().get_str("since").and_then(|time| time.parse().ok()).unwrap_or(0));
    let (buffer, paused) = (RwSignal::new(LogBuffer::default()), RwSignal::new(None::<LogBuffer>));
    let (pods, problem) = (RwSignal::new(None), RwSignal::new(None::<Error>));
    let (search, wraps, drawn) = (RwSignal::new(String::new()), RwSignal::new(true), RwSignal::new(DRAWN_LINES));
    Effect::new(move || {
        let address = address.get_value();
        buffer.set(LogBuffer::default());
        paused.set(None);
        pods.set(None);
        stream.subscribe(
            Topic::Logs { environment: address.environment, function: address.key, selection: selection.get() },
            move |update| match update {
                TopicUpdate::Logs(batch) => {
                    pods.set(Some(batch.pods));
                    problem.set(batch.problem.clone());
                    buffer.update(|buffer| buffer.add(batch));
                }
                TopicUpdate::Failed(error) => problem.set(Some(error)),
                _ => {}
            },
        );
    });
    Effect::new(move || {
        if stream.link.get() != Link::Open {
            buffer.update_untracked(LogBuffer::expect_replay);
        }
    });

    let matching = Signal::derive(move || match &*paused.read() {
        Some(frozen) => frozen.matching(&search.read(), since.get()),
        None => buffer.read().matching(&search.read(), since.get()),
    });
    // The count, and the lines to draw.
    let shown = Memo::new(move |_| {
        let mut lines = matching.get();
        (lines.len(), lines.split_off(lines.len().saturating_sub(drawn.get())))
    });
    let status = move || {
        let (buffer, previous) = (buffer.read(), selection.read().previous);
        let state = match pods.get() {
            None => "Connecting…".to_owned(),
            Some(0) if previous => "No container has restarted.".into(),
            Some(0) => "No pod is running. Waiting for the next one.".into(),
            Some(pods) => format!("Following {}.", counted(pods, "pod")),
        };
        let waiting = paused.read().as_ref().map(|frozen| {
            format!(" Paused, with {} since.", counted((buffer.received() - frozen.received()) as usize, "line"))
        });
        let dropped = (buffer.dropped > 0).then(|| format!(" {} older lines dropped.", grouped(buffer.dropped)));
        format!(
            "{state} {}.{}{}",
            counted(shown.read().0, "line"),
            dropped.unwrap_or_default(),
            waiting.unwrap_or_default()
        )
    };
    let choice = |all: &str, names: Vec<String>| {
        [(String::new(), all.to_owned())]
            .into_iter()
            .chain(names.into_iter().map(|it| (it.clone(), it)))
            .collect::<Vec<_>>()
    };
    let revisions = Signal::derive(move || {
        let is_listed = |it: &&funcboard_api::Revision| {
            it.percent > 0
                || !it.tags.is_empty()
                || !it.pods.is_empty()
                || Some(&it.name) == selection.read().revision.as_ref()
        };
        choice("All revisions", detail.read().revisions.iter().filter(is_listed).map(|it| it.name.clone()).collect())
    });
    let containers = Signal::derive(move || {
        let others: BTreeSet<_> = detail
            .read()
            .revisions
            .iter()
            .flat_map(|it| &it.pods)
            .flat_map(|pod| pod.containers.iter().skip(1).cloned())
            .chain(selection.get().container)
            .collect();
        choice("Function's container", others.into_iter().collect())
    });
    let given = |text: String| Some(text).filter(|it| !it.is_empty());
    let save = move |_| {
        let text: String = matching
            .get_untracked()
            .iter()
            .map(|(_, it)| format!("{} {} {}\n", day_and_time(it.at / 1_000_000), it.pod, it.text))
            .collect();
        download(&format!("{}.log", address.read_value().key.name()), text.as_bytes());
    };
    let problem = Memo::new(move |_| problem.get());
    view! {
        <section class="card logs" aria-label="Logs">
            <header>
                <h2 class="unseen">"Logs"</h2>
                <Select label="Revision" options=revisions value=Signal::derive(move || selection.get().revision.unwrap_or_default()) on_choose=move |name| selection.write().revision = given(name) />
                <Select label="Container" options=containers value=Signal::derive(move || selection.get().container.unwrap_or_default()) on_choose=move |name| selection.write().container = given(name) />
                <input type="search" class="grow" aria-label="Search the logs" placeholder="Search" bind:value=search />
                <Check label="Previous run" value=Signal::derive(move || selection.read().previous) on_change=move |it| selection.write().previous = it />
                <Check label="Wrap" value=wraps on_change=move |it| wraps.set(it) />
                <button type="button" class="button" on:click=move |_| paused.update(|it| *it = it.is_none().then(|| buffer.get_untracked()))>
                    {move || if paused.read().is_some() { "Resume" } else { "Pause" }}
                </button>
                <button type="button" class="button" on:click=save>"Download"</button>
            </header>
            {move || problem.get().map(|error| view! { <Problem error tone=Tone::Warning /> })}
            <div class="log" class:wraps=wraps tabindex="0" role="log" aria-label="Log lines" aria-live="off">
                <div>
                    <button type="button" class="link" hidden=move || shown.with(|(count, lines)| *count == lines.len()) on:click=move |_| {
                        paused.update(|it| _ = it.get_or_insert_with(|| buffer.get_untracked()));
                        drawn.update(|it| *it += DRAWN_LINES);
                    }>"Show earlier lines"</button>
                    <For each=move || shown.get().1 key=|(number, _)| *number children=line />
                </div>
            </div>
            <p class="footnote">
                {status}
                {move || (since.get() > 0).then(|| view! { " Since " {time_of_day(since.get())} ". " <a href=href(&address.read_value().tab("logs"))>"Show all"</a> })}
            </p>
        </section>
    }
}

fn line((_, line): (u64, Arc<LogLine>)) -> impl IntoView {
    view! { <div><span class="muted">{format!("{} {} ", time_of_day(line.at / 1_000_000), short_pod(&line.pod))}</span>{plain(&line.text)}</div> }
}
