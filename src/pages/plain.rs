//! The pages that only say something.

use leptos::prelude::*;

use crate::{client::browser::href, components::Page};

#[component]
pub fn ConnectingPage() -> impl IntoView {
    view! { <Page><h1>"Serverless"</h1><p class="muted" role="status">"Connecting to the gateway…"</p></Page> }
}

#[component]
pub fn TokenPage() -> impl IntoView {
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
