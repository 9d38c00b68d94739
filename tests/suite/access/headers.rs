//! The headers that every kind of reply carries, or lacks.

use reqwest::{Method, header::HeaderMap};

use super::gateway_with_spy;

/// The name of one of the app's files, which browsers may cache.
const ASSET: &str = "boot.js";

/// The path and the headers of the page, an asset, a missing asset, an answer of the API, a
/// refusal and a preflight.
async fn replies_of_every_kind() -> Vec<(String, HeaderMap)> {
    let (gateway, _spy) = gateway_with_spy(&[]).await;
    let page = gateway.client.get(&gateway.address).send().await.unwrap().text().await.unwrap();
    let asset = page.split('"').find(|part| part.ends_with(ASSET)).unwrap();
    let get = |path: &str| gateway.client.get(format!("{}{path}", gateway.address));
    let preflight =
        gateway.anonymous(Method::OPTIONS, "/functions").header("origin", "http://other.invalid");
    let mut replies = Vec::new();
    for request in [
        get("/"),
        get(asset),
        get("/assets/gone.js"),
        gateway.request(Method::GET, "/functions"),
        gateway.anonymous(Method::GET, "/functions"),
        preflight,
    ] {
        let reply = request.send().await.unwrap();
        replies.push((reply.url().path().to_owned(), reply.headers().clone()));
    }
    replies
}

#[tokio::test]
async fn every_reply_carries_the_safety_headers() {
    for (path, headers) in replies_of_every_kind().await {
        assert_eq!(headers["x-content-type-options"], "nosniff", "{path}");
        assert_eq!(headers["referrer-policy"], "no-referrer", "{path}");
        let policy = headers["content-security-policy"].to_str().unwrap();
        assert!(policy.contains("script-src 'self' 'wasm-unsafe-eval';"), "{path}");
        assert!(policy.contains("frame-ancestors 'none'"), "{path}");
    }
}

#[tokio::test]
async fn only_an_asset_may_be_cached() {
    for (path, headers) in replies_of_every_kind().await {
        let may_be_cached = headers["cache-control"] != "no-store";
        assert_eq!(may_be_cached, path.ends_with(ASSET), "{path}");
    }
}

#[tokio::test]
async fn no_reply_grants_another_origin_access() {
    for (path, headers) in replies_of_every_kind().await {
        for name in headers.keys() {
            assert!(!name.as_str().starts_with("access-control-"), "{path} has {name}");
        }
    }
}

#[tokio::test]
async fn no_reply_sets_a_cookie() {
    for (path, headers) in replies_of_every_kind().await {
        assert!(!headers.contains_key("set-cookie"), "{path}");
    }
}
