//! For a user who may list neither the whole cluster nor its namespaces.

use funcboard_api::{NamespaceRequest, Result};
use leptos::{prelude::*, task::spawn_local};

use crate::{
    client::{
        http,
        storage::Shelf,
        stream::{Link, Stream},
    },
    components::Problem,
    model::links::environment_api,
};

async fn add(environment: &str, namespace: String) -> Result<()> {
    http::post(&environment_api(environment, "namespaces"), &NamespaceRequest { namespace }, None).await
}

#[component]
pub fn NamespaceForm(environment: String) -> impl IntoView {
    let kept = Shelf::Browser.signal::<Vec<String>>(format!("namespaces.{environment}"));
    let environment = StoredValue::new(environment);
    let (typed, error) = (RwSignal::new(String::new()), RwSignal::new(None));

    // The gateway forgets them when it restarts.
    let link = expect_context::<Stream>().link;
    Effect::new(move || {
        for namespace in kept.get_untracked().into_iter().filter(|_| link.get() == Link::Open) {
            let environment = environment.get_value();
            spawn_local(async move { _ = add(&environment, namespace).await });
        }
    });
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let (environment, namespace) = (environment.get_value(), typed.get_untracked().trim().to_owned());
        spawn_local(async move {
            let outcome = add(&environment, namespace.clone()).await;
            if outcome.is_ok() {
                kept.try_update(|kept| kept.extend((!kept.contains(&namespace)).then_some(namespace)));
                typed.try_set(String::new());
            }
            error.try_set(outcome.err());
        });
    };
    view! {
        <form class="namespace-form" on:submit=submit>
            <span class="muted">"You may not list the whole cluster. Add a namespace where you have rights:"</span>
            <input aria-label="Namespace" placeholder="namespace" required bind:value=typed />
            <button type="submit" class="button">"Add namespace"</button>
        </form>
        {move || error.get().map(|error| view! { <Problem error /> })}
    }
}
