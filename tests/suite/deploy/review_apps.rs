//! An environment with a pattern for its name gets a namespace for each branch.

use funcboard_tests::{assert_contains, knative::collection};

use super::{Site, TWO_FUNCTIONS};

/// The site's own namespace is production's.
async fn site_with_review_apps() -> Site {
    let site = Site::new().await.with_variable("KUBE_NAMESPACE", "");
    let production = &site.namespace;
    let environments = format!(
        "[[environments]]\nname = 'production'\nnamespaces = ['{production}']\n\
         [[environments]]\nname = 'review/*'\nnamespaces = ['{production}-review-*']\n"
    );
    site.home.write("funcboard.toml", environments);
    site.define(TWO_FUNCTIONS);
    site
}

/// Deploys to production, and then becomes the job of the branch `fix`.
async fn site_in_review_job() -> Site {
    let site = site_with_review_apps().await;
    site.deploy(&["-e", "production"]).await.success();
    site.with_variable("CI_ENVIRONMENT_NAME", "review/fix")
}

fn review_namespace(site: &Site) -> String {
    format!("{}-review-fix", site.namespace)
}

async fn count_review_functions(site: &Site) -> usize {
    let services = site.server.get(&collection(&review_namespace(site), "services")).await;
    services["items"].as_array().unwrap().len()
}

#[tokio::test]
async fn a_deploy_must_choose_among_several_environments() {
    let site = site_with_review_apps().await;
    assert_contains(site.deploy(&[]).await.failure(), "Choose one with -e: production, review/*");
}

#[tokio::test]
async fn a_review_app_gets_its_own_namespace() {
    let site = site_in_review_job().await;
    let plan = site.deploy(&["--dry-run"]).await.success().stdout;
    assert_contains(plan, &format!("create    Namespace {}", review_namespace(&site)));
    site.deploy(&[]).await.success();
    assert_eq!(count_review_functions(&site).await, 2);
}

#[tokio::test]
async fn delete_stops_only_the_review_app_even_when_its_file_is_broken() {
    let site = site_in_review_job().await;
    site.deploy(&[]).await.success();
    site.define("  broken: {runtime: ruby}\n");
    site.home.run(&["delete"]).await.success();
    assert_eq!(count_review_functions(&site).await, 0);
    assert_eq!(site.names("services").await.len(), 2);
}
