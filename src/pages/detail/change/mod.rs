//! The one way to write: a form or a button proposes an edit, the gateway previews it, and the user confirms.

mod action;
mod form;
mod review;

pub use action::{Action, ReviewButton};
pub use form::{DefinitionForm, Form};
use funcboard_api::{Change, Differences, Edit, Result};
use leptos::prelude::*;
pub use review::ReviewDialog;

use super::Subject;
use crate::{
    client::{
        address::{AddressBar, use_address_bar},
        call::Call,
        http,
    },
    components::Refusal,
    model::editing::Saved,
};

#[derive(Clone)]
pub struct Proposal {
    /// The dialog's.
    pub title: &'static str,
    pub edit: Edit,
    /// By default the one on the page now.
    pub version: Option<String>,
    /// The form that shows a refusal. Without one, the dialog does.
    pub refusal: Option<Refusal>,
    /// Hears how it ended, unless it was cancelled.
    pub on_end: Option<Callback<Result<Differences>>>,
}

impl Proposal {
    pub fn new(title: &'static str, edit: Edit) -> Self {
        Self { title, edit, version: None, refusal: None, on_end: None }
    }
}

/// What the dialog shows.
#[derive(Clone)]
struct Review {
    proposal: Proposal,
    preview: Result<Differences>,
}

#[derive(Clone, Copy)]
pub struct Changer {
    subject: Subject,
    address_bar: AddressBar,
    call: Call<Differences>,
    review: RwSignal<Option<Review>>,
    pub last_saved: RwSignal<Option<Saved>>,
}

impl Changer {
    pub fn new(subject: Subject) -> Self {
        Self {
            subject,
            address_bar: use_address_bar(),
            call: Call::new(),
            review: RwSignal::new(None),
            last_saved: RwSignal::new(None),
        }
    }

    pub fn propose(self, mut proposal: Proposal) {
        let on_page = || Some(self.subject.definition.answer.read_untracked().as_ref()?.version.clone());
        proposal.version = proposal.version.or_else(on_page);
        if let Some(refusal) = proposal.refusal {
            refusal.0.set(None);
        }
        self.last_saved.set(None);
        self.call.send_then(self.request(&proposal, true), move |preview| match preview {
            Ok(_) => self.review.set(Some(Review { proposal, preview })),
            Err(_) => self.end(proposal, preview),
        });
    }

    fn confirm(self) {
        if let Some(Review { proposal, preview: Ok(_) }) = self.review.get_untracked() {
            self.call.send_then(self.request(&proposal, false), move |outcome| self.end(proposal, outcome));
        }
    }

    fn request(self, proposal: &Proposal, dry_run: bool) -> impl Future<Output = Result<Differences>> + use<> {
        let path = self.subject.api("change");
        let version = proposal.version.clone().unwrap_or_default();
        let change = Change { version, edit: proposal.edit.clone(), dry_run };
        async move { http::post(&path, &change).await }
    }

    fn end(self, proposal: Proposal, outcome: Result<Differences>) {
        if proposal.edit == Edit::Delete && outcome.is_ok() {
            return self.address_bar.open("/");
        }
        let on_end = proposal.on_end;
        self.review.set(None);
        // The user may have gone to another tab meanwhile, and the form with them.
        match (&outcome, proposal.refusal.filter(|refusal| !refusal.0.is_disposed())) {
            (Ok(done), _) => self.last_saved.set(Some(Saved { title: proposal.title, generation: done.generation })),
            (Err(error), Some(refusal)) => refusal.0.set(Some(error.clone())),
            (Err(_), None) => self.review.set(Some(Review { proposal, preview: outcome.clone() })),
        }
        self.subject.reload();
        if let Some(on_end) = on_end {
            on_end.try_run(outcome);
        }
    }
}
