//! A function's reply. Whatever it holds, it is shown as text or saved as a file.

use funcboard_api::{Payload, Reply};
use leptos::prelude::*;

use crate::{
    client::{address::href, export::download},
    components::{Badge, Notice, Tone},
    model::{
        format::{duration, size},
        json::indented,
    },
    pages::detail::Subject,
};

/// More would make the page slow; the download has it all.
const MAX_SHOWN_BYTES: usize = 200 * 1024;

#[component]
pub fn ReplyView(reply: Reply, logs: String) -> impl IntoView {
    let file_name = format!("{}-reply", expect_context::<Subject>().name());
    let warmth = match reply.cold_start {
        Some(true) => " · cold start",
        Some(false) => " · warm",
        None => "",
    };
    let facts = format!("{} · {}{warmth}", duration(reply.milliseconds), size(reply.size));
    let tone = if reply.is_undelivered { Tone::Bad } else { Tone::of_http_status(Some(reply.status)) };
    let Reply { status, reason, headers, body, cut, route, event_type, note, .. } = reply;
    let (shown, remark) = match &body {
        Payload::Base64(_) => (None, Some("The body is binary.")),
        Payload::Text(text) if text.is_empty() => (None, None),
        Payload::Text(text) => {
            let mut text = indented(text).unwrap_or_else(|| text.clone());
            let is_long = text.len() > MAX_SHOWN_BYTES;
            text.truncate(text.floor_char_boundary(MAX_SHOWN_BYTES));
            (Some(text), is_long.then_some("Only the first 200 KiB are shown."))
        }
    };
    let save = move |_| _ = body.to_bytes().map(|bytes| download(&file_name, &bytes));
    view! {
        <p class="status-line">
            <Badge tone>{format!("{status} {reason}")}</Badge>
            <span class="muted grow">{facts}</span>
            <a href=href(&logs) aria-label="Logs of this request">
                "Logs"
            </a>
        </p>
        {cut.map(|cut| view! { <Notice tone=Tone::Warning>{cut.explanation()}</Notice> })}
        {note.map(|note| view! { <p>{note}</p> })}
        {event_type.map(|event_type| view! { <p>"Reply event " <code>{event_type}</code></p> })}
        {shown
            .map(|text| {
                view! {
                    <pre tabindex="0" aria-label="Reply body" aria-live="off">
                        {text}
                    </pre>
                }
            })}
        {remark
            .map(|remark| {
                view! {
                    <p>
                        {remark} " " <button type="button" class="link" on:click=save>
                            "Download"
                        </button>
                    </p>
                }
            })}
        <details>
            <summary>{format!("Response headers ({})", headers.len())}</summary>
            <pre tabindex="0">
                {headers.iter().map(|(name, value)| format!("{name}: {value}\n")).collect::<String>()}
            </pre>
        </details>
        <p class="route muted">{format!("Sent {route}.")}</p>
    }
}
