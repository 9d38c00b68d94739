//! Who gets into the gateway, and how little it lets through.

mod headers;
mod other_sites;
mod token;
mod upstream;

use funcboard_tests::{
    function_server::FunctionServer,
    gateway::{Gateway, Home, binary},
    process,
};
use reqwest::Method;
use serde_json::json;

const FUNCTION: &str = "/environments/test/namespaces/demo/functions/hello";

/// A gateway whose "API server" only records what reaches it.
async fn gateway_with_spy(arguments: &[&str]) -> (Gateway, FunctionServer) {
    let spy = FunctionServer::start().await;
    let home = Home::with_kubeconfig(&json!({
        "current-context": "test",
        "clusters": [{"name": "spy", "cluster": {"server": spy.url()}}],
        "contexts": [{"name": "test", "context": {"cluster": "spy"}}],
    }));
    (home.serve(&[&["-n", "demo", "--ingress", &spy.url()], arguments].concat()).await, spy)
}

/// Every route that the token opens, as the binary lists them, and one that does not exist.
fn routes() -> Vec<(Method, String)> {
    let listed = process::run(std::process::Command::new(binary()).arg("--list-routes"))
        .replace("{environment}", "test")
        .replace("{namespace}", "demo")
        .replace("{name}", "hello")
        .replace("{plural}", "pods");
    let mut routes = Vec::new();
    for line in listed.lines().filter(|line| !line.contains("/hooks/")) {
        if let Some((method, rest)) = line.split_once(" /api/v1") {
            let route = rest.split(' ').next().unwrap();
            routes.push((method.parse().unwrap(), route.to_owned()));
        }
    }
    routes.push((Method::GET, "/unknown".to_owned()));
    assert!(routes.contains(&(Method::POST, format!("{FUNCTION}/invoke"))), "{listed}");
    routes
}
