//! The key `check`, `funcboard check`, and what `invoke` can expect.

use funcboard_tests::{gateway::Outcome, *};

use super::{FUNCTION, Release};

const CHECKS: &str =
    "check: [{path: '/healthz?key=MARKER'}, {method: put, body: x, contains: hello}]";

fn junit_report(release: &Release) -> String {
    std::fs::read_to_string(release.site.home.path().join("checks.xml")).unwrap()
}

#[tokio::test]
async fn users_never_see_a_revision_that_fails_its_check_however_often_it_is_deployed() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    release.define("erring", CHECKS);
    for _ in 0..2 {
        let said = release.run(&["deploy", "--junit", "checks.xml"]).await.failure();
        assert_contains(&said, "The check GET /healthz has failed. It answered 500, not a 2xx.");
        assert_contains(&said, "Its reply: <b>no taxes</b>");
        assert_contains(&said, "Error: the tax table is missing");
        assert_contains(junit_report(&release), r#"tests="2" failures="2""#);
        release.until_routed("1 100%").await;
    }
    assert!(release.serving.routes(FUNCTION).iter().all(|route| route.starts_with("1 100%")));
    let calls = ["shop-orders-00002 GET /healthz?key=MARKER", "shop-orders-00002 PUT /"];
    assert_eq!(release.serving.calls(), calls.repeat(2));

    release.deploy("good-3", CHECKS).await.success();
    assert_eq!(release.serving.routes(FUNCTION).last().unwrap(), "3 100%");
}

#[tokio::test]
async fn the_query_of_a_failed_check_is_not_stored_in_the_service() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    release.deploy("erring", CHECKS).await.failure();
    release.until_routed("1 100%").await;
    assert!(!release.site.service(FUNCTION).await.to_string().contains("MARKER"));
}

#[tokio::test]
async fn a_first_revision_that_fails_its_check_fails_every_deploy() {
    let release = Release::new().await;
    for _ in 0..2 {
        assert_contains(
            release.deploy("erring", "check: {}").await.failure(),
            "The revision already has the traffic.",
        );
    }
    assert_eq!(release.serving.calls(), ["shop-orders-00001 GET /"; 2]);
}

#[tokio::test]
async fn a_first_deploy_that_does_not_wait_says_that_it_sends_no_check() {
    let release = Release::new().await;
    release.define("good-1", "check: {}");
    let deployed = release.run(&["deploy", "--no-wait"]).await.success();
    assert_contains(deployed.stderr, "The checks of shop-orders are not run");
    assert!(!deployed.stdout.contains("checked"), "{}", deployed.stdout);
}

#[tokio::test]
async fn check_reports_each_check_that_the_live_function_passes() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    release.define("good-1", CHECKS);
    let passed = release.run(&["check", "--junit", "checks.xml"]).await.success().stdout;
    assert_eq!(passed, "passed shop-orders: GET /healthz\npassed shop-orders: PUT /\n");
    assert_contains(junit_report(&release), r#"tests="2" failures="0""#);
}

#[tokio::test]
async fn check_refuses_a_function_that_the_file_does_not_have() {
    let release = Release::new().await;
    release.define("good-1", CHECKS);
    let said = release.run(&["check", "stock"]).await.failure();
    assert_contains(said, "no function stock with a check");
}

#[tokio::test]
async fn the_junit_report_gives_the_reason_for_each_failed_check() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    release.deploy("erring", "").await.success();
    release.site.define(
        "  orders: {image: a, check: [{status: 500}, {}]}\n  stock: {image: a, check: {}}\n",
    );
    assert_contains(
        release.run(&["check", "--junit", "checks.xml"]).await.failure(),
        "of which 2 failed",
    );

    let script = "import xml.etree.ElementTree as xml\n\
        for case in xml.parse('checks.xml').getroot(): print(case.get('classname'), case.get('name'), *case.itertext())";
    let read = release.site.home.run_program("python3", &["-c", script]).await.success().stdout;
    let expected = "shop-orders GET /\nshop-orders GET / (2) It answered 500, not a 2xx.\nIts reply: <b>no taxes</b>\n";
    assert_contains(&read, expected);
    assert_contains(&read, "shop-stock GET / ");
}

async fn invoke(release: &Release, flags: &[&str]) -> Outcome {
    release.run(&[&["invoke", FUNCTION], flags].concat()).await
}

#[tokio::test]
async fn invoke_prints_a_reply_that_is_as_expected() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    let reply = invoke(&release, &["--expect-status", "200", "--expect-text", "hello"]).await;
    assert_eq!(reply.success().stdout, "hello from shop-orders-00001");
}

#[tokio::test]
async fn invoke_fails_if_the_reply_is_not_as_expected() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    for (flags, why) in [
        (["--expect-status", "201"], "It answered 200, not 201."),
        (["--expect-text", "done"], "does not contain \"done\""),
    ] {
        assert_contains(invoke(&release, &flags).await.failure(), why);
    }
}

#[tokio::test]
async fn invoke_accepts_an_error_status_only_if_that_is_expected() {
    let release = Release::new().await;
    release.deploy("good-1", "").await.success();
    release.deploy("erring", "").await.success();
    invoke(&release, &["--expect-status", "500"]).await.success();
    let said = invoke(&release, &["--expect-text", "taxes"]).await.failure();
    assert_contains(said, "It answered 500");
}
