//! What Funcboard relies on from an API server, checked against kube-apiserver and the local
//! cluster alike.

use std::sync::Arc;

use funcboard_api::{ErrorKind, FunctionKey, SyncState};
use funcboard_cluster::{
    Cluster, Connection, Namespaces, Settings,
    feed::{list_functions, read_detail, subscribe_to_function, subscribe_to_list},
};
use funcboard_local::LocalCluster;
use funcboard_tests::{api_server::ApiServer, assert_contains, gateway::binary, knative::*};
use futures_util::FutureExt;
use reqwest::Method;
use serde_json::{Value, json};

#[tokio::test]
async fn kube_apiserver_keeps_the_contract() {
    let server = ApiServer::shared().await;
    let kubeconfig: kube::config::Kubeconfig =
        serde_json::from_value(server.admin_kubeconfig()).unwrap();
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default())
        .now_or_never()
        .unwrap()
        .unwrap();
    let connection = Connection::from_config(move || Ok(config.clone()));
    assert_keeps_the_contract(connection, &server.namespace().await, &server.namespace().await)
        .await;
}

#[tokio::test]
async fn the_local_cluster_keeps_the_contract() {
    let local = LocalCluster::start(binary(), Default::default()).await.unwrap();
    assert_keeps_the_contract(local.connection(), "one", "two").await;
}

#[tokio::test]
async fn the_local_cluster_refuses_what_is_outside_the_contract() {
    let local = LocalCluster::start(binary(), Default::default()).await.unwrap();
    let unsupported = local.connection().get("/apis/apps/v1/deployments").await.unwrap_err();
    assert_eq!(unsupported.message, "the local cluster does not support this request.");
}

/// Follows the function `b` from its creation to its deletion.
async fn assert_keeps_the_contract(
    connection: Arc<Connection>,
    namespace: &str,
    other_namespace: &str,
) {
    let settings = Settings {
        namespaces: Namespaces::new(vec![namespace.into()]).unwrap(),
        ..Settings::default()
    };
    let cluster = Cluster::new(settings, connection.clone());
    let write = async |method, path: &str, body: &Value| {
        connection.request_json::<Value>(method, path, body).await
    };
    let services = collection(namespace, "services");
    let key = FunctionKey::new(namespace, "b").unwrap();

    // A new object has the first generation and no status, and its name is then taken.
    let elsewhere = service(other_namespace, "elsewhere");
    write(Method::POST, &collection(other_namespace, "services"), &elsewhere).await.unwrap();
    for name in ["b", "a"] {
        let created = write(Method::POST, &services, &service(namespace, name)).await.unwrap();
        assert_eq!(created["metadata"]["generation"], 1);
        assert_eq!(created["status"], Value::Null);
    }
    let duplicate = write(Method::POST, &services, &service(namespace, "a")).await.unwrap_err();
    assert_contains(duplicate.message, "already exists");

    // A list holds its own namespace, in order.
    let list = list_functions(std::slice::from_ref(&cluster)).await;
    assert_eq!(list.environments[0].state, SyncState::Live);
    let names: Vec<_> = list.functions.iter().map(|function| function.name.as_str()).collect();
    assert_eq!(names, ["a", "b"]);

    // Only the spec moves the generation. The write is repeated if it loses a race with a status.
    let mut rows = subscribe_to_list(&cluster);
    let path = format!("{services}/b");
    let (outdated, replaced) = loop {
        let mut object: Value = connection.get_json(&path).await.unwrap();
        object["metadata"]["annotations"]["description"] = json!("changed");
        if let Ok(replaced) = write(Method::PUT, &path, &object).await {
            break (object, replaced);
        }
    };
    assert_eq!(replaced["metadata"]["generation"], 1);

    // A write from an old version is refused.
    let conflict = write(Method::PUT, &path, &outdated).await.unwrap_err();
    assert_contains(conflict.message, "has been modified");

    // A watch delivers the change.
    loop {
        let changes = rows.next().await;
        if changes.upserts.iter().any(|row| row.description.as_deref() == Some("changed")) {
            break;
        }
    }

    // One function's own watches select it alone.
    let detail = read_detail(&cluster, &key).await.unwrap();
    assert_eq!(detail.function.description.as_deref(), Some("changed"));

    // Both kinds of watch see it go.
    let mut page = subscribe_to_function(&cluster, &key).unwrap();
    write(Method::DELETE, &path, &json!({})).await.unwrap();
    while rows.next().await.removals != [key.clone()] {}
    while page.next().await.detail.is_some() {}
    assert_eq!(connection.get(&path).await.unwrap_err().kind, ErrorKind::NotFound);
}
