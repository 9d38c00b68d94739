//! The charts, and the choice of their range.

mod canvas;
mod card;
mod choice;
mod counts;
mod plot;

use card::{ChartCard, Gap};
use choice::ChartChoice;
use counts::CountsCard;
use funcboard_api::{Metrics, Range};
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::poll::poll,
    components::{Check, LoadProblem, Segments},
    model::measure::{self, Measure},
    reactive::watch,
};

#[component]
pub fn MetricsPanel() -> impl IntoView {
    let subject @ Subject { address, invoked, .. } = expect_context();
    let choice @ ChartChoice { range, by_revision, .. } = ChartChoice::follow(subject);

    let path = move || Some(address.read_value().metrics_api(range.get(), by_revision.get()));
    let polled = poll::<Metrics>(path, move || (range.get().seconds() / 240).clamp(3, 120));
    watch(move || invoked.track(), move || polled.refresh());
    polled.retry_while(measure::is_cut_off);
    let metrics = polled.answer;

    let is_outdated = move || polled.error.read().is_some() || (metrics.read().is_some() && !polled.is_current());
    let still_shown = move || {
        let (range, by_revision) = metrics.read().as_ref().map(|shown| (shown.range, shown.by_revision))?;
        if polled.is_current() {
            return None;
        }
        let notice = measure::still_shown(range, by_revision, polled.error.read().is_none());
        Some(view! {
            <p class="still-shown" role="status">
                {notice}
            </p>
        })
    };
    let common_gap = Memo::new(move |_| measure::common_gap(metrics.read().as_ref()?).cloned());
    let has_failed = Memo::new(move |_| metrics.read().is_none() && polled.error.read().is_some());
    let charts = move || match common_gap.get() {
        _ if has_failed.get() => ().into_any(),
        Some(gap) => view! {
            <div class="card">
                <Gap gap />
            </div>
        }
        .into_any(),
        None => {
            let [invocations, others @ ..] = Measure::ALL.map(|measure| view! { <ChartCard measure metrics /> });
            view! {
                <div class="charts" class:outdated=is_outdated>
                    {invocations}
                    <CountsCard metrics />
                    {others}
                </div>
            }
            .into_any()
        }
    };
    let footnote = move || metrics.read().as_ref().filter(|_| common_gap.read().is_none()).map(measure::footnote);
    view! {
        <section class="metrics" aria-label="Metrics">
            <header>
                <h2 class="grow">"Metrics"</h2>
                <Check
                    label="By revision"
                    value=by_revision
                    on_change=move |is_on| choice.show(range.get_untracked(), is_on)
                />
                <Segments
                    label="Range"
                    choices=Range::ALL.map(|range| (range, range.label()))
                    chosen=move || range.get()
                    on_choose=move |range| choice.show(range, by_revision.get_untracked())
                />
            </header>
            {still_shown}
            <LoadProblem polled />
            {charts}
            <p class="source muted">{footnote}</p>
        </section>
    }
}
