//! Getting from page to page: labels, the quick switcher, and what is still there on coming back.

use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    knative::*,
    *,
};
use futures_util::future::join_all;
use serde_json::json;
use thirtyfour::Key;

use super::list::shows;

/// Deploys `hello` in this namespace and in one whose name begins the same, and opens the page of
/// the first.
async fn open_one_of_two_namesakes(namespace: &str) -> (Gateway, Browser) {
    let server = ApiServer::shared().await;
    let longer = format!("{namespace}2");
    server.create_namespace(namespace).await;
    server.create_namespace(&longer).await;
    let first = server.deploy(namespace, "hello").await;
    server.deploy(&longer, "hello").await;
    server.deploy(&longer, "ledger").await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig())
        .serve(&["-n", namespace, "-n", &longer])
        .await;
    let browser = Browser::open(&gateway, &first.page()).await;
    browser.find("region", "Pods").await;
    (gateway, browser)
}

async fn until_focused(browser: &Browser, selector: &str) {
    let script = format!("return document.activeElement.matches({})", json!(selector));
    eventually(async || equals(browser.script(&script).await, json!(true))).await;
}

#[tokio::test]
async fn a_label_filters_by_its_own_value_until_that_is_removed() {
    let (_gateway, browser) = open_one_of_two_namesakes("crash").await;
    browser.click("link", "Namespace crash").await;
    shows(&browser, &["hello"]).await;
    browser.look("filtered-list").await;
    browser.click("button", "Namespace crash").await;
    shows(&browser, &["hello", "hello", "ledger"]).await;
    until_focused(&browser, "input[type=search]").await;
}

#[tokio::test]
async fn the_switcher_tells_namesakes_apart_from_the_keyboard() {
    let (_gateway, browser) = open_one_of_two_namesakes("demo").await;
    browser.press(Key::Control + "k").await;
    browser.fill("searchbox", "Find a function", "hello").await;
    browser
        .sees_in("dialog", "Go to a function", ["hello in demo · test", "hello in demo2 · test"])
        .await;
    browser.press(Key::Down).await;
    until_focused(&browser, "dialog a").await;
    browser.press(Key::Up).await;
    until_focused(&browser, "dialog input").await;

    // The first result is the function that is open already.
    browser.press(Key::Enter).await;
    browser.sees_no("hello in demo2").await;

    browser.press(Key::Control + "k").await;
    browser.fill("searchbox", "Find a function", "hello").await;
    browser.press(Key::Down).await;
    browser.driver.action_chain().send_keys(" demo2").perform().await.unwrap();
    browser.sees_instead("hello in demo2", "hello in demo ·").await;
    browser.press(Key::Enter).await;
    browser.find("link", "Namespace demo2").await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn each_page_is_as_it_was_left_on_coming_back() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let names: Vec<_> = (0..40).map(|number| format!("f-{number:02}")).collect();
    let services = collection(&namespace, "services");
    join_all(
        names.iter().map(async |name| server.create(&services, &service(&namespace, name)).await),
    )
    .await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    home.write(
        "funcboard.toml",
        "[[environments]]\nname = 'first'\n[[environments]]\nname = 'second'\n",
    );
    let gateway = home.serve(&["-n", &namespace]).await;
    let browser = Browser::open(&gateway, "/").await;
    browser.find("button", "All 80").await;
    browser.click("button", "first").await;
    browser.script("scrollTo(0, 400)").await;
    browser.find("link", "f-25").await;
    let until_list_is_as_left = async || {
        let state = "return [scrollY, document.querySelector('.disclosure')?.ariaExpanded]";
        eventually(async || equals(browser.script(state).await, json!([400, "false"]))).await;
    };
    browser.driver.refresh().await.unwrap();
    until_list_is_as_left().await;

    // A function keeps its range across a change of tab.
    browser.click("link", "f-25").await;
    browser.click("button", "6 h").await;
    browser.click("link", "Logs").await;
    browser.click("link", "Overview").await;
    eventually(async || contains(browser.url().await, "/f-25?range=6h")).await;
    let range_button = browser.find("button", "6 h").await;
    assert_eq!(range_button.attr("aria-pressed").await.unwrap().unwrap(), "true");

    // The list keeps its scroll position and its collapsed group.
    browser.script("history.go(-3)").await;
    until_list_is_as_left().await;
    browser.assert_console_is_clean().await;
    server.delete(&services).await;
}
