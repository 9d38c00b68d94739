//! The Settings tab in a browser: conflicts, deletion, and rights that the user lacks.

use funcboard_api::{Definition, Right};
use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    knative::{Deployed, crashing_pod},
    *,
};
use serde_json::json;

use super::open_tab;
use crate::fixture::Fixture;

#[tokio::test]
async fn another_users_edit_is_a_conflict_that_keeps_the_form() {
    let fixture = Fixture::new("shop").await;
    let browser = open_tab(&fixture, "settings").await;
    browser.fill("textbox", "Timeout in seconds", "45").await;

    let theirs = json!({"metadata": {"annotations": {"description": "Theirs", "meta.helm.sh/release-name": "shop"}}});
    fixture.server.patch(&fixture.function.path(), theirs).await;
    browser.sees("defined in the Helm release shop").await;
    browser.click("button", "Review changes").await;
    browser.sees("The function has changed since you began this edit").await;
    eventually(async || equals(browser.value("textbox", "Description").await.as_str(), "Theirs"))
        .await;
    assert_eq!(browser.value("textbox", "Timeout in seconds").await, "45");

    browser.click("button", "Review changes").await;
    browser
        .sees_in(
            "dialog",
            "Save the settings",
            ["Timeout in seconds: not set → 45", "next deploy will undo"],
        )
        .await;
    browser.click("button", "Confirm").await;
    browser.sees("Saved. The new revision is starting…").await;
    let service = fixture.service().await;
    assert_eq!(service["metadata"]["annotations"]["description"], "Theirs");
    assert_eq!(service["spec"]["template"]["spec"]["timeoutSeconds"], 45);
}

#[tokio::test]
async fn a_new_status_during_the_review_is_no_conflict() {
    let fixture = Fixture::new("shop").await;
    let browser = open_tab(&fixture, "settings").await;
    browser.fill("textbox", "Timeout in seconds", "45").await;
    browser.click("button", "Review changes").await;
    browser.sees_in("dialog", "Save the settings", "Timeout in seconds: not set → 45").await;

    fixture.function.set_status(json!({"observedGeneration": 0})).await;
    browser.click("button", "Confirm").await;
    browser.sees("Saved. The new revision is starting…").await;
    assert_eq!(fixture.service().await["spec"]["template"]["spec"]["timeoutSeconds"], 45);
}

#[tokio::test]
async fn a_function_is_deleted_only_once_its_name_is_typed() {
    let fixture = Fixture::new("shop").await;
    let browser = open_tab(&fixture, "settings").await;
    browser.find("textbox", "Timeout in seconds").await;
    browser.click("button", "Delete function").await;
    assert!(!browser.find("button", "Confirm").await.is_enabled().await.unwrap());
    browser.fill("textbox", "Type shop to confirm", "shop").await;
    browser.click("button", "Confirm").await;
    browser.sees("No functions yet").await;
    assert_eq!(fixture.all("services").await.len(), 0);
}

#[tokio::test]
async fn the_tabs_that_can_break_a_function_say_what_is_wrong_with_it() {
    let fixture = Fixture::new("shop").await;
    let browser = open_tab(&fixture, "settings").await;
    assert!(!browser.sees("Redeploy").await.contains("Conditions and events"));
    fixture.function.add_pod(1, "b", crashing_pod()).await;
    browser.sees_in("region", "Diagnosis", "exits with code").await;
    browser.look("settings-degraded").await;
}

#[tokio::test]
async fn a_definition_that_is_slow_to_load_makes_no_false_conflict() {
    let fixture = Fixture::new("shop").await;
    let browser = open_tab(&fixture, "settings").await;
    browser.find("textbox", "Timeout in seconds").await;
    browser
        .script(
            "const real = fetch; window.fetch = async (request) => { const reply = await real(request); if \
             (request.url.endsWith('/definition')) await new Promise((go) => setTimeout(go, 1500)); return reply }",
        )
        .await;
    let confirm = async |dialog: &str, part: &str| {
        browser.sees_in("dialog", dialog, part).await;
        browser.click("button", "Confirm").await;
        browser.sees("Saved. The new revision is starting…").await;
    };
    for (seconds, part) in [("45", "not set → 45"), ("46", "45 → 46")] {
        browser.fill("textbox", "Timeout in seconds", seconds).await;
        browser.click("button", "Review changes").await;
        confirm("Save the settings", part).await;
    }

    // The stream shows this long before the definition does.
    fixture
        .server
        .patch(
            &fixture.function.path(),
            json!({"metadata": {"annotations": {"description": "Ours"}}}),
        )
        .await;
    browser.sees("Ours").await;
    browser.click("button", "Redeploy").await;
    confirm("Redeploy", "Knative makes a new revision").await;

    // Once the review is on the screen, it is what the user has seen.
    browser.click("button", "Redeploy").await;
    browser.find("button", "Confirm").await;
    let theirs = fixture
        .server
        .patch(&fixture.function.path(), json!({"metadata": {"labels": {"a": "b"}}}))
        .await;
    browser.click("button", "Confirm").await;
    browser
        .sees_in("dialog", "Redeploy", "The function has changed since you began this edit")
        .await;
    assert_eq!(fixture.service().await, theirs);
}

/// A user who may view and update one function, with a gateway that has that user's credential.
struct Editor {
    server: &'static ApiServer,
    function: Deployed<'static>,
    gateway: Gateway,
    /// This is the path of the RoleBinding that allows updates.
    update_binding: String,
}

impl Editor {
    async fn new() -> Self {
        let server = ApiServer::with_triggers().await;
        let function = server.deploy(&server.namespace().await, "shop").await;
        let namespace = &function.namespace;
        let user = server.user();
        server.let_view(&user.name, namespace).await;
        let update_binding = server
            .grant(&user.name, namespace, "serving.knative.dev", &["services"], &["update"])
            .await;
        let kubeconfig = server.kubeconfig(json!({"token": user.token}), Some(namespace));
        let gateway = Home::with_kubeconfig(&kubeconfig).serve(&[]).await;
        Self { server, function, gateway, update_binding }
    }

    async fn denied_rights(&self) -> Vec<Right> {
        let route = self.function.route("/definition");
        let definition: Definition = self.gateway.get(&route).await.unwrap();
        definition.denied.into_keys().collect()
    }

    async fn open_settings(&self) -> Browser {
        Browser::open(&self.gateway, &format!("{}?tab=settings", self.function.page())).await
    }
}

#[tokio::test]
async fn the_definition_lists_each_right_that_the_user_lacks() {
    let editor = Editor::new().await;
    let all_but_edit: Vec<_> =
        Right::ALL.into_iter().filter(|right| *right != Right::Edit).collect();
    assert_eq!(editor.denied_rights().await, all_but_edit);
}

#[tokio::test]
async fn what_the_user_may_not_do_is_disabled_with_the_reason() {
    let editor = Editor::new().await;
    let browser = editor.open_settings().await;
    browser.sees("You may not delete services").await;
    assert!(!browser.find("button", "Delete function").await.is_enabled().await.unwrap());
}

#[tokio::test]
async fn a_right_that_is_lost_during_the_review_leaves_the_input_in_the_form() {
    let editor = Editor::new().await;
    let browser = editor.open_settings().await;
    browser.fill("textbox", "Maximum pods", "7").await;
    browser.click("button", "Review changes").await;
    browser.find("button", "Confirm").await;

    editor.server.delete(&editor.update_binding).await;
    eventually(async || equals(editor.denied_rights().await.contains(&Right::Edit), true)).await;
    browser.click("button", "Confirm").await;
    browser.sees("cannot update resource").await;
    browser.sees("You may not update services").await;
    assert_eq!(browser.value("textbox", "Maximum pods").await, "7");
    browser.look("settings-forbidden").await;
}
