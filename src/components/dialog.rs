use leptos::{html, prelude::*};

/// It is open for as long as it is drawn. The browser keeps the focus inside it, and closes it on Escape.
#[component]
pub fn Dialog(label: &'static str, #[prop(into)] on_close: Callback<()>, children: Children) -> impl IntoView {
    let dialog = NodeRef::<html::Dialog>::new();
    let opener = document().active_element();
    Effect::new(move || {
        if let Some(dialog) = dialog.get().filter(|dialog| !dialog.open()) {
            let _ = dialog.show_modal();
        }
    });
    // The browser gives the focus back only to a dialog that is closed, and not to one that is taken away.
    let opener = StoredValue::new_local(
        opener.and_then(|opener| wasm_bindgen::JsCast::dyn_into::<web_sys::HtmlElement>(opener).ok()),
    );
    on_cleanup(move || {
        if let Some(opener) = opener.try_get_value().flatten() {
            request_animation_frame(move || {
                if document().active_element().is_none_or(|focused| focused.tag_name() == "BODY") {
                    let _ = opener.focus();
                }
            });
        }
    });
    view! {
        <dialog node_ref=dialog aria-label=label on:close=move |_| on_close.run(())>
            {children()}
        </dialog>
    }
}
