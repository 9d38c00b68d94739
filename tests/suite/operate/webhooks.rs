//! GitLab's webhooks, which the gateway passes on to a function as CloudEvents.

use funcboard_tests::{
    gateway::{Gateway, Home},
    *,
};
use reqwest::Method;
use serde_json::json;

use crate::fixture::Fixture;

const PROJECT_URL: &str = "https://git.invalid/acme/shop";
const EVENT_KINDS: [&str; 6] = ["push", "tag_push", "merge_request", "issue", "note", "pipeline"];

/// A function whose webhook is switched on.
struct Webhook {
    fixture: Fixture,
    route: String,
    token: String,
}

impl Webhook {
    async fn new() -> Self {
        let fixture = Fixture::new("shop").await;
        let token = fixture.change(json!({"hook": true})).await.unwrap().token.unwrap();
        let route = fixture.function.route("/hooks/gitlab");
        Self { fixture, route, token }
    }

    /// Sends an event with the right token, and returns the reply's status.
    async fn send(&self, kind: &str) -> u16 {
        send_event(&self.fixture.gateway, &self.route, &self.token, kind).await
    }

    async fn until_delivered(&self, count: usize) {
        eventually(async || equals(self.fixture.ingress.received().len(), count)).await;
    }

    async fn another_gateway(&self, flags: &[&str]) -> Gateway {
        Home::with_kubeconfig(&self.fixture.server.admin_kubeconfig()).serve(flags).await
    }
}

/// Sends an event as GitLab does, and returns the reply's status.
async fn send_event(gateway: &Gateway, route: &str, token: &str, kind: &str) -> u16 {
    let request = gateway
        .anonymous(Method::POST, route)
        .header("x-gitlab-token", token)
        .header("idempotency-key", "7")
        .json(&json!({"object_kind": kind, "project": {"web_url": PROJECT_URL}}));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn the_service_does_not_hold_the_token() {
    let webhook = Webhook::new().await;
    assert!(!webhook.fixture.service().await.to_string().contains(&webhook.token));
}

#[tokio::test]
async fn a_webhook_takes_no_token_but_its_own() {
    let Webhook { fixture, route, .. } = Webhook::new().await;
    let service = fixture.service().await;
    let hash = service["metadata"]["annotations"]["funcboard.dev/hook"].as_str().unwrap();
    for token in ["wrong", "", hash, &fixture.gateway.token] {
        assert_eq!(send_event(&fixture.gateway, &route, token, "push").await, 401, "{token:?}");
    }
    assert_eq!(fixture.ingress.received().len(), 0);
}

#[tokio::test]
async fn the_token_of_a_webhook_opens_no_other_route() {
    let Webhook { fixture, token, .. } = Webhook::new().await;
    let other = fixture.server.deploy(&fixture.function.namespace, "other").await;
    for route in [other.route("/hooks/gitlab"), fixture.function.route("/invoke")] {
        assert_eq!(send_event(&fixture.gateway, &route, &token, "push").await, 401, "{route}");
    }
    let list = fixture.gateway.anonymous(Method::GET, "/functions").bearer_auth(&token);
    assert_eq!(list.send().await.unwrap().status(), 401);
    assert_eq!(fixture.ingress.received().len(), 0);
}

#[tokio::test]
async fn an_unsupported_kind_of_event_is_ignored() {
    let webhook = Webhook::new().await;
    assert_eq!(webhook.send("emoji").await, 200);
    assert_eq!(webhook.fixture.ingress.received().len(), 0);
}

#[tokio::test]
async fn each_supported_kind_of_event_reaches_the_function_as_a_cloud_event() {
    let webhook = Webhook::new().await;
    for (index, kind) in EVENT_KINDS.into_iter().enumerate() {
        assert_eq!(webhook.send(kind).await, 202);
        webhook.until_delivered(index + 1).await;
        let headers = webhook.fixture.ingress.last().headers;
        assert_eq!(headers["ce-type"], format!("dev.knative.sources.gitlab.{kind}"));
        assert_eq!(headers["ce-source"], PROJECT_URL);
        assert_eq!(headers["ce-id"], "7");
    }
}

#[tokio::test]
async fn a_delivery_does_not_leak_the_token() {
    let webhook = Webhook::new().await;
    for (index, kind) in EVENT_KINDS.into_iter().enumerate() {
        assert_eq!(webhook.send(kind).await, 202);
        webhook.until_delivered(index + 1).await;
        let headers = webhook.fixture.ingress.last().headers;
        assert!(!format!("{headers:?}").contains(&webhook.token));
        assert!(!webhook.fixture.gateway.log().contains(&webhook.token));
    }
}

#[tokio::test]
async fn a_delivery_is_audited_as_gitlabs() {
    let webhook = Webhook::new().await;
    assert_eq!(webhook.send("push").await, 202);
    eventually(async || contains(webhook.fixture.gateway.log(), "webhook who=\"GitLab\"")).await;
}

#[tokio::test]
async fn a_read_only_gateway_refuses_a_webhook() {
    let webhook = Webhook::new().await;
    let ingress = webhook.fixture.ingress.url();
    let gateway = webhook.another_gateway(&["--read-only", "--ingress", &ingress]).await;
    assert_eq!(send_event(&gateway, &webhook.route, &webhook.token, "push").await, 403);
}

#[tokio::test]
async fn a_webhook_is_answered_without_waiting_for_the_function() {
    let webhook = Webhook::new().await;
    // This ingress takes the request and never answers, as in a long cold start.
    let silent = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let ingress = format!("http://{}", silent.local_addr().unwrap());
    let gateway = webhook.another_gateway(&["--ingress", &ingress]).await;

    // The request has none of the optional headers.
    let request = gateway
        .anonymous(Method::POST, &webhook.route)
        .header("x-gitlab-token", &webhook.token)
        .json(&json!({"object_kind": "push"}));
    assert_eq!(request.send().await.unwrap().status(), 202);
    silent.accept().await.unwrap();
}

#[tokio::test]
async fn a_webhook_that_is_switched_off_refuses_its_token() {
    let webhook = Webhook::new().await;
    assert_eq!(webhook.send("push").await, 202);
    webhook.fixture.change(json!({"hook": false})).await.unwrap();
    assert_eq!(webhook.send("push").await, 401);
}
