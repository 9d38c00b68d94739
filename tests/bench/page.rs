//! Times the app from inside the browser, with `probe.js`. Input comes through DevTools, as a
//! user's does.

use std::time::{SystemTime, UNIX_EPOCH};

use funcboard_tests::{browser::Browser, gateway::Gateway};
use serde_json::{Value, json};

use crate::{
    fleet::{Fleet, path},
    objects::Name,
};

pub struct Page {
    pub browser: Browser,
}

/// The milliseconds from the start of navigation until each part of the list was painted.
pub struct ListTimes {
    pub heading: f64,
    pub first_rows: f64,
    /// Every row also has its verdict.
    pub all_rows: f64,
}

impl Page {
    pub async fn start() -> Self {
        Self { browser: Browser::start().await }
    }

    /// Opens an address in the present tab. Returns the milliseconds from then until each condition
    /// was painted.
    pub async fn open(&self, gateway: &Gateway, address: &str, conditions: &[&str]) -> Vec<f64> {
        self.browser.go("about:blank").await;
        let awaited: Vec<_> = conditions
            .iter()
            .map(|condition| format!("probe.painted(() => {condition})"))
            .collect();
        let source = format!(
            "{}\nprobe.pending = Promise.all([{}]);",
            include_str!("probe.js"),
            awaited.join(",")
        );
        let script =
            self.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": source})).await;
        self.browser.go(&format!("{}{address}#token={}", gateway.address, gateway.token)).await;
        let times = self.browser.script("return probe.pending").await;
        self.devtools("Page.removeScriptToEvaluateOnNewDocument", script).await;
        serde_json::from_value(times).unwrap()
    }

    /// Opens an empty page with the probe in it, and runs a script there.
    pub async fn open_blank(&self, setup: &str) {
        self.browser.go("about:blank").await;
        self.browser.script(&format!("{}\n{setup}", include_str!("probe.js"))).await;
    }

    pub async fn open_list(&self, gateway: &Gateway, size: usize) -> ListTimes {
        let is_whole = format!("probe.total() >= {size} && probe.hasVerdicts()");
        let conditions = ["probe.text('h1')", "probe.hasRows()", &is_whole];
        let times = self.open(gateway, "/", &conditions).await;
        ListTimes { heading: times[0], first_rows: times[1], all_rows: times[2] }
    }

    pub async fn devtools(&self, method: &str, parameters: Value) -> Value {
        self.browser.devtools(method, parameters).await.unwrap()
    }

    pub async fn number(&self, expression: &str) -> f64 {
        self.browser.script(&format!("return {expression}")).await.as_f64().unwrap()
    }

    /// `read` is a function in JavaScript, whose value the input must change.
    async fn respond(&self, event: &str, read: &str, method: &str, inputs: &[Value]) -> f64 {
        self.browser.script(&format!("probe.pending = probe.response('{event}', {read})")).await;
        for input in inputs {
            self.devtools(method, input.clone()).await;
        }
        self.number("probe.pending").await
    }

    pub async fn focus(&self, selector: &str) {
        self.browser.script(&format!("document.querySelector({selector:?}).focus()")).await;
    }

    /// A character, or else Backspace. A carriage return is Enter.
    pub async fn press(&self, character: Option<char>, read: &str) -> f64 {
        let down = match character {
            Some('\r') => {
                json!({"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13})
            }
            Some(character) => json!({"type": "keyDown", "key": character, "text": character}),
            None => json!({"type": "rawKeyDown", "key": "Backspace", "windowsVirtualKeyCode": 8}),
        };
        let up = json!({"type": "keyUp", "key": down["key"]});
        self.respond("keydown", read, "Input.dispatchKeyEvent", &[down, up]).await
    }

    pub async fn click(&self, selector: &str, read: &str) -> f64 {
        let centre = format!(
            "const it = document.querySelector({selector:?}).getBoundingClientRect(); return [it.x + it.width / 2, \
             it.y + it.height / 2]"
        );
        let centre = self.browser.script(&centre).await;
        let button = |kind| json!({"type": kind, "x": centre[0], "y": centre[1], "button": "left", "clickCount": 1});
        self.respond(
            "click",
            read,
            "Input.dispatchMouseEvent",
            &["mousePressed", "mouseReleased"].map(button),
        )
        .await
    }

    pub async fn scroll(&self, pixels: i32, read: &str) -> f64 {
        let wheel = json!({"type": "mouseWheel", "x": 5, "y": 500, "deltaX": 0, "deltaY": pixels});
        self.respond("wheel", read, "Input.dispatchMouseEvent", &[wheel]).await
    }

    /// From before the write to the API server until the page has painted the function's new
    /// description.
    pub async fn time_change(&self, fleet: &Fleet, function: &Name) -> f64 {
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64() * 1e3;
        let marker: String =
            format!("{:.0}", now()).bytes().map(|digit| char::from(digit - b'0' + b'a')).collect();
        let painted = format!("probe.painted(() => probe.text('main').includes('{marker}'))");
        self.browser.script(&format!("probe.pending = {painted}.then(() => Date.now())")).await;
        let began = now();
        let patch = json!({"metadata": {"annotations": {"description": marker}}});
        fleet.admin.patch(&path(function, "services", &function.name), patch).await;
        self.number("probe.pending").await - began
    }

    /// The JavaScript heap after a collection, and all the memory that the app's WebAssembly has
    /// ever needed.
    pub async fn megabytes(&self) -> f64 {
        self.devtools("HeapProfiler.collectGarbage", json!({})).await;
        let heap =
            self.devtools("Runtime.getHeapUsage", json!({})).await["usedSize"].as_f64().unwrap();
        (heap + self.number("probe.memory.buffer.byteLength").await) / 1e6
    }
}
