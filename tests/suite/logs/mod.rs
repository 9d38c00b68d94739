//! Logs: from the pods, from a store, and as groups of errors.

mod errors;
mod history;
mod pods;
mod queries;
mod reading;
mod store_failures;

use funcboard_tests::{api_server::ApiServer, gateway::Home, loki::Loki};

/// A home whose one environment, `test`, has this namespace and these further lines.
async fn home_with(namespace: &str, settings: &str) -> Home {
    let home = Home::with_kubeconfig(&ApiServer::shared().await.admin_kubeconfig());
    home.write(
        "funcboard.toml",
        format!("[[environments]]\nname = 'test'\nnamespaces = ['{namespace}']\n{settings}\n"),
    );
    home
}

/// A home whose environment has this namespace, and takes its history from this Loki.
async fn home_with_loki(namespace: &str, loki: &Loki) -> Home {
    home_with(namespace, &format!("logs = {{ loki = '{}' }}", loki.url)).await
}
