//! A deploy makes its triggers and waits for them. The tests write the status that Eventing would.

use funcboard_tests::{knative::*, *};
use serde_json::{Value, json};

use super::{Site, assert_nothing_changes};

/// Deploys `shop-a` with this trigger, and makes the function ready.
async fn site_with_trigger(trigger: &str) -> Site {
    let site = Site::new().await;
    define(&site, trigger, "60s");
    site.deploy(&[]).await.success();
    let function = site.server.function(&site.namespace, "shop-a");
    function.add_revision(1).await;
    function.add_pod(1, "a", ready_pod()).await;
    function.set_status(service(&site.namespace, "shop-a")["status"].clone()).await;
    site
}

fn define(site: &Site, trigger: &str, timeout: &str) {
    let function = format!("a: {{image: r.invalid/a, {trigger}}}");
    site.home.write(
        "serverless.yml",
        format!("service: shop\nprovider: {{buildtimeout: {timeout}}}\nfunctions:\n  {function}"),
    );
}

/// Gives the first object of this kind this `Ready` condition.
async fn set_ready_condition(site: &Site, plural: &str, ready: Value) {
    let path = format!("{}/status", site.path(plural, &site.names(plural).await[0]));
    site.server
        .patch(&path, json!({"status": {"observedGeneration": 1, "conditions": [ready]}}))
        .await;
}

#[tokio::test]
async fn a_deploy_ends_once_its_trigger_is_ready() {
    let site = site_with_trigger("subscribe: [{broker: orders}]").await;
    set_ready_condition(
        &site,
        "triggers",
        json!({"type": "Ready", "status": "False", "reason": "BrokerNotReady"}),
    )
    .await;
    let stderr_file = site.home.write("stderr-of-deploy", "");
    let mut command = site.home.command(gateway::binary());
    command
        .arg("deploy")
        .stdout(std::process::Stdio::null())
        .stderr(std::fs::File::create(&stderr_file).unwrap());
    let mut deploy = tokio::process::Command::from(command).kill_on_drop(true).spawn().unwrap();
    eventually(async || {
        let stderr = std::fs::read_to_string(&stderr_file).unwrap();
        contains(stderr, "waiting for the Trigger shop-a-events-")
    })
    .await;
    assert_eq!(deploy.try_wait().unwrap(), None);
    set_ready_condition(&site, "triggers", condition("Ready", "True")).await;
    assert!(deploy.wait().await.unwrap().success());
}

#[tokio::test]
async fn a_trigger_that_stays_refused_fails_the_deploy_with_its_reason() {
    let trigger = "schedule: [{cron: '@daily'}]";
    let site = site_with_trigger(trigger).await;
    let refusal = json!({
        "type": "Ready",
        "status": "False",
        "reason": "NotFound",
        "message": "no such sink",
    });
    set_ready_condition(&site, "pingsources", refusal).await;
    define(&site, trigger, "3s");
    assert_contains(site.home.run(&["deploy"]).await.failure(), " s: NotFound: no such sink.");
}

#[tokio::test]
async fn a_domain_that_is_still_pending_is_a_warning() {
    let trigger = "domains: [pending.example.com]";
    let site = site_with_trigger(trigger).await;
    define(&site, trigger, "3s");
    let stderr = site.home.run(&["deploy"]).await.success().stderr;
    assert_contains(stderr, "warning: The DomainMapping pending.example.com is not ready");
}

async fn site_with_every_trigger() -> Site {
    let site = Site::new().await.with_variable("HOOK", "0123456789abcdef");
    let namespace = &site.namespace;
    site.define(&format!(
        "  dead: {{image: r.invalid/b}}\n  a:
    image: r.invalid/a
    schedule: [{{cron: 0 9 * * *, timezone: Europe/Lisbon, jsondata: '{{}}'}}]
    subscribe: [{{filter: {{type: paid}}, retries: 2, dead-letter: dead}}]
    domains: [{namespace}.example.com]
    paths: [{{url: example.com/api/a, gateway: gateways/public, ingress: {namespace}/kourier-internal}}]
    gitlab-hook: HOOK\n"
    ));
    site.deploy(&[]).await.success();
    site
}

#[tokio::test]
async fn the_api_server_accepts_every_kind_of_trigger() {
    let site = site_with_every_trigger().await;
    for plural in
        ["pingsources", "triggers", "brokers", "domainmappings", "httproutes", "referencegrants"]
    {
        assert_eq!(site.all(plural).await.len(), 1, "{plural}");
    }
}

#[tokio::test]
async fn a_dead_letter_refers_to_the_service_of_its_function() {
    let site = site_with_every_trigger().await;
    let trigger = &site.all("triggers").await[0];
    assert_eq!(trigger["spec"]["delivery"]["deadLetterSink"]["ref"]["name"], "shop-dead");
}

#[tokio::test]
async fn a_second_deploy_changes_no_trigger() {
    let site = site_with_every_trigger().await;
    assert_nothing_changes(&site).await;
}
