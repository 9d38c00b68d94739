//! Functions by environment, and the links between namesakes.

use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    *,
};
use serde_json::json;

async fn until_rows_are(browser: &Browser, expected: &[[&str; 2]]) {
    let script = "return [...document.querySelectorAll('tbody tr')].map((row) => [row.cells[0].innerText, row.cells[3].innerText])";
    eventually(async || equals(browser.script(script).await, json!(expected))).await;
}

/// The rows of the page, each as the function's name and how its environments differ.
const BEHIND: [&str; 2] = ["behind", "Different commits"];
const FRESH: [&str; 2] = ["fresh", "Not in production"];
const SAME: [&str; 2] = ["same", "Same commit"];

/// Serves the environments `production` and `staging`. It also returns production's namespace.
async fn serve_two_environments() -> (Gateway, String) {
    let server = ApiServer::shared().await;
    let (production, staging) = (server.namespace().await, server.namespace().await);
    for (namespace, name, commit) in [
        (&production, "behind", "aaaaaaa1"),
        (&staging, "behind", "bbbbbbb2"),
        (&staging, "fresh", "bbbbbbb2"),
        (&production, "same", "aaaaaaa1"),
        (&staging, "same", "aaaaaaa1"),
    ] {
        let function = server.deploy(namespace, name).await;
        let annotations = json!({"funcboard.dev/commit": commit});
        server
            .patch(&function.revision_path(1), json!({"metadata": {"annotations": annotations}}))
            .await;
    }
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let environment = |name, namespace| {
        format!("[[environments]]\nname = '{name}'\nnamespaces = ['{namespace}']\n")
    };
    home.write(
        "funcboard.toml",
        [environment("production", &production), environment("staging", &staging)].concat(),
    );
    (home.serve(&[]).await, production)
}

/// Goes from the list to the page of environments, and waits for all of its rows.
async fn open_environments(gateway: &Gateway) -> Browser {
    let browser = Browser::open(gateway, "/").await;
    browser.click("link", "Environments").await;
    until_rows_are(&browser, &[BEHIND, FRESH, SAME]).await;
    browser
}

#[tokio::test]
async fn each_row_says_how_staging_differs_from_production() {
    let (gateway, _) = serve_two_environments().await;
    let browser = open_environments(&gateway).await;
    browser.look("environments").await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn the_filter_for_differences_hides_functions_that_are_or_become_the_same() {
    let (gateway, production) = serve_two_environments().await;
    let browser = open_environments(&gateway).await;
    browser.click("checkbox", "Only differences").await;
    browser.driver.refresh().await.unwrap();
    until_rows_are(&browser, &[BEHIND, FRESH]).await;
    ApiServer::shared().await.deploy(&production, "fresh").await;
    until_rows_are(&browser, &[BEHIND]).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn namesakes_link_to_each_other() {
    let (gateway, production) = serve_two_environments().await;
    let browser = open_environments(&gateway).await;
    browser.click("link", "Ready bbbbbbb…").await;
    browser.click("link", "Also in production @ aaaaaaa…").await;
    browser.find("link", "Also in staging @ bbbbbbb…").await;
    assert!(browser.url().await.ends_with(&format!("/functions/production/{production}/behind")));
    browser.assert_console_is_clean().await;
}
