//! The embedded app. Its files live under a hash of their contents, so a browser may keep them for ever.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri, header},
    response::{Html, IntoResponse, Redirect, Response},
};

use super::{Gateway, handlers};

struct Asset {
    path: &'static str,
    media_type: &'static str,
    plain: &'static [u8],
    gzip: &'static [u8],
    brotli: &'static [u8],
}

static ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));
const PAGE: &str = include_str!(concat!(env!("OUT_DIR"), "/index.html"));

/// Any address that is not a file is one of the app's pages, or its not-found page.
pub async fn serve(State(gateway): State<Arc<Gateway>>, method: Method, uri: Uri, headers: HeaderMap) -> Response {
    let base = &gateway.site.base_path;
    let path = uri.path().strip_prefix(base.as_str()).filter(|rest| rest.is_empty() || rest.starts_with('/'));
    match path {
        None if uri.path() == "/" => Redirect::temporary(&format!("{base}/")).into_response(),
        Some(path) if path.starts_with("/assets/") => match ASSETS.iter().find(|asset| asset.path == path) {
            Some(asset) => encoded(asset, &headers),
            None => StatusCode::NOT_FOUND.into_response(),
        },
        Some(path) if matches!(method, Method::GET | Method::HEAD) && !path.starts_with("/api/") => {
            Html(PAGE.replace("{{base}}", base)).into_response()
        }
        _ => handlers::unknown_route().await.into_response(),
    }
}

fn encoded(asset: &Asset, request: &HeaderMap) -> Response {
    let offered = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let accepts = |name| {
        offered.split(',').any(|offer| offer.split(';').next().map(str::trim) == Some(name) && !offer.ends_with("q=0"))
    };
    let chosen = [("br", asset.brotli), ("gzip", asset.gzip)].into_iter().find(|(name, _)| accepts(*name));
    let headers = [
        (header::CONTENT_TYPE, asset.media_type),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::VARY, "accept-encoding"),
    ];
    match chosen {
        Some((name, bytes)) => (headers, [(header::CONTENT_ENCODING, name)], bytes).into_response(),
        None => (headers, asset.plain).into_response(),
    }
}
