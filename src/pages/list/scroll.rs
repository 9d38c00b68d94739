//! Brings Back to where the list was left. The browser tries too, but before the rows have their height.

use leptos::{ev, prelude::*};

#[derive(Clone, Copy)]
pub struct ScrollMemory {
    position: StoredValue<f64>,
    /// Whether the latest change of address was Back or Forward, and not a link.
    has_come_back: StoredValue<bool>,
}

impl ScrollMemory {
    pub fn new() -> Self {
        let memory = Self { position: StoredValue::new(0.0), has_come_back: StoredValue::new(false) };
        let listeners = [
            window_event_listener(ev::popstate, move |_| memory.has_come_back.set_value(true)),
            window_event_listener(ev::click, move |_| memory.has_come_back.set_value(false)),
        ];
        on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));
        memory
    }

    /// Call it from the list's page.
    pub fn attach(self) {
        let left_at = self.position.get_value();
        // The router hears of Back first, so this page can be drawn before the listener above has run.
        request_animation_frame(move || {
            if self.has_come_back.try_get_value() == Some(true) {
                window().scroll_to_with_x_and_y(0.0, left_at);
            }
        });
        // By the time that a click arrives here, the router has already scrolled to the top.
        let listener = window_event_listener(ev::scroll, move |_| {
            self.position.set_value(window().scroll_y().unwrap_or_default())
        });
        on_cleanup(move || listener.remove());
    }
}
