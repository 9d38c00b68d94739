//! A browser signs in, through nginx with TLS, under a sub-path, in front of two replicas.

use std::process::Command;

use funcboard_knative::marks::HOOK;
use funcboard_tests::{browser::Browser, certificates::Authority, process::Daemon, *};
use serde_json::json;
use thirtyfour::{Key, WindowHandle};

use super::world::*;

async fn start_nginx(port: u16, replicas: &[Replica]) -> Daemon {
    let daemon = Daemon::prepare();
    Authority::create(daemon.folder()).issue("localhost", "DNS:localhost");
    let servers: String =
        replicas.iter().map(|replica| format!("server 127.0.0.1:{};", replica.port)).collect();
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {kind};"))
        .concat();
    let location = include_str!("../../../deploy/nginx.conf");
    let config = format!(
        "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} \
         upstream funcboard {{ {servers} }} server {{ listen 127.0.0.1:{port} ssl; \
         ssl_certificate localhost.crt; ssl_certificate_key localhost.key;\n{location} }} }}"
    );
    let file = daemon.write("nginx.conf", config);
    daemon.start(
        Command::new("nginx").args(["-e", "stderr", "-p"]).arg(daemon.folder()).arg("-c").arg(file),
    );
    eventually(async || {
        std::net::TcpStream::connect(("127.0.0.1", port)).map_err(|_| daemon.read("stderr"))
    })
    .await;
    daemon
}

async fn accept_certificate(browser: &Browser) {
    browser.devtools("Security.setIgnoreCertificateErrors", json!({"ignore": true})).await.unwrap();
}

fn root_url(world: &World) -> String {
    format!("{}{BASE}", world.origin())
}

fn function_url(world: &World) -> String {
    format!("{}{SHOP}{}", root_url(world), world.hello.page())
}

#[tokio::test]
async fn a_members_session_works_behind_nginx_from_sign_in_to_sign_out() {
    let world = World::new().await;
    let mut replicas = [world.replica(&[]).await, world.replica(&[]).await];
    let (_nginx, browser) =
        tokio::join!(start_nginx(world.public_port, &replicas), Browser::start());
    accept_certificate(&browser).await;

    sign_in_through_a_deep_link(&world, &browser).await;
    outlive_the_replica_that_holds_the_stream(&world, &browser, &mut replicas).await;
    outlive_an_outage_of_gitlab(&world, &browser).await;
    switch_to_the_bank_with_the_keyboard(&browser).await;
    lose_access_to_the_bank(&world, &browser).await;
    fire_a_trigger_in_the_protected_environment(&world, &browser).await;
    sign_out(&world, &browser).await;
}

/// The link survives the sign-in, and then a reload.
async fn sign_in_through_a_deep_link(world: &World, browser: &Browser) {
    let deep_link = function_url(world);
    browser.go(&deep_link).await;
    browser.sees("Sign in to Funcboard").await;
    browser.look("team-sign-in").await;
    browser.find("link", "Sign in with GitLab").await.send_keys(Key::Enter).await.unwrap();
    browser.fill("textbox", "Username", "dev").await;
    browser.click("button", "Continue").await;
    browser.sees("All about hello").await;
    // Reading the console empties it of the first visit's 401.
    browser.driver.browser_log().await.unwrap();
    browser.driver.refresh().await.unwrap();
    browser.click("button", "Send").await;
    browser.sees_in("region", "Reply", "200 OK").await;
    assert_eq!(browser.url().await, deep_link);
    assert_eq!(browser.script("return document.cookie").await, "");
    let project = browser.find("link", "acme/shop").await.attr("href").await.unwrap();
    assert_eq!(project, Some(format!("{}/acme/shop", world.issuer)));
    browser.assert_console_is_clean().await;
}

async fn has_one_stream(replica: &Replica) -> bool {
    let (_, metrics) = replica.monitor("/metrics").await;
    metrics.contains("funcboard_streams 1\n")
}

async fn outlive_the_replica_that_holds_the_stream(
    world: &World,
    browser: &Browser,
    replicas: &mut [Replica; 2],
) {
    let holder: usize = eventually(async || {
        match (has_one_stream(&replicas[0]).await, has_one_stream(&replicas[1]).await) {
            (true, false) => Ok(0),
            (false, true) => Ok(1),
            both => Err(format!("exactly one replica must hold the stream: {both:?}")),
        }
    })
    .await;
    replicas[holder].process.kill().unwrap();
    replicas[holder].process.wait().unwrap();
    world
        .server
        .patch(
            &world.hello.path(),
            json!({"metadata": {"annotations": {"description": "Still here"}}}),
        )
        .await;
    browser.sees("Still here").await;
}

async fn outlive_an_outage_of_gitlab(world: &World, browser: &Browser) {
    world.set_provider_state(json!({"outage": 503})).await;
    browser.sees_instead("GitLab answered 503", "Still here").await;
    browser.look("team-outage").await;
    world.set_provider_state(json!({"outage": 0})).await;
    browser.sees("Still here").await;
}

async fn switch_to_the_bank_with_the_keyboard(browser: &Browser) {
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
}

async fn lose_access_to_the_bank(world: &World, browser: &Browser) {
    world.set_provider_state(json!({"members": {"acme/shop": {"dev": 30}}})).await;
    browser.sees_instead("You have no access to this project", "All about ledger").await;
    browser.look("team-no-access").await;
    // The root leads to the only project that is left, even with no final slash.
    browser.go(&root_url(world)).await;
    browser.sees("All about checkout").await;
}

/// A Developer may not change a protected environment, but may call its functions.
async fn fire_a_trigger_in_the_protected_environment(world: &World, browser: &Browser) {
    let hooked = json!({"metadata": {"labels": {HOOK: "gitlab"}, "annotations": {HOOK: "a hash"}}});
    world.server.patch(&world.checkout.path(), hooked).await;
    browser.click("link", "Triggers").await;
    browser.click("button", "Fire now: Every kind of event").await;
    browser.sees("The function answered 200").await;
}

async fn sign_out(world: &World, browser: &Browser) {
    browser.click("button", "Account of dev").await;
    browser.click("button", "Sign out").await;
    browser.sees("Sign in to Funcboard").await;
    browser.go(&format!("{}/auth/callback?state=stale&code=a", root_url(world))).await;
    browser.sees("This sign-in was not started in this browser").await;
    browser.go(&function_url(world)).await;
    browser.sees("Sign in to Funcboard").await;
}

/// A browser that several users take turns at, and the gateway behind nginx that they sign in to.
struct SharedBrowser {
    world: World,
    browser: Browser,
    _replicas: [Replica; 1],
    _nginx: Daemon,
}

impl SharedBrowser {
    async fn new() -> Self {
        let world = World::new().await;
        let replicas = [world.replica(&[]).await];
        let (nginx, browser) =
            tokio::join!(start_nginx(world.public_port, &replicas), Browser::start());
        accept_certificate(&browser).await;
        Self { world, browser, _replicas: replicas, _nginx: nginx }
    }

    async fn open_tab(&self) -> WindowHandle {
        let tab = self.browser.driver.new_tab().await.unwrap();
        self.browser.driver.switch_to_window(tab.clone()).await.unwrap();
        accept_certificate(&self.browser).await;
        tab
    }

    /// The provider forgets who was there before, and the gateway's own cookie stays.
    async fn sign_in(&self, name: &str) {
        for cookie in ["_session", "_session.legacy"] {
            let cookie = json!({"name": cookie, "url": self.world.issuer});
            self.browser.devtools("Network.deleteCookies", cookie).await.unwrap();
        }
        let destination = function_url(&self.world);
        self.browser
            .go(&format!("{}/auth/sign-in?return={destination}", root_url(&self.world)))
            .await;
        self.browser.fill("textbox", "Username", name).await;
        self.browser.click("button", "Continue").await;
        self.browser.find("button", &format!("Account of {name}")).await;
    }

    async fn type_credential(&self) {
        self.browser.click("DisclosureTriangle", "Headers…").await;
        self.browser.fill("textbox", "Headers", "Authorization: MARKER").await;
        self.browser.click("button", "Send").await;
        self.browser.sees_in("region", "Reply", "200 OK").await;
        assert_contains(self.drafts().await, "MARKER");
    }

    async fn drafts(&self) -> String {
        self.browser.script("return JSON.stringify(sessionStorage)").await.to_string()
    }

    async fn assert_is_fresh_for(&self, name: &str) {
        self.browser.find("button", &format!("Account of {name}")).await;
        let page = self.browser.sees("Headers (0)").await;
        assert!(!page.contains("Recent"), "{page}");
        lacks(self.drafts().await, "MARKER").unwrap();
    }
}

#[tokio::test]
async fn signing_out_in_one_tab_clears_the_others_for_the_next_user() {
    let shared = SharedBrowser::new().await;
    let browser = &shared.browser;
    shared.sign_in("dev").await;
    shared.type_credential().await;
    let first_tab = browser.driver.window().await.unwrap();

    let second_tab = shared.open_tab().await;
    browser.go(&function_url(&shared.world)).await;
    browser.click("button", "Account of dev").await;
    browser.click("button", "Sign out").await;
    browser.sees("Sign in to Funcboard").await;
    browser.driver.switch_to_window(first_tab.clone()).await.unwrap();
    browser.sees("Sign in to Funcboard").await;
    lacks(shared.drafts().await, "MARKER").unwrap();

    browser.driver.switch_to_window(second_tab).await.unwrap();
    shared.sign_in("mia").await;
    browser.driver.switch_to_window(first_tab).await.unwrap();
    shared.assert_is_fresh_for("mia").await;
}

#[tokio::test]
async fn another_user_who_signs_in_with_no_sign_out_finds_nothing_in_any_tab() {
    let shared = SharedBrowser::new().await;
    let browser = &shared.browser;
    shared.sign_in("dev").await;
    shared.type_credential().await;
    let first_tab = browser.driver.window().await.unwrap();
    shared.open_tab().await;
    browser.go(&function_url(&shared.world)).await;
    shared.type_credential().await;

    shared.sign_in("mia").await;
    shared.assert_is_fresh_for("mia").await;
    browser.driver.switch_to_window(first_tab).await.unwrap();
    shared.assert_is_fresh_for("mia").await;
}

#[tokio::test]
async fn the_same_user_who_signs_in_again_keeps_the_drafts() {
    let shared = SharedBrowser::new().await;
    shared.sign_in("dev").await;
    shared.type_credential().await;
    shared.sign_in("dev").await;
    shared.browser.sees(["Headers (1)", "Recent"]).await;
}

#[tokio::test]
async fn events_that_an_earlier_release_saved_go_only_to_the_first_user() {
    let shared = SharedBrowser::new().await;
    let browser = &shared.browser;
    let offered = async || {
        browser.click("button", "CloudEvent").await;
        browser.sees_in("combobox", "Mock event", "gitlab-push").await
    };
    shared.sign_in("dev").await;
    let released = json!({"paid": {"is_event": true, "headers": "Authorization: MARKER"}});
    browser.script(&format!("localStorage['funcboard{BASE}{SHOP}.events'] = '{released}'")).await;
    assert_contains(offered().await, "paid (saved)");
    shared.sign_in("mia").await;
    lacks(offered().await, "paid (saved)").unwrap();
    shared.sign_in("dev").await;
    assert_contains(offered().await, "paid (saved)");
}
