//! Logs through the real API server, from a kubelet of the tests' own.

use funcboard_tests::{browser::Browser, gateway::Home, knative::*, kubelet::Kubelet, *};
use serde_json::json;

use crate::fixture::Fixture;

/// The function has a running pod and a crashing one, which have logged three lines by turns. The
/// shared kubelet knows a pod only by its name, so each test needs a name of its own.
async fn function_with_two_pods(name: &str) -> Fixture {
    let fixture = Fixture::new(name).await;
    let kubelet = Kubelet::shared().await;
    fixture.function.add_revision(2).await;
    fixture.function.add_pod(2, "b", crashing_pod()).await;
    let running = format!("{name}-00001-deployment-abc-a");
    let crashing = format!("{name}-00002-deployment-abc-b");
    kubelet.write(&crashing, "user-container.previous", "fatal: KEY is not set");
    kubelet.write(&running, "user-container.open", "");
    kubelet.write(&running, "user-container", "one");
    kubelet.write(&crashing, "user-container", "two \u{1b}]0;title\u{7}\u{8}");
    kubelet.write(&running, "user-container", "<b>three</b>");
    fixture
}

async fn printed_logs(fixture: &Fixture, flags: &[&str]) -> String {
    let command = ["logs", &fixture.function.name, "-n", &fixture.function.namespace];
    fixture.gateway.home.run(&[&command[..], flags].concat()).await.success().stdout
}

#[tokio::test]
async fn the_command_merges_the_logs_of_all_pods() {
    let fixture = function_with_two_pods("logs-merged").await;
    assert_eq!(
        printed_logs(&fixture, &[]).await,
        "00001-a one\n00002-b two \u{fffd}\n00001-a <b>three</b>\n"
    );
}

#[tokio::test]
async fn the_command_prints_a_crashed_containers_previous_run() {
    let fixture = function_with_two_pods("logs-previous").await;
    assert_eq!(printed_logs(&fixture, &["--previous"]).await, "00002-b fatal: KEY is not set\n");
}

#[tokio::test]
async fn each_control_of_the_page_acts_on_the_merged_log() {
    let fixture = function_with_two_pods("logged").await;
    let kubelet = Kubelet::shared().await;
    let first = "logged-00001-deployment-abc-a";
    let browser =
        Browser::open(&fixture.gateway, &format!("{}?tab=logs", fixture.function.page())).await;
    browser.sees_in("log", "Log lines", "<b>three</b>").await;

    // A line that comes during a pause is held back.
    browser.click("button", "Pause").await;
    kubelet.write(first, "user-container", "four");
    assert!(!browser.sees("Paused, with 1 line since").await.contains("four"));
    browser.click("button", "Resume").await;
    browser.sees("Following 2 pods. 4 lines.").await;

    // A search narrows the page and the download.
    browser.fill("searchbox", "Search the logs", "FOUR").await;
    browser.sees("Following 2 pods. 1 line.").await;
    browser.click("button", "Download").await;
    assert!(browser.downloaded("logged.log").await.ends_with(format!("{first} four\n").as_bytes()));
    browser.fill("searchbox", "Search the logs", "").await;

    // One revision, or the previous run, can be chosen.
    browser.choose("Revision", "logged-00001").await;
    browser.sees("Following 1 pod. 3 lines.").await;
    browser.choose("Revision", "All revisions").await;
    browser.click("checkbox", "Previous run").await;
    browser.sees_in("log", "Log lines", "fatal: KEY is not set").await;
}

#[tokio::test]
async fn the_command_names_the_missing_right_to_read_logs() {
    let fixture = function_with_two_pods("logs-denied").await;
    let namespace = &fixture.function.namespace;
    let server = fixture.server;
    let user = fixture.server.user();
    server.let_view(&user.name, namespace).await;
    server.grant(&user.name, namespace, "", &["pods"], &["list", "watch"]).await;
    let restricted =
        Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), Some(namespace)));
    for flags in [&[][..], &["--follow"]] {
        assert_contains(
            restricted.run(&[&["logs", "logs-denied"], flags].concat()).await.failure(),
            "pods/log",
        );
    }
}

#[tokio::test]
async fn only_a_pod_that_was_there_before_is_read_from_its_tail() {
    let fixture = Fixture::new("tailed").await;
    let kubelet = Kubelet::shared().await;
    for pod in ["tailed-00001-deployment-abc-a", "tailed-00001-deployment-abc-b"] {
        for number in 0..1_200 {
            kubelet.write(pod, "user-container", &format!("line {number}"));
        }
    }
    let browser =
        Browser::open(&fixture.gateway, &format!("{}?tab=logs", fixture.function.page())).await;
    browser.sees("Following 1 pod. 1,000 lines.").await;
    fixture.function.add_pod(1, "b", ready_pod()).await;
    browser.sees("Following 2 pods. 2,200 lines.").await;
}

#[tokio::test]
async fn the_page_follows_a_function_from_zero_through_a_flood_of_lines() {
    let home = Home::empty();
    let scaling = "{autoscaling.knative.dev/initial-scale: 0, autoscaling.knative.dev/window: 6s}";
    home.write(
        "serverless.yml",
        format!("service: s\nfunctions:\n  noisy: {{annotations: {scaling}}}\n"),
    );
    let flood = "for (let n = 1; n <= 30000; n++) { console.log('line', n); if (n % 500 == 0) await new Promise((go) \
        => setTimeout(go, 100)) }";
    let body = format!("console.log('called'); if (body) {{ {flood} }} return 'ok'");
    home.write(
        "functions/noisy/index.js",
        format!("module.exports = async (body) => {{ {body} }}"),
    );
    let gateway = home.serve(&["--local", "."]).await;
    let browser = Browser::open(&gateway, "/functions/local/default/s-noisy?tab=logs").await;

    // The log waits for a pod, and outlasts it.
    browser.sees("No pod is running. Waiting for the next one. 0 lines.").await;
    browser.click("button", "Send").await;
    browser.sees_in("log", "Log lines", "called").await;
    browser.sees("No pod is running. Waiting for the next one. 2 lines.").await;
    browser.look("logs").await;

    // The page stays bounded in a flood.
    browser.fill("textbox", "Body", "flood").await;
    browser.click("button", "Send").await;
    browser.sees_in("log", "Log lines", "line 30000").await;
    browser.sees("10,000 lines. 20,004 older lines dropped.").await;
    let elements = browser.script("return document.querySelectorAll('*').length").await;
    assert!(elements.as_u64().unwrap() < 1_500, "{elements}");
    browser.assert_console_is_clean().await;
}
