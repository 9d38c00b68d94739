//! Finds a function by typing: for the quick switcher, and wherever one has to be chosen.

use leptos::{ev, html, prelude::*};
use wasm_bindgen::JsCast;

use super::LiveList;
use crate::{
    client::browser::href,
    components::{Dialog, StatusBadge},
    model::links::Address,
};

const MAX_SHOWN: usize = 8;

/// `query` is added to the address of the chosen function's page.
#[component]
pub fn FunctionPicker(#[prop(into, optional)] query: Signal<String>) -> impl IntoView {
    let (list, search, results) =
        (expect_context::<LiveList>(), RwSignal::new(String::new()), NodeRef::<html::Ul>::new());
    list.want();
    let found = Memo::new(move |_| list.find(&search.read(), MAX_SHOWN));
    let on_key = move |event: ev::KeyboardEvent| {
        let first = results.get_untracked().and_then(|list| list.query_selector("a").ok()?);
        let focused =
            document().active_element().filter(|it| it.tag_name() == "A").and_then(|link| link.parent_element());
        let link_in = |item: Option<web_sys::Element>| item?.query_selector("a").ok()?;
        let target = match (event.key().as_str(), focused) {
            ("Enter", None) => {
                return first.into_iter().for_each(|link| {
                    (event.prevent_default(), link.unchecked_into::<web_sys::HtmlElement>().click()).1
                });
            }
            ("ArrowDown", None) => first,
            ("ArrowDown", Some(item)) => link_in(item.next_element_sibling()),
            ("ArrowUp", Some(item)) => link_in(item.previous_element_sibling()),
            _ => return,
        };
        event.prevent_default();
        target.map(|link| link.unchecked_into::<web_sys::HtmlElement>().focus());
    };
    let row = move |function: std::sync::Arc<funcboard_api::Function>| {
        let page = Address { environment: function.environment.clone(), key: function.key().ok()? }.page();
        Some(view! {
            <li>
                <a class="strong grow" href=move || href(&format!("{page}{}", query.read()))>
                    {function.name.clone()} " " <span class="muted">{format!("in {}", function.environment)}</span>
                </a>
                <StatusBadge status=function.status is_malformed=function.malformed />
            </li>
        })
    };
    view! {
        <div class="picker" on:keydown=on_key>
            <input type="search" aria-label="Find a function" placeholder="Find a function" bind:value=search />
            <ul class="rows" node_ref=results>
                <For each=move || found.get() key=|it| (it.environment.clone(), it.namespace.clone(), it.name.clone(), it.status) children=row />
            </ul>
            <p class="muted" role="status">{move || found.read().is_empty().then_some("No function matches.")}</p>
        </div>
    }
    .into_any()
}

#[component]
pub fn QuickSwitcher() -> impl IntoView {
    let is_open = RwSignal::new(false);
    let shortcut = window_event_listener(ev::keydown, move |event| {
        if event.key() == "k" && (event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            is_open.update(|it| *it = !*it);
        }
    });
    on_cleanup(move || shortcut.remove());
    let address = leptos_router::hooks::use_location().pathname;
    Effect::watch(move || address.track(), move |(), _, _| is_open.set(false), false);
    move || {
        is_open.get().then(|| {
            view! {
                <Dialog label="Go to a function" is_open on_close=move || is_open.set(false)><FunctionPicker /></Dialog>
            }
        })
    }
}
