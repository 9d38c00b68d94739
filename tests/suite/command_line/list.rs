//! `funcboard list`.

use funcboard_tests::{
    api_server::ApiServer,
    assert_contains,
    gateway::{Home, binary},
    knative::{Deployed, crashing_pod},
};
use serde_json::{Value, json};

/// Deploys the functions `idle` and `broken` in a new namespace, and returns the latter.
async fn home_with_a_broken_function() -> (Home, Deployed<'static>) {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    server.deploy(&namespace, "idle").await.scale_to_zero().await;
    let broken = server.deploy(&namespace, "broken").await;
    let pod_status = format!("{}/status", broken.pod_path(1, "a"));
    server.patch(&pod_status, json!({"status": crashing_pod()})).await;
    (Home::with_kubeconfig(&server.admin_kubeconfig()), broken)
}

#[tokio::test]
async fn list_prints_the_verdicts_as_json() {
    let (home, broken) = home_with_a_broken_function().await;
    let printed = home.run(&["list", "-n", &broken.namespace, "-o", "json"]).await.success();
    let list: Value = serde_json::from_str(&printed.stdout).unwrap();
    let row = &list["functions"][0];
    assert_eq!(row["environment"], "test");
    assert_eq!(row["namespace"], broken.namespace);
    assert_eq!(row["name"], "broken");
    assert_eq!(row["status"], "Failed");
    assert_eq!(row["cause"], "Revision 00001 exits with code 3: fatal: KEY is not set.");
    assert_eq!(row["url"], format!("http://{}", broken.host()));
    assert_eq!(row["description"], "All about broken");
    assert_eq!(list["environments"][0]["state"], "live");
}

#[tokio::test]
async fn list_prints_the_verdicts_as_a_table() {
    let (home, broken) = home_with_a_broken_function().await;
    let table = home.run(&["-n", &broken.namespace, "list"]).await.success().stdout;
    let rows: Vec<Vec<_>> =
        table.lines().map(|line| line.split_whitespace().skip(2).take(3).collect()).collect();
    assert_eq!(
        rows,
        [["NAME", "STATUS", "PODS"], ["broken", "Failed", "0/1"], ["idle", "Idle", "0/0"]]
    );
}

#[tokio::test]
async fn list_warns_once_that_it_cannot_see_failed_requests() {
    let (home, broken) = home_with_a_broken_function().await;
    let warnings = home.run(&["-n", &broken.namespace, "list"]).await.success().stderr;
    assert_eq!(warnings.lines().count(), 1);
    assert_contains(warnings, "warning: test: Failed requests cannot be seen");
}

#[tokio::test]
async fn list_passes_no_control_character_to_the_terminal() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let text = "a\u{9b}2J\u{202e}b";
    server
        .patch(&function.path(), json!({"metadata": {"annotations": {"description": text}}}))
        .await;
    function.set_status(json!({"url": format!("http://a.invalid/{text}")})).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let list = async |format| {
        home.run(&["list", "-n", &function.namespace, "-o", format]).await.success().stdout
    };
    assert_contains(list("table").await, "a\u{fffd}2J\u{fffd}b");
    assert_contains(list("json").await, r#""description": "a\u009b2J\u202eb""#);
}

#[tokio::test]
async fn list_reads_more_namespaces_than_the_soft_limit_of_open_files_has_room_for() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let others: String = (0..30).map(|number| format!(" -n empty-{number}")).collect();
    let script =
        format!(r#"ulimit -Sn 32 && exec "$0" list -o json -n {}{others}"#, function.namespace);
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let printed =
        home.run_program("sh", &["-c", &script, binary().to_str().unwrap()]).await.success().stdout;
    let list: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(list["environments"][0]["state"], "live");
    assert!(!printed.contains("open files"), "{printed}");
}
