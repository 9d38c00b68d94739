//! Sends one test request at a time, and remembers the last few.

use std::sync::Arc;

use funcboard_api::{Reply, Result};
use leptos::prelude::*;
use web_sys::AbortController;

use crate::{
    client::{call::Call, clock::now, http, storage::Shelf},
    model::{
        draft::{Draft, Sent, remember},
        format::timing,
    },
    pages::detail::Subject,
};

/// The cluster's clock may be this far behind the browser's.
const CLOCK_SLACK_SECONDS: i64 = 2;

#[derive(Clone)]
pub enum Outcome {
    /// `logs` is the address of the request's own lines.
    Replied {
        reply: Box<Reply>,
        logs: String,
    },
    Cancelled,
}

#[derive(Clone, Copy)]
pub struct Sender {
    pub call: Call<Outcome>,
    pub recent: RwSignal<Vec<Sent>>,
    /// The request that `call` is about.
    latest: RwSignal<Option<Arc<Draft>>>,
    subject: Subject,
    in_flight: StoredValue<Option<AbortController>, LocalStorage>,
}

impl Sender {
    pub fn new(subject: Subject) -> Self {
        let recent = Shelf::Tab.signal(subject.storage_key("recent"));
        let sender = Self {
            call: Call::new(),
            recent,
            latest: RwSignal::new(None),
            subject,
            in_flight: StoredValue::new_local(None),
        };
        on_cleanup(move || sender.cancel());
        sender
    }

    pub fn send(self, draft: Draft) {
        if self.call.is_waiting() {
            return;
        }
        self.latest.set(None);
        let invocation = match draft.invocation() {
            Ok(invocation) => invocation,
            Err(error) => return self.call.send(async { Err(error) }),
        };
        let controller = AbortController::new().ok();
        let abort = controller.as_ref().map(AbortController::signal);
        self.in_flight.set_value(controller);
        let path = self.subject.api("invoke");
        let logs = self.logs_from_now(&draft.tag);
        let request = async move {
            let reply = http::post_until(&path, &invocation, abort.as_ref()).await;
            if abort.is_some_and(|abort| abort.aborted()) {
                return Ok(Outcome::Cancelled);
            }
            Ok(Outcome::Replied { reply: reply?, logs })
        };
        // It is listed at once: the list then changes only at the user's own hand, and keeps a trace of a call whose
        // page is closed before the reply comes.
        let draft = Arc::new(draft);
        let unanswered = Sent { draft: draft.clone(), summary: "left before the reply".into(), ..Sent::default() };
        remember(&mut self.recent.write(), unanswered);
        self.latest.set(Some(draft.clone()));
        self.call.send_then(request, move |outcome| self.record(draft, outcome));
    }

    pub fn is_waiting_for(self, request: &Arc<Draft>) -> bool {
        self.call.is_waiting() && self.latest.read().as_ref() == Some(request)
    }

    pub fn cancel(self) {
        if let Some(controller) = self.in_flight.try_get_value().flatten() {
            controller.abort();
        }
    }

    fn logs_from_now(self, tag: &str) -> String {
        let detail = self.subject.detail.get_untracked();
        let revision = detail.tags.iter().find(|each| each.name == tag).and_then(|tag| tag.revision.as_deref());
        self.subject.address.read_value().logs(revision, Some(now() - CLOCK_SLACK_SECONDS))
    }

    fn record(self, draft: Arc<Draft>, outcome: Result<Outcome>) {
        let sent = match outcome {
            Ok(Outcome::Replied { reply, .. }) => Sent {
                draft,
                status: Some(reply.status),
                is_undelivered: reply.is_undelivered,
                summary: timing(&reply),
            },
            Ok(Outcome::Cancelled) => Sent { draft, summary: "cancelled".into(), ..Sent::default() },
            Err(_) => Sent { draft, summary: "no reply".into(), ..Sent::default() },
        };
        remember(&mut self.recent.write(), sent);
        self.subject.invoked.notify();
    }
}
