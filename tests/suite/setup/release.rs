//! A small release in the shape of Knative's, and a server that hands it out as GitHub does.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::{Path, State},
    http::StatusCode,
    response::Redirect,
    routing::get,
};
use funcboard_kubernetes::naming::sha256;
use funcboard_tests::{gateway::Home, test_data};
use serde_json::{Value, json};

const SERVING: &str = "knative/serving/releases/download/knative-v1.23.0";
const KOURIER: &str = "knative-extensions/net-kourier/releases/download/knative-v1.23.0";
const EVENTING: &str = "knative/eventing/releases/download/knative-v1.22.2";

type Files = Arc<Mutex<BTreeMap<String, String>>>;

pub struct Release {
    pub url: String,
    /// This holds the text of each file under its path.
    files: Files,
}

/// Writes one YAML document. `place` is `NAMESPACE/NAME`, or a name alone.
fn object(api_version: &str, kind: &str, place: &str, rest: Value) -> String {
    let (namespace, name) = match place.split_once('/') {
        Some((namespace, name)) => (Some(namespace), name),
        None => (None, place),
    };
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    funcboard_kubernetes::json::set(&mut object, &["metadata", "namespace"], namespace);
    object.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    format!("---\n# {name}\n{object}\n")
}

/// Writes a CRD. It is Knative's own if the run has that, and otherwise one with no schema.
fn definition(group: &str, kind: &str, version: &str) -> String {
    let file =
        format!("knative/crds/{}-{}.yaml", group.split('.').next().unwrap(), kind.to_lowercase());
    if let Some(real) = test_data().and_then(|data| std::fs::read_to_string(data.join(file)).ok()) {
        return format!(
            "---\n{}\n",
            real.replace("version: devel", &format!("version: \"{version}\""))
        );
    }
    let plural = format!("{}s", kind.to_lowercase());
    let metadata = json!({
        "name": format!("{plural}.{group}"),
        "labels": {"app.kubernetes.io/version": version},
    });
    let schema = json!({
        "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    });
    let spec = json!({
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{
            "name": "v1",
            "served": true,
            "storage": true,
            "subresources": {"status": {}},
            "schema": schema,
        }],
    });
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        json!({"metadata": metadata, "spec": spec}),
    )
}

fn workload(kind: &str, place: &str, replicas: u32) -> String {
    let labels = json!({"app": place.split_once('/').unwrap().1});
    let template = json!({
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "a", "image": "registry.invalid/a"}]},
    });
    object(
        "apps/v1",
        kind,
        place,
        json!({
            "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
        }),
    )
}

fn serving_core(definitions: &str) -> String {
    let rbac = "rbac.authorization.k8s.io/v1";
    let settings = |name: &str| {
        object(
            "v1",
            "ConfigMap",
            &format!("knative-serving/{name}"),
            json!({"data": {"_example": "a: b"}}),
        )
    };
    // No pod answers it, so it refuses any Image that comes after it.
    let webhook = json!({
        "name": "images.tests.invalid",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"service": {"namespace": "knative-serving", "name": "absent"}},
        "failurePolicy": "Fail",
        "rules": [{
            "apiGroups": ["caching.tests.invalid"],
            "apiVersions": ["*"],
            "operations": ["*"],
            "resources": ["*"],
        }],
    });
    [
        object(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "images",
            json!({"webhooks": [webhook]}),
        ),
        object("caching.tests.invalid/v1", "Image", "knative-serving/queue-proxy", json!({})),
        object("v1", "Namespace", "knative-serving", json!({})),
        object(
            rbac,
            "ClusterRole",
            "knative-serving-core",
            json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
        ),
        ["config-network", "config-domain", "config-observability"].map(settings).concat(),
        workload("Deployment", "knative-serving/controller", 1),
        definitions.to_owned(),
    ]
    .concat()
}

fn release_files() -> BTreeMap<String, String> {
    let serving = [
        ("serving.knative.dev", "Service"),
        ("serving.knative.dev", "Revision"),
        ("caching.tests.invalid", "Image"),
    ];
    let serving = serving.map(|(group, kind)| definition(group, kind, "1.23.0")).concat();
    let service = |name: &str| {
        object(
            "v1",
            "Service",
            &format!("kourier-system/{name}"),
            json!({"spec": {"ports": [{"port": 80}]}}),
        )
    };
    let kourier = [
        object("v1", "Namespace", "kourier-system", json!({})),
        workload("Deployment", "kourier-system/gateway", 1),
        service("kourier"),
        service("kourier-internal"),
    ];
    let eventing_core = [
        object("v1", "Namespace", "knative-eventing", json!({})),
        workload("Deployment", "knative-eventing/pingsource-mt-adapter", 0),
        workload("StatefulSet", "knative-eventing/request-reply", 1),
    ];
    let files = [
        (SERVING, "serving-core.yaml", serving_core(&serving)),
        (SERVING, "serving-crds.yaml", serving),
        (KOURIER, "kourier.yaml", kourier.concat()),
        (EVENTING, "eventing-crds.yaml", definition("eventing.knative.dev", "Broker", "1.22.2")),
        (EVENTING, "eventing-core.yaml", eventing_core.concat()),
        (
            EVENTING,
            "in-memory-channel.yaml",
            workload("Deployment", "knative-eventing/imc-controller", 1),
        ),
        (
            EVENTING,
            "mt-channel-broker.yaml",
            workload("Deployment", "knative-eventing/mt-broker-controller", 1),
        ),
    ];
    files.map(|(root, name, text)| (format!("{root}/{name}"), text)).into()
}

impl Release {
    pub async fn serve() -> Self {
        let files: Files = Arc::new(Mutex::new(release_files()));
        let redirect =
            async |Path(path): Path<String>| Redirect::temporary(&format!("/assets/{path}"));
        let asset = async |State(files): State<Files>, Path(path): Path<String>| {
            files.lock().unwrap().get(&path).cloned().ok_or(StatusCode::NOT_FOUND)
        };
        let router = Router::new()
            .route("/mirror/{*path}", get(redirect))
            .route("/assets/{*path}", get(asset));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let release = Self {
            url: format!("http://{}/mirror", listener.local_addr().unwrap()),
            files: files.clone(),
        };
        tokio::spawn(axum::serve(listener, router.with_state(files)).into_future());
        release.update_checksums();
        release
    }

    /// Writes the checksum files for what the others now hold.
    pub fn update_checksums(&self) {
        let mut files = self.files.lock().unwrap();
        for root in [SERVING, KOURIER, EVENTING] {
            let mut sums = String::new();
            for (path, text) in files.iter() {
                let Some(name) = path.strip_prefix(&format!("{root}/")) else { continue };
                if name.ends_with(".yaml") {
                    sums += &format!("{}  {name}\n", sha256(text));
                }
            }
            files.insert(format!("{root}/checksums.txt"), sums);
        }
    }

    /// Replaces text in every YAML file, and leaves the checksums as they are.
    pub fn replace(&self, old: &str, new: &str) {
        for (_, text) in
            self.files.lock().unwrap().iter_mut().filter(|(path, _)| path.ends_with(".yaml"))
        {
            *text = text.replace(old, new);
        }
    }

    /// Saves the YAML files in one folder, without their checksums.
    pub fn save(&self, home: &Home, folder: &str) {
        for (path, text) in
            self.files.lock().unwrap().iter().filter(|(path, _)| path.ends_with(".yaml"))
        {
            home.write(&format!("{folder}/{}", path.rsplit('/').next().unwrap()), text);
        }
    }

    /// The installer in this home can only ever ask this server.
    pub fn home(&self, kubeconfig: &Value) -> Home {
        Home::with_kubeconfig(kubeconfig).with_variable("FUNCBOARD_KNATIVE_FROM", &self.url)
    }
}
