//! The function's name, verdict, endpoints and label buttons.

use leptos::prelude::*;
use wasm_bindgen::JsCast;

use super::Subject;
use crate::{
    client::browser::href,
    components::{Endpoint, StatusBadge},
    model::{format, list_query::ListQuery},
};

#[component]
pub fn Heading() -> impl IntoView {
    let Subject { address, detail, .. } = expect_context();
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
    let show_board = |_| {
        _ = document().get_element_by_id("board").map(|board| board.unchecked_into::<web_sys::HtmlElement>().focus())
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
            <button type="button" class="label" on:click=show_board><span>"Scale"</span> " " <span>{move || format::scale(detail.read().scale)}</span></button>
            <button type="button" class="label" on:click=show_board><span>"Revisions"</span> " " <span>{move || detail.read().revisions.len()}</span></button>
        </div>
    }
}
