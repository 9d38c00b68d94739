//! The status buttons, the search field and the choice of environment.

use funcboard_api::{Session, Status};
use leptos::{ev, html, prelude::*};

use super::{Filters, Group};
use crate::model::{format::grouped, list_query::ListQuery};

#[component]
pub fn Toolbar(groups: Signal<Vec<Group>>) -> impl IntoView {
    let filters = expect_context::<Filters>();
    let status_button = move |status: Option<Status>| {
        let count = move || grouped(groups.get().iter().map(|group| group.selection.read().count(status) as u64).sum());
        let is_chosen = move || filters.query.read().status == status;
        let toggle =
            move |_| filters.change(|query| ListQuery { status: status.filter(|_| query.status != status), ..query });
        view! {
            <button type="button" class="label" aria-pressed=move || is_chosen().to_string() on:click=toggle>
                <span>{status.map_or("All", Status::word)}</span> " " <span>{count}</span>
            </button>
        }
    };

    let field = NodeRef::<html::Input>::new();
    let shortcut = window_event_listener(ev::keydown, move |event| {
        let is_typing = document()
            .active_element()
            .is_some_and(|it| ["INPUT", "TEXTAREA", "SELECT"].contains(&it.tag_name().as_str()));
        if event.key() == "/" && !is_typing && !event.ctrl_key() && !event.meta_key() {
            event.prevent_default();
            field.get_untracked().map(|field| field.focus());
        }
    });
    on_cleanup(move || shortcut.remove());

    let option = move |name: String| {
        let (value, text) = (name.clone(), name.clone());
        view! { <option value=value prop:selected=move || filters.query.read().environment.as_ref() == Some(&name)>{text}</option> }
    };
    let choose = move |name: String| {
        filters.change(|query| ListQuery { environment: Some(name).filter(|name| !name.is_empty()), ..query })
    };
    view! {
        <div class="toolbar">
            <div class="labels" role="group" aria-label="Filter by status">
                {std::iter::once(None).chain(Status::ALL.map(Some)).map(status_button).collect_view()}
            </div>
            <input
                node_ref=field
                type="search"
                aria-label="Filter by name, label or image"
                aria-keyshortcuts="/"
                placeholder="Filter by name, label or image   /"
                prop:value=move || filters.query.read().search.clone()
                on:input=move |event| filters.change(|query| ListQuery { search: event_target_value(&event), ..query })
            />
            <select aria-label="Environment" on:change=move |event| choose(event_target_value(&event))>
                <option value="" prop:selected=move || filters.query.read().environment.is_none()>"All environments"</option>
                {expect_context::<Session>().environments.into_iter().map(option).collect_view()}
            </select>
        </div>
    }
}
