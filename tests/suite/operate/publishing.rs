//! Events published from the command line, to a broker whose ingress is a server of the test's own.

use funcboard_tests::{
    api_server::ApiServer,
    function_server::FunctionServer,
    gateway::{Home, Outcome},
    knative::collection,
    *,
};
use serde_json::{Value, json};

/// The broker `orders` has an address, and the broker `new` has none yet.
struct Brokers {
    server: &'static ApiServer,
    namespace: String,
    ingress: FunctionServer,
}

impl Brokers {
    async fn new() -> Self {
        let server = ApiServer::with_triggers().await;
        let brokers = Self {
            server,
            namespace: server.namespace().await,
            ingress: FunctionServer::start().await,
        };
        let status = json!({"address": {"url": format!("{}/{}/orders", brokers.ingress.url(), brokers.namespace)}});
        for mut broker in [
            json!({"metadata": {"name": "orders"}, "status": status}),
            json!({"metadata": {"name": "new"}}),
        ] {
            broker["apiVersion"] = json!("eventing.knative.dev/v1");
            broker["kind"] = json!("Broker");
            server.create(&collection(&brokers.namespace, "brokers"), &broker).await;
        }
        brokers
    }

    async fn publish(&self, kubeconfig: &Value, arguments: &[&str]) -> Outcome {
        let url = self.ingress.url();
        let flags =
            ["publish", "-n", &self.namespace, "--ingress", &url, "--internal-ingress", &url];
        Home::with_kubeconfig(kubeconfig).run(&[&flags, arguments].concat()).await
    }
}

#[tokio::test]
async fn an_event_reaches_the_broker_once_as_any_publisher_would_send_it() {
    let brokers = Brokers::new().await;
    let arguments =
        ["orders", "shop.paid", "-d", r#"{"order": 7}"#, "-a", "region=eu", "-o", "json"];
    let said =
        brokers.publish(&brokers.server.admin_kubeconfig(), &arguments).await.success().stdout;
    let published: Value = serde_json::from_str(&said).unwrap();
    assert_eq!(published["is_accepted"], true);
    assert_eq!(published["subscribers"], json!([]));

    let [sent] = brokers.ingress.received().try_into().unwrap();
    assert_eq!(sent.path, format!("/{}/orders", brokers.namespace));
    assert_eq!(sent.body, r#"{"order": 7}"#);
    let headers = ["ce-type", "ce-region", "content-type", "ce-id", "prefer"];
    assert_eq!(
        headers.map(|name| sent.headers.get(name).map(|value| value.to_str().unwrap())),
        [Some("shop.paid"), Some("eu"), Some("application/json"), published["id"].as_str(), None]
    );
}

#[tokio::test]
async fn a_mistake_is_explained_before_anything_is_sent() {
    let brokers = Brokers::new().await;
    for (arguments, part) in [
        (&["missing", "a"][..], "There is no broker missing"),
        (&["new", "a"], "has no address yet"),
        (&["orders", " "], "An event needs a type"),
        (&["orders", "a", "-a", "Region=eu"], "lower-case"),
    ] {
        assert_contains(
            brokers.publish(&brokers.server.admin_kubeconfig(), arguments).await.failure(),
            part,
        );
    }
    assert_eq!(brokers.ingress.received().len(), 0);
}

#[tokio::test]
async fn publishing_takes_the_right_to_invoke() {
    let brokers = Brokers::new().await;
    let Brokers { server, namespace, ingress } = &brokers;
    let user = server.user();
    let kubeconfig = server.kubeconfig(json!({"token": user.token}), None);
    server.let_view(&user.name, namespace).await;
    server.grant(&user.name, namespace, "eventing.knative.dev", &["brokers"], &["get"]).await;
    assert_contains(
        brokers.publish(&kubeconfig, &["orders", "a"]).await.failure(),
        "takes the right to invoke",
    );
    assert_eq!(ingress.received().len(), 0);

    server.grant(&user.name, namespace, "serving.knative.dev", &["services"], &["invoke"]).await;
    assert_contains(
        brokers.publish(&kubeconfig, &["orders", "a"]).await.success().stdout,
        "Published event",
    );
}
