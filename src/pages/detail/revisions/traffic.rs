//! The editor for splits and tags.

use funcboard_api::{Edit, TrafficTarget, short_revision};
use leptos::prelude::*;

use super::choices;
use crate::{
    components::Select,
    model::traffic::{remove, set_share},
    pages::detail::{Subject, change::Form},
};

#[component]
pub fn TrafficEditor(form: Form<Vec<TrafficTarget>>) -> impl IntoView {
    let subject = expect_context::<Subject>();
    let change = move |change: &dyn Fn(&mut Vec<TrafficTarget>)| form.state.update(|it| change(&mut it.typed));
    let row = move |index: usize| {
        let (number, own) =
            (index + 1, Memo::new(move |_| form.state.read().typed.get(index).cloned().unwrap_or_default()));
        let edit =
            move |edit: &dyn Fn(&mut TrafficTarget)| change(&|all| all.get_mut(index).into_iter().for_each(edit));
        let revision = Signal::derive(move || own.get().revision.unwrap_or_default());
        let options = Signal::derive(move || {
            [vec![(String::new(), "Follow latest".to_owned())], choices(subject, &revision.read())].concat()
        });
        let problem = move || form.refusal.about(&format!("Tag {number}"));
        let on_share = move |event| {
            event_target_value(&event)
                .parse()
                .into_iter()
                .for_each(|percent| change(&|all| set_share(all, index, percent)))
        };
        view! {
            <li>
                <Select label=format!("Target {number}") options value=revision on_choose=move |name: String| edit(&|it| it.revision = Some(name.clone()).filter(|it| !it.is_empty())) />
                <span class="line">
                    <input
                        type="number" min="0" max="100" required
                        aria-label=format!("Share {number}")
                        prop:value=move || form.state.read().typed.get(index).map(|it| it.percent.to_string())
                        on:input=on_share
                    />
                    "%"
                </span>
                <input
                    aria-label=format!("Tag {number}")
                    placeholder="no tag"
                    aria-invalid=move || problem().map(|_| "true")
                    prop:value=move || own.get().tag
                    on:input=move |event| edit(&|it| it.tag = event_target_value(&event))
                />
                <button type="button" class="link" aria-label=format!("Remove target {number}") disabled=move || form.state.read().typed.len() == 1 on:click=move |_| change(&|all| remove(all, index))>"Remove"</button>
                <p class="fault">{problem}</p>
            </li>
        }
    };
    let add = move |_| {
        let listed =
            |name: &String| form.state.read_untracked().typed.iter().any(|it| it.revision.as_ref() == Some(name));
        let revision = subject
            .detail
            .read_untracked()
            .revisions
            .iter()
            .filter(|it| it.percent == 0)
            .map(|it| it.name.clone())
            .find(|name| !listed(name));
        change(&|all| all.push(TrafficTarget { revision: revision.clone(), ..TrafficTarget::default() }));
    };
    let actual = Memo::new(move |_| {
        let detail = subject.detail.read();
        let routed = detail.revisions.iter().filter(|it| it.percent > 0 || !it.tags.is_empty());
        routed.map(|it| (short_revision(&it.name).to_owned(), it.percent, it.tags.join(", "))).collect::<Vec<_>>()
    });
    let share = |(name, percent, tags): (String, u32, String)| {
        view! {
            <li><span class="mono">{name}</span><meter min="0" max="100" value=percent aria-hidden="true"></meter><span class="strong">{format!("{percent}%")}</span><span class="muted">{tags}</span></li>
        }
    };
    let fields = view! {
        <h3>"Asked for"</h3>
        <ul class="targets"><For each=move || 0..form.state.read().typed.len() key=|index| *index children=row /></ul>
        <button type="button" class="link" on:click=add>"Add a target"</button>
    };
    view! {
        <section id="traffic" class="card" aria-label="Traffic" tabindex="-1">
            <header><h2>"Traffic"</h2><span class="muted">"The other shares make room, so they always add up to 100."</span></header>
            <div class="body halves">
                {form.frame("Save the traffic", Edit::Traffic, fields.into_any())}
                <div class="stack" role="group" aria-label="Actual">
                    <h3>"Actual"</h3>
                    <ul class="shares">{move || actual.get().into_iter().map(share).collect_view()}</ul>
                    <p class="muted">{move || actual.read().is_empty().then_some("Nothing is routed yet.")}</p>
                </div>
            </div>
        </section>
    }
}
