//! What the repository defines that no environment runs yet, and what is wrong with its file.

use std::sync::Arc;

use funcboard_api::{Defined, FileProblem, Repository, Severity, SyncState};
use leptos::prelude::*;

use super::{Filters, LiveList};
use crate::{
    components::{Notice, Tone},
    model::format::counted,
};

const MAX_SHOWN: usize = 20;

#[component]
pub fn RepositoryCard(repository: RwSignal<Option<Arc<Repository>>>) -> impl IntoView {
    let (list, filters) = (expect_context::<LiveList>(), expect_context::<Filters>());
    let undeployed = Memo::new(move |_| {
        let (repository, environments) = (repository.get(), list.environments.read_value());
        let all: Vec<_> = environments.iter().map(|(_, rows)| rows.read()).collect();
        // Until every list is in, a function that seems to be missing may not be.
        let Some(repository) =
            repository.filter(|_| all.iter().all(|rows| rows.environment.state != SyncState::Syncing))
        else {
            return Vec::new();
        };
        let is_running = |defined: &Defined| all.iter().any(|rows| rows.functions.has_name(&defined.name));
        repository.functions.iter().filter(|defined| !is_running(defined)).cloned().collect::<Vec<_>>()
    });
    Effect::new(move || {
        // This card moves the tables below it.
        undeployed.with(|_| repository.track());
        filters.layout.notify();
    });
    move || {
        let (repository, undeployed) = (repository.get()?, undeployed.get());
        let (count, problems) = (undeployed.len(), repository.problems.len());
        let summary = [(count, "function", " not deployed yet"), (problems, "problem", "")]
            .into_iter()
            .filter(|(count, ..)| *count > 0);
        let summary = summary.map(|(count, noun, rest)| counted(count, noun) + rest).collect::<Vec<_>>().join(" · ");
        (count + problems > 0).then(|| view! {
            <section class="card repository" aria-label="Repository">
                <header><h2>{repository.file.clone()}</h2><span class="muted">{summary}</span></header>
                {repository.problems.iter().take(MAX_SHOWN).cloned().map(problem).collect_view()}
                <ul class="rows">{undeployed.into_iter().take(MAX_SHOWN).map(row).collect_view()}</ul>
                <p class="footnote">
                    <code>"funcboard validate"</code> " checks the whole file, and " <code>"funcboard deploy"</code> " deploys it."
                </p>
            </section>
        })
    }
}

fn problem(problem: FileProblem) -> impl IntoView {
    view! {
        <Notice tone=if problem.severity == Severity::Error { Tone::Bad } else { Tone::Warning }>
            <p><code>{problem.place()}</code> " " <span class="strong">{problem.message.clone()}</span></p>
            {(!problem.snippet.is_empty()).then(|| view! { <pre class="snippet" tabindex="0">{problem.snippet.clone()}</pre> })}
            <p class="muted">{problem.next_step.clone()}</p>
        </Notice>
    }
}

fn row(Defined { name, description, runtime }: Defined) -> impl IntoView {
    view! {
        <li>
            <span class="badge neutral">"Not deployed"</span>
            <span class="strong">{name}</span>
            {runtime.map(|runtime| view! { <span class="chip">{runtime}</span> })}
            <span class="muted">{description}</span>
        </li>
    }
}
