//! Events through Knative's own sources and broker.

use funcboard_tests::{contains, equals};
use serde_json::{Value, json};

use super::always_on;
use crate::{
    sandbox::{FUNCTION, Sandbox},
    wait::{throughout, until},
};

/// Longer than all of a trigger's retries take.
const RETRIES_SECONDS: u64 = 15;
const LOGS_EVENTS: &str = "module.exports = (data, { cloudEvent }) => { console.log('got', cloudEvent.type, data) }";
/// A broker's address works only inside the cluster.
const PUBLISHER: &str = "module.exports = async ({ broker }) => {
    const headers = { 'ce-specversion': '1.0', 'ce-id': '1', 'ce-source': '/live', 'ce-type': 'order.paid' };
    const reply = await fetch(broker, { method: 'POST', headers, body: '{\"order\": 7}' });
    return `the broker said ${reply.status}`;
}";

/// Deploys these subscribers and a dead-letter function, and publishes one event as soon as the deploy has ended.
async fn publish_to(sandbox: &Sandbox<'_>, subscribers: &[&str]) {
    sandbox.write("functions/publisher/index.js", PUBLISHER);
    sandbox.write("functions/dead/index.js", LOGS_EVENTS);
    let mut functions = json!({"publisher": always_on(), "dead": always_on()});
    for key in subscribers {
        functions[key] = always_on();
        functions[key]["subscribe"] =
            json!([{"broker": "orders", "filter": {"type": "order.paid"}, "retries": 2, "dead-letter": "dead"}]);
    }
    sandbox.calmly(sandbox.deploy_all(functions)).await.success();

    let broker: Value = serde_json::from_str(&sandbox.kubectl(&["get", "broker", "orders", "-o=json"]).await).unwrap();
    let body = json!({"broker": broker["status"]["address"]["url"]}).to_string();
    let reply = sandbox.funcboard(&["invoke", "shop-publisher", "-d", &body]).await.success();
    assert_eq!(reply.stdout, "the broker said 202");
}

/// Waits until each function has logged the event so many times, and checks that no more follow.
async fn runs_are(sandbox: &Sandbox<'_>, expected: &[(&str, usize)]) {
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
    runs_are(sandbox, &[("shop-node", 1), ("shop-python", 1), ("shop-dead", 0)]).await;
}

pub async fn what_keeps_failing_becomes_a_dead_letter(sandbox: &Sandbox<'_>) {
    sandbox.write(
        "functions/main/index.js",
        "module.exports = (_, { cloudEvent }) => { console.log('got', cloudEvent.type); throw Error('no stock') }",
    );
    publish_to(sandbox, &["main"]).await;
    runs_are(sandbox, &[(FUNCTION, 3), ("shop-dead", 1)]).await;
}

pub async fn a_schedule_fires(sandbox: &Sandbox<'_>) {
    let mut keys = always_on();
    keys["schedule"] = json!([{"cron": "*/5 * * * * *", "jsondata": r#"{"period": "day"}"#}]);
    sandbox.calmly(sandbox.deploy(LOGS_EVENTS, keys)).await.success();
    let expected = "got dev.knative.sources.ping { period: 'day' }";
    until("the schedule fires", async || contains(sandbox.logs(FUNCTION).await, expected)).await;
}
