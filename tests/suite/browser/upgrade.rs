//! An open page whose gateway is replaced, cannot be understood, or turns it away.

use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    *,
};
use serde_json::json;

/// There is only one binary, so it is the page that is made to be of another build.
const MAKE_THE_PAGE_OLD: &str =
    "document.querySelector('meta[name=funcboard-build]').content = 'old'";
const OUTDATED: &str = "runs another version of Funcboard";

/// Serves one function, and returns the gateway with the address of that function's page.
async fn serve(flags: &[&str]) -> (Gateway, String) {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    (home.serve(&[&["-n", &function.namespace], flags].concat()).await, function.page())
}

/// Opens a page that counts its loads and keeps its socket at hand. `script` runs at each load.
async fn open(gateway: &Gateway, page: &str, script: &str) -> Browser {
    let browser = Browser::start().await;
    let source = format!(
        "sessionStorage.loads = Number(sessionStorage.loads ?? 0) + 1;
        window.WebSocket = class extends WebSocket {{
            constructor(url) {{ super(url); window.socket = this; {script} }}
        }};"
    );
    browser
        .devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}))
        .await
        .unwrap();
    browser.go(&format!("{}{page}#token={}", gateway.address, gateway.token)).await;
    browser
}

async fn load_count(browser: &Browser) -> String {
    browser.script("return sessionStorage.loads").await.as_str().unwrap().to_owned()
}

/// The socket closes, as it does when a gateway stops, and the page then meets one of another
/// build.
async fn upgrade_the_gateway(browser: &Browser) {
    browser.script(&format!("{MAKE_THE_PAGE_OLD}; window.socket.close()")).await;
}

#[tokio::test]
async fn a_page_of_another_build_reloads_with_its_draft() {
    let (gateway, _) = serve(&[]).await;
    let browser = open(&gateway, "/new", "").await;
    browser.fill("textbox", "Description", "Half a thought").await;
    upgrade_the_gateway(&browser).await;
    eventually(async || equals(load_count(&browser).await.as_str(), "2")).await;
    assert_eq!(browser.value("textbox", "Description").await, "Half a thought");
    assert!(!browser.text().await.contains(OUTDATED));
}

#[tokio::test]
async fn a_page_that_is_still_old_after_one_reload_says_so_instead_of_reloading_again() {
    let (gateway, _) = serve(&[]).await;
    let browser = open(&gateway, "/", MAKE_THE_PAGE_OLD).await;
    browser.sees([OUTDATED, "hello", "Live"]).await;
    assert_eq!(load_count(&browser).await, "2");
    browser.look("outdated").await;
}

#[tokio::test]
async fn a_typed_secret_is_not_lost_to_a_reload() {
    let (gateway, page) = serve(&[]).await;
    let browser = open(&gateway, &page, "").await;
    browser.click("link", "Settings").await;
    browser.fill("textbox", "Secret value", "not kept anywhere").await;
    upgrade_the_gateway(&browser).await;
    browser.sees(OUTDATED).await;
    assert_eq!(browser.value("textbox", "Secret value").await, "not kept anywhere");

    browser.click("button", "reload the page").await;
    eventually(async || equals(load_count(&browser).await.as_str(), "2")).await;
}

#[tokio::test]
async fn a_page_that_cannot_read_a_message_is_no_longer_live() {
    let (gateway, _) = serve(&[]).await;
    let browser = open(&gateway, "/", "").await;
    browser.sees(["hello", "Live"]).await;
    let message = json!({"update": {"id": 1, "update": {"rows": {"upserts": "of a later form"}}}});
    browser
        .script(&format!(
            "window.socket.dispatchEvent(new MessageEvent('message', {{data: '{message}'}}))"
        ))
        .await;
    let text = browser.sees(["Stale since", "a message that this page cannot read"]).await;
    assert!(!text.contains("Live"), "{text}");
}

#[tokio::test]
async fn a_tab_beyond_the_limit_gives_that_reason_until_there_is_room() {
    let (gateway, _) = serve(&["--max-streams", "1"]).await;
    let first_tab = gateway.connect().await.greet(&gateway.token).await.unwrap();
    let browser = Browser::open(&gateway, "/").await;
    let text = browser.sees(["This page is paused", "--max-streams"]).await;
    assert!(!text.contains("token"), "{text}");
    browser.look("paused").await;

    drop(first_tab);
    browser.sees(["hello", "Live"]).await;
}
