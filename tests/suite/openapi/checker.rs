//! Sends requests, and checks them and their replies against the OpenAPI document.

use std::collections::BTreeSet;

use funcboard_kubernetes::json::{entries, items};
use reqwest::{Request, RequestBuilder, Response};
use serde_json::Value;

use super::validator::Document;

pub struct Checker {
    pub document: Document,
    /// The method and the path of each operation that has given a reply other than an error.
    succeeded: BTreeSet<(String, String)>,
}

impl Checker {
    pub async fn new() -> Self {
        Self { document: Document::printed("openapi").await, succeeded: BTreeSet::new() }
    }

    /// Panics unless it succeeds, and both the request and the reply fit. Returns the reply's body.
    pub async fn succeeds(&mut self, request: RequestBuilder) -> Value {
        let (client, request) = request.build_split();
        let request = request.unwrap();
        self.check_request(&request);
        let method = request.method().clone();
        let reply = client.execute(request).await.unwrap();
        let status = reply.status();
        let url = reply.url().clone();
        let body = self.check_reply(method.as_str(), reply).await;
        assert!(status.is_success(), "{url} answered {status}: {body}");
        body
    }

    /// Panics unless it is refused with this status, and the reply fits. Returns the error.
    pub async fn is_refused(&mut self, status: u16, request: RequestBuilder) -> Value {
        let (client, request) = request.build_split();
        let request = request.unwrap();
        let method = request.method().clone();
        let reply = client.execute(request).await.unwrap();
        assert_eq!(reply.status(), status, "{}", reply.url());
        self.check_reply(method.as_str(), reply).await
    }

    /// Panics unless the reply fits. Returns its body.
    pub async fn check_reply(&mut self, method: &str, reply: Response) -> Value {
        let method = method.to_lowercase();
        let path = self.template_of(reply.url().path());
        let status = reply.status();
        let responses = &self.document.json["paths"][&path][&method]["responses"];
        let key =
            if responses.get(status.as_str()).is_some() { status.as_str() } else { "default" };
        if status.as_u16() < 400 {
            assert_ne!(key, "default", "{method} {path} is not said to answer {status}");
            self.succeeded.insert((method.clone(), path.clone()));
        }
        let Some(media_type) = reply.headers().get("content-type") else {
            assert_eq!(responses[key].get("content"), None, "{method} {path} gave no body");
            return Value::Null;
        };
        let media_type = media_type.to_str().unwrap().split(';').next().unwrap().to_owned();
        let text = reply.text().await.unwrap();
        let body = if media_type == "application/json" {
            serde_json::from_str(&text).unwrap()
        } else {
            text.into()
        };
        let keys = ["paths", &path, &method, "responses", key, "content", &media_type, "schema"];
        self.document
            .check(&keys, &body)
            .unwrap_or_else(|why| panic!("the reply to {method} {path}: {why}"));
        body
    }

    /// Panics unless every operation whose path is chosen has succeeded.
    pub fn assert_covered(&self, is_chosen: impl Fn(&str) -> bool) {
        let chosen = |(_, path): &(String, String)| is_chosen(path);
        let documented: BTreeSet<_> =
            operations(&self.document.json).into_iter().filter(chosen).collect();
        assert!(!documented.is_empty());
        let missed: Vec<_> = documented.difference(&self.succeeded).collect();
        assert!(missed.is_empty(), "no real reply was checked for {missed:#?}");
    }

    fn check_request(&mut self, request: &Request) {
        let method = request.method().as_str().to_lowercase();
        let path = self.template_of(request.url().path());
        let parameters = items(&self.document.json["paths"][&path][&method]["parameters"]);
        for (name, _) in request.url().query_pairs() {
            let is_documented = parameters.iter().any(|parameter| parameter["name"] == *name);
            assert!(is_documented, "{method} {path} is not said to take {name}");
        }
        if let Some(body) = request.body() {
            let body = serde_json::from_slice(body.as_bytes().unwrap()).unwrap();
            let keys =
                ["paths", &path, &method, "requestBody", "content", "application/json", "schema"];
            self.document
                .check(&keys, &body)
                .unwrap_or_else(|why| panic!("the request to {method} {path}: {why}"));
        }
    }

    /// The longest path of the document that ends this one, which may begin with a base path.
    fn template_of(&self, path: &str) -> String {
        let templates = self.document.json["paths"].as_object().unwrap().keys();
        let fitting = templates.filter(|template| ends_with_template(path, template));
        fitting.max_by_key(|template| template.len()).expect(path).clone()
    }
}

/// A segment of the template that is in braces stands for any segment.
fn ends_with_template(path: &str, template: &str) -> bool {
    let mut segments = path.rsplit('/');
    for expected in template[1..].rsplit('/') {
        let Some(segment) = segments.next() else { return false };
        if segment != expected && !expected.starts_with('{') {
            return false;
        }
    }
    true
}

/// The method and the path of each operation in the document.
pub fn operations(document: &Value) -> BTreeSet<(String, String)> {
    let mut all = BTreeSet::new();
    for (path, methods) in entries(&document["paths"]) {
        all.extend(entries(methods).map(|(method, _)| (method.to_string(), path.to_string())));
    }
    all
}
