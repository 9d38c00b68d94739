//! Two revisions side by side: what differs, how each has done, and what each answers.

use funcboard_api::{
    Comparison, Differences, Edit, PairedInvocation, PairedReplies, Range, Result, RevisionFigures, Right, Session,
    short_revision,
};
use leptos::{prelude::*, task::spawn_local};

use super::choices;
use crate::{
    client::{http, poll::poll, storage::Shelf},
    components::{Problem, Segments, Select, Tone, diff, differences, loading},
    model::{
        draft::Draft,
        format::{duration, figure, grouped},
    },
    pages::detail::{Subject, change::Action, invoke::RequestFields},
};

type Measure = fn(&RevisionFigures) -> Option<String>;
type Pair = Memo<[String; 2]>;

#[component]
pub fn Compare(pair: RwSignal<[String; 2]>) -> impl IntoView {
    let subject = expect_context::<Subject>();
    let names: Pair = Memo::new(move |_| {
        let newest =
            |age: usize| subject.detail.read().revisions.get(age).map(|it| it.name.clone()).unwrap_or_default();
        let [from, to] = pair.get();
        [if from.is_empty() { newest(1) } else { from }, if to.is_empty() { newest(0) } else { to }]
    });
    let has_two = Memo::new(move |_| !names.read().contains(&String::new()));
    let select = move |label: &'static str, side: usize| {
        let value = Signal::derive(move || names.read()[side].clone());
        view! { <Select label options=Signal::derive(move || choices(subject, &value.read())) value on_choose=move |name| pair.write()[side] = name /> }
    };
    let body = move || {
        match has_two.get() {
        false => view! { <p class="placeholder">"There is nothing to compare until there are two revisions."</p> }.into_any(),
        true => view! {
            <div class="body">
                <div class="line">{select("Compare", 0)} "with" {select("With", 1)}</div>
                <div class="halves">{what_differs(subject, names)}<div class="stack">{figures(subject, names)}{both(subject, names)}</div></div>
            </div>
        }
        .into_any(),
    }
    };
    view! { <section id="compare" class="card" aria-label="Compare" tabindex="-1"><header><h2>"Compare"</h2></header>{body}</section> }
}

fn what_differs(subject: Subject, names: Pair) -> AnyView {
    // Revisions never change, so once is enough.
    let polled = poll::<_, Differences>(
        names,
        move |[from, to]| Some(subject.address.read_value().api(&format!("differences?from={from}&to={to}"))),
        || i64::MAX,
    );
    let body = move || match polled.answer.get().filter(|(asked, _)| *asked == *names.read()) {
        Some((_, answer)) => differences(answer, "These two are defined alike."),
        None if polled.error.read().is_some() => ().into_any(),
        None => loading("the differences"),
    };
    view! { <div class="stack" role="group" aria-label="What differs"><h3>"What differs"</h3>{polled.problem()}{body}</div> }.into_any()
}

fn figures(subject: Subject, names: Pair) -> AnyView {
    let chosen = RwSignal::new(
        Range::ALL.iter().position(|it| *it == expect_context::<Session>().default_range).unwrap_or_default(),
    );
    let range = Memo::new(move |_| Range::ALL[chosen.get()]);
    let path =
        move |range: &Range| Some(subject.address.read_value().api(&format!("comparison?range={}", range.code())));
    let polled = poll::<_, Comparison>(range, path, move || (range.get().seconds() / 100).clamp(3, 120));
    let table = move || {
        let Some((_, Comparison { revisions, no_data })) = polled.answer.get() else {
            return if polled.error.read().is_some() { ().into_any() } else { loading("the figures") };
        };
        if let Some(gap) = no_data {
            return view! { <p class="muted">{format!("{} {}", gap.message, gap.next_step)}</p> }.into_any();
        }
        let measures: [(&str, Measure); 5] = [
            ("Requests", |it| Some(grouped(it.requests))),
            ("Errors (5xx)", |it| {
                Some(format!(
                    "{}% ({} of {})",
                    figure(100.0 * it.errors as f64 / it.requests.max(1) as f64),
                    grouped(it.errors),
                    grouped(it.requests)
                ))
            }),
            ("Latency p50", |it| it.p50.map(duration)),
            ("Latency p95", |it| it.p95.map(duration)),
            ("Latency p99", |it| it.p99.map(duration)),
        ];
        let cell = |name: String, measure: Measure| {
            revisions.get(&name).map_or(Some("no requests".into()), measure).unwrap_or("no data".into())
        };
        let rows = measures.map(|(label, measure)| view! { <tr><th scope="row">{label}</th>{names.get().map(|name| view! { <td>{cell(name, measure)}</td> })}</tr> });
        view! {
            <table class="facts">
                <thead><tr><th>"Revision"</th>{names.get().map(|name| view! { <th class="mono">{short_revision(&name).to_owned()}</th> })}</tr></thead>
                <tbody>{rows}</tbody>
            </table>
        }
        .into_any()
    };
    view! {
        <div class="stack" role="group" aria-label="How each has done">
            <h3>"How each has done"</h3>
            <Segments label="Range" choices=Range::ALL.map(Range::label).into() chosen on_choose=move |index| chosen.set(index) />
            {polled.problem()}
            {table}
        </div>
    }
    .into_any()
}

fn both(subject: Subject, names: Pair) -> AnyView {
    let draft = Shelf::Tab.signal::<Draft>(format!("draft{}", subject.address.read_value().page()));
    let tags = Memo::new(move |_| {
        names.get().map(|name| subject.detail.read().revisions.iter().find(|it| it.name == name)?.tags.first().cloned())
    });
    let (outcome, denied) = (RwSignal::new(None::<Option<Result<PairedReplies>>>), subject.denied(Right::Invoke));
    Effect::watch(move || names.get(), move |_, _, _| outcome.set(None), false);
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let ([Some(first), Some(second)], None | Some(Some(_))) = (tags.get_untracked(), outcome.get_untracked())
        else {
            return;
        };
        let (path, invocation) = (subject.address.read_value().api("invoke-both"), draft.read_untracked().invocation());
        outcome.set(Some(None));
        let send = async move {
            http::post(&path, &PairedInvocation { invocation: invocation?, tags: [first, second] }, None).await
        };
        spawn_local(async move { _ = outcome.try_set(Some(Some(send.await))) });
    };
    let action = move || {
        match tags.get() {
        [Some(_), Some(_)] => view! { <button type="submit" class="button primary" disabled=move || denied.read().is_some()>"Send to both"</button><span class="muted">{denied}</span> }.into_any(),
        _ => view! { <span class="muted">"Only a tagged revision can be called by itself."</span><Action title="Add tags" edit=Edit::Tag(names.get().into()) /> }.into_any(),
    }
    };
    let replies = move || match outcome.get() {
        None => ().into_any(),
        Some(None) => view! { <p class="muted">"Waiting for both replies…"</p> }.into_any(),
        Some(Some(Err(error))) => view! { <Problem error /> }.into_any(),
        Some(Some(Ok(PairedReplies { replies, diff: lines }))) => {
            let status = |(name, reply): (String, funcboard_api::Reply)| {
                view! {
                    <p class="status-line">
                        <span class="mono">{short_revision(&name).to_owned()}</span>
                        <span class=Tone::of_http_status(Some(reply.status)).class("badge")>{format!("{} {}", reply.status, reply.reason)}</span>
                        <span class="muted">{duration(reply.milliseconds)}{(reply.cold_start == Some(true)).then_some(" · cold start")}</span>
                    </p>
                }
            };
            let body = if lines.is_empty() {
                view! { <p>"The replies are the same."</p> }.into_any()
            } else {
                diff("Difference between the replies", lines)
            };
            (names.get_untracked().into_iter().zip(replies).map(status).collect_view(), body).into_any()
        }
    };
    view! {
        <form class="stack" aria-label="One request to both" on:submit=submit>
            <h3>"One request to both"</h3>
            <RequestFields draft has_target=false />
            <div class="actions">{action}</div>
            <div class="stack" role="status">{replies}</div>
        </form>
    }
    .into_any()
}
