//! The test panel: sends the function a request, and shows what came back.

mod events;
mod form;
mod reply;

pub use form::RequestFields;
use funcboard_api::{CurlCommand, Error, Reply, Result, Right, Session};
use leptos::{ev, prelude::*, task::spawn_local};
use reply::{ReplyView, timing};
use web_sys::AbortController;

use super::Subject;
use crate::{
    client::{browser::copy, clock::now, http, storage::Shelf},
    components::{Notice, Problem, Segments, Tone},
    model::draft::{Draft, Sent, remember},
};

#[derive(Clone, Default)]
enum Outcome {
    #[default]
    Nothing,
    Waiting,
    Cancelled,
    /// With the address of its logs.
    Replied(Box<Reply>, String),
    Failed(Error),
}

#[derive(Clone, Copy)]
struct Sender {
    subject: Subject,
    outcome: RwSignal<Outcome>,
    recent: RwSignal<Vec<Sent>>,
    in_flight: RwSignal<Option<AbortController>, LocalStorage>,
}

impl Sender {
    fn is_busy(self) -> bool {
        self.in_flight.read().is_some()
    }

    fn send(self, draft: Draft) {
        let (Ok(controller), None) = (AbortController::new(), self.in_flight.get_untracked()) else { return };
        let invocation = match draft.invocation() {
            Ok(invocation) => invocation,
            Err(error) => return self.outcome.set(Outcome::Failed(error)),
        };
        let (path, signal) = (self.subject.address.read_value().api("invoke"), controller.signal());
        let tagged = self
            .subject
            .detail
            .read_untracked()
            .tags
            .iter()
            .find(|tag| tag.name == draft.tag)
            .and_then(|tag| tag.revision.clone());
        // The cluster's clock may be a little behind this one.
        let logs =
            format!("logs&since={}{}", now() - 2, tagged.map(|name| format!("&revision={name}")).unwrap_or_default());
        let logs = self.subject.address.read_value().tab(&logs);
        self.in_flight.set(Some(controller));
        self.outcome.set(Outcome::Waiting);
        spawn_local(async move {
            let result: Result<Reply> = http::post(&path, &invocation, Some(&signal)).await;
            if self.outcome.is_disposed() {
                return;
            }
            let (status, summary, outcome) = match result {
                _ if signal.aborted() => (None, "cancelled".into(), Outcome::Cancelled),
                Ok(reply) => (Some(reply.status), timing(&reply), Outcome::Replied(Box::new(reply), logs)),
                Err(error) => (None, "no reply".into(), Outcome::Failed(error)),
            };
            self.recent.update(|recent| remember(recent, Sent { draft, status, summary }));
            self.in_flight.set(None);
            self.outcome.set(outcome);
            self.subject.invoked.notify();
        });
    }

    fn cancel(self) {
        self.in_flight.try_get_untracked().flatten().inspect(AbortController::abort);
    }
}

#[component]
pub fn TestPanel() -> impl IntoView {
    let (subject, session) = (expect_context::<Subject>(), expect_context::<Session>());
    let denied = Memo::new(move |_| {
        let reason = subject.definition.read().as_ref().and_then(|it| it.denied.get(&Right::Invoke).cloned());
        reason.or_else(|| session.why_not_invoke())
    });
    let is_denied = Signal::derive(move || denied.read().is_some());
    let page = subject.address.read_value().page();
    let draft = Shelf::Tab.signal::<Draft>(format!("draft{page}"));
    let sender = Sender {
        subject,
        outcome: RwSignal::default(),
        recent: Shelf::Tab.signal(format!("recent{page}")),
        in_flight: RwSignal::new_local(None),
    };
    on_cleanup(move || sender.cancel());

    let submit = move |event: &web_sys::Event| {
        event.prevent_default();
        if !is_denied.get_untracked() {
            sender.send(draft.get_untracked());
        }
    };
    let on_key = move |event: ev::KeyboardEvent| match event.key().as_str() {
        "Enter" if event.ctrl_key() || event.meta_key() => submit(&event),
        "Escape" => sender.cancel(),
        _ => {}
    };
    let outcome = move || match sender.outcome.get() {
        Outcome::Nothing => ().into_any(),
        Outcome::Waiting => view! { <p class="muted">"Waiting for the reply…"</p> }.into_any(),
        Outcome::Cancelled => {
            view! { <p class="muted">"Cancelled. The function may still have received the request."</p> }.into_any()
        }
        Outcome::Replied(reply, logs) => view! { <ReplyView reply=*reply logs /> }.into_any(),
        Outcome::Failed(error) => view! { <Problem error /> }.into_any(),
    };
    view! {
        <section class="card test" aria-label="Test invocation" on:keydown=on_key>
            <header>
                <h2>"Test invocation"</h2>
                <Segments
                    label="Kind of request"
                    choices=vec!["HTTP", "CloudEvent"]
                    chosen=Signal::derive(move || usize::from(draft.read().is_event))
                    on_choose=move |index: usize| draft.write().is_event = index == 1
                />
            </header>
            <form on:submit=move |event| submit(&event)>
                <RequestFields draft />
                {move || denied.get().map(|reason| view! { <Notice tone=Tone::Neutral>{reason}</Notice> })}
                <div class="actions">
                    // Not `disabled` while busy: that would drop the keyboard's focus.
                    <button type="submit" class="button primary" disabled=is_denied aria-disabled=move || sender.is_busy().then_some("true")>"Send"</button>
                    <Show when=move || sender.is_busy() fallback=|| view! { <span class="muted">"Ctrl+Enter"</span> }>
                        <button type="button" class="button" on:click=move |_| sender.cancel()>"Cancel"</button>
                    </Show>
                    <CopyAsCurl draft />
                </div>
            </form>
            <div class="outcome" role="region" aria-label="Reply" aria-live="polite">{outcome}</div>
            <Recent sender draft is_denied />
        </section>
    }
}

/// The gateway writes the command, since only it knows the way to the function.
#[component]
fn CopyAsCurl(draft: RwSignal<Draft>) -> impl IntoView {
    let address = expect_context::<Subject>().address;
    let made = RwSignal::new(None::<Result<(String, bool)>>);
    Effect::watch(move || draft.track(), move |(), _, _| made.set(None), false);
    let on_click = move |_| {
        let (path, invocation) = (address.read_value().api("curl"), draft.read_untracked().invocation());
        let make = async move {
            let CurlCommand { command } = http::post(&path, &invocation?, None).await?;
            let is_copied = copy(&command).await;
            Ok((command, is_copied))
        };
        spawn_local(async move { _ = made.try_set(Some(make.await)) });
    };
    let result = move || {
        match made.get()? {
        Err(error) => Some(view! { <Problem error /> }.into_any()),
        Ok((command, is_copied)) => Some(view! {
            <p class="muted" role="status">{if is_copied { "Copied:" } else { "The browser refused to copy it; select it here:" }}</p>
            <pre tabindex="0" aria-label="curl command">{command}</pre>
        }.into_any()),
    }
    };
    view! {
        <button type="button" class="link" on:click=on_click>"Copy as curl"</button>
        <div class="curl">{result}</div>
    }
}

#[component]
fn Recent(sender: Sender, draft: RwSignal<Draft>, is_denied: Signal<bool>) -> impl IntoView {
    // Rows are keyed by place, so that the focus stays in the list when a request moves to its top.
    let row = move |index: usize| {
        let sent = Memo::new(move |_| sender.recent.read().get(index).cloned());
        let title = move || sent.read().as_ref().map(|sent| sent.draft.title()).unwrap_or_default();
        let status = move || sent.read().as_ref()?.status;
        let with_draft =
            move |action: &dyn Fn(Draft)| sent.get_untracked().into_iter().for_each(|sent| action(sent.draft));
        view! {
            <li>
                <span class=move || Tone::of_http_status(status()).class("badge mono")>{move || status().map_or("–".into(), |it| it.to_string())}</span>
                <button type="button" class="mono clip" title="Put it in the form" on:click=move |_| with_draft(&|it| draft.set(it))>{title}</button>
                <span class="muted">{move || sent.get().map(|sent| sent.summary)}</span>
                <button type="button" class="link" disabled=is_denied aria-label=move || format!("Repeat {}", title()) on:click=move |_| with_draft(&|it| sender.send(it))>
                    "Repeat"
                </button>
            </li>
        }
    };
    view! {
        <Show when=move || !sender.recent.read().is_empty()>
            <div class="recent">
                <h3>"Recent"</h3>
                <ul aria-label="Recent requests"><For each=move || 0..sender.recent.read().len() key=|index| *index children=row /></ul>
            </div>
        </Show>
    }
}
