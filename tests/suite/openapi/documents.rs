//! Checks of the published documents that need no running gateway.

use std::{collections::BTreeSet, path::Path};

use funcboard_tests::gateway::Home;
use serde_json::{Value, json};

use super::{checker::operations, validator::Document};

#[tokio::test]
async fn the_published_documents_are_fresh() {
    for (name, file) in [("openapi", "docs/openapi.json"), ("stream", "docs/stream.schema.json")] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(file);
        let published: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let is_fresh = published == Document::printed(name).await.json;
        assert!(is_fresh, "run: funcboard schema {name} > {file}");
    }
}

#[tokio::test]
async fn every_route_that_is_served_is_described() {
    let routes = Home::empty().run(&["--list-routes"]).await.success().stdout;
    let served = routes.lines().map(|line| {
        let words: Vec<_> = line.split(' ').collect();
        (words[0].to_lowercase(), words[1].to_owned())
    });
    assert_eq!(operations(&Document::printed("openapi").await.json), served.collect());
}

#[tokio::test]
async fn no_two_operations_share_an_id() {
    let document = Document::printed("openapi").await.json;
    let mut ids = BTreeSet::new();
    for (method, path) in operations(&document) {
        let id = document["paths"][&path][&method]["operationId"].as_str().unwrap();
        assert!(ids.insert(id), "{id}");
    }
}

/// schemars numbers the second of two types that have one name, and the number would move as types
/// are added.
#[tokio::test]
async fn no_two_wire_types_share_a_name() {
    let document = Document::printed("openapi").await.json;
    for name in document["components"]["schemas"].as_object().unwrap().keys() {
        let type_name = name.trim_end_matches("Input");
        assert!(!type_name.ends_with(|last: char| last.is_ascii_digit()), "{name}");
    }
}

#[tokio::test]
async fn a_wrong_error_is_refused() {
    let mut document = Document::printed("openapi").await;
    let mut check = |error: Value| document.check(&["components", "schemas", "Error"], &error);
    assert_eq!(check(json!({"kind": "busy", "message": "a", "next_step": "b"})), Ok(()));
    for wrong in [
        json!({"kind": "Busy", "message": "a", "next_step": "b"}),
        json!({"kind": "busy", "message": "a"}),
        json!({"kind": "busy", "message": "a", "next_step": "b", "fields": [{"field": "Name", "message": "a"}]}),
    ] {
        assert!(check(wrong.clone()).is_err(), "{wrong}");
    }
}
