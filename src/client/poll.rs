//! The one way to load something that is not on the stream.

use std::time::Duration;

use funcboard_api::Error;
use leptos::{prelude::*, task::spawn_local};
use serde::de::DeserializeOwned;

use super::{clock::use_clock, http};
use crate::components::{Problem, Tone};

/// Lets scrolling and typing settle before anything is asked.
const SETTLE: Duration = Duration::from_millis(120);

/// The last answer stays while the next one loads, and when that fails.
pub struct Polled<Input: 'static, Answer: 'static> {
    /// With the input that it answers.
    pub answer: RwSignal<Option<(Input, Answer)>>,
    pub error: RwSignal<Option<Error>>,
    pub refresh: Trigger,
}

impl<Input, Answer> Clone for Polled<Input, Answer> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Input, Answer> Copy for Polled<Input, Answer> {}

impl<Input: Send + Sync + 'static, Answer: Send + Sync + 'static> Polled<Input, Answer> {
    /// Why the last load failed, if it did.
    pub fn problem(self) -> AnyView {
        let error = Memo::new(move |_| self.error.get().map(|error| (error, self.answer.read().is_some())));
        let shown = move || {
            let (mut error, is_stale) = error.get()?;
            error.message.insert_str(0, if is_stale { "What is shown may be out of date. " } else { "" });
            Some(view! { <Problem error tone=if is_stale { Tone::Warning } else { Tone::Bad } /> })
        };
        shown.into_any()
    }
}

/// Loads when `input` changes, and every `seconds` while the tab is visible. With no path it loads nothing.
pub fn poll<Input, Answer>(
    input: Memo<Input>,
    path: impl Fn(&Input) -> Option<String> + 'static,
    seconds: impl Fn() -> i64 + Send + Sync + 'static,
) -> Polled<Input, Answer>
where
    Input: Clone + PartialEq + Send + Sync + 'static,
    Answer: DeserializeOwned + Send + Sync + 'static,
{
    let polled = Polled { answer: RwSignal::new(None), error: RwSignal::new(None), refresh: Trigger::new() };
    let (clock, began) = (use_clock(), super::clock::now());
    let round = Memo::new(move |last: Option<&i64>| {
        let round = (clock.get() - began).max(0) / seconds();
        last.filter(|_| document().hidden()).map_or(round, |last| *last)
    });
    let loading = StoredValue::new(None::<Input>);
    Effect::new(move || {
        // A memo that is only tracked, and never read, does not run.
        round.get();
        polled.refresh.track();
        let asked = input.get();
        let Some(path) = path(&asked).filter(|_| loading.read_value().as_ref() != Some(&asked)) else { return };
        loading.set_value(Some(asked.clone()));
        let load = async move {
            let is_wanted = || loading.try_with_value(|loading| loading.as_ref() == Some(&asked)) == Some(true);
            if !is_wanted() {
                return;
            }
            let result = http::get(&path).await;
            if is_wanted() {
                loading.set_value(None);
                polled.error.set(result.map(|answer| polled.answer.set(Some((asked, answer)))).err());
            }
        };
        set_timeout(move || spawn_local(load), SETTLE);
    });
    polled
}
