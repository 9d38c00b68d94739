//! The caps on the size and the number of invocations.

use funcboard_api::{Cut, ErrorKind, MAX_BODY_BYTES, Payload};
use funcboard_tests::{assert_contains, equals, eventually};
use serde_json::json;

use crate::fixture::Fixture;

#[tokio::test]
async fn a_request_may_be_as_large_as_the_limit_but_no_larger() {
    let fixture = Fixture::new("hello").await;
    let of_size = |size| json!({"method": "POST", "body": {"text": "a".repeat(size)}});
    fixture.send_invocation(of_size(MAX_BODY_BYTES)).await.unwrap();
    let error = fixture.send_invocation(of_size(MAX_BODY_BYTES + 1)).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::TooLarge);
    let sizes: Vec<_> =
        fixture.ingress.received().iter().map(|request| request.body.len()).collect();
    assert_eq!(sizes, [MAX_BODY_BYTES]);
}

#[tokio::test]
async fn a_reply_is_cut_at_the_limit() {
    let fixture = Fixture::new("hello").await;
    // The endless reply is made of three-byte characters, and is cut between two of them.
    for (path, size) in [("/endless", MAX_BODY_BYTES / 3 * 3), ("/bomb", MAX_BODY_BYTES)] {
        let reply = fixture.reply_at(path).await;
        assert_eq!(reply.cut, Some(Cut::Size), "{path}");
        assert_eq!(reply.size, size, "{path}");
        assert!(matches!(reply.body, Payload::Text(_)), "{path}");
    }
}

#[tokio::test]
async fn the_seventeenth_invocation_is_refused_until_a_caller_leaves() {
    let fixture = Fixture::new("hello").await;
    let hang = || fixture.invocation_request(&json!({"path": "/hang"})).send();
    let callers: tokio::task::JoinSet<_> = std::iter::repeat_with(hang).take(16).collect();
    eventually(async || equals(fixture.ingress.hanging(), 16)).await;
    assert_eq!(fixture.send_invocation(json!({})).await.unwrap_err().kind, ErrorKind::Busy);
    drop(callers);
    eventually(async || equals(fixture.ingress.hanging(), 0)).await;
    assert_eq!(fixture.reply_at("/").await.status, 200);
    assert_contains(fixture.gateway.log(), "outcome=\"cancelled\"");
}
