//! The example in `examples/orders`, from end to end.

use std::path::{Path, PathBuf};

use funcboard_api::Payload;
use funcboard_knative::fields::container_of;
use funcboard_kubernetes::json::variable;
use funcboard_tests::{
    api_server::ApiServer,
    gateway::{Gateway, Home},
    knative::collection,
};
use serde_json::{Value, json};

use super::{
    home_with_runtimes,
    local::{invoke, post, until_logged},
};

fn example() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/orders")
}

/// The steps share one local cluster, because the nightly job counts what the earlier steps did.
#[tokio::test]
async fn the_example_handles_a_day_of_orders() {
    let gateway = home_with_runtimes().serve(&["--local", example().to_str().unwrap()]).await;
    gateway.until_all_are_ready().await;
    assert_bad_requests_are_refused(&gateway).await;
    let id = ship_an_order(&gateway).await;
    upload_artwork(&gateway, &id).await;
    assert_an_unpaid_order_reaches_the_dead_letter(&gateway).await;
    close_the_day(&gateway).await;
}

/// Returns the reply's status and its JSON.
async fn order_mugs(gateway: &Gateway, quantity: i32) -> (u16, Value) {
    let body = json!({"items": [{"product": "mug", "quantity": quantity}]}).to_string();
    let reply = invoke(gateway, "orders-api", post("/orders", "application/json", &body)).await;
    (reply.status, serde_json::from_str(reply.text().unwrap()).unwrap())
}

async fn assert_bad_requests_are_refused(gateway: &Gateway) {
    let (status, _) = order_mugs(gateway, 0).await;
    assert_eq!(status, 422);
    assert_eq!(invoke(gateway, "orders-api", json!({"path": "/other"})).await.status, 404);
}

/// Returns the order's ID.
async fn ship_an_order(gateway: &Gateway) -> String {
    let (status, order) = order_mugs(gateway, 7).await;
    assert_eq!(status, 202);
    assert_eq!(order["cents"], 8400);
    let id = order["id"].as_str().unwrap();
    let entry = format!(r#"order.shipped {id} {{"parcels":2}}"#);
    until_logged(gateway, "orders-ledger", &entry).await;
    id.to_owned()
}

async fn upload_artwork(gateway: &Gateway, id: &str) {
    let png = [b"\x89PNG\r\n\x1a\n".as_slice(), &Vec::from_iter(0..=255)].concat();
    let head =
        b"--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=\"a.png\"\r\n\r\n";
    let mut upload =
        post(&format!("/orders/{id}/artwork"), "multipart/form-data; boundary=edge", "");
    upload["body"] = json!(Payload::from_bytes(&[head, &png[..], b"\r\n--edge--\r\n"].concat()));
    assert_eq!(invoke(gateway, "orders-api", upload).await.status, 202);

    let file = gateway.home.write("a.png", png);
    let sum =
        gateway.home.run_program("sha256sum", &[file.to_str().unwrap()]).await.success().stdout;
    let entry = format!(r#"order.artwork {id} {{"bytes":264,"sha256":"{}"}}"#, &sum[..64]);
    until_logged(gateway, "orders-ledger", &entry).await;
}

async fn assert_an_unpaid_order_reaches_the_dead_letter(gateway: &Gateway) {
    let (_, declined) = order_mugs(gateway, 100).await;
    let id = declined["id"].as_str().unwrap();
    until_logged(gateway, "orders-unpaid", &format!("order {id} was not paid")).await;
}

async fn close_the_day(gateway: &Gateway) {
    let tick = json!({"event": {"type": "dev.knative.sources.ping", "source": "/schedule"}});
    assert_eq!(invoke(gateway, "orders-nightly", tick).await.status, 200);
    until_logged(gateway, "orders-ledger", "day.closed 2").await;
}

/// The example names its own namespaces, so only one test can deploy it to the shared server.
#[tokio::test]
async fn each_environment_of_the_example_gets_its_own_triggers() {
    let server = ApiServer::with_triggers().await;
    for (environment, schedules) in [("production", 1), ("staging", 0)] {
        let home = Home::with_kubeconfig(&server.admin_kubeconfig())
            .with_variable("CI_ENVIRONMENT_NAME", environment);
        let deploy = async || {
            home.run(&["deploy", "--no-wait", "-f", example().to_str().unwrap()]).await.success()
        };
        deploy().await;
        let namespace = format!("orders-{environment}");
        let listed = server.get(&collection(&namespace, "pingsources")).await;
        assert_eq!(listed["items"].as_array().unwrap().len(), schedules, "{environment}");
        let sink = async || {
            let service =
                server.get(&format!("{}/orders-api", collection(&namespace, "services"))).await;
            variable(container_of(&service), "K_SINK").unwrap().to_owned()
        };
        assert_eq!(
            sink().await,
            format!("http://broker-ingress.knative-eventing.svc/{namespace}/orders")
        );

        // Once the broker reports an address, the next deploy uses that one.
        let kafka_address = format!(
            "http://kafka-broker-ingress.knative-eventing.svc.cluster.local/{namespace}/orders"
        );
        let status = format!("{}/orders/status", collection(&namespace, "brokers"));
        server.patch(&status, json!({"status": {"address": {"url": kafka_address}}})).await;
        deploy().await;
        assert_eq!(sink().await, kafka_address);
    }
}
