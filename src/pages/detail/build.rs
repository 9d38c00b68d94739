//! A function that is not there: it may be being built.

use funcboard_api::BuildProgress;
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::poll::poll,
    components::{Card, Problem},
    pages::plain::NotFound,
};

#[component]
pub fn MissingFunction() -> impl IntoView {
    let address = expect_context::<Subject>().address.get_value();
    let (name, path) = (address.key.name().to_owned(), address.api("build"));
    let explanation = format!(
        "{} has no function {name} in the namespace {}. It may have been deleted.",
        address.environment,
        address.key.namespace()
    );
    let polled = poll::<_, Option<BuildProgress>>(Memo::new(|_| ()), move |()| Some(path.clone()), || 2);
    // The pod goes as the function appears, and what was last seen bridges the gap.
    let progress = Memo::new(move |last: Option<&Option<BuildProgress>>| {
        polled.answer.get().and_then(|(_, it)| it).or(last.cloned().flatten())
    });
    move || {
        match progress.get() {
        None if polled.answer.read().is_none() && polled.error.read().is_none() => crate::components::loading("the function"),
        None => view! { <NotFound title="Function not found" explanation=explanation.clone() /> }.into_any(),
        Some(BuildProgress { state, failure, log }) => view! {
            <h1>{name.clone()}</h1>
            <Card title="Build">
                <p role="status">{state}</p>
                {failure.map(|error| view! { <Problem error /> })}
                {(!log.is_empty()).then(|| view! { <div class="log" tabindex="0" role="log" aria-label="Build log"><div class="verbatim">{crate::model::log_buffer::plain(&log)}</div></div> })}
            </Card>
        }
        .into_any(),
    }
    }
}
