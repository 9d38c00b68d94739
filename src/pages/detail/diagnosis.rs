//! The cause and the next step, with Knative's own words one click away.

use funcboard_api::{Condition, Event};
use leptos::prelude::*;

use super::Subject;
use crate::{
    client::browser::href,
    components::{Age, Notice, Problem, Tone},
};

#[component]
pub fn Diagnosis() -> impl IntoView {
    let Subject { address, detail, .. } = expect_context();
    let is_faulty = Memo::new(move |_| detail.read().function.status.is_faulty());
    let leads = move || {
        is_faulty.get().then(|| view! {
    " " <a href=href(&address.read_value().tab("logs"))>"Read the logs"</a> " · " <a href=href(&address.read_value().tab("revisions"))>"Compare or roll back"</a>
})
    };
    let conditions = Memo::new(move |_| detail.read().conditions.clone());
    let events = Memo::new(move |_| detail.with(|it| (it.events.clone(), it.events_problem.clone())));
    let event_list = move || match events.get() {
        (_, Some(error)) => view! { <Problem error tone=Tone::Neutral /> }.into_any(),
        (events, _) if events.is_empty() => {
            view! { <p class="muted">"No recent events. Kubernetes keeps them for about an hour."</p> }.into_any()
        }
        (events, _) => {
            facts("Events", ["Object", "Reason", "When", "Message"], events.into_iter().map(event_row).collect())
        }
    };
    let condition_list = move || match conditions.get() {
        conditions if conditions.is_empty() => {
            view! { <p class="muted">"Knative has reported no conditions."</p> }.into_any()
        }
        conditions => facts(
            "Conditions",
            ["Object", "Condition", "Status", "Reason"],
            conditions.into_iter().map(condition_row).collect(),
        ),
    };
    let warnings = move || {
        detail
            .read()
            .warnings
            .iter()
            .cloned()
            .map(|text| view! { <Notice tone=Tone::Warning>{text}</Notice> })
            .collect_view()
    };
    view! {
        <section class=move || Tone::of_status(detail.read().function.status).class("notice diagnosis") aria-label="Diagnosis">
            <p class="strong" aria-live="polite">{move || detail.read().function.cause.clone()}</p>
            <p class="muted">{move || detail.read().function.next_step.clone()}{leads}</p>
            <details>
                <summary>"Conditions and events"</summary>
                {condition_list}
                {event_list}
            </details>
        </section>
        {warnings}
    }
}

fn facts(caption: &'static str, columns: [&'static str; 4], rows: Vec<AnyView>) -> AnyView {
    view! {
        <div class="scroller" tabindex="0">
            <table class="facts">
                <caption>{caption}</caption>
                <thead><tr>{columns.map(|column| view! { <th>{column}</th> })}</tr></thead>
                <tbody>{rows}</tbody>
            </table>
        </div>
    }
    .into_any()
}

fn condition_row(Condition { object, name, status, reason, message }: Condition) -> AnyView {
    view! {
        <tr>
            <td>{object}</td>
            <td>{name}</td>
            <td>{status}</td>
            <td><span class="strong">{reason}</span> " " <span class="verbatim">{message}</span></td>
        </tr>
    }
    .into_any()
}

fn event_row(Event { object, warning, reason, message, count, at }: Event) -> AnyView {
    view! {
        <tr>
            <td>{object}</td>
            <td class:fault=warning>{warning.then_some("Warning: ")} {reason} {(count > 1).then(|| format!(" ×{count}"))}</td>
            <td><Age at /></td>
            <td class="verbatim">{message}</td>
        </tr>
    }
    .into_any()
}
