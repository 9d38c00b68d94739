//! From a repository to a cluster.

mod builds;
mod confinement;
mod environments;
mod files;
mod manifests;
mod plans;
mod runtimes;
mod secrets;
mod subscribers;
mod triggers;

use funcboard_tests::{
    api_server::ApiServer,
    gateway::{Home, Outcome},
    knative::collection,
};
use serde_json::Value;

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

    pub fn define(&self, functions: &str) {
        self.home.write("serverless.yml", format!("service: shop\nfunctions:\n{functions}"));
    }

    pub async fn deploy(&self, arguments: &[&str]) -> Outcome {
        self.home.run(&[&["deploy", "--no-wait"], arguments].concat()).await
    }

    pub fn path(&self, plural: &str, name: &str) -> String {
        format!("{}/{name}", collection(&self.namespace, plural))
    }

    pub async fn service(&self, name: &str) -> Value {
        self.server.get(&self.path("services", name)).await
    }

    pub async fn all(&self, plural: &str) -> Vec<Value> {
        self.server.get(&collection(&self.namespace, plural)).await["items"].as_array().unwrap().clone()
    }

    pub async fn names(&self, plural: &str) -> Vec<String> {
        self.all(plural).await.iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned()).collect()
    }
}
