//! The canvas, with its axis labels, deploy markers and hover values laid over it in HTML.

use funcboard_api::{Series, Timeline, short_revision};
use leptos::{ev, html, prelude::*};

use super::canvas::paint;
use crate::{
    client::{
        browser::Viewport,
        clock::{day, day_and_time, hour_and_minute, zone_offset},
    },
    model::{
        chart::{along, ceiling, colour_of, markers, nearest_point, time_ticks},
        format::figure,
    },
    pages::detail::Subject,
};

#[derive(Clone, PartialEq)]
pub struct Plotted {
    pub timeline: Timeline,
    pub series: Vec<Series>,
    pub ceiling: f64,
    /// Counts change in steps.
    pub is_count: bool,
}

impl Plotted {
    pub fn new(timeline: Timeline, series: Vec<Series>, is_count: bool) -> Self {
        Self { timeline, ceiling: ceiling(&series, is_count), series, is_count }
    }
}

fn percent(fraction: f64) -> String {
    format!("calc({}% / 10)", (fraction * 1_000.0).round() as i32)
}

#[component]
pub fn Plot(title: &'static str, plotted: Memo<Option<Plotted>>) -> impl IntoView {
    let (viewport, detail) = (expect_context::<Viewport>(), expect_context::<Subject>().detail);
    let canvas = NodeRef::<html::Canvas>::new();
    Effect::new(move || {
        viewport.restyled.track();
        if let (Some(canvas), Some(plotted)) = (canvas.get(), &*plotted.read()) {
            paint(&canvas, plotted);
        }
    });

    let timeline = move || plotted.read().as_ref().map(|plotted| plotted.timeline);
    let (hovered, set_hovered) = signal(None::<usize>);
    let on_pointer = move |event: ev::PointerEvent| {
        let area = canvas.get_untracked().map(|canvas| canvas.get_bounding_client_rect());
        set_hovered.set(timeline().zip(area).map(|(timeline, area)| {
            nearest_point(timeline, (f64::from(event.client_x()) - area.left()) / area.width())
        }));
    };
    let on_key = move |event: ev::KeyboardEvent| {
        let last = timeline().map_or(0, |timeline| timeline.points.saturating_sub(1));
        set_hovered.set(match (event.key().as_str(), hovered.get_untracked()) {
            ("ArrowLeft", Some(index)) => Some(index.saturating_sub(1)),
            ("ArrowRight", Some(index)) => Some((index + 1).min(last)),
            ("ArrowLeft" | "ArrowRight" | "End", _) => Some(last),
            ("Home", _) => Some(0),
            ("Escape", _) => None,
            _ => return,
        });
        event.prevent_default();
    };

    let axes = move || {
        let Plotted { timeline, ceiling, .. } = *plotted.read().as_ref()?;
        let label = if timeline.end() - timeline.start > 86_400 { day } else { hour_and_minute };
        let times = time_ticks(timeline, zone_offset(timeline.end())).into_iter();
        Some((
            [1.0, 0.5, 0.0]
                .map(|share| view! { <span class="y" style:bottom=percent(share)>{figure(ceiling * share)}</span> }),
            times
                .map(|time| view! { <span class="x" style:left=percent(along(timeline, time))>{label(time)}</span> })
                .collect_view(),
        ))
    };
    let deploys = Memo::new(move |_| {
        detail
            .read()
            .revisions
            .iter()
            .rev()
            .filter_map(|it| Some((it.created_at?, it.name.clone())))
            .collect::<Vec<_>>()
    });
    let deploy_markers = move || {
        let marker = |(at, name, has_room): (f64, String, bool)| {
            view! {
                <span class="marker" class:early=at < 0.15 style:left=percent(at) title=format!("Deployed {name}")>
                    <span class="clip">{has_room.then(|| short_revision(&name).to_owned())}</span>
                </span>
            }
        };
        Some(markers(timeline()?, &deploys.read()).into_iter().map(marker).collect_view())
    };
    let tooltip = move || {
        let (index, Plotted { timeline, series, .. }) = hovered.get().zip(plotted.get())?;
        let at = along(timeline, timeline.time(index)).min(1.0);
        let value = |(position, Series { name, values })| {
            let text = format!("{name}: {}", values.get(index).copied().flatten().map_or("no data".into(), figure));
            view! { <li><span class="swatch" data-series=colour_of(&name, position)></span>{text}</li> }
        };
        Some(view! {
            <div class="cursor" class:late={at > 0.5} style:left=percent(at)>
                <div role="tooltip"><p class="strong">{day_and_time(timeline.time(index))}</p><ul>{series.into_iter().enumerate().map(value).collect_view()}</ul></div>
            </div>
        })
    };
    view! {
        <div class="plot" on:pointermove=on_pointer on:pointerleave=move |_| set_hovered.set(None)>
            <canvas
                node_ref=canvas
                role="img"
                tabindex="0"
                aria-label=format!("Chart of {title}. The arrow keys read its values, and Table lists them all.")
                on:keydown=on_key
                on:blur=move |_| set_hovered.set(None)
            ></canvas>
            <div aria-hidden="true">{axes}</div>
            {deploy_markers}
            <div aria-live="polite">{tooltip}</div>
        </div>
    }
}
