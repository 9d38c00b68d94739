//! Every trigger of every environment, and the way to a new one: a type, then a function.

use funcboard_api::{Session, Trigger, Triggers};
use leptos::prelude::*;

use super::{no_eventing::NoEventing, picker::FunctionPicker, project_heading::ProjectHeading};
use crate::{
    client::{address::href, poll::poll},
    components::{Card, Crumb, Loaded, Page, Problem, Segments, Tone, TriggerRow},
    model::{
        format::counted,
        links::{Address, environment_api},
        tab::Tab,
        trigger_form::TriggerType,
    },
};

const MAX_SHOWN: usize = 200;

#[component]
pub fn TriggersPage() -> impl IntoView {
    let environments = expect_context::<Session>().environments;
    let chosen = RwSignal::new(TriggerType::Schedule);
    let query = Signal::derive(move || format!("?tab={}&add={}", Tab::Triggers.code(), chosen.get().code()));
    view! {
        <Page crumbs=vec![Crumb("Triggers".into(), "/triggers".into())]>
            <ProjectHeading chosen="Triggers" />
            <div class="beside">
                <div class="stack">
                    {environments.into_iter().map(|name| view! { <EnvironmentCard name /> }).collect_view()}
                </div>
                <Card title="New trigger">
                    <Segments
                        label="Type"
                        choices=TriggerType::ALL.map(|kind| (kind, kind.label()))
                        chosen=move || chosen.get()
                        on_choose=move |kind| chosen.set(kind)
                    />
                    <p class="muted">{move || chosen.get().purpose()} " Choose its function:"</p>
                    <FunctionPicker query />
                </Card>
            </div>
        </Page>
    }
}

#[component]
fn EnvironmentCard(name: String) -> impl IntoView {
    let path = environment_api(&name, "triggers");
    let polled = poll::<Triggers>(move || Some(path.clone()), || 15);
    view! {
        <Card title=name.clone() is_flush=true>
            <Loaded polled what="triggers" let(found)>
                <TriggerRows environment=name.clone() found />
            </Loaded>
        </Card>
    }
}

#[component]
fn TriggerRows(environment: String, found: Triggers) -> impl IntoView {
    let Triggers { triggers, has_eventing, problems, .. } = found;
    let denied = Signal::stored(expect_context::<Session>().why_not_invoke());
    let row = |trigger: Trigger| {
        let page = Address { environment: environment.clone(), key: trigger.function.clone() }.tab(Tab::Triggers);
        let function = trigger.function.name().to_owned();
        view! {
            <TriggerRow trigger environment=environment.clone() denied>
                <a href=href(&page)>
                    <span aria-hidden="true">"→ "</span>
                    {function}
                </a>
            </TriggerRow>
        }
    };
    let remark = match triggers.len() {
        0 => Some(("placeholder", "No triggers yet. Functions are still reached at their endpoints.".into())),
        1..=MAX_SHOWN => None,
        all => {
            Some(("footnote", format!("And {}, on their functions' tabs.", counted(all - MAX_SHOWN, "more trigger"))))
        }
    };
    let rows = triggers.into_iter().take(MAX_SHOWN).map(row).collect_view();
    view! {
        {(!has_eventing).then(|| view! { <NoEventing environment /> })}
        {problems.into_iter().map(|error| view! { <Problem error tone=Tone::Neutral /> }).collect_view()}
        <ul class="rows">{rows}</ul>
        {remark.map(|(class, text)| view! { <p class=class>{text}</p> })}
    }
}
