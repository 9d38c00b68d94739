//! One user edits on the page while another changes the same function.

use funcboard_knative::fields::container_of;
use funcboard_tests::{browser::Browser, *};
use serde_json::{Value, json};
use thirtyfour::Key;

use super::{open_tab, with_three_revisions};
use crate::fixture::Fixture;

async fn review_after_conflict(browser: &Browser, dialog: &str, part: &str) -> String {
    browser.click("button", "Review changes").await;
    browser.sees("The function has changed since you began this edit").await;
    browser.click("button", "Review changes").await;
    browser.sees_in("dialog", dialog, part).await
}

#[tokio::test]
async fn an_edit_of_the_yaml_is_merged_with_the_other_users_changes() {
    let fixture = with_three_revisions().await;
    let browser = open_tab(&fixture, "yaml").await;
    let typed = fixture
        .definition()
        .await
        .yaml
        .replace("shop:1", "shop:9")
        .replace("All about shop", "Mine");
    browser.find("textbox", "YAML").await.send_keys(Key::Control + "a").await.unwrap();
    browser.devtools("Input.insertText", json!({"text": typed})).await.unwrap();

    let theirs =
        json!({"values": {"description": "Theirs"}, "variables": [{"name": "B", "value": "2"}]});
    fixture.change(json!({"settings": theirs})).await.unwrap();
    fixture.change(json!({"roll_back": "shop-00002"})).await.unwrap();
    let traffic = fixture.service().await["spec"]["traffic"].clone();
    let review =
        review_after_conflict(&browser, "Save the YAML", "They wrote “description: Theirs”.").await;
    assert!(!review.contains("Variable B"), "{review}");
    assert!(!review.contains("Traffic:"), "{review}");
    browser.look("review-collision").await;
    browser.click("button", "Confirm").await;
    browser.sees_instead("Saved.", "They wrote").await;

    let service = fixture.service().await;
    let container =
        json!({"image": "registry.invalid/shop:9", "env": [{"name": "B", "value": "2"}]});
    assert_eq!(container_of(&service), &container);
    assert_eq!(service["spec"]["traffic"], traffic);
    assert_eq!(service["metadata"]["annotations"]["description"], "Mine");
}

#[tokio::test]
async fn a_renamed_tag_keeps_the_others_rollback() {
    let fixture = with_three_revisions().await;
    let browser = open_tab(&fixture, "revisions").await;
    browser.fill("textbox", "Tag 2", "z").await;
    fixture.change(json!({"roll_back": "shop-00002"})).await.unwrap();
    review_after_conflict(
        &browser,
        "Save the traffic",
        "→ 00002 100%, 00001 0% (tag x), 00001 0% (tag z)",
    )
    .await;
}

#[tokio::test]
async fn an_untouched_form_follows_a_change_that_makes_no_generation() {
    let fixture = Fixture::new("shop").await;
    let browser = open_tab(&fixture, "yaml").await;
    browser.find("textbox", "YAML").await;
    fixture
        .server
        .patch(&fixture.function.path(), json!({"metadata": {"annotations": {"note": "theirs"}}}))
        .await;
    let detail = eventually(async || {
        let detail: Value = fixture.gateway.get(&fixture.function.route("")).await.unwrap();
        equals(&detail["definition_version"], &json!(fixture.definition().await.version))?;
        Ok(detail)
    })
    .await;
    assert_eq!(detail["function"]["generation"], 1);
    eventually(async || contains(browser.value("textbox", "YAML").await, "note: theirs")).await;
}

#[tokio::test]
async fn cancel_is_not_offered_once_the_change_has_been_sent() {
    let fixture = Fixture::new("shop").await;
    let browser = open_tab(&fixture, "settings").await;
    browser.click("button", "Redeploy").await;
    browser.find("button", "Cancel").await;
    let hold = "const real = fetch; const held = new Promise((go) => window.release = go); \
        window.fetch = async (request) => { await held; return real(request) }";
    browser.script(hold).await;
    browser.click("button", "Confirm").await;
    browser.press(Key::Escape + Key::Escape).await;
    assert!(!browser.sees_in("dialog", "Redeploy", "Applying…").await.contains("Cancel"));
    browser.script("window.release()").await;
    browser.sees_instead("Saved.", "Applying…").await;
}
