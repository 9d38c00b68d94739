//! The editor, on the local cluster unless the API server's own refusals are needed.

use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    *,
};
use serde_json::{Value, json};
use thirtyfour::Key;

use crate::fixture::Fixture;

async fn local_cluster() -> Gateway {
    let home = Home::empty();
    home.write("serverless.yml", "service: s");
    home.serve(&["--local", "."]).await
}

/// Creates the function `hello` with this code, and opens its editor once it is ready.
async fn open_new_function(gateway: &Gateway, language: &str, code: &str) -> Browser {
    let creation = json!({"from": {"code": {"language": language, "code": code}}});
    gateway
        .post::<Value>("/environments/local/namespaces/default/functions/hello/create", creation)
        .await
        .unwrap();
    gateway.until_all_are_ready().await;
    Browser::open(gateway, "/functions/local/default/hello?tab=code").await
}

/// Replaces the editor's text as pasting does, with no automatic indent.
async fn paste(browser: &Browser, label: &str, text: &str) {
    browser.find("textbox", label).await.send_keys(Key::Control + "a").await.unwrap();
    browser.devtools("Input.insertText", json!({"text": text})).await.unwrap();
}

/// Waits until this JavaScript expression has this value.
async fn until_value_is(browser: &Browser, expression: &str, expected: Value) {
    eventually(async || equals(&browser.script(&format!("return {expression}")).await, &expected))
        .await;
}

/// Makes an expression that gives the text of each token of this kind.
fn tokens(kind: &str, within: &str) -> String {
    format!("[...document.querySelectorAll('{within} .code-{kind}')].map((it) => it.textContent)")
}

const MARKED_LINES: &str =
    "[...document.querySelectorAll('.band')].map((it) => Number(it.dataset.line))";

/// Opens the form for a new function. It has a name, so a stray press of Deploy would create it.
async fn open_form() -> (Gateway, Browser) {
    let gateway = local_cluster().await;
    let browser = Browser::open(&gateway, "/new").await;
    browser.fill("textbox", "Name", "half").await;
    (gateway, browser)
}

async fn typed_code(browser: &Browser) -> String {
    browser.value("textbox", "Code").await
}

async fn assert_nothing_was_deployed(gateway: &Gateway) {
    assert_eq!(gateway.list().await.functions.len(), 0);
}

const PYTHON: &str = "def handler(event, context): return '日本'";

#[tokio::test]
async fn the_keys_indent_as_in_an_editor() {
    let (gateway, browser) = open_form().await;
    browser.fill("textbox", "Code", "if (a) {\nb()\n}").await;
    assert_eq!(typed_code(&browser).await, "if (a) {\n  b()\n}");

    // If Tab moved the focus, the space would press Deploy.
    browser.press(Key::Tab + " ").await;
    assert_eq!(typed_code(&browser).await, "if (a) {\n  b()\n}  ");
    browser.press(Key::Control + "a").await;
    browser.press(Key::Tab).await;
    assert_eq!(typed_code(&browser).await, "  if (a) {\n    b()\n  }  ");
    browser.press(Key::Control + "z").await;
    assert_eq!(typed_code(&browser).await, "if (a) {\n  b()\n}  ");
    browser.press(Key::Control + "a").await;
    browser.press(Key::Shift + Key::Tab).await;
    assert_eq!(typed_code(&browser).await, "if (a) {\nb()\n}  ");
    assert_nothing_was_deployed(&gateway).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn text_can_be_composed_with_an_input_method() {
    let (gateway, browser) = open_form().await;
    paste(&browser, "Code", "def handler(event, context): return '").await;
    let composing = json!({"text": "にほ", "selectionStart": 2, "selectionEnd": 2});
    browser.devtools("Input.imeSetComposition", composing).await.unwrap();
    until_value_is(&browser, &tokens("string", ".paint"), json!(["'にほ"])).await;

    // The Enter that ends the composition must not break the line.
    let enter = json!({"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229});
    browser.devtools("Input.dispatchKeyEvent", enter).await.unwrap();
    browser.devtools("Input.insertText", json!({"text": "日本'"})).await.unwrap();
    assert_eq!(typed_code(&browser).await, PYTHON);
    assert_nothing_was_deployed(&gateway).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn escape_lets_tab_leave_the_editor() {
    let (gateway, browser) = open_form().await;
    paste(&browser, "Code", PYTHON).await;
    browser.press(Key::Escape + Key::Tab).await;
    until_value_is(&browser, "document.activeElement.innerText", json!("Deploy")).await;
    assert_nothing_was_deployed(&gateway).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn the_draft_survives_a_reload_after_a_change_of_language() {
    let (gateway, browser) = open_form().await;
    paste(&browser, "Code", PYTHON).await;
    browser.click("button", "Python").await;
    until_value_is(&browser, &tokens("keyword", ".paint"), json!(["def", "return"])).await;
    browser.driver.refresh().await.unwrap();
    assert_eq!(typed_code(&browser).await, PYTHON);
    assert_nothing_was_deployed(&gateway).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn only_the_lines_in_view_are_painted() {
    let (_gateway, browser) = open_form().await;
    browser.click("button", "Python").await;
    let long_text = String::from_iter((1..400).map(|number| format!("line{number}\n")));
    paste(&browser, "Code", &long_text).await;
    browser.press("\n\n\nend").await;
    // The last painted line must lie exactly under the caret's line, which must be in view.
    let last_line = "(() => { const lines = document.querySelectorAll('.paint > div > div'); \
        const last = lines[lines.length - 1]; const area = document.querySelector('.editor textarea'); \
        const top = area.getBoundingClientRect().top + 10 + 402 * 20 - area.scrollTop; \
        return [lines.length < 50, last.textContent, Math.round(last.getBoundingClientRect().top - top), \
        top < area.getBoundingClientRect().bottom] })()";
    until_value_is(&browser, last_line, json!([true, "end", 0, true])).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn each_save_with_ctrl_s_shows_how_the_new_revision_answers_the_last_request() {
    let gateway = local_cluster().await;
    let first = "def handler(event, context):\n    print('asked for', context.path)\n    return {'version': 1}\n";
    let browser = open_new_function(&gateway, "python", first).await;
    browser.fill("textbox", "Path and query", "/first").await;
    browser.fill("textbox", "Body", "{\"a\": true}").await;
    browser.click("button", "Send").await;
    assert_eq!(browser.sees_in("log", "Logged by this call", "asked").await, "asked for /first");
    until_value_is(&browser, &tokens("key", ".test"), json!(["\"a\"", "\"version\""])).await;

    // A save repeats the request that was last sent, whatever the form now holds.
    browser.fill("textbox", "Path and query", "/never-sent").await;
    paste(&browser, "Code", &first.replace('1', "2")).await;
    browser.sees("Ctrl+S saves, and then sends POST /first again.").await;
    browser.press(Key::Control + "s").await;
    browser.press("# typed during the save").await;
    browser.sees_in("region", "Reply", ["\"version\": 2", "asked for /first"]).await;
    assert_contains(browser.value("textbox", "Code").await, "# typed during the save");
    browser.look("editor").await;

    // An error in the call names its line.
    paste(&browser, "Code", &first.replace("1}", "event['b']}")).await;
    browser.press(Key::Control + "s").await;
    browser.sees_in("list", "Errors", "Line 3: KeyError: 'b'").await;
    browser.look("editor-failed-call").await;

    // So does a crash at the start.
    paste(&browser, "Code", &format!("import json\nlimit = missing\n{first}")).await;
    browser.press(Key::Control + "s").await;
    browser.sees_in("list", "Errors", "Line 2: NameError: name 'missing' is not defined").await;
    browser
        .sees_in(
            "region",
            "Reply",
            "POST /first was not sent again. Revision 00004 did not become ready.",
        )
        .await;
    browser.look("editor-crash").await;

    // The mark moves with its line, and goes when that line is edited.
    browser.press(Key::Control + Key::Home).await;
    browser.press(Key::Enter).await;
    until_value_is(&browser, MARKED_LINES, json!([3])).await;
    browser.click("button", "Line 3").await;
    browser.press("_").await;
    until_value_is(&browser, MARKED_LINES, json!([])).await;
    browser.assert_console_is_clean().await;
}

/// Deploys a function of two files from a repository, and opens its editor. It also returns the
/// path of the Service.
async fn open_function_from_repository() -> (Gateway, Browser, String) {
    let home = Home::empty();
    home.write("serverless.yml", "service: s\nfunctions:\n  hello: {}\n");
    home.write(
        "functions/hello/index.js",
        "const { word } = require('./lib/word')\nmodule.exports = () => word\n",
    );
    home.write("functions/hello/lib/word.js", "exports.word = `$${1}`\n");
    let server = ApiServer::with_triggers().await;
    let namespace = server.namespace().await;
    home.write(".kube/config", server.admin_kubeconfig().to_string());
    home.run(&["deploy", "-n", &namespace, "--no-wait"]).await.success();
    let path = format!("{}/s-hello", knative::collection(&namespace, "services"));
    let origin = json!({"funcboard.dev/repository": "https://git.example.com/shop", "funcboard.dev/source": "functions/hello"});
    server.patch(&path, json!({"metadata": {"annotations": origin}})).await;
    let gateway = home.serve(&["-n", &namespace]).await;
    let environment = gateway.list().await.functions[0].environment.clone();
    let browser =
        Browser::open(&gateway, &format!("/functions/{environment}/{namespace}/s-hello?tab=code"))
            .await;
    (gateway, browser, path)
}

#[tokio::test]
async fn a_repositorys_files_are_read_only() {
    let (_gateway, browser, _) = open_function_from_repository().await;
    browser.sees("Read-only, because serverless.yml deploys it.").await;
    browser.look("editor-read-only").await;
    browser.choose("File", "lib/word.js").await;
    browser.find("textbox", "Code").await.send_keys("typed").await.ok();
    assert_eq!(browser.value("textbox", "Code").await, "exports.word = `$${1}`\n");
    let link = browser.find("link", "Edit in the repository").await.attr("href").await.unwrap();
    assert_eq!(link.unwrap(), "https://git.example.com/shop/blob/HEAD/functions/hello/lib/word.js");
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn the_files_of_a_function_that_lost_its_owner_can_be_saved() {
    let (_gateway, browser, path) = open_function_from_repository().await;
    browser.sees("Read-only, because serverless.yml deploys it.").await;
    let server = ApiServer::shared().await;
    server.patch(&path, json!({"metadata": {"labels": {"funcboard.dev/owner": null}}})).await;
    browser.driver.refresh().await.unwrap();
    browser.choose("File", "lib/word.js").await;
    paste(&browser, "Code", "exports.word = '$2'\n").await;
    browser.choose("File", "index.js").await;
    browser.sees("lib/word.js (changed)").await;
    browser.look("editor-files").await;
    browser.press(Key::Control + "s").await;
    eventually(async || {
        contains(server.get(&path).await.to_string(), "lib/word.js\\nexports.word = '$$2'")
    })
    .await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_dry_runs_errors_mark_their_lines_in_the_yaml() {
    let fixture = Fixture::new("marked").await;
    let yaml = fixture.definition().await.yaml;
    let line_of = |part: &str| yaml.lines().position(|line| line.contains(part)).unwrap() + 1;
    let browser =
        Browser::open(&fixture.gateway, &format!("{}?tab=yaml", fixture.function.page())).await;
    for (old, new) in [
        ("kind: Service", "kind: Service: x"),
        ("  name: marked", "  name: other"),
        ("  namespace: ", "  typo: 1\n  namespace: "),
    ] {
        paste(&browser, "YAML", &yaml.replacen(old, new, 1)).await;
        browser.press(Key::Control + "s").await;
        until_value_is(&browser, MARKED_LINES, json!([line_of(old)])).await;
    }
    browser.look("editor-yaml").await;
    assert_eq!(fixture.definition().await.yaml, yaml);
}

#[tokio::test]
async fn the_tabs_are_all_there_before_the_definition_is() {
    let fixture = Fixture::new("steady").await;
    let browser = Browser::start().await;
    browser.devtools("Network.enable", json!({})).await.unwrap();
    browser.devtools("Network.setBlockedURLs", json!({"urls": ["*/definition"]})).await.unwrap();
    let gateway = &fixture.gateway;
    browser
        .go(&format!("{}{}#token={}", gateway.address, fixture.function.page(), gateway.token))
        .await;
    let before = browser.sees_in("navigation", "Function", "Code").await;

    browser.devtools("Network.setBlockedURLs", json!({"urls": []})).await.unwrap();
    browser.driver.refresh().await.unwrap();
    browser.click("link", "Code").await;
    browser.sees("This function's code is not in its Service").await;
    assert_eq!(browser.sees_in("navigation", "Function", "Code").await, before);
    browser.look("editor-no-code").await;
}
