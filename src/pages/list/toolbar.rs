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
    let search_field = NodeRef::new();
    view! {
        <div class="toolbar">
            <div class="labels" role="group" aria-label="Filter by status">
                {statuses.map(|status| view! { <StatusButton status groups states /> }).collect_view()}
            </div>
            <ExactFilter name="Namespace" field=|query| &mut query.namespace search_field />
            <ExactFilter name="Runtime" field=|query| &mut query.runtime search_field />
            <SearchField field=search_field />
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
    let toggle = move |_| {
        filters.change(|query| ListQuery { status: if query.status == status { None } else { status }, ..query })
    };
    view! {
        <button type="button" class="label" aria-pressed=is_pressed on:click=toggle>
            <span>{status.map_or("All", Status::word)}</span>
            " "
            <span>{count}</span>
        </button>
    }
}

/// A filter that a label on a function's page has set. Pressing it takes it off.
#[component]
fn ExactFilter(
    name: &'static str,
    field: fn(&mut ListQuery) -> &mut Option<String>,
    search_field: NodeRef<html::Input>,
) -> impl IntoView {
    let filters = expect_context::<Filters>();
    let remove = move |_| {
        filters.change(|mut query| {
            *field(&mut query) = None;
            query
        });
        // The button is about to go, and would take the focus with it.
        if let Some(search_field) = search_field.get_untracked() {
            let _ = search_field.focus();
        }
    };
    move || {
        let value = field(&mut filters.query.get()).take()?;
        Some(view! {
            <button
                type="button"
                class="label removable"
                aria-pressed="true"
                title="Remove this filter"
                on:click=remove
            >
                <span>{name}</span>
                " "
                <span>{value}</span>
            </button>
        })
    }
}

#[component]
fn SearchField(field: NodeRef<html::Input>) -> impl IntoView {
    let filters = expect_context::<Filters>();
    let shortcut = window_event_listener(ev::keydown, move |event| {
        let focused = document().active_element().map(|element| element.tag_name());
        let is_typing = matches!(focused.as_deref(), Some("INPUT" | "TEXTAREA" | "SELECT"));
        let is_slash = event.key() == "/" && !event.ctrl_key() && !event.meta_key();
        if is_slash
            && !is_typing
            && let Some(field) = field.get_untracked()
        {
            event.prevent_default();
            let _ = field.focus();
        }
    });
    on_cleanup(move || shortcut.remove());
    view! {
        <input
            node_ref=field
            type="search"
            aria-label="Search functions"
            aria-keyshortcuts="/"
            placeholder="Search functions   /"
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
