//! Cards, tabs and dialogs.

use leptos::{html, prelude::*};

use crate::client::browser::href;

#[component]
pub fn Card(title: &'static str, #[prop(optional)] remark: &'static str, children: Children) -> impl IntoView {
    view! {
        <section class="card" aria-label=title>
            <header><h2>{title}</h2><span class="muted">{remark}</span></header>
            <div class="body">{children()}</div>
        </section>
    }
    .into_any()
}

/// Each is a label and an address.
#[component]
pub fn Tabs(
    label: &'static str,
    #[prop(into)] tabs: Signal<Vec<(&'static str, String)>>,
    #[prop(into)] chosen: Signal<&'static str>,
) -> impl IntoView {
    let tabs = Memo::new(move |_| tabs.get());
    let tab = move |(text, path): (&'static str, String)| view! { <a href=href(&path) aria-current=move || (chosen.get() == text).then_some("page")>{text}</a> };
    view! { <nav class="tabs" aria-label=label>{move || tabs.get().into_iter().map(tab).collect_view()}</nav> }
        .into_any()
}

/// The browser keeps the focus inside it, closes it on Escape, and then gives the focus back.
#[component]
pub fn Dialog(
    #[prop(into)] label: Signal<String>,
    #[prop(into)] is_open: Signal<bool>,
    #[prop(into)] on_close: Callback<()>,
    children: Children,
) -> impl IntoView {
    let element = NodeRef::<html::Dialog>::new();
    Effect::new(move || match element.get() {
        Some(dialog) if is_open.get() && !dialog.open() => drop(dialog.show_modal()),
        Some(dialog) if !is_open.get() => dialog.close(),
        _ => {}
    });
    view! { <dialog node_ref=element aria-label=label on:close=move |_| on_close.run(())>{children()}</dialog> }
        .into_any()
}

pub fn loading(what: &str) -> AnyView {
    view! { <p class="placeholder" role="status">{format!("Loading {what}…")}</p> }.into_any()
}
