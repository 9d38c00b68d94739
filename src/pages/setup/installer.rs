//! The installer's form. Nothing is installed before its plan has been shown.

use funcboard_api::{Error, InstallPlan, InstallRequest, InstallState, Session};
use leptos::{html, prelude::*, task::spawn_local};
use leptos_router::hooks::use_query_map;

use super::checks::Checks;
use crate::{client::http, components::Problem, model::links::environment_api};

#[derive(Clone)]
enum Step {
    Choosing,
    Planning,
    Planned(InstallPlan),
    Applying,
    Applied,
    Failed(Error),
}

#[component]
pub fn Installer(
    environment: Memo<String>,
    /// Serving's and Eventing's.
    states: Memo<Option<[InstallState; 2]>>,
    is_applying: RwSignal<bool>,
    refresh: Callback<()>,
) -> impl IntoView {
    let denied = StoredValue::new(expect_context::<Session>().why_not_install());
    let [serving, eventing] = states.get_untracked().unwrap_or_default();
    let is_serving_foreign = serving == InstallState::Foreign;
    let is_asked_for = use_query_map().read_untracked().get("eventing").is_some();
    let eventing = RwSignal::new(is_asked_for || is_serving_foreign || eventing != InstallState::Absent);
    let (domain, step) = (RwSignal::new(String::new()), RwSignal::new(Step::Choosing));
    let is_busy = move || matches!(*step.read(), Step::Planning | Step::Applying);
    let result = NodeRef::<html::Div>::new();

    // With a fingerprint it applies that plan, and without one it asks for a plan.
    let send = move |fingerprint: Option<String>| {
        let applies = fingerprint.is_some();
        let domain = Some(domain.get_untracked()).filter(|domain| !domain.trim().is_empty());
        let request = InstallRequest { eventing: eventing.get_untracked(), domain, fingerprint };
        let path = environment_api(
            &environment.get_untracked(),
            if applies { "installation/apply" } else { "installation/plan" },
        );
        // The control that had the focus is about to be disabled or removed.
        result.get_untracked().map(|result| result.focus());
        step.set(if applies { Step::Applying } else { Step::Planning });
        is_applying.set(applies);
        spawn_local(async move {
            let next = match http::post(&path, &request, None).await {
                Ok(_) if applies => Step::Applied,
                Ok(plan) => Step::Planned(plan),
                Err(error) => Step::Failed(error),
            };
            is_applying.try_set(false);
            if step.try_set(next).is_none() && applies {
                refresh.run(());
            }
        });
    };
    let say = |text: &str| view! { <p class="muted" role="status">{text.to_owned()}</p> }.into_any();
    let outcome = move || match step.get() {
        Step::Choosing => ().into_any(),
        Step::Planning => say("Checking the cluster and fetching the release…"),
        Step::Applying => say("Applying the plan. It goes on if you leave this page."),
        Step::Applied => say("The plan is applied. Its progress is shown above."),
        Step::Failed(error) => view! { <Problem error /> }.into_any(),
        Step::Planned(plan) => {
            let (is_blocked, fingerprint) = (plan.obstacle().is_some(), plan.fingerprint);
            let ending = match plan.changes {
                _ if is_blocked => say("Nothing can be installed until that is put right."),
                0 => say("Everything is in place."),
                _ if denied.read_value().is_some() => say(&format!(
                    "{} To install, run: funcboard install-knative",
                    denied.get_value().unwrap_or_default()
                )),
                _ => {
                    let install = move |_| send(Some(fingerprint.clone()));
                    view! { <button type="button" class="button primary" on:click=install>"Install Knative"</button> }
                        .into_any()
                }
            };
            let steps = plan.steps.into_iter().map(|step| view! { <p class="strong">{step}</p> }).collect_view();
            (view! { <Checks checks=plan.checks /> }, steps, ending).into_any()
        }
    };
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        send(None);
    };
    view! {
        // A plan holds only for the choices that it was made from.
        <form class="installer" on:submit=submit on:input=move |_| step.set(Step::Choosing)>
            <fieldset disabled=is_busy>
                <label hidden=is_serving_foreign>
                    <span class="strong">"Domain"</span>
                    <input placeholder="functions.example.com" spellcheck="false" aria-describedby="domain-hint" bind:value=domain />
                </label>
                <p id="domain-hint" class="muted" hidden=is_serving_foreign>"Optional. Left empty, the domain stays as it is."</p>
                <label>
                    <input type="checkbox" bind:checked=eventing />
                    <span>"With Eventing, for schedules and brokers"</span>
                </label>
                <button type="submit" class="button">"Show the plan"</button>
            </fieldset>
            <div node_ref=result role="group" aria-label="Plan" tabindex="-1">{outcome}</div>
        </form>
    }
}
