//! The test panel: sends the function a request, and shows what came back.

mod curl;
mod events;
mod form;
mod recent;
mod reply;
mod sender;
mod state;

use curl::CopyAsCurl;
pub use form::RequestFields;
use funcboard_api::{Right, Session};
use leptos::{ev, html, prelude::*};
use recent::Recent;
use reply::ReplyView;
use sender::Outcome;
pub use state::TestState;

use super::Subject;
use crate::{
    client::call::CallState,
    components::{Card, Problem, Segments, Submit, submitting},
    model::draft::Draft,
};

#[component]
pub fn TestPanel() -> impl IntoView {
    let subject = expect_context::<Subject>();
    let session = expect_context::<Session>();
    // A request need not wait for the definition: the gateway checks again.
    let denied = Memo::new(move |_| {
        let definition = subject.definition.answer.get();
        definition.and_then(|definition| definition.denied.get(&Right::Invoke).cloned()).or(session.why_not_invoke())
    });
    let TestState { draft, sender, .. } = expect_context();
    let is_waiting = Signal::derive(move || sender.call.is_waiting());
    let reply_box = NodeRef::<html::Div>::new();
    let least_height = RwSignal::new(0);
    let send = move || {
        if denied.read_untracked().is_none() {
            least_height.set(0);
            sender.send(draft.get_untracked());
        }
    };
    // If the page got shorter, the browser could scroll it, and another request's Repeat would be under the pointer.
    let on_repeat = move |earlier: Draft| {
        least_height.set(reply_box.get_untracked().map_or(0, |reply_box| reply_box.offset_height()));
        sender.send(earlier);
    };
    let on_key = move |event: ev::KeyboardEvent| match event.key().as_str() {
        "Enter" if event.ctrl_key() || event.meta_key() => {
            event.prevent_default();
            send();
        }
        "Escape" => sender.cancel(),
        _ => {}
    };
    let say = |text: &'static str| view! { <p class="muted">{text}</p> }.into_any();
    let outcome = move || match sender.call.state() {
        CallState::Idle => ().into_any(),
        CallState::Waiting => say("Waiting for the reply…"),
        CallState::Done(Outcome::Cancelled) => say("Cancelled. The function may still have received the request."),
        CallState::Done(Outcome::Replied { reply, logs }) => view! { <ReplyView reply=*reply logs /> }.into_any(),
        CallState::Failed(error) => view! { <Problem error /> }.into_any(),
    };
    let kinds = move || {
        view! {
            <Segments
                label="Kind of request"
                choices=[(false, "HTTP"), (true, "CloudEvent")]
                chosen=move || draft.read().is_event
                on_choose=move |is_event| draft.write().is_event = is_event
            />
        }
    };
    view! {
        <Card title="Test invocation" class="test" tools=kinds is_flush=true on:keydown=on_key>
            <form on:submit=submitting(send)>
                <RequestFields draft />
                <div class="actions">
                    <Submit label="Send" denied is_waiting />
                    <Show when=move || is_waiting.get()>
                        <button type="button" class="button" on:click=move |_| sender.cancel()>
                            "Cancel"
                        </button>
                    </Show>
                    <span class="muted" hidden=move || is_waiting.get() || denied.read().is_some()>
                        "Ctrl+Enter"
                    </span>
                    <CopyAsCurl draft />
                </div>
            </form>
            <Recent sender draft denied on_repeat />
            <div
                node_ref=reply_box
                class="outcome"
                role="region"
                aria-label="Reply"
                aria-live="polite"
                style:min-height=move || format!("{}px", least_height.get())
            >
                {outcome}
            </div>
        </Card>
    }
}
