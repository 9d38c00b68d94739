//! One function's page.

mod board;
mod build;
mod change;
mod diagnosis;
mod heading;
mod invoke;
mod logs;
mod metrics;
mod revisions;
mod settings;
mod tabs;
mod texts;
mod triggers;

use std::sync::Arc;

use build::MissingFunction;
use change::Changer;
use funcboard_api::{
    Definition, Detail, Environment, Error, ErrorKind, FunctionKey, SyncState, Topic, TopicUpdate, Triggers,
};
use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use tabs::FunctionTabs;

use super::plain::NotFound;
use crate::{
    client::{
        poll::{Polled, poll},
        stream::Stream,
    },
    components::{Crumb, EnvironmentProblem, Page, Problem},
    model::{
        links::{Address, unescape},
        list_query::ListQuery,
    },
};

/// The function that the page is about.
#[derive(Clone, Copy)]
struct Subject {
    address: StoredValue<Address>,
    detail: RwSignal<Arc<Detail>>,
    /// Notified after each test invocation.
    invoked: Trigger,
    definition: Memo<Option<Arc<Definition>>>,
    triggers: Polled<Sign, Triggers>,
    changer: Changer,
    /// How many changes this page has sent.
    changes: RwSignal<u32>,
}

/// Differs whenever what is loaded may have changed. Absent while there is no function.
type Sign = Option<(u32, i64, Option<String>, bool)>;

#[derive(Clone, PartialEq)]
enum Presence {
    Loading,
    Present,
    Missing,
    /// The environment's own problem says why.
    Unknown,
    Refused(Error),
}

#[component]
pub fn DetailPage() -> impl IntoView {
    let parameters = use_params_map();
    let address = Memo::new(move |_| {
        let part = |name| parameters.read().get(name).unwrap_or_default();
        Ok::<_, Error>(Address {
            environment: unescape(&part("environment")),
            key: FunctionKey::new(&part("namespace"), &part("name"))?,
        })
    });
    move || match address.get() {
        Ok(address) => view! { <FunctionPage address /> }.into_any(),
        Err(error) => {
            view! { <Page><NotFound title="Function not found" explanation=error.message /></Page> }.into_any()
        }
    }
}

#[component]
fn FunctionPage(address: Address) -> impl IntoView {
    let Address { environment: environment_name, key } = address.clone();
    let crumbs = vec![
        Crumb(environment_name.clone(), ListQuery::of_environment(&environment_name).page()),
        Crumb(key.name().into(), address.page()),
    ];
    let (environment, latest) = (RwSignal::new(Environment::default()), RwSignal::new(Presence::Loading));
    let (address, detail, changes) = (StoredValue::new(address), RwSignal::<Arc<Detail>>::default(), RwSignal::new(0));
    let sign = Memo::new(move |_| {
        let function = &detail.read().function;
        (latest.get() == Presence::Present)
            .then(|| (changes.get(), function.generation, function.description.clone(), function.internal))
    });
    let path = move |what| move |sign: &Sign| sign.as_ref().map(|_| address.read_value().api(what));
    let definition = poll::<_, Arc<Definition>>(sign, path("definition"), || 30);
    let subject = Subject {
        address,
        detail,
        invoked: Trigger::new(),
        definition: Memo::new(move |_| definition.answer.get().map(|(_, it)| it)),
        triggers: poll(sign, path("triggers"), || 15),
        changer: Changer::default(),
        changes,
    };
    provide_context(subject);
    let topic = Topic::Function { environment: environment_name.clone(), function: key.clone() };
    expect_context::<Stream>().subscribe(topic, move |update| match update {
        TopicUpdate::Function { environment: seen, detail } => {
            match (detail, seen.state) {
                (Some(detail), _) => (subject.detail.set(detail), latest.set(Presence::Present)).1,
                // After a reconnect the page stays as it is until there is something newer.
                (None, SyncState::Syncing) => {}
                (None, SyncState::Live) => latest.set(Presence::Missing),
                (None, _) => latest.set(Presence::Unknown),
            }
            environment.set(*seen);
        }
        TopicUpdate::Failed(error) => latest.set(Presence::Refused(error)),
        _ => {}
    });

    let presence = Memo::new(move |_| latest.get());
    let body = move || {
        let title = || view! { <h1>{key.name().to_owned()}</h1> };
        match presence.get() {
            Presence::Present => {
                view! { <FunctionTabs environment definition_problem=definition.problem() /> }.into_any()
            }
            Presence::Loading => {
                (title(), view! { <p class="placeholder" role="status">"Loading the function…"</p> }).into_any()
            }
            Presence::Unknown => (title(), view! { <EnvironmentProblem environment /> }).into_any(),
            Presence::Missing => MissingFunction().into_any(),
            Presence::Refused(error) if error.kind == ErrorKind::NotFound => {
                view! { <NotFound title="Function not found" explanation=error.to_string() /> }.into_any()
            }
            Presence::Refused(error) => (title(), view! { <Problem error /> }).into_any(),
        }
    };
    let is_stale =
        Signal::derive(move || presence.get() == Presence::Present && environment.read().state != SyncState::Live);
    view! { <Page crumbs is_stale>{body}</Page> }
}
