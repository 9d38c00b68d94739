//! One chart with its title, legend and table, or the reason that there is none.

use funcboard_api::{Chart, Metrics, NoData, NoDataReason};
use leptos::prelude::*;

use super::{
    Measure,
    plot::{Plot, Plotted},
};
use crate::{
    client::clock::day_and_time,
    model::{chart::colour_of, format::figure},
};

#[component]
pub fn ChartCard(measure: Measure, metrics: Memo<Option<Metrics>>) -> impl IntoView {
    // `None` while loading. New values leave this unchanged, and so leave the plot's hover and focus alone.
    let gap = Memo::new(move |_| {
        metrics
            .read()
            .as_ref()
            .map(|metrics| if let Chart::NoData(gap) = measure.chart(metrics) { Some(gap.clone()) } else { None })
    });
    let plotted = Memo::new(move |_| {
        let metrics = metrics.read();
        let Chart::Series(series) = measure.chart(metrics.as_ref()?) else { return None };
        Some(Plotted::new(metrics.as_ref()?.timeline, series.clone(), measure == Measure::Pods))
    });
    let body = move || match gap.get() {
        None => view! { <p class="no-data muted" role="status">"Loading…"</p> }.into_any(),
        Some(Some(gap)) => no_data(gap).into_any(),
        Some(None) => view! { <Plot title=measure.title() plotted /><Values plotted /> }.into_any(),
    };
    view! {
        <figure class="card chart" aria-label=measure.title()>
            <figcaption>
                <h3>{measure.title()}</h3>
                <span class="muted">{move || measure.headline(metrics.read().as_ref()?)}</span>
            </figcaption>
            {body}
        </figure>
    }
}

pub fn no_data(NoData { reason, message, next_step }: NoData) -> impl IntoView {
    let title = match reason {
        NoDataReason::NotConfigured => "No Prometheus",
        NoDataReason::Unreachable => "Prometheus is unreachable",
        NoDataReason::Forbidden => "Prometheus refused access",
        NoDataReason::QueryFailed => "The query failed",
        NoDataReason::NoKnativeSeries => "No Knative metrics",
        NoDataReason::NoRequestSeries => "No request metrics",
        NoDataReason::NoPodSeries => "No autoscaler metrics",
        NoDataReason::NoUsageSeries => "No pod metrics",
        NoDataReason::NoRequests => "No requests",
    };
    view! { <div class="no-data"><p class="strong">{title}</p><p>{message}</p><p class="muted">{next_step}</p></div> }
}

/// The legend, and the chart as a table for those who cannot see it.
#[component]
fn Values(plotted: Memo<Option<Plotted>>) -> impl IntoView {
    let (is_open, set_is_open) = signal(false);
    let legend = move || {
        let key = |position, name: String| view! { <li><span class="swatch" data-series=colour_of(&name, position)></span>{name.clone()}</li> };
        Some(
            plotted
                .get()?
                .series
                .into_iter()
                .enumerate()
                .map(|(position, series)| key(position, series.name))
                .collect_view(),
        )
    };
    let table = move || {
        let Plotted { timeline, series, .. } = plotted.get()?;
        let has_value =
            |index: &usize| series.iter().any(|series| series.values.get(*index).is_some_and(Option::is_some));
        let row = |index: usize| {
            let cells = series.iter().map(|series| view! { <td>{series.values.get(index).copied().flatten().map_or("no data".into(), figure)}</td> });
            view! { <tr><th scope="row">{day_and_time(timeline.time(index))}</th>{cells.collect_view()}</tr> }
        };
        Some(view! {
            <table class="facts">
                <thead><tr><th>"Time"</th>{series.iter().map(|series| view! { <th>{series.name.clone()}</th> }).collect_view()}</tr></thead>
                <tbody>{(0..timeline.points).rev().filter(has_value).map(row).collect_view()}</tbody>
            </table>
        })
    };
    view! {
        <div class="chart-foot">
            <ul class="legend">{legend}</ul>
            <button type="button" class="link" aria-expanded=move || is_open.get().to_string() on:click=move |_| set_is_open.update(|it| *it = !*it)>
                "Table"
            </button>
        </div>
        <Show when=move || is_open.get()><div class="scroller" tabindex="0">{table}</div></Show>
    }
}
