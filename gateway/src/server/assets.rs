//! The embedded app. Its files live under a hash of their contents, so a browser may keep them for
//! ever.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    handler::Handler,
    http::{HeaderMap, Method, StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use funcboard_api::Error;

use super::{
    Authentication, Gateway,
    access::bearer_token,
    failure::{Failure, unknown_route},
    handlers::stream,
    hosted::project_base,
};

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
pub async fn serve(State(gateway): State<Arc<Gateway>>, request: Request) -> Response {
    let uri = request.uri().clone();
    let base_path = &gateway.site.base_path;
    let Some(path) = path_after_base(uri.path(), base_path) else {
        if uri.path() == "/" {
            return Redirect::temporary(&format!("{base_path}/")).into_response();
        }
        return unknown_route().await.into_response();
    };
    let is_team = matches!(gateway.authentication, Authentication::SignIn(_));
    // The page of a project that does not exist learns so when its stream is refused.
    if is_team && path.ends_with("/-/api/v1/stream") {
        return stream::upgrade.call(request, gateway).await;
    }
    let headers = request.headers();
    if is_team && path.contains("/-/api/") {
        let refusal = gateway.no_such_project(headers, bearer_token(headers)).await;
        return Failure::from(refusal).into_response();
    }
    if path.starts_with("/assets/") && !path.contains("/-/") {
        return match ASSETS.iter().find(|asset| asset.path == path) {
            Some(asset) => encoded(asset, headers),
            None => StatusCode::NOT_FOUND.into_response(),
        };
    }
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    if !is_read || path.starts_with("/api/") {
        return unknown_route().await.into_response();
    }
    page(&gateway, path, None).into_response()
}

/// Returns `None` for a path outside the base path, as `/fnord` is outside `/fn`.
fn path_after_base<'a>(path: &'a str, base_path: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(base_path)?;
    if !rest.is_empty() && !rest.starts_with('/') {
        return None;
    }
    Some(rest)
}

/// `path` follows the base path. The page is the same whether or not the project in it exists.
pub fn page(gateway: &Gateway, path: &str, failure: Option<&Error>) -> Html<String> {
    const BASE_META: &str = r#"<meta name="funcboard-base" content="{{base}}">"#;
    let root = &gateway.site.base_path;
    let Authentication::SignIn(team) = &gateway.authentication else {
        return Html(PAGE.replace("{{base}}", root));
    };
    let base = project_base(path).unwrap_or_default();
    let provider = escape(team.provider_name());
    let failure = escape(&serde_json::json!(failure).to_string());
    let metas = format!(
        r#"<meta name="funcboard-base" content="{root}{base}">
    <meta name="funcboard-team" content="{root}" data-provider="{provider}" data-failure="{failure}">"#
    );
    Html(PAGE.replace(BASE_META, &metas).replace("{{base}}", root))
}

/// Escapes a text for an HTML attribute in double quotes.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('"', "&quot;").replace('<', "&lt;").replace('>', "&gt;")
}

fn encoded(asset: &Asset, request: &HeaderMap) -> Response {
    let offered = request
        .get(header::ACCEPT_ENCODING)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default();
    let accepts = |name| {
        offered.split(',').any(|offer| {
            offer.split(';').next().map(str::trim) == Some(name) && !offer.ends_with("q=0")
        })
    };
    let chosen =
        [("br", asset.brotli), ("gzip", asset.gzip)].into_iter().find(|(name, _)| accepts(*name));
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
