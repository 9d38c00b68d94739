//! A browser signs in, through nginx with TLS, under a sub-path, in front of two replicas.

use std::process::Command;

use funcboard_knative::marks::HOOK;
use funcboard_tests::{browser::Browser, certificates::Authority, process::Daemon, *};
use serde_json::json;
use thirtyfour::Key;

use super::world::*;

async fn nginx(port: u16, replicas: &[Replica]) -> Daemon {
    let daemon = Daemon::prepare();
    Authority::create(daemon.folder()).issue("localhost", "DNS:localhost");
    let servers: String = replicas.iter().map(|replica| format!("server 127.0.0.1:{};", replica.port)).collect();
    let folders =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let location = include_str!("../../../deploy/nginx.conf");
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} \
         upstream funcboard {{ {servers} }} server {{ listen 127.0.0.1:{port} ssl; \
         ssl_certificate localhost.crt; ssl_certificate_key localhost.key;\n{location} }} }}"
    );
    let file = daemon.write("nginx.conf", config);
    daemon.start(Command::new("nginx").args(["-e", "stderr", "-p"]).arg(daemon.folder()).arg("-c").arg(file));
    eventually(async || std::net::TcpStream::connect(("127.0.0.1", port)).map_err(|_| daemon.read("stderr"))).await;
    daemon
}

#[tokio::test]
async fn a_member_signs_in_behind_nginx_outlives_a_replica_switches_project_and_signs_out() {
    let world = World::new().await;
    let mut replicas = [world.replica(&[]).await, world.replica(&[]).await];
    let (_nginx, browser) = tokio::join!(nginx(world.public_port, &replicas), Browser::start());
    browser.devtools("Security.setIgnoreCertificateErrors", json!({"ignore": true})).await.unwrap();
    let root = format!("{}{BASE}", world.origin());

    // A deep link survives the sign-in, and a reload.
    let deep_link = format!("{root}{SHOP}{}", world.hello.page());
    browser.go(&deep_link).await;
    browser.sees("Sign in to Funcboard").await;
    browser.look("team-sign-in").await;
    browser.find("link", "Sign in with GitLab").await.send_keys(Key::Enter).await.unwrap();
    browser.fill("textbox", "Username", "dev").await;
    browser.click("button", "Continue").await;
    browser.sees("All about hello").await;
    // The 401 of the first visit is in the console.
    browser.driver.browser_log().await.unwrap();
    browser.driver.refresh().await.unwrap();
    browser.click("button", "Send").await;
    browser.sees_in("region", "Reply", "200 OK").await;
    assert_eq!(browser.url().await, deep_link);
    assert_eq!(browser.script("return document.cookie").await, "");
    let project = browser.find("link", "acme/shop").await.attr("href").await.unwrap();
    assert_eq!(project, Some(format!("{}/acme/shop", world.issuer)));
    browser.assert_console_is_clean().await;

    let holder = eventually(async || {
        let holds = async |index: usize| replicas[index].monitor("/metrics").await.1.contains("funcboard_streams 1\n");
        let first = holds(0).await;
        let second = holds(1).await;
        equals(first != second, true).map(|()| usize::from(second))
    })
    .await;
    replicas[holder].process.kill().unwrap();
    replicas[holder].process.wait().unwrap();
    world.server.patch(&world.hello.path(), json!({"metadata": {"annotations": {"description": "Still here"}}})).await;
    browser.sees("Still here").await;

    world.steer(json!({"outage": 503})).await;
    browser.sees_instead("GitLab answered 503", "Still here").await;
    browser.look("team-outage").await;
    world.steer(json!({"outage": 0})).await;
    browser.sees("Still here").await;

    browser.find("button", "Account of dev").await.send_keys(Key::Enter).await.unwrap();
    browser.sees("Developer in acme/shop").await;
    browser.look("team-account").await;
    browser.press(Key::Escape).await;
    browser.sees_no("Developer in acme/shop").await;
    browser.find("button", "Switch project").await.send_keys(Key::Enter).await.unwrap();
    browser.find("link", "other/bank Reporter").await;
    browser.look("team-switcher").await;
    for key in [Key::Tab, Key::Tab, Key::Enter] {
        browser.press(key).await;
    }
    browser.sees_instead("All about ledger", "checkout").await;
    browser.click("link", "ledger").await;
    assert!(!browser.find("button", "Send").await.is_enabled().await.unwrap());

    world.steer(json!({"members": {"acme/shop": {"dev": 30}}})).await;
    browser.sees_instead("You have no access to this project", "All about ledger").await;
    browser.look("team-no-access").await;
    // With no final slash, and only one project left to go to.
    browser.go(&root).await;
    browser.sees("All about checkout").await;

    // A Developer may not change a protected environment, but may call its functions.
    let hooked = json!({"metadata": {"labels": {HOOK: "gitlab"}, "annotations": {HOOK: "a hash"}}});
    world.server.patch(&world.checkout.path(), hooked).await;
    browser.click("link", "Triggers").await;
    browser.click("button", "Fire now: Pushes, tags, merge requests, issues, comments and pipelines").await;
    browser.sees("The function answered 200").await;

    browser.click("button", "Account of dev").await;
    browser.click("button", "Sign out").await;
    browser.sees("Sign in to Funcboard").await;
    browser.go(&format!("{root}/auth/callback?state=stale&code=a")).await;
    browser.sees("This sign-in was not begun in this browser").await;
    browser.go(&deep_link).await;
    browser.sees("Sign in to Funcboard").await;
}
