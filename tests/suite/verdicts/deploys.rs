//! What a deploy makes of the verdict on a function that it waits for.

use funcboard_api::{Reason, Status};
use funcboard_tests::{
    assert_contains, eventually,
    knative::{Deployed, condition, ready_pod, service},
};
use serde_json::json;

use super::{ago, prometheus_with, refuse_pod, set_revision_status, verdict};
use crate::deploy::Site;

/// Waits until the deploy has written the function `shop-a`, and gives it a revision.
async fn until_written(site: &Site) -> Deployed<'_> {
    let path = site.path("services", "shop-a");
    eventually(async || site.server.send(reqwest::Method::GET, &path, "", String::new()).await)
        .await;
    let function = site.server.function(&site.namespace, "shop-a");
    function.add_revision(1).await;
    function
}

/// Writes the status that Knative gives a function while it waits for the first pod.
async fn report_waiting_for_first_pod(site: &Site, function: &Deployed<'_>) {
    let waiting = [condition("Active", "Unknown"), condition("Ready", "Unknown")];
    set_revision_status(site.server, function, json!({"actualReplicas": 0, "conditions": waiting}))
        .await;
    let waiting = [condition("ConfigurationsReady", "Unknown"), condition("Ready", "Unknown")];
    function
        .set_status(
            json!({"observedGeneration": 1, "latestCreatedRevisionName": "shop-a-00001", "conditions": waiting}),
        )
        .await;
}

#[tokio::test]
async fn a_deploy_stops_with_the_cause_that_the_list_gives() {
    let site = Site::new().await;
    site.define("  a: {image: r.invalid/a}\n");
    let play_knative = async {
        let function = until_written(&site).await;
        report_waiting_for_first_pod(&site, &function).await;
        refuse_pod(site.server, &function).await;
    };
    let (outcome, ()) = tokio::join!(site.home.run(&["deploy"]), play_knative);
    let row = site.home.list(&["-n", &site.namespace]).await.functions.remove(0);
    assert_eq!(verdict(&row), (Status::Failed, Reason::Quota));
    assert_contains(
        outcome.failure(),
        &format!("Failed. {}\n  {}", row.cause, row.next_step.as_ref().unwrap()),
    );
}

#[tokio::test]
async fn a_deploy_names_a_suspected_port_while_it_goes_on_waiting() {
    let site = Site::new().await;
    site.home.write(
        "serverless.yml",
        "service: shop\nprovider: {buildtimeout: 8s}\nfunctions:\n  a: {image: r.invalid/a}\n",
    );
    let play_knative = async {
        let function = until_written(&site).await;
        let container = json!({
            "name": "user-container", "image": "a", "imageID": "", "ready": true, "restartCount": 0,
            "state": {"running": {"startedAt": ago(40)}},
        });
        let status = json!({"phase": "Running", "conditions": [condition("Ready", "False")], "containerStatuses": [container]});
        function.add_pod(1, "a", status).await;
        report_waiting_for_first_pod(&site, &function).await;
    };
    let (outcome, ()) = tokio::join!(site.home.run(&["deploy"]), play_knative);
    let said = outcome.failure();
    assert_contains(
        &said,
        "shop-a: Revision 00001 is slow to start: so far it runs, but does not listen on port 8080",
    );
    assert_contains(&said, "It is not ready after 8 s");
    assert!(!said.contains("buildtimeout"), "{said}");
}

#[tokio::test]
async fn errors_in_live_requests_are_only_a_warning_to_a_deploy() {
    let site = Site::new().await;
    site.define("  a: {image: r.invalid/a}\n");
    site.deploy(&[]).await.success();
    let function = until_written(&site).await;
    function.add_pod(1, "a", ready_pod()).await;
    function.set_status(service(&site.namespace, "shop-a")["status"].clone()).await;
    let prometheus = prometheus_with(&site.namespace, &[("shop-a", 1, 503)]).await;
    // On a busy machine, Prometheus can take longer than a deploy waits for it.
    eventually(async || {
        let outcome = site.home.run(&["deploy", "--prometheus", &prometheus.url]).await.success();
        funcboard_tests::contains(outcome.stderr, "warning: shop-a: Failed. Revision 00001 failed")
    })
    .await;
}
