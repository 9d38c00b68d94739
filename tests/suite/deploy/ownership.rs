//! Which functions a deploy may change, take over or delete, against kube-apiserver.

use funcboard_knative::fields::container_of;
use funcboard_tests::{
    assert_contains,
    knative::{collection, service},
};
use serde_json::json;

use super::{Site, TWO_FUNCTIONS, without_deploy_id};

/// Deploys `shop-a` and `shop-b`, and adds a Service that only shares their label.
async fn site_with_a_stranger() -> Site {
    let site = Site::new().await;
    site.define(TWO_FUNCTIONS);
    site.deploy(&[]).await.success();
    let mut stranger = service(&site.namespace, "stranger");
    stranger["metadata"]["labels"] = json!({"service": "shop"});
    site.server.create(&collection(&site.namespace, "services"), &stranger).await;
    site
}

/// Also lets another project with the same `service` deploy `shop-c`. The file is left empty.
async fn site_with_a_fork() -> Site {
    let site = site_with_a_stranger().await.with_variable("CI_PROJECT_PATH", "acme/fork");
    site.define("  c: {image: r.invalid/c:1}\n");
    site.deploy(&[]).await.success();
    site.define("");
    site.with_variable("CI_PROJECT_PATH", "acme/shop")
}

#[tokio::test]
async fn a_deploy_by_name_prunes_nothing() {
    let site = site_with_a_stranger().await;
    site.define("  a: {image: r.invalid/a:2}\n");
    site.deploy(&["a"]).await.success();
    assert_eq!(site.names("services").await, ["shop-a", "shop-b", "stranger"]);
}

#[tokio::test]
async fn an_unknown_name_is_refused_with_the_known_ones() {
    let site = site_with_a_stranger().await;
    site.define("  a: {image: r.invalid/a:2}\n");
    assert_contains(site.deploy(&["nope"]).await.failure(), "Its functions are: a.");
    assert_eq!(site.names("services").await, ["shop-a", "shop-b", "stranger"]);
}

#[tokio::test]
async fn another_project_cannot_replace_a_function() {
    let site = site_with_a_stranger().await.with_variable("CI_PROJECT_PATH", "acme/fork");
    site.define("  a: {image: r.invalid/a:2}\n");
    assert_contains(site.deploy(&[]).await.failure(), "of acme/shop, not from this project");
    assert_eq!(site.names("services").await, ["shop-a", "shop-b", "stranger"]);
}

#[tokio::test]
async fn an_empty_file_deletes_nothing_without_the_flag() {
    let site = site_with_a_fork().await;
    assert_contains(site.deploy(&[]).await.failure(), "--allow-empty");
    assert_eq!(site.names("services").await, ["shop-a", "shop-b", "shop-c", "stranger"]);
}

#[tokio::test]
async fn an_empty_file_with_the_flag_deletes_only_its_own_functions() {
    let site = site_with_a_fork().await;
    site.deploy(&["--allow-empty"]).await.success();
    assert_eq!(site.names("services").await, ["shop-c", "stranger"]);
}

#[tokio::test]
async fn a_delete_by_name_removes_only_that_function() {
    let site = site_with_a_fork().await;
    site.home.run(&["delete", "b"]).await.success();
    assert_eq!(site.names("services").await, ["shop-a", "shop-c", "stranger"]);
}

/// Both functions of the file exist already. tm made `shop-a` and its schedule, and something
/// unknown made `shop-b`.
async fn site_with_existing_functions() -> Site {
    let site = Site::new().await;
    let mut made_by_tm = service(&site.namespace, "shop-a");
    made_by_tm["spec"]["template"] = json!({
        "metadata": {"labels": {"service": "shop"}, "annotations": {"Description": "old"}},
        "spec": {
            "containers": [
                {"image": "r.invalid/old", "env": [{"name": "timestamp", "value": "1"}]},
            ],
        },
    });
    let schedule = json!({
        "apiVersion": "sources.knative.dev/v1",
        "kind": "PingSource",
        "metadata": {"name": "old", "labels": {"cli.triggermesh.io/service": "shop-a"}},
        "spec": {"schedule": "@daily"},
    });
    for (plural, object) in [
        ("services", made_by_tm),
        ("services", service(&site.namespace, "shop-b")),
        ("pingsources", schedule),
    ] {
        site.server.create(&collection(&site.namespace, plural), &object).await;
    }
    site.define(TWO_FUNCTIONS);
    site
}

#[tokio::test]
async fn a_strangers_service_of_the_same_name_stops_the_whole_deploy() {
    let site = site_with_existing_functions().await;
    assert_contains(
        site.deploy(&[]).await.failure(),
        "shop-b already exists, and was not deployed from this file",
    );
    assert_eq!(
        container_of(&site.service("shop-a").await)["image"],
        "r.invalid/old",
        "nothing is written before the whole plan stands"
    );
}

#[tokio::test]
async fn what_tm_made_is_adopted_without_the_flag() {
    let site = site_with_existing_functions().await;
    site.deploy(&["a"]).await.success();
    let template = json!({
        "metadata": {"labels": {"service": "shop"}},
        "spec": {"containers": [{"image": "r.invalid/a:1"}]},
    });
    assert_eq!(without_deploy_id(site.service("shop-a").await)["spec"]["template"], template);
    assert_eq!(site.all("pingsources").await.len(), 0);
}

#[tokio::test]
async fn a_strangers_service_is_adopted_with_the_flag() {
    let site = site_with_existing_functions().await;
    site.deploy(&["--adopt"]).await.success();
}

/// Deploys one function from each of three files of one repository, which share their `service`.
async fn site_with_three_files() -> Site {
    let site = Site::new().await;
    site.home.run_program("git", &["init", "-q"]).await.success();
    for region in ["eu", "us", "jp"] {
        let file = format!("{region}/serverless.yml");
        site.home.write(
            &file,
            format!("service: shop\nfunctions:\n  {region}: {{image: r.invalid/a}}\n"),
        );
        site.deploy(&["-f", &file]).await.success();
    }
    site
}

#[tokio::test]
async fn a_file_keeps_the_functions_of_another_file() {
    let site = site_with_three_files().await;
    let plan = site.deploy(&["-f", "eu"]).await.success().stdout;
    assert_contains(plan, "us/serverless.yml deployed it");
    assert_eq!(site.names("services").await, ["shop-eu", "shop-jp", "shop-us"]);
}

#[tokio::test]
async fn a_file_prunes_the_functions_of_a_file_that_is_gone() {
    let site = site_with_three_files().await;
    std::fs::remove_dir_all(site.home.path().join("jp")).unwrap();
    site.deploy(&["-f", "eu"]).await.success();
    assert_eq!(site.names("services").await, ["shop-eu", "shop-us"]);
}

#[tokio::test]
async fn a_file_prunes_the_functions_of_other_files_with_the_flag() {
    let site = site_with_three_files().await;
    site.deploy(&["-f", "eu", "--prune"]).await.success();
    assert_eq!(site.names("services").await, ["shop-eu"]);
}
