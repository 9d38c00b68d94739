//! The processes that stand in for a function's pods.

use std::sync::Arc;

use funcboard_api::{FunctionKey, Invocation, Reply, Status};
use funcboard_cluster::{Cluster, feed::read_detail, invoke::prepare_invocation};
use funcboard_local::{Description, LocalCluster};
use funcboard_tests::{assert_contains, equals, eventually, gateway::binary, knative::collection};
use reqwest::Method;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

/// It holds each request until the file named by `OWN` exists, and answers with its variables.
const SERVER: &str = "const answer = (reply) => require('fs').existsSync(process.env.OWN) ? \
    reply.end(JSON.stringify(process.env)) : setTimeout(answer, 50, reply);
    require('http').createServer((_, reply) => answer(reply)).listen(process.env.PORT, '127.0.0.1')";
const RELEASE_FILE: &str = "release";

/// A function that begins at zero, and wants a pod for each request.
struct SlowFunction {
    cluster: Arc<Cluster>,
    key: FunctionKey,
    folder: TempDir,
    _local: LocalCluster,
}

impl SlowFunction {
    async fn deploy() -> Self {
        let description = Description {
            environments: vec![("test".into(), Vec::new())],
            ..Description::default()
        };
        let local = LocalCluster::start(binary(), description).await.unwrap();
        let folder = tempfile::tempdir().unwrap();
        let annotations = json!({
            "autoscaling.knative.dev/target": "1",
            "autoscaling.knative.dev/window": "6s",
            "autoscaling.knative.dev/initial-scale": "0",
        });
        let container = json!({
            "image": "node",
            "command": ["node", "-e", SERVER],
            "env": [{"name": "OWN", "value": folder.path().join(RELEASE_FILE)}],
        });
        let template =
            json!({"metadata": {"annotations": annotations}, "spec": {"containers": [container]}});
        let service = json!({"metadata": {"name": "slow"}, "spec": {"template": template}});
        let services = collection("demo", "services");
        local.connection().request_json::<Value>(Method::POST, &services, &service).await.unwrap();
        let cluster = local.environments().unwrap().remove(0);
        let key = FunctionKey::new("demo", "slow").unwrap();
        let function = Self { cluster, key, folder, _local: local };
        function.until_it_is(Status::Idle, 0).await;
        function
    }

    async fn until_it_is(&self, status: Status, pods: u32) {
        eventually(async || {
            let detail =
                read_detail(&self.cluster, &self.key).await.map_err(|error| error.message)?;
            equals((detail.function.status, detail.function.pods.total()), (status, pods))
        })
        .await;
    }

    async fn call(&self) -> Reply {
        let invocation = Invocation::default();
        let prepared = prepare_invocation(&self.cluster, &self.key, &invocation).await.unwrap();
        prepared.send().await.unwrap()
    }

    fn release_requests(&self) {
        std::fs::write(self.folder.path().join(RELEASE_FILE), "").unwrap();
    }
}

#[tokio::test]
async fn a_function_gets_a_clean_environment() {
    let function = SlowFunction::deploy().await;
    function.release_requests();
    let body = function.call().await.body.to_bytes().unwrap();
    let variables: Map<String, Value> = serde_json::from_slice(&body).unwrap();
    assert_eq!(
        Vec::from_iter(variables.keys()),
        [
            "FUNCBOARD_HOST",
            "HOME",
            "K_CONFIGURATION",
            "K_REVISION",
            "K_SERVICE",
            "OWN",
            "PATH",
            "PORT"
        ]
    );
    assert_contains(&variables["HOME"], "funcboard-pod-");
}

#[tokio::test]
async fn the_number_of_pods_follows_the_load() {
    let function = SlowFunction::deploy().await;
    let release_once_scaled_up = async {
        function.until_it_is(Status::Ready, 3).await;
        function.release_requests();
    };
    tokio::join!(function.call(), function.call(), function.call(), release_once_scaled_up);
    function.until_it_is(Status::Idle, 0).await;
}
