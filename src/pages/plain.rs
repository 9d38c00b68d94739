//! The pages that only say something.

use std::time::Duration;

use funcboard_api::{Account, Error, ErrorKind, Result};
use leptos::{prelude::*, task::spawn_local};

use crate::{
    client::{
        browser::{base, href},
        http::{self, root_href},
        storage::{Team, announce_access, team},
    },
    components::{Page, Problem, Tone},
};

const ASK_AGAIN: Duration = Duration::from_secs(3);

#[component]
pub fn ConnectingPage() -> impl IntoView {
    view! { <Page><h1>"Serverless"</h1><p class="muted" role="status">"Connecting to the gateway…"</p></Page> }
}

/// Shown in place of every page while the gateway refuses the stream.
#[component]
pub fn TokenPage() -> impl IntoView {
    match team() {
        Some(team) => view! { <Page><div class="empty entrance"><Entrance team /></div></Page> }.into_any(),
        None => view! { <LinkPage /> }.into_any(),
    }
}

/// Finds out why a team's gateway keeps the user out, and lets the stream try again once that has passed.
#[component]
fn Entrance(team: Team) -> impl IntoView {
    let answer = RwSignal::new(None::<Result<Account>>);
    let is_at_root = base() == team.root;
    let ask = move |is_first: bool| {
        spawn_local(async move {
            let account = http::account().await;
            match &account {
                Ok(Account { projects, problem: None, .. }) if is_at_root && projects.len() == 1 => {
                    _ = window().location().replace(&format!("{}/", projects[0].base_path));
                }
                // Not at once, or a stream that is refused for another reason would be tried in a tight loop.
                Ok(account) if !is_first && account.projects.iter().any(|it| it.base_path == base()) => {
                    announce_access()
                }
                _ => {}
            }
            answer.try_set(Some(account));
        })
    };
    ask(true);
    let timer = set_interval_with_handle(move || ask(false), ASK_AGAIN).ok();
    on_cleanup(move || timer.into_iter().for_each(|timer| timer.clear()));
    // An answer that says the same must not redraw the link under the user's focus.
    let answer = Memo::new(move |_| answer.get());
    move || match answer.get() {
        None => view! { <h1>"Serverless"</h1><p class="muted" role="status">"Checking your access…"</p> }.into_any(),
        Some(Err(error)) if error.kind == ErrorKind::Unauthenticated => {
            view! { <SignIn provider=team.provider.clone() failure=team.failure.clone() /> }.into_any()
        }
        Some(Err(error)) => view! { <h1>"Your access cannot be checked"</h1><Problem error /> }.into_any(),
        Some(Ok(account)) => view! { <Projects account is_at_root /> }.into_any(),
    }
}

#[component]
fn SignIn(provider: String, failure: Option<Error>) -> impl IntoView {
    let location = window().location();
    let here = match failure {
        Some(_) => root_href("/"),
        None => location.pathname().unwrap_or_default() + &location.search().unwrap_or_default(),
    };
    let query = form_urlencoded::Serializer::new(String::new()).append_pair("return", &here).finish();
    view! {
        <h1>"Sign in to Funcboard"</h1>
        <p class="muted">"Your role in a project decides what you may see and change."</p>
        {failure.map(|error| view! { <Problem error /> })}
        <a class="button primary" rel="external" href=root_href(&format!("/auth/sign-in?{query}"))>"Sign in with " {provider}</a>
    }
}

#[component]
fn Projects(account: Account, is_at_root: bool) -> impl IntoView {
    let Account { name, projects, problem } = account;
    let has_role_here = projects.iter().any(|it| it.base_path == base());
    let (title, advice) = match &problem {
        Some(_) if has_role_here => ("This page is paused", "It comes back by itself."),
        Some(_) => ("Your access cannot be checked", "Nothing is shown until it can. The page tries again by itself."),
        None if has_role_here => ("Serverless", "Reconnecting…"),
        None if is_at_root && !projects.is_empty() => ("Choose a project", ""),
        None if is_at_root => ("You have no projects here", "Ask a project's maintainer for the Reporter role."),
        None => {
            ("You have no access to this project", "Check the address, or ask its maintainer for the Reporter role.")
        }
    };
    let links = projects.into_iter().map(|it| {
        view! { <li><a rel="external" href=format!("{}/", it.base_path)>{it.project}</a> <span class="muted">{it.role.word()}</span></li> }
    });
    let links = (links.len() > 0)
        .then(|| view! { <ul class="card rows" aria-label="Your projects">{links.collect_view()}</ul> });
    let failure = RwSignal::new(None);
    let sign_out = move |_| spawn_local(async move { _ = failure.try_set(http::sign_out().await.err()) });
    view! {
        <h1>{title}</h1>
        {problem.map(|error| view! { <Problem error tone=Tone::Warning /> })}
        <p class="muted">{advice}</p>
        {links}
        <p class="muted">"Signed in as " {name} ". " <button type="button" class="link" on:click=sign_out>"Sign out"</button></p>
        {move || failure.get().map(|error| view! { <Problem error /> })}
    }
}

#[component]
fn LinkPage() -> impl IntoView {
    view! {
        <Page>
            <div class="empty">
                <h1>"Open Funcboard with its link"</h1>
                <p>"This page has no valid token for the gateway."</p>
                <p class="muted">
                    "Look in the terminal where " <code>"funcboard"</code> " is running: it printed a link that ends in "
                    <code>"#token=…"</code> ". Open it once, and this browser remembers it."
                </p>
            </div>
        </Page>
    }
}

#[component]
pub fn NotFoundPage() -> impl IntoView {
    view! { <Page><NotFound title="Page not found" explanation="Nothing lives at this address." /></Page> }
}

#[component]
pub fn NotFound(title: &'static str, #[prop(into)] explanation: String) -> impl IntoView {
    view! {
        <div class="empty">
            <h1>{title}</h1>
            <p class="muted">{explanation}</p>
            <p><a href=href("/")>"See all functions"</a></p>
        </div>
    }
}
