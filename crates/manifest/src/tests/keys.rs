//! What the keys of `serverless.yml` become.

use std::path::Path;

use funcboard_kubernetes::diff::to_yaml;
use serde_json::{Value, json};

use super::{EVERY_KEY, check_problems, objects, problems, read, read_files};
use crate::{read_service, schema};

fn service_of_every_key() -> Value {
    let variables =
        [("EMPTY", ""), ("PORT_NUMBER", "8080"), ("SHARED", "off"), ("VERSION", "1.10")];
    json!({
        "apiVersion": "serving.knative.dev/v1",
        "kind": "Service",
        "metadata": {
            "name": "shop-checkout",
            "annotations": {"description": "The shop\nPrices a basket"},
            "labels": {
                "service": "shop",
                "team": "pay",
                "tier": "1",
                "networking.knative.dev/visibility": "cluster-local",
            },
        },
        "spec": {
            "template": {
                "metadata": {
                    "labels": {"service": "shop", "team": "pay", "tier": "1"},
                    "annotations": {
                        "a": "provider",
                        "b": "own",
                        "autoscaling.knative.dev/min-scale": "1",
                        "autoscaling.knative.dev/max-scale": "3",
                    },
                },
                "spec": {
                    "containerConcurrency": 5,
                    "timeoutSeconds": 120,
                    "containers": [
                        {
                            "image": "registry.example.com/checkout:1",
                            "imagePullPolicy": "Always",
                            "env": variables.map(|(name, value)| json!({"name": name, "value": value})),
                            "envFrom": [
                                {"secretRef": {"name": "database", "optional": true}},
                                {"secretRef": {"name": "payments", "optional": true}},
                            ],
                            "resources": {"limits": {"cpu": "0.5"}},
                        },
                    ],
                },
            },
        },
    })
}

#[test]
fn a_file_with_every_key_has_no_problem() {
    assert_eq!(problems(&read(EVERY_KEY)), [""; 0]);
}

#[test]
fn every_key_reaches_the_service_as_it_was_meant() {
    assert_eq!(objects(&read(EVERY_KEY))[0], service_of_every_key());
}

#[test]
fn both_spellings_of_a_schedule_become_triggers() {
    let objects = objects(&read(EVERY_KEY));
    let schedules: Vec<_> = objects[1..]
        .iter()
        .map(|object| {
            json!([
                object["spec"]["schedule"],
                object["spec"]["data"],
                object["spec"]["contentType"]
            ])
        })
        .collect();
    assert_eq!(
        schedules,
        [
            json!(["0 9 * * *", "{}", "application/json"]),
            json!(["*/5 * * * *", "tick", "text/plain"])
        ]
    );
}

#[test]
fn a_rendered_service_reads_back_the_same() {
    let service = service_of_every_key();
    assert_eq!(read_service(&to_yaml(&service)).unwrap(), service);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_objects() {
    let windows = format!("\u{feff}{}", EVERY_KEY.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        [windows.as_bytes(), &utf16, format!("---\n{}\n...\n", EVERY_KEY.trim_end()).as_bytes()]
    {
        assert_eq!(
            objects(&read_files(&[("serverless.yaml", bytes)], true)),
            objects(&read(EVERY_KEY))
        );
    }
}

#[test]
fn the_published_schema_is_the_one_in_use() {
    let published = std::fs::read(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/serverless.schema.json"),
    )
    .unwrap();
    assert!(
        serde_json::from_slice::<Value>(&published).unwrap() == schema(),
        "run: funcboard schema > docs/serverless.schema.json"
    );
}

fn with_gitlab_events(kinds: &str) -> String {
    format!(
        "service: s\nfunctions:\n  a: {{image: r.invalid/a, visibility: cluster-local, gitlab-hook: T, gitlab-events: [{kinds}]}}\n"
    )
}

#[test]
fn a_webhook_is_limited_to_the_kinds_that_the_file_names() {
    let manifest = read(&with_gitlab_events("release, push"));
    assert_eq!(
        manifest.functions[0].service["metadata"]["annotations"]["funcboard.dev/hook-events"],
        "push,release"
    );
}

#[test]
fn an_unknown_kind_of_gitlab_event_is_refused() {
    check_problems(&with_gitlab_events("tag"), &["3: \"tag\" is not a kind of GitLab event."]);
}

#[test]
fn a_schedule_that_never_runs_gets_a_warning() {
    let file = "service: s\nfunctions:\n  a: {image: r.invalid/a, visibility: cluster-local, schedule: [{cron: 0 0 30 2 *}]}\n";
    check_problems(file, &["3: The schedule 0 0 30 2 * never runs"]);
}

#[test]
fn publish_clashes_with_a_k_sink_of_the_provider() {
    for key in ["environment", "envs"] {
        let file = format!(
            "service: s\nprovider:\n  {key}: {{K_SINK: x}}\nfunctions:\n  a: {{image: i/a, publish: b}}\n"
        );
        check_problems(&file, &["5: publish sets K_SINK"]);
    }
}
