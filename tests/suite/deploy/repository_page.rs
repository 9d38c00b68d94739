//! The list shows the repository that the gateway was started in, beside what is deployed.

use funcboard_tests::{assert_contains, browser::Browser};

use super::Site;

#[tokio::test]
async fn the_list_follows_each_edit_of_a_repository() {
    let site = Site::new()
        .await
        .with_variable("CI_COMMIT_SHA", "3f9a1c2aaaa")
        .with_variable("CI_PROJECT_URL", "https://git.invalid/acme/shop");
    site.home.run(&["init"]).await.success();
    std::fs::remove_file(site.home.path().join("funcboard.toml")).unwrap();
    site.home
        .write("serverless.yml", "service: shop\nfunctions:\n  hello: {description: Says hello}\n");
    let gateway = site.home.serve(&["-n", &site.namespace]).await;
    let home = &gateway.home;
    let deploy = async || home.run(&["deploy", "--no-wait"]).await.success().stdout;
    let browser = Browser::open(&gateway, "/").await;
    browser.sees_in("region", "Repository", ["Not deployed", "shop-hello"]).await;
    browser.look("undeployed").await;

    // The function is deployed.
    assert_eq!(deploy().await, "create    Service shop-hello\n");
    browser.sees_no("Not deployed").await;
    browser.sees_in("region", "test", ["Says hello", "node.js"]).await;

    // A key is misspelt.
    home.write("serverless.yml", "service: shop\nfunctions:\n  hello: {descripton: Says hi}\n");
    browser
        .sees_in("region", "Repository", ["Did you mean description?", "serverless.yml:3:11"])
        .await;

    // The key is corrected, and a second function is added.
    home.write(
        "serverless.yml",
        "service: shop\nfunctions:\n  hello: {description: Says hi}\n  other: {image: r.invalid/a}\n",
    );
    let plan = deploy().await;
    assert_contains(&plan, "-     description: Says hello\n    +     description: Says hi");
    browser.sees_in("region", "test", ["shop-other", "Says hi"]).await;

    // The second function is removed.
    home.write("serverless.yml", "service: shop\nfunctions:\n  hello: {description: Says hi}\n");
    assert_eq!(deploy().await, "unchanged Service shop-hello\ndelete    Service shop-other\n");
    browser.sees_no("shop-other").await;

    // The function's page links to the commit that it was deployed from.
    browser.click("link", "shop-hello").await;
    let source = browser.find("link", "Source functions/hello @ 3f9a1c2").await;
    assert_eq!(
        source.attr("href").await.unwrap().unwrap(),
        "https://git.invalid/acme/shop/tree/3f9a1c2aaaa/functions/hello"
    );
    browser.assert_console_is_clean().await;
}
