//! The curl command that the gateway offers does what the gateway does.

use funcboard_api::CurlCommand;
use serde_json::json;

use crate::fixture::Fixture;

#[tokio::test]
async fn the_curl_command_sends_what_the_gateway_sends() {
    let fixture = Fixture::new("hello").await;
    let awkward = json!([["X-Note", "it's $(touch planted) `id`"], ["X-Empty", ""]]);
    let invocations = [
        json!({"path": "/a[1]?b={c}&d='e'"}),
        json!({"method": "HEAD"}),
        json!({"method": "HEAD", "body": {"text": "a"}}),
        json!({"headers": [["Accept-Encoding", "gzip"]]}),
        json!({"method": "PATCH", "headers": awkward, "body": {"text": "@file\n'$HOME' \\ !"}}),
        json!({"method": "GET", "body": {"base64": "AP8NCg=="}}),
        json!({
            "event": {"mode": "structured", "type": "a.b", "source": "/s", "id": "1"},
            "body": {"text": "{\"a\": 1}"},
        }),
    ];
    for invocation in invocations {
        fixture.send_invocation(invocation.clone()).await.unwrap();
        let by_gateway = fixture.ingress.last();
        let CurlCommand { command } =
            fixture.gateway.post(&fixture.function.route("/curl"), invocation).await.unwrap();
        fixture.gateway.home.run_program("sh", &["-c", &command]).await.success();
        let mut by_curl = fixture.ingress.last();
        assert!(by_curl.headers.remove("user-agent").is_some(), "{command}");
        by_curl.headers.remove("connection");
        assert_eq!(by_curl.method, by_gateway.method, "{command}");
        assert_eq!(by_curl.path, by_gateway.path, "{command}");
        assert_eq!(by_curl.headers, by_gateway.headers, "{command}");
        assert_eq!(by_curl.body, by_gateway.body, "{command}");
    }
}

#[tokio::test]
async fn a_compressed_reply_has_the_same_bytes_from_the_gateway_as_from_curl() {
    let fixture = Fixture::new("hello").await;
    let invocation = json!({"path": "/latin1-deflate"});
    let reply = fixture.send_invocation(invocation.clone()).await.unwrap();
    assert_eq!(reply.text(), Some("café ouvert"));
    let CurlCommand { command } =
        fixture.gateway.post(&fixture.function.route("/curl"), invocation).await.unwrap();
    let home = &fixture.gateway.home;
    home.run_program("sh", &["-c", &format!("{command} >reply")]).await.success();
    assert_eq!(std::fs::read(home.path().join("reply")).unwrap(), reply.body.to_bytes().unwrap());
}
