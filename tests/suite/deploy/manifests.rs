//! What a file of Kubernetes objects may take over and delete, against kube-apiserver.

use funcboard_tests::{gateway::Outcome, knative::collection, *};
use serde_json::json;

use super::Site;

fn service(name: &str) -> String {
    let spec = "{template: {spec: {containers: [{image: r.invalid/a}]}}}";
    format!(
        "---\n{{apiVersion: serving.knative.dev/v1, kind: Service, metadata: {{name: {name}}}, spec: {spec}}}\n"
    )
}

fn services(names: &[&str]) -> String {
    names.iter().map(|name| service(name)).collect()
}

fn core_object(kind: &str, name: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}}}\n")
}

/// The ConfigMap `theirs` exists already. The manifest declares it, the namespace and two new
/// objects.
async fn site_with_existing_objects() -> Site {
    let site = Site::new().await;
    site.server
        .create(
            &collection(&site.namespace, "configmaps"),
            &json!({"metadata": {"name": "theirs"}}),
        )
        .await;
    let objects = [
        core_object("Namespace", &site.namespace),
        core_object("ConfigMap", "theirs"),
        core_object("ConfigMap", "ours"),
        service("a"),
    ];
    site.home.write("app.yaml", objects.concat());
    site
}

#[tokio::test]
async fn an_object_that_exists_is_not_taken_without_adopt() {
    let site = site_with_existing_objects().await;
    assert_contains(
        site.deploy(&["-f", "app.yaml"]).await.failure(),
        "already exists, and was not deployed from this file",
    );
    assert_eq!(site.names("configmaps").await, ["theirs"]);
}

#[tokio::test]
async fn delete_keeps_what_the_file_did_not_create() {
    let site = site_with_existing_objects().await;
    site.deploy(&["-f", "app.yaml", "--adopt"]).await.success();
    let plan = site.home.run(&["delete", "-f", "app.yaml"]).await.success().stdout;
    assert_contains(plan, "keep      ConfigMap theirs (this file is not known to have created it)");
    assert_eq!(site.names("services").await, [""; 0]);
    assert_eq!(site.names("configmaps").await, ["theirs"]);
    let namespace = site.server.get(&format!("/api/v1/namespaces/{}", site.namespace)).await;
    assert_eq!(namespace["status"]["phase"], "Active");
}

/// Runs a shell command in which `$0` is the binary and `$1` is the manifest.
async fn pipe(site: &Site, manifest: &str, command: &str) -> Outcome {
    site.home
        .run_program("bash", &["-c", command, gateway::binary().to_str().unwrap(), manifest])
        .await
}

#[tokio::test]
async fn piped_input_never_prunes() {
    let site = Site::new().await;
    for (manifest, command) in [
        (services(&["a", "b"]), r#"echo "$1" | "$0" deploy --no-wait -f /dev/stdin"#),
        (services(&["a", "c"]), r#"echo "$1" | "$0" deploy --no-wait -f -"#),
        (services(&["a", "d"]), r#""$0" deploy --no-wait -f <(echo "$1")"#),
        (service("a"), r#"echo "$1" >file; "$0" deploy --no-wait -f /dev/stdin <file"#),
    ] {
        pipe(&site, &manifest, command).await.success();
    }
    let refusal =
        pipe(&site, &service("a"), r#"echo "$1" | "$0" deploy --prune -f -"#).await.failure();
    assert_contains(refusal, "piped input never prunes");
    assert_eq!(site.names("services").await, ["a", "b", "c", "d"]);
}

#[tokio::test]
async fn a_piped_delete_removes_only_what_its_input_names() {
    let site = Site::new().await;
    pipe(&site, &services(&["a", "b"]), r#"echo "$1" | "$0" deploy --no-wait -f -"#)
        .await
        .success();
    pipe(&site, &service("b"), r#"echo "$1" | "$0" delete -f -"#).await.success();
    assert_eq!(site.names("services").await, ["a"]);
}

#[tokio::test]
async fn a_service_whose_owner_is_recorded_as_dev_stdin_is_taken_over() {
    let site = Site::new().await;
    let mut old = knative::service(&site.namespace, "a");
    old["metadata"]["labels"] =
        json!({"funcboard.dev/owner": funcboard_kubernetes::naming::short_hash("dev\nstdin", 20)});
    let old = site.server.create(&collection(&site.namespace, "services"), &old).await;
    pipe(&site, &service("a"), r#"echo "$1" | "$0" deploy --no-wait -f -"#).await.success();
    assert_eq!(site.service("a").await["metadata"]["uid"], old["metadata"]["uid"]);
}

#[tokio::test]
async fn manifests_that_reuse_a_file_name_prune_only_their_own() {
    let site = Site::new().await;
    let run = async |command: &[&str], names: &[&str]| {
        site.home.write("rendered.yaml", services(names));
        site.home.run(&[command, &["-f", "rendered.yaml"]].concat()).await.success();
        site.names("services").await
    };
    let deploy = ["deploy", "--no-wait"];
    run(&deploy, &["a1", "a2"]).await;
    assert_eq!(run(&deploy, &["b1", "b2"]).await, ["a1", "a2", "b1", "b2"]);
    assert_eq!(run(&deploy, &["b1"]).await, ["a1", "a2", "b1"]);
    assert_eq!(run(&deploy, &["a1"]).await, ["a1", "b1"]);
    assert_eq!(run(&["delete"], &["b1"]).await, ["a1"]);
    assert_eq!(run(&["deploy", "--no-wait", "--prune"], &["c"]).await, ["c"]);
}

/// Deploys a Service in Knative's first API version, and two objects of other kinds.
async fn site_with_old_manifest() -> Site {
    let site = Site::new().await;
    site.home.write(
        "old.yaml",
        "\
apiVersion: serving.knative.dev/v1alpha1
kind: Service
metadata: {name: old}
spec: {runLatest: {configuration: {revisionTemplate: {spec: {container: {image: r.invalid/a, resources: {limits: \
        {cpu: 1}}}}}}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: MARKER}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
",
    );
    site.deploy(&["-f", "old.yaml"]).await.success();
    site
}

#[tokio::test]
async fn an_old_manifest_with_other_kinds_is_unchanged_once_applied() {
    let site = site_with_old_manifest().await;
    assert_eq!(
        site.deploy(&["-f", "old.yaml"]).await.success().stdout,
        "unchanged Secret key\nunchanged ServiceAccount runner\nunchanged Service old\n"
    );
}

#[tokio::test]
async fn delete_removes_every_kind_in_a_manifest() {
    let site = site_with_old_manifest().await;
    site.home.run(&["delete", "-f", "old.yaml"]).await.success();
    for plural in ["services", "serviceaccounts", "secrets"] {
        assert_eq!(site.names(plural).await, [""; 0], "{plural}");
    }
}

#[tokio::test]
async fn a_function_that_a_manifest_left_in_another_namespace_is_named() {
    let site = Site::new().await;
    let other = site.server.namespace().await;
    let document = |name: &str, namespace: &str| {
        let mut service = knative::service(namespace, name);
        service["metadata"]["namespace"] = json!(namespace);
        format!("---\n{service}\n")
    };
    site.home.write(
        "all.yaml",
        [document("kept", &site.namespace), document("dropped", &other)].concat(),
    );
    site.deploy(&["-f", "all.yaml"]).await.success();
    site.home.write("all.yaml", document("kept", &site.namespace));
    let plan = site.deploy(&["-f", "all.yaml"]).await.success().stdout;
    assert_contains(plan, &format!("kubectl delete ksvc dropped -n {other}"));
}
