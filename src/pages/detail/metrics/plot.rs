//! The canvas, with its axis labels, deploy markers and hover values laid over it in HTML.

use funcboard_api::{Revision, Series, Timeline, short_revision};
use leptos::{ev, html, prelude::*};

use super::canvas::paint;
use crate::{
    client::{
        clock::{day, day_and_time, hour_and_minute, zone_offset},
        viewport::Viewport,
    },
    model::{
        chart::{along, ceiling, markers, nearest_point, time_ticks, value_at},
        format::figure,
    },
    pages::detail::Subject,
    reactive::effect,
};

#[derive(Clone, PartialEq)]
pub struct Plotted {
    pub timeline: Timeline,
    pub series: Vec<Series>,
    /// The design token of each series.
    colours: Vec<String>,
    pub ceiling: f64,
    /// Counts change in steps.
    pub is_count: bool,
}

impl Plotted {
    pub fn new(timeline: Timeline, series: Vec<Series>, colours: Vec<String>, is_count: bool) -> Self {
        Self { timeline, ceiling: ceiling(&series, is_count), series, colours, is_count }
    }

    /// Each series with its colour.
    pub fn lines(&self) -> impl Iterator<Item = (&Series, &String)> {
        self.series.iter().zip(&self.colours)
    }
}

fn percent(fraction: f64) -> String {
    format!("calc({}% / 10)", (fraction * 1_000.0).round() as i32)
}

#[component]
pub fn Plot(title: &'static str, plotted: Memo<Option<Plotted>>) -> impl IntoView {
    let viewport = expect_context::<Viewport>();
    let canvas = NodeRef::<html::Canvas>::new();
    effect(move || {
        viewport.restyled.track();
        if let (Some(canvas), Some(plotted)) = (canvas.get(), &*plotted.read()) {
            paint(&canvas, plotted);
        }
    });
    let timeline = move || plotted.read().as_ref().map(|plotted| plotted.timeline);
    let hovered = RwSignal::new(None::<usize>);
    let on_pointer = move |event: ev::PointerEvent| {
        let (Some(timeline), Some(canvas)) = (timeline(), canvas.get_untracked()) else { return };
        let area = canvas.get_bounding_client_rect();
        hovered.set(Some(nearest_point(timeline, (f64::from(event.client_x()) - area.left()) / area.width())));
    };
    // A finger leaves as soon as it is lifted. Its values stay until the chart loses the focus, or the page is scrolled.
    let on_leave = move |event: ev::PointerEvent| {
        if event.pointer_type() != "touch" {
            hovered.set(None);
        }
    };
    let on_key = move |event: ev::KeyboardEvent| {
        let last = timeline().map_or(0, |timeline| timeline.points.saturating_sub(1));
        hovered.set(match (event.key().as_str(), hovered.get_untracked()) {
            ("ArrowLeft", Some(point)) => Some(point.saturating_sub(1)),
            ("ArrowRight", Some(point)) => Some((point + 1).min(last)),
            ("ArrowLeft" | "ArrowRight" | "End", _) => Some(last),
            ("Home", _) => Some(0),
            ("Escape", _) => None,
            _ => return,
        });
        event.prevent_default();
    };
    let axes = move || {
        let Plotted { timeline, ceiling, .. } = *plotted.read().as_ref()?;
        Some(view! { <Axes timeline ceiling /> })
    };
    let cursor = move || {
        let point = hovered.get()?;
        plotted.get().map(|plotted| view! { <Cursor plotted point /> })
    };
    let label = format!("Chart of {title}. The arrow keys read its values, and Table lists them all.");
    view! {
        <div
            class="plot"
            on:pointerdown=on_pointer
            on:pointermove=on_pointer
            on:pointerleave=on_leave
            on:pointercancel=move |_| hovered.set(None)
        >
            <canvas
                node_ref=canvas
                role="img"
                tabindex="0"
                aria-label=label
                on:keydown=on_key
                on:blur=move |_| hovered.set(None)
            ></canvas>
            <div aria-hidden="true">{axes}</div>
            {move || timeline().map(|timeline| view! { <DeployMarkers timeline /> })}
            <div aria-live="polite">{cursor}</div>
        </div>
    }
}

#[component]
fn Axes(timeline: Timeline, ceiling: f64) -> impl IntoView {
    let label = if timeline.end() - timeline.start > 86_400 { day } else { hour_and_minute };
    let level = |share| {
        view! {
            <span class="y" style:bottom=percent(share)>
                {figure(ceiling * share)}
            </span>
        }
    };
    let tick = |time| {
        view! {
            <span class="x" style:left=percent(along(timeline, time))>
                {label(time)}
            </span>
        }
    };
    let ticks = time_ticks(timeline, zone_offset(timeline.end()));
    ([1.0, 0.5, 0.0].map(level), ticks.into_iter().map(tick).collect_view())
}

#[component]
fn DeployMarkers(timeline: Timeline) -> impl IntoView {
    let detail = expect_context::<Subject>().detail;
    let deploy = |revision: &Revision| Some((revision.created_at?, revision.name.clone()));
    let deploys = Memo::new(move |_| detail.read().revisions.iter().rev().filter_map(deploy).collect::<Vec<_>>());
    let marker = |(at, name, has_room): (f64, String, bool)| {
        let is_early = at < 0.15;
        view! {
            <span class="marker" class:early=is_early style:left=percent(at) title=format!("Deployed {name}")>
                <span class="clip">{has_room.then(|| short_revision(&name).to_owned())}</span>
            </span>
        }
    };
    move || markers(timeline, &deploys.read()).into_iter().map(marker).collect_view()
}

#[component]
fn Cursor(plotted: Plotted, point: usize) -> impl IntoView {
    let time = plotted.timeline.time(point);
    let at = along(plotted.timeline, time).min(1.0);
    let is_late = at > 0.5;
    let value = |(series, colour): (&Series, &String)| {
        let text = format!("{}: {}", series.name, value_at(series, point));
        view! {
            <li>
                <span class="swatch" data-series=colour.clone()></span>
                {text}
            </li>
        }
    };
    view! {
        <div class="cursor" class:late=is_late style:left=percent(at)>
            <div role="tooltip">
                <p class="strong">{day_and_time(time)}</p>
                <ul>{plotted.lines().map(value).collect_view()}</ul>
            </div>
        </div>
    }
}
