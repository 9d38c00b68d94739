//! The token: where it is needed, and how it is made and kept.

use std::{os::unix::fs::PermissionsExt, path::PathBuf};

use funcboard_api::{ClientMessage, ServerMessage, Topic};
use funcboard_tests::{
    assert_contains, contains, eventually,
    gateway::{Gateway, Home},
};
use reqwest::StatusCode;
use serde_json::{Value, json};

use super::{gateway_with_spy, routes};

#[tokio::test]
async fn every_route_needs_the_token_in_its_header() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    for (method, route) in routes() {
        let request = || gateway.anonymous(method.clone(), &route).json(&json!({}));
        let cookie = format!("token={0}; Authorization=Bearer {0}", gateway.token);
        for attempt in [
            request(),
            request().bearer_auth("wrong"),
            request().bearer_auth(&gateway.token[1..]),
            request().header("cookie", cookie),
        ] {
            let reply = attempt.send().await.unwrap();
            assert_eq!(reply.status(), StatusCode::UNAUTHORIZED, "{method} {route}");
            assert_eq!(reply.json::<Value>().await.unwrap()["kind"], "unauthenticated");
        }
    }
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn the_health_check_needs_no_token() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    let reply = gateway.client.get(format!("{}/healthz", gateway.address)).send().await.unwrap();
    assert_eq!(reply.text().await.unwrap(), "ok\n");
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn a_socket_that_begins_without_the_token_is_refused() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    for opening in [
        ClientMessage::Hello { token: "wrong".into() },
        ClientMessage::Subscribe { id: 1, topic: Topic::List },
    ] {
        let mut socket = gateway.connect().await;
        socket.send(opening).await;
        assert!(matches!(socket.receive().await, Some(ServerMessage::Refused(_))));
        assert_eq!(socket.receive().await, None);
    }
    assert!(spy.received().is_empty());
}

#[tokio::test]
async fn a_socket_that_says_nothing_is_closed() {
    let (gateway, spy) = gateway_with_spy(&[]).await;
    let mut silent = gateway.connect().await;
    assert_eq!(silent.receive().await, None);
    assert!(spy.received().is_empty());
}

fn token_file(gateway: &Gateway) -> PathBuf {
    gateway.home.path().join(".local/state/funcboard/token")
}

#[tokio::test]
async fn the_token_has_at_least_32_hexadecimal_digits() {
    let (gateway, _spy) = gateway_with_spy(&[]).await;
    let token = &gateway.token;
    assert!(token.len() >= 32, "{token}");
    assert!(token.bytes().all(|byte| byte.is_ascii_hexdigit()), "{token}");
}

#[tokio::test]
async fn only_its_owner_can_read_the_token_file() {
    let (gateway, _spy) = gateway_with_spy(&[]).await;
    assert_eq!(token_file(&gateway).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn each_home_gets_its_own_token() {
    let (first, _first_spy) = gateway_with_spy(&[]).await;
    let (second, _second_spy) = gateway_with_spy(&[]).await;
    assert_ne!(first.token, second.token);
}

#[tokio::test]
async fn the_token_is_kept_across_restarts() {
    let (gateway, _spy) = gateway_with_spy(&[]).await;
    let token = gateway.token.clone();
    let restarted = gateway.kill().serve(&[]).await;
    assert_eq!(restarted.token, token);
}

#[tokio::test]
async fn a_token_that_others_could_have_read_is_replaced() {
    let (gateway, _spy) = gateway_with_spy(&[]).await;
    let token = gateway.token.clone();
    std::fs::set_permissions(token_file(&gateway), std::fs::Permissions::from_mode(0o644)).unwrap();
    let restarted = gateway.kill().serve(&[]).await;
    assert_ne!(restarted.token, token);
}

#[tokio::test]
async fn a_token_from_the_environment_wins_over_the_saved_one() {
    let (gateway, _spy) = gateway_with_spy(&[]).await;
    let restarted = gateway.kill().with_variable("FUNCBOARD_TOKEN", "chosen").serve(&[]).await;
    assert_eq!(restarted.token, "chosen");
}

#[tokio::test]
async fn the_browser_is_opened_without_the_token_in_any_argument() {
    let home = Home::empty();
    for opener in ["bin/xdg-open", "bin/open"] {
        let script = home.write(opener, "#!/bin/sh\necho \"$@\" > \"$HOME/opened\"\n");
        std::fs::set_permissions(script, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = home.path().join("bin").display().to_string();
    let gateway = home
        .with_variable("PATH", &path)
        .with_variable("DISPLAY", ":0")
        .serve_exactly(&["--listen", "0"])
        .await;
    let record = gateway.home.path().join("opened");
    let read_record = || std::fs::read_to_string(&record).unwrap_or_default();
    let opened = eventually(async || contains(read_record(), "\n")).await;
    assert!(!opened.contains(&gateway.token));
    assert_contains(std::fs::read_to_string(opened.trim()).unwrap(), &gateway.link);
}
