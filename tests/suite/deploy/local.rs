//! Calls functions on a local cluster, through its gateway.

use funcboard_api::Reply;
use funcboard_tests::gateway::{Gateway, Home};
use serde_json::{Value, json};

/// Deploys the home's own folder to a local cluster, and waits until every function is ready.
pub async fn serve_locally(home: Home) -> Gateway {
    let gateway = home.serve(&["--local", "."]).await;
    gateway.until_all_are_ready().await;
    gateway
}

pub fn function_route(function: &str) -> String {
    format!("/environments/local/namespaces/default/functions/{function}")
}

pub async fn invoke(gateway: &Gateway, function: &str, invocation: Value) -> Reply {
    gateway.invoke(&function_route(function), invocation).await.unwrap()
}

/// Waits until the function's log has this part, and returns the log.
pub async fn until_logged(gateway: &Gateway, function: &str, part: &str) -> String {
    gateway.until_logged("local", &format!("default/{function}"), part).await
}

/// Describes an invocation that posts this text.
pub fn post(path: &str, media_type: &str, body: &str) -> Value {
    json!({
        "method": "POST",
        "path": path,
        "headers": [["Content-Type", media_type]],
        "body": {"text": body},
    })
}

/// Gives a text such as `200 Hello`.
pub fn status_and_text(reply: &Reply) -> String {
    format!("{} {}", reply.status, reply.text().unwrap().trim_end())
}
