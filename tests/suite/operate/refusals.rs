//! Edits that the cluster would accept, and that would then do harm.

use funcboard_tests::*;
use serde_json::{Value, json};

use super::{open_tab, with_three_revisions};
use crate::fixture::Fixture;

/// Also checks that the refused edit has written nothing.
async fn assert_is_refused_at(fixture: &Fixture, edit: Value, field_id: &str) {
    let before = fixture.service().await;
    let refusal = fixture.change(edit).await.unwrap_err();
    let field_ids: Vec<_> = refusal.fields.into_iter().map(|problem| problem.id).collect();
    assert_eq!(field_ids, [field_id]);
    assert_eq!(fixture.service().await, before);
}

#[tokio::test]
async fn a_wrong_unit_is_refused_at_its_field() {
    let fixture = Fixture::new("shop").await;
    for (field, value) in
        [("memory_limit", "256m"), ("memory_request", "256"), ("cpu_limit", "500Mi")]
    {
        let edit = json!({"settings": {"values": {field: value}}});
        assert_is_refused_at(&fixture, edit, field).await;
    }
}

#[tokio::test]
async fn an_overlong_tag_is_refused_at_its_field() {
    let fixture = Fixture::new("shop").await;
    let edit = json!({"traffic": [{"percent": 100, "tag": "t".repeat(59)}]});
    assert_is_refused_at(&fixture, edit, "traffic.0.tag").await;
}

#[tokio::test]
async fn traffic_to_a_missing_revision_is_refused_at_its_field() {
    let fixture = Fixture::new("shop").await;
    let yaml = fixture.definition().await.yaml;
    let to_missing = yaml
        .replace("\nspec:\n", "\nspec:\n  traffic: [{revisionName: shop-00007, percent: 100}]\n");
    for edit in [json!({"roll_back": "shop-00007"}), json!({"yaml": to_missing})] {
        assert_is_refused_at(&fixture, edit, "spec.traffic[0].revisionName").await;
    }
}

#[tokio::test]
async fn a_wrong_unit_in_the_yaml_is_warned_of() {
    let fixture = Fixture::new("shop").await;
    let yaml = fixture.definition().await.yaml;
    let too_little =
        yaml.replace("- image:", "- resources: {limits: {memory: 256m}}\n        image:");
    assert_contains(
        &fixture.change(json!({"yaml": too_little})).await.unwrap().warnings[0],
        "Did you mean 256Mi?",
    );
}

async fn deletion_warnings(fixture: &Fixture) -> String {
    let change =
        json!({"version": fixture.definition().await.version, "edit": "delete", "dry_run": true});
    let preview: Value =
        fixture.gateway.post(&fixture.function.route("/change"), change).await.unwrap();
    preview["warnings"].to_string()
}

#[tokio::test]
async fn deleting_a_dead_letter_is_warned_of() {
    let fixture = Fixture::new("dead").await;
    assert_eq!(deletion_warnings(&fixture).await, "[]");
    let sink = |name: &str| json!({"ref": {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "name": name}});
    let spec = json!({"broker": "b", "subscriber": sink("ship"), "delivery": {"deadLetterSink": sink("dead")}});
    let trigger = json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Trigger", "metadata": {"name": "paid"}, "spec": spec});
    fixture
        .server
        .create(&knative::collection(&fixture.function.namespace, "triggers"), &trigger)
        .await;
    assert_contains(
        deletion_warnings(&fixture).await,
        "It is the dead letter of the Trigger paid.",
    );
}

#[tokio::test]
async fn a_service_that_a_controller_owns_is_warned_of() {
    let fixture = Fixture::new("iris").await;
    let owner = json!({
        "apiVersion": "serving.kserve.io/v1beta1", "kind": "InferenceService", "name": "iris", "uid": "1",
        "controller": true,
    });
    fixture
        .server
        .patch(&fixture.function.path(), json!({"metadata": {"ownerReferences": [owner]}}))
        .await;
    assert_contains(deletion_warnings(&fixture).await, "the InferenceService iris");
    assert_contains(
        &fixture.change(json!("redeploy")).await.unwrap().warnings[0],
        "the InferenceService iris",
    );
}

#[tokio::test]
async fn a_rollback_that_a_tag_holds_up_goes_through_once_the_page_removes_the_tag() {
    let fixture = with_three_revisions().await;
    let failed =
        json!({"conditions": [{"type": "Ready", "status": "False", "reason": "ExitCode1"}]});
    fixture
        .server
        .patch(&format!("{}/status", fixture.function.revision_path(1)), json!({"status": failed}))
        .await;
    let browser = open_tab(&fixture, "revisions").await;
    browser.click("button", "Send all traffic to shop-00002").await;
    browser
        .sees_in("dialog", "Send all traffic", "No traffic will move until you remove that tag.")
        .await;
    browser.click("button", "Confirm").await;
    browser.sees("Saved. The traffic is moving…").await;
    fixture.function.set_status(json!({"observedGeneration": 3})).await;
    let why = ["the traffic has not moved", "The tag x is on revision 00001, which has failed."];
    browser.sees_in("status", "Last change", why).await;
    browser.look("rollback-held-up").await;

    browser.click("button", "Remove the tags").await;
    browser.click("button", "Confirm").await;
    browser.sees("Saved. The traffic is moving…").await;
    let traffic = fixture.service().await["spec"]["traffic"].clone();
    fixture.function.set_status(json!({"observedGeneration": 4, "traffic": traffic})).await;
    browser.sees_instead("Revision 00002 gets all the traffic.", "which has failed").await;
}
