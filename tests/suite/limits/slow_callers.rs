//! A caller who stalls holds one of the gateway's sixteen permits, and only until it leaves.

use funcboard_api::{ErrorKind, MAX_BODY_BYTES};
use funcboard_tests::{equals, eventually, gateway::Gateway};
use futures_util::future::{join_all, select_all};
use serde_json::json;
use tokio::{
    io::AsyncWriteExt,
    net::{TcpSocket, TcpStream},
};

use super::read_start;
use crate::fixture::Fixture;

/// Sends a POST that announces `length` bytes, of which only `body` comes, and reads nothing.
async fn post_by_hand(gateway: &Gateway, route: &str, length: usize, body: &str) -> TcpStream {
    let host = gateway.address.trim_start_matches("http://");
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_recv_buffer_size(4096).unwrap();
    let mut stream = socket.connect(host.parse().unwrap()).await.unwrap();
    let request = format!(
        "POST /api/v1{route} HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {}\r\n\
         Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n{body}",
        gateway.token
    );
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

async fn until_invoking_gives(fixture: &Fixture, expected: Result<u16, ErrorKind>) {
    eventually(async || {
        let outcome = fixture.gateway.invoke(&fixture.function.route(""), json!({})).await;
        equals(outcome.map(|reply| reply.status).map_err(|error| error.kind), expected)
    })
    .await;
}

#[tokio::test]
async fn the_seventeenth_stalled_upload_is_refused_before_it_is_read() {
    let fixture = Fixture::new("hello").await;
    for action in ["/invoke", "/change", "/curl"] {
        let route = fixture.function.route(action);
        let mut stalled =
            join_all((0..17).map(|_| post_by_hand(&fixture.gateway, &route, MAX_BODY_BYTES, "{")))
                .await;
        let answers = stalled.iter_mut().map(|stream| Box::pin(read_start(stream)));
        let first_answer = select_all(answers).await.0;
        assert_eq!(first_answer, "HTTP/1.1 429", "{action}");
        drop(stalled);
        until_invoking_gives(&fixture, Ok(200)).await;
    }
}

#[tokio::test]
async fn an_unread_reply_counts_as_an_invocation_until_its_caller_leaves() {
    let fixture = Fixture::new("hello").await;
    let route = fixture.function.route("/invoke");
    let send = |body: &'static str| post_by_hand(&fixture.gateway, &route, body.len(), body);
    let _hanging = join_all((0..15).map(|_| send(r#"{"path": "/hang"}"#))).await;
    eventually(async || equals(fixture.ingress.hanging(), 15)).await;
    let mut unread = send(r#"{"path": "/endless"}"#).await;
    assert_eq!(read_start(&mut unread).await, "HTTP/1.1 200");

    until_invoking_gives(&fixture, Err(ErrorKind::Busy)).await;
    drop(unread);
    until_invoking_gives(&fixture, Ok(200)).await;
}
