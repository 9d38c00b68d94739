//! Every function of every environment.

mod group;
mod namespace_form;
mod repository;
mod row;
mod sparkline;
mod table;
mod toolbar;
mod usage;

use funcboard_api::{Range, Session, SyncState};
use group::EnvironmentGroup;
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use repository::RepositoryCard;
use toolbar::Toolbar;
use usage::follow_usage;

use super::{LiveList, not_found::NotFound, project_heading::ProjectHeading};
use crate::{
    client::{
        address::{AddressBar, use_address_bar},
        clock::use_clock,
    },
    components::{Crumb, Page},
    model::{
        list_query::ListQuery,
        list_selection::{Selection, select},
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
    /// The query's range, or else the project's default.
    range: Memo<Range>,
    address_bar: AddressBar,
    /// This is notified when a group changes its height, and so moves those below it.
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
    list.ensure_subscribed();
    let search = Lasting(use_location().search);
    let query = Memo::new(move |_| ListQuery::parse(&search.read()));
    let layout = Trigger::new();
    let default_range = expect_context::<Session>().default_range;
    let range = Memo::new(move |_| query.read().range.unwrap_or(default_range));
    provide_context(Filters { query, range, address_bar: use_address_bar(), layout });

    let clock = use_clock();
    let minute = Memo::new(move |_| clock.get() / 60);
    let group = |(name, rows): (String, Lasting<RwSignal<Rows>>)| {
        let compute = move |_: Option<&Selection>| {
            let rows = rows.read();
            let mut selection = select(&query.read(), rows.functions.rows(), minute.get() * 60);
            // No cause is shown before the verdicts are in.
            if rows.environment.state == SyncState::Syncing {
                selection.tall.clear();
            }
            selection
        };
        // Comparing ten thousand rows would take longer than the work that it could save.
        let selection = Memo::new_with_compare(compute, |_, _| true);
        Group { name: StoredValue::new(name), rows, selection }
    };
    let all: Vec<_> = list.environments.get_value().into_iter().map(group).collect();
    let chosen = Memo::new(move |_| query.read().environment.clone());
    let is_chosen = move |group: &Group| {
        chosen.read().as_ref().is_none_or(|name| *name == *group.name.read_value())
    };
    for group in all.iter().copied() {
        follow_usage(group, range, move || is_chosen(&group));
    }
    let groups = Signal::derive(move || all.iter().copied().filter(is_chosen).collect::<Vec<_>>());
    let crumbs =
        Signal::derive(move || Vec::from_iter(chosen.get().as_deref().map(Crumb::of_environment)));
    let states = Memo::new(move |_| {
        Vec::from_iter(groups.get().iter().map(|group| group.rows.read().environment.state))
    });
    list.scroll.attach(move || {
        layout.track();
        query.track();
        !states.read().contains(&SyncState::Syncing)
    });
    let body = move || {
        let groups = groups.get();
        if groups.is_empty() {
            let explanation =
                format!("This project has no environment {:?}.", chosen.get().unwrap_or_default());
            return view! { <NotFound title="Environment not found" explanation /> }.into_any();
        }
        groups
            .into_iter()
            .map(|group| view! { <EnvironmentGroup group /> })
            .collect_view()
            .into_any()
    };
    view! {
        <Page crumbs states shows_repository=true>
            <ProjectHeading chosen="Functions" />
            <Toolbar groups states />
            <RepositoryCard />
            {body}
        </Page>
    }
}
