//! A page that stays open frees the rows that have left it. See `src/reactive`.

use funcboard_tests::{api_server::ApiServer, browser::Browser, gateway::Home};
use serde_json::json;

/// WebAssembly's memory grows in pages of this many bytes, and never shrinks.
const MEMORY_PAGE_BYTES: u64 = 65_536;

/// Removes all rows but one and brings them back, `times` times. It returns the size of the
/// app's memory in bytes.
async fn memory_after_filtering(browser: &Browser, times: usize) -> u64 {
    let script = format!(
        "(async () => {{
            const field = document.querySelector('input[type=search]');
            const rows = () => document.querySelectorAll('tbody tr').length;
            const search = async (text, isDrawn) => {{
                field.value = text;
                field.dispatchEvent(new Event('input', {{bubbles: true}}));
                while (!isDrawn()) await new Promise((resolve) => setTimeout(resolve));
            }};
            for (let time = 0; time < {times}; time++) {{
                await search('lone', () => rows() === 1);
                await search('', () => rows() === 16);
            }}
            const app = await import(document.querySelector('link[href$=\"app.js\"]').href);
            return (await app.default()).memory.buffer.byteLength;
        }})()"
    );
    let call = json!({"expression": script, "awaitPromise": true});
    let answer = browser.devtools("Runtime.evaluate", call).await.unwrap();
    answer["result"]["value"].as_u64().unwrap_or_else(|| panic!("{answer}"))
}

#[tokio::test]
async fn rows_that_come_and_go_leave_no_memory_behind() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    server.deploy(&namespace, "lone").await;
    for number in 1..16 {
        server.deploy(&namespace, &format!("f{number}")).await;
    }
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &namespace]).await;
    let browser = Browser::open(&gateway, "/").await;
    browser.sees(["lone", "Live"]).await;

    let warm = memory_after_filtering(&browser, 10).await;
    let later = memory_after_filtering(&browser, 150).await;
    assert!(later - warm <= 2 * MEMORY_PAGE_BYTES, "it grew from {warm} to {later} bytes");
}
