//! A function's reply is shown, and never acted on.

use funcboard_api::Reply;
use funcboard_tests::assert_contains;
use serde_json::json;

use crate::fixture::Fixture;

fn paths_received(fixture: &Fixture) -> Vec<String> {
    fixture.ingress.received().into_iter().map(|request| request.path).collect()
}

#[tokio::test]
async fn a_functions_reply_is_only_data_in_the_gateways_own() {
    let fixture = Fixture::new("hello").await;
    let own = fixture.invocation_request(&json!({"path": "/hostile"})).send().await.unwrap();
    assert_eq!(own.status(), 200);
    assert_eq!(own.headers()["content-type"], "application/json");
    assert!(!own.headers().contains_key("set-cookie"));
    assert!(!own.headers().contains_key("access-control-allow-origin"));
    let reply: Reply = own.json().await.unwrap();
    assert_eq!(reply.status, 401);
    assert!(reply.headers.contains(&("set-cookie".into(), "planted=1".into())));
    assert_eq!(paths_received(&fixture), ["/hostile"]);
}

#[tokio::test]
async fn a_functions_cookie_is_not_sent_back() {
    let fixture = Fixture::new("hello").await;
    fixture.reply_at("/hostile").await;
    fixture.reply_at("/").await;
    for request in fixture.ingress.received() {
        assert!(!request.headers.contains_key("cookie"), "{}", request.path);
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let fixture = Fixture::new("hello").await;
    assert_contains(fixture.reply_at("/redirect").await.note.unwrap(), "never followed");
    assert_eq!(paths_received(&fixture), ["/redirect"]);
}

#[tokio::test]
async fn a_failed_request_is_not_repeated() {
    let fixture = Fixture::new("hello").await;
    assert_eq!(fixture.reply_at("/unavailable").await.status, 503);
    assert_eq!(paths_received(&fixture), ["/unavailable"]);
}

#[tokio::test]
async fn an_empty_404_is_said_to_come_from_the_ingress() {
    let fixture = Fixture::new("hello").await;
    assert_contains(
        fixture.reply_at("/unknown-host").await.note.unwrap(),
        "comes from the ingress",
    );
    assert_eq!(paths_received(&fixture), ["/unknown-host"]);
}
