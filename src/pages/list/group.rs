//! One environment's card: its state, and its table or the reason that it has none.

use funcboard_api::{Environment, SyncState};
use leptos::prelude::*;

use super::{Filters, Group, namespace_form::NamespaceForm, table::FunctionTable};
use crate::{
    client::browser::href,
    components::{EnvironmentProblem, Problem, Tone},
    model::{format::counted, links::setup_page, list_query::ListQuery},
};

#[derive(Clone, Copy, PartialEq)]
enum Body {
    Loading,
    Table,
    NoMatch,
    NoFunctions,
    Nothing,
}

#[component]
pub fn EnvironmentGroup(group: Group) -> impl IntoView {
    let filters = expect_context::<Filters>();
    let (is_open, set_is_open) = signal(true);
    let environment = Memo::new(move |_| group.rows.read().environment.clone());
    let total = Memo::new(move |_| group.rows.read().functions.len());
    let shown = Memo::new(move |_| group.selection.read().rows.len());
    let body = Memo::new(move |_| match environment.read().state {
        _ if shown.get() > 0 => Body::Table,
        SyncState::Syncing => Body::Loading,
        _ if total.get() > 0 => Body::NoMatch,
        SyncState::Live => Body::NoFunctions,
        _ => Body::Nothing,
    });
    Effect::new(move || {
        is_open.track();
        shown.track();
        environment.track();
        filters.layout.notify();
    });

    let summary = move || {
        let environment = environment.read();
        let of = if shown.get() < total.get() { format!("{} of ", shown.get()) } else { String::new() };
        let parts = [
            (!environment.cluster.is_empty()).then(|| format!("cluster {}", environment.cluster)),
            scope(&environment),
            (environment.state.is_whole() || total.get() > 0).then(|| of + &counted(total.get(), "function")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    };
    let badge = move || {
        let state = environment.read().state;
        let tone = match state {
            SyncState::Live => return None,
            SyncState::Syncing | SyncState::NoKnative => Tone::Info,
            SyncState::Stale | SyncState::Unreachable => Tone::Warning,
            SyncState::Forbidden => Tone::Bad,
        };
        Some(view! { <span class=tone.class("badge")>{state.label()}</span> })
    };
    let notes = move || {
        environment.get().notes.into_iter().map(|error| view! { <Problem error tone=Tone::Neutral /> }).collect_view()
    };
    let content = move || match body.get() {
        Body::Table => view! { <FunctionTable group /> }.into_any(),
        Body::Loading => view! { <p class="placeholder" role="status">"Loading functions…"</p> }.into_any(),
        Body::NoFunctions => view! { <FirstFunction environment /> }.into_any(),
        Body::Nothing => ().into_any(),
        Body::NoMatch => {
            let clear = move |_| filters.change(|query| ListQuery { status: None, search: String::new(), ..query });
            view! { <p class="placeholder">"No function matches. " <button type="button" class="link" on:click=clear>"Clear filters"</button></p> }.into_any()
        }
    };
    view! {
        <section class="card group" aria-label=group.name.get_value()>
            <header>
                <h2>
                    <button type="button" class="disclosure" aria-expanded=move || is_open.get().to_string() on:click=move |_| set_is_open.update(|it| *it = !*it)>
                        {group.name.get_value()}
                    </button>
                </h2>
                {badge}
                <span class="muted grow">{summary}</span>
                <a href=href(&setup_page(&group.name.read_value())) aria-label=format!("Setup of {}", group.name.read_value())>"Setup"</a>
            </header>
            <Show when=move || is_open.get()>
                <EnvironmentProblem environment />
                {notes}
                <Show when=move || environment.read().accepts_namespace>
                    <NamespaceForm environment=group.name.get_value() />
                </Show>
                {content}
            </Show>
        </section>
    }
}

fn scope(environment: &Environment) -> Option<String> {
    match environment.namespaces.as_slice() {
        [] => None,
        [only] => Some(format!("namespace {only}")),
        few if few.len() <= 4 => Some(format!("namespaces {}", few.join(", "))),
        many => Some(counted(many.len(), "namespace")),
    }
}

#[component]
fn FirstFunction(environment: Memo<Environment>) -> impl IntoView {
    let namespace = move || {
        environment.read().namespaces.iter().find(|name| !name.ends_with('*')).map(|name| format!(" -n {name}"))
    };
    view! {
        <div class="empty">
            <h3>"No functions yet"</h3>
            <p class="muted">"Every Knative Service is a function. " <a href=href("/new")>"Create one here"</a> ", or deploy a repository:"</p>
            <pre tabindex="0">"funcboard init && funcboard deploy" {namespace}</pre>
        </div>
    }
}
