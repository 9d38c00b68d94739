//! Traffic, and revisions side by side.

use funcboard_api::{Differences, Error, ErrorKind};
use funcboard_knative::fields::without_bookkeeping;
use funcboard_kubernetes::json::name_of;
use funcboard_tests::*;
use serde_json::{Value, json};

use super::{open_tab, with_three_revisions};
use crate::fixture::Fixture;

fn target(revision: &str, percent: u32) -> Value {
    json!({"latestRevision": false, "revisionName": revision, "percent": percent})
}

fn tagged_first_revision(percent: u32, tag: &str) -> Value {
    json!({"latestRevision": false, "revisionName": "shop-00001", "percent": percent, "tag": tag})
}

#[tokio::test]
async fn a_traffic_edit_is_shown_as_done_only_once_the_traffic_has_moved() {
    let fixture = with_three_revisions().await;
    let mut expected = without_bookkeeping(&fixture.service().await);
    let browser = open_tab(&fixture, "revisions").await;
    browser.sees_in("group", "Actual", "100%").await;
    browser.find("spinbutton", "Share 2").await;
    browser.click("button", "Add a target").await;
    browser.fill("spinbutton", "Share 3", "50").await;
    browser.click("button", "Review changes").await;
    let review = browser
        .sees_in("dialog", "Save the traffic", "→ 00001 30% (tag x), 00001 20% (tag y), 00003 50%")
        .await;
    assert!(!review.contains("new revision"), "{review}");
    browser.look("review").await;

    browser.click("button", "Confirm").await;
    browser.sees("Saved. The traffic is moving…").await;
    fixture.function.set_status(json!({"observedGeneration": 3})).await;
    browser.sees("Saved, but the traffic has not moved.").await;
    fixture
        .function
        .set_status(json!({"traffic": fixture.service().await["spec"]["traffic"]}))
        .await;
    browser.sees("The traffic goes 50% to 00003, 50% to 00001.").await;

    // The edit has kept the tags, and has left the template alone.
    expected["spec"]["traffic"] = json!([
        tagged_first_revision(30, "x"),
        tagged_first_revision(20, "y"),
        target("shop-00003", 50),
    ]);
    assert_eq!(without_bookkeeping(&fixture.service().await), expected);

    browser.click("button", "Move traffic off shop-00001").await;
    eventually(async || {
        equals(browser.value("combobox", "Revision 1").await.as_str(), "shop-00003")?;
        equals(browser.value("spinbutton", "Share 1").await.as_str(), "100")
    })
    .await;
    browser.assert_console_is_clean().await;
}

async fn roll_back_to_second_revision(fixture: &Fixture) -> Differences {
    fixture.change(json!({"roll_back": "shop-00002"})).await.unwrap()
}

#[tokio::test]
async fn a_rollback_warns_that_it_pins_the_traffic() {
    let fixture = with_three_revisions().await;
    let done = roll_back_to_second_revision(&fixture).await;
    assert_contains(&done.warnings[0], "This pins traffic");
}

#[tokio::test]
async fn a_rollback_changes_only_the_shares() {
    let fixture = with_three_revisions().await;
    let mut expected = without_bookkeeping(&fixture.service().await);
    roll_back_to_second_revision(&fixture).await;

    expected["spec"]["traffic"] = json!([
        target("shop-00002", 100),
        tagged_first_revision(0, "x"),
        tagged_first_revision(0, "y"),
    ]);
    assert_eq!(without_bookkeeping(&fixture.service().await), expected);
}

#[tokio::test]
async fn a_redeploy_after_a_rollback_warns_that_the_new_revision_gets_no_traffic() {
    let fixture = with_three_revisions().await;
    roll_back_to_second_revision(&fixture).await;
    let done = fixture.change(json!("redeploy")).await.unwrap();
    assert_contains(&done.warnings[0], "the new revision gets none");
}

#[tokio::test]
async fn following_the_latest_revision_again_keeps_the_tags() {
    let fixture = with_three_revisions().await;
    roll_back_to_second_revision(&fixture).await;
    fixture.change(json!("redeploy")).await.unwrap();
    fixture.change(json!("follow_latest")).await.unwrap();

    let expected = json!([
        {"latestRevision": true, "percent": 100},
        tagged_first_revision(0, "x"),
        tagged_first_revision(0, "y"),
    ]);
    assert_eq!(fixture.service().await["spec"]["traffic"], expected);
}

#[tokio::test]
async fn only_an_unused_revision_of_this_function_is_deleted() {
    let fixture = with_three_revisions().await;
    fixture.server.deploy(&fixture.function.namespace, "other").await;
    for (name, why) in [
        ("shop-00001", "has traffic or a tag"),
        ("shop-00003", "is the latest revision"),
        ("other-00001", "has no revision"),
    ] {
        assert_contains(
            fixture.change(json!({"delete_revision": name})).await.unwrap_err().message,
            why,
        );
    }

    fixture.change(json!({"delete_revision": "shop-00002"})).await.unwrap();
    let revisions = fixture.all("revisions").await;
    let names: Vec<_> = revisions.iter().map(name_of).collect();
    assert_eq!(names, ["other-00001", "shop-00001", "shop-00003"]);
}

async fn compare(fixture: &Fixture, from: &str, to: &str) -> Result<Differences, Error> {
    fixture.gateway.get(&fixture.function.route(&format!("/differences?from={from}&to={to}"))).await
}

#[tokio::test]
async fn a_comparison_names_what_differs_between_two_revisions() {
    let fixture = with_three_revisions().await;
    let differences = compare(&fixture, "shop-00001", "shop-00002").await.unwrap();
    assert_eq!(differences.summary, ["Image: registry.invalid/shop:1 → registry.invalid/shop:2"]);
}

#[tokio::test]
async fn a_revision_of_another_function_cannot_be_compared() {
    let fixture = with_three_revisions().await;
    fixture.server.deploy(&fixture.function.namespace, "other").await;
    let refusal = compare(&fixture, "shop-00001", "other-00001").await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::NotFound);
}

#[tokio::test]
async fn shares_stay_as_they_are_typed() {
    let fixture = with_three_revisions().await;
    let browser = open_tab(&fixture, "revisions").await;
    browser.find("spinbutton", "Share 2").await;
    browser.click("button", "Add a target").await;
    let shares = [("Share 1", "70"), ("Share 2", "20"), ("Share 3", "10")];
    for (field, share) in shares {
        browser.fill("spinbutton", field, share).await;
    }
    for (field, share) in shares {
        assert_eq!(browser.value("spinbutton", field).await, share);
    }

    browser.click("button", "Review changes").await;
    browser
        .sees_in("dialog", "Save the traffic", "→ 00001 70% (tag x), 00001 20% (tag y), 00003 10%")
        .await;
    browser.click("button", "Cancel").await;
}

#[tokio::test]
async fn a_revision_is_compared_with_the_nearest_earlier_one_that_exists() {
    let fixture = with_three_revisions().await;
    let browser = open_tab(&fixture, "revisions").await;
    browser.find("spinbutton", "Share 2").await;
    browser.click("button", "Compare shop-00003").await;
    browser.sees_in("group", "What differs", "shop:2 → registry.invalid/shop:3").await;

    browser.click("button", "Delete shop-00002").await;
    browser.click("button", "Confirm").await;
    browser.sees("Revision deleted.").await;
    browser.sees_in("group", "What differs", "shop:1 → registry.invalid/shop:3").await;
}

#[tokio::test]
async fn a_comparison_outlives_a_revision_that_was_chosen_for_it() {
    let fixture = with_three_revisions().await;
    let browser = open_tab(&fixture, "revisions").await;
    browser.find("spinbutton", "Share 2").await;
    browser.click("button", "Compare shop-00003").await;
    browser.sees_in("group", "What differs", "shop:2 → registry.invalid/shop:3").await;
    browser.click("button", "Compare shop-00002").await;

    browser.click("button", "Delete shop-00002").await;
    browser.click("button", "Confirm").await;
    browser.sees_in("group", "What differs", "shop:1 → registry.invalid/shop:3").await;
}
