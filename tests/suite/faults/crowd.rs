//! A function with many revisions and pods keeps a page of ordinary length, which hides no failure.

use funcboard_tests::{api_server::ApiServer, browser::Browser, gateway::Home, knative::*};
use futures_util::{StreamExt, stream};

#[tokio::test]
async fn the_deploy_board_stays_short_without_hiding_traffic_or_failures() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "crowded").await;
    for number in 2..=12 {
        function.add_revision(number).await;
        function.add_pod(number, "a", if number == 3 { crashing_pod() } else { ready_pod() }).await;
    }
    let add = async |number: usize| function.add_pod(1, &number.to_string(), ready_pod()).await;
    stream::iter(1..100).map(add).buffer_unordered(8).count().await;
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &function.namespace]).await;
    let browser = Browser::open(&gateway, &function.page()).await;

    let board =
        browser.sees_in("region", "Pods", ["110 of 111 ready", "Show 4 more revisions"]).await;
    let shown: Vec<_> =
        (1..=12).filter(|number| board.contains(&format!("crowded-{number:05}"))).collect();
    // The first has the traffic, the third is failing, and the others are the newest.
    assert_eq!(shown, [1, 3, 7, 8, 9, 10, 11, 12]);
    let height = browser
        .script("return document.querySelector('.board > ul > li:last-child').offsetHeight")
        .await;
    assert!(height.as_u64().unwrap() < 120, "a hundred pods take {height} px");
    browser.look("crowded-board").await;
    browser.click("button", "Show 4 more revisions").await;
    browser.sees(["Hide 4 more revisions", "crowded-00002"]).await;
    browser.assert_console_is_clean().await;
}
