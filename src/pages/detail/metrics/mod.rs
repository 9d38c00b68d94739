//! The charts, and the choice of their range.

mod canvas;
mod card;
mod plot;

use card::ChartCard;
use funcboard_api::{Chart, Metrics, Range, Session};
use leptos::prelude::*;
use leptos_router::hooks::use_query_map;

use super::Subject;
use crate::{
    client::{
        browser::use_address_bar,
        clock::time_of_day,
        poll::{Polled, poll},
    },
    components::{Check, Problem, Segments, Tone},
    model::{
        chart::latest,
        format::{duration, figure, grouped},
    },
};

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Invocations,
    Latency,
    Pods,
    Cpu,
    Memory,
}

impl Measure {
    fn title(self) -> &'static str {
        match self {
            Self::Invocations => "Invocations per second",
            Self::Latency => "Latency, ms",
            Self::Pods => "Pods",
            Self::Cpu => "CPU, millicores",
            Self::Memory => "Memory, MiB",
        }
    }

    fn chart(self, metrics: &Metrics) -> &Chart {
        match self {
            Self::Invocations => &metrics.invocations,
            Self::Latency => &metrics.latency,
            Self::Pods => &metrics.pods,
            Self::Cpu => &metrics.cpu,
            Self::Memory => &metrics.memory,
        }
    }

    /// The one figure beside the title.
    fn headline(self, metrics: &Metrics) -> Option<String> {
        let Chart::Series(series) = self.chart(metrics) else { return None };
        let values = |name: &str| Some(&series.iter().find(|series| series.name == name)?.values);
        Some(match self {
            Self::Invocations => {
                let total = metrics.total?;
                format!(
                    "{}{} in {}",
                    if total.approximate { "about " } else { "" },
                    grouped(total.requests),
                    metrics.range.label()
                )
            }
            Self::Latency if metrics.by_revision => "p95".into(),
            Self::Pods if metrics.by_revision => "ready".into(),
            Self::Cpu | Self::Memory => format!("latest {}", figure(latest(values("function")?)?)),
            Self::Latency => format!("latest p95 {}", duration(latest(values("p95")?)?)),
            Self::Pods => format!("{} ready", figure((*values("ready")?.last()?)?)),
        })
    }
}

#[component]
pub fn MetricsPanel() -> impl IntoView {
    let Subject { address, invoked, .. } = expect_context();
    let (default_range, query, address_bar) =
        (expect_context::<Session>().default_range, use_query_map(), use_address_bar());
    let range = Memo::new(move |_| {
        Range::ALL
            .into_iter()
            .find(|range| query.read().get_str("range") == Some(range.code()))
            .unwrap_or(default_range)
    });
    let by_revision = Memo::new(move |_| query.read().get_str("by") == Some("revision"));
    let show = move |range: Range, by_revision: bool| {
        address_bar.run((
            format!(
                "{}?range={}{}",
                address.read_value().page(),
                range.code(),
                if by_revision { "&by=revision" } else { "" }
            ),
            true,
        ));
    };
    let choose = move |index: usize| show(Range::ALL[index], by_revision.get_untracked());
    let polled: Polled<_, Metrics> = poll(
        Memo::new(move |_| (range.get(), by_revision.get())),
        move |(range, by_revision)| Some(address.read_value().metrics_api(*range, *by_revision)),
        move || (range.get().seconds() / 240).clamp(3, 120),
    );
    Effect::watch(move || invoked.track(), move |(), _, _| polled.refresh.notify(), false);
    let metrics = Memo::new(move |_| polled.answer.read().as_ref().map(|(_, metrics)| metrics.clone()));
    let is_outdated =
        move || polled.error.read().is_some() || metrics.read().as_ref().is_some_and(|it| it.range != range.get());

    // One cause for all the charts is said once.
    let common_gap = Memo::new(move |_| {
        let metrics = metrics.get()?;
        let is_common = metrics.invocations == metrics.latency
            && metrics.latency == metrics.pods
            && matches!(metrics.memory, Chart::NoData(_));
        if let (Chart::NoData(no_data), true) = (metrics.pods, is_common) { Some(no_data) } else { None }
    });
    let failure = move || {
        let mut error = polled.error.get()?;
        if let Some(metrics) = &*metrics.read() {
            error.message = format!("Stale since {}. {}", time_of_day(metrics.timeline.end()), error.message);
        }
        Some(view! { <Problem error tone=Tone::Warning /> })
    };
    let has_nothing = Memo::new(move |_| metrics.read().is_none() && polled.error.read().is_some());
    let charts = move || match common_gap.get() {
        _ if has_nothing.get() => ().into_any(),
        Some(no_data) => view! { <div class="card">{card::no_data(no_data)}</div> }.into_any(),
        None => {
            let cards = [Measure::Invocations, Measure::Latency, Measure::Pods, Measure::Cpu, Measure::Memory]
                .map(|measure| view! { <ChartCard measure metrics /> });
            view! { <div class="charts" class:outdated=is_outdated>{cards}</div> }.into_any()
        }
    };
    let footnote = move || {
        let metrics = metrics.read();
        let metrics = metrics.as_ref().filter(|_| common_gap.read().is_none())?;
        let caveat = " The total is approximate: a pod's counter began or was reset within the range.";
        Some(format!(
            "Source: {}.{}",
            metrics.source,
            if metrics.total.is_some_and(|total| total.approximate) { caveat } else { "" }
        ))
    };
    view! {
        <section class="metrics" aria-label="Metrics">
            <header>
                <h2 class="grow">"Metrics"</h2>
                <Check label="By revision" value=by_revision on_change=move |it| show(range.get_untracked(), it) />
                <Segments
                    label="Range"
                    choices=Range::ALL.map(Range::label).into()
                    chosen=Signal::derive(move || Range::ALL.iter().position(|each| *each == range.get()).unwrap_or_default())
                    on_choose=choose
                />
            </header>
            {failure}
            {charts}
            <p class="source muted">{footnote}</p>
        </section>
    }
}
