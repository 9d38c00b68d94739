//! From the list to a function to its reply, with no cluster and with a real one.

use funcboard_tests::{
    api_server::ApiServer, browser::Browser, function_server::FunctionServer, gateway::Home,
    prometheus::Prometheus, *,
};
use thirtyfour::Key;

async fn assert_the_apps_download_is_small(browser: &Browser) {
    let sizes = browser
        .script(
            "return performance.getEntries().filter(it => !it.name.includes('/api/')).map(it => it.transferSize ?? 0)",
        )
        .await;
    let over_the_wire: u64 =
        sizes.as_array().unwrap().iter().map(|size| size.as_u64().unwrap()).sum();
    println!("the app is {over_the_wire} bytes over the wire");
    assert!((100_000..=600_000).contains(&over_the_wire), "{sizes}");
}

#[tokio::test]
async fn a_newcomer_wakes_an_idle_function_on_the_local_cluster() {
    let gateway = Home::empty().serve(&["--local"]).await;
    let browser = Browser::start().await;
    browser.go(&gateway.link).await;
    browser.sees("Local cluster").await;
    browser.sees_in("region", "staging", "MAPS_KEY is not set").await;
    browser.find("image", "Invocations, peaking at…").await;
    assert_eq!(
        browser.url().await,
        format!("{}/", gateway.address),
        "the token is erased from the address"
    );
    browser.look("local-list").await;

    browser.click("link", "shop-echo").await;
    browser.sees_in("region", "Diagnosis", "Scaled to zero").await;
    browser.sees_in("figure", "Invocations per second", "No requests in the last 5 min").await;
    browser.sees(["none running", "Local cluster"]).await;
    browser.click("button", "Send").await;
    browser.find("image", "Pod shop-echo-00001-deployment…").await;
    browser
        .sees_in("region", "Reply", ["200 OK", "cold start", "\"revision\": \"shop-echo-00001\""])
        .await;
    browser.sees_in("figure", "Invocations per second", "1 in 5 min").await;
    browser.look("local-detail").await;

    assert_the_apps_download_is_small(&browser).await;
    assert_eq!(browser.script("return document.cookie").await, "");
    browser.assert_console_is_clean().await;
}

/// Presses Tab until the control with this label or text has the focus.
async fn tab_to(browser: &Browser, text: &str) {
    let focused_text = "const it = document.activeElement; return it.ariaLabel ?? it.innerText";
    for _ in 0..40 {
        browser.press(Key::Tab).await;
        if browser.script(focused_text).await == text {
            return;
        }
    }
    panic!("Tab never reached {text}");
}

#[tokio::test]
async fn on_a_real_cluster_the_requests_that_were_sent_are_the_total_on_the_page() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let function = server.deploy(&server.namespace().await, "checkout").await;
    ingress.count_as(&function.namespace, "checkout");
    let prometheus = Prometheus::scraping(ingress.address).await;
    let flags = [
        "-n",
        &function.namespace,
        "--ingress",
        &ingress.url(),
        "--prometheus",
        &prometheus.url,
        "--base-path",
        "/tools/fn/",
    ];
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&flags).await;
    let browser = Browser::open(&gateway, "").await;

    // The requests are sent with the keyboard alone.
    browser.sees("All about checkout").await;
    tab_to(&browser, "checkout").await;
    browser.press(Key::Enter).await;
    browser.sees("Serving with 1 pod.").await;
    tab_to(&browser, "Body").await;
    browser.press("{\"a\": 1}").await;
    for sent in 1..=7 {
        browser.press(Key::Control + Key::Enter).await;
        eventually(async || equals(ingress.received().len(), sent)).await;
        browser.sees_in("region", "Reply", "hello from the function").await;
    }
    let request = ingress.last();
    assert_eq!(request.method.as_str(), "POST");
    assert_eq!(request.headers["host"].to_str().unwrap(), function.host());

    browser.click("button", "5 min").await;
    browser.sees_in("figure", "Invocations per second", "about 7 in 5 min").await;
    browser.driver.refresh().await.unwrap();
    browser.sees_in("figure", "Invocations per second", "about 7 in 5 min").await;
    assert_eq!(browser.url().await, format!("{}{}?range=5m", gateway.address, function.page()));
    assert!(gateway.address.ends_with("/tools/fn"));
    browser.click("link", "Serverless").await;
    browser.find("image", "Invocations, peaking at…").await;
    browser.assert_console_is_clean().await;
}
