//! Each calling convention and each way of sharing code, from `serverless.yml` to a reply on the
//! local cluster.

mod events;
mod handlers;
mod shared_code;
mod streaming;

use funcboard_tests::gateway::{Gateway, Home};

use super::local::{invoke, post, serve_locally, status_and_text};

const FAILED: &str = "500 The function failed; see its log.";

/// A function that consists of one file.
struct Case {
    /// These are the function's keys in `serverless.yml`.
    keys: &'static str,
    file: &'static str,
    code: &'static str,
    /// This is the status and the text of its reply to the text `tick`.
    reply: &'static str,
}

/// The function of a case is named after its position.
fn function_name(position: usize) -> String {
    format!("s-f{position}")
}

fn write_cases(home: &Home, cases: &[Case]) {
    let mut definition = "service: s\nfunctions:\n".to_owned();
    for (position, Case { keys, file, code, .. }) in cases.iter().enumerate() {
        home.write(&format!("functions/f{position}/{file}"), code);
        definition += &format!("  f{position}: {{source: functions/f{position}, {keys}}}\n");
    }
    home.write("serverless.yml", definition);
}

async fn serve_cases(home: Home, cases: &[Case]) -> Gateway {
    write_cases(&home, cases);
    serve_locally(home).await
}

async fn assert_replies(gateway: &Gateway, cases: &[Case]) {
    for (position, case) in cases.iter().enumerate() {
        let tick = post("/", "text/plain", "tick");
        let reply = invoke(gateway, &function_name(position), tick).await;
        assert_eq!(status_and_text(&reply), case.reply, "{}: {}", case.keys, case.code);
    }
}
