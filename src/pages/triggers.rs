//! Every trigger of every environment, and the way to a new one: a type, then a function.

use funcboard_api::{Session, Triggers};
use leptos::prelude::*;

use super::{frame::ProjectHeading, picker::FunctionPicker};
use crate::{
    client::{browser::href, poll::poll},
    components::{Card, Crumb, Notice, Page, Problem, Segments, Tone, loading, trigger_row},
    model::{
        format::counted,
        links::{Address, environment_api, setup_page},
        trigger_form::TriggerType,
    },
};

const MAX_SHOWN: usize = 200;

#[component]
pub fn TriggersPage() -> impl IntoView {
    let chosen = RwSignal::new(0);
    let facts = move || TriggerType::ALL[chosen.get()].facts();
    view! {
        <Page crumbs=vec![Crumb("Triggers".into(), "/triggers".into())]>
            <ProjectHeading chosen="Triggers" />
            <div class="beside">
                <div class="stack">{expect_context::<Session>().environments.into_iter().map(environment).collect_view()}</div>
                <Card title="New trigger">
                    <Segments label="Type" choices=TriggerType::ALL.map(|it| it.facts().1).into() chosen on_choose=move |index| chosen.set(index) />
                    <p class="muted">{move || facts().2} " Choose its function:"</p>
                    <FunctionPicker query=Signal::derive(move || format!("?tab=triggers&add={}", facts().0)) />
                </Card>
            </div>
        </Page>
    }
}

pub fn no_eventing(environment: &str) -> AnyView {
    let install = href(&format!("{}?eventing", setup_page(environment)));
    view! {
        <Notice tone=Tone::Info>
            <p>"Knative Eventing is not installed, and schedules and pub/sub need it. " <a href=install>"Install Eventing"</a></p>
        </Notice>
    }
    .into_any()
}

fn environment(name: String) -> impl IntoView {
    let own = name.clone();
    let environment = Memo::new(move |_| own.clone());
    let polled = poll::<_, Triggers>(environment, |name| Some(environment_api(name, "triggers")), || 15);
    let found = Memo::new(move |_| polled.answer.get().map(|(_, found)| found));
    let denied = Signal::stored(expect_context::<Session>().why_not_change(&name));
    let body = move || {
        let Some(Triggers { triggers, has_eventing, problems, .. }) = found.get() else {
            return if polled.error.read().is_none() { loading("triggers") } else { ().into_any() };
        };
        let (environment, count) = (environment.get(), triggers.len());
        let row = |trigger: funcboard_api::Trigger| {
            let page = Address { environment: environment.clone(), key: trigger.function.clone() }.tab("triggers");
            let link = view! { <a href=href(&page)><span aria-hidden="true">"→ "</span>{trigger.function.name().to_owned()}</a> };
            trigger_row(trigger, &environment, denied, link.into_any())
        };
        view! {
            {(!has_eventing).then(|| no_eventing(&environment))}
            {problems.into_iter().map(|error| view! { <Problem error tone=Tone::Neutral /> }).collect_view()}
            <ul class="rows">{triggers.into_iter().take(MAX_SHOWN).map(row).collect_view()}</ul>
            {(count == 0).then(|| view! { <p class="placeholder">"No triggers yet. Functions are still reached at their endpoints."</p> })}
            {(count > MAX_SHOWN).then(|| view! { <p class="footnote">{format!("And {}, on their functions' tabs.", counted(count - MAX_SHOWN, "more trigger"))}</p> })}
        }
        .into_any()
    };
    view! {
        <section class="card" aria-label=name.clone()>
            <header><h2>{name.clone()}</h2></header>
            {polled.problem()}
            {body}
        </section>
    }
}
