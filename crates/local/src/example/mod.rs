//! The built-in example: a small shop in two environments.

mod functions;
mod traffic;

use std::sync::Arc;

use axum::http::Method;
use funcboard_api::{Error, Result};
use funcboard_cluster::{Cluster, Namespaces};
use funcboard_knative::object::Kind;
pub use functions::serve_function;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::LocalCluster;

/// The local cluster runs an image under this prefix as `funcboard example-function NAME`.
pub const IMAGE_PREFIX: &str = "funcboard.invalid/example/";
pub const SUBCOMMAND: &str = "example-function";

pub struct Example {
    pub environments: Vec<Arc<Cluster>>,
    /// The interpreters that were missing, and whose functions were therefore left out.
    pub missing: Vec<&'static str>,
    _sources: tempfile::TempDir,
    _traffic: AbortOnDropHandle<()>,
}

fn service(name: &str, description: &str, container: Value, scaling: &[(&str, &str)]) -> Value {
    let annotations: serde_json::Map<_, _> =
        scaling.iter().map(|(key, value)| (format!("autoscaling.knative.dev/{key}"), json!(value))).collect();
    json!({
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": format!("shop-{name}"), "annotations": {"description": description}, "labels": {}},
        "spec": {"template": {"metadata": {"annotations": annotations}, "spec": {"containers": [container]}}},
    })
}

impl Example {
    pub async fn start(local: &LocalCluster) -> Result<Self> {
        let connection = local.connection();
        let create = async |namespace: &str, service: &Value| {
            connection.request_json::<Value>(Method::POST, &Kind::Service.path(Some(namespace)), service).await
        };
        let built_in = |name: &str, env: Value| json!({"image": format!("{IMAGE_PREFIX}{name}"), "env": env});
        let idle = [("initial-scale", "0"), ("window", "30s")];
        let geocode = |env| {
            service(
                "geocode",
                "Turns a city into coordinates",
                built_in("geocode", env),
                &[("target", "1"), ("max-scale", "5"), ("window", "10s")],
            )
        };
        let mut events = service("order-events", "Accepts order events", built_in("order-events", json!([])), &[]);
        events["metadata"]["labels"]["networking.knative.dev/visibility"] = json!("cluster-local");
        create("production", &geocode(json!([{"name": "MAPS_KEY", "value": "example"}]))).await?;
        create("production", &events).await?;
        create("production", &service("echo", "Answers with the request it got", built_in("echo", json!([])), &idle))
            .await?;
        create("staging", &geocode(json!([]))).await?;

        create(
            "production",
            &service("checkout", "Prices a basket", built_in("checkout", json!([])), &[("min-scale", "1")]),
        )
        .await?;
        let path = format!("{}/shop-checkout", Kind::Service.path(Some("production")));
        let mut checkout = loop {
            let checkout: Value = connection.get_json(&path).await?;
            if checkout["status"]["latestReadyRevisionName"].is_string() {
                break checkout;
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        };
        checkout["spec"]["template"]["spec"]["containers"][0]["env"] =
            json!([{"name": "DISCOUNT_PERCENT", "value": "10"}]);
        checkout["spec"]["traffic"] = json!([{"revisionName": "shop-checkout-00001", "percent": 90}, {"latestRevision": true, "percent": 10, "tag": "canary"}]);
        connection.request_json::<Value>(Method::PUT, &path, &checkout).await?;

        let unwritable = |error: std::io::Error| {
            Error::invalid(format!("The example cannot be unpacked: {error}."), "Check TMPDIR.")
        };
        let sources = tempfile::tempdir().map_err(unwritable)?;
        let mut missing = Vec::new();
        let scripted = [
            (
                "greeter",
                "Greets whoever is named",
                "node",
                ["node", "-e", include_str!("../../../../runtimes/node/server.js")],
                "index.js",
                include_str!("../../../../examples/shop/functions/greeter/index.js"),
            ),
            (
                "word-count",
                "Counts the words of a text",
                "python",
                ["python3", "-c", include_str!("../../../../runtimes/python/server.py")],
                "function.py",
                include_str!("../../../../examples/shop/functions/word-count/function.py"),
            ),
        ];
        for (name, description, runtime, command, file, source) in scripted {
            if which::which(command[0]).is_err() {
                missing.push(command[0]);
                continue;
            }
            std::fs::write(sources.path().join(file), source).map_err(unwritable)?;
            let container =
                json!({"command": command.map(|word| word.replace('$', "$$")), "workingDir": sources.path()});
            let mut service = service(name, description, container, &idle);
            service["metadata"]["labels"]["funcboard.dev/runtime"] = json!(runtime);
            create("staging", &service).await?;
        }
        let environment = |name: &str| Ok(local.environment(name, Namespaces::new(vec![name.to_owned()])?));
        Ok(Self {
            environments: vec![environment("production")?, environment("staging")?],
            missing,
            _sources: sources,
            _traffic: AbortOnDropHandle::new(tokio::spawn(traffic::send_traffic(local.ingresses.clone()))),
        })
    }
}
