//! The example that the local cluster runs when it is given no repository.

use funcboard_api::{Detail, Payload};
use funcboard_tests::{
    assert_contains, contains, equals, eventually,
    gateway::{Gateway, Home},
};
use serde_json::{Value, json};

use super::running_processes;

fn route(environment: &str, name: &str) -> String {
    format!("/environments/{environment}/namespaces/{environment}/functions/shop-{name}")
}

/// Each function as `ENVIRONMENT/NAME=STATUS`.
async fn statuses(gateway: &Gateway) -> Vec<String> {
    let list = gateway.list().await;
    let rows = list.functions.iter();
    rows.map(|row| format!("{}/{}={}", row.environment, row.name, row.status.word())).collect()
}

async fn reply_text(gateway: &Gateway, function: &str, invocation: Value) -> String {
    let Payload::Text(text) = gateway.invoke(function, invocation).await.unwrap().body else {
        panic!("not text")
    };
    text
}

/// Starts the example, and waits until each of its functions has the status that it is there to
/// show.
async fn settled_example(home: Home) -> Gateway {
    let gateway = home.serve(&["--local"]).await;
    let expected = [
        "production/shop-checkout=Ready",
        "production/shop-echo=Idle",
        "production/shop-geocode=Ready",
        "production/shop-order-events=Ready",
        "staging/shop-geocode=Failed",
        "staging/shop-greeter=Idle",
        "staging/shop-word-count=Idle",
    ];
    eventually(async || equals(statuses(&gateway).await.join(" "), expected.join(" "))).await;
    gateway
}

#[tokio::test]
async fn the_example_ignores_any_kubeconfig() {
    let home = Home::empty();
    home.write(".kube/config", "{ not even YAML");
    settled_example(home).await;
}

#[tokio::test]
async fn the_examples_crash_is_diagnosed() {
    let gateway = settled_example(Home::empty()).await;
    let crashed: Detail = gateway.get(&route("staging", "geocode")).await.unwrap();
    assert_eq!(
        crashed.function.cause,
        "Revision 00001 exits with code 1: error: MAPS_KEY is not set."
    );
}

#[tokio::test]
async fn the_examples_checkout_has_a_canary() {
    let gateway = settled_example(Home::empty()).await;
    let checkout = route("production", "checkout");
    let detail: Detail = gateway.get(&checkout).await.unwrap();
    let percents: Vec<_> = detail.revisions.iter().map(|revision| revision.percent).collect();
    assert_eq!(percents, [10, 90]);
    let reply = reply_text(&gateway, &checkout, json!({"tag": "canary"})).await;
    assert_contains(reply, "shop-checkout-00002");
}

#[tokio::test]
async fn the_examples_idle_functions_wake_to_answer() {
    let gateway = settled_example(Home::empty()).await;
    let post = json!({"method": "POST", "body": {"text": r#"{"text": "a b a"}"#}});
    for (name, invocation, expected) in [
        ("greeter", json!({"path": "/?name=Ada"}), "Hello, Ada!"),
        ("word-count", post, r#""words": 3"#),
    ] {
        assert_contains(reply_text(&gateway, &route("staging", name), invocation).await, expected);
    }
}

#[tokio::test]
async fn the_examples_cluster_local_function_takes_an_event() {
    let gateway = settled_example(Home::empty()).await;
    let event = json!({"event": {"type": "a", "source": "b"}});
    let reply = gateway.invoke(&route("production", "order-events"), event).await.unwrap();
    assert_eq!(reply.status, 202);
    assert_eq!(reply.route.host, "shop-order-events.production.svc.cluster.local");
}

async fn example_with_nothing_but_the_binary() -> Gateway {
    Home::empty().with_variable("PATH", "/nowhere").serve(&[]).await
}

#[tokio::test]
async fn with_nothing_but_the_binary_the_example_says_what_it_left_out() {
    let gateway = example_with_nothing_but_the_binary().await;
    assert_contains(gateway.log(), "node is not installed");
    assert_contains(gateway.log(), "python3 is not installed");
    assert_eq!(gateway.list().await.functions.len(), 5);
}

#[tokio::test]
async fn with_nothing_but_the_binary_the_example_still_serves() {
    let gateway = example_with_nothing_but_the_binary().await;
    assert_eq!(gateway.list().await.functions.len(), 5);
    let echo = route("production", "echo");
    eventually(async || {
        contains(reply_text(&gateway, &echo, json!({"path": "/here"})).await, "/here")
    })
    .await;
}

#[tokio::test]
async fn no_process_outlives_a_gateway_that_is_killed() {
    let gateway = Home::empty().serve(&["--local"]).await;
    eventually(async || {
        contains(statuses(&gateway).await.join(" "), "production/shop-geocode=Ready")
    })
    .await;
    let mut children = running_processes();
    children.retain(|process| process.parent == gateway.process_id());
    assert!(children.len() >= 4, "{children:?}");

    let _home = gateway.kill();
    eventually(async || {
        let mut survivors = running_processes();
        survivors.retain(|process| children.iter().any(|child| child.id == process.id));
        equals(survivors, vec![])
    })
    .await;
}
