//! What `funcboard init` writes for each language, and the manual's first steps on it.

use std::path::Path;

use funcboard_tests::{
    gateway::{Gateway, Home},
    *,
};
use serde_json::{Value, json};

use super::{
    home_with_runtimes,
    local::{function_route, invoke, post, status_and_text, until_logged},
};

const RUNTIMES: [&str; 5] = ["node", "typescript", "python", "go", "ruby"];

/// With these settings, Go finds its standard library in the cache.
fn home_for_starters() -> Home {
    home_with_runtimes()
        .with_variable("GOFLAGS", "-trimpath -vet=off")
        .with_variable("CGO_ENABLED", "0")
}

#[tokio::test]
async fn each_starter_passes_its_own_test() {
    for runtime in RUNTIMES {
        let home = home_for_starters();
        let advice = home.run(&["init", "shop", "--runtime", runtime]).await.success().stderr;
        let (_, test_command) =
            advice.lines().find_map(|line| line.split_once("shop/functions/hello: ")).unwrap();
        let script = format!("cd shop/functions/hello && {test_command}");
        let tested = home.run_program("sh", &["-c", &script]).await.success();
        assert_contains([tested.stdout, tested.stderr].concat(), "greeting Ada");
    }
}

#[tokio::test]
async fn each_starter_answers_on_the_local_cluster() {
    for runtime in RUNTIMES {
        let home = home_for_starters();
        home.run(&["init", "shop", "--runtime", runtime]).await.success();
        let gateway = home.serve(&["--local", "shop"]).await;
        gateway.until_all_are_ready().await;
        let request = post("/", "application/json", r#"{"name": "Ada"}"#);
        let reply = invoke(&gateway, "shop-hello", request).await;
        assert_contains(status_and_text(&reply), "\"Hello, Ada!\"");
    }
}

/// Returns the text between the first `start` and the next `end`.
fn between<'a>(page: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = page.split_once(start).unwrap();
    let (inside, _) = rest.split_once(end).unwrap();
    inside
}

fn arguments_of(command: &str) -> Vec<&str> {
    command.split_whitespace().skip(1).collect()
}

async fn until_hello_answers(gateway: &Gateway, part: &str) {
    gateway.until_all_are_ready().await;
    eventually(async || {
        let reply = invoke(gateway, "shop-hello", json!({})).await;
        contains(status_and_text(&reply), part)
    })
    .await;
}

#[tokio::test]
async fn the_steps_of_getting_started_work_as_printed() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/getting-started.md");
    let page = std::fs::read_to_string(path).unwrap();

    // The reader starts a repository.
    let commands = between(&page, "## Start a repository\n\n```sh\n", "\n```");
    let (init, serve) = commands.split_once('\n').unwrap();
    let home = Home::empty();
    home.run(&arguments_of(init)).await.success();
    let gateway = home.serve(&arguments_of(serve)).await;
    until_hello_answers(&gateway, "Hello, world!").await;

    // The reader breaks the function.
    let file = between(&page, "**Break it.** In `", "`");
    let failing_line = between(&page, "add `", "`");
    let code = std::fs::read_to_string(gateway.home.path().join(file)).unwrap();
    gateway.home.write(file, code.replace("=> {\n", &format!("=> {{\n{failing_line}\n")));
    until_hello_answers(&gateway, "500 ").await;
    until_logged(&gateway, "shop-hello", "Error: oops").await;

    // The reader mends it, and changes its definition.
    gateway.home.write(file, code);
    gateway.home.write("shop/serverless.yml", between(&page, "```yaml\n", "```"));
    until_hello_answers(&gateway, "Hi, world!").await;
    let route = format!("{}/triggers", function_route("shop-hello"));
    eventually(async || {
        let triggers: Value = gateway.get(&route).await.unwrap();
        contains(triggers.to_string(), "* * * * *")
    })
    .await;
}
