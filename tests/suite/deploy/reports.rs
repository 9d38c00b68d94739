//! `render`, a dry run, JSON, Markdown and the dotenv report all show what a deploy does.

use funcboard_tests::{knative::ready_pod, *};
use serde_json::{Value, json};

use super::Site;

#[tokio::test]
async fn render_shows_the_pod_that_a_deploy_applies() {
    let site = Site::new().await;
    site.define("  a: {}\n");
    site.home.write("functions/a/index.js", "module.exports = () => `${1}`");
    site.home.write("rendered.yaml", site.home.run(&["render"]).await.success().stdout);
    site.deploy(&[]).await.success();
    let as_json =
        ["create", "--dry-run=client", "--validate=false", "-o=json", "-f", "rendered.yaml"];
    let rendered: Value =
        serde_json::from_str(&site.home.run_program("kubectl", &as_json).await.success().stdout)
            .unwrap();
    let applied = site.service("shop-a").await;
    assert_eq!(rendered["spec"]["template"]["spec"], applied["spec"]["template"]["spec"]);
}

/// The next deploy changes `shop-a` and deletes `shop-b`.
async fn site_with_pending_changes() -> Site {
    let site = Site::new().await;
    site.define("  a: {image: r.invalid/a:1}\n  b: {image: r.invalid/b}\n");
    site.deploy(&[]).await.success();
    site.define("  a: {image: r.invalid/a:2}\n");
    site
}

#[tokio::test]
async fn the_markdown_report_shows_the_plan() {
    let site = site_with_pending_changes().await;
    let markdown = site.deploy(&["--dry-run", "-o", "markdown"]).await.success().stdout;
    for part in ["shop-b", "```diff", "image: r.invalid/a:2"] {
        assert_contains(&markdown, part);
    }
}

/// Gives the action, the name and `done` of each step in a JSON report.
fn steps_of(report: &str) -> Value {
    let report: Value = serde_json::from_str(report).unwrap();
    let steps = report["steps"].as_array().unwrap();
    steps.iter().map(|step| json!([step["action"], step["name"], step["done"]])).collect()
}

#[tokio::test]
async fn the_json_report_of_a_dry_run_calls_no_step_done() {
    let site = site_with_pending_changes().await;
    let report = site.deploy(&["--dry-run", "-o", "json"]).await.success().stdout;
    assert_eq!(
        steps_of(&report),
        json!([["change", "shop-a", false], ["delete", "shop-b", false]])
    );
}

#[tokio::test]
async fn the_json_report_of_a_deploy_calls_each_step_done() {
    let site = site_with_pending_changes().await;
    let report = site.deploy(&["-o", "json"]).await.success().stdout;
    assert_eq!(steps_of(&report), json!([["change", "shop-a", true], ["delete", "shop-b", true]]));
}

#[tokio::test]
async fn the_dotenv_report_has_the_address_of_the_function() {
    let site = Site::new().await;
    site.define("  a: {image: r.invalid/a}\n");
    let deploy = site.home.run(&["deploy", "--dotenv", "deploy.env"]);
    let (outcome, ()) = tokio::join!(deploy, site.reconcile("shop-a", 1, ready_pod()));
    outcome.success();
    let url = format!("http://shop-a.{}.functions.invalid", site.namespace);
    let report = std::fs::read_to_string(site.home.path().join("deploy.env")).unwrap();
    assert_eq!(report, format!("FUNCBOARD_URL={url}\nFUNCBOARD_URL_SHOP_A={url}\n"));
}
