//! A bad deploy is found on the page and rolled back.

use funcboard_tests::{
    browser::Browser,
    equals, eventually,
    gateway::{Gateway, Home},
};
use serde_json::json;

use super::{confirm, send_and_expect};

/// Serves the project that `funcboard init` makes, and opens its function once that is ready.
async fn open_starter() -> (Gateway, Browser) {
    let home = Home::empty();
    home.run(&["init", "shop"]).await.success();
    let gateway = home.serve(&["--local", "shop"]).await;
    let browser = Browser::open(&gateway, "/functions/local/default/shop-hello").await;
    browser.sees("Serving with 1 pod").await;
    (gateway, browser)
}

async fn find_the_error(browser: &Browser) {
    browser.sees_in("region", "Pods", "shop-hello-00002\n100%").await;
    send_and_expect(browser, "500 Internal Server Error").await;
    browser.sees_in("figure", "Invocations per second", "5xx").await;
    browser.click("checkbox", "By revision").await;
    browser.sees_in("figure", "Invocations per second", "00002").await;
    browser.sees_in("figure", "Memory, MiB", "00002").await;
    browser.look("by-revision").await;
    browser.click("link", "Logs of this request").await;
    browser.sees_in("log", "Log lines", "the tax table is missing").await;
}

async fn compare_the_revisions(browser: &Browser) {
    browser.click("link", "Revisions").await;
    browser.sees_in("group", "What differs", ["The code differs.", "the tax table"]).await;
    browser.sees_in("group", "Traffic and latency", ["100% (1 of 1)", "0% (0 of 1)"]).await;
    browser.click("button", "Add tags").await;
    confirm(browser, "Add tags", "00001 0% (tag rev-1)", "Revision 00002 gets all the traffic.")
        .await;
    browser.click("button", "Send to both").await;
    browser
        .sees_in(
            "group",
            "Difference between the replies",
            ["- 200 OK", "+ 500 Internal Server Error"],
        )
        .await;
    browser.look("revisions").await;
}

async fn roll_back(browser: &Browser) {
    browser.click("button", "Roll back to shop-hello-00001").await;
    confirm(browser, "Roll back", "This pins traffic", "Revision 00001 gets all the traffic.")
        .await;
    let focus = "return document.activeElement.closest('[aria-label=History]') !== null";
    eventually(async || equals(browser.script(focus).await, json!(true))).await;
    browser.click("link", "Overview").await;
    browser.sees("Traffic is pinned").await;
    send_and_expect(browser, "200 OK").await;
}

async fn follow_the_fixed_revision(browser: &Browser) {
    browser.find("link", "Revisions 3").await;
    browser.click("button", "Follow latest").await;
    confirm(browser, "Follow latest", "→ latest 100%", "Revision 00003 gets all the traffic.")
        .await;
    send_and_expect(browser, "fixed").await;
}

#[tokio::test]
async fn a_revision_that_answers_500_can_be_rolled_back_until_it_is_fixed() {
    let (gateway, browser) = open_starter().await;
    send_and_expect(&browser, "200 OK").await;
    gateway.home.write(
        "shop/functions/hello/index.js",
        "module.exports = () => { throw Error('the tax table is missing') };",
    );
    find_the_error(&browser).await;
    compare_the_revisions(&browser).await;
    roll_back(&browser).await;

    gateway.home.write("shop/functions/hello/index.js", "module.exports = () => 'fixed';");
    follow_the_fixed_revision(&browser).await;
    browser.click("link", "YAML").await;
    browser.find("textbox", "YAML").await;
    browser.look("yaml").await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_maximum_below_the_minimum_is_refused_at_its_field() {
    let (_gateway, browser) = open_starter().await;
    browser.click("link", "Settings").await;
    browser.fill("textbox", "Minimum pods", "5").await;
    browser.fill("textbox", "Maximum pods", "2").await;
    browser.click("button", "Review changes").await;
    browser.sees("Maximum pods\nmax-scale=2 is less than min-scale=5").await;
    browser.look("settings").await;
}
