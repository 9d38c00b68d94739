use leptos::prelude::*;

use crate::{
    client::address::href,
    components::{Notice, Tone},
    model::links::setup_page,
};

#[component]
pub fn NoEventing(environment: String) -> impl IntoView {
    let install = href(&format!("{}?eventing", setup_page(&environment)));
    view! {
        <Notice tone=Tone::Info>
            <p>
                "Knative Eventing is not installed, and schedules and pub/sub need it. "
                <a href=install>"Install Eventing"</a>
            </p>
        </Notice>
    }
}
