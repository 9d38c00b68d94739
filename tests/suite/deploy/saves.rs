//! The local cluster deploys a repository again whenever one of its files is saved.

use funcboard_api::Detail;
use funcboard_tests::{
    assert_contains, contains, equals, eventually,
    gateway::{Gateway, Home},
};
use serde_json::json;

use super::local::function_route;

#[tokio::test]
async fn a_request_that_waits_for_a_local_pod_follows_the_traffic_to_a_new_revision() {
    let home = Home::empty();
    home.write(
        "serverless.yml",
        "service: s\nfunctions:\n  busy: {concurrency: 1, timeout: 40, scale: {max: 1}}\n",
    );
    home.write(
        "functions/busy/index.js",
        "module.exports = () => new Promise(() => console.log('taken'))",
    );
    let gateway = home.serve(&["--local", "."]).await;
    let route = &function_route("s-busy");
    eventually(async || {
        contains(format!("{:?}", gateway.get::<Detail>(route).await), "Serving with 1 pod")
    })
    .await;
    let call = async || format!("{:?}", gateway.invoke(route, json!({})).await);
    let save_once_busy = async {
        gateway.until_logged("local", "default/s-busy", "taken").await;
        gateway.home.write("functions/busy/index.js", "module.exports = () => 'saved'");
        std::future::pending().await
    };
    // One call holds the only pod for ever, so it is the other that ends first.
    let reply = tokio::select! {
        reply = call() => reply,
        reply = call() => reply,
        never = save_once_busy => never,
    };
    assert_contains(reply, "saved");
}

async fn until_hello_answers(gateway: &Gateway, part: &str) {
    let route = function_route("my-shop-hello");
    eventually(async || {
        let reply = gateway.invoke(&route, json!({})).await;
        contains(format!("{reply:?}"), part)
    })
    .await;
}

/// Serves what `funcboard init` writes, and waits for its function.
async fn serve_starter() -> Gateway {
    let home = Home::empty();
    home.run(&["init", "my-shop"]).await.success();
    let gateway = home.serve(&["--local", "my-shop"]).await;
    until_hello_answers(&gateway, "Hello, world!").await;
    gateway
}

async fn save_new_code(gateway: &Gateway) {
    gateway.home.write("my-shop/functions/hello/index.js", "module.exports = () => 'saved';");
    until_hello_answers(gateway, "saved").await;
}

async fn save_invalid_yaml(gateway: &Gateway) {
    gateway.home.write("my-shop/serverless.yml", "service: my-shop\nfunctions: [");
    eventually(async || contains(gateway.log(), "This is not valid YAML")).await;
}

#[tokio::test]
async fn saved_code_becomes_one_new_revision() {
    let gateway = serve_starter().await;
    save_new_code(&gateway).await;
    let detail: Detail = gateway.get(&function_route("my-shop-hello")).await.unwrap();
    assert_eq!(detail.revisions.len(), 2);
}

#[tokio::test]
async fn an_invalid_file_leaves_the_last_deploy_serving() {
    let gateway = serve_starter().await;
    save_new_code(&gateway).await;
    save_invalid_yaml(&gateway).await;
    until_hello_answers(&gateway, "saved").await;
}

#[tokio::test]
async fn a_mended_file_is_deployed_even_if_its_function_cannot_be_built_here() {
    let gateway = serve_starter().await;
    save_invalid_yaml(&gateway).await;
    gateway.home.write("my-shop/image/Dockerfile", "FROM scratch");
    gateway.home.write(
        "my-shop/serverless.yml",
        "service: my-shop\nfunctions:\n  image: {source: ./image}\n",
    );
    eventually(async || {
        let functions = gateway.list().await.functions;
        equals(functions.len(), 1)?;
        contains(functions[0].cause.clone(), "cannot build a Dockerfile")
    })
    .await;
}
