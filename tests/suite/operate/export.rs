//! A pasted function, moved into a repository after a rollback.

use funcboard_api::{Definition, Export};
use funcboard_tests::{browser::Browser, gateway::Home, *};
use serde_json::{Value, json};

use crate::fixture::Fixture;

const CODE: &str = "module.exports = () => 1";

/// Creates a function as the page does, with awkward variables and three kinds of trigger.
async fn with_pasted_function(name: &str) -> Fixture {
    let mut fixture = Fixture::new("dead").await;
    let namespace = fixture.function.namespace.clone();
    fixture.function = fixture.server.function(&namespace, name);
    let variables =
        json!([{"name": "A", "value": "pa$$word"}, {"name": "B", "value": "${env:HOME}"}]);
    let new = json!({"variables": variables, "from": {"code": {"language": "node", "code": CODE}}});
    fixture.gateway.post::<()>(&fixture.function.route("/create"), new).await.unwrap();
    for trigger in [
        json!({"schedule": {"cron": "0 9 * * *", "timezone": "Asia/Tokyo", "data": "{\"a\": 1}"}}),
        json!({"subscription": {"broker": "b", "filters": {"type": "t"}, "retries": 2, "dead_letter": "dead"}}),
        json!({"domain": {"host": format!("{namespace}.example.com")}}),
    ] {
        fixture.change(json!({"add_trigger": trigger})).await.unwrap();
    }
    fixture
}

/// These stay the same only if no object is deleted and made again.
async fn object_uids(fixture: &Fixture) -> Vec<Value> {
    let mut uids = Vec::new();
    for plural in ["services", "pingsources", "triggers", "domainmappings"] {
        for object in fixture.all(plural).await {
            uids.push(object["metadata"]["uid"].clone());
        }
    }
    uids
}

#[tokio::test]
async fn the_exported_files_take_over_everything_that_the_page_made() {
    for name in ["hello", "say-hello"] {
        let fixture = with_pasted_function(name).await;
        let namespace = &fixture.function.namespace;
        let uids_before = object_uids(&fixture).await;
        let variables_before = fixture.definition().await.settings.variables;

        let export: Export = fixture.gateway.get(&fixture.function.route("/export")).await.unwrap();
        let home = Home::with_kubeconfig(&fixture.server.admin_kubeconfig());
        home.write("serverless.yml", &export.manifest);
        home.write(&export.path, &export.code);
        home.run(&["deploy", "--adopt", "-n", namespace, "--no-wait"]).await.success();

        let Definition { pasted, files, settings, .. } = fixture.definition().await;
        assert_eq!(pasted, None);
        assert_eq!(files[0].text, CODE);
        // A deploy names the entry point in a variable of its own.
        let mut variables = settings.variables.unwrap();
        variables.retain(|variable| variable.name != "HANDLER");
        assert_eq!(Some(variables), variables_before, "{}", export.manifest);
        assert_eq!(object_uids(&fixture).await, uids_before, "{}", export.manifest);
        let schedules = fixture.all("pingsources").await;
        assert!(schedules[0]["metadata"]["labels"]["funcboard.dev/owner"].is_string());
    }
}

#[tokio::test]
async fn after_a_rollback_the_code_tab_offers_the_code_that_serves() {
    let home = Home::empty();
    home.write("serverless.yml", "service: s");
    let gateway = home.serve(&["--local", "."]).await;
    let route =
        |action: &str| format!("/environments/local/namespaces/default/functions/hello/{action}");
    let code = |word: &str| format!("module.exports = () => `${{'{word}'}}`");
    let creation = json!({"from": {"code": {"language": "node", "code": code("sound")}}});
    gateway.post::<Value>(&route("create"), creation).await.unwrap();
    gateway.until_all_are_ready().await;

    let browser = Browser::open(&gateway, "/functions/local/default/hello?tab=code").await;
    browser.fill("textbox", "Code", &code("abandoned")).await;
    browser.click("button", "Review changes").await;
    browser.sees_in("dialog", "Save the code", code("abandoned").as_str()).await;
    browser.click("button", "Confirm").await;
    browser.sees(["Saved as revision 00002.", "made from revision 00002"]).await;

    browser.click("link", "Revisions").await;
    browser.sees_in("region", "History", "Made on this page").await;
    browser.click("button", "Roll back to hello-00001").await;
    browser.click("button", "Confirm").await;
    browser.sees("Revision 00001 gets all the traffic.").await;

    browser.driver.refresh().await.unwrap();
    browser.click("link", "Code").await;
    browser
        .sees(["This is the code of revision 00001, which serves.", "made from revision 00001"])
        .await;
    assert_eq!(browser.value("textbox", "Code").await, code("sound"));
    browser.look("code-after-rollback").await;
    browser.click("button", "functions/hello/index.js").await;
    assert_eq!(browser.downloaded("index.js").await, code("sound").as_bytes());

    browser.click("button", "Show the other revision").await;
    eventually(async || equals(browser.value("textbox", "Code").await, code("abandoned"))).await;
    browser.assert_console_is_clean().await;
}
