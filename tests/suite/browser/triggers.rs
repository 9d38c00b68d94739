//! Triggers on the page: editing one, publishing through a broker, a webhook's life, and the flow
//! of many functions.

use funcboard_tests::{browser::Browser, gateway::Home, knative::collection, *};
use reqwest::Method;
use serde_json::{Value, json};

use crate::fixture::Fixture;

async fn open_tab(fixture: &Fixture) -> Browser {
    Browser::open(&fixture.gateway, &format!("{}?tab=triggers", fixture.function.page())).await
}

async fn confirm(browser: &Browser, dialog: &str, part: &str) {
    browser.sees_in("dialog", dialog, part).await;
    browser.click("button", "Confirm").await;
    eventually(async || {
        let is_open = browser.names("dialog").await.iter().any(|name| name == dialog);
        equals(is_open, false)
    })
    .await;
}

#[tokio::test]
async fn a_schedule_is_edited_in_place_while_someone_else_changes_it() {
    let fixture = Fixture::new("report").await;
    let schedule = json!({"cron": "0 9 * * *", "data": r#"{"period": "day"}"#});
    fixture.change(json!({"add_trigger": {"schedule": schedule}})).await.unwrap();
    let before = fixture.all("pingsources").await.remove(0);
    let browser = open_tab(&fixture).await;
    let row =
        [r#"Data: {"period": "day"}"#, "09:00:00 UTC", "Deliveries unknown", "Last run unknown"];
    browser.sees_in("region", "Triggers", row).await;

    browser.click("button", "Edit At 09:00").await;
    browser.fill("textbox", "Cron", "0 9 * * SAT-SUN").await;
    browser.click("button", "Review changes").await;
    browser.sees_in("form", "Change the schedule", "runs backwards").await;
    browser.fill("textbox", "Cron", "30 7 * * *").await;
    browser.look("trigger-edit").await;

    let name = before["metadata"]["name"].as_str().unwrap();
    let path = format!("{}/{name}", collection(&fixture.function.namespace, "pingsources"));
    fixture.server.patch(&path, json!({"spec": {"timezone": "Asia/Tokyo"}})).await;
    browser.driver.refresh().await.unwrap();
    browser.click("button", "Review changes").await;
    browser.sees_in("form", "Change the schedule", "has changed since you began").await;
    eventually(async || equals(browser.value("textbox", "Time zone").await.as_str(), "Asia/Tokyo"))
        .await;
    browser.click("button", "Review changes").await;
    confirm(&browser, "Change the schedule", "30 7 * * * in Asia/Tokyo").await;

    browser.sees_in("region", "Triggers", "At 07:30").await;
    let focused = async || browser.script("return document.activeElement.ariaLabel").await;
    eventually(async || equals(focused().await, json!("Edit At 07:30"))).await;
    let after = fixture.server.get(&path).await;
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["spec"]["schedule"], "30 7 * * *");
    assert_eq!(after["spec"]["data"], before["spec"]["data"]);
}

/// `ship` subscribes to paid orders, and fails when an order says so. `dead` gets its dead letters.
fn shipping_project() -> Home {
    let home = Home::empty();
    let keys = json!({"scale": {"min": 1}, "visibility": "cluster-local"});
    let mut file = json!({"service": "s", "functions": {"ship": keys, "dead": keys}});
    file["functions"]["ship"]["subscribe"] = json!([{
        "broker": "orders",
        "filter": {"type": "paid", "region": "eu"},
        "retries": 2,
        "dead-letter": "dead",
    }]);
    home.write("serverless.yml", format!("{file:#}"));
    let log = "module.exports = (body) => { console.log('got order', body.order); if (body.fail) throw Error('no') }";
    home.write("functions/ship/index.js", log);
    home.write("functions/dead/index.js", log.replace("body.fail", "false"));
    home
}

#[tokio::test]
async fn published_events_can_be_followed_as_far_as_the_dead_letter_function() {
    let gateway = shipping_project().serve(&["--local", "."]).await;
    let browser = Browser::open(&gateway, "/triggers").await;
    browser
        .sees_in(
            "region",
            "local",
            ["/default/orders", "0 delivered, 0 failed attempts in the last"],
        )
        .await;
    gateway.until_all_are_ready().await;

    browser.click("button", "Publish for s-ship").await;
    assert_eq!(browser.value("textbox", "Event type").await, "paid");
    let publish = async |attributes: &str, data: Value, outcome: &str| {
        browser.fill("textbox", "Other attributes", attributes).await;
        browser.fill("textbox", "Event data", &data.to_string()).await;
        browser.click("button", "Publish event").await;
        browser.sees_in("dialog", "Publish an event", outcome).await;
    };
    publish("region=eu, region=us", json!({"order": 0}), "only one region").await;
    publish("region=us", json!({"order": 1}), "It passes no trigger's filter").await;
    publish("region=eu, id=two", json!({"order": 2}), "Published event two").await;
    publish("region=eu, id=three", json!({"order": 3, "fail": true}), "Published event three")
        .await;
    browser.sees_in("dialog", "Publish an event", "It passes the filter of s-ship.").await;
    browser.look("publish").await;
    browser.click("button", "Close").await;

    let counts = ["1 delivered, 3 failed attempts", "1 dead letter from this broker"];
    browser.sees_in("figure", "Flow of local", counts).await;
    let dead_letters = gateway.until_logged("local", "default/s-dead", "got order 3").await;
    assert_eq!(dead_letters.matches("got order").count(), 1);
    assert_contains(gateway.log(), r#"broker=default/orders outcome="202""#);
    browser.click("DisclosureTriangle", "The flow as a table").await;
    browser.sees_in("table", "Flow of local", counts).await;
    browser.look("triggers-flow").await;

    browser.click("link", "s-dead 1 dead letter…").await;
    browser.click("button", "5 min").await;
    browser.sees_in("region", "Triggers", "1 dead letter from this broker in the last 5 min").await;
    browser.assert_console_is_clean().await;
}

/// A GitLab webhook, as the page showed it when it was added.
struct Webhook {
    url: String,
    token: String,
}

/// Adds a webhook that takes only releases.
async fn add_webhook(browser: &Browser) -> Webhook {
    browser.click("button", "GitLab").await;
    browser.click("checkbox", "Releases").await;
    browser.click("button", "Review trigger").await;
    confirm(browser, "Add the webhook", "GitLab webhook: Releases").await;
    let shown = browser.sees_in("group", "Secret token", "Secret token").await;
    let token = shown.lines().last().unwrap().to_owned();
    let url = browser.sees_in("group", "Webhook URL", "/hooks/gitlab").await;
    Webhook { url: url.trim().to_owned(), token }
}

/// Sends an event of this kind. The status is 202 if it was delivered, and 200 if it was ignored.
async fn call_webhook(fixture: &Fixture, webhook: &Webhook, kind: &str) -> u16 {
    let request = fixture
        .gateway
        .client
        .request(Method::POST, &webhook.url)
        .header("x-gitlab-token", &webhook.token)
        .header("x-gitlab-event", kind)
        .json(&json!({}));
    request.send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn a_webhook_delivers_only_the_chosen_kinds_of_event() {
    let fixture = Fixture::new("notes").await;
    let browser = open_tab(&fixture).await;
    let webhook = add_webhook(&browser).await;
    assert_eq!(call_webhook(&fixture, &webhook, "Release Hook").await, 202);
    assert_eq!(call_webhook(&fixture, &webhook, "Job Hook").await, 200);

    browser.click("button", "Edit Releases").await;
    browser.click("checkbox", "Jobs").await;
    browser.click("checkbox", "Releases").await;
    browser.look("webhook").await;
    browser.click("button", "Review changes").await;
    confirm(&browser, "Change the webhook", "GitLab webhook: Jobs").await;
    assert_eq!(call_webhook(&fixture, &webhook, "Release Hook").await, 200);
    assert_eq!(call_webhook(&fixture, &webhook, "Job Hook").await, 202);
    browser.sees(&webhook.token).await;
}

#[tokio::test]
async fn a_function_with_a_webhook_can_be_made_cluster_local() {
    let fixture = Fixture::new("notes").await;
    let browser = open_tab(&fixture).await;
    let webhook = add_webhook(&browser).await;
    browser.sees_in("region", "HTTP", "without the webhook's token").await;
    browser.click("button", "Make it cluster-local").await;
    confirm(&browser, "Make it cluster-local", "cluster-local").await;
    assert_eq!(
        fixture.service().await["metadata"]["labels"]["networking.knative.dev/visibility"],
        "cluster-local"
    );
    browser.sees(&webhook.token).await;
}

#[tokio::test]
async fn a_webhooks_token_leaves_the_page_with_the_webhook() {
    let fixture = Fixture::new("notes").await;
    let browser = open_tab(&fixture).await;
    let webhook = add_webhook(&browser).await;
    browser.sees(&webhook.token).await;
    fixture.change(json!({"hook": false})).await.unwrap();
    browser.sees_instead("None yet.", &webhook.token).await;
}

/// Adds 30 subscriptions to the broker `orders`, 14 to `payments`, and six schedules. Each calls a
/// function of its own.
async fn add_fifty_triggers(fixture: &Fixture) {
    let namespace = &fixture.function.namespace;
    let reference_to = |name: &str| json!({"ref": {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "name": name}});
    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    for number in 0..50 {
        let name = format!(
            "shop-{}-{number}",
            ["ship", "invoice-customer", "notify-the-warehouse-team"][number % 3]
        );
        let broker = if number < 30 { "orders" } else { "payments" };
        let (version, kind, mut spec) = if number < 44 {
            let filter = json!({"attributes": {"type": format!("shop.{broker}.step{number}")}});
            (
                "eventing.knative.dev/v1",
                "Trigger",
                json!({"broker": broker, "filter": filter, "subscriber": reference_to(&name)}),
            )
        } else {
            (
                "sources.knative.dev/v1",
                "PingSource",
                json!({"schedule": "0 9 * * MON-FRI", "sink": reference_to(&name)}),
            )
        };
        if number < 44 && number % 4 == 0 {
            spec["delivery"] = json!({"deadLetterSink": reference_to("shop-dead-letters")});
        }
        let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec, "status": ready});
        fixture
            .server
            .create(&collection(namespace, &format!("{}s", kind.to_lowercase())), &object)
            .await;
    }
}

#[tokio::test]
async fn the_flow_of_fifty_functions_has_no_cut_or_overlapping_name() {
    let fixture = Fixture::new("shop").await;
    add_fifty_triggers(&fixture).await;
    let browser = Browser::open(&fixture.gateway, "/triggers").await;
    browser.sees_in("figure", "Flow of test", ["shop-ship-48", "Deliveries unknown"]).await;
    let faults = "const links = [...document.querySelectorAll('.flow figure a')];
        const boxes = links.map((link) => link.getBoundingClientRect());
        const overlaps = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
        const isFaulty = (link, at) => link.scrollWidth > link.clientWidth || boxes[at].width < 100
            || boxes.some((other) => overlaps(boxes[at], other));
        return [links.length, links.filter(isFaulty).map((link) => link.innerText)]";
    // Besides the functions, there are six schedules, and two brokers with a publisher and a dead
    // letter each.
    assert_eq!(browser.script(faults).await, json!([62, []]));
    browser.look("triggers-fifty").await;

    browser.click("link", "payments Broker").await;
    browser.sees_instead("Only the broker", "shop-ship-0").await;
    browser.sees_in("figure", "Flow of test", "shop-ship-30").await;
}
