//! What the gateway adds to a call, against the same call straight to the ingress.

use std::time::{Duration, Instant};

use funcboard_tests::http_client;
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use crate::{
    RUNS,
    figures::{Figures, Measure, median},
    fleet::{Fleet, path},
    objects::Name,
    usage::milliseconds,
};

const DIRECT: Measure = median("A direct call", "ms");
pub const ADDED_IN_BURST: Measure = median("Added by the gateway, in a burst", "ms");
pub const ADDED_ALONE: Measure = median("Added by the gateway, to a lone call", "ms");
const READING: Measure =
    median("The API server's time for a lone call's Service and Revision", "ms");

/// This is longer than the gateway reuses a check.
const PAUSE_BEFORE_LONE_CALL: Duration = Duration::from_millis(1_100);

pub async fn measure(fleet: &Fleet, figures: &mut Figures) {
    let gateway = fleet.serve().await;
    let function = Name::of(10);
    let client = http_client().pool_max_idle_per_host(1).build().unwrap();
    let route = format!(
        "{}/api/v1/environments/test/namespaces/{}/functions/{}/invoke",
        gateway.address, function.namespace, function.name
    );
    let call_directly = async || time_call(client.get(fleet.ingress.url())).await;
    let call_through_gateway = async || {
        let request = client.post(&route).bearer_auth(&gateway.token);
        time_call(request.json(&json!({"method": "GET"}))).await
    };
    for _ in 0..RUNS {
        for _ in 0..200 {
            let direct = call_directly().await;
            figures.record(DIRECT, direct);
            figures.record(ADDED_IN_BURST, call_through_gateway().await - direct);
        }
        for _ in 0..3 {
            tokio::time::sleep(PAUSE_BEFORE_LONE_CALL).await;
            figures.record(ADDED_ALONE, call_through_gateway().await - call_directly().await);
            tokio::time::sleep(PAUSE_BEFORE_LONE_CALL).await;
            figures.record(READING, time_reading(fleet, &function).await);
        }
        figures.end_run();
    }
}

/// Returns the milliseconds until the function's whole reply has arrived.
async fn time_call(request: RequestBuilder) -> f64 {
    let began = Instant::now();
    let text = request.send().await.unwrap().text().await.unwrap();
    let taken = milliseconds(began);
    assert!(text.contains("hello from the function"), "{text}");
    taken
}

/// Returns the milliseconds that it takes to read a function's Service and then its Revision.
async fn time_reading(fleet: &Fleet, function: &Name) -> f64 {
    let admin = &fleet.admin;
    let began = Instant::now();
    admin.send(Method::GET, &path(function, "services", &function.name), None).await;
    admin.send(Method::GET, &path(function, "revisions", &function.revision(1)), None).await;
    milliseconds(began)
}
