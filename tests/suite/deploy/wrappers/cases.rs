//! What every wrapper does.

use std::{process::Command, time::Duration};

use funcboard_tests::{process::run, *};
use futures_util::{future::join_all, stream};
use reqwest::RequestBuilder;
use serde_json::json;
use tokio::net::TcpStream;

use super::running::Running;

const BODY_LIMIT: usize = 10 * 1024 * 1024;

fn as_event(request: RequestBuilder) -> RequestBuilder {
    request
        .header("ce-specversion", "1.0")
        .header("ce-id", "e-7")
        .header("ce-source", "/shop")
        .header("ce-type", "paid")
        .json(&json!({"private": "BODY"}))
}

/// This body announces no length, so only reading it shows how long it is.
fn in_chunks(bytes: &[u8]) -> reqwest::Body {
    let chunks: Vec<std::io::Result<_>> =
        bytes.chunks(65_536).map(|chunk| Ok(chunk.to_vec())).collect();
    reqwest::Body::wrap_stream(stream::iter(chunks))
}

pub async fn a_reply_keeps_its_status_and_headers(running: &Running) {
    let reply = running.post("/made", "made").send().await.unwrap();
    assert_eq!(reply.status(), 201);
    assert_eq!(reply.headers()["x-kind"], "made");
    assert_eq!(reply.text().await.unwrap(), "made");
}

pub async fn a_binary_body_passes_unchanged(running: &Running) {
    let bytes: Vec<_> = (0..=255).cycle().take(300_000).collect();
    for body in [bytes.clone().into(), in_chunks(&bytes)] {
        let reply = running
            .post("/echo", "binary")
            .header("content-type", "image/png")
            .body(body)
            .send()
            .await
            .unwrap();
        assert!(reply.bytes().await.unwrap() == bytes, "the bytes have changed");
    }
}

pub async fn a_binary_event_reaches_the_function(running: &Running) {
    let reply = as_event(running.post("/echo", "binary-mode")).send().await.unwrap();
    assert_eq!(reply.headers()["x-event"], "e-7");
    assert_eq!(reply.text().await.unwrap(), r#"{"private":"BODY"}"#);
}

pub async fn a_structured_event_reaches_the_function(running: &Running) {
    let event = json!({
        "specversion": "1.0",
        "id": "e-8",
        "source": "/shop",
        "type": "paid",
        "datacontenttype": "image/png",
        "data_base64": "AP8=",
    });
    let request =
        running.post("/echo", "structured").header("content-type", "application/cloudevents+json");
    let reply = request.body(event.to_string()).send().await.unwrap();
    if running.function.reads_body_itself {
        assert_eq!(reply.text().await.unwrap(), event.to_string());
    } else {
        assert_eq!(reply.headers()["x-event"], "e-8");
        assert_eq!(reply.bytes().await.unwrap()[..], [0, 255]);
    }
}

pub async fn a_broker_gets_no_body(running: &Running) {
    let delivery = || as_event(running.post("/made", "delivery")).header("prefer", "reply");
    let reply = delivery().send().await.unwrap();
    assert_eq!(reply.status(), 201);
    assert_eq!(reply.text().await.unwrap(), "");

    let shown = delivery().header("funcboard-show-body", "1").send().await.unwrap();
    assert_eq!(shown.headers()["funcboard-broker-body"], "empty");
    assert_eq!(shown.text().await.unwrap(), "made");
}

pub async fn an_exception_goes_only_to_the_log(running: &Running) {
    let request =
        as_event(running.post("/fail?key=QUERY", "exception")).header("authorization", "HEADER");
    let reply = request.send().await.unwrap();
    assert_eq!(reply.status(), 500);
    assert!(!reply.text().await.unwrap().contains("MARKER"));
    let mut line = running.failure_of("exception").await;
    let fields = line.as_object_mut().unwrap();
    assert!(fields.remove("duration_ms").unwrap().is_u64());
    if !running.function.catches_errors {
        let stack = fields.remove("stack").unwrap();
        assert_contains(&stack, "MARKER");
        assert!(
            ["routes.", "function.rb", "hello.go"]
                .iter()
                .any(|file| stack.to_string().contains(file)),
            "{stack}"
        );
        assert_eq!(
            running.daemon.read("stderr").lines().filter(|line| line.contains("MARKER")).count(),
            1
        );
    }
    let expected = json!({
        "level": "error",
        "message": "POST /fail failed with 500",
        "method": "POST",
        "path": "/fail",
        "status": 500,
        "request_id": "exception",
        "event_id": "e-7",
    });
    assert_eq!(line, expected);
}

pub async fn a_functions_own_server_error_is_logged(running: &Running) {
    assert_eq!(running.post("/busy", "HEADER that is no ID").send().await.unwrap().status(), 503);
    let line = running.failure_with("path", "/busy").await;
    assert_eq!(line["status"], 503);
    assert_eq!(line.get("stack"), None);
    assert_eq!(line.get("event_id"), None);
    // The wrapper has replaced the invalid ID with a UUID.
    assert_eq!(line["request_id"].as_str().unwrap().len(), 36);
}

pub async fn a_body_over_the_limit_is_refused(running: &Running) {
    let bytes = vec![b'a'; BODY_LIMIT + 1];
    for (name, body) in [("announced", bytes.clone().into()), ("chunked", in_chunks(&bytes))] {
        // A server may close the connection before the client has sent all, which then never reads
        // the reply.
        if let Ok(reply) = running.post("/echo", name).body(body).send().await {
            assert_eq!(reply.status(), 413, "{name}");
        }
        let line = running.failure_of(name).await;
        assert_eq!(line["level"], "warn", "{name}");
        assert_eq!(line["status"], 413, "{name}");
    }
}

pub async fn a_client_that_hangs_up_is_logged(running: &Running) {
    tokio::select! {
        reply = running.post("/wait?gate=left", "left").send() => panic!("it did not wait: {reply:?}"),
        () = running.until_waiting("left") => {}
    }
    assert_eq!(running.failure_of("left").await["status"], 499);
    running.open_gate("left");
    a_reply_keeps_its_status_and_headers(running).await;
}

/// Knative hangs up when its timeout has passed.
pub async fn a_timeout_is_logged(running: &Running) {
    let request = running.post("/wait?gate=late", "late").send();
    let timeout = async {
        running.until_waiting("late").await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    };
    tokio::select! {
        reply = request => assert_eq!(reply.unwrap().status(), 504),
        () = timeout => {}
    }
    let line = running.failure_of("late").await;
    assert_eq!(line["level"], "error");
    assert_eq!(line["status"], 504);
}

pub async fn sigterm_lets_running_requests_finish(running: &mut Running) {
    let gates = ["first", "second"];
    let held = join_all(
        gates.map(|gate| running.post(&format!("/wait?gate={gate}"), gate).body(gate).send()),
    );
    // This client keeps its connection, which must not keep the server.
    let client = http_client().pool_max_idle_per_host(1).build().unwrap();
    let load = async {
        while let Ok(reply) =
            client.post(format!("http://127.0.0.1:{}/echo", running.port)).body("load").send().await
        {
            assert_eq!(reply.text().await.unwrap(), "load");
        }
    };
    let stop = async {
        join_all(gates.map(|gate| running.until_waiting(gate))).await;
        run(Command::new("kill").arg(running.process.id().to_string()));
        eventually(async || match TcpStream::connect(("127.0.0.1", running.port)).await {
            Ok(_) => Err("it listens".to_owned()),
            Err(_) => Ok(()),
        })
        .await;
        for gate in gates {
            running.open_gate(gate);
        }
    };
    let (replies, ..) = tokio::join!(held, load, stop);
    for (reply, gate) in replies.into_iter().zip(gates) {
        assert_eq!(reply.unwrap().text().await.unwrap(), gate);
    }
    drop(client);
    let ended = eventually(async || {
        running.process.try_wait().unwrap().ok_or("it is still running".into())
    })
    .await;
    assert!(ended.success(), "{ended}");
}

pub fn each_failure_has_one_line(running: &Running) {
    let failures = running.failures();
    assert_eq!(
        Vec::from_iter(failures.iter().map(|line| &line["status"])),
        [500, 503, 413, 413, 499]
    );
    for private in ["BODY", "QUERY", "HEADER"] {
        assert!(!json!(failures).to_string().contains(private), "{private} is in the log");
    }
}
