//! A function that is not there: it may be being built.

use funcboard_api::BuildProgress;
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::poll::poll,
    components::{Card, Loading, Problem},
    model::{links::Address, log_buffer::plain},
    pages::not_found::NotFound,
};

#[component]
pub fn MissingFunction() -> impl IntoView {
    let subject = expect_context::<Subject>();
    let Address { environment, key } = subject.address.get_value();
    let explanation = format!(
        "{environment} has no function {} in the namespace {}. It may have been deleted.",
        key.name(),
        key.namespace()
    );
    let polled = poll::<Option<BuildProgress>>(move || Some(subject.api("build")), || 2);
    // The pod goes as the function appears, and what was last seen bridges the gap.
    let progress =
        Memo::new(move |last: Option<&Option<BuildProgress>>| polled.answer.get().flatten().or(last?.clone()));
    let is_loading = move || polled.answer.read().is_none() && polled.error.read().is_none();
    move || match progress.get() {
        Some(progress) => view! {
            <h1>{subject.name()}</h1>
            <Build progress />
        }
        .into_any(),
        None if is_loading() => view! { <Loading what="the function" /> }.into_any(),
        None => view! { <NotFound title="Function not found" explanation=explanation.clone() /> }.into_any(),
    }
}

#[component]
fn Build(progress: BuildProgress) -> impl IntoView {
    let BuildProgress { state, failure, log, .. } = progress;
    view! {
        <Card title="Build">
            <p role="status">{state}</p>
            {failure.map(|error| view! { <Problem error /> })}
            <div class="log" tabindex="0" role="log" aria-label="Build log" hidden=log.is_empty()>
                <div class="verbatim">{plain(&log)}</div>
            </div>
        </Card>
    }
}
