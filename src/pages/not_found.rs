use leptos::prelude::*;

use crate::{client::address::href, components::Page};

#[component]
pub fn NotFoundPage() -> impl IntoView {
    view! {
        <Page>
            <NotFound title="Page not found" explanation="There is no page at this address." />
        </Page>
    }
}

#[component]
pub fn NotFound(title: &'static str, #[prop(into)] explanation: String) -> impl IntoView {
    view! {
        <div class="empty">
            <h1>{title}</h1>
            <p class="muted">{explanation}</p>
            <p>
                <a href=href("/")>"See all functions"</a>
            </p>
        </div>
    }
}
