//! Test invocations through the gateway, to a server of the test's own.

mod caps;
mod curl;
mod replies;
mod requests;
mod trust;

use funcboard_api::{Error, Reply};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::fixture::Fixture;

impl Fixture {
    async fn send_invocation(&self, invocation: Value) -> Result<Reply, Error> {
        self.gateway.invoke(&self.function.route(""), invocation).await
    }

    /// The request to the gateway, for a test that needs more of it than the function's reply.
    fn invocation_request(&self, invocation: &Value) -> RequestBuilder {
        self.gateway.request(Method::POST, &self.function.route("/invoke")).json(invocation)
    }

    async fn reply_at(&self, path: &str) -> Reply {
        self.send_invocation(json!({"path": path})).await.unwrap()
    }
}
