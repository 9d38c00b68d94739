//! Watching a guarded rollout on the page, and ending one.

use std::time::Duration;

use funcboard_tests::{
    browser::Browser,
    gateway::{Gateway, Home},
    *,
};
use serde_json::json;

use super::list::shows;

const FUNCTION: &str = "/environments/local/namespaces/default/functions/s-pay";

async fn watch_a_save_roll_out(browser: &Browser, gateway: &Gateway) {
    gateway.home.write("functions/pay/index.js", "module.exports = () => 'two'");
    browser.sees("Rolling out at 50%").await;
    browser.look("rollout-list").await;
    browser.click("link", "s-pay").await;
    let traffic = async {
        loop {
            gateway.invoke(FUNCTION, json!({})).await.unwrap();
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    let card = [
        "from 00001 to 00002",
        "Rolling out at 50%",
        "Stable 00001",
        "Canary 00002",
        "It is driven by",
    ];
    tokio::select! {
        () = traffic => {}
        _ = browser.sees_in("region", "Rollout", card) => {}
    }
    browser.look("rollout").await;
}

async fn abort_the_rollout(browser: &Browser, gateway: &Gateway) {
    browser.click("button", "Abort the rollout").await;
    browser.sees("The rollout of revision 00002 ends, and revision 00001 keeps the traffic.").await;
    browser.click("button", "Confirm").await;
    browser.sees_in("region", "Rollout", ["Rolled back", "It was aborted"]).await;
    browser.sees("Revision 00001 gets all the traffic.").await;
    for _ in 0..10 {
        let reply = gateway.invoke(FUNCTION, json!({})).await.unwrap();
        assert_eq!(reply.text(), Some("one"));
    }
}

async fn start_it_again_from_the_history(browser: &Browser) {
    browser.click("link", "Revisions").await;
    browser.sees_in("region", "History", "Rolled back. It was aborted").await;
    browser.click("button", "Roll out gradually to s-pay-00002").await;
    browser.fill("textbox", "Steps, in percent", "50, 10").await;
    browser.click("button", "Review").await;
    browser.sees("The steps must be 1 to 20 rising percentages").await;
    browser.look("rollout-form").await;
    browser.fill("textbox", "Steps, in percent", "20%").await;
    browser.click("button", "Review").await;
    browser.click("button", "Confirm").await;
    browser.sees_in("region", "Rollout", "Rolling out at 20%").await;
}

async fn promote_the_canary(browser: &Browser) {
    browser.click("button", "Promote the canary").await;
    browser.click("button", "Confirm").await;
    browser.sees(["Promoted. It was promoted", "Revision 00002 gets all the traffic."]).await;
    browser.look("rollout-history").await;
}

#[tokio::test]
async fn an_aborted_rollout_can_be_started_again_from_the_history() {
    let home = Home::empty();
    home.write(
        "serverless.yml",
        "service: s\nfunctions:\n  pay: {rollout: {steps: [50], wait: 10m}}\n",
    );
    home.write("functions/pay/index.js", "module.exports = () => 'one'");
    let gateway = home.serve(&["--local", "."]).await;
    let browser = Browser::open(&gateway, "/").await;
    shows(&browser, &["s-pay"]).await;
    gateway.until_all_are_ready().await;

    watch_a_save_roll_out(&browser, &gateway).await;
    abort_the_rollout(&browser, &gateway).await;
    start_it_again_from_the_history(&browser).await;
    promote_the_canary(&browser).await;
    assert_contains(gateway.log(), "abort rollout");
    browser.assert_console_is_clean().await;
}
