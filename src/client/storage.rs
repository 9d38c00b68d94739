//! What the browser keeps. Storage may be full or switched off, and the app works without it.

use std::cell::RefCell;

use leptos::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use wasm_bindgen::JsValue;

use crate::model::links::token_in;

#[derive(Clone, Copy)]
pub enum Shelf {
    /// Until the user clears it.
    Browser,
    /// Until the tab closes: for requests, whose headers may hold credentials.
    Tab,
}

impl Shelf {
    fn storage(self) -> Option<web_sys::Storage> {
        match self {
            Self::Browser => window().local_storage().ok()?,
            Self::Tab => window().session_storage().ok()?,
        }
    }

    pub fn load<T: DeserializeOwned>(self, key: &str) -> Option<T> {
        serde_json::from_str(&self.storage()?.get_item(&format!("funcboard.{key}")).ok()??).ok()
    }

    pub fn save(self, key: &str, value: &impl Serialize) {
        if let (Some(storage), Ok(json)) = (self.storage(), serde_json::to_string(value)) {
            let _ = storage.set_item(&format!("funcboard.{key}"), &json);
        }
    }

    /// A signal that starts from what was kept, and keeps each new value.
    pub fn signal<T: Default + Serialize + DeserializeOwned + Send + Sync + 'static>(self, key: String) -> RwSignal<T> {
        let signal = RwSignal::new(self.load(&key).unwrap_or_default());
        Effect::watch(
            move || signal.track(),
            move |(), _, _| signal.with_untracked(|value| self.save(&key, value)),
            false,
        );
        signal
    }
}

thread_local! {
    static TOKEN: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Keeps the token of a launch link, and erases it from the address. Returns whether there was one.
pub fn adopt_token() -> bool {
    let location = window().location();
    let Some(token) = location.hash().ok().and_then(|fragment| token_in(&fragment)) else { return false };
    Shelf::Browser.save("token", &token);
    TOKEN.set(Some(token));
    let address = location.pathname().unwrap_or_default() + &location.search().unwrap_or_default();
    let _ = window().history().and_then(|history| history.replace_state_with_url(&JsValue::NULL, "", Some(&address)));
    true
}

/// What is stored comes first, since another tab may have been given a newer link.
pub fn token() -> Option<String> {
    Shelf::Browser.load("token").or_else(|| TOKEN.with_borrow(Clone::clone))
}
