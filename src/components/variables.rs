//! The rows of a function's variables.

use funcboard_api::{Variable, VariableKind};
use leptos::prelude::*;

use super::{Refusal, Select};

#[component]
pub fn Variables(
    #[prop(into)] rows: Signal<Vec<Variable>>,
    #[prop(into)] on_change: Callback<(Vec<Variable>,)>,
    refusal: Refusal,
) -> impl IntoView {
    let rows = Memo::new(move |_| rows.get());
    let change = move |change: &dyn Fn(&mut Vec<Variable>)| {
        let mut all = rows.get_untracked();
        change(&mut all);
        on_change.run((all,));
    };
    let row = move |index: usize| {
        let (own, name) = (
            Memo::new(move |_| rows.read().get(index).cloned().unwrap_or_default()),
            format!("Variable {}", index + 1),
        );
        let edit = move |edit: &dyn Fn(&mut Variable)| change(&|all| all.get_mut(index).into_iter().for_each(edit));
        let kinds = Signal::derive(move || {
            let all = VariableKind::CHOICES
                .into_iter()
                .chain(Some(own.read().kind).filter(|kind| *kind == VariableKind::Other));
            all.map(|kind| (kind.label().to_owned(), kind.label().to_owned())).collect::<Vec<_>>()
        });
        let choose = move |label: String| {
            edit(&|it| {
                it.kind = VariableKind::CHOICES.into_iter().find(|kind| kind.label() == label).unwrap_or(it.kind)
            })
        };
        let examples = move || match own.read().kind {
            VariableKind::Secret | VariableKind::ConfigMap => ("prefix, if any", "its name"),
            VariableKind::SecretKey | VariableKind::ConfigMapKey => ("NAME", "its-name/key"),
            _ => ("NAME", "value"),
        };
        let field = name.clone();
        let problem = Memo::new(move |_| refusal.about(&field));
        view! {
            <li>
                <input
                    class="mono"
                    aria-label=format!("{name} name")
                    aria-invalid=move || problem.read().is_some().then_some("true")
                    placeholder=move || examples().0
                    prop:value=move || own.get().name
                    on:input=move |event| edit(&|it| it.name = event_target_value(&event))
                />
                <Select label=format!("{name} source") options=kinds value=Signal::derive(move || own.read().kind.label().to_owned()) on_choose=choose />
                <textarea
                    rows=move || own.read().value.lines().count().clamp(1, 5)
                    aria-label=format!("{name} value")
                    spellcheck="false"
                    placeholder=move || examples().1
                    prop:value=move || own.get().value
                    on:input=move |event| edit(&|it| it.value = event_target_value(&event))
                ></textarea>
                <button type="button" class="link" aria-label=format!("Remove variable {}", index + 1) on:click=move |_| change(&|all| drop(all.drain(index..all.len().min(index + 1))))>"Remove"</button>
                <p class="fault">{problem}</p>
            </li>
        }
    };
    view! {
        <div class="variables" role="group" aria-label="Variables">
            <h3>"Variables"</h3>
            <ul><For each=move || 0..rows.read().len() key=|index| *index children=row /></ul>
            <button type="button" class="link" on:click=move |_| change(&|all| all.push(Variable::default()))>"Add a variable"</button>
        </div>
    }
    .into_any()
}
