//! One table of cases, against every wrapper: on the versions that the images have, and not as
//! root.

mod cases;
pub mod command;
mod functions;
mod running;

use funcboard_tests::{equals, eventually};
use functions::Function;
use running::Running;

/// The cases run in order on one wrapper, because the log that they leave is checked as a whole.
async fn run_every_case(function: &'static Function) {
    let mut running = Running::start(function, "300").await;
    cases::a_reply_keeps_its_status_and_headers(&running).await;
    cases::a_binary_body_passes_unchanged(&running).await;
    cases::a_binary_event_reaches_the_function(&running).await;
    cases::a_structured_event_reaches_the_function(&running).await;
    cases::a_broker_gets_no_body(&running).await;
    cases::an_exception_goes_only_to_the_log(&running).await;
    cases::a_functions_own_server_error_is_logged(&running).await;
    cases::a_body_over_the_limit_is_refused(&running).await;
    cases::a_client_that_hangs_up_is_logged(&running).await;
    cases::sigterm_lets_running_requests_finish(&mut running).await;
    cases::each_failure_has_one_line(&running);

    let with_short_timeout = Running::start(function, "1").await;
    cases::a_timeout_is_logged(&with_short_timeout).await;
}

#[tokio::test]
async fn node_passes_every_case() {
    run_every_case(&functions::NODE).await;
}

#[tokio::test]
async fn hono_passes_every_case() {
    run_every_case(&functions::HONO).await;
}

#[tokio::test]
async fn express_passes_every_case() {
    run_every_case(&functions::EXPRESS).await;
}

#[tokio::test]
async fn node_lambda_passes_every_case() {
    run_every_case(&functions::NODE_LAMBDA).await;
}

#[tokio::test]
async fn python_passes_every_case() {
    run_every_case(&functions::PYTHON).await;
}

#[tokio::test]
async fn flask_passes_every_case() {
    run_every_case(&functions::FLASK).await;
}

#[tokio::test]
async fn fast_api_passes_every_case() {
    run_every_case(&functions::FAST_API).await;
}

#[tokio::test]
async fn ruby_passes_every_case() {
    run_every_case(&functions::RUBY).await;
}

#[tokio::test]
async fn go_passes_every_case() {
    run_every_case(&functions::GO).await;
}

#[tokio::test]
async fn the_runtime_api_with_the_client_of_aws_passes_every_case() {
    run_every_case(&functions::AWS_CLIENT).await;
}

#[tokio::test]
async fn a_worker_that_passes_its_deadline_is_replaced() {
    const ONE_WORKER: Function = Function {
        variables: &[
            ("RESPONSE_FORMAT", "API_GATEWAY"),
            ("FUNCBOARD_STYLE", "bootstrap"),
            ("HANDLER", "function.handler"),
            ("INVOKER_COUNT", "1"),
        ],
        ..functions::AWS_CLIENT
    };
    let running = Running::start(&ONE_WORKER, "4").await;
    assert_eq!(running.post("/wait?gate=never", "late").send().await.unwrap().status(), 504);
    eventually(async || {
        equals(running.post("/made", "next").send().await.unwrap().status().as_u16(), 201)
    })
    .await;
}
