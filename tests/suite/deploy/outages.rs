//! A deploy whose API server is busy, or has stopped answering.

use funcboard_tests::{
    api_server_proxy::{ApiServerProxy, ProxyMode},
    *,
};
use serde_json::json;

use super::Site;

/// Deploys a function, and then points the kubeconfig at `url`.
async fn deployed_behind(site: &Site, url: &str) {
    site.define("  a: {image: r.invalid/a}\n");
    site.deploy(&[]).await.success();
    let mut kubeconfig = site.server.admin_kubeconfig();
    kubeconfig["clusters"][0]["cluster"]["server"] = json!(url);
    site.home.write(".kube/config", kubeconfig.to_string());
}

#[tokio::test]
async fn a_busy_server_is_waited_for() {
    let site = Site::new().await;
    let proxy = ApiServerProxy::of(site.server).await;
    deployed_behind(&site, &proxy.url).await;
    proxy.set_mode(ProxyMode::Busy);
    let recover = async {
        eventually(async || equals(proxy.requests_for("services").is_empty(), false)).await;
        proxy.set_mode(ProxyMode::Passing);
    };
    let (outcome, ()) = tokio::join!(site.deploy(&[]), recover);
    assert_contains(
        outcome.success().stderr,
        "The API server is busy, and has asked for a wait of 3 s.",
    );
}

#[tokio::test]
async fn a_server_that_never_answers_ends_the_deploy() {
    let site = Site::new().await;
    let frozen = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    deployed_behind(&site, &format!("http://{}", frozen.local_addr().unwrap())).await;
    assert_contains(site.deploy(&[]).await.failure(), "8 s");
}
