//! Restores the list's scroll position after Back or a reload. The browser tries too, but before the
//! rows have their height.

use std::collections::BTreeMap;

use leptos::{ev, prelude::*};

use crate::{client::storage::StorageArea, reactive::effect};

const STORAGE_KEY: &str = "list-scroll";

#[derive(Clone, Copy)]
pub struct ScrollMemory {
    /// The scroll position for each query of the list's address.
    positions: StoredValue<BTreeMap<String, i32>>,
    /// This is true from a load, Back or Forward until the user does something, or the list is
    /// where it was left.
    is_returning: StoredValue<bool>,
}

impl ScrollMemory {
    pub fn new() -> Self {
        let positions = StoredValue::new(StorageArea::Tab.load(STORAGE_KEY).unwrap_or_default());
        let is_returning = StoredValue::new(true);
        let listeners = [
            window_event_listener(ev::popstate, move |_| is_returning.set_value(true)),
            window_event_listener(ev::pointerdown, move |_| is_returning.set_value(false)),
            window_event_listener(ev::keydown, move |_| is_returning.set_value(false)),
            window_event_listener(ev::wheel, move |_| is_returning.set_value(false)),
            window_event_listener(ev::pagehide, move |_| {
                StorageArea::Tab.save(STORAGE_KEY, &*positions.read_value())
            }),
        ];
        on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));
        Self { positions, is_returning }
    }

    /// Call it from the list's page. `has_all_rows` must also track whatever changes the page's
    /// height.
    pub fn attach(self, has_all_rows: impl Fn() -> bool + 'static) {
        effect(move || {
            let is_final = has_all_rows();
            // The router hears of Back first, so this can run before the listener above has.
            request_animation_frame(move || self.restore(is_final));
        });
        // By the time that a click arrives here, the router has already scrolled to the top.
        let listener = window_event_listener(ev::scroll, move |_| {
            if !self.is_returning.get_value() {
                self.positions
                    .write_value()
                    .insert(query(), window().scroll_y().unwrap_or_default() as i32);
            }
        });
        on_cleanup(move || listener.remove());
    }

    fn restore(self, is_final: bool) {
        if self.is_returning.try_get_value() != Some(true) {
            return;
        }
        let left_at = self.positions.read_value().get(&query()).copied();
        if let Some(left_at) = left_at {
            window().scroll_to_with_x_and_y(0.0, left_at.into());
        }
        self.is_returning.set_value(left_at.is_some() && !is_final);
    }
}

fn query() -> String {
    window().location().search().unwrap_or_default()
}
