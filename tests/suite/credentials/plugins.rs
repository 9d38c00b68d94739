//! A kubeconfig's user whose credential comes from a plugin.

use funcboard_api::ErrorKind;
use funcboard_tests::{
    api_server::{ADMIN_TOKEN, ApiServer},
    assert_contains, contains, equals, eventually,
    gateway::Home,
    plugin,
};
use serde_json::{Value, json};

use super::{TWO_ENVIRONMENTS, assert_every_environment_is_live, home_for, read};

#[tokio::test]
async fn a_plugin_that_waits_for_its_user_runs_once_for_all_environments() {
    let home = home_for(plugin::user()).await;
    plugin::install(&home);
    plugin::issue(&home, ADMIN_TOKEN, 30);
    home.write("funcboard.toml", TWO_ENVIRONMENTS);
    let wait = home.write("wait", "");
    let signing_in = async {
        eventually(async || contains(read(&home, "runs"), "\n")).await;
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        std::fs::remove_file(wait).unwrap();
    };
    tokio::join!(assert_every_environment_is_live(&home), signing_in);
    assert_eq!(read(&home, "runs").lines().count(), 1);
}

#[tokio::test]
async fn a_plugin_may_give_a_client_certificate() {
    let server = ApiServer::shared().await;
    server.let_view("dave", "default").await;
    let (certificate, key) = server.authority.issue("dave", "DNS:dave");
    let [certificate, key] =
        [certificate, key].map(|file| std::fs::read_to_string(file).unwrap().trim().to_owned());
    let home = home_for(plugin::user()).await;
    plugin::install(&home);
    home.write(
        "credential",
        json!({"status": {"clientCertificateData": certificate, "clientKeyData": key}}).to_string(),
    );
    assert_every_environment_is_live(&home).await;
}

#[tokio::test]
async fn a_missing_plugin_is_named_with_its_install_hint() {
    let mut user = plugin::user();
    user["exec"]["command"] = json!("shop-login");
    user["exec"]["installHint"] = json!("Install it with:\n  brew install shop-login");
    assert_contains(
        home_for(user).await.run(&["list"]).await.failure(),
        "The credential plugin shop-login is not installed. Install it with: brew install shop-login.",
    );
}

fn home_with_plugin(server: &ApiServer, namespace: &str) -> Home {
    let home = Home::with_kubeconfig(&server.kubeconfig(plugin::user(), Some(namespace)));
    plugin::install(&home);
    home
}

#[tokio::test]
async fn a_plugin_is_run_again_whenever_its_token_stops_working() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let nobody = server.user();
    let home = home_with_plugin(server, &function.namespace);
    plugin::issue(&home, "revoked", 3_600);
    let gateway = home.serve(&[]).await;
    let route =
        format!("/environments/test/kubernetes/namespaces/{}/services/hello", function.namespace);
    let read = async || gateway.get::<Value>(&route).await.map(drop).map_err(|error| error.kind);

    assert_eq!(read().await, Err(ErrorKind::Credential));

    // The refused token is replaced at once, here by one of a user with no rights.
    plugin::issue(&gateway.home, &nobody.token, 1);
    assert_eq!(read().await, Err(ErrorKind::Forbidden));

    // That token is replaced when it expires.
    plugin::issue(&gateway.home, ADMIN_TOKEN, 3_600);
    eventually(async || equals(read().await, Ok(()))).await;
}

#[tokio::test]
async fn a_failing_plugin_is_named_without_its_output() {
    let home = home_with_plugin(ApiServer::shared().await, "default");
    plugin::issue(&home, ADMIN_TOKEN, 3_600);
    home.write("fail", "");
    let said = home.run(&["list"]).await.failure();
    assert_contains(&said, "plugin failed (exit status: 1)");
    assert!(!said.contains("MARKER"), "{said}");
}

#[tokio::test]
async fn a_plugins_malformed_output_is_not_repeated() {
    let home = home_with_plugin(ApiServer::shared().await, "default");
    home.write("credential", format!("{{ broken: [{ADMIN_TOKEN}"));
    let said = home.run(&["list"]).await.failure();
    assert!(!said.contains("MARKER"), "{said}");
}
