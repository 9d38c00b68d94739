//! What has been typed and sent on a function's page. It belongs to the page and not to a tab, so a call goes on, and
//! its reply stays, whichever tab is shown.

use std::collections::HashMap;

use funcboard_api::{PairedReplies, Reply, Trigger};
use leptos::prelude::*;

use super::sender::Sender;
use crate::{
    client::{call::Call, storage::Shelf},
    model::draft::Draft,
    pages::detail::Subject,
};

#[derive(Clone, Copy)]
pub struct TestState {
    pub draft: RwSignal<Draft>,
    pub(super) sender: Sender,
    /// One request to two revisions. The answer has their names, since others may be compared by the time it comes.
    pub paired: Call<([String; 2], PairedReplies)>,
    /// Each trigger's "Fire now", by its kind and name.
    firings: StoredValue<HashMap<(String, String), Call<Reply>>>,
    page: StoredValue<Owner>,
}

impl TestState {
    pub fn new(subject: Subject) -> Self {
        Self {
            draft: Shelf::Tab.signal(subject.storage_key("draft")),
            sender: Sender::new(subject),
            paired: Call::new(),
            firings: StoredValue::default(),
            page: StoredValue::new(Owner::new()),
        }
    }

    pub fn firing(self, trigger: &Trigger) -> Call<Reply> {
        let key = (trigger.kind.clone(), trigger.name.clone());
        let page = self.page.get_value();
        *self.firings.write_value().entry(key).or_insert_with(|| page.with(Call::new))
    }
}
