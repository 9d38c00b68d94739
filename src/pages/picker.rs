//! Finds a function by typing: for the quick switcher, and wherever one has to be chosen.

use std::sync::Arc;

use funcboard_api::Function;
use leptos::{ev, html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement};

use super::LiveList;
use crate::{client::address::href, components::StatusBadge, model::links::Address, reactive::Each};

const MAX_SHOWN: usize = 8;

/// `query` is added to the address of the chosen function's page.
#[component]
pub fn FunctionPicker(#[prop(into, optional)] query: Signal<String>) -> impl IntoView {
    let list = expect_context::<LiveList>();
    list.want();
    let search = RwSignal::new(String::new());
    let found = Memo::new(move |_| list.find(&search.read(), MAX_SHOWN));
    let results = NodeRef::<html::Ul>::new();
    let on_key = move |event: ev::KeyboardEvent| {
        if let Some(results) = results.get_untracked() {
            move_among(&results, &event);
        }
    };
    let identity = |function: &Arc<Function>| (function.environment.clone(), function.key().ok(), function.status);
    view! {
        <div class="picker" on:keydown=on_key>
            <input type="search" aria-label="Find a function" placeholder="Find a function" bind:value=search />
            <ul class="rows" node_ref=results>
                <Each of=move || found.get() key=identity let(function)>
                    <Found function query />
                </Each>
            </ul>
            <p class="muted" role="status">
                {move || found.read().is_empty().then_some("No function matches.")}
            </p>
        </div>
    }
}

#[component]
fn Found(function: Arc<Function>, query: Signal<String>) -> impl IntoView {
    let page = Address { environment: function.environment.clone(), key: function.key().ok()? }.page();
    Some(view! {
        <li>
            <a class="strong grow" href=move || href(&format!("{page}{}", query.read()))>
                {function.name.clone()}
                " "
                <span class="muted">{format!("in {}", function.environment)}</span>
            </a>
            <StatusBadge status=function.status word=function.status_word() />
        </li>
    })
}

/// The arrow keys go from link to link, and Enter in the search field follows the first.
fn move_among(results: &Element, event: &ev::KeyboardEvent) {
    let focused_link = document().active_element().filter(|focused| focused.tag_name() == "A");
    let item = match (event.key().as_str(), focused_link.and_then(|link| link.parent_element())) {
        ("Enter" | "ArrowDown", None) => results.first_element_child(),
        ("ArrowDown", Some(item)) => item.next_element_sibling(),
        ("ArrowUp", Some(item)) => item.previous_element_sibling(),
        _ => return,
    };
    event.prevent_default();
    let Some(link) = item.and_then(|item| item.query_selector("a").ok()?) else { return };
    let link: HtmlElement = link.unchecked_into();
    if event.key() == "Enter" {
        link.click();
    } else {
        let _ = link.focus();
    }
}
