//! The main journey in Firefox, which has no DevTools protocol to find things by role with.

use std::process::Command;

use funcboard_tests::{
    gateway::Home,
    process::{Daemon, free_port},
    *,
};
use serde_json::{Value, json};
use thirtyfour::{By, Capabilities, WebDriver};

struct Firefox {
    driver: WebDriver,
    _daemon: Daemon,
}

impl Firefox {
    async fn start() -> Self {
        let daemon = Daemon::prepare();
        let port = free_port();
        let ports = [format!("--port={port}"), format!("--websocket-port={}", free_port())];
        daemon.start(
            Command::new("geckodriver")
                .args(ports)
                .env("HOME", daemon.folder())
                .env("TMPDIR", daemon.folder()),
        );
        let capabilities: Capabilities = serde_json::from_value(
            json!({"moz:firefoxOptions": {"args": ["-headless", "--width=1320", "--height=1000"]}}),
        )
        .unwrap();
        let driver = eventually(async || {
            WebDriver::new(format!("http://127.0.0.1:{port}"), capabilities.clone())
                .await
                .map_err(|error| error.to_string())
        })
        .await;
        // The daemon ends the browser.
        driver.clone().leak().unwrap();
        Self { driver, _daemon: daemon }
    }

    async fn script(&self, body: &str) -> Value {
        self.driver.execute(body, vec![]).await.unwrap().json().clone()
    }

    /// Waits until the page says this, and returns all that it says.
    async fn sees(&self, part: &str) -> String {
        eventually(async || {
            let text = self.script("return document.body.innerText").await;
            contains(text.to_string(), part)
        })
        .await
    }

    /// Clicks the link or button with this text, once there is one.
    async fn click(&self, text: &str) {
        let control = By::XPath(format!("(//a | //button)[normalize-space() = '{text}']"));
        let attempt = async || self.driver.find(control.clone()).await?.click().await;
        eventually(async || attempt().await.map_err(|error| error.to_string())).await
    }
}

#[tokio::test]
async fn the_main_journey_works_in_firefox() {
    let gateway = Home::empty().serve(&["--local"]).await;
    let firefox = Firefox::start().await;
    firefox.driver.goto(&gateway.link).await.unwrap();
    firefox.click("shop-echo").await;
    firefox.sees("Scaled to zero").await;
    firefox.click("Send").await;
    assert_contains(firefox.sees("200 OK").await, "cold start");
    firefox.sees("1 in 5 min").await;
    let painted = "const it = document.querySelector('canvas'); return it.getContext('2d').getImageData(0, 0, \
        it.width, it.height).data.some(Boolean)";
    eventually(async || equals(firefox.script(painted).await, json!(true))).await;
    firefox.click("Logs").await;
    firefox.sees("listening on port").await;
    firefox.click("Settings").await;
    firefox.click("Redeploy").await;
    firefox.click("Confirm").await;
    firefox.sees("Saved as revision 00002.").await;
}
