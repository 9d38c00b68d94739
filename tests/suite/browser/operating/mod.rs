//! On the local cluster: a bad deploy found and rolled back, and functions pasted and triggered.

mod event_sources;
mod pasting;
mod rollback;

use funcboard_tests::browser::Browser;

/// Confirms the dialog once it says `part`, and waits for the page to report `outcome`.
async fn confirm(browser: &Browser, dialog: &str, part: &str, outcome: &str) {
    browser.sees_in("dialog", dialog, part).await;
    browser.click("button", "Confirm").await;
    browser.sees_in("status", "Last change", outcome).await;
}

/// Sends the test panel's request, and waits for a reply that says `part`.
async fn send_and_expect(browser: &Browser, part: &str) {
    browser.click("button", "Send").await;
    browser.sees_in("region", "Reply", part).await;
}
