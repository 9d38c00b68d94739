//! Typing in the middle of 64 KiB of code, in the editor and in a bare text area of the same size,
//! by turns.

use funcboard_api::MAX_PASTED_BYTES;
use funcboard_tests::gateway::{Gateway, Home};
use serde_json::{Value, json};

use super::interact::pause;
use crate::{
    RUNS,
    figures::{Figures, Measure, p95},
    page::Page,
};

pub const EDITOR: Measure = p95("A keystroke in 64 KiB of code, in the editor");
pub const BARE: Measure = p95("A keystroke in the same text, in a bare text area");

const FUNCTION: &str = "/environments/local/namespaces/default/functions/large";
const PARAGRAPH: &str = r#"// Prices one basket.
function priceNUMBER({ items, coupon = "none" }) {
  const total = items.reduce((sum, item) => sum + item.price * 1.2, 0);
  return coupon === "none" ? { total } : { total, note: `less ${coupon}` };
}
"#;
/// A line break, which the editor handles itself, is one key in ten.
const TYPED: &str = "a = `b`;\r";
const ROUNDS: usize = 4;

pub async fn measure(figures: &mut Figures) {
    let gateway = serve_large_function().await;
    let page = Page::start().await;
    for _ in 0..RUNS {
        let is_painted = "probe.text('.paint').includes('module')";
        page.open(&gateway, "/functions/local/default/large?tab=code", &[is_painted]).await;
        let text_and_style = read_text_and_style(&page).await;
        // The time runs until the colours behind the text have changed too.
        let read_colours = "() => probe.text('.paint')";
        type_in_middle(&page, read_colours, |sample| figures.record(EDITOR, sample)).await;

        open_bare_text_area(&page, &text_and_style).await;
        type_in_middle(&page, "undefined", |sample| figures.record(BARE, sample)).await;
        figures.end_run();
    }
}

/// Starts a local cluster whose one function has almost as much code as can be pasted.
async fn serve_large_function() -> Gateway {
    let mut code = "module.exports = () => 'ok';\n".to_owned();
    while code.len() + 2 * PARAGRAPH.len() < MAX_PASTED_BYTES {
        code += &PARAGRAPH.replace("NUMBER", &code.len().to_string());
    }
    let home = Home::empty();
    home.write("serverless.yml", "service: s");
    let gateway = home.serve(&["--local", "."]).await;
    let creation = json!({"from": {"code": {"language": "node", "code": code}}});
    gateway.post::<Value>(&format!("{FUNCTION}/create"), creation).await.unwrap();
    gateway.until_all_are_ready().await;
    gateway
}

async fn read_text_and_style(page: &Page) -> Value {
    let script = "const it = document.querySelector('textarea'); \
        const { font, width, height } = getComputedStyle(it); \
        return { value: it.value, style: { font, width, height } }";
    page.browser.script(script).await
}

async fn open_bare_text_area(page: &Page, text_and_style: &Value) {
    page.browser.go("about:blank").await;
    let setup = format!(
        "const {{ value, style }} = {text_and_style}; \
         const it = document.createElement('textarea'); \
         Object.assign(it, {{ value, wrap: 'off', spellcheck: false }}); \
         Object.assign(it.style, style); \
         document.body.append(it)"
    );
    page.browser.script(&format!("{}\n{setup}", include_str!("../probe.js"))).await;
}

async fn type_in_middle(page: &Page, read: &str, mut record: impl FnMut(f64)) {
    let place_caret = "const it = document.querySelector('textarea'); \
        const middle = it.value.indexOf('\\n}', 32768); \
        it.setSelectionRange(middle, middle); it.focus(); \
        it.scrollTop = it.value.slice(0, middle).split('\\n').length * 20 - 200; \
        return it.value.length";
    let length_before = page.browser.script(place_caret).await.as_f64().unwrap();
    // Each round ends with Backspace, which is `None`.
    let mut round: Vec<_> = TYPED.chars().map(Some).collect();
    round.push(None);
    for key in round.repeat(ROUNDS) {
        pause().await;
        record(page.press(key, read).await);
    }
    let typed =
        page.number("document.querySelector('textarea').value.length").await - length_before;
    assert!(typed >= (ROUNDS * (TYPED.len() - 1)) as f64, "the keys did not reach the text");
}
