//! A CloudEvent, read from either mode and matched against a filter.

use axum::{
    body::Bytes,
    http::{HeaderMap, HeaderName, HeaderValue, header},
};
use funcboard_knative::{
    fields::{entries, text},
    trigger::filter,
};
use serde_json::Value;

/// In binary mode.
#[derive(Clone)]
pub struct Event {
    pub headers: HeaderMap,
    pub data: Bytes,
}

impl Event {
    pub fn new(attributes: impl IntoIterator<Item = (String, String)>, data: Bytes) -> Option<Self> {
        let each = |(name, value): (String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers: HeaderMap = attributes.into_iter().filter_map(each).collect();
        ["ce-id", "ce-source", "ce-type"]
            .iter()
            .all(|name| headers.contains_key(*name))
            .then_some(Self { headers, data })
    }

    pub fn read(headers: &HeaderMap, body: Bytes) -> Option<Self> {
        if !headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|value| value.as_bytes().starts_with(b"application/cloudevents+json"))
        {
            let own =
                headers.iter().filter(|(name, _)| name.as_str().starts_with("ce-") || *name == header::CONTENT_TYPE);
            return Self::new(own.map(|(name, value)| (name.to_string(), text_of(value))), body);
        }
        let envelope: Value = serde_json::from_slice(&body).ok()?;
        let media_type = envelope["datacontenttype"].as_str().unwrap_or("application/json");
        let data = envelope
            .get("data")
            .map(|data| data.as_str().filter(|_| !media_type.contains("json")).map_or(data.to_string(), str::to_owned));
        let attributes = entries(&envelope)
            .filter(|(name, _)| !name.starts_with("data"))
            .map(|(name, value)| (format!("ce-{name}"), text(value).to_owned()));
        Self::new(attributes.chain([("content-type".into(), media_type.into())]), data.unwrap_or_default().into())
    }

    /// A filter in CloudEvents SQL is not evaluated here, and lets nothing through.
    pub fn passes(&self, trigger: &Value) -> bool {
        let attributes = self.headers.iter().filter_map(|(name, value)| {
            let name =
                if name == header::CONTENT_TYPE { "datacontenttype" } else { name.as_str().strip_prefix("ce-")? };
            Some((name.to_owned(), text_of(value)))
        });
        filter::passes(&trigger["spec"], &attributes.collect()) == Some(true)
    }
}

/// As in Eventing, an attribute's header is its text in UTF-8, with no escapes.
fn text_of(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}
