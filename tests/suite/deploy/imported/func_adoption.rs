//! A deploy of `func.yaml` takes over what func has deployed from it.

use funcboard_knative::fields::container_of;
use funcboard_kubernetes::json::items;
use funcboard_tests::{assert_contains, knative::collection};
use serde_json::json;

use super::write_func_yaml;
use crate::deploy::Site;

const GREET: &str = "run:
  volumes: [{secret: keys, path: /etc/keys}]
deploy:
  subscriptions: [{source: default, filters: {type: order}}]
";

/// The repository has the projects `greet` and `other`, and func has deployed `greet`.
async fn site_deployed_by_func() -> Site {
    let site = Site::new().await;
    site.home.run_program("git", &["init", "--quiet"]).await.success();
    for (name, more_keys) in [("greet", GREET), ("other", "")] {
        write_func_yaml(&site.home, name, "node", more_keys);
        site.home.write(&format!("{name}/index.js"), "exports.handle = () => 1");
    }
    create_funcs_service(&site).await;
    create_funcs_trigger(&site).await;
    site
}

async fn create_funcs_service(site: &Site) {
    let container = json!({
        "image": "r.invalid/greet",
        "env": [{"name": "BUILT", "value": "20260101T000000"}],
        "volumeMounts": [{"name": "secret-keys", "mountPath": "/etc/keys"}],
    });
    let pod = json!({
        "containers": [container],
        "volumes": [{"name": "secret-keys", "secret": {"secretName": "keys"}}],
        "priorityClassName": "added-by-hand",
    });
    let labels = json!({"function.knative.dev/name": "greet", "boson.dev/function": "true"});
    let service = json!({
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {"name": "greet", "labels": labels},
        "spec": {"template": {"spec": pod}},
    });
    site.server.create(&collection(&site.namespace, "services"), &service).await;
}

async fn create_funcs_trigger(site: &Site) {
    let subscriber = json!({
        "ref": {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "name": "greet"},
    });
    let trigger = json!({
        "apiVersion": "eventing.knative.dev/v1",
        "kind": "Trigger",
        "metadata": {"name": "greet-function-trigger-0"},
        "spec": {
            "broker": "default",
            "subscriber": subscriber,
            "filter": {"attributes": {"type": "order"}},
        },
    });
    site.server.create(&collection(&site.namespace, "triggers"), &trigger).await;
}

async fn adopted_site() -> Site {
    let site = site_deployed_by_func().await;
    site.deploy(&[]).await.success();
    site
}

#[tokio::test]
async fn funcs_service_is_adopted_in_place() {
    let site = site_deployed_by_func().await;
    let before = site.service("greet").await;
    site.deploy(&[]).await.success();
    let after = site.service("greet").await;
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["metadata"]["labels"]["boson.dev/function"], "true");
    assert_eq!(items(&after["spec"]["template"]["spec"]["volumes"]).len(), 1);
    assert_eq!(after["spec"]["template"]["spec"]["priorityClassName"], "added-by-hand");
    assert_eq!(items(&container_of(&after)["volumeMounts"]).len(), 1);
}

#[tokio::test]
async fn funcs_trigger_is_taken_over() {
    let site = site_deployed_by_func().await;
    let plan = site.deploy(&[]).await.success().stdout;
    assert_contains(plan, "Trigger greet-function-trigger-0 (taken over)");
    assert_eq!(site.names("triggers").await, ["greet-function-trigger-0"]);
}

#[tokio::test]
async fn a_deploy_leaves_func_yaml_as_it_is() {
    let site = site_deployed_by_func().await;
    let path = site.home.path().join("greet/func.yaml");
    let before = std::fs::read(&path).unwrap();
    site.deploy(&[]).await.success();
    assert_eq!(std::fs::read(&path).unwrap(), before);
}

#[tokio::test]
async fn an_adopted_trigger_cannot_move_to_another_broker() {
    let site = adopted_site().await;
    let other_broker = GREET.replace("source: default", "source: orders");
    write_func_yaml(&site.home, "greet", "node", &other_broker);
    assert_contains(site.deploy(&[]).await.failure(), "Knative cannot move it to orders");
}

#[tokio::test]
async fn a_project_is_the_same_alone_as_among_the_others() {
    let site = adopted_site().await;
    let plan = site.deploy(&["-f", "other"]).await.success().stdout;
    assert_contains(plan, "unchanged Service other");
}

#[tokio::test]
async fn no_project_deletes_another() {
    let site = adopted_site().await;
    site.deploy(&["-f", "other"]).await.success();
    std::fs::remove_dir_all(site.home.path().join("greet")).unwrap();
    site.deploy(&[]).await.success();
    site.home.run(&["delete", "-f", "other"]).await.success();
    assert_eq!(site.names("services").await, ["greet"]);
}
