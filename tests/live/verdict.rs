//! Checks that every place that gives a verdict gives the same one, and the right one.

use std::time::Duration;

use funcboard_kubernetes::json::{items, text};
use funcboard_tests::{contains, equals};
use serde_json::Value;

use crate::{
    sandbox::{FUNCTION, Sandbox},
    wait::{throughout, until},
};

/// This is long enough for a crashing container to run again, which is when it looks healthy.
const STEADY_SECONDS: u64 = 20;

#[derive(Clone, Copy)]
pub struct Verdict {
    pub status: &'static str,
    pub reason: &'static str,
    /// The cause or the next step must have these words, without which the user could not find the
    /// fault.
    pub mention: &'static str,
}

pub const SERVING: Verdict = Verdict { status: "Ready", reason: "serving", mention: "Serving" };
pub const IDLE: Verdict = Verdict { status: "Idle", reason: "idle", mention: "zero" };

impl Verdict {
    pub const fn failed(reason: &'static str, mention: &'static str) -> Self {
        Self { status: "Failed", reason, mention }
    }

    pub const fn degraded(reason: &'static str, mention: &'static str) -> Self {
        Self { status: "Degraded", reason, mention }
    }

    fn check(self, place: &str, row: &Value) -> Result<(), String> {
        let Self { status, reason, mention } = self;
        let words = format!("{} {}", text(&row["cause"]), text(&row["next_step"]));
        if row["status"] == status && row["reason"] == reason && words.contains(mention) {
            return Ok(());
        }
        Err(format!(
            "{place} says {} {} {words:?}, not {status} {reason} naming {mention:?}",
            row["status"], row["reason"]
        ))
    }
}

fn row_in(list: &Value, name: &str) -> Result<Value, String> {
    let row = items(&list["functions"]).iter().find(|row| row["name"] == name);
    row.cloned().ok_or_else(|| format!("no {name} in {list}"))
}

/// Counts and ages move on between one reading of a cause and the next.
fn without_numbers(cause: &str) -> String {
    cause.replace(|character: char| character.is_ascii_digit(), "")
}

impl Sandbox<'_> {
    pub async fn row(&self, name: &str) -> Result<Value, String> {
        let list = self.gateway.get("/functions").await.map_err(|error| error.to_string())?;
        row_in(&list, name)
    }

    /// Waits until the gateway's list gives [`FUNCTION`] this verdict.
    pub async fn until_judged(&self, verdict: Verdict) {
        until("the verdict is right", async || {
            verdict.check("the list", &self.row(FUNCTION).await?)
        })
        .await;
    }

    /// Waits for this verdict from the API, `funcboard list`, the list in a browser and the
    /// function's page.
    pub async fn all_agree(&self, verdict: Verdict) {
        self.until_judged(verdict).await;
        until("the API and the command agree", async || {
            self.compare_api_and_command(verdict).await
        })
        .await;
        self.until_browser_agrees(verdict).await;
    }

    async fn until_browser_agrees(&self, verdict: Verdict) {
        let page = self.browse("/").await;
        let shows_verdict = async |selector: &str| {
            let row = self.row(FUNCTION).await?;
            let script = format!(
                "return [...document.querySelectorAll('{selector}')].map(it => it.innerText).join()"
            );
            let shown = contains(text(&page.script(&script).await).to_owned(), verdict.status)?;
            contains(without_numbers(&shown), &without_numbers(text(&row["cause"])))
        };
        until("the list in the browser agrees", async || shows_verdict("tbody tr").await).await;
        page.click("link", FUNCTION).await;
        until("the page agrees", async || {
            shows_verdict(".heading .title, [aria-label=Diagnosis]").await
        })
        .await;
        page.assert_console_is_clean().await;
    }

    /// Waits as [`Self::all_agree`] does, and then checks that the verdict does not flicker.
    pub async fn all_agree_steadily(&self, verdict: Verdict) {
        self.all_agree(verdict).await;
        let is_right = async || verdict.check("the list", &self.row(FUNCTION).await?);
        throughout(STEADY_SECONDS, "the verdict is right", is_right).await;
    }

    async fn compare_api_and_command(&self, verdict: Verdict) -> Result<(), String> {
        let printed = self.funcboard(&["list", "--output=json"]).await.success().stdout;
        let command = row_in(&serde_json::from_str(&printed).unwrap(), FUNCTION)?;
        let detail: Value =
            self.gateway.get(&self.route(FUNCTION)).await.map_err(|error| error.to_string())?;
        let list = self.row(FUNCTION).await?;
        for (place, row) in
            [("the list", &list), ("the detail", &detail["function"]), ("funcboard list", &command)]
        {
            verdict.check(place, row)?;
            equals(without_numbers(text(&row["cause"])), without_numbers(text(&list["cause"])))?;
        }
        Ok(())
    }

    /// Checks what a failed deploy said against the verdict, and then against what everything else
    /// says.
    pub async fn all_agree_with_deploy(&self, said: &str, verdict: Verdict) {
        let (_, error) = said.split_once("error: ").unwrap_or_default();
        let Verdict { status, mention, .. } = verdict;
        for part in [status, mention] {
            assert!(
                error.contains(part),
                "deploy does not end with {status} and {mention:?}:\n{said}"
            );
        }
        until("the list gives deploy's cause", async || {
            let row = self.row(FUNCTION).await?;
            contains(without_numbers(error), &without_numbers(text(&row["cause"])))
        })
        .await;
        self.all_agree_steadily(verdict).await;
    }

    /// Takes these steps, and panics if any function is called faulty meanwhile.
    pub async fn without_false_alarms<T>(&self, steps: impl Future<Output = T>) -> T {
        let first_faulty_row = async {
            loop {
                let list: Value = self.gateway.get("/functions").await.unwrap();
                let is_faulty =
                    |row: &&Value| row["status"] == "Failed" || row["status"] == "Degraded";
                if let Some(row) = items(&list["functions"]).iter().find(is_faulty) {
                    return row.clone();
                }
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            done = steps => done,
            row = first_faulty_row => panic!("a false alarm: {row:#}"),
        }
    }
}
