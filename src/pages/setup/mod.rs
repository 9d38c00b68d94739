//! One environment's page: the doctor's checks, and the installer.

mod checks;
mod installer;
mod parts;

use checks::Checks;
use funcboard_api::{DoctorReport, InstallProgress, InstallState, Session};
use installer::Installer;
use leptos::prelude::*;
use leptos_router::hooks::use_params_map;
use parts::Parts;

use super::plain::NotFound;
use crate::{
    client::poll::poll,
    components::{Crumb, Page, Problem},
    model::{
        links::{environment_api, setup_page, unescape},
        list_query::ListQuery,
    },
};

#[component]
pub fn SetupPage() -> impl IntoView {
    let (parameters, known) = (use_params_map(), expect_context::<Session>().environments);
    let environment = Memo::new(move |_| unescape(&parameters.read().get("environment").unwrap_or_default()));
    move || {
        if known.contains(&environment.read()) {
            return view! { <EnvironmentPage environment /> }.into_any();
        }
        let explanation = format!("The environments are: {}.", known.join(", "));
        view! { <Page><NotFound title="Environment not found" explanation /></Page> }.into_any()
    }
}

#[component]
fn EnvironmentPage(environment: Memo<String>) -> impl IntoView {
    let name = environment.get_untracked();
    let crumbs =
        vec![Crumb(name.clone(), ListQuery::of_environment(&name).page()), Crumb("Setup".into(), setup_page(&name))];
    let (is_applying, is_starting) = (RwSignal::new(false), RwSignal::new(false));
    let doctor = poll::<_, DoctorReport>(environment, |name| Some(environment_api(name, "doctor")), || 60);
    let progress = poll::<_, InstallProgress>(
        environment,
        |name| Some(environment_api(name, "installation")),
        move || if is_applying.get() || is_starting.get() { 2 } else { 15 },
    );
    let seen = Memo::new(move |_| progress.answer.get().map(|(_, seen)| seen));
    let states = Memo::new(move |_| seen.read().as_ref().map(|it| [it.serving.state, it.eventing.state]));
    // The checks follow the installation, whoever is running it.
    Effect::new(move |before: Option<Option<[InstallState; 2]>>| {
        let now = states.get();
        is_starting.set(now.iter().flatten().any(|it| matches!(it, InstallState::Incomplete | InstallState::Starting)));
        if before.flatten().is_some() {
            doctor.refresh.notify();
        }
        now
    });

    let checks = Memo::new(move |_| doctor.answer.get().map(|(_, report)| report.checks));
    let (doctor_error, progress_error) =
        (Memo::new(move |_| doctor.error.get()), Memo::new(move |_| progress.error.get()));
    let refresh = Callback::new(move |()| (doctor.refresh.notify(), progress.refresh.notify()).1);
    // Until the new answer comes, the old one must not pass for it.
    let check_again = move |_| {
        doctor.answer.set(None);
        doctor.error.set(None);
        refresh.run(());
    };
    let can_install = Memo::new(move |_| {
        states
            .get()
            .is_some_and(|states| states.iter().any(|it| !matches!(it, InstallState::Foreign | InstallState::BuiltIn)))
    });
    let loading = |text: &'static str| view! { <p class="placeholder" role="status">{text}</p> }.into_any();
    view! {
        <Page crumbs>
            <h1>"Setup of " {name}</h1>
            <div class="setup">
                <section class="card" aria-label="Checks">
                    <header><h2>"Checks"</h2><button type="button" class="link" on:click=check_again>"Check again"</button></header>
                    {move || doctor_error.get().map(|error| view! { <Problem error /> })}
                    {move || match checks.get() {
                        Some(checks) => Some(view! { <Checks checks /> }.into_any()),
                        None => doctor_error.read().is_none().then(|| loading("Checking the environment…")),
                    }}
                </section>
                <section class="card" aria-label="Installation">
                    <header><h2>"Installation"</h2></header>
                    {move || progress_error.get().map(|error| view! { <Problem error /> })}
                    {move || match seen.get() {
                        Some(seen) => Some(view! { <Parts seen /> }.into_any()),
                        None => progress_error.read().is_none().then(|| loading("Looking for Knative…")),
                    }}
                    <Show when=move || can_install.get()><Installer environment states is_applying refresh /></Show>
                </section>
            </div>
        </Page>
    }
}
