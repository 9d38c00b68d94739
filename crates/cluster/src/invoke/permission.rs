//! The right to invoke. Reading a function must not be enough: a call can change things.

use funcboard_api::{Error, ErrorKind, FunctionKey, Result};
use http::Method;
use serde_json::{Value, json};

use crate::Cluster;

impl Cluster {
    /// Whoever may change a function may call it. `invoke` is a verb of ours, for those who may only call.
    pub(super) async fn check_may_invoke(&self, key: &FunctionKey) -> Result<()> {
        if self.may("patch", key).await? || self.may("invoke", key).await? {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Forbidden,
            format!("You may not invoke {key}."),
            format!(
                "Ask for the verb invoke, or patch, on services.serving.knative.dev in the namespace {}.",
                key.namespace()
            ),
        ))
    }

    async fn may(&self, verb: &str, key: &FunctionKey) -> Result<bool> {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {
                "group": "serving.knative.dev", "resource": "services",
                "namespace": key.namespace(), "name": key.name(), "verb": verb,
            }},
        });
        let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
        let answer: Value = self.connection.request_json(Method::POST, path, &review).await?;
        Ok(answer["status"]["allowed"] == true)
    }
}
