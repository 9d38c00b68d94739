//! Headless Chromium. Things are found by role and name, in the browser's own accessibility tree.

use std::{os::unix::fs::MetadataExt, path::Path, process::Command, time::Duration};

use serde_json::{Value, json};
use thirtyfour::{By, Capabilities, Key, WebDriver, WebElement, error::WebDriverResult};

use crate::{
    Parts, contains, eventually,
    gateway::Gateway,
    lacks,
    process::{Daemon, free_port},
};

pub struct Browser {
    pub driver: WebDriver,
    daemon: Daemon,
}

/// A node of the accessibility tree.
struct AccessibleNode {
    name: String,
    /// DevTools knows the node's DOM element by this.
    backend_node_id: Value,
}

/// The browser downloads into `folder`, which this process has made.
fn capabilities(folder: &Path) -> Capabilities {
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        // Chromium would load these pages of its own at each start, which costs a second of CPU.
        "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,\
         InitialWebUI,PreloadTopChromeWebUI,WebUIReloadButton,SpareRendererForSitePerProcess",
        "--window-size=1320,1000",
    ];
    // Chromium will not start its sandbox as root.
    let is_root = folder.metadata().unwrap().uid() == 0;
    if is_root {
        flags.push("--no-sandbox");
    }
    let binary = ["chromium", "chromium-browser", "google-chrome"]
        .into_iter()
        .find_map(|name| which::which(name).ok());
    let capabilities = json!({
        "goog:chromeOptions": {
            "binary": binary,
            "args": flags,
            "prefs": {"download.default_directory": folder},
        },
        "goog:loggingPrefs": {"browser": "ALL"},
    });
    serde_json::from_value(capabilities).unwrap()
}

/// A wanted name that ends in `…` matches by its beginning.
fn name_matches(found: &str, wanted: &str) -> bool {
    match wanted.strip_suffix('…') {
        Some(beginning) => found.starts_with(beginning),
        None => found == wanted,
    }
}

impl Browser {
    pub async fn start() -> Self {
        let daemon = Daemon::prepare();
        let port = free_port();
        daemon.start(
            Command::new("chromedriver")
                .arg(format!("--port={port}"))
                .env("TMPDIR", daemon.folder()),
        );
        let capabilities = capabilities(daemon.folder());
        let connect = async || {
            WebDriver::new(format!("http://127.0.0.1:{port}"), capabilities.clone())
                .await
                .map_err(|error| error.to_string())
        };
        let driver = eventually(connect).await;
        // The daemon ends the browser.
        driver.clone().leak().unwrap();
        Self { driver, daemon }
    }

    /// Opens one of the app's pages with the gateway's token.
    pub async fn open(gateway: &Gateway, page: &str) -> Self {
        let browser = Self::start().await;
        browser.go(&format!("{}{page}#token={}", gateway.address, gateway.token)).await;
        browser
    }

    pub async fn go(&self, url: &str) {
        self.driver.goto(url).await.unwrap();
    }

    pub async fn url(&self) -> String {
        self.driver.current_url().await.unwrap().to_string()
    }

    pub async fn devtools(&self, method: &str, parameters: Value) -> Result<Value, String> {
        self.driver.cdp().send_raw(method, parameters).await.map_err(|error| error.to_string())
    }

    pub async fn script(&self, body: &str) -> Value {
        self.driver.execute(body, vec![]).await.unwrap().json().clone()
    }

    async fn nodes_with_role(&self, role: &str) -> Result<Vec<AccessibleNode>, String> {
        // The search starts at the document, since a modal dialog is outside the body in this tree.
        let root = self.devtools("Runtime.evaluate", json!({"expression": "document"})).await?;
        let query = json!({"objectId": root["result"]["objectId"], "role": role});
        let found = self.devtools("Accessibility.queryAXTree", query).await?;
        let mut nodes = Vec::new();
        for node in found["nodes"].as_array().into_iter().flatten() {
            if node["ignored"] == true {
                continue;
            }
            nodes.push(AccessibleNode {
                name: node["name"]["value"].as_str().unwrap_or_default().trim().to_owned(),
                backend_node_id: node["backendDOMNodeId"].clone(),
            });
        }
        Ok(nodes)
    }

    /// Returns the name of everything that has this role.
    pub async fn names(&self, role: &str) -> Vec<String> {
        let nodes = eventually(async || self.nodes_with_role(role).await).await;
        nodes.into_iter().map(|node| node.name).collect()
    }

    /// DevTools hands the element to WebDriver through `window.found`, where it then stays.
    async fn try_find(&self, role: &str, name: &str) -> Result<WebElement, String> {
        let nodes = self.nodes_with_role(role).await?;
        let Some(node) = nodes.iter().find(|node| name_matches(&node.name, name)) else {
            let names: Vec<_> = nodes.iter().map(|node| &node.name).collect();
            return Err(format!("no {role} {name:?} among {names:?} on:\n{}", self.text().await));
        };
        let object = self
            .devtools("DOM.resolveNode", json!({"backendNodeId": node.backend_node_id}))
            .await?;
        let keep = json!({
            "objectId": object["object"]["objectId"],
            "functionDeclaration": "function () { window.found = this }",
        });
        self.devtools("Runtime.callFunctionOn", keep).await?;
        self.driver
            .execute("return window.found", vec![])
            .await
            .and_then(|found| found.element())
            .map_err(|error| error.to_string())
    }

    /// Waits until something has this role and name. A name that ends in `…` matches by its
    /// beginning.
    pub async fn find(&self, role: &str, name: &str) -> WebElement {
        eventually(async || self.try_find(role, name).await).await
    }

    /// Waits until the control takes input, since a click on a disabled one is lost without a word.
    /// It tries again if the page has drawn the control anew meanwhile.
    async fn operate(
        &self,
        role: &str,
        name: &str,
        act: impl AsyncFn(WebElement) -> WebDriverResult<()>,
    ) {
        eventually(async || {
            let control = self.try_find(role, name).await?;
            let is_disabled =
                self.script("return window.found?.matches(':disabled, [aria-disabled]')").await
                    == true;
            if is_disabled {
                return Err(format!("the {role} {name:?} is disabled on:\n{}", self.text().await));
            }
            let outcome = act(control).await;
            // WebDriver does not scroll to what is in view but under a sticky notice, as a user
            // would.
            if outcome.is_err() {
                self.script("window.found?.scrollIntoView({block: 'center'})").await;
            }
            outcome.map_err(|error| error.to_string())
        })
        .await;
    }

    pub async fn click(&self, role: &str, name: &str) {
        self.operate(role, name, async |control| control.click().await).await;
    }

    /// Replaces a field's text by typing.
    pub async fn fill(&self, role: &str, name: &str, text: &str) {
        self.operate(role, name, async |field| {
            field.send_keys(Key::Control + "a").await?;
            field.send_keys(Key::Backspace + text).await
        })
        .await;
    }

    pub async fn choose(&self, name: &str, option: &str) {
        let option = By::XPath(format!("option[. = '{option}']"));
        self.operate("combobox", name, async |select| {
            select.find(option.clone()).await?.click().await
        })
        .await;
    }

    pub async fn value(&self, role: &str, name: &str) -> String {
        self.find(role, name).await.value().await.unwrap().unwrap_or_default()
    }

    /// Types into whatever has the focus.
    pub async fn press(&self, keys: impl Into<thirtyfour::TypingData>) {
        self.driver.active_element().await.unwrap().send_keys(keys).await.unwrap();
    }

    pub async fn text(&self) -> String {
        match self.driver.execute("return document.body.innerText", vec![]).await {
            Ok(text) => text.json().as_str().unwrap_or_default().to_owned(),
            Err(_) => String::new(),
        }
    }

    /// Waits until the page says this, and returns all that it says.
    pub async fn sees(&self, expected: impl Parts) -> String {
        eventually(async || expected.are_in(self.text().await)).await
    }

    /// Waits until the page says `part` and no longer says `gone`.
    pub async fn sees_instead(&self, part: &str, gone: &str) {
        eventually(async || lacks(contains(self.text().await, part)?, gone)).await;
    }

    pub async fn sees_no(&self, part: &str) {
        eventually(async || lacks(self.text().await, part)).await;
    }

    pub async fn sees_in(&self, role: &str, name: &str, expected: impl Parts) -> String {
        eventually(async || {
            let element = self.try_find(role, name).await?;
            // WebDriver's own text leaves out what is scrolled above the top of a reversed box.
            let text = element.prop("innerText").await.map_err(|error| error.to_string())?;
            expected.are_in(text.unwrap_or_default())
        })
        .await
    }

    pub async fn clipboard(&self) -> String {
        let permissions = json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]});
        self.devtools("Browser.grantPermissions", permissions).await.unwrap();
        self.script("return navigator.clipboard.readText()").await.as_str().unwrap().to_owned()
    }

    pub async fn downloaded(&self, name: &str) -> Vec<u8> {
        eventually(async || {
            std::fs::read(self.daemon.folder().join(name)).map_err(|error| error.to_string())
        })
        .await
    }

    /// Errors, warnings, refused requests and violations of the content policy all show here.
    pub async fn assert_console_is_clean(&self) {
        let log = self.driver.browser_log().await.unwrap();
        let entries: Vec<_> = log.into_iter().map(|entry| entry.message).collect();
        assert!(entries.is_empty(), "the console says: {entries:#?}");
    }

    /// Returns what axe-core finds. DevTools runs it, so the page's content policy stays as it is.
    async fn accessibility_violations(&self) -> String {
        let binary = crate::gateway::binary();
        let target_folder = binary.ancestors().nth(2).unwrap();
        let axe_file = target_folder.join("tools/axe/node_modules/axe-core/axe.min.js");
        let axe = std::fs::read_to_string(axe_file).unwrap();
        // Only an open popover is checked, since axe-core takes its colours for the background of
        // the text that it hides.
        let report = "axe.run(document.querySelector(':popover-open') ?? document, \
            {preload: false}).then((found) => found.violations.map((it) => `${it.id}: \
            ${it.nodes[0].html} ${it.nodes[0].failureSummary}`).join('\\n'))";
        let expression = format!("if (!window.axe) {{ {axe} }}; {report}");
        let answer = self
            .devtools("Runtime.evaluate", json!({"expression": expression, "awaitPromise": true}))
            .await
            .unwrap();
        match answer["result"]["value"].as_str() {
            Some(violations) => violations.to_owned(),
            // The script has failed, and the whole answer says why.
            None => answer.to_string(),
        }
    }

    /// Saves the page in light and dark, wide and narrow, if `FUNCBOARD_SCREENSHOTS` names a
    /// folder. It always checks that the page does not scroll sideways, and that axe-core finds
    /// nothing.
    pub async fn look(&self, name: &str) {
        for (width, scheme) in [(390, "light"), (390, "dark"), (1440, "dark"), (1440, "light")] {
            self.resize(width, json!(900)).await;
            self.assert_no_sideways_scroll(name, width).await;
            let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            self.devtools("Emulation.setEmulatedMedia", media).await.unwrap();
            // These two cover each width and each scheme once.
            if matches!((width, scheme), (390, "dark") | (1440, "light")) {
                let violations = self.accessibility_violations().await;
                assert_eq!(violations, "", "{name} at {width} px, {scheme}");
            }
            if let Some(folder) = std::env::var_os("FUNCBOARD_SCREENSHOTS") {
                let file = Path::new(&folder).join(format!("{name}-{width}-{scheme}.png"));
                self.save_screenshot(width, &file).await;
            }
        }
        self.devtools("Emulation.clearDeviceMetricsOverride", json!({})).await.unwrap();
    }

    async fn resize(&self, width: u32, height: Value) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", size).await.unwrap();
    }

    async fn assert_no_sideways_scroll(&self, name: &str, width: u32) {
        let measure_overflow =
            "const page = document.documentElement; return page.scrollWidth - page.clientWidth";
        let list_overflowing = "return [...document.querySelectorAll('main *')]
            .filter((it) => it.getBoundingClientRect().right > innerWidth)
            .slice(0, 5).map((it) => it.cloneNode().outerHTML)";
        let overflow = self.script(measure_overflow).await;
        assert!(
            overflow == 0,
            "{name} scrolls sideways at {width} px: {}",
            self.script(list_overflowing).await
        );
    }

    /// The window is first made as tall as the page, within a limit.
    async fn save_screenshot(&self, width: u32, file: &Path) {
        let height =
            self.script("return Math.min(document.documentElement.scrollHeight, 2400)").await;
        self.resize(width, height).await;
        tokio::time::sleep(Duration::from_millis(300)).await;
        self.driver.screenshot(file).await.unwrap();
    }
}
