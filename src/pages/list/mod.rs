//! Every function of every environment.

mod group;
mod namespace_form;
mod repository;
mod row;
mod scroll;
mod sparkline;
mod table;
mod toolbar;

use funcboard_api::SyncState;
use group::EnvironmentGroup;
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use repository::RepositoryCard;
pub use scroll::ScrollMemory;
use toolbar::Toolbar;

use super::{LiveList, not_found::NotFound, project_heading::ProjectHeading};
use crate::{
    client::address::{AddressBar, use_address_bar},
    components::{Crumb, Page},
    model::{
        list_query::{ListQuery, Selection},
        rows::Rows,
    },
    reactive::Lasting,
};

/// One environment as the page shows it.
#[derive(Clone, Copy)]
struct Group {
    name: StoredValue<String>,
    rows: Lasting<RwSignal<Rows>>,
    selection: Memo<Selection>,
}

/// The filters, read from and written to the address.
#[derive(Clone, Copy)]
struct Filters {
    query: Memo<ListQuery>,
    address_bar: AddressBar,
    /// Notified when a group changes its height, and so moves those below it.
    layout: Trigger,
}

impl Filters {
    fn change(self, change: impl FnOnce(ListQuery) -> ListQuery) {
        let old = self.query.get_untracked();
        let new = change(old.clone());
        // One search is one step for Back, however many keys it took.
        if old.search != new.search && !old.search.is_empty() && !new.search.is_empty() {
            self.address_bar.replace(&new.page());
        } else {
            self.address_bar.push(&new.page());
        }
    }
}

#[component]
pub fn ListPage() -> impl IntoView {
    let list = expect_context::<LiveList>();
    list.want();
    let search = Lasting(use_location().search);
    let query = Memo::new(move |_| ListQuery::parse(&search.read()));
    let layout = Trigger::new();
    provide_context(Filters { query, address_bar: use_address_bar(), layout });

    let group = |(name, rows): (String, Lasting<RwSignal<Rows>>)| {
        let selection = Memo::new(move |_| query.read().select(rows.read().functions.rows()));
        Group { name: StoredValue::new(name), rows, selection }
    };
    let all: Vec<_> = list.environments.get_value().into_iter().map(group).collect();
    let chosen = Memo::new(move |_| query.read().environment.clone());
    let is_chosen = move |group: &Group| chosen.read().as_ref().is_none_or(|name| *name == *group.name.read_value());
    let groups = Signal::derive(move || all.iter().copied().filter(is_chosen).collect::<Vec<_>>());
    let crumbs = Signal::derive(move || Vec::from_iter(chosen.get().as_deref().map(Crumb::of_environment)));
    let states =
        Memo::new(move |_| Vec::from_iter(groups.get().iter().map(|group| group.rows.read().environment.state)));
    list.scroll.attach(move || {
        layout.track();
        query.track();
        !states.read().contains(&SyncState::Syncing)
    });
    let body = move || {
        let groups = groups.get();
        if groups.is_empty() {
            let explanation = format!("This project has no environment {:?}.", chosen.get().unwrap_or_default());
            return view! { <NotFound title="Environment not found" explanation /> }.into_any();
        }
        groups.into_iter().map(|group| view! { <EnvironmentGroup group /> }).collect_view().into_any()
    };
    view! {
        <Page crumbs states>
            <ProjectHeading chosen="Functions" />
            <Toolbar groups states />
            <RepositoryCard />
            {body}
        </Page>
    }
}
