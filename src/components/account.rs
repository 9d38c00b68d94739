//! The project in the breadcrumbs, and the signed-in user.

use funcboard_api::Session;
use leptos::prelude::*;

/// The first items of the breadcrumbs.
#[component]
pub fn ProjectCrumbs() -> impl IntoView {
    view! {
        {use_context::<Session>().map(|session| view! { <li class="context">{session.project}</li> })}
        <li class="context">"Operations"</li>
    }
}

/// A personal gateway has no accounts.
#[component]
pub fn AccountMenu() -> impl IntoView {}
