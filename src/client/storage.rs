//! What the browser keeps. Storage may be full or switched off, and the app works without it.

use std::cell::RefCell;

use leptos::prelude::*;
use serde::{Serialize, de::DeserializeOwned};
use wasm_bindgen::JsValue;

use super::{browser::base, clock::now};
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
        serde_json::from_str(&self.storage()?.get_item(&full_key(key)).ok()??).ok()
    }

    pub fn save(self, key: &str, value: &impl Serialize) {
        if let (Some(storage), Ok(json)) = (self.storage(), serde_json::to_string(value)) {
            let _ = storage.set_item(&full_key(key), &json);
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

/// A team's projects share one origin, and their environments may have the same names.
fn full_key(key: &str) -> String {
    if team().is_some() { format!("funcboard{}.{key}", base()) } else { format!("funcboard.{key}") }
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

/// What is stored comes first, since another tab may have been given a newer link. A team's gateway goes by its
/// cookie, and takes an empty token.
pub fn token() -> Option<String> {
    if let Some(team) = team() {
        // Outside a project there is no stream to open.
        return (team.root != base()).then(String::new);
    }
    Shelf::Browser.load("token").or_else(|| TOKEN.with_borrow(Clone::clone))
}

/// What a team's gateway has written into the page.
pub struct Team {
    /// The base path of the whole gateway, under which each project has its own.
    pub root: String,
    pub provider: String,
    /// Why the sign-in that led to this page failed.
    pub failure: Option<funcboard_api::Error>,
}

pub fn team() -> Option<Team> {
    let meta = document().query_selector("meta[name=funcboard-team]").ok()??;
    Some(Team {
        root: meta.get_attribute("content")?,
        provider: meta.get_attribute("data-provider")?,
        failure: meta.get_attribute("data-failure").and_then(|json| serde_json::from_str(&json).ok()),
    })
}

/// Has a refused stream try again, as it does when another tab stores a token.
pub fn announce_access() {
    let _ = web_sys::Event::new("storage").and_then(|event| window().dispatch_event(&event));
}

/// Tabs take turns, since a provider accepts each refresh token once.
pub fn take_turn_to_renew() -> bool {
    const KEY: &str = "funcboard.renewed";
    let Some(storage) = Shelf::Browser.storage() else { return true };
    let last: i64 = storage.get_item(KEY).ok().flatten().and_then(|text| text.parse().ok()).unwrap_or_default();
    let is_due = (now() - last).abs() >= 30;
    if is_due {
        let _ = storage.set_item(KEY, &now().to_string());
    }
    is_due
}

/// The next person at this tab must not find the last one's requests.
pub fn forget_tab() {
    let _ = Shelf::Tab.storage().map(|storage| storage.clear());
}
