//! Installing through the gateway, and from its page.

use funcboard_api::{ErrorKind, InstallPlan, InstallProgress, InstallState};
use funcboard_tests::{api_server::ApiServer, browser::Browser, gateway::Gateway, *};
use serde_json::{Value, json};
use thirtyfour::Key;

use super::{cluster::*, release::Release};

const INSTALLATION: &str = "/environments/test/installation";

async fn refusal(gateway: &Gateway, body: Value) -> ErrorKind {
    gateway.post::<InstallPlan>(&format!("{INSTALLATION}/apply"), body).await.unwrap_err().kind
}

/// The steps share one API server of their own, which is slow to start.
#[tokio::test]
async fn the_page_takes_an_empty_cluster_to_a_ready_knative() {
    let server = ApiServer::start().await;
    let release = Release::serve().await;
    let gateway = release.home(&server.admin_kubeconfig()).serve(&[]).await;
    let read_only = release.home(&server.admin_kubeconfig()).serve(&["--read-only"]).await;

    assert_a_read_only_gateway_installs_nothing(&read_only).await;
    assert_a_request_cannot_choose_the_source(&gateway, &release).await;
    assert_a_request_applies_only_the_plan_that_it_saw(&gateway).await;
    assert!(!has_definitions(&server).await);

    let browser = Browser::open(&gateway, "/environments/test?eventing").await;
    show_the_plan(&browser).await;
    assert!(!has_definitions(&server).await);
    apply_the_plan_by_keyboard(&browser, &gateway, &server).await;
    assert_every_gateway_shows_the_start(&browser, &read_only, &server).await;
    start_workloads(&server).await;
    assert_everything_is_in_place(&browser).await;
    browser.assert_console_is_clean().await;

    assert_an_invalid_domain_is_refused(&browser).await;
    assert_a_read_only_page_cannot_apply_its_plan(&browser, &read_only).await;
    go_to_environment(&browser, &read_only, "nowhere").await;
    browser.sees("Environment not found").await;

    let without_rights = server.kubeconfig(json!({"token": server.user().token}), None);
    let developer = release.home(&without_rights).serve(&[]).await;
    assert_a_developer_is_offered_no_installation(&browser, &developer).await;
}

async fn assert_a_read_only_gateway_installs_nothing(read_only: &Gateway) {
    assert_eq!(refusal(read_only, json!({})).await, ErrorKind::ReadOnly);
    assert_contains(
        read_only.log(),
        r#"install-knative who="token holder" environment="test" outcome="ReadOnly""#,
    );
}

async fn assert_a_request_cannot_choose_the_source(gateway: &Gateway, release: &Release) {
    assert_eq!(refusal(gateway, json!({"from": release.url})).await, ErrorKind::Invalid);
}

async fn assert_a_request_applies_only_the_plan_that_it_saw(gateway: &Gateway) {
    let plan: InstallPlan = gateway.post(&format!("{INSTALLATION}/plan"), json!({})).await.unwrap();
    assert_eq!(
        refusal(gateway, json!({"eventing": true, "fingerprint": plan.fingerprint})).await,
        ErrorKind::Conflict
    );
}

async fn show_the_plan(browser: &Browser) {
    browser.sees_in("listitem", "Knative Serving", "It is not installed").await;
    assert!(browser.find("checkbox", "Include Eventing…").await.is_selected().await.unwrap());
    browser.fill("textbox", "Domain", "fn.invalid").await;
    browser.press(Key::Enter).await;
    browser.sees_in("group", "Plan", "Knative Eventing 1.22.2").await;
    browser.look("setup-plan").await;
}

async fn apply_the_plan_by_keyboard(browser: &Browser, gateway: &Gateway, server: &ApiServer) {
    // The two scrape configurations come before the button.
    for _ in 0..3 {
        browser.driver.action_chain().send_keys(Key::Tab).perform().await.unwrap();
    }
    browser.press(Key::Enter).await;
    browser.sees("The plan is applied").await;
    assert_contains(
        gateway.log(),
        r#"--eventing who="token holder" environment="test" outcome="done""#,
    );
    assert_eq!(serving_config(server, "config-domain").await["fn.invalid"], "");
}

async fn assert_every_gateway_shows_the_start(
    browser: &Browser,
    other_gateway: &Gateway,
    server: &ApiServer,
) {
    add_stuck_pod(server).await;
    browser.sees_in("listitem", "Serving", "controller: ImagePullBackOff").await;
    browser.sees_in("listitem", "Knative Serving", "not ready").await;
    browser.look("setup-starting").await;
    let progress: InstallProgress = other_gateway.get(INSTALLATION).await.unwrap();
    assert_eq!(progress.serving.state, InstallState::Starting);
    assert_eq!(progress.eventing.state, InstallState::Starting);
}

async fn assert_everything_is_in_place(browser: &Browser) {
    browser.sees_in("listitem", "Eventing", "4 of 4 workloads are ready").await;
    browser.sees_in("listitem", "Knative Serving", "its 2 workloads are ready").await;
    browser.click("button", "Show the plan").await;
    browser.sees("Everything is in place").await;
}

async fn assert_an_invalid_domain_is_refused(browser: &Browser) {
    browser.fill("textbox", "Domain", "not a domain").await;
    browser.sees_no("Everything is in place").await;
    browser.press(Key::Enter).await;
    browser.sees_in("group", "Plan", "is not a domain").await;
}

async fn go_to_environment(browser: &Browser, gateway: &Gateway, name: &str) {
    browser.go(&format!("{}/environments/{name}#token={}", gateway.address, gateway.token)).await;
}

async fn assert_a_read_only_page_cannot_apply_its_plan(browser: &Browser, read_only: &Gateway) {
    go_to_environment(browser, read_only, "test").await;
    browser.fill("textbox", "Domain", "other.invalid").await;
    browser.press(Key::Enter).await;
    browser.sees_in("group", "Plan", "This gateway is read-only").await;
}

async fn assert_a_developer_is_offered_no_installation(browser: &Browser, developer: &Gateway) {
    go_to_environment(browser, developer, "test").await;
    browser.sees_in("region", "Installation", "so you cannot install it").await;
    browser.sees_in("listitem", "Rights", "Failed").await;
    assert_eq!(browser.names("button").await, ["Check again"]);
    assert_eq!(
        browser.names("alert").await,
        [""; 0],
        "lacking an administrator's rights is no fault"
    );
    browser.look("setup-forbidden").await;
}
