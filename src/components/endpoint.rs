use std::time::Duration;

use leptos::{prelude::*, task::spawn_local};

use crate::{client::export::copy, model::links::is_web_address};

/// A function's URL. It is a link only where following it could work and do no harm.
#[component]
pub fn Endpoint(url: String, is_internal: bool, #[prop(optional)] is_short: bool) -> impl IntoView {
    let text = match url.split_once("://") {
        Some((_, without_scheme)) if is_short => without_scheme.to_owned(),
        _ => url.clone(),
    };
    let address = if is_web_address(&url) && !is_internal {
        view! {
            <a
                class="mono clip"
                href=url.clone()
                title=url.clone()
                target="_blank"
                rel="noopener noreferrer"
            >
                {text}
            </a>
        }
        .into_any()
    } else {
        view! {
            <span class="mono clip muted" title=url.clone()>
                {text}
            </span>
        }
        .into_any()
    };
    view! {
        <span class="endpoint">
            {is_internal
                .then(|| {
                    view! {
                        <span
                            class="chip"
                            title="Cluster-local: reachable only from inside the cluster"
                        >
                            "internal"
                        </span>
                    }
                })} {address} <CopyButton label=format!("Copy {url}") text=url />
        </span>
    }
}

/// A function's URL as two icons, for where there is no room for its text.
#[component]
pub fn EndpointIcons(
    url: ReadSignal<Option<String>>,
    is_internal: ReadSignal<bool>,
) -> impl IntoView {
    let text = Signal::derive(move || url.get().unwrap_or_default());
    let link = move || {
        let url = url.get()?;
        if is_web_address(&url) && !is_internal.get() { Some(url) } else { None }
    };
    view! {
        <span class="endpoint" title=text hidden=move || url.read().is_none()>
            <CopyButton label=Signal::derive(move || format!("Copy {}", text.get())) text />
            <a
                class="icon"
                href=link
                hidden=move || link().is_none()
                aria-label=move || format!("Open {}", text.get())
                target="_blank"
                rel="noopener noreferrer"
            >
                <svg viewBox="0 0 16 16" aria-hidden="true">
                    <path d="M9.5 2.5h4v4M13.5 2.5 7.5 8.5M11.5 9.5v4h-9v-9h4" />
                </svg>
            </a>
        </span>
    }
}

#[component]
pub fn CopyButton(
    #[prop(into)] label: Signal<String>,
    #[prop(into)] text: Signal<String>,
) -> impl IntoView {
    let (last_copy, set_last_copy) = signal(None);
    let on_click = move |_| {
        let text = text.get_untracked();
        spawn_local(async move {
            let outcome = if copy(&text).await { "Copied" } else { "Could not copy" };
            set_last_copy.try_set(Some((text, outcome)));
            set_timeout(move || _ = set_last_copy.try_set(None), Duration::from_millis(1_500));
        });
    };
    // The button may since have been given another text, which has not been copied.
    let outcome = move || {
        let (copied, outcome) = last_copy.get()?;
        if copied == *text.read() { Some(outcome) } else { None }
    };
    view! {
        <span class="copy">
            <button type="button" class="icon" aria-label=label title="Copy" on:click=on_click>
                <svg viewBox="0 0 16 16" aria-hidden="true">
                    <path d="M7 5.5h5.5a1.5 1.5 0 0 1 1.5 1.5v5.5a1.5 1.5 0 0 1-1.5 1.5H7a1.5 1.5 0 0 1-1.5-1.5V7A1.5 1.5 0 0 1 7 5.5ZM2.5 10V4A1.5 1.5 0 0 1 4 2.5h6" />
                </svg>
            </button>
            <span aria-live="polite" class:tip=move || outcome().is_some()>
                {outcome}
            </span>
        </span>
    }
}
