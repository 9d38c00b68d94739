//! Secret values, as the page sets them.

use base64::{Engine, prelude::BASE64_STANDARD};
use funcboard_api::{Differences, ErrorKind};
use funcboard_knative::fields::{container_of, without_bookkeeping};
use funcboard_tests::*;
use serde_json::{Value, json};
use thirtyfour::Key;

use super::open_tab;
use crate::fixture::Fixture;

fn secret(key: &str, value: &str) -> Value {
    json!({"secret": {"name": "keys", "key": key, "value": value}})
}

/// Sets two keys, one of them twice, and returns the gateway's replies.
async fn set_values(fixture: &Fixture) -> Vec<Differences> {
    let mut replies = Vec::new();
    for (key, value) in [("OTHER", "a"), ("KEY", "MARKER-1"), ("KEY", "MARKER\n2")] {
        replies.push(fixture.change(secret(key, value)).await.unwrap());
    }
    replies
}

#[tokio::test]
async fn the_secret_holds_the_last_value_of_each_key() {
    let fixture = Fixture::new("shop").await;
    set_values(&fixture).await;
    assert_eq!(
        fixture.all("secrets").await[0]["data"],
        json!({"OTHER": "YQ==", "KEY": "TUFSS0VSCjI="})
    );
}

#[tokio::test]
async fn new_pods_read_each_key_of_the_secret_as_a_variable() {
    let fixture = Fixture::new("shop").await;
    let mut expected = without_bookkeeping(&fixture.service().await);
    set_values(&fixture).await;

    let mut after = without_bookkeeping(&fixture.service().await);
    let template_metadata = after["spec"]["template"].as_object_mut().unwrap().remove("metadata");
    assert!(template_metadata.is_some(), "new pods must read the new value");
    expected["spec"]["template"]["spec"]["containers"][0]["env"] = json!([
        {"name": "OTHER", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "OTHER"}}},
        {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "KEY"}}},
    ]);
    assert_eq!(after, expected);
}

#[tokio::test]
async fn a_secret_value_never_leaves_the_gateway_again() {
    let fixture = Fixture::new("shop").await;
    let replies = set_values(&fixture).await;
    let said = format!("{replies:?}{:?}{}", fixture.definition().await, fixture.gateway.log());
    assert!(!said.contains("MARKER"), "{said}");
    assert!(!said.contains(&BASE64_STANDARD.encode("MARKER")), "{said}");
}

#[tokio::test]
async fn of_users_who_confirm_at_once_only_the_one_who_is_told_so_has_stored_a_value() {
    let fixture = Fixture::new("shop").await;
    let route = fixture.function.route("/change");
    for round in 0..5 {
        let version = fixture.definition().await.version;
        let confirm = async |user: u32| {
            let value = format!("{round} of {user}");
            let change = json!({"version": version, "edit": secret("KEY", &value)});
            (fixture.gateway.post::<Differences>(&route, change).await, value)
        };
        let mut stored = Vec::new();
        for (outcome, value) in futures_util::future::join_all((0..4).map(confirm)).await {
            match outcome {
                Ok(_) => stored.push(json!(BASE64_STANDARD.encode(value))),
                Err(error) => assert_eq!(error.kind, ErrorKind::Conflict, "{error}"),
            }
        }
        assert_eq!(stored, [fixture.all("secrets").await[0]["data"]["KEY"].clone()]);
    }
    assert_eq!(
        fixture.service().await["metadata"]["annotations"],
        json!({"description": "All about shop"})
    );
}

#[tokio::test]
async fn a_bad_value_is_refused_at_its_field_before_anything_is_written() {
    let fixture = Fixture::new("shop").await;
    let before = fixture.service().await;
    for (edit, field, message) in [
        (secret("KEY", ""), "secret.value", "is empty"),
        (secret("PORT", "1"), "secret.key", "PORT is a reserved"),
    ] {
        let change = json!({"version": fixture.definition().await.version, "edit": edit});
        let refusal = fixture
            .gateway
            .post::<Value>(&fixture.function.route("/change"), change)
            .await
            .unwrap_err();
        assert_eq!(Vec::from_iter(refusal.fields.iter().map(|each| each.id.as_str())), [field]);
        assert_contains(refusal.message, message);
    }
    assert_eq!(fixture.service().await, before);
    assert_eq!(fixture.all("secrets").await.len(), 0);
}

#[tokio::test]
async fn a_value_that_ends_with_a_line_break_is_warned_of() {
    let fixture = Fixture::new("shop").await;
    let done = fixture.change(secret("KEY", "pasted\n")).await.unwrap();
    assert_contains(&done.warnings[0], "ends with a line break");
}

#[tokio::test]
async fn a_variable_with_its_switch_on_is_kept_only_in_a_secret() {
    let fixture = Fixture::new("shop").await;
    let browser = open_tab(&fixture, "settings").await;
    for (number, name, value) in [(1, "PORT", "1"), (2, "PLAIN", "pa$$word")] {
        browser.click("button", "Add a variable").await;
        browser.fill("textbox", &format!("Variable {number} name"), name).await;
        browser.fill("textbox", &format!("Variable {number} value"), value).await;
    }
    browser.click("button", "Review changes").await;
    browser.sees_in("group", "Variables", "PORT is a reserved").await;
    browser.click("button", "Remove variable 1").await;
    browser.sees_no("PORT is a reserved").await;

    browser.click("button", "Add a variable").await;
    browser.fill("textbox", "Variable 2 name", "API_KEY").await;
    browser.click("switch", "Secret: variable 2").await;
    browser.fill("textbox", "Variable 2 secret value", "MARKER").await;
    browser.look("settings-secret").await;

    // The stored draft has the variable, but not its value.
    let draft = eventually(async || {
        let stored = browser.script("return JSON.stringify([sessionStorage, localStorage])").await;
        contains(stored.to_string(), "secret_key")
    })
    .await;
    assert!(!draft.contains("MARKER"), "{draft}");

    browser.press(Key::Enter).await;
    let summary = ["The Secret shop is created, with the key API_KEY", "PLAIN added: \"pa$$word\""];
    let review = browser.sees_in("dialog", "Save the settings", summary).await;
    assert!(!review.contains("MARKER"), "{review}");
    browser.click("button", "Confirm").await;
    browser.sees("Saved.").await;
    eventually(async || {
        equals(browser.value("textbox", "Variable 2 secret value").await.as_str(), "")
    })
    .await;
    browser.sees_no("Discard changes").await;

    assert_eq!(
        fixture.all("secrets").await[0]["data"],
        json!({"API_KEY": BASE64_STANDARD.encode("MARKER")})
    );
    let variables = json!([
        {"name": "PLAIN", "value": "pa$$$$word"},
        {"name": "API_KEY", "valueFrom": {"secretKeyRef": {"name": "shop", "key": "API_KEY"}}},
    ]);
    assert_eq!(container_of(&fixture.service().await)["env"], variables);

    browser.click("button", "Remove variable 2").await;
    let focus = "return document.activeElement.closest('.variables') !== null";
    eventually(async || equals(browser.script(focus).await, json!(true))).await;
    browser.click("button", "Delete function").await;
    browser.sees_in("dialog", "Delete function", "The Secret shop is not deleted").await;
}
