//! A CloudEvent, read from either mode and matched against a filter.

use axum::{
    body::Bytes,
    http::{HeaderMap, HeaderName, HeaderValue, header},
};
use funcboard_knative::fields::{entries, text};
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
            return Self::new(
                own.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned()))),
                body,
            );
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

    pub fn passes(&self, filter: &Value) -> bool {
        let attribute = |name| {
            self.headers
                .get(format!("ce-{name}"))
                .map(|value| percent_encoding::percent_decode(value.as_bytes()).decode_utf8_lossy())
        };
        entries(filter).all(|(name, wanted)| wanted == "" || attribute(name).is_some_and(|value| *wanted == *value))
    }
}
