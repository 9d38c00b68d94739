//! The project in the breadcrumbs, and the signed-in user. A personal gateway has no accounts.

use std::time::Duration;

use funcboard_api::{Account, Result, Session};
use leptos::{ev, html, prelude::*, task::spawn_local};
use wasm_bindgen::JsCast;

use super::{Problem, Tone};
use crate::{
    client::{
        browser::base,
        http,
        stream::{Link, Stream},
    },
    model::links::is_web_address,
};

const RENEWAL_CHECK: Duration = Duration::from_secs(20);

/// Once the gateway has refused the stream, the role that it last gave no longer holds.
fn session() -> Option<Session> {
    use_context().filter(|_| expect_context::<Stream>().link.get_untracked() != Link::Refused)
}

/// The first items of the breadcrumbs.
#[component]
pub fn ProjectCrumbs() -> impl IntoView {
    let project = session().map(|Session { project, member, .. }| {
        let has_switcher = member.as_ref().is_some_and(|member| member.has_switcher);
        let name = match member.and_then(|member| member.project_url).filter(|url| is_web_address(url)) {
            Some(url) => view! { <a rel="external" href=url>{project}</a> }.into_any(),
            None => project.into_any(),
        };
        view! { <li class="context">{name} {has_switcher.then(|| view! { <Switcher /> })}</li> }
    });
    view! { {project} <li class="context">"Operations"</li> }
}

/// Asks only when it is opened, since each project costs a request to GitLab.
#[component]
fn Switcher() -> impl IntoView {
    let answer = RwSignal::new(None::<Result<Account>>);
    let ask = Callback::new(move |()| spawn_local(async move { _ = answer.try_set(Some(http::account().await)) }));
    let answer = Memo::new(move |_| answer.get());
    let projects = move || match answer.get() {
        None => view! { <p class="muted" role="status">"Finding your projects…"</p> }.into_any(),
        Some(Err(error)) => view! { <Problem error /> }.into_any(),
        Some(Ok(Account { projects, problem, .. })) => {
            let links = projects.into_iter().map(|it| {
                let current = (it.base_path == base()).then_some("true");
                view! {
                    <a rel="external" href=format!("{}/", it.base_path) aria-current=current>
                        <span>{it.project}</span> " " <span class="muted">{it.role.word()}</span>
                    </a>
                }
            });
            (links.collect_view(), problem.map(|error| view! { <Problem error tone=Tone::Warning /> })).into_any()
        }
    };
    view! { <Popover class="switcher" label="Switch project".to_owned() text=String::new() on_open=ask>{projects}</Popover> }
}

#[component]
pub fn AccountMenu() -> impl IntoView {
    let Session { project, member, read_only_reason, change_denied, .. } = session()?;
    let member = member?;
    spawn_local(http::renew());
    let timer = set_interval_with_handle(|| spawn_local(http::renew()), RENEWAL_CHECK).ok();
    on_cleanup(move || timer.into_iter().for_each(|timer| timer.clear()));

    let limits = read_only_reason.map_or_else(|| change_denied.into_values().collect(), |reason| vec![reason]);
    let failure = RwSignal::new(None);
    let sign_out = move |_| spawn_local(async move { _ = failure.try_set(http::sign_out().await.err()) });
    let label = format!("Account of {}", member.name);
    Some(view! {
        <Popover class="account" label text=member.name>
            <p><span class="strong">{member.role.word()}</span> " in " {project}</p>
            {limits.into_iter().map(|limit| view! { <p class="muted">{limit}</p> }).collect_view()}
            <button type="button" on:click=sign_out>"Sign out"</button>
            {move || failure.get().map(|error| view! { <Problem error /> })}
        </Popover>
    })
}

/// A button and the panel under it, which Escape closes, and so does a click or the focus elsewhere.
#[component]
fn Popover(
    class: &'static str,
    label: String,
    text: String,
    #[prop(optional)] on_open: Option<Callback<()>>,
    children: Children,
) -> impl IntoView {
    let (is_open, whole, button) = (RwSignal::new(false), NodeRef::<html::Div>::new(), NodeRef::<html::Button>::new());
    let close_unless_inside = move |target: Option<web_sys::EventTarget>| {
        let node = target.as_ref().and_then(|target| target.dyn_ref());
        if !whole.get_untracked().is_some_and(|whole| whole.contains(node)) {
            is_open.set(false);
        }
    };
    let listeners = [
        window_event_listener(ev::pointerdown, move |event| close_unless_inside(event.target())),
        window_event_listener(ev::focusin, move |event| close_unless_inside(event.target())),
    ];
    on_cleanup(move || listeners.into_iter().for_each(|listener| listener.remove()));
    let toggle = move |_| {
        is_open.update(|is_open| *is_open = !*is_open);
        on_open.filter(|_| is_open.get_untracked()).into_iter().for_each(|on_open| on_open.run(()));
    };
    let escape = move |event: ev::KeyboardEvent| {
        if event.key() == "Escape" {
            is_open.set(false);
            button.get_untracked().map(|button| button.focus());
        }
    };
    view! {
        <div node_ref=whole class=format!("popover {class}") on:keydown=escape>
            <button node_ref=button type="button" aria-label=label aria-expanded=move || is_open.get().to_string() on:click=toggle>
                <span class="clip">{text}</span>
            </button>
            <div class="popover-panel" hidden=move || !is_open.get()>{children()}</div>
        </div>
    }
}
