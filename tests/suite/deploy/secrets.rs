//! Secret variables. Old revisions keep the Secrets that they start with, and the tests make the
//! revisions that Knative would.

use funcboard_knative::fields::container_of;
use funcboard_kubernetes::json::text;
use funcboard_tests::{knative::collection, *};
use serde_json::{Value, json};

use super::Site;

const WITH_API_KEY: &str = "  a: {image: r.invalid/a, secret-variables: [API_KEY]}\n";

#[tokio::test]
async fn a_secret_variable_that_is_not_set_is_refused() {
    let site = Site::new().await;
    site.define(WITH_API_KEY);
    assert_contains(site.deploy(&[]).await.failure(), "needs the variable API_KEY");
}

#[tokio::test]
async fn a_secret_variable_reaches_only_its_secret() {
    let mut site = Site::new().await;
    site.define(WITH_API_KEY);
    for value in ["MARKER-1", "MARKER-1", "MARKER-2"] {
        site = site.with_variable("API_KEY", value);
        let outcome = site.deploy(&[]).await.success();
        let service = site.service("shop-a").await;
        let shown = format!("{}{}{service}", outcome.stdout, outcome.stderr);
        assert!(!shown.contains("MARKER"), "{shown}");
        assert!(!shown.contains("TUFSS0VS"), "MARKER is there in Base64: {shown}");
    }
    let service = site.service("shop-a").await;
    let name = container_of(&service)["envFrom"][0]["secretRef"]["name"].as_str().unwrap();
    let secret = site.server.get(&site.path("secrets", name)).await;
    assert_eq!(secret["data"], json!({"API_KEY": "TUFSS0VSLTI="}));
}

#[tokio::test]
async fn only_a_new_value_makes_a_revision() {
    let mut site = Site::new().await;
    site.define(WITH_API_KEY);
    for (value, generation) in [("MARKER-1", 1), ("MARKER-1", 1), ("MARKER-2", 2)] {
        site = site.with_variable("API_KEY", value);
        site.deploy(&[]).await.success();
        assert_eq!(site.service("shop-a").await["metadata"]["generation"], generation, "{value}");
    }
}

/// Deploys `shop-a` with this value, or with no secret variable, and makes its revision.
async fn deploy_revision(site: Site, value: Option<&str>, revision: &str) -> Site {
    let site = site.with_variable("KEY", value.unwrap_or_default());
    match value {
        Some(_) => site.define("  a: {image: r.invalid/a, secret-variables: [KEY]}"),
        None => site.define("  a: {image: r.invalid/a}"),
    }
    site.deploy(&[]).await.success();
    let revision = json!({
        "apiVersion": "serving.knative.dev/v1", "kind": "Revision",
        "metadata": {"name": revision, "labels": {"serving.knative.dev/service": "shop-a"}},
        "spec": site.service("shop-a").await["spec"]["template"]["spec"],
    });
    site.server.create(&collection(&site.namespace, "revisions"), &revision).await;
    site
}

/// Returns the encoded value that a new pod of this revision would get.
async fn value_of(site: &Site, revision: &str) -> Value {
    let revision = site.server.get(&site.path("revisions", revision)).await;
    let secret = text(&revision["spec"]["containers"][0]["envFrom"][0]["secretRef"]["name"]);
    site.server.get(&site.path("secrets", secret)).await["data"]["KEY"].clone()
}

async fn after_a_change_and_a_drop() -> Site {
    let site = deploy_revision(Site::new().await, Some("one"), "first").await;
    let site = deploy_revision(site, Some("two"), "second").await;
    deploy_revision(site, None, "third").await
}

#[tokio::test]
async fn each_revision_keeps_its_values_when_the_variable_changes_or_goes() {
    let site = after_a_change_and_a_drop().await;
    assert_contains(
        site.deploy(&[]).await.success().stdout,
        "keep      Secret shop-a-variables (a revision uses it)",
    );
    assert_eq!(value_of(&site, "first").await, "b25l");
    assert_eq!(value_of(&site, "second").await, "dHdv");
    assert_eq!(container_of(&site.service("shop-a").await).get("envFrom"), None);
}

#[tokio::test]
async fn a_secret_is_pruned_once_its_last_revision_has_gone() {
    let site = after_a_change_and_a_drop().await;
    site.server.delete(&site.path("revisions", "second")).await;
    site.deploy(&[]).await.success();
    assert_eq!(site.names("secrets").await, ["shop-a-variables"]);
}

#[tokio::test]
async fn every_secret_goes_with_its_function() {
    let site = after_a_change_and_a_drop().await;
    site.home.run(&["delete"]).await.success();
    assert_eq!(site.names("secrets").await, [""; 0]);
}

#[tokio::test]
async fn an_earlier_value_gets_its_earlier_secret_back() {
    let site = deploy_revision(after_a_change_and_a_drop().await, Some("one"), "fourth").await;
    assert_eq!(value_of(&site, "fourth").await, "b25l");
    assert_eq!(site.names("secrets").await.len(), 2);
}
