//! What feeds a function, and the form for one more.

use funcboard_api::{Differences, Edit, HOOK_KIND, Result, Right, Trigger};
use leptos::prelude::*;

use super::{
    Subject,
    change::{Action, Proposal, submit_button},
};
use crate::{
    client::{
        browser::{href, use_query},
        storage::Shelf,
    },
    components::{
        Card, CopyButton, Endpoint, Field, Notice, Problem, Refusal, Refused, Segments, Tone, loading, trigger_row,
    },
    model::trigger_form::{TriggerType, Typed},
    pages::triggers::no_eventing,
};

#[component]
pub fn TriggersTab() -> impl IntoView {
    let (subject, query) = (expect_context::<Subject>(), use_query());
    let asked = TriggerType::ALL.iter().position(|it| query.read_untracked().get_str("add") == Some(it.facts().0));
    let chosen = RwSignal::new(asked.unwrap_or_default());
    let abilities = Memo::new(move |_| {
        subject.triggers.answer.read().as_ref().map_or((true, true), |(_, it)| (it.has_eventing, it.has_routes))
    });
    let form = move || {
        match (TriggerType::ALL[chosen.get()], abilities.get()) {
        (TriggerType::Schedule | TriggerType::Subscription, (false, _)) => no_eventing(&subject.address.read_value().environment),
        (TriggerType::Path, (_, false)) => view! { <Notice tone=Tone::Info>"This cluster has no Gateway API, which a shared host needs. A domain works without it."</Notice> }.into_any(),
        (kind, _) => view! { <p class="muted">{kind.facts().2}</p><TriggerFields kind /> }.into_any(),
    }
    };
    let endpoints = Memo::new(move |_| {
        let detail = subject.detail.read();
        let tags = detail.tags.iter().filter_map(|tag| Some((format!("tag {}", tag.name), tag.url.clone()?)));
        (
            detail.function.url.iter().map(|url| ("endpoint".to_owned(), url.clone())).chain(tags).collect::<Vec<_>>(),
            detail.function.internal,
        )
    });
    let http = move || {
        let (urls, is_internal) = endpoints.get();
        urls.into_iter().map(|(label, url)| view! { <div class="line"><span class="chip">{label}</span><Endpoint url is_internal /></div> }).collect_view()
    };
    view! {
        <div class="beside">
            <div class="stack">
                <Diagram />
                <Card title="HTTP">{http}</Card>
                <Card title="Triggers">{trigger_list(None)}</Card>
            </div>
            <Card title="New trigger">
                <Segments label="Type" choices=TriggerType::ALL.map(|it| it.facts().1).into() chosen on_choose=move |index| chosen.set(index) />
                {form}
            </Card>
        </div>
    }
}

#[component]
fn Diagram() -> impl IntoView {
    const MAX_SHOWN: usize = 8;
    let subject = expect_context::<Subject>();
    let feeds = Memo::new(move |_| {
        let found = subject.triggers.answer.read();
        let each = found
            .iter()
            .flat_map(|(_, it)| &it.triggers)
            .take(MAX_SHOWN)
            .map(|it| (it.label.clone(), it.title.clone(), it.via.clone()));
        [("HTTP".to_owned(), "Requests to its endpoint".to_owned(), None)].into_iter().chain(each).collect::<Vec<_>>()
    });
    let feed = |(label, title, via): (String, String, Option<String>)| {
        view! {
            <li>
                <span class="node clip" title=title.clone()><span class="strong">{label}</span> " " <span class="muted">{title.clone()}</span></span>
                {via.map(|via| view! { <span class="wire"></span><span class="node via clip">{via}</span> })}
                <span class="wire"></span>
            </li>
        }
    };
    view! {
        <figure class="card diagram" aria-label="What feeds this function">
            <ul>{move || feeds.get().into_iter().map(feed).collect_view()}</ul>
            <span class="node target">{subject.address.read_value().key.name().to_owned()}</span>
        </figure>
    }
}

/// With `only`, those of that kind.
pub fn trigger_list(only: Option<&'static str>) -> AnyView {
    let subject = expect_context::<Subject>();
    let found = Memo::new(move |_| subject.triggers.answer.get().map(|(_, it)| (it.triggers, it.problems)));
    let triggers = move || {
        found
            .get()
            .into_iter()
            .flat_map(|(all, _)| all)
            .filter(|it| only.is_none_or(|kind| it.kind == kind))
            .collect::<Vec<_>>()
    };
    let row = move |trigger: Trigger| {
        let edit = if trigger.kind == HOOK_KIND {
            Edit::Hook(false)
        } else {
            Edit::RemoveTrigger { kind: trigger.kind.clone(), name: trigger.name.clone() }
        };
        let (of, origin) = (
            trigger.title.clone(),
            trigger.is_from_file.then(|| view! { <span class="chip">"from the repository"</span> }),
        );
        let remove = trigger.is_removable.then(|| view! { <Action title="Remove" of edit class="link" /> });
        trigger_row(
            trigger,
            &subject.address.read_value().environment,
            subject.denied(Right::Invoke),
            (origin, remove).into_any(),
        )
    };
    let remarks = move || match found.get() {
        None if subject.triggers.error.read().is_none() => loading("triggers"),
        None => ().into_any(),
        Some((_, problems)) => {
            let none = triggers().is_empty().then(|| view! { <p class="muted">"None yet."</p> });
            (
                none,
                problems
                    .into_iter()
                    .filter(|_| only.is_none())
                    .map(|error| view! { <Problem error tone=Tone::Neutral /> })
                    .collect_view(),
            )
                .into_any()
        }
    };
    let key = |it: &Trigger| {
        (it.name.clone(), it.label.clone(), it.title.clone(), it.is_ready, it.details.clone(), it.next_runs.clone())
    };
    view! { {subject.triggers.problem()} {remarks} <ul class="rows flush"><For each=triggers key=key children=row /></ul> }.into_any()
}

#[component]
pub fn TriggerFields(kind: TriggerType) -> impl IntoView {
    let (subject, refusal, token) = (expect_context::<Subject>(), Refusal::default(), RwSignal::new(None));
    let typed = Shelf::Tab.signal::<Typed>(format!("{}{}", kind.facts().0, subject.address.read_value().page()));
    let on_end = Some(Callback::new(move |outcome: Result<Differences>| {
        if let Ok(done) = outcome {
            typed.set(Typed::new());
            token.set(done.token);
        }
    }));
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        match kind.edit(&typed.read_untracked()) {
            Ok(edit) => {
                subject.propose(Proposal { refusal: Some(refusal), on_end, ..Proposal::new("Add the trigger", edit) })
            }
            Err(error) => refusal.0.set(Some(error)),
        }
    };
    let field = move |&(key, label, example): &(&'static str, &'static str, &'static str)| {
        let value = Signal::derive(move || typed.read().get(key).cloned().unwrap_or_default());
        view! { <Field label key example refusal value on_input=move |text| drop(typed.write().insert(key.into(), text)) /> }
    };
    view! {
        <form class="stack" on:submit=submit>
            {kind.fields().iter().map(field).collect_view()}
            {(kind == TriggerType::Hook).then(|| hook_details(token))}
            <Refused refusal />
            <div class="actions">{submit_button(if kind == TriggerType::Domain { "Review domain" } else { "Review trigger" }, kind.right())}</div>
        </form>
    }
    .into_any()
}

fn hook_details(token: RwSignal<Option<String>>) -> AnyView {
    let location = window().location();
    let url = location.origin().unwrap_or_default()
        + &href(&expect_context::<Subject>().address.read_value().api("hooks/gitlab"));
    let is_loopback =
        location.hostname().is_ok_and(|host| host == "localhost" || host == "[::1]" || host.starts_with("127."));
    let copyable = |label: &'static str, text: String| {
        view! {
            <div class="field" role="group" aria-label=label><span>{label}</span><span class="endpoint"><code class="grow">{text.clone()}</code><CopyButton label=format!("Copy the {label}") text /></span></div>
        }
    };
    view! {
        {is_loopback.then(|| view! { <Notice tone=Tone::Info>"This gateway is on your own machine, where GitLab cannot reach it. That needs a team deployment."</Notice> })}
        {copyable("Webhook URL", url)}
        {move || token.get().map(|token| (copyable("Secret token", token), view! { <p class="strong">"Paste both into GitLab, under Settings, Webhooks. The token is not shown again."</p> }))}
    }
    .into_any()
}
