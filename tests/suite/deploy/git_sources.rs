//! Functions and includes that come from a Git repository.

use funcboard_knative::fields::container_of;
use funcboard_kubernetes::json::variable;
use funcboard_tests::assert_contains;

use super::Site;

/// The function `a` has a remote source, and the function `included` comes from a remote include.
async fn site_with_remote_repository() -> Site {
    let site = Site::new().await;
    site.home.write("remote/serverless.yml", "functions:\n  included: {source: sub}\n");
    site.home.write("remote/sub/main.py", "def handler(event, context): return '$(HOME)'\n");
    let script = "cd remote && git init -q . && git add . && git -c user.name=a -c user.email=a@a.invalid commit -qm \
        a && git tag v1";
    site.home.run_program("sh", &["-c", script]).await.success();
    let url = format!("file://{}/remote", site.home.path().display());
    site.define(&format!(
        "  a: {{source: '{url}', revision: v1, buildargs: [DIRECTORY=sub]}}\ninclude: ['{url}']\n"
    ));
    site
}

#[tokio::test]
async fn validate_fetches_nothing() {
    let site = site_with_remote_repository().await;
    let validated = site.home.run(&["validate"]).await.success();
    assert_contains(validated.stderr, "Only funcboard deploy fetches it");
}

#[tokio::test]
async fn deploy_fetches_remote_code() {
    let site = site_with_remote_repository().await;
    site.deploy(&[]).await.success();
    for name in ["shop-a", "shop-included"] {
        let service = site.service(name).await;
        assert_eq!(
            variable(container_of(&service), "FUNCBOARD_FILE_1"),
            Some("main.py\ndef handler(event, context): return '$$(HOME)'\n")
        );
    }
}
