//! The lines that have come for what is selected.

use std::sync::Arc;

use funcboard_api::{Error, LogLine, LogSelection, Topic, TopicUpdate, UnixTime};
use leptos::prelude::*;

use crate::{
    client::stream::{Link, Stream},
    model::{links::Address, log_buffer::LogBuffer},
    pages::detail::Subject,
    reactive::effect,
};

#[derive(Clone, Copy)]
pub struct Feed {
    buffer: RwSignal<LogBuffer>,
    /// The buffer as it was when the user paused. It fills on meanwhile.
    paused: RwSignal<Option<LogBuffer>>,
    /// How many are followed, once the gateway has said.
    pub pods: RwSignal<Option<usize>>,
    pub problem: Memo<Option<Error>>,
}

impl Feed {
    pub fn follow(subject: Subject, selection: RwSignal<LogSelection>) -> Self {
        let stream = expect_context::<Stream>();
        let reported = RwSignal::new(None);
        let feed = Self {
            buffer: RwSignal::default(),
            paused: RwSignal::new(None),
            pods: RwSignal::new(None),
            problem: Memo::new(move |_| reported.get()),
        };
        let receive = move |update| match update {
            TopicUpdate::Logs(batch) => {
                feed.pods.set(Some(batch.pods));
                reported.set(batch.problem.clone());
                feed.buffer.write().add(batch);
            }
            TopicUpdate::Failed(error) => reported.set(Some(error)),
            _ => {}
        };
        effect(move || {
            feed.buffer.set(LogBuffer::default());
            feed.pods.set(None);
            feed.resume();
            let Address { environment, key } = subject.address.get_value();
            stream.subscribe(Topic::Logs { environment, function: key, selection: selection.get() }, receive);
        });
        effect(move || {
            if stream.link.get() != Link::Open {
                feed.buffer.update_untracked(LogBuffer::expect_replay);
            }
        });
        feed
    }

    pub fn is_paused(self) -> bool {
        self.paused.read().is_some()
    }

    pub fn pause(self) {
        self.paused.write().get_or_insert_with(|| self.buffer.get_untracked());
    }

    pub fn resume(self) {
        self.paused.set(None);
    }

    pub fn matching(self, search: &str, since: UnixTime) -> Vec<(u64, Arc<LogLine>)> {
        match &*self.paused.read() {
            Some(paused) => paused.matching(search, since),
            None => self.buffer.read().matching(search, since),
        }
    }

    pub fn summary(self, matching: usize) -> String {
        self.buffer.read().summary(matching, self.paused.read().as_ref())
    }
}
