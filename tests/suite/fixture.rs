//! One function on the real API server, behind a gateway whose ingress is a server of the test's
//! own.

use funcboard_api::{Definition, Differences, Error};
use funcboard_tests::{
    api_server::ApiServer,
    function_server::FunctionServer,
    gateway::{Gateway, Home},
    knative::{Deployed, collection},
};
use serde_json::{Value, json};

pub struct Fixture {
    pub server: &'static ApiServer,
    pub function: Deployed<'static>,
    pub ingress: FunctionServer,
    pub gateway: Gateway,
}

impl Fixture {
    pub async fn new(name: &str) -> Self {
        let server = ApiServer::with_triggers().await;
        let ingress = FunctionServer::start().await;
        let function = server.deploy(&server.namespace().await, name).await;
        let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
            .serve(&["-n", &function.namespace, "--ingress", &ingress.url()])
            .await;
        Self { server, function, ingress, gateway }
    }

    pub async fn definition(&self) -> Definition {
        self.gateway.get(&self.function.route("/definition")).await.unwrap()
    }

    pub async fn service(&self) -> Value {
        self.server.get(&self.function.path()).await
    }

    pub async fn all(&self, plural: &str) -> Vec<Value> {
        let list = self.server.get(&collection(&self.function.namespace, plural)).await;
        list["items"].as_array().unwrap().clone()
    }

    /// Previews the edit, checks that this wrote nothing to the Service, and applies the edit.
    pub async fn change(&self, edit: Value) -> Result<Differences, Error> {
        let route = self.function.route("/change");
        let version = self.definition().await.version;
        let before = self.service().await;
        let preview: Differences = self
            .gateway
            .post(&route, json!({"version": version, "edit": edit, "dry_run": true}))
            .await?;
        assert_eq!(self.service().await, before);
        let done: Differences =
            self.gateway.post(&route, json!({"version": version, "edit": edit})).await?;
        assert_eq!(done.summary, preview.summary);
        assert_eq!(done.warnings, preview.warnings);
        assert_eq!(preview.token, None);
        Ok(done)
    }
}
