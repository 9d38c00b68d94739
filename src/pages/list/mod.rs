//! Every function of every environment.

mod group;
mod namespace_form;
mod repository;
mod row;
mod scroll;
mod table;
mod toolbar;

use std::sync::Arc;

use funcboard_api::{Function, Repository, Session, SyncState, Topic, TopicUpdate};
use group::EnvironmentGroup;
use leptos::prelude::*;
use leptos_router::hooks::use_location;
use repository::RepositoryCard;
use scroll::ScrollMemory;
use toolbar::Toolbar;

use super::{frame::ProjectHeading, plain::NotFound};
use crate::{
    client::{browser::use_address_bar, stream::Stream},
    components::{Crumb, Page},
    model::{
        list_query::{ListQuery, Selection},
        rows::Rows,
    },
};

/// The rows, kept above the page so that Back returns to a list that is already there.
#[derive(Clone, Copy)]
pub struct LiveList {
    environments: StoredValue<Vec<(String, RwSignal<Rows>)>>,
    /// Set by the first visit, since a deep link to one function needs no list.
    is_wanted: RwSignal<bool>,
    repository: RwSignal<Option<Arc<Repository>>>,
    scroll: ScrollMemory,
}

impl LiveList {
    pub fn new(session: &Session) -> Self {
        let rows = session.environments.iter().map(|name| (name.clone(), RwSignal::default())).collect();
        let list = Self {
            environments: StoredValue::new(rows),
            is_wanted: RwSignal::new(false),
            repository: RwSignal::new(None),
            scroll: ScrollMemory::new(),
        };
        let (stream, is_wanted) = (expect_context::<Stream>(), Memo::new(move |_| list.is_wanted.get()));
        Effect::new(move || {
            if is_wanted.get() {
                for topic in [Topic::List, Topic::Repository] {
                    stream.subscribe(topic, move |update| list.apply(update));
                }
            }
        });
        list
    }

    pub fn want(self) {
        self.is_wanted.set(true);
    }

    /// The first few whose names hold every word, or whose environments do.
    pub fn find(self, search: &str, limit: usize) -> Vec<Arc<Function>> {
        let search = search.to_lowercase();
        let is_found = |it: &&Arc<Function>| {
            search.split_whitespace().all(|word| it.name.contains(word) || it.environment.to_lowercase().contains(word))
        };
        let each = |(_, rows): &(String, RwSignal<Rows>)| {
            rows.read().functions.values().filter(is_found).take(limit).cloned().collect::<Vec<_>>()
        };
        let mut found: Vec<_> = self.environments.read_value().iter().flat_map(each).collect();
        found.sort_by_key(|it| it.name != search.trim());
        found.truncate(limit);
        found
    }

    /// Where a new function goes unless the user says otherwise.
    pub fn usual_namespace(self, environment: &str) -> String {
        let environments = self.environments.read_value();
        let found = environments.iter().find(|(name, _)| name == environment).and_then(|(_, rows)| {
            let rows = rows.read();
            let named = rows.environment.namespaces.iter().find(|name| !name.ends_with('*')).cloned();
            named.or(rows.functions.keys().next().map(|key| key.namespace().to_owned()))
        });
        found.unwrap_or("default".into())
    }

    fn apply(self, update: TopicUpdate) {
        let changes = match update {
            TopicUpdate::Rows(changes) => changes,
            TopicUpdate::Repository(repository) => return self.repository.set(repository),
            _ => return,
        };
        if let Some((_, rows)) =
            self.environments.read_value().iter().find(|(name, _)| *name == changes.environment.name)
        {
            rows.update(|rows| rows.apply(&changes));
        }
    }
}

/// One environment as the page shows it.
#[derive(Clone, Copy)]
struct Group {
    name: StoredValue<String>,
    rows: RwSignal<Rows>,
    selection: Memo<Selection>,
}

/// The filters, read from and written to the address.
#[derive(Clone, Copy)]
struct Filters {
    query: Memo<ListQuery>,
    address_bar: Callback<(String, bool)>,
    /// Notified when a group changes its height, and so moves those below it.
    layout: Trigger,
}

impl Filters {
    fn change(self, change: impl FnOnce(ListQuery) -> ListQuery) {
        let (old, new) = (self.query.get_untracked(), change(self.query.get_untracked()));
        // One search is one step for Back, however many keys it took.
        let is_same_search = old.search != new.search && !old.search.is_empty() && !new.search.is_empty();
        self.address_bar.run((new.page(), is_same_search));
    }
}

#[component]
pub fn ListPage() -> impl IntoView {
    let list = expect_context::<LiveList>();
    list.want();
    list.scroll.attach();
    let search = use_location().search;
    let query = Memo::new(move |_| ListQuery::parse(&search.read()));
    provide_context(Filters { query, address_bar: use_address_bar(), layout: Trigger::new() });

    let group = |(name, rows): (String, RwSignal<Rows>)| {
        let selection = Memo::new(move |_| query.read().select(rows.read().functions.values()));
        Group { name: StoredValue::new(name), rows, selection }
    };
    let all: Vec<_> = list.environments.get_value().into_iter().map(group).collect();
    let chosen = Memo::new(move |_| query.read().environment.clone());
    let is_chosen = move |group: &Group| chosen.read().as_ref().is_none_or(|name| *name == *group.name.read_value());
    let groups = Signal::derive(move || all.iter().copied().filter(is_chosen).collect::<Vec<_>>());

    let crumbs = Signal::derive(move || {
        Vec::from_iter(chosen.get().map(|name| Crumb(name.clone(), ListQuery::of_environment(&name).page())))
    });
    let is_stale = Signal::derive(move || {
        groups.get().iter().any(|group| group.rows.read().environment.state == SyncState::Stale)
    });
    let body = move || match groups.get() {
        groups if groups.is_empty() => {
            let explanation = format!("This project has no environment {:?}.", chosen.get().unwrap_or_default());
            view! { <NotFound title="Environment not found" explanation /> }.into_any()
        }
        groups => groups.into_iter().map(|group| view! { <EnvironmentGroup group /> }).collect_view().into_any(),
    };
    view! {
        <Page crumbs is_stale>
            <ProjectHeading chosen="Functions" />
            <Toolbar groups />
            <RepositoryCard repository=list.repository />
            {body}
        </Page>
    }
}
