//! The rows of a function's variables.

use funcboard_api::{FormField, Variable, VariableKind};
use leptos::prelude::*;

use super::{Refusal, Select};
use crate::{model::choices, reactive::Each};

#[component]
pub fn Variables(
    #[prop(into)] rows: Signal<Vec<Variable>>,
    #[prop(into)] on_change: Callback<(Vec<Variable>,)>,
    refusal: Refusal,
) -> impl IntoView {
    let rows = Memo::new(move |_| rows.get());
    // With no row, the one at this place is removed.
    let put = move |place: usize, row: Option<Variable>| {
        let mut all = rows.get_untracked();
        let place = place.min(all.len());
        all.splice(place..all.len().min(place + 1), row);
        on_change.run((all,));
    };
    view! {
        <div class="variables" role="group" aria-label="Variables">
            <h3>"Variables"</h3>
            <ul>
                <Each of=move || 0..rows.read().len() key=|place| *place let(place)>
                    <VariableRow
                        number=place + 1
                        variable=Memo::new(move |_| rows.read().get(place).cloned().unwrap_or_default())
                        on_change=move |row| put(place, row)
                        refusal
                    />
                </Each>
            </ul>
            <button type="button" class="link" on:click=move |_| put(usize::MAX, Some(Variable::default()))>
                "Add a variable"
            </button>
        </div>
    }
}

#[component]
fn VariableRow(
    number: usize,
    variable: Memo<Variable>,
    /// With nothing, to remove it.
    #[prop(into)]
    on_change: Callback<(Option<Variable>,)>,
    refusal: Refusal,
) -> impl IntoView {
    let set = move |changed: Variable| on_change.run((Some(changed),));
    let kind = Signal::derive(move || variable.read().kind.label().to_owned());
    let kinds =
        Signal::derive(move || choices::keeping(VariableKind::CHOICES.map(|kind| kind.label().into()), &kind.read()));
    let choose = move |label: String| {
        if let Some(kind) = VariableKind::CHOICES.into_iter().find(|kind| kind.label() == label) {
            set(Variable { kind, ..variable.get_untracked() });
        }
    };
    let examples = move || match variable.read().kind {
        VariableKind::Secret | VariableKind::ConfigMap => ("prefix, if any", "its name"),
        VariableKind::SecretKey | VariableKind::ConfigMapKey => ("NAME", "its-name/key"),
        VariableKind::Value | VariableKind::Other => ("NAME", "value"),
    };
    let problem = Memo::new(move |_| refusal.about(FormField::Variable(number - 1)));
    view! {
        <li>
            <input
                class="mono"
                aria-label=format!("Variable {number} name")
                aria-invalid=move || problem.read().is_some().then_some("true")
                placeholder=move || examples().0
                prop:value=move || variable.get().name
                on:input=move |event| set(Variable {
                    name: event_target_value(&event),
                    ..variable.get_untracked()
                })
            />
            <Select label=format!("Variable {number} source") options=kinds value=kind on_choose=choose />
            <textarea
                rows=move || variable.read().value.lines().count().clamp(1, 5)
                aria-label=format!("Variable {number} value")
                spellcheck="false"
                placeholder=move || examples().1
                prop:value=move || variable.get().value
                on:input=move |event| set(Variable {
                    value: event_target_value(&event),
                    ..variable.get_untracked()
                })
            ></textarea>
            <button
                type="button"
                class="link"
                aria-label=format!("Remove variable {number}")
                on:click=move |_| on_change.run((None,))
            >
                "Remove"
            </button>
            <p class="fault">{problem}</p>
        </li>
    }
}
