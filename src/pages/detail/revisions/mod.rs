//! The Revisions tab: the history, the traffic, and a comparison of any two.

mod compare;
mod traffic;

use compare::Compare;
use funcboard_api::{Edit, Revision, Right, TrafficTarget, short_commit, short_revision};
use leptos::prelude::*;
use traffic::TrafficEditor;
use wasm_bindgen::JsCast;

use super::{
    Subject,
    change::{Action, Form},
};
use crate::{
    client::browser::href,
    components::{Age, Notice, StatusBadge, Tone},
    model::{editing::keep_typed, format::counted, links::is_web_address, traffic::move_away},
};

const PAGE: usize = 15;

fn focus(id: &str) {
    document().get_element_by_id(id).map(|it| it.unchecked_into::<web_sys::HtmlElement>().focus());
}

#[component]
pub fn RevisionsTab() -> impl IntoView {
    let subject = expect_context::<Subject>();
    let form = Form::new("traffic", |it| it.traffic.clone(), keep_typed);
    // Empty stands for the two newest.
    let pair = RwSignal::new([String::new(), String::new()]);
    let (limit, in_use) = (RwSignal::new(PAGE), RwSignal::new(None::<String>));
    // Pods come and go, and must not redraw a row under the user's focus.
    let rows = Memo::new(move |_| {
        let bare = |it: &Revision| Revision { pods: Vec::new(), counts: Default::default(), ..it.clone() };
        subject.detail.read().revisions.iter().take(limit.get()).map(bare).collect::<Vec<_>>()
    });
    let more = move || {
        let rest = subject.detail.read().revisions.len().checked_sub(limit.get()).filter(|rest| *rest > 0)?;
        Some(
            view! { <p class="footnote"><button type="button" class="link" on:click=move |_| limit.update(|it| *it *= 3)>{format!("Show more of {}", counted(rest, "older revision"))}</button></p> },
        )
    };
    let columns = ["Revision", "Status", "Traffic", "Image", "Author", "Commit", "Age", "Actions"];
    view! {
        <section class="card" aria-label="History">
            <header><h2>"History"</h2><span class="muted">{subject.denied(Right::Edit)}</span></header>
            {move || in_use.get().map(|name| offer_to_move(name, form, in_use))}
            <div class="scroller history" tabindex="0">
                <table class="facts">
                    <thead><tr>{columns.map(|column| view! { <th>{column}</th> })}</tr></thead>
                    <tbody>
                        <For each=move || rows.get() key=|it| (it.name.clone(), it.status, it.percent, it.tags.clone()) children=move |it| row(it, pair, in_use) />
                    </tbody>
                </table>
            </div>
            {move || rows.read().is_empty().then(|| view! { <p class="placeholder">"No revision to show yet."</p> })}
            {more}
        </section>
        <TrafficEditor form />
        <Compare pair />
    }
}

fn offer_to_move(name: String, form: Form<Vec<TrafficTarget>>, in_use: RwSignal<Option<String>>) -> impl IntoView {
    let said = format!("{name} has traffic or a tag, so it cannot be deleted. ");
    let start = move |_| {
        form.state.update(|it| move_away(&mut it.typed, &name));
        in_use.set(None);
        focus("traffic");
    };
    view! { <Notice tone=Tone::Warning><p>{said}<button type="button" class="link" on:click=start>"Move its traffic"</button></p></Notice> }
}

fn row(revision: Revision, pair: RwSignal<[String; 2]>, in_use: RwSignal<Option<String>>) -> AnyView {
    let Revision { name, status, image, author, commit, percent, tags, created_at, fault, .. } = revision;
    let subject = expect_context::<Subject>();
    let repository = subject
        .detail
        .read_untracked()
        .source
        .as_ref()
        .and_then(|it| it.repository.clone())
        .filter(|url| is_web_address(url));
    let commit = commit.map(|commit| view! { <a class="mono" href=repository.map(|url| format!("{url}/commit/{commit}")) rel="noopener noreferrer">{short_commit(&commit).to_owned()}</a> });
    let (own, used) = (name.clone(), name.clone());
    let delete = match percent > 0 || !tags.is_empty() {
        true => view! { <button type="button" class="link" aria-label=format!("Delete {name}") on:click=move |_| in_use.set(Some(used.clone()))>"Delete"</button> }.into_any(),
        false => view! { <Action title="Delete" of=name.clone() edit=Edit::DeleteRevision(name.clone()) class="link" /> }.into_any(),
    };
    let logs = href(&subject.address.read_value().tab(&format!("logs&revision={name}")));
    view! {
        <tr>
            <th scope="row" class="mono" title=name.clone()>{short_revision(&name).to_owned()}</th>
            <td><StatusBadge status is_malformed=false /> " " <span class="fault">{fault}</span></td>
            <td><span class="strong">{format!("{percent}%")}</span>{tags.into_iter().map(|tag| view! { " " <span class="chip">{tag}</span> }).collect_view()}</td>
            <td><span class="mono clip image" title=image.clone()>{image.clone()}</span></td>
            <td>{author}</td>
            <td>{commit}</td>
            <td><Age at=created_at /></td>
            <td class="row-actions">
                <button type="button" class="link" aria-label=format!("Compare {name}") on:click=move |_| (pair.update(|it| it[0].clone_from(&own)), focus("compare")).1>"Compare"</button>
                <a href=logs aria-label=format!("Logs of {name}")>"Logs"</a>
                {(percent < 100).then(|| view! { <Action title="Roll back" of=format!("to {name}") edit=Edit::RollBack(name.clone()) class="link" /> })}
                {delete}
            </td>
        </tr>
    }
    .into_any()
}

/// For a choice of revision. One that is chosen stays in it, even if it has gone.
fn choices(subject: Subject, chosen: &str) -> Vec<(String, String)> {
    let mut names: Vec<_> = subject.detail.read().revisions.iter().map(|it| it.name.clone()).collect();
    names.extend((!chosen.is_empty() && !names.iter().any(|name| name == chosen)).then(|| chosen.to_owned()));
    names.into_iter().map(|name| (name.clone(), name)).collect()
}
