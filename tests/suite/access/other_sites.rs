//! Neither another machine nor another site's page can use the gateway.

use funcboard_tests::{
    assert_contains,
    gateway::{Gateway, Home},
    socket::Socket,
};
use reqwest::{Method, StatusCode};
use serde_json::json;

use super::{gateway_with_spy, routes};

#[tokio::test]
async fn with_its_default_port_busy_it_takes_another_on_loopback() {
    let _busy = std::net::TcpListener::bind("127.0.0.1:7878");
    let gateway = Home::empty().serve_exactly(&["--no-open"]).await;
    assert!(gateway.address.starts_with("http://127.0.0.1:"), "{}", gateway.address);
    assert!(!gateway.address.ends_with(":7878"), "{}", gateway.address);
}

#[tokio::test]
async fn it_refuses_to_listen_beyond_loopback() {
    let said = Home::empty().run(&["serve", "--listen", "0.0.0.0:0"]).await.failure();
    assert_contains(said, "loopback only");
}

/// Each header says that a request is for another host, or comes from another site.
fn foreign_headers(gateway: &Gateway) -> [(&'static str, String); 4] {
    [
        ("host", "rebound.invalid".into()),
        ("origin", "http://other.invalid".into()),
        ("origin", gateway.address.replace("127.0.0.1", "hello.localhost")),
        ("origin", "null".into()),
    ]
}

#[tokio::test]
async fn every_route_refuses_a_foreign_request_even_with_the_token() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    for (header, value) in foreign_headers(&gateway) {
        for (method, route) in routes() {
            let request = gateway.request(method, &route).header(header, &value);
            let reply = request.json(&json!({})).send().await.unwrap();
            assert_eq!(reply.status(), StatusCode::FORBIDDEN, "{route} with {header}: {value}");
        }
    }
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn the_page_refuses_a_foreign_request() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    for (header, value) in foreign_headers(&gateway) {
        let request = gateway.client.get(&gateway.address).header(header, &value);
        let reply = request.send().await.unwrap();
        assert_eq!(reply.status(), StatusCode::FORBIDDEN, "{header}: {value}");
    }
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn the_stream_refuses_a_foreign_request() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    for (header, value) in foreign_headers(&gateway) {
        let opened = Socket::open(&gateway.stream_address(), &[(header, &value)]).await;
        assert_eq!(opened.err(), Some(403), "{header}: {value}");
    }
    assert!(spy.received().is_empty());
}

fn write_routes() -> Vec<(Method, String)> {
    routes().into_iter().filter(|(method, _)| method != Method::GET).collect()
}

#[tokio::test]
async fn a_write_needs_json() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    for (method, route) in write_routes() {
        let request = gateway.request(method, &route).header("content-type", "text/plain");
        let reply = request.body("{}").send().await.unwrap();
        assert_eq!(reply.status(), StatusCode::UNSUPPORTED_MEDIA_TYPE, "{route}");
    }
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn a_write_cannot_be_made_with_get() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    for (_, route) in write_routes() {
        let reply = gateway.request(Method::GET, &route).send().await.unwrap();
        assert_eq!(reply.status(), StatusCode::METHOD_NOT_ALLOWED, "{route}");
    }
    assert!(spy.received().is_empty());
}
