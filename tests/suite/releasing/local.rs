//! The local cluster obeys `check` and `rollout`, with real processes and real requests.

use funcboard_api::{Detail, RolloutPhase};
use funcboard_tests::{gateway::Home, *};
use serde_json::{Value, json};

#[tokio::test]
async fn a_save_is_rolled_out_only_if_it_passes_its_check() {
    let home = Home::empty();
    let keys = "check: {contains: good}, rollout: {steps: [50], wait: 1s, deadline: 1s}";
    home.write("shop/serverless.yml", format!("service: shop\nfunctions:\n  a: {{{keys}}}\n"));
    let save = |home: &Home, reply: &str| {
        let code = format!(
            "module.exports = () => {{ console.log('about to say {reply}'); return '{reply}' }}"
        );
        home.write("shop/functions/a/index.js", code);
    };
    save(&home, "bad 1");
    let gateway = home.serve(&["--local", "shop"]).await;
    let until_said = async |part: &str| eventually(async || contains(gateway.log(), part)).await;
    let route = "/environments/local/namespaces/default/functions/shop-a";
    let reply = async || gateway.invoke(route, json!({})).await.unwrap().text().unwrap().to_owned();
    until_said("shop-a: The check GET / has failed. Its reply does not contain \"good\".").await;

    save(&gateway.home, "good 2");
    until_said("The canary has been given 50% of the traffic.").await;
    until_said("shop-a: Promoted.").await;
    eventually(async || equals(reply().await.as_str(), "good 2")).await;

    save(&gateway.home, "bad three");
    until_said("shop-a: Rolled back. The check GET / has failed.").await;
    until_said("Its log:\n  about to say bad three").await;
    assert_eq!(reply().await, "good 2");
    gateway.home.run(&["check", "--local", "-f", "shop"]).await.success();
}

#[tokio::test]
async fn the_examples_bad_release_is_taken_back() {
    let gateway = Home::empty().with_variable("PATH", "/nowhere").serve(&["--local"]).await;
    let route = "/environments/production/namespaces/production/functions/shop-order-events";
    // This starts a rollout as the page does. It is refused until the revision is ready.
    eventually(async || {
        let definition: Value = gateway.get(&format!("{route}/definition")).await.unwrap();
        let edit = json!({"start_rollout": {"revision": "shop-order-events-00002"}});
        let change = json!({"version": definition["version"], "edit": edit});
        gateway
            .post::<Value>(&format!("{route}/change"), change)
            .await
            .map_err(|error| error.to_string())
    })
    .await;
    // The test sends requests too, since the example's own would take longer to show the fault.
    let detail = eventually(async || {
        gateway
            .invoke(route, json!({"event": {"type": "shop.order.paid", "source": "/test"}}))
            .await
            .unwrap();
        let detail: Detail = gateway.get(route).await.unwrap();
        let phase = detail.rollout.as_ref().map(|rollout| rollout.mark.phase);
        equals(phase, Some(RolloutPhase::RolledBack))?;
        let shares: Vec<_> = detail.revisions.iter().map(|revision| revision.percent).collect();
        equals(shares, vec![0, 100])?;
        Ok(detail)
    })
    .await;
    assert_contains(
        &detail.revisions[0].rollout.as_ref().unwrap().decision,
        "The canary fails more requests.",
    );
}
