//! Objects with the shape and size of those that Knative writes.

use serde_json::{Value, json};

const WORDS: [&str; 16] = [
    "audit",
    "basket",
    "checkout",
    "digest",
    "export",
    "fraud",
    "geocode",
    "invoice",
    "ledger",
    "mailer",
    "notify",
    "orders",
    "pricing",
    "resize",
    "search",
    "thumbnail",
];
pub const NAMESPACES: usize = 10;
const TIME: &str = "2026-01-01T00:00:00Z";
const USER: &str = "someone@example.com";

#[derive(Clone)]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

impl Name {
    /// Names do not follow namespaces, so that sorting is real work. The first rows are the same
    /// from 1,000 up.
    pub fn of(number: usize) -> Self {
        Self {
            namespace: namespace(number / 7 % NAMESPACES),
            name: format!("{}-{number:05}", WORDS[number % WORDS.len()]),
        }
    }

    pub fn revision(&self, number: usize) -> String {
        format!("{}-{number:05}", self.name)
    }

    pub fn pod(&self, revision: usize, number: usize) -> String {
        format!("{}-deployment-5ccb86f67-{number:05}", self.revision(revision))
    }
}

/// Like the images, the name has no digit that a search for a number would find.
pub fn namespace(number: usize) -> String {
    format!("team-{}", char::from(b'a' + number as u8))
}

pub fn has_pod(number: usize) -> bool {
    number.is_multiple_of(10)
}

fn image(name: &Name) -> String {
    format!("registry.invalid/{}@sha:{}", name.name, "deadbeef".repeat(8))
}

fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

/// The conditions have just changed, since a revision that had been waking for long would be a
/// fault.
pub fn conditions(list: &[(&str, &str)]) -> Value {
    list.iter()
        .map(|(name, status)| json!({"type": name, "status": status, "lastTransitionTime": now()}))
        .collect()
}

fn revision_spec(name: &Name) -> Value {
    json!({
        "containerConcurrency": 0,
        "enableServiceLinks": false,
        "timeoutSeconds": 300,
        "containers": [{
            "name": "user-container",
            "image": image(name),
            "env": [{"name": "TARGET", "value": "World"}],
            "readinessProbe": {"successThreshold": 1, "tcpSocket": {"port": 0}},
            "resources": {},
        }],
    })
}

/// All its traffic goes to the revision `latest`.
pub fn service(function: &Name, latest: usize) -> Value {
    let Name { namespace, name } = function;
    let revision = function.revision(latest);
    json!({
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": {"team": namespace},
            "annotations": {
                "description": format!("What {name} does"),
                "serving.knative.dev/creator": USER,
                "serving.knative.dev/lastModifier": USER,
            },
        },
        "spec": {
            "template": {"spec": revision_spec(function)},
            "traffic": [{"latestRevision": true, "percent": 100}],
        },
        "status": {
            "observedGeneration": 1,
            "conditions": conditions(&[
                ("ConfigurationsReady", "True"),
                ("Ready", "True"),
                ("RoutesReady", "True"),
            ]),
            "url": format!("http://{name}.{namespace}.functions.invalid"),
            "address": {"url": format!("http://{name}.{namespace}.svc.cluster.local")},
            "latestCreatedRevisionName": revision, "latestReadyRevisionName": revision,
            "traffic": [{"latestRevision": true, "percent": 100, "revisionName": revision}],
        },
    })
}

fn child_metadata(service: &Value, name: String, revision: usize, owner: &str) -> Value {
    let function = &service["metadata"]["name"];
    let uid = &service["metadata"]["uid"];
    json!({
        "name": name,
        "namespace": service["metadata"]["namespace"],
        "labels": {
            "serving.knative.dev/configuration": function,
            "serving.knative.dev/configurationUID": uid,
            "serving.knative.dev/configurationGeneration": revision.to_string(),
            "serving.knative.dev/routingState": "active",
            "serving.knative.dev/service": function,
            "serving.knative.dev/serviceUID": uid,
        },
        "annotations": {
            "serving.knative.dev/creator": USER,
            "serving.knative.dev/routes": function,
            "serving.knative.dev/routingStateModified": TIME,
        },
        "ownerReferences": [
            {
                "apiVersion": "serving.knative.dev/v1",
                "kind": owner,
                "name": function,
                "uid": uid,
                "controller": true,
                "blockOwnerDeletion": true,
            },
        ],
    })
}

/// `active` is True while the revision has pods, False at zero, and Unknown while it wakes.
pub fn revision_conditions(active: &str) -> Value {
    conditions(&[
        ("Active", active),
        ("ContainerHealthy", "True"),
        ("Ready", "True"),
        ("ResourcesAvailable", "True"),
    ])
}

/// `service` is as the server returned it, with its UID.
pub fn revision(function: &Name, service: &Value, number: usize, pods: usize) -> Value {
    json!({
        "apiVersion": "serving.knative.dev/v1", "kind": "Revision",
        "metadata": child_metadata(service, function.revision(number), number, "Configuration"),
        "spec": revision_spec(function),
        "status": {
            "observedGeneration": 1, "actualReplicas": pods, "desiredReplicas": pods,
            "conditions": revision_conditions(if pods > 0 { "True" } else { "False" }),
            "containerStatuses": [{"name": "user-container", "imageDigest": image(function)}],
        },
    })
}

pub fn pod_conditions(ready: &str) -> Value {
    conditions(&[
        ("Initialized", "True"),
        ("PodScheduled", "True"),
        ("ContainersReady", ready),
        ("Ready", ready),
    ])
}

/// Most of a real pod is the settings of Knative's sidecar.
pub fn pod(function: &Name, service: &Value, revision: usize, number: usize) -> Value {
    let mut metadata =
        child_metadata(service, function.pod(revision, number), revision, "Revision");
    metadata["labels"]["serving.knative.dev/revision"] = json!(function.revision(revision));
    let setting = |index: usize| json!({"name": format!("SERVING_SETTING_{index}"), "value": function.pod(revision, index)});
    let settings: Value = (0..56).map(setting).collect();
    let status = |name| {
        json!({
            "name": name,
            "ready": true,
            "started": true,
            "restartCount": 0,
            "state": {"running": {"startedAt": TIME}},
            "image": image(function),
            "imageID": image(function),
            "containerID": format!("containerd://{}", "0f".repeat(32)),
        })
    };
    json!({
        "metadata": metadata,
        "spec": {
            "nodeName": "node",
            "containers": [
                {"name": "user-container", "image": image(function)},
                {"name": "queue-proxy", "image": "registry.invalid/queue", "env": settings},
            ],
        },
        "status": {
            "phase": "Running",
            "conditions": pod_conditions("True"),
            "containerStatuses": [status("queue-proxy"), status("user-container")],
        },
    })
}

pub fn pod_event(function: &Name, revision: usize, number: usize) -> Value {
    let pod = function.pod(revision, number);
    json!({
        "metadata": {"name": format!("{pod}.started"), "namespace": function.namespace},
        "involvedObject": {"kind": "Pod", "namespace": function.namespace, "name": pod},
        "type": "Normal", "reason": "Started", "message": "Started container user-container",
    })
}

/// An ordinary cold start leaves this Event behind. It belongs to a function, so the list has to
/// keep and read it.
pub fn warning(function: &Name) -> Value {
    let pod = function.pod(1, 999);
    let now = now();
    json!({
        "metadata": {"namespace": function.namespace, "name": format!("{pod}.1884b6f0c2a9d3e7")},
        "involvedObject": {
            "apiVersion": "v1", "kind": "Pod", "namespace": function.namespace, "name": pod,
            "uid": "00000000-0000-4000-8000-000000000000", "fieldPath": "spec.containers{queue-proxy}",
        },
        "type": "Warning",
        "reason": "Unhealthy",
        "message": "Readiness probe failed: Get \"http://192.0.2.21:8012/\": context deadline exceeded \
            (Client.Timeout exceeded while awaiting headers)",
        "source": {"component": "kubelet", "host": "node"},
        "reportingComponent": "kubelet",
        "reportingInstance": "node",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    })
}
