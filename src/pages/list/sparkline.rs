//! The invocations of the rows in view.

use funcboard_api::{FunctionKey, NoData, Range, Sparklines};
use leptos::prelude::*;

use super::usage::refresh_seconds;
use crate::{
    client::poll::{Polled, poll},
    model::{chart, format::figure, links::sparklines_api},
    reactive::watch,
};

#[derive(Clone, Copy)]
pub struct Rates {
    polled: Polled<Sparklines>,
}

impl Rates {
    pub fn poll(environment: String, range: Memo<Range>, wanted: Memo<Vec<FunctionKey>>) -> Self {
        let path = move || {
            if wanted.read().is_empty() {
                return None;
            }
            Some(sparklines_api(&environment, &wanted.read(), range.get()))
        };
        let polled = poll(path, move || refresh_seconds(range.get()));
        watch(move || range.get(), move || polled.start_over());
        polled.retry_while(|answer: &Sparklines| {
            answer.no_data.as_ref().is_some_and(NoData::may_pass)
        });
        Self { polled }
    }

    pub fn gap(self) -> Option<NoData> {
        if let Some(error) = self.polled.error.get() {
            return Some(error.into());
        }
        self.polled.answer.read().as_ref()?.no_data.clone()
    }

    /// Returns a function's requests and errors, each per second. If there are none, the figure
    /// beside the sparkline says why.
    fn of(self, key: &FunctionKey) -> Option<[Vec<Option<f64>>; 2]> {
        if self.polled.error.read().is_some() {
            return None;
        }
        let answer = self.polled.answer.read();
        let answer = answer.as_ref()?;
        Some([answer.rates.get(key)?.clone(), answer.errors.get(key).cloned().unwrap_or_default()])
    }
}

#[component]
pub fn Sparkline(function: ReadSignal<FunctionKey>, rates: Rates) -> impl IntoView {
    let own = Memo::new(move |_| rates.of(&function.read()));
    move || {
        let [rates, errors] = own.get()?;
        let (line, area) = chart::sparkline(&rates);
        let peak = chart::peak(&rates);
        let bars = chart::error_bars(&errors, peak);
        let with_errors = if bars.is_empty() { "" } else { ", with errors" };
        let label = format!("Invocations, peaking at {} a second{with_errors}", figure(peak));
        Some(view! {
            <svg
                class="sparkline"
                viewBox="0 0 100 24"
                preserveAspectRatio="none"
                role="img"
                aria-label=label
            >
                <path class="area" d=area />
                <path class="line" d=line />
                <path class="errors" d=bars />
            </svg>
        })
    }
}
