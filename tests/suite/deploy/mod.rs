//! Tests of the way from a repository to a cluster.

mod back_end;
mod builds;
mod confinement;
mod conventions;
mod environments;
mod files;
mod getting_started;
mod git_sources;
mod imported;
mod local;
mod manifests;
mod outages;
mod overlaps;
mod ownership;
mod plans;
mod readiness;
mod reports;
mod repository_page;
mod review_apps;
mod runtimes;
mod saves;
mod secrets;
pub mod starter;
mod subscribers;
mod triggers;
mod wrappers;

use funcboard_tests::{
    api_server::ApiServer,
    equals, eventually,
    gateway::{Home, Outcome},
    knative::{collection, service},
};
use serde_json::{Value, json};

const TWO_FUNCTIONS: &str = "  a: {image: r.invalid/a:1}\n  b: {image: r.invalid/b:1}\n";

/// In this home, each language has the version of its image.
pub fn home_with_runtimes() -> Home {
    Home::empty().with_variable("PATH", &wrappers::command::runtimes_path()).with_go_cache()
}

/// A repository, and the namespace that it deploys to.
pub struct Site {
    pub server: &'static ApiServer,
    pub namespace: String,
    pub home: Home,
}

impl Site {
    pub async fn new() -> Self {
        let server = ApiServer::with_triggers().await;
        let namespace = server.namespace().await;
        let home = Home::with_kubeconfig(&server.admin_kubeconfig())
            .with_variable("KUBE_NAMESPACE", &namespace)
            .with_variable("CI_PROJECT_PATH", "acme/shop");
        Self { server, namespace, home }
    }

    pub fn with_variable(self, name: &str, value: &str) -> Self {
        Self { home: self.home.with_variable(name, value), ..self }
    }

    /// Writes `serverless.yml`. `functions` holds the indented entries of its key `functions`.
    pub fn define(&self, functions: &str) {
        self.home.write("serverless.yml", format!("service: shop\nfunctions:\n{functions}"));
    }

    /// This does not wait for readiness, since no controller runs.
    pub async fn deploy(&self, arguments: &[&str]) -> Outcome {
        self.home.run(&[&["deploy", "--no-wait"], arguments].concat()).await
    }

    pub fn path(&self, plural: &str, name: &str) -> String {
        format!("{}/{name}", collection(&self.namespace, plural))
    }

    pub async fn service(&self, name: &str) -> Value {
        self.server.get(&self.path("services", name)).await
    }

    pub async fn until_written(&self, name: &str, generation: u32) {
        eventually(async || {
            let service = self
                .server
                .send(reqwest::Method::GET, &self.path("services", name), "", String::new())
                .await?;
            equals(&service["metadata"]["generation"], &json!(generation))
        })
        .await;
    }

    /// Waits for a function's generation, and reports a revision for it with this pod, as Knative
    /// would.
    pub async fn reconcile(&self, name: &str, generation: u32, pod: Value) {
        self.until_written(name, generation).await;
        let function = self.server.function(&self.namespace, name);
        function.add_revision(generation).await;
        function.add_pod(generation, "a", pod).await;
        let mut status = service(&self.namespace, name)["status"].clone();
        status["observedGeneration"] = json!(generation);
        status["latestCreatedRevisionName"] = json!(format!("{name}-{generation:05}"));
        function.set_status(status).await;
    }

    pub async fn all(&self, plural: &str) -> Vec<Value> {
        self.server.get(&collection(&self.namespace, plural)).await["items"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub async fn names(&self, plural: &str) -> Vec<String> {
        self.all(plural)
            .await
            .iter()
            .map(|object| object["metadata"]["name"].as_str().unwrap().to_owned())
            .collect()
    }
}

/// Deploys, and checks that the plan calls every object unchanged.
async fn assert_nothing_changes(site: &Site) {
    let plan = site.deploy(&[]).await.success().stdout;
    assert!(plan.lines().all(|line| line.starts_with("unchanged")), "{plan}");
}

/// The ID is different in each deploy.
fn without_deploy_id(mut service: Value) -> Value {
    let metadata = service["spec"]["template"]["metadata"].as_object_mut().unwrap();
    let annotations = metadata["annotations"].as_object_mut().unwrap();
    annotations.remove("funcboard.dev/deploy-id").unwrap();
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    service
}
