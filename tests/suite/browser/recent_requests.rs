//! The test panel's earlier calls: repeating one, and finding it again after leaving its tab.

use funcboard_tests::{browser::Browser, *};
use serde_json::json;
use thirtyfour::Key;

use super::test_panel::send_to;
use crate::fixture::Fixture;

async fn send(browser: &Browser, method: &str, path: &str, expected: &str) {
    browser.choose("Method", method).await;
    send_to(browser, path, expected).await;
}

/// Waits until the function has had this many requests and the page has the last reply, and returns
/// the requests.
async fn until_answered(fixture: &Fixture, browser: &Browser, count: usize) -> Vec<String> {
    eventually(async || equals(fixture.ingress.received().len(), count)).await;
    browser.sees_no("Waiting for the reply").await;
    fixture
        .ingress
        .received()
        .iter()
        .map(|request| format!("{} {}", request.method, request.path))
        .collect()
}

#[tokio::test]
async fn pressing_repeat_again_and_again_sends_the_same_request_by_key_or_mouse() {
    let fixture = Fixture::new("orders").await;
    let browser = Browser::open(&fixture.gateway, &fixture.function.page()).await;
    // The replies differ in height, and the request that must not be repeated is on either side.
    send(&browser, "DELETE", "/orders/6", "200 OK").await;
    send(&browser, "GET", "/accepted", "202 Accepted").await;
    send(&browser, "DELETE", "/orders/7", "200 OK").await;
    browser.look("test-panel-recent").await;

    browser.find("button", "Repeat GET /accepted").await.focus().await.unwrap();
    for count in [4, 5] {
        browser.press(Key::Enter).await;
        until_answered(&fixture, &browser, count).await;
    }

    // In a low window that is scrolled to its end, a page that got shorter would move under the
    // pointer.
    browser.click("link", "Logs").await;
    send(&browser, "DELETE", "/orders/7", "200 OK").await;
    let size = json!({"width": 390, "height": 600, "deviceScaleFactor": 1, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", size).await.unwrap();
    browser.find("button", "Repeat GET /accepted").await;
    let locate = "scrollTo(0, document.documentElement.scrollHeight); const box = found.getBoundingClientRect(); \
        return [box.x + box.width / 2, box.y + box.height / 2]";
    let point = browser.script(locate).await;
    for count in [7, 8] {
        for step in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": step, "x": point[0], "y": point[1], "button": "left", "clickCount": 1});
            browser.devtools("Input.dispatchMouseEvent", event).await.unwrap();
        }
        until_answered(&fixture, &browser, count).await;
    }

    let get = "GET /accepted";
    let expected = [get, get, "DELETE /orders/7", get, get];
    assert_eq!(until_answered(&fixture, &browser, 8).await[3..], expected);
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn on_a_phone_the_reply_to_a_repeated_request_takes_the_buttons_place() {
    let fixture = Fixture::new("phone").await;
    let browser = Browser::open(&fixture.gateway, &fixture.function.page()).await;
    send(&browser, "DELETE", "/orders/6", "200 OK").await;
    send(&browser, "GET", "/accepted", "202 Accepted").await;
    let size = json!({"width": 390, "height": 720, "deviceScaleFactor": 1, "mobile": false});
    browser.devtools("Emulation.setDeviceMetricsOverride", size).await.unwrap();
    let repeat = browser.find("button", "Repeat GET /accepted").await;
    browser.script("found.scrollIntoView({ block: 'end' })").await;
    repeat.click().await.unwrap();
    until_answered(&fixture, &browser, 3).await;
    // The reply is in view, and no other Repeat button has come under the finger.
    let seen = "return [document.querySelector('.status-line').getBoundingClientRect().bottom < innerHeight - 200, \
        document.elementFromPoint(330, innerHeight - 10).closest('.outcome') !== null]";
    eventually(async || equals(browser.script(seen).await, json!([true, true]))).await;
}

#[tokio::test]
async fn a_call_outlives_a_change_of_tab() {
    let fixture = Fixture::new("tabbed").await;
    let browser = Browser::open(&fixture.gateway, &fixture.function.page()).await;
    send(&browser, "GET", "/unavailable", "503").await;
    browser.click("link", "Logs of this request").await;
    browser.find("searchbox", "Search the logs").await;
    browser.sees_in("region", "Reply", ["503", "try later"]).await;
    browser.look("test-panel-beside-logs").await;

    send(&browser, "GET", "/hang", "Waiting for the reply").await;
    eventually(async || equals(fixture.ingress.hanging(), 1)).await;
    browser.click("link", "Settings").await;
    browser.sees_no("Test invocation").await;
    browser.click("link", "Overview").await;
    browser.sees_in("region", "Reply", "Waiting for the reply").await;
    browser.sees_in("list", "Recent requests", "waiting").await;
    assert_eq!(fixture.ingress.hanging(), 1);
    browser.look("test-panel-waiting").await;
    browser.click("button", "Cancel").await;
    eventually(async || equals(fixture.ingress.hanging(), 0)).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_call_whose_page_was_left_stays_in_the_list() {
    let fixture = Fixture::new("abandoned").await;
    let browser = Browser::open(&fixture.gateway, &fixture.function.page()).await;
    send(&browser, "POST", "/hang", "Waiting for the reply").await;
    eventually(async || equals(fixture.ingress.hanging(), 1)).await;
    browser.click("link", "Serverless").await;
    eventually(async || equals(fixture.ingress.hanging(), 0)).await;
    browser.click("link", "abandoned").await;
    browser
        .sees_in("list", "Recent requests", ["POST /hang", "page closed before the reply"])
        .await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn the_replies_on_other_tabs_outlive_a_change_of_tab() {
    let fixture = Fixture::new("fired").await;
    fixture.change(json!({"add_trigger": {"schedule": {"cron": "0 9 1 1 *"}}})).await.unwrap();
    fixture.function.add_revision(2).await;
    let target = |revision: &str, tag: &str| {
        let url = format!("http://{tag}-{}", fixture.function.host());
        json!({"revisionName": revision, "percent": 50, "tag": tag, "url": url})
    };
    fixture
        .function
        .set_status(json!({"traffic": [target("fired-00001", "a"), target("fired-00002", "b")]}))
        .await;
    let browser =
        Browser::open(&fixture.gateway, &format!("{}?tab=triggers", fixture.function.page())).await;
    browser.click("button", "Fire now…").await;
    browser.click("link", "Revisions").await;
    browser.fill("textbox", "Path and query", "/shared").await;
    browser.click("button", "Send to both").await;

    browser.click("link", "Overview").await;
    browser.sees("Test invocation").await;
    assert_eq!(browser.value("textbox", "Path and query").await, "/shared");
    browser.click("link", "Revisions").await;
    browser.sees_in("form", "One request to both", ["00001", "00002", "200 OK"]).await;
    browser.driver.back().await.unwrap();
    browser.driver.back().await.unwrap();
    browser.driver.back().await.unwrap();
    browser.sees("The function answered 200").await;
    browser.assert_console_is_clean().await;
}
