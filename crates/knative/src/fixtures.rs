//! Small objects for tests, shaped as Knative writes them.

use funcboard_api::{Detail, FunctionKey};
use serde_json::{Value, json};

use crate::{
    detail::detail,
    index::Index,
    object::{Kind, Object, Service},
};

pub const NOW: &str = "2026-01-01T00:00:00Z";

#[derive(Clone)]
pub struct Scene {
    pub service: Value,
    pub revisions: Vec<Value>,
    pub pods: Vec<Value>,
    pub events: Vec<Value>,
    pub pods_are_readable: bool,
}

impl Scene {
    /// One ready revision with one ready pod.
    pub fn serving(name: &str) -> Self {
        let first = format!("{name}-00001");
        let service = json!({
            "metadata": {"name": name, "namespace": "demo", "uid": name, "generation": 1, "creationTimestamp": NOW},
            "status": {
                "observedGeneration": 1,
                "conditions": conditions(&[("ConfigurationsReady", "True", "", ""), ("Ready", "True", "", "")]),
                "url": format!("http://{name}.demo.example.com"),
                "address": {"url": format!("http://{name}.demo.svc.cluster.local")},
                "latestCreatedRevisionName": first,
                "latestReadyRevisionName": first,
                "traffic": [{"revisionName": first, "percent": 100}],
            },
        });
        let revisions = vec![revision(name, 1)];
        let pods = vec![ready_pod(name, 1, "a")];
        Self { service, revisions, pods, events: Vec::new(), pods_are_readable: true }
    }

    pub fn with_service(self, patch: Value) -> Self {
        Self { service: merged(self.service.clone(), patch), ..self }
    }

    /// Patches the newest revision.
    pub fn with_revision(mut self, patch: Value) -> Self {
        let newest = self.revisions.pop().unwrap();
        self.revisions.push(merged(newest, patch));
        self
    }

    pub fn with_pods(self, pods: impl Into<Vec<Value>>) -> Self {
        Self { pods: pods.into(), ..self }
    }

    pub fn parsed_service(&self) -> Service {
        serde_json::from_value(self.service.clone()).unwrap()
    }

    pub fn detail(&self) -> Detail {
        self.detail_with(|_| ())
    }

    /// `prepare` sees each object before the index does.
    pub fn detail_with(&self, prepare: impl Fn(&mut Object)) -> Detail {
        let mut index = Index::default();
        let service = std::slice::from_ref(&self.service);
        for (kind, objects) in Kind::ALL.into_iter().zip([service, &self.revisions, &self.pods, &self.events]) {
            for mut object in objects.iter().map(|object| Object::parse(kind, &object.to_string())) {
                prepare(&mut object);
                index.insert(object);
            }
        }
        let name = |field: &str| self.service["metadata"][field].as_str().unwrap();
        let key = FunctionKey::new(name("namespace"), name("name")).unwrap();
        detail("test", &index.entry(&key, self.pods_are_readable).unwrap())
    }
}

/// Type, status, reason and message.
pub fn conditions(list: &[(&str, &str, &str, &str)]) -> Value {
    list.iter().map(|each| json!({"type": each.0, "status": each.1, "reason": each.2, "message": each.3})).collect()
}

fn child_metadata(service: &str, number: u32, name: String) -> Value {
    json!({"name": name, "namespace": "demo", "creationTimestamp": NOW, "labels": {
        "serving.knative.dev/service": service,
        "serving.knative.dev/serviceUID": service,
        "serving.knative.dev/configurationGeneration": number.to_string(),
        "serving.knative.dev/revision": format!("{service}-{number:05}"),
    }})
}

pub fn revision(service: &str, number: u32) -> Value {
    json!({
        "metadata": child_metadata(service, number, format!("{service}-{number:05}")),
        "spec": {"containers": [{"image": format!("example.com/{service}:{number}")}]},
        "status": {
            "actualReplicas": 1,
            "conditions": conditions(&[("Active", "True", "", ""), ("Ready", "True", "", "")]),
        },
    })
}

pub fn ready_pod(service: &str, number: u32, suffix: &str) -> Value {
    json!({
        "metadata": child_metadata(service, number, format!("{service}-{number:05}-deployment-abc-{suffix}")),
        "status": {"phase": "Running", "conditions": conditions(&[("Ready", "True", "", "")])},
    })
}

pub fn unready_pod(service: &str, number: u32, container: Value) -> Value {
    let status = json!({"conditions": conditions(&[("Ready", "False", "", "")]), "containerStatuses": [container]});
    merged(ready_pod(service, number, "unready"), json!({"status": status}))
}

pub fn crashing_pod(service: &str, number: u32) -> Value {
    let container = json!({
        "restartCount": 3,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {
            "terminated": {
                "exitCode": 3,
                "message": "starting\nError: KEY is not set\n    at main.js:1\nNode.js v20\n",
            },
        },
    });
    unready_pod(service, number, container)
}

pub fn warning(kind: &str, name: &str, reason: &str, message: &str) -> Value {
    json!({
        "metadata": {"name": format!("{name}.{}", message.len()), "namespace": "demo"},
        "involvedObject": {"kind": kind, "name": name},
        "type": "Warning", "reason": reason, "message": message, "lastTimestamp": NOW,
    })
}

/// A JSON merge patch, except that null is kept.
pub fn merged(base: Value, patch: Value) -> Value {
    match (base, patch) {
        (Value::Object(mut base), Value::Object(patch)) => {
            for (key, value) in patch {
                let old = base.remove(&key).unwrap_or_default();
                base.insert(key, merged(old, value));
            }
            Value::Object(base)
        }
        (_, patch) => patch,
    }
}
