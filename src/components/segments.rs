use leptos::prelude::*;

/// A choice of one among a few, as a row of buttons.
#[component]
pub fn Segments(
    label: &'static str,
    choices: Vec<&'static str>,
    #[prop(into)] chosen: Signal<usize>,
    #[prop(into)] on_choose: Callback<(usize,)>,
) -> impl IntoView {
    let button = move |(index, text)| {
        view! {
            <button type="button" aria-pressed=move || (chosen.get() == index).to_string() on:click=move |_| on_choose.run((index,))>
                {text}
            </button>
        }
    };
    view! { <div class="segments" role="group" aria-label=label>{choices.into_iter().enumerate().map(button).collect_view()}</div> }
}
