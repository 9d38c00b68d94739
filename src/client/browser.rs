//! The address bar, the window, the clipboard and downloads.

use js_sys::{Array, Uint8Array};
use leptos::{ev, prelude::*};
use leptos_router::{
    NavigateOptions,
    hooks::{use_location, use_navigate},
    params::ParamsMap,
};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Blob, BlobPropertyBag, Element, HtmlAnchorElement, Url};

/// The path under which the gateway serves the app: empty, or with a leading slash.
pub fn base() -> String {
    let meta = document().query_selector("meta[name=funcboard-base]").ok().flatten();
    meta.and_then(|meta| meta.get_attribute("content")).unwrap_or_default()
}

/// An address from `model::links`, ready for a link or a request.
pub fn href(path: &str) -> String {
    base() + path
}

/// The router's `use_query_map` keeps the old query when a link leads to the same route with other parameters.
pub fn use_query() -> Memo<ParamsMap> {
    use_location().query
}

/// Changes the address without scrolling. With `replace`, Back skips the address before it.
pub fn use_address_bar() -> Callback<(String, bool)> {
    let navigate = use_navigate();
    Callback::new(move |(path, replace): (String, bool)| {
        navigate(
            &href(&path),
            NavigateOptions { replace, scroll: false, resolve: false, ..NavigateOptions::default() },
        );
    })
}

/// Goes to the path when it is called, unless the user has gone elsewhere by then. It outlives its component.
pub fn leaving_for(path: &str) -> impl FnOnce() + use<> {
    let here = || window().location().pathname().ok();
    let (navigate, target, origin) = (use_navigate(), href(path), here());
    move || {
        if here() == origin {
            navigate(&target, NavigateOptions { resolve: false, ..NavigateOptions::default() });
        }
    }
}

/// Tracked by whatever measures or paints by itself.
#[derive(Clone, Copy)]
pub struct Viewport {
    pub scrolled: Trigger,
    /// The window's size, the pixel density or the colour scheme has changed.
    pub restyled: Trigger,
}

impl Viewport {
    pub fn start() -> Self {
        let viewport = Self { scrolled: Trigger::new(), restyled: Trigger::new() };
        window_event_listener(ev::scroll, move |_| viewport.scrolled.notify());
        window_event_listener(ev::resize, move |_| viewport.restyled.notify());
        if let Ok(Some(scheme)) = window().match_media("(prefers-color-scheme: dark)") {
            let listener = Closure::<dyn Fn()>::new(move || viewport.restyled.notify()).into_js_value();
            scheme.set_onchange(Some(listener.unchecked_ref()));
        }
        viewport
    }
}

/// The value of a design token, such as `--row-height`, at this element.
pub fn token_at(element: &Element, name: &str) -> String {
    let style = window().get_computed_style(element).ok().flatten();
    style.and_then(|style| style.get_property_value(name).ok()).unwrap_or_default().trim().to_owned()
}

/// Returns whether it worked: the browser may refuse.
pub async fn copy(text: &str) -> bool {
    window().is_secure_context() && window().navigator().clipboard().write_text(text).await.is_ok()
}

/// Always as opaque bytes, so that a reply can never run as a page of ours.
pub fn download(name: &str, bytes: &[u8]) -> Option<()> {
    let options = BlobPropertyBag::new();
    options.set_type("application/octet-stream");
    let blob = Blob::new_with_u8_array_sequence_and_options(&Array::of1(&Uint8Array::from(bytes)), &options).ok()?;
    let url = Url::create_object_url_with_blob(&blob).ok()?;
    let link: HtmlAnchorElement = document().create_element("a").ok()?.unchecked_into();
    link.set_href(&url);
    link.set_download(name);
    link.click();
    set_timeout(move || _ = Url::revoke_object_url(&url), std::time::Duration::from_secs(60));
    Some(())
}
