//! Working on a repository with `--local`: its variables, its saves, its restarts, and the commands
//! that reach it.

use std::process::Command;

use funcboard_api::Status;
use funcboard_tests::{gateway::*, process::run, *};
use serde_json::{Value, json};

use super::running_processes;

fn repository(functions: &str, files: &[(&str, &str)]) -> Home {
    let home = Home::empty();
    home.write("shop/serverless.yml", format!("service: shop\nfunctions:\n{functions}"));
    for (path, text) in files {
        home.write(&format!("shop/{path}"), text);
    }
    home
}

async fn start(home: Home) -> Gateway {
    let gateway = home.serve(&["--local", "shop"]).await;
    gateway.until_all_are_ready().await;
    gateway
}

async fn names(gateway: &Gateway) -> String {
    Vec::from_iter(gateway.list().await.functions.iter().map(|function| function.name.clone()))
        .join(" ")
}

async fn until_it_replies(gateway: &Gateway, function: &str, expected: &str) {
    eventually(async || {
        equals(gateway.home.run(&["invoke", function]).await.stdout.as_str(), expected)
    })
    .await;
}

#[tokio::test]
async fn a_function_whose_variable_is_unset_fails_alone_until_dotenv_has_it() {
    let code = "module.exports = () => process.env.KEY";
    let functions = "  a: {secret-variables: [KEY]}\n  b: {environment: {KEY: '${env:LEVEL}'}}\n";
    let files =
        [("functions/a/index.js", code), ("functions/b/index.js", code), (".env", "LEVEL=info\n")];
    let gateway = start(repository(functions, &files)).await;
    assert_contains(gateway.log(), "shop-a is not deployed, since its variable KEY is not set");
    assert_eq!(names(&gateway).await, "shop-b");
    until_it_replies(&gateway, "shop-b", "info").await;
    gateway.home.write("shop/.env", "\u{feff}LEVEL=info\r\nKEY='two words'\r\n");
    until_it_replies(&gateway, "shop-a", "two words").await;
}

/// Runs one function, `shop-a`, which answers `hi` and logs each event of the broker `orders`.
async fn start_subscriber() -> Gateway {
    let code = "module.exports = (body, { cloudEvent }) => { console.log('got', cloudEvent?.type, body); return 'hi' }";
    let functions = "  a: {visibility: public, subscribe: [broker: orders]}\n";
    start(repository(functions, &[("functions/a/index.js", code)])).await
}

#[tokio::test]
async fn the_commands_reach_the_running_cluster() {
    let gateway = start_subscriber().await;
    let home = &gateway.home;
    assert_eq!(home.list(&[]).await.functions[0].name, "shop-a");
    assert_eq!(home.run(&["invoke", "shop-a"]).await.success().stdout, "hi");
    home.run(&["publish", "orders", "order.paid", "-d", "seven"]).await.success();
    // The function's output is in the cluster's own terminal too.
    eventually(async || contains(gateway.log(), "shop-a | got order.paid seven")).await;
    assert_contains(home.run(&["logs", "shop-a"]).await.success().stdout, "got order.paid seven");
}

#[tokio::test]
async fn a_command_says_so_when_the_local_cluster_has_been_killed() {
    let home = start_subscriber().await.kill();
    assert_contains(home.run(&["list", "--local"]).await.failure(), "No local cluster is running");
}

#[tokio::test]
async fn only_a_save_makes_a_revision() {
    let code = |word: &str| {
        format!(
            "module.exports = () => (require('fs').appendFileSync(__dirname + '/calls.log', 'a'), require('word') + '{word}')"
        )
    };
    let first_code = code("1");
    let files = [
        ("functions/a/index.js", first_code.as_str()),
        ("functions/a/package.json", r#"{"dependencies": {"word": "1"}}"#),
        ("functions/a/node_modules/word/index.js", "module.exports = 'v'"),
        ("functions/b/index.js", "module.exports = () => 'before'"),
    ];
    let gateway = start(repository("  a:\n  b:\n", &files)).await;

    // The function writes into its own folder, and then so does npm.
    until_it_replies(&gateway, "shop-a", "v1").await;
    gateway.home.write("shop/functions/a/node_modules/other/index.js", "");
    // Once this later save has been deployed, those writes have had their chance.
    gateway.home.write("shop/functions/b/index.js", "module.exports = () => 'after'");
    until_it_replies(&gateway, "shop-b", "after").await;
    assert_eq!(gateway.list().await.functions[0].generation, 1);
    gateway.home.write("shop/functions/a/index.js", code("2"));
    until_it_replies(&gateway, "shop-a", "v2").await;
}

/// Runs `shop-a`, which answers with its process ID. When it is given a body, it starts a detached
/// child, logs the child's ID and exits.
async fn start_exiting_function() -> Gateway {
    let code = "module.exports = (body) => {
        if (!body) return String(process.pid)
        const child = require('child_process').spawn('sleep', ['600'], { detached: true, stdio: 'inherit' })
        console.log('child', child.pid, 'left')
        setTimeout(() => process.exit(3), 50)
    }";
    start(repository("  a: {scale: {min: 1}}\n", &[("functions/a/index.js", code)])).await
}

#[tokio::test]
async fn a_function_that_exits_is_restarted() {
    let gateway = start_exiting_function().await;
    let first_process = gateway.home.run(&["invoke", "shop-a"]).await.success().stdout;
    gateway.home.run(&["invoke", "shop-a", "-d", "leave"]).await.success();
    eventually(async || {
        let outcome = gateway.home.run(&["invoke", "shop-a"]).await;
        if !outcome.succeeded {
            return Err(outcome.stderr);
        }
        if outcome.stdout == first_process {
            return Err("the first process still answers".to_owned());
        }
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn the_detached_child_of_a_function_that_exits_is_ended() {
    let gateway = start_exiting_function().await;
    gateway.home.run(&["invoke", "shop-a", "-d", "leave"]).await.success();
    let log = eventually(async || contains(gateway.log(), " left")).await;
    let (_, logged) = log.split_once("| child ").unwrap();
    let child: u32 = logged.split(' ').next().unwrap().parse().unwrap();
    let is_running = || running_processes().iter().any(|process| process.id == child);
    eventually(async || equals(is_running(), false)).await;
}

const SCHEDULED: &str = "  a: {visibility: public, schedule: [cron: '* * * * * *']}\n";

async fn start_scheduled_function() -> Gateway {
    let code = "module.exports = () => console.log('tick')";
    start(repository(SCHEDULED, &[("functions/a/index.js", code)])).await
}

#[tokio::test]
async fn a_mistake_in_the_file_leaves_what_runs_until_the_next_save() {
    let gateway = start_scheduled_function().await;
    gateway.home.write("shop/serverless.yml", "service: shop\nfunctions: [\n");
    eventually(async || contains(gateway.log(), "This is not valid YAML")).await;
    assert_eq!(gateway.list().await.functions[0].status, Status::Ready);

    gateway.home.write("shop/serverless.yml", format!("service: store\nfunctions:\n{SCHEDULED}"));
    eventually(async || equals(names(&gateway).await.as_str(), "store-a")).await;
}

#[tokio::test]
async fn a_new_service_name_takes_the_old_functions_away_with_their_triggers() {
    let gateway = start_scheduled_function().await;
    gateway.home.write("shop/serverless.yml", format!("service: store\nfunctions:\n{SCHEDULED}"));
    eventually(async || equals(names(&gateway).await.as_str(), "store-a")).await;

    // A schedule that had stayed would call a function of the old name that is made again.
    let again = "service: shop\nfunctions:\n  a:\n";
    gateway.home.write("shop/serverless.yml", again);
    eventually(async || equals(names(&gateway).await.as_str(), "shop-a")).await;
    let triggers: Value = gateway
        .get("/environments/local/namespaces/default/functions/shop-a/triggers")
        .await
        .unwrap();
    assert!(!triggers.to_string().contains("* * * * * *"), "{triggers}");
}

#[tokio::test]
async fn a_restart_keeps_the_addresses_after_a_warning_of_what_it_loses() {
    let gateway =
        start(repository("  a:\n", &[("functions/a/index.js", "module.exports = () => 1")])).await;
    let address = gateway.list().await.functions[0].url.clone();
    assert_contains(gateway.log(), "What you make on this page is gone when Funcboard stops.");

    // A function that was pasted into the page is named when the cluster stops.
    let pasted =
        json!({"from": {"code": {"language": "node", "code": "module.exports = () => 1"}}});
    let route = "/environments/local/namespaces/default/functions/pasted/create";
    gateway.post::<Value>(route, pasted).await.unwrap();
    run(Command::new("kill").arg(gateway.process_id().to_string()));
    let warning = "no file defines pasted, so the next start will lack";
    eventually(async || contains(gateway.log(), warning)).await;

    let gateway = start(gateway.kill()).await;
    assert_eq!(gateway.list().await.functions[0].url, address);
}
