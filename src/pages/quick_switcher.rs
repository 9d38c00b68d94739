//! Ctrl+K goes to any function from any page.

use leptos::{ev, prelude::*};
use leptos_router::hooks::use_location;

use super::picker::FunctionPicker;
use crate::{
    components::Dialog,
    reactive::{Show, watch},
};

#[component]
pub fn QuickSwitcher() -> impl IntoView {
    let is_open = RwSignal::new(false);
    let shortcut = window_event_listener(ev::keydown, move |event| {
        if event.key().eq_ignore_ascii_case("k") && (event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            is_open.set(!is_open.get_untracked());
        }
    });
    on_cleanup(move || shortcut.remove());
    let path = use_location().pathname;
    watch(move || path.get(), move || is_open.set(false));
    view! {
        <Show when=move || is_open.get()>
            <Dialog label="Go to a function" on_close=move || is_open.set(false)>
                <FunctionPicker on_choose=move || is_open.set(false) />
            </Dialog>
        </Show>
    }
}
