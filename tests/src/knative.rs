//! Writes into an API server what Knative's controllers and the kubelet would.

use funcboard_kubernetes::resource::*;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{api_server::ApiServer, eventually, test_data};

/// Each kind, and the file of its real CRD.
static TRIGGER_KINDS: [(&Resource, &str); 8] = [
    (&PING_SOURCE, "eventing-pingsource"),
    (&BROKER, "eventing-broker"),
    (&TRIGGER, "eventing-trigger"),
    (&SUBSCRIPTION, "eventing-subscription"),
    (&DOMAIN_MAPPING, "serving-domain-mapping"),
    (&DOMAIN_CLAIM, "none"),
    (&HTTP_ROUTE, "gateway-httproutes"),
    (&REFERENCE_GRANT, "gateway-referencegrants"),
];

pub struct Deployed<'a> {
    server: &'a ApiServer,
    pub namespace: String,
    pub name: String,
}

/// Returns the patch that gives a build's pod this phase, and its kaniko container this state.
pub fn build_pod_status(phase: &str, state: Value) -> Value {
    let container = json!({
        "name": "kaniko",
        "image": "a",
        "imageID": "",
        "ready": false,
        "restartCount": 0,
        "state": state,
    });
    json!({"status": {"phase": phase, "containerStatuses": [container]}})
}

/// Returns the API path of a kind's objects. A kind that has no CRD here is one of the core API.
pub fn collection(namespace: &str, plural: &str) -> String {
    let trigger_kinds = TRIGGER_KINDS.map(|(resource, _)| resource);
    let mut custom_kinds = [&SERVICE, &REVISION].into_iter().chain(trigger_kinds);
    match custom_kinds.find(|resource| resource.plural == plural) {
        Some(resource) => resource.collection(namespace),
        None => format!("/api/v1/namespaces/{namespace}/{plural}"),
    }
}

/// Returns a CRD that accepts any object of this kind.
fn schemaless_crd(resource: &Resource) -> Value {
    let (group, version) = resource.api_version.split_once('/').unwrap();
    let any_object = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{}.{group}", resource.plural),
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "scope": if resource.is_namespaced { "Namespaced" } else { "Cluster" },
            "names": {
                "kind": resource.kind,
                "plural": resource.plural,
                "shortNames": short_names(resource),
            },
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": any_object},
            }],
        },
    })
}

/// Returns the YAML of a real CRD, if the run's test data has it.
fn real_crd(file: &str) -> Option<String> {
    std::fs::read_to_string(test_data()?.join(format!("knative/crds/{file}.yaml"))).ok()
}

/// What kubectl also calls this kind, as in its real CRD.
fn short_names(resource: &Resource) -> &'static [&'static str] {
    match &*resource.kind {
        "Service" => &["kservice", "ksvc"],
        "Revision" => &["rev"],
        "DomainMapping" => &["dm"],
        "Subscription" => &["sub"],
        "ReferenceGrant" => &["refgrant"],
        _ => &[],
    }
}

pub fn condition(name: &str, status: &str) -> Value {
    json!({"type": name, "status": status})
}

/// A ready Service. Its URL is under `.invalid`, which never resolves.
pub fn service(namespace: &str, name: &str) -> Value {
    let first = format!("{name}-00001");
    let image = format!("registry.invalid/{name}:1");
    json!({
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": name, "annotations": {"description": format!("All about {name}")}},
        "spec": {"template": {"spec": {"containers": [{"image": image}]}}},
        "status": {
            "observedGeneration": 1,
            "conditions": [condition("ConfigurationsReady", "True"), condition("Ready", "True")],
            "url": format!("http://{name}.{namespace}.functions.invalid"),
            "address": {"url": format!("http://{name}.{namespace}.svc.cluster.local")},
            "latestCreatedRevisionName": first,
            "latestReadyRevisionName": first,
            "traffic": [{"revisionName": first, "percent": 100}],
        },
    })
}

impl ApiServer {
    /// Installs Knative's own CRDs where the run has them, and otherwise ones with no schema.
    pub async fn with_knative(self) -> Self {
        self.define(&SERVICE, "serving-service").await;
        self.define(&REVISION, "serving-revision").await;
        self
    }

    /// The shared server, with Eventing, domains and the Gateway API too.
    pub async fn with_triggers() -> &'static Self {
        static DEFINED: OnceCell<()> = OnceCell::const_new();
        let server = Self::shared().await;
        DEFINED.get_or_init(|| server.define_triggers()).await;
        server
    }

    pub async fn define_triggers(&self) {
        for (resource, file) in TRIGGER_KINDS {
            self.define(resource, file).await
        }
    }

    /// Installs a CRD, and waits until its kind is served.
    async fn define(&self, resource: &Resource, file: &str) {
        let crd = real_crd(file).unwrap_or_else(|| schemaless_crd(resource).to_string());
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        self.send(Method::POST, path, "application/yaml", crd).await.unwrap();
        eventually(async || {
            self.send(Method::GET, &resource.collection(""), "", String::new()).await
        })
        .await;
    }

    /// Refers to a function that something else has made, or will make.
    pub fn function(&self, namespace: &str, name: &str) -> Deployed<'_> {
        Deployed { server: self, namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// Creates a function that serves with one revision and one pod.
    pub async fn deploy(&self, namespace: &str, name: &str) -> Deployed<'_> {
        let deployed = self.function(namespace, name);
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
    json!({
        "phase": "Running",
        "conditions": [condition("Ready", "False")],
        "containerStatuses": [{
            "name": "user-container",
            "image": "a",
            "imageID": "",
            "ready": false,
            "restartCount": 4,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}},
            "lastState": {"terminated": {"exitCode": 3, "message": "fatal: KEY is not set\n"}},
        }],
    })
}

impl Deployed<'_> {
    pub fn path(&self) -> String {
        format!("{}/{}", collection(&self.namespace, "services"), self.name)
    }

    pub fn revision_path(&self, number: u32) -> String {
        format!("{}/{}", collection(&self.namespace, "revisions"), self.revision_name(number))
    }

    pub fn pod_path(&self, number: u32, suffix: &str) -> String {
        format!("{}/{}", collection(&self.namespace, "pods"), self.pod_name(number, suffix))
    }

    fn revision_name(&self, number: u32) -> String {
        format!("{}-{number:05}", self.name)
    }

    fn pod_name(&self, number: u32, suffix: &str) -> String {
        format!("{}-deployment-abc-{suffix}", self.revision_name(number))
    }

    /// The route is under `/api/v1` of a gateway whose one environment is `test`.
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
            "serving.knative.dev/revision": self.revision_name(number),
            "serving.knative.dev/configurationGeneration": number.to_string(),
        })
    }

    pub async fn add_revision(&self, number: u32) {
        let revision = json!({
            "apiVersion": "serving.knative.dev/v1",
            "kind": "Revision",
            "metadata": {"name": self.revision_name(number), "labels": self.labels(number)},
            "spec": {"containers": [{"image": format!("registry.invalid/{}:{number}", self.name)}]},
            "status": {
                "actualReplicas": 1,
                "conditions": [condition("Active", "True"), condition("Ready", "True")],
            },
        });
        self.server.create(&collection(&self.namespace, "revisions"), &revision).await;
    }

    /// The pod is bound to a node, so deleting it leaves it terminating.
    pub async fn add_pod(&self, number: u32, suffix: &str, status: Value) {
        let pod = json!({
            "metadata": {"name": self.pod_name(number, suffix), "labels": self.labels(number)},
            "spec": {"nodeName": "node", "containers": [{"name": "user-container", "image": "a"}]},
            "status": status,
        });
        self.server.create(&collection(&self.namespace, "pods"), &pod).await;
    }

    pub async fn scale_to_zero(&self) {
        self.server.delete(&format!("{}?gracePeriodSeconds=0", self.pod_path(1, "a"))).await;
        let status = json!({
            "actualReplicas": 0,
            "conditions": [condition("Active", "False"), condition("Ready", "True")],
        });
        self.server
            .patch(&format!("{}/status", self.revision_path(1)), json!({"status": status}))
            .await;
    }
}
