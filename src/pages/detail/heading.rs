//! The function's name, verdict, endpoints and label buttons.

use funcboard_api::short_commit;
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::browser::href,
    components::{Endpoint, StatusBadge},
    model::{format, links::is_web_address, list_query::ListQuery},
};

#[component]
pub fn Heading() -> impl IntoView {
    let Subject { address, detail, triggers, .. } = expect_context();
    let address = address.get_value();
    let endpoints =
        Memo::new(move |_| detail.with(|it| (it.function.url.clone(), it.function.internal, it.tags.clone())));
    let endpoints = move || {
        let (url, is_internal, tags) = endpoints.get();
        let tagged = tags.into_iter().filter_map(|tag| {
            let url = tag.url?;
            Some(view! { <li><span class="chip">"tag " {tag.name}</span><Endpoint url is_internal is_short=true /></li> })
        });
        (
            url.map(|url| view! { <div class="main-endpoint"><Endpoint url is_internal /></div> }),
            view! { <ul>{tagged.collect_view()}</ul> },
        )
    };
    let link = |name: &'static str, value: String, query: ListQuery| view! { <a class="label" href=href(&query.page())><span>{name}</span> " " <span>{value}</span></a> };
    let runtime = Memo::new(move |_| detail.read().function.runtime.clone());
    let in_namespace =
        ListQuery { search: address.key.namespace().to_owned(), ..ListQuery::of_environment(&address.environment) };
    let tab = |name: &'static str, tab: &str, value: Signal<String>| view! { <a class="label" href=href(&address.tab(tab))><span>{name}</span> " " <span>{value}</span></a> };
    let trigger_count = Signal::derive(move || {
        triggers.answer.read().as_ref().map_or("–".into(), |(_, it)| it.triggers.len().to_string())
    });
    let source = Memo::new(move |_| detail.read().source.clone());
    let source = move || {
        let source = source.get()?;
        let commit = source.commit.as_deref().map(|commit| format!(" @ {}", short_commit(commit))).unwrap_or_default();
        let (text, url) = (source.path.unwrap_or(source.owner) + &commit, source.url.filter(|url| is_web_address(url)));
        Some(
            view! { <a class="label" href=url rel="noopener noreferrer"><span>"Source"</span> " " <span>{text}</span></a> },
        )
    };
    view! {
        <div class="heading">
            <div>
                <div class="title">
                    <h1>{address.key.name().to_owned()}</h1>
                    {move || detail.with(|it| view! { <StatusBadge status=it.function.status is_malformed=it.function.malformed /> })}
                </div>
                <p class="description muted">{move || detail.read().function.description.clone()}</p>
            </div>
            <div class="endpoints">{endpoints}</div>
        </div>
        <div class="labels">
            {link("Environment", address.environment.clone(), ListQuery::of_environment(&address.environment))}
            {link("Namespace", address.key.namespace().to_owned(), in_namespace)}
            {move || runtime.get().map(|runtime| link("Runtime", runtime.clone(), ListQuery { search: runtime, ..ListQuery::default() }))}
            {tab("Scale", "settings", Signal::derive(move || format::scale(detail.read().scale)))}
            {tab("Revisions", "revisions", Signal::derive(move || detail.read().revisions.len().to_string()))}
            {tab("Triggers", "triggers", trigger_count)}
            {source}
        </div>
    }
}
