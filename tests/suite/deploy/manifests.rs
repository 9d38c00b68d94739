//! What a file of Kubernetes objects may take over and delete, against kube-apiserver.

use funcboard_tests::{knative::collection, *};
use serde_json::json;

use super::Site;

fn service(name: &str) -> String {
    let spec = "{template: {spec: {containers: [{image: r.invalid/a}]}}}";
    format!("---\n{{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {{name: {name}}}, spec: {spec}}}\n")
}

fn core(kind: &str, name: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}}}\n")
}

/// A site with a ConfigMap `theirs`, and a manifest that declares it, the namespace and two new objects.
async fn site_with_namesakes() -> Site {
    let site = Site::new().await;
    site.server.create(&collection(&site.namespace, "configmaps"), &json!({"metadata": {"name": "theirs"}})).await;
    let objects =
        [core("Namespace", &site.namespace), core("ConfigMap", "theirs"), core("ConfigMap", "ours"), service("a")];
    site.home.write("app.yaml", objects.concat());
    site
}

#[tokio::test]
async fn an_object_that_exists_is_not_taken_without_adopt() {
    let site = site_with_namesakes().await;
    assert_contains(
        site.deploy(&["-f", "app.yaml"]).await.failure(),
        "already exists, and was not deployed from this file",
    );
    assert_eq!(site.names("configmaps").await, ["theirs"]);
}

#[tokio::test]
async fn delete_keeps_a_namespace_and_what_was_adopted() {
    let site = site_with_namesakes().await;
    site.deploy(&["-f", "app.yaml", "--adopt"]).await.success();
    let plan = site.home.run(&["delete", "-f", "app.yaml"]).await.success().stdout;
    assert_contains(plan, "keep      ConfigMap theirs (this file is not known to have created it)");
    assert_eq!(site.names("services").await, [""; 0]);
    assert_eq!(site.names("configmaps").await, ["theirs"]);
    let namespace = site.server.get(&format!("/api/v1/namespaces/{}", site.namespace)).await;
    assert_eq!(namespace["status"]["phase"], "Active");
}
