//! The status buttons, the search field and the choice of environment.

use funcboard_api::{Session, Status, SyncState};
use leptos::{ev, html, prelude::*};

use super::{Filters, Group};
use crate::{
    components::Select,
    model::{choices, environment::count, list_query::ListQuery},
};

#[component]
pub fn Toolbar(groups: Signal<Vec<Group>>, states: Memo<Vec<SyncState>>) -> impl IntoView {
    let filters = expect_context::<Filters>();
    let statuses = std::iter::once(None).chain(Status::ALL.map(Some));
    let environments = choices::or_none("All environments", choices::named(expect_context::<Session>().environments));
    let environment = Signal::derive(move || filters.query.get().environment.unwrap_or_default());
    let choose = move |name| filters.change(|query| ListQuery { environment: choices::given(name), ..query });
    view! {
        <div class="toolbar">
            <div class="labels" role="group" aria-label="Filter by status">
                {statuses.map(|status| view! { <StatusButton status groups states /> }).collect_view()}
            </div>
            <SearchField />
            <Select label="Environment" options=environments value=environment on_choose=choose />
        </div>
    }
}

/// With no status, it stands for all.
#[component]
fn StatusButton(status: Option<Status>, groups: Signal<Vec<Group>>, states: Memo<Vec<SyncState>>) -> impl IntoView {
    let filters = expect_context::<Filters>();
    let count = move || {
        let seen = groups.get().iter().map(|group| group.selection.read().count(status)).sum();
        count(seen, &states.read())
    };
    let is_pressed = move || (filters.query.read().status == status).to_string();
    let toggle =
        move |_| filters.change(|query| ListQuery { status: status.filter(|_| query.status != status), ..query });
    view! {
        <button type="button" class="label" aria-pressed=is_pressed on:click=toggle>
            <span>{status.map_or("All", Status::word)}</span>
            " "
            <span>{count}</span>
        </button>
    }
}

#[component]
fn SearchField() -> impl IntoView {
    let filters = expect_context::<Filters>();
    let field = NodeRef::<html::Input>::new();
    let shortcut = window_event_listener(ev::keydown, move |event| {
        let focused = document().active_element().map(|element| element.tag_name());
        let is_typing = matches!(focused.as_deref(), Some("INPUT" | "TEXTAREA" | "SELECT"));
        let is_slash = event.key() == "/" && !event.ctrl_key() && !event.meta_key();
        if let Some(field) = field.get_untracked().filter(|_| is_slash && !is_typing) {
            event.prevent_default();
            let _ = field.focus();
        }
    });
    on_cleanup(move || shortcut.remove());
    view! {
        <input
            node_ref=field
            type="search"
            aria-label="Filter by name, label or image"
            aria-keyshortcuts="/"
            placeholder="Filter by name, label or image   /"
            prop:value=move || filters.query.read().search.clone()
            on:input=move |event| {
                filters
                    .change(|query| ListQuery {
                        search: event_target_value(&event),
                        ..query
                    })
            }
        />
    }
}
