//! A cluster of the benchmark's own, filled with functions.

use std::process::Command;

use funcboard_tests::{
    api_server::{ADMIN_TOKEN, ApiServer},
    equals, eventually,
    function_server::FunctionServer,
    gateway::{Gateway, Home},
    http_client,
    knative::collection,
    process::run,
    prometheus::{History, Prometheus},
    test_data,
};
use futures_util::{StreamExt, stream};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    objects::{self, Name, has_pod},
    usage,
};

const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub struct Fleet {
    pub size: usize,
    pub admin: Admin,
    pub prometheus: Prometheus,
    pub ingress: FunctionServer,
    pub server: ApiServer,
}

/// A client that sends requests as the administrator, over connections that are kept.
#[derive(Clone)]
pub struct Admin {
    client: reqwest::Client,
    url: String,
}

impl Admin {
    pub async fn send(&self, method: Method, path: &str, body: Option<&Value>) -> String {
        let media_type = match body {
            Some(Value::Array(_)) => "application/json-patch+json",
            _ if method == Method::PATCH => "application/merge-patch+json",
            _ => "application/json",
        };
        let request =
            self.client.request(method, format!("{}{path}", self.url)).bearer_auth(ADMIN_TOKEN);
        let request = request
            .header("content-type", media_type)
            .body(body.map(Value::to_string).unwrap_or_default());
        let reply = request.send().await.unwrap();
        let status = reply.status();
        let text = reply.text().await.unwrap();
        assert!(status.is_success(), "{path}: {text}");
        text
    }

    /// Receives a reply with gzip, and leaves it compressed.
    pub async fn download(&self, path: &str) {
        let request = self.client.get(format!("{}{path}", self.url)).bearer_auth(ADMIN_TOKEN);
        let reply = request.header("accept-encoding", "gzip").send().await.unwrap();
        reply.error_for_status().unwrap().bytes().await.unwrap();
    }

    pub async fn patch(&self, path: &str, patch: Value) {
        self.send(Method::PATCH, path, Some(&patch)).await;
    }

    /// Creates an object. If the server drops its status, a second request writes that.
    pub async fn create(&self, plural: &str, object: &Value) -> Value {
        let field = |name: &str| object["metadata"][name].as_str().unwrap();
        let path = collection(field("namespace"), plural);
        let created: Value =
            serde_json::from_str(&self.send(Method::POST, &path, Some(object)).await).unwrap();
        if created["status"] != object["status"] {
            let status_path = format!("{path}/{}/status", field("name"));
            self.patch(&status_path, json!({"status": object["status"]})).await;
        }
        created
    }

    pub async fn create_function(&self, function: &Name, pods: usize) {
        let service = self.create("services", &objects::service(function, 1)).await;
        self.create("revisions", &objects::revision(function, &service, 1, pods)).await;
        for pod in 0..pods {
            self.create("pods", &objects::pod(function, &service, 1, pod)).await;
        }
    }
}

pub fn path(function: &Name, plural: &str, name: &str) -> String {
    format!("{}/{name}", collection(&function.namespace, plural))
}

/// Returns enough requests for a sparkline in each row of the first screen.
fn first_screen_history() -> History {
    let mut history = History::default();
    for row in 0..40 {
        let Name { namespace, name } = Name::of(row * 16);
        let labels =
            format!("namespace_name='{namespace}',service_name='{name}',response_code='200'");
        history
            .add("revision_request_count", &labels, -5_400..3_600, |time| (time + 10_000) as f64);
    }
    history
}

/// Says whether a line of the API server's metrics counts watches of a kind that the gateway
/// follows.
fn counts_followed_watches(line: &str) -> bool {
    let followed_kinds = ["serving.knative.dev", r#"resource="pods""#, r#"resource="events""#];
    line.starts_with("apiserver_longrunning_requests")
        && line.contains(r#"verb="WATCH""#)
        && followed_kinds.iter().any(|kind| line.contains(kind))
}

fn first_line(program: &str, arguments: &[&str]) -> String {
    let printed = run(Command::new(program).args(arguments));
    printed.lines().next().unwrap_or_default().to_owned()
}

impl Fleet {
    pub async fn start() -> Self {
        let server = ApiServer::start().await.with_knative().await;
        let pem = std::fs::read(server.authority.certificate()).unwrap();
        let trusted = reqwest::Certificate::from_pem(&pem).unwrap();
        let client =
            http_client().tls_certs_only([trusted]).pool_max_idle_per_host(16).build().unwrap();
        let admin = Admin { client, url: server.url.clone() };
        let short_name = json!({"spec": {"names": {"shortNames": ["ksvc"]}}});
        admin.patch(&format!("{DEFINITIONS}/services.serving.knative.dev"), short_name).await;
        for number in 0..objects::NAMESPACES {
            server.create_namespace(&objects::namespace(number)).await;
        }
        let prometheus = Prometheus::with_history(&first_screen_history()).await;
        let ingress = FunctionServer::start().await;
        Self { size: 0, admin, prometheus, ingress, server }
    }

    pub async fn grow_to(&mut self, size: usize) {
        if size == self.size {
            return;
        }
        // Without the subresource, an object and its status are one write instead of two.
        self.set_status_subresource(false).await;
        let admin = &self.admin;
        let create = async |number| {
            let function = Name::of(number);
            let pods = usize::from(has_pod(number));
            admin.create_function(&function, pods).await;
            admin.create("events", &objects::warning(&function)).await;
        };
        stream::iter(self.size..size).map(create).buffer_unordered(8).count().await;
        self.set_status_subresource(true).await;
        self.size = size;
    }

    async fn set_status_subresource(&self, is_enabled: bool) {
        let subresources = if is_enabled { json!({"status": {}}) } else { json!({}) };
        for plural in ["services", "revisions"] {
            let patch = json!([
                {"op": "add", "path": "/spec/versions/0/subresources", "value": subresources},
            ]);
            self.admin.patch(&format!("{DEFINITIONS}/{plural}.serving.knative.dev"), patch).await;
            self.until_status_subresource_is(plural, is_enabled).await;
        }
    }

    /// The server takes a moment to notice a changed CRD, and then refills its cache.
    async fn until_status_subresource_is(&self, plural: &str, is_enabled: bool) {
        let function = Name { namespace: objects::namespace(0), name: "trial".into() };
        let mut trial = objects::service(&function, 1);
        if plural == "revisions" {
            trial["metadata"]["uid"] = json!("trial");
            trial = objects::revision(&function, &trial, 1, 0);
        }
        let collection = collection(&function.namespace, plural);
        let dry_run = format!("{collection}?dryRun=All");
        let cached_list = format!("{collection}?resourceVersion=0&labelSelector=none");
        let server = &self.server;
        eventually(async || {
            let created =
                server.send(Method::POST, &dry_run, "application/json", trial.to_string()).await?;
            // With the subresource, the server drops the status of a new object.
            equals(created["status"].is_null(), is_enabled)?;
            server.send(Method::GET, &cached_list, "application/json", String::new()).await
        })
        .await;
    }

    pub fn home(&self) -> Home {
        Home::with_kubeconfig(&self.server.admin_kubeconfig())
    }

    /// Starts a gateway, which has not asked the cluster anything yet.
    pub async fn serve(&self) -> Gateway {
        self.home()
            .serve(&["--prometheus", &self.prometheus.url, "--ingress", &self.ingress.url()])
            .await
    }

    /// Returns the number of open watches as the API server counts them, its own included.
    pub async fn watches(&self) -> f64 {
        let metrics = self.admin.send(Method::GET, "/metrics", None).await;
        metrics
            .lines()
            .filter(|line| counts_followed_watches(line))
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// Describes the machine, the programs and the objects.
    pub async fn describe(&self) -> String {
        let function = Name::of(10);
        let mut sizes = Vec::new();
        for (plural, name) in [
            ("services", function.name.clone()),
            ("revisions", function.revision(1)),
            ("pods", function.pod(1, 0)),
        ] {
            let object = self.admin.send(Method::GET, &path(&function, plural, &name), None).await;
            sizes.push(format!("{:.1}", object.len() as f64 / 1e3));
        }
        let sizes = sizes.join(", ");

        let cores = std::thread::available_parallelism().unwrap();
        let processor =
            usage::field("cpuinfo", "model name").unwrap_or_else(|| std::env::consts::ARCH.into());
        let gigabytes = usage::megabytes("meminfo", "MemTotal").unwrap() / 1e3;

        let version = self.server.get("/version").await;
        let api_server = version["gitVersion"].as_str().unwrap();
        let etcd = first_line("etcd", &["--version"]);
        let etcd = etcd.trim_start_matches("etcd Version: ");
        let kubectl = first_line("kubectl", &["version", "--client"]);
        let kubectl = kubectl.trim_start_matches("Client Version: ");
        let chromedriver = first_line("chromedriver", &["--version"]);
        let chromedriver = chromedriver.split(" (").next().unwrap();
        let crds = if test_data().is_some() { "Knative's own" } else { "without schemas" };
        format!(
            "Measured on {cores} cores ({processor}) and {gigabytes:.0} GB, with kube-apiserver \
             {api_server}, etcd {etcd}, kubectl {kubectl} and {chromedriver}.\n\
             The CRDs were {crds}. A Service, a Revision and a Pod were {sizes} kB."
        )
    }
}
