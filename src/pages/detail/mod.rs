//! One function's page.

mod board;
mod diagnosis;
mod heading;
mod invoke;
mod metrics;

use std::sync::Arc;

use board::DeployBoard;
use diagnosis::Diagnosis;
use funcboard_api::{Detail, Environment, Error, ErrorKind, FunctionKey, SyncState, Topic, TopicUpdate};
use heading::Heading;
use invoke::TestPanel;
use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use metrics::MetricsPanel;

use super::plain::NotFound;
use crate::{
    client::stream::Stream,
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
}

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
    let subject = Subject { address: StoredValue::new(address), detail: RwSignal::default(), invoked: Trigger::new() };
    provide_context(subject);

    let (environment, latest) = (RwSignal::new(Environment::default()), RwSignal::new(Presence::Loading));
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
            Presence::Present => view! { <Overview environment /> }.into_any(),
            Presence::Loading => {
                (title(), view! { <p class="placeholder" role="status">"Loading the function…"</p> }).into_any()
            }
            Presence::Unknown => (title(), view! { <EnvironmentProblem environment /> }).into_any(),
            Presence::Missing => {
                let explanation = format!(
                    "{environment_name} has no function {} in the namespace {}. It may have been deleted.",
                    key.name(),
                    key.namespace()
                );
                view! { <NotFound title="Function not found" explanation /> }.into_any()
            }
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

#[component]
fn Overview(environment: RwSignal<Environment>) -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    view! {
        <Heading />
        <EnvironmentProblem environment />
        <Show when=move || !detail.read().function.malformed fallback=Diagnosis>
            <div class="overview">
                <div class="state"><Diagnosis /><DeployBoard /></div>
                <TestPanel />
                <MetricsPanel />
            </div>
        </Show>
    }
}
