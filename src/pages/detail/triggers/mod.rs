//! The Triggers tab: what feeds a function, and the form for one more.

mod diagram;
mod form;
mod list;

use diagram::Diagram;
pub use form::TriggerForm;
use leptos::prelude::*;
pub use list::TriggerList;

use super::Subject;
use crate::{
    client::address::use_query,
    components::{Card, Endpoint, Notice, Segments, Tone},
    model::trigger_form::TriggerType,
    pages::no_eventing::NoEventing,
};

#[component]
pub fn TriggersTab() -> impl IntoView {
    view! {
        <div class="beside">
            <div class="stack">
                <Diagram />
                <Card title="HTTP">
                    <Endpoints />
                </Card>
                <Card title="Triggers">
                    <TriggerList />
                </Card>
            </div>
            <NewTrigger />
        </div>
    }
}

#[component]
fn Endpoints() -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    let is_internal = Memo::new(move |_| detail.read().function.internal);
    let urls = Memo::new(move |_| {
        let detail = detail.read();
        let own = detail.function.url.clone().map(|url| ("endpoint".to_owned(), url));
        let tagged = detail.tags.iter().filter_map(|tag| Some((format!("tag {}", tag.name), tag.url.clone()?)));
        own.into_iter().chain(tagged).collect::<Vec<_>>()
    });
    let line = move |(label, url): (String, String)| {
        view! {
            <div class="line">
                <span class="chip">{label}</span>
                <Endpoint url is_internal=is_internal.get() />
            </div>
        }
    };
    move || urls.get().into_iter().map(line).collect_view()
}

#[component]
fn NewTrigger() -> impl IntoView {
    let Subject { address, triggers, .. } = expect_context();
    let asked = use_query().read_untracked().get("add");
    let asked = TriggerType::ALL.into_iter().find(|kind| asked.as_deref() == Some(kind.code()));
    let chosen = RwSignal::new(asked.unwrap_or(TriggerType::Schedule));
    let lacks_eventing = Memo::new(move |_| triggers.answer.read().as_ref().is_some_and(|found| !found.has_eventing));
    let lacks_routes = Memo::new(move |_| triggers.answer.read().as_ref().is_some_and(|found| !found.has_routes));
    let form = move || match chosen.get() {
        TriggerType::Schedule | TriggerType::Subscription if lacks_eventing.get() => {
            view! { <NoEventing environment=address.get_value().environment /> }.into_any()
        }
        TriggerType::Path if lacks_routes.get() => {
            let why = "This cluster has no Gateway API, which a shared host needs. A domain works without it.";
            view! { <Notice tone=Tone::Info>{why}</Notice> }.into_any()
        }
        kind => view! {
            <p class="muted">{kind.purpose()}</p>
            <TriggerForm kind />
        }
        .into_any(),
    };
    view! {
        <Card title="New trigger">
            <Segments
                label="Type"
                choices=TriggerType::ALL.map(|kind| (kind, kind.label()))
                chosen=move || chosen.get()
                on_choose=move |kind| chosen.set(kind)
            />
            {form}
        </Card>
    }
}
