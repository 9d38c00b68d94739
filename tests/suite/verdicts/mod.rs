//! Verdicts that depend on requests, events and the time, as the list, the page and the terminal
//! give them.

mod deploys;
mod requests;
mod unreadable;
mod waking;

use funcboard_api::{Function, Reason, Status};
use funcboard_tests::{
    api_server::ApiServer,
    knative::{Deployed, collection},
    prometheus::{History, Prometheus},
};
use serde_json::{Value, json};

const QUOTA: &str = "Error creating: pods \"a\" is forbidden: exceeded quota: q, requested: pods=1, limited: pods=0";

fn ago(seconds: i64) -> String {
    jiff::Timestamp::from_second(funcboard_cluster::now() - seconds).unwrap().to_string()
}

/// Each of `replies` is a function, a revision's number and a status. The revision has answered
/// with that status a hundred times since it was created, and goes on doing so.
async fn prometheus_with(namespace: &str, replies: &[(&str, u32, u16)]) -> Prometheus {
    let mut history = History::default();
    for (name, number, status) in replies {
        let labels = format!(
            "namespace_name='{namespace}',service_name='{name}',revision_name='{name}-{number:05}',response_code='{status}'"
        );
        history.add("revision_request_count", &labels, 0..900, |time| (time + 100) as f64);
    }
    Prometheus::with_history(&history).await
}

fn verdict(function: &Function) -> (Status, Reason) {
    (function.status, function.reason)
}

async fn set_revision_status(server: &ApiServer, function: &Deployed<'_>, status: Value) {
    server.patch(&format!("{}/status", function.revision_path(1)), json!({"status": status})).await;
}

async fn refuse_pod(server: &ApiServer, function: &Deployed<'_>) {
    let name = format!("{}-00001-deployment-abc", function.name);
    let event = json!({
        "metadata": {"name": name},
        "involvedObject": {"kind": "ReplicaSet", "namespace": function.namespace, "name": name},
        "type": "Warning", "reason": "FailedCreate", "message": QUOTA, "lastTimestamp": ago(0),
    });
    server.create(&collection(&function.namespace, "events"), &event).await;
}
