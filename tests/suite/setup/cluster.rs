//! Reads what an installation has written, and writes what a cluster's own controllers would.

use funcboard_tests::{api_server::ApiServer, eventually};
use serde_json::{Value, json};

pub const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
pub const SERVING_CONFIG_MAPS: &str = "/api/v1/namespaces/knative-serving/configmaps";

/// Writes the status that Kubernetes' controllers would.
pub async fn start_workloads(server: &ApiServer) {
    for plural in ["deployments", "statefulsets"] {
        for workload in
            server.get(&format!("/apis/apps/v1/{plural}")).await["items"].as_array().unwrap()
        {
            let metadata = &workload["metadata"];
            let replicas = &workload["spec"]["replicas"];
            let [namespace, name] =
                ["namespace", "name"].map(|key| metadata[key].as_str().unwrap());
            let status = json!({
                "observedGeneration": metadata["generation"],
                "replicas": replicas,
                "readyReplicas": replicas,
            });
            server
                .patch(
                    &format!("/apis/apps/v1/namespaces/{namespace}/{plural}/{name}/status"),
                    json!({"status": status}),
                )
                .await;
        }
    }
}

/// Adds a pod of Serving's controller that cannot pull its image.
pub async fn add_stuck_pod(server: &ApiServer) {
    let waiting =
        json!({"reason": "ImagePullBackOff", "message": "registry.invalid does not answer"});
    let pod = json!({
        "metadata": {"name": "controller-a", "labels": {"app": "controller"}},
        "spec": {"containers": [{"name": "a", "image": "a"}]},
        "status": {
            "containerStatuses": [
                {
                    "name": "a",
                    "image": "a",
                    "imageID": "",
                    "ready": false,
                    "restartCount": 0,
                    "state": {"waiting": waiting},
                },
            ],
        },
    });
    server.create("/api/v1/namespaces/knative-serving/pods", &pod).await;
}

/// Returns the data of one of Serving's ConfigMaps.
pub async fn serving_config(server: &ApiServer, name: &str) -> Value {
    server.get(&format!("{SERVING_CONFIG_MAPS}/{name}")).await["data"].clone()
}

pub async fn has_definitions(server: &ApiServer) -> bool {
    server.get(DEFINITIONS).await["items"] != json!([])
}

/// Defines the operator's two kinds, and adds a Prometheus in the namespace `default`.
pub async fn add_prometheus_operator(server: &ApiServer, spec: Value) {
    for (kind, plural) in [("PodMonitor", "podmonitors"), ("Prometheus", "prometheuses")] {
        let schema = json!({
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
        });
        let definition = json!({
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        });
        server
            .create(
                DEFINITIONS,
                &json!({
                    "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
                    "spec": definition,
                }),
            )
            .await;
    }
    let prometheus = json!({
        "apiVersion": "monitoring.coreos.com/v1",
        "kind": "Prometheus",
        "metadata": {"name": "main"},
        "spec": spec,
    });
    let path = "/apis/monitoring.coreos.com/v1/namespaces/default/prometheuses";
    eventually(async || {
        server.send(reqwest::Method::POST, path, "application/json", prometheus.to_string()).await
    })
    .await;
}
