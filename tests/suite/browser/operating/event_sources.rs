//! Each kind of trigger is added on the page, and its events reach the function.

use funcboard_tests::{
    browser::Browser,
    gateway::{Gateway, Home},
};
use reqwest::Method;
use serde_json::json;
use thirtyfour::Key;

use super::confirm;

/// `sink` and `dead` log each event, and `sink` fails when the event says so. `sender` replies to
/// each order with an event of its own.
fn project() -> Home {
    let home = Home::empty();
    let scaling = "{scale: {min: 1}}";
    home.write(
        "serverless.yml",
        format!(
            "service: s\nfunctions:\n  sink: {scaling}\n  dead: {scaling}\n  sender: \
        {{runtime: node-lambda, environment: {{RESPONSE_FORMAT: CLOUDEVENTS}}, subscribe: [{{filter: {{type: \
        order}}}}]}}\n"
        ),
    );
    let log = "module.exports = (body, { cloudEvent }) => { console.log('got', cloudEvent.type, body); if \
        (body.fail) throw Error('no') }";
    home.write("functions/sink/index.js", log);
    home.write("functions/dead/index.js", log.replace("body.fail", "false"));
    home.write("functions/sender/function.js", "exports.handler = (event) => event");
    home
}

async fn add_a_schedule(browser: &Browser, gateway: &Gateway) {
    browser.fill("textbox", "Cron", "* * * * * *").await;
    browser.fill("textbox", "Data", "tick").await;
    browser.click("button", "Review trigger").await;
    confirm(browser, "Add the schedule", "Schedule: Every second", "Schedule added.").await;
    gateway.until_logged("local", "default/s-sink", "got dev.knative.sources.ping tick").await;
}

async fn subscribe_to_the_senders_replies(browser: &Browser) {
    browser.click("button", "Pub/sub").await;
    for (label, text) in
        [("Filters", "type=s-sender.reply"), ("Retries", "1"), ("Dead-letter function", "s-dead")]
    {
        browser.fill("textbox", label, text).await;
    }
    browser.click("button", "Review trigger").await;
    confirm(
        browser,
        "Add the subscription",
        "Events with type = s-sender.reply",
        "Subscription added.",
    )
    .await;
    browser.click("button", "Fire now: Events with…").await;
    browser.sees("The function answered 204").await;
}

/// The first event passes no filter, the second is handled, and the third becomes a dead letter.
async fn publish_three_events(gateway: &Gateway) {
    let log = gateway.log();
    let announced = log.lines().find_map(|line| line.strip_prefix("Brokers take events at "));
    let origin = Vec::from_iter(announced.unwrap().split('/').take(3)).join("/");

    for (event_type, data) in [
        ("ignored", json!({"id": "filtered out"})),
        ("order", json!({"id": 7})),
        ("order", json!({"fail": true})),
    ] {
        let request = gateway
            .client
            .post(format!("{origin}/default/default"))
            .header("ce-specversion", "1.0")
            .header("ce-id", "1")
            .header("ce-source", "/test");
        let reply = request.header("ce-type", event_type).json(&data).send().await.unwrap();
        assert_eq!(reply.status(), 202);
    }
    gateway.until_logged("local", "default/s-dead", "{ fail: true }").await;
}

async fn add_and_call_a_webhook(browser: &Browser, gateway: &Gateway) {
    browser.click("button", "GitLab").await;
    browser.sees("That needs a team deployment").await;
    browser.click("button", "Review trigger").await;
    confirm(browser, "Add the webhook", "A new token is made", "Webhook saved.").await;
    let shown = async |label: &str| {
        browser.sees_in("group", label, "").await.trim().lines().last().unwrap().to_owned()
    };
    let url = shown("Webhook URL").await;
    let token = shown("Secret token").await;
    let hook = gateway
        .client
        .request(Method::POST, url)
        .header("x-gitlab-token", token)
        .json(&json!({"object_kind": "pipeline"}));
    assert_eq!(hook.send().await.unwrap().status(), 202);
    browser.sees_in("figure", "What calls this function", "GitLab webhook").await;
    browser.look("triggers").await;
}

async fn send_a_saved_mock_event(browser: &Browser) {
    browser.click("button", "CloudEvent").await;
    browser.choose("Mock event", "gitlab-comment").await;
    browser.click("DisclosureTriangle", "Save this event").await;
    browser.fill("textbox", "Name of the event", "mine").await;
    browser.click("button", "Save event").await;
    browser.choose("Mock event", "custom").await;
    browser.driver.refresh().await.unwrap();
    browser.choose("Mock event", "mine (saved)").await;
    browser.click("button", "Send").await;
}

async fn switch_to_the_dead_letter_function(browser: &Browser) {
    browser.press(Key::Control + "k").await;
    browser.fill("searchbox", "Find a function", "dea").await;
    browser.look("switcher").await;
    browser.press(Key::Enter).await;
    browser.find("heading", "s-dead").await;
    browser.find("region", "Pods").await;
}

#[tokio::test]
async fn the_events_of_every_kind_of_trigger_arrive_in_the_logs() {
    let gateway = project().serve(&["--local", "."]).await;
    let browser = Browser::open(&gateway, "/").await;
    browser.click("link", "Triggers").await;
    browser.sees("Events with type = order").await;
    browser.look("triggers-page").await;
    browser.fill("searchbox", "Find a function", "sink").await;
    browser.press(Key::Enter).await;

    add_a_schedule(&browser, &gateway).await;
    subscribe_to_the_senders_replies(&browser).await;
    publish_three_events(&gateway).await;
    add_and_call_a_webhook(&browser, &gateway).await;
    browser.click("link", "Logs").await;
    send_a_saved_mock_event(&browser).await;

    let arrivals = [
        "got dev.knative.sources.ping tick",
        "got s-sender.reply { id: 7 }",
        "got dev.knative.sources.gitlab.pipeline",
        "got dev.knative.sources.gitlab.note",
    ];
    let logged = browser.sees_in("log", "Log lines", arrivals).await;
    assert_eq!(logged.matches("{ fail: true }").count(), 2, "one try, and one retry");
    assert!(!logged.contains("filtered out"), "{logged}");

    switch_to_the_dead_letter_function(&browser).await;
    browser.assert_console_is_clean().await;
}
