//! The invocations of the rows in view.

use funcboard_api::{FunctionKey, NoData, Range, Sparklines};
use leptos::prelude::*;

use crate::{
    client::poll::{Polled, poll},
    model::{chart, format::figure, links::sparklines_api},
    reactive::Lasting,
};

#[derive(Clone, Copy)]
pub struct Rates {
    polled: Polled<Sparklines>,
    /// The functions that the answer is about. It leaves out those with no requests.
    answered: Lasting<Memo<Vec<FunctionKey>>>,
}

impl Rates {
    pub fn poll(environment: String, range: Range, wanted: Memo<Vec<FunctionKey>>) -> Self {
        let path = move || (!wanted.read().is_empty()).then(|| sparklines_api(&environment, &wanted.read()));
        let polled = poll(path, move || if range == Range::FiveMinutes { 3 } else { 30 });
        polled.retry_while(|answer: &Sparklines| answer.no_data.as_ref().is_some_and(NoData::may_pass));
        let answered = Memo::new(
            move |last: Option<&Vec<_>>| {
                if polled.is_current() { wanted.get() } else { last.cloned().unwrap_or_default() }
            },
        );
        Self { polled, answered: Lasting(answered) }
    }

    pub fn gap(self) -> Option<NoData> {
        self.polled.error.get().map(Into::into).or_else(|| self.polled.answer.read().as_ref()?.no_data.clone())
    }

    /// Its rates, or a word for why it has none.
    fn of(self, key: &FunctionKey) -> Result<Vec<Option<f64>>, &'static str> {
        let is_answered = self.answered.read().contains(key);
        match &*self.polled.answer.read() {
            _ if self.gap().is_some() => Err("no data"),
            Some(answer) if is_answered => answer.rates.get(key).cloned().ok_or("no requests"),
            _ => Err("…"),
        }
    }
}

#[component]
pub fn Sparkline(function: Memo<FunctionKey>, rates: Rates) -> impl IntoView {
    let own = Memo::new(move |_| rates.of(&function.read()));
    move || {
        let rates = match own.get() {
            Ok(rates) => rates,
            Err(why) => return view! { <span class="muted">{why}</span> }.into_any(),
        };
        let (line, area) = chart::sparkline(&rates);
        let peak = rates.iter().flatten().copied().fold(0.0, f64::max);
        let label = format!("Invocations, peaking at {} a second", figure(peak));
        view! {
            <span class="sparkline">
                <svg viewBox="0 0 100 24" preserveAspectRatio="none" role="img" aria-label=label>
                    <path class="area" d=area />
                    <path class="line" d=line />
                </svg>
                {rates.last().copied().flatten().map(|rate| format!("{}/s", figure(rate)))}
            </span>
        }
        .into_any()
    }
}
