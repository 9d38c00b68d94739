//! Events through Knative's own sources and broker.

use funcboard_api::{Deliveries, TriggerDeliveries};
use funcboard_tests::{contains, equals};
use serde_json::{Value, json};

use super::always_on;
use crate::{
    sandbox::{FUNCTION, Sandbox},
    wait::{throughout, until},
};

/// This is longer than all of a trigger's retries take.
const RETRIES_SECONDS: u64 = 15;
const EVENT_LOGGER: &str =
    "module.exports = (data, { cloudEvent }) => { console.log('got', cloudEvent.type, data) }";

/// Deploys these subscribers and a dead-letter function, and publishes one event as soon as the
/// deploy has ended.
async fn publish_to(sandbox: &Sandbox<'_>, subscribers: &[&str]) {
    sandbox.write("functions/dead/index.js", EVENT_LOGGER);
    let mut functions = json!({"dead": always_on()});
    for key in subscribers {
        functions[key] = always_on();
        functions[key]["subscribe"] = json!([{
            "broker": "orders",
            "filter": {"type": "order.paid"},
            "retries": 2,
            "dead-letter": "dead",
        }]);
    }
    sandbox.without_false_alarms(sandbox.deploy_all(functions)).await.success();

    let said = sandbox
        .funcboard(&["publish", "orders", "order.paid", "-d", r#"{"order": 7}"#, "-o=json"])
        .await
        .success();
    let published: Value = serde_json::from_str(&said.stdout).unwrap();
    assert_eq!(
        published["subscribers"].as_array().unwrap().len(),
        subscribers.len(),
        "{published}"
    );
}

/// What the one trigger of [`FUNCTION`] has delivered.
async fn deliveries(sandbox: &Sandbox<'_>) -> TriggerDeliveries {
    let route = format!("{}/deliveries?range=15m", sandbox.route(FUNCTION));
    sandbox.gateway.get::<Deliveries>(&route).await.unwrap().triggers.remove(0)
}

/// Waits until each function has logged the event so many times, and checks that no more follow.
async fn expect_runs(sandbox: &Sandbox<'_>, expected: &[(&str, usize)]) {
    let check = async || {
        let mut runs = Vec::new();
        for (name, _) in expected {
            runs.push((*name, sandbox.logs(name).await.matches("got order.paid").count()));
        }
        equals(runs.as_slice(), expected)
    };
    until("the event is delivered", check).await;
    throughout(RETRIES_SECONDS, "nothing is delivered again", check).await;
}

pub async fn a_subscriber_runs_exactly_once(sandbox: &Sandbox<'_>) {
    sandbox.write(
        "functions/node/index.js",
        "module.exports = (_, { cloudEvent }) => { console.log('got', cloudEvent.type); return { shipped: true } }",
    );
    sandbox.write(
        "functions/python/function.py",
        "def handler(event, context):\n    print('got', context.cloud_event['type'])\n",
    );
    publish_to(sandbox, &["node", "python"]).await;
    expect_runs(sandbox, &[("shop-node", 1), ("shop-python", 1), ("shop-dead", 0)]).await;
}

pub async fn what_keeps_failing_becomes_a_dead_letter(sandbox: &Sandbox<'_>) {
    sandbox.write(
        "functions/main/index.js",
        "module.exports = (_, { cloudEvent }) => { console.log('got', cloudEvent.type); throw Error('no stock') }",
    );
    publish_to(sandbox, &["main"]).await;
    expect_runs(sandbox, &[(FUNCTION, 3), ("shop-dead", 1)]).await;
}

pub async fn a_schedule_fires(sandbox: &Sandbox<'_>) {
    let mut keys = always_on();
    keys["schedule"] = json!([{"cron": "*/5 * * * * *", "jsondata": r#"{"period": "day"}"#}]);
    sandbox.without_false_alarms(sandbox.deploy(EVENT_LOGGER, keys)).await.success();
    let expected = "got dev.knative.sources.ping { period: 'day' }";
    until("the schedule fires", async || contains(sandbox.logs(FUNCTION).await, expected)).await;
}

pub async fn a_published_event_is_retried_and_counted_as_a_dead_letter(sandbox: &Sandbox<'_>) {
    let fails = "module.exports = (data, { cloudEvent }) => {
        console.log('got', cloudEvent.type);
        if (data.fail) throw Error('no stock');
    }";
    sandbox.write("functions/main/index.js", fails);
    publish_to(sandbox, &["main"]).await;
    let ignored = sandbox.funcboard(&["publish", "orders", "order.lost"]).await.success();
    assert!(ignored.stdout.contains("It passes no trigger's filter"), "{}", ignored.stdout);

    let page = sandbox.browse(&format!("{}?tab=triggers", sandbox.page(FUNCTION))).await;
    page.sees_in("region", "Brokers", "broker-ingress.knative-eventing").await;
    page.click("button", "Publish for shop-main").await;
    page.fill("textbox", "Event data", r#"{"fail": true}"#).await;
    page.click("button", "Publish event").await;
    page.sees_in(
        "dialog",
        "Publish an event",
        ["Published event", "It passes the filter of shop-main."],
    )
    .await;
    page.click("button", "Close").await;

    expect_runs(sandbox, &[(FUNCTION, 4), ("shop-dead", 1)]).await;
    until("the deliveries are counted", async || {
        let TriggerDeliveries { delivered, failed, dead_letters, .. } = deliveries(sandbox).await;
        equals([delivered, failed, dead_letters], [Some(1), Some(3), Some(1)])
    })
    .await;
    page.sees_in(
        "region",
        "Triggers",
        ["1 delivered, 3 failed attempts", "shop-dead got 1 dead letter"],
    )
    .await;
}

pub async fn a_schedules_runs_are_counted(sandbox: &Sandbox<'_>) {
    let mut keys = always_on();
    keys["schedule"] = json!([{"cron": "*/20 * * * * *", "jsondata": "[1, 2]"}]);
    sandbox.without_false_alarms(sandbox.deploy(EVENT_LOGGER, keys)).await.success();
    until("each run is counted", async || {
        let log = sandbox.logs(FUNCTION).await;
        let runs = log.matches("got dev.knative.sources.ping [ 1, 2 ]").count() as u64;
        let TriggerDeliveries { delivered, failed, last_run, .. } = deliveries(sandbox).await;
        // The wait goes on until the schedule has run at least twice.
        equals(delivered, Some(runs.max(2)))?;
        equals(failed, Some(0))?;
        let last_run = last_run.ok_or("no last run is known")?;
        equals(last_run.at % 20, 0)?;
        equals(last_run.is_delivered, true)
    })
    .await;
}
