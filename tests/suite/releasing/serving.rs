//! Plays Knative in one namespace: its controllers, its ingress, and the users who send requests.
//!
//! A revision behaves as its image's tag says. With `erring` it fails its requests, with `crashing`
//! its pod never starts, and with any other it works.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
};
use funcboard_knative::{edit::traffic, fields::container_of};
use funcboard_kubernetes::json::{items, name_of, text};
use funcboard_tests::{
    api_server::ApiServer,
    knative::{collection, condition, crashing_pod, ready_pod},
    kubelet::Kubelet,
};
use serde_json::{Value, json};

use super::counters::count;

const TICK: Duration = Duration::from_millis(100);
pub const DIGEST: &str = "sha256:5e1f0d3c9b8a7f6e5d4c3b2a190817263544536271809a8b7c6d5e4f3a2b1c0d";

#[derive(Clone)]
struct Target {
    /// Revisions are numbered from 1.
    revision: usize,
    percent: u32,
    /// It is empty if the target has no tag.
    tag: String,
}

impl Target {
    /// Returns a text like `2 10% canary`.
    fn describe(&self) -> String {
        format!("{} {}% {}", self.revision, self.percent, self.tag).trim().to_owned()
    }
}

#[derive(Clone, Default)]
struct Function {
    generation: Value,
    template: Value,
    /// The image of each revision, oldest first.
    images: Vec<String>,
    targets: Vec<Target>,
    /// Each way in which the traffic has been routed.
    routes: Vec<String>,
}

impl Function {
    fn is_erring(&self, revision: usize) -> bool {
        self.images[revision - 1].contains("erring")
    }

    fn is_crashing(&self, revision: usize) -> bool {
        self.images[revision - 1].contains("crashing")
    }

    fn latest_ready(&self) -> Option<usize> {
        (1..=self.images.len()).rfind(|revision| !self.is_crashing(*revision))
    }

    /// Routes the traffic as the Service asks. A target that follows the latest revision is left
    /// out until a revision is ready.
    fn route(&mut self, service: &Value) {
        self.targets.clear();
        for target in traffic::read(service) {
            let revision = match target.revision {
                Some(name) => Some(revision_number(&name)),
                None => self.latest_ready(),
            };
            if let Some(revision) = revision {
                self.targets.push(Target { revision, percent: target.percent, tag: target.tag });
            }
        }
        let descriptions: Vec<_> = self.targets.iter().map(Target::describe).collect();
        self.routes.push(descriptions.join(", "));
        self.routes.dedup();
    }
}

fn revision_name(function: &str, number: usize) -> String {
    format!("{function}-{number:05}")
}

fn revision_number(name: &str) -> usize {
    name.rsplit('-').next().unwrap().parse().unwrap()
}

#[derive(Default)]
struct Record {
    functions: HashMap<String, Function>,
    /// What has come through the ingress, as `REVISION METHOD PATH`.
    calls: Vec<String>,
    is_quiet: bool,
    is_paused: bool,
}

#[derive(Clone)]
pub struct Serving {
    pub ingress: String,
    server: &'static ApiServer,
    kubelet: &'static Kubelet,
    namespace: String,
    record: Arc<Mutex<Record>>,
}

impl Serving {
    pub async fn start(server: &'static ApiServer, namespace: &str) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let ingress = format!("http://{}", listener.local_addr().unwrap());
        let kubelet = Kubelet::shared().await;
        let serving = Self {
            ingress,
            server,
            kubelet,
            namespace: namespace.to_owned(),
            record: Arc::default(),
        };
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(answer).with_state(serving.clone()))
                .into_future(),
        );
        tokio::spawn(serving.clone().run());
        serving
    }

    /// Returns each way in which the traffic has been routed, like `1 90%, 2 10% canary`.
    pub fn routes(&self, function: &str) -> Vec<String> {
        match self.record.lock().unwrap().functions.get(function) {
            Some(function) => function.routes.clone(),
            None => Vec::new(),
        }
    }

    pub fn calls(&self) -> Vec<String> {
        self.record.lock().unwrap().calls.clone()
    }

    pub fn send_requests(&self, sends: bool) {
        self.record.lock().unwrap().is_quiet = !sends;
    }

    /// While it is paused, no change of a Service is carried out.
    pub fn pause(&self, is_paused: bool) {
        self.record.lock().unwrap().is_paused = is_paused;
    }

    async fn run(self) {
        loop {
            let services = self.server.get(&collection(&self.namespace, "services")).await;
            for service in items(&services["items"]) {
                self.reconcile(service).await;
            }
            self.count_requests();
            tokio::time::sleep(TICK).await;
        }
    }

    /// Counts a hundred requests for each function, shared as its traffic is.
    fn count_requests(&self) {
        let record = self.record.lock().unwrap();
        if record.is_quiet {
            return;
        }
        for (name, function) in &record.functions {
            for target in &function.targets {
                let status = if function.is_erring(target.revision) { 500 } else { 200 };
                let revision = revision_name(name, target.revision);
                count(&self.namespace, name, &revision, status, u64::from(target.percent));
            }
        }
    }

    async fn reconcile(&self, service: &Value) {
        let name = name_of(service);
        let mut function = {
            let record = self.record.lock().unwrap();
            let known = record.functions.get(name).cloned().unwrap_or_default();
            if record.is_paused || known.generation == service["metadata"]["generation"] {
                return;
            }
            known
        };
        function.generation = service["metadata"]["generation"].clone();
        if function.template != service["spec"]["template"] {
            function.template = service["spec"]["template"].clone();
            function.images.push(text(&container_of(service)["image"]).to_owned());
            self.make_revision(name, &function).await;
        }
        function.route(service);
        let status = self.status(name, &function);
        self.record.lock().unwrap().functions.insert(name.to_owned(), function);
        self.server.function(&self.namespace, name).set_status(status).await;
    }

    /// As in Knative, the revision has the template's labels and annotations, and not the Service's.
    async fn make_revision(&self, name: &str, function: &Function) {
        let number = function.images.len();
        let is_crashing = function.is_crashing(number);
        let ready = if is_crashing { "Unknown" } else { "True" };
        let mut revision = function.template.clone();
        revision["apiVersion"] = json!("serving.knative.dev/v1");
        revision["kind"] = json!("Revision");
        revision["metadata"]["name"] = json!(revision_name(name, number));
        revision["metadata"]["labels"]["serving.knative.dev/service"] = json!(name);
        revision["metadata"]["labels"]["serving.knative.dev/configurationGeneration"] =
            json!(number.to_string());
        revision["spec"]["containers"][0]["name"] = json!("user-container");
        let repository = function.images[number - 1].split([':', '@']).next().unwrap();
        revision["status"] = json!({
            "conditions": [condition("Active", "True"), condition("Ready", ready)],
            "containerStatuses": [{"name": "user-container", "imageDigest": format!("{repository}@{DIGEST}")}],
        });
        self.server.create(&collection(&self.namespace, "revisions"), &revision).await;
        let pod = if is_crashing { crashing_pod() } else { ready_pod() };
        self.server.function(&self.namespace, name).add_pod(number as u32, "a", pod).await;
    }

    fn host(&self, name: &str, tag: &str) -> String {
        let hyphen = if tag.is_empty() { "" } else { "-" };
        format!("{tag}{hyphen}{name}.{}.functions.invalid", self.namespace)
    }

    fn status(&self, name: &str, function: &Function) -> Value {
        let mut traffic = Vec::new();
        for Target { revision, percent, tag } in &function.targets {
            let mut target =
                json!({"revisionName": revision_name(name, *revision), "percent": percent});
            if !tag.is_empty() {
                target["tag"] = json!(tag);
                target["url"] = json!(format!("http://{}", self.host(name, tag)));
            }
            traffic.push(target);
        }
        let latest_ready = function.latest_ready();
        let ready = if latest_ready == Some(function.images.len()) { "True" } else { "Unknown" };
        let routed = if latest_ready.is_some() { "True" } else { "Unknown" };
        json!({
            "observedGeneration": function.generation,
            "conditions": [
                condition("ConfigurationsReady", ready),
                condition("Ready", ready),
                condition("RoutesReady", routed),
            ],
            "url": format!("http://{}", self.host(name, "")),
            "latestCreatedRevisionName": revision_name(name, function.images.len()),
            "latestReadyRevisionName": latest_ready.map(|number| revision_name(name, number)),
            "traffic": traffic,
        })
    }

    /// The revision that a host leads to, and whether it fails its requests. Live traffic goes to
    /// the first target.
    fn revision_at(&self, host: &str) -> Option<(String, bool)> {
        for (name, function) in &self.record.lock().unwrap().functions {
            for Target { revision, percent, tag } in &function.targets {
                let is_live_target = *percent > 0 && host == self.host(name, "");
                let is_tagged_target = !tag.is_empty() && host == self.host(name, tag);
                if is_live_target || is_tagged_target {
                    return Some((revision_name(name, *revision), function.is_erring(*revision)));
                }
            }
        }
        None
    }
}

async fn answer(
    State(serving): State<Serving>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> (StatusCode, String) {
    let Some((revision, is_erring)) = serving.revision_at(headers["host"].to_str().unwrap()) else {
        return (StatusCode::NOT_FOUND, String::new());
    };
    if headers.contains_key("k-network-probe") {
        return (StatusCode::OK, String::new());
    }
    serving.record.lock().unwrap().calls.push(format!("{revision} {method} {uri}"));
    if !is_erring {
        return (StatusCode::OK, format!("hello from {revision}"));
    }
    let pod = format!("{revision}-deployment-abc-a");
    serving.kubelet.write(&pod, "user-container", "Error: the tax table is missing");
    (StatusCode::INTERNAL_SERVER_ERROR, "<b>no taxes</b>".into())
}
