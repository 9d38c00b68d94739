//! Functions that are created and edited on the page, in each runtime.

use funcboard_tests::{
    browser::Browser,
    gateway::{Gateway, Home},
};

use super::{confirm, send_and_expect};

async fn open_empty_project(home: Home) -> (Gateway, Browser) {
    home.write("serverless.yml", "service: s");
    let gateway = home.serve(&["--local", "."]).await;
    let browser = Browser::open(&gateway, "/").await;
    (gateway, browser)
}

/// Deploys the code that the form offers for this runtime, and calls it.
async fn deploy_template(browser: &Browser, name: &str, runtime: &str) {
    browser.click("link", "New function").await;
    browser.fill("textbox", "Name", name).await;
    browser.click("button", runtime).await;
    browser.click("button", "Deploy").await;
    browser.sees("Serving with 1 pod").await;
    send_and_expect(browser, "Hello, world!").await;
}

/// Saves `broken`, which has a syntax error in line 3, and then `code`. That must answer
/// `$(HOME) $$ NAME`, which Kubernetes would change if it were not escaped.
async fn break_then_mend(browser: &Browser, name: &str, broken: &str, code: &str) {
    browser.click("link", "Code").await;
    browser.fill("textbox", "Code", broken).await;
    browser.driver.refresh().await.unwrap();
    assert_eq!(browser.value("textbox", "Code").await, broken, "a draft survives a reload");
    browser.click("button", "Review changes").await;
    confirm(
        browser,
        "Save the code",
        "Knative makes a new revision",
        "Saved as revision 00002, but it is not running.",
    )
    .await;
    browser.sees_in("region", "Diagnosis", ["line 3)", "00001 is still serving"]).await;
    send_and_expect(browser, "Hello, world!").await;

    browser.fill("textbox", "Code", code).await;
    browser.click("button", "Review changes").await;
    confirm(browser, "Save the code", "The code differs", "Saved as revision 00003.").await;
    browser.sees_in("region", "Diagnosis", "Serving with").await;
    send_and_expect(browser, &format!("$(HOME) $$ {name}")).await;
    browser.look(&format!("code-{name}")).await;
    browser.assert_console_is_clean().await;
}

#[tokio::test]
async fn a_pasted_node_function_recovers_from_a_syntax_error() {
    let (_gateway, browser) = open_empty_project(Home::empty()).await;
    deploy_template(&browser, "n", "node.js").await;
    let code = "module.exports = () => '$(HOME) $$ n'";
    break_then_mend(&browser, "n", "\n\nmodule.exports = (,", code).await;
}

#[tokio::test]
async fn a_pasted_python_function_recovers_from_a_syntax_error() {
    let (_gateway, browser) = open_empty_project(Home::empty()).await;
    deploy_template(&browser, "p", "Python").await;
    let code = "def handler(event, context): return '$(HOME) $$ p'";
    break_then_mend(&browser, "p", "\n\ndef handler(:", code).await;
}

#[tokio::test]
async fn a_pasted_go_function_recovers_from_a_syntax_error() {
    let (_gateway, browser) = open_empty_project(Home::empty().with_go_cache()).await;
    deploy_template(&browser, "g", "Go").await;
    let code = "import \"net/http\"\n\
        func process(w http.ResponseWriter, r *http.Request) { \
        w.Write([]byte(\"$(HOME) $$ g\")) }";
    break_then_mend(&browser, "g", "\n\nfunc process( {", code).await;
}

#[tokio::test]
async fn the_form_needs_a_new_name_after_a_deploy() {
    let (_gateway, browser) = open_empty_project(Home::empty()).await;
    deploy_template(&browser, "n", "node.js").await;
    browser.click("link", "Serverless").await;
    browser.click("link", "New function").await;
    browser.click("button", "Add a variable").await;
    browser.click("button", "Deploy").await;
    browser.sees("The function has no name").await;
    browser.look("new-function").await;
    browser.assert_console_is_clean().await;
}
