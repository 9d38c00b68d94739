//! The past, from a server that plays Loki.

use funcboard_api::LogPage;
use funcboard_cluster::now;
use funcboard_tests::{api_server::ApiServer, browser::Browser, kubelet::Kubelet, loki::Loki};

use super::home_with_loki;

/// Each printed line without its first two words, which are its time and its pod.
fn messages(printed: &str) -> String {
    let message = |line: &str| Vec::from_iter(line.split(' ').skip(2)).join(" ") + "\n";
    printed.lines().map(message).collect()
}

fn numbered(prefix: &str, numbers: std::ops::Range<usize>) -> String {
    numbers.map(|number| format!("{prefix} {number}\n")).collect()
}

#[tokio::test]
async fn pages_of_history_join_the_live_lines_with_no_gap_or_repeat() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "paged").await;
    let namespace = &function.namespace;
    let loki = Loki::start().await;
    let kubelet = Kubelet::shared().await;
    loki.add(
        namespace,
        "paged-00001-deployment-6d4f9-zzzzz",
        now() - 7_200,
        &numbered("old", 0..1_500),
    );
    let pod = "paged-00001-deployment-abc-a";
    kubelet.write(pod, "user-container.open", "");
    kubelet.write(pod, "user-container", &numbered("new", 0..10));
    // The store lags behind the pod. A real pod's name has no vowels after its Deployment's, so it
    // gets that name.
    let labels =
        [("k8s_namespace_name", &**namespace), ("k8s_deployment_name", "paged-00001-deployment")];
    for (time, line) in &kubelet.written(pod, "user-container")[..6] {
        loki.add_line(&labels, *time, line);
    }
    let gateway = home_with_loki(namespace, &loki).await.serve(&[]).await;
    let expected = [numbered("old", 0..1_500), numbered("new", 0..10)].concat();
    let printed = gateway.home.run(&["logs", "paged", "--since", "3h"]).await.success();
    assert_eq!(messages(&printed.stdout), expected);

    let browser = Browser::open(&gateway, &format!("{}?tab=logs", function.page())).await;
    browser
        .sees(["new 9", "old 1499", &format!("Source of the history: Loki at {}", loki.url)])
        .await;
    kubelet.write(pod, "user-container", "new 10");
    browser.sees_in("log", "Log lines", "new 10").await;
    while !browser.text().await.contains("1,511 lines") {
        browser.click("button", "Show earlier lines").await;
        browser.sees_no("Loading the history").await;
    }
    browser.click("button", "Download").await;
    let saved = String::from_utf8(browser.downloaded("paged.log").await).unwrap();
    assert_eq!(messages(&saved), expected + "new 10\n");
    browser.fill("searchbox", "Search the logs", "old 77").await;
    browser.sees("11 lines.").await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn tail_limits_the_matches_of_a_search_in_the_history() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "pay").await;
    let loki = Loki::start().await;
    for number in 1..=5 {
        let pod = "pay-00001-deployment-6d4f9-zzzzz";
        loki.add(&function.namespace, pod, now() - 600 + number, &format!("declined {number}"));
    }
    let home = home_with_loki(&function.namespace, &loki).await;
    let printed = home.run(&["logs", "pay", "--grep", "declined", "--tail", "2"]).await.success();
    let numbers = printed.stdout.lines().filter_map(|line| line.rsplit(' ').next());
    assert_eq!(Vec::from_iter(numbers), ["4", "5"]);
}

#[tokio::test]
async fn a_page_never_cuts_through_the_lines_of_one_instant() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "tied").await;
    let loki = Loki::start().await;
    let labels =
        [("namespace", &*function.namespace), ("pod", "tied-00001-deployment-6d4f9-zzzzz")];
    let then = i128::from(now() - 60);
    for number in 0..50 {
        loki.add_line(&labels, (then + number / 7) * 1_000_000_000, &number.to_string());
    }
    let gateway = home_with_loki(&function.namespace, &loki).await.serve(&[]).await;
    for limit in [3, 7, 10, 999_999] {
        let mut read = Vec::new();
        let mut before = String::new();
        loop {
            let page: LogPage = gateway
                .get(&function.route(&format!("/logs?limit={limit}{before}")))
                .await
                .unwrap();
            read.splice(..0, page.lines.iter().map(|line| line.text.parse::<u32>().unwrap()));
            let Some(earlier) = page.earlier else { break };
            before = format!("&before={earlier}");
        }
        assert_eq!(read, Vec::from_iter(0..50), "{limit}");
    }
}
