use leptos::prelude::*;

use crate::client::address::href;

#[component]
pub fn Tabs(
    label: &'static str,
    /// Each is a label and an address.
    #[prop(into)]
    tabs: Signal<Vec<(&'static str, String)>>,
    #[prop(into)] chosen: Signal<&'static str>,
) -> impl IntoView {
    let tabs = Memo::new(move |_| tabs.get());
    let tab = move |(text, path): (&'static str, String)| {
        view! {
            <a href=href(&path) aria-current=move || (chosen.get() == text).then_some("page")>
                {text}
            </a>
        }
    };
    view! {
        <nav class="tabs" aria-label=label>
            {move || tabs.get().into_iter().map(tab).collect_view()}
        </nav>
    }
}
