//! Reading a log on the page: its structure, its filters, and keeping one's place.

use funcboard_tests::{browser::Browser, gateway::Home, knative::*, kubelet::Kubelet, *};
use serde_json::json;

use crate::fixture::Fixture;

/// Has the function's pod log four entries in six lines, and opens the page of its logs.
async fn open_mixed_log(fixture: &Fixture, pod: &str) -> Browser {
    let kubelet = Kubelet::shared().await;
    kubelet.write(pod, "user-container.open", "");
    let lines = [
        r#"{"level": 30, "msg": "paid", "user": {"id": "ada"}}"#,
        r#"{"severity": "WARNING", "message": "slow", "user": {"id": "max"}}"#,
        "\u{1b}[31mERROR\u{1b}[0m: payment refused",
        "RangeError: too far\n    at walk (/app/index.js:2:9)\n    at run (/app/index.js:7:1)",
    ];
    kubelet.write(pod, "user-container", &lines.join("\n"));
    Browser::open(&fixture.gateway, &format!("{}?tab=logs", fixture.function.page())).await
}

#[tokio::test]
async fn entries_are_filtered_by_their_structure() {
    let fixture = Fixture::new("structured-lines").await;
    let pod = "structured-lines-00001-deployment-abc-a";
    let browser = open_mixed_log(&fixture, pod).await;
    let sees_entries = async |count: u64| {
        let script = "return document.querySelectorAll('.log > div > :not(button)').length";
        eventually(async || equals(browser.script(script).await, json!(count))).await;
    };

    // An entry's fields are hidden at first.
    let shown = browser.sees_in("log", "Log lines", ["INFO paid", "WARN slow", "at run"]).await;
    assert!(!shown.contains("ada"), "{shown}");
    sees_entries(4).await;
    browser.choose("Level", "Warnings and errors").await;
    sees_entries(3).await;
    browser.choose("Level", "All levels").await;
    sees_entries(4).await;

    // A click on a field's value searches for it.
    browser.script("document.querySelector('.log summary').click()").await;
    browser.find("button", "ada").await;
    browser.look("logs-structure").await;
    browser.click("button", "ada").await;
    sees_entries(1).await;
    assert_eq!(browser.value("searchbox", "Search the logs").await, "user.id=ada");

    // A search and a download both see the line without its colours.
    browser.fill("searchbox", "Search the logs", "ERROR: payment").await;
    browser.sees(["payment refused", "1 line."]).await;
    browser.click("button", "Download").await;
    let saved = String::from_utf8(browser.downloaded("structured-lines.log").await).unwrap();
    let (time, rest) = saved.split_once(' ').unwrap();
    assert!(time.parse::<jiff::Timestamp>().is_ok(), "{saved}");
    assert_eq!(rest, format!("{pod} ERROR: payment refused\n"));
    browser.fill("searchbox", "Search the logs", "").await;
    sees_entries(4).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn no_line_is_lost_by_looking_elsewhere() {
    let fixture = Fixture::new("kept-lines").await;
    let Fixture { server, function, gateway, .. } = &fixture;
    let kubelet = Kubelet::shared().await;
    let pod = "kept-lines-00001-deployment-abc-a";
    let browser = open_mixed_log(&fixture, pod).await;
    browser.sees_in("log", "Log lines", ["INFO paid", "WARN slow", "at run"]).await;

    // What is written while another tab is shown outlasts its pod.
    browser.click("link", "Revisions").await;
    browser.find("region", "History").await;
    kubelet.write(pod, "user-container", "last words");
    gateway.until_logged("test", &format!("{}/kept-lines", function.namespace), "last words").await;
    browser.click("link", "Logs").await;
    browser.sees("Following 1 pod. 7 lines.").await;
    server.delete(&format!("{}?gracePeriodSeconds=0", function.pod_path(1, "a"))).await;
    browser.sees("No pod is running").await;
    browser.click("link", "Overview").await;
    browser.find("region", "Pods").await;
    browser.click("link", "Logs").await;
    browser.click("checkbox", "Previous run").await;
    browser.sees("No container has restarted. 0 lines.").await;
    browser.click("checkbox", "Previous run").await;
    browser.sees(["last words", "7 lines."]).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn the_line_that_is_being_read_stays_in_place() {
    let fixture = Fixture::new("scrolled").await;
    let Fixture { function, gateway, .. } = &fixture;
    let kubelet = Kubelet::shared().await;
    let pod = "scrolled-00001-deployment-abc-a";
    let lines = |numbers: std::ops::Range<u32>| {
        numbers.map(|number| format!("line {number}.\n")).collect::<String>()
    };
    kubelet.write(pod, "user-container.open", "");
    kubelet.write(pod, "user-container", &lines(0..300));
    let browser = Browser::open(gateway, &format!("{}?tab=logs", function.page())).await;
    browser.sees("line 299.").await;
    browser.script("document.querySelector('.log').scrollTop = -2000").await;
    browser.find("button", "Resume").await;
    let in_the_middle = "const box = document.querySelector('.log').getBoundingClientRect();
                         return document.elementFromPoint(box.left + 300, box.top + 100).textContent";
    let being_read = browser.script(in_the_middle).await;
    assert_contains(&being_read, "line ");
    kubelet.write(pod, "user-container", &lines(300..900));
    browser.sees("Paused, with 600 lines since").await;
    assert_eq!(browser.script(in_the_middle).await, being_read);
    browser.script("document.querySelector('.log').scrollTop = 0").await;
    browser.sees_instead("line 899.", "Paused").await;
}

#[tokio::test]
async fn a_failing_init_container_is_offered() {
    let fixture = Fixture::new("migrating").await;
    let Fixture { server, function, gateway, .. } = &fixture;
    let kubelet = Kubelet::shared().await;
    let running = "migrating-00001-deployment-abc-a";
    kubelet.write(running, "user-container.open", "");
    kubelet.write(running, "user-container", "still serving");
    let browser = Browser::open(gateway, &format!("{}?tab=logs", function.page())).await;
    browser.sees("still serving").await;

    let pod = "migrating-00001-deployment-abc-b";
    let mut initialising = server.get(&function.pod_path(1, "a")).await;
    initialising["metadata"] = json!({"name": pod, "labels": initialising["metadata"]["labels"]});
    initialising["spec"]["initContainers"] = json!([{"name": "migrate", "image": "a"}]);
    initialising["status"] =
        json!({"phase": "Pending", "initContainerStatuses": crashing_pod()["containerStatuses"]});
    initialising["status"]["initContainerStatuses"][0]["name"] = json!("migrate");
    kubelet.write(pod, "migrate", "no such column");
    server.create(&collection(&function.namespace, "pods"), &initialising).await;
    browser.choose("Container", "migrate").await;
    browser.sees_in("log", "Log lines", "no such column").await;
    browser.click("link", "Overview").await;
    browser.find("image", &format!("Pod {pod}: failing (CrashLoopBackOff), 4 restarts")).await;
}

#[tokio::test]
async fn a_failing_function_on_the_local_cluster_is_traced_from_a_test_call_to_its_fix() {
    let home = Home::empty();
    home.write("serverless.yml", "service: s\nfunctions:\n  fails: {}\n");
    let code =
        "module.exports = (body) => { console.log('got', body); throw new RangeError('too far') }";
    home.write("functions/fails/index.js", code);
    let gateway = home.serve(&["--local", "."]).await;
    let browser = Browser::open(&gateway, "/functions/local/default/s-fails").await;

    // Each call shows the lines that it logged, and links to them.
    for body in ["first", "second"] {
        browser.fill("textbox", "Body", body).await;
        browser.click("button", "Send").await;
        browser
            .sees_in("log", "Logged by this call", [&*format!("got {body}"), "failed with 500"])
            .await;
    }
    browser
        .sees_in("region", "Errors", ["RangeError: too far", "2 times", "POST / answered 500"])
        .await;
    browser.click("link", "Logs of this request").await;
    let shown =
        browser.sees_in("log", "Log lines", ["got second", "ERROR POST / failed with 500"]).await;
    assert!(!shown.contains("got first"), "{shown}");

    // A save replaces the revision and its process, whose lines are kept.
    gateway.home.write("functions/fails/index.js", "module.exports = () => 'mended'");
    browser.click("link", "Revisions").await;
    browser.sees("00002").await;
    eventually(async || {
        let detail: funcboard_api::Detail =
            gateway.get("/environments/local/namespaces/default/functions/s-fails").await.unwrap();
        equals(detail.revisions.last().unwrap().pods.len(), 0)
    })
    .await;
    assert_contains(
        gateway.home.run(&["logs", "s-fails", "--grep", "got"]).await.success().stdout,
        "got first",
    );

    // The file's mistakes show on every page.
    gateway.home.write("serverless.yml", "service: s\nfunctions:\n  fails: {scael: 1}\n");
    browser.sees(["serverless.yml:3", "scael"]).await;
}
