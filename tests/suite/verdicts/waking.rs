//! Verdicts on a function that a request has woken, which follow from events and from the time.

use funcboard_api::{Detail, Reason, Status};
use funcboard_tests::{
    api_server::ApiServer,
    equals, eventually,
    gateway::{Gateway, Home},
    knative::{Deployed, condition},
};
use serde_json::json;

use super::{ago, refuse_pod, set_revision_status, verdict};

/// Leaves the function as a request that wakes it does, before any pod has been made.
async fn wake(server: &ApiServer, function: &Deployed<'_>, since: String) {
    function.scale_to_zero().await;
    let queued = json!({"type": "Active", "status": "Unknown", "reason": "Queued", "lastTransitionTime": since});
    set_revision_status(
        server,
        function,
        json!({"conditions": [queued, condition("Ready", "True")]}),
    )
    .await;
}

/// A request has woken the function, and only an event says that its pod was refused.
async fn function_over_its_quota() -> (Gateway, Deployed<'static>) {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    wake(server, &function, ago(0)).await;
    refuse_pod(server, &function).await;
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &function.namespace]).await;
    (gateway, function)
}

#[tokio::test]
async fn the_first_read_of_the_page_has_what_only_an_event_says() {
    let (gateway, function) = function_over_its_quota().await;
    let page: Detail = gateway.get(&function.route("")).await.unwrap();
    assert_eq!(verdict(&page.function), (Status::Failed, Reason::Quota));
    assert_eq!(page.events.len(), 1);
}

#[tokio::test]
async fn the_first_read_of_the_list_has_what_only_an_event_says() {
    let (gateway, function) = function_over_its_quota().await;
    let page: Detail = gateway.get(&function.route("")).await.unwrap();
    let list = gateway.home.list(&["-n", &function.namespace]).await;
    assert_eq!(verdict(&list.functions[0]), (Status::Failed, Reason::Quota));
    assert_eq!(*list.functions[0], page.function);
}

#[tokio::test]
async fn an_event_changes_a_list_that_is_open() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    wake(server, &function, ago(0)).await;
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &function.namespace]).await;
    eventually(async || equals(gateway.list().await.functions[0].reason, Reason::Starting)).await;
    refuse_pod(server, &function).await;
    eventually(async || equals(gateway.list().await.functions[0].reason, Reason::Quota)).await;
}

#[tokio::test]
async fn a_status_changes_when_only_time_has_passed() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &function.namespace]).await;
    gateway.list().await;
    // Its requests time out after 300 s, which is 10 s from now.
    wake(server, &function, ago(290)).await;
    for expected in [(Status::Ready, Reason::Stalled), (Status::Failed, Reason::NotReady)] {
        eventually(async || equals(verdict(&gateway.list().await.functions[0]), expected)).await;
    }
}
