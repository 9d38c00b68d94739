//! Writes into an API server what Knative's controllers and the kubelet would.

use serde_json::{Value, json};

use crate::api_server::ApiServer;

pub struct Deployed<'a> {
    server: &'a ApiServer,
    pub namespace: String,
    pub name: String,
}

pub fn collection(namespace: &str, plural: &str) -> String {
    let root = if matches!(plural, "services" | "revisions") { "/apis/serving.knative.dev/v1" } else { "/api/v1" };
    format!("{root}/namespaces/{namespace}/{plural}")
}

pub fn condition(name: &str, status: &str) -> Value {
    json!({"type": name, "status": status})
}

/// A ready Service. Its URL is under `.invalid`, which never resolves.
pub fn service(namespace: &str, name: &str) -> Value {
    let first = format!("{name}-00001");
    json!({
        "apiVersion": "serving.knative.dev/v1", "kind": "Service",
        "metadata": {"name": name, "annotations": {"description": format!("All about {name}")}},
        "spec": {"template": {"spec": {"containers": [{"image": format!("registry.invalid/{name}:1")}]}}},
        "status": {
            "observedGeneration": 1, "conditions": [condition("ConfigurationsReady", "True"), condition("Ready", "True")],
            "url": format!("http://{name}.{namespace}.functions.invalid"),
            "address": {"url": format!("http://{name}.{namespace}.svc.cluster.local")},
            "latestCreatedRevisionName": first, "latestReadyRevisionName": first,
            "traffic": [{"revisionName": first, "percent": 100}],
        },
    })
}

impl ApiServer {
    /// A function that serves with one revision and one pod.
    pub async fn deploy(&self, namespace: &str, name: &str) -> Deployed<'_> {
        let deployed = Deployed { server: self, namespace: namespace.to_owned(), name: name.to_owned() };
        deployed.add_revision(1).await;
        deployed.add_pod(1, "a", ready_pod()).await;
        self.create(&collection(namespace, "services"), &service(namespace, name)).await;
        deployed
    }
}

pub fn ready_pod() -> Value {
    json!({"phase": "Running", "conditions": [condition("Ready", "True")]})
}

pub fn crashing_pod() -> Value {
    json!({"phase": "Running", "conditions": [condition("Ready", "False")], "containerStatuses": [{
        "name": "user-container", "image": "a", "imageID": "", "ready": false, "restartCount": 4,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 3, "message": "fatal: KEY is not set\n"}},
    }]})
}

impl Deployed<'_> {
    pub fn path(&self) -> String {
        format!("{}/{}", collection(&self.namespace, "services"), self.name)
    }

    pub fn revision_path(&self, number: u32) -> String {
        format!("{}/{}-{number:05}", collection(&self.namespace, "revisions"), self.name)
    }

    pub fn pod_path(&self, number: u32, suffix: &str) -> String {
        format!("{}/{}-{number:05}-deployment-abc-{suffix}", collection(&self.namespace, "pods"), self.name)
    }

    /// Under `/api/v1` of a gateway whose one environment is `test`.
    pub fn route(&self, action: &str) -> String {
        format!("/environments/test/namespaces/{}/functions/{}{action}", self.namespace, self.name)
    }

    pub fn page(&self) -> String {
        format!("/functions/test/{}/{}", self.namespace, self.name)
    }

    pub fn host(&self) -> String {
        format!("{}.{}.functions.invalid", self.name, self.namespace)
    }

    pub async fn set_status(&self, status: Value) {
        self.server.patch(&format!("{}/status", self.path()), json!({"status": status})).await;
    }

    /// Gives it a cluster-local URL, as a cluster with no domain does.
    pub async fn make_private(&self) -> String {
        let host = format!("{}.{}.svc.cluster.local", self.name, self.namespace);
        self.set_status(json!({"url": format!("http://{host}")})).await;
        host
    }

    fn labels(&self, number: u32) -> Value {
        json!({
            "serving.knative.dev/service": self.name,
            "serving.knative.dev/revision": format!("{}-{number:05}", self.name),
            "serving.knative.dev/configurationGeneration": number.to_string(),
        })
    }

    pub async fn add_revision(&self, number: u32) {
        let revision = json!({
            "apiVersion": "serving.knative.dev/v1", "kind": "Revision",
            "metadata": {"name": format!("{}-{number:05}", self.name), "labels": self.labels(number)},
            "spec": {"containers": [{"image": format!("registry.invalid/{}:{number}", self.name)}]},
            "status": {"actualReplicas": 1, "conditions": [condition("Active", "True"), condition("Ready", "True")]},
        });
        self.server.create(&collection(&self.namespace, "revisions"), &revision).await;
    }

    /// It is bound to a node, so deleting it leaves it terminating.
    pub async fn add_pod(&self, number: u32, suffix: &str, status: Value) {
        let pod = json!({
            "metadata": {"name": format!("{}-{number:05}-deployment-abc-{suffix}", self.name), "labels": self.labels(number)},
            "spec": {"nodeName": "node", "containers": [{"name": "user-container", "image": "a"}]},
            "status": status,
        });
        self.server.create(&collection(&self.namespace, "pods"), &pod).await;
    }

    pub async fn scale_to_zero(&self) {
        self.server.delete(&format!("{}?gracePeriodSeconds=0", self.pod_path(1, "a"))).await;
        let status =
            json!({"actualReplicas": 0, "conditions": [condition("Active", "False"), condition("Ready", "True")]});
        self.server.patch(&format!("{}/status", self.revision_path(1)), json!({"status": status})).await;
    }
}
