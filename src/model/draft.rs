//! The test panel's form, and the requests that were sent from it.

use funcboard_api::{CloudEvent, EventMode, Invocation, Payload, Result, Tag, check_body_size, parse_header};
use serde::{Deserialize, Serialize};

use super::choices::{self, Choices};

pub const METHODS: [&str; 7] = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"];
const MAX_RECENT: usize = 8;

/// Kept in the browser, so every field has a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Draft {
    pub is_event: bool,
    pub method: String,
    pub path: String,
    /// One `Name: value` on each line.
    pub headers: String,
    pub body: String,
    /// Empty for live traffic.
    pub tag: String,
    pub event_type: String,
    pub event_source: String,
    pub is_structured: bool,
}

impl Default for Draft {
    fn default() -> Self {
        Self {
            is_event: false,
            method: "GET".into(),
            path: "/".into(),
            headers: String::new(),
            body: String::new(),
            tag: String::new(),
            event_type: "dev.funcboard.test".into(),
            event_source: "/funcboard".into(),
            is_structured: false,
        }
    }
}

impl Draft {
    pub fn of_event(Invocation { body, event, .. }: Invocation) -> Self {
        let CloudEvent { event_type, source, .. } = event.unwrap_or_default();
        let body = body.to_bytes().unwrap_or_default();
        Self {
            is_event: true,
            event_type,
            event_source: source,
            body: String::from_utf8_lossy(&body).into_owned(),
            ..Self::default()
        }
    }

    pub fn header_lines(&self) -> impl Iterator<Item = &str> {
        self.headers.lines().filter(|line| !line.trim().is_empty())
    }

    /// Starting to type a body turns a GET into a POST, as `curl -d` does. Choosing GET afterwards sticks.
    pub fn set_body(&mut self, body: String) {
        if self.body.is_empty() && !body.is_empty() && self.method == "GET" {
            self.method = "POST".into();
        }
        self.body = body;
    }

    pub fn invocation(&self) -> Result<Invocation> {
        check_body_size(self.body.len())?;
        Ok(Invocation {
            method: self.method.clone(),
            path: self.path.clone(),
            headers: self.header_lines().map(parse_header).collect::<Result<_>>()?,
            body: Payload::Text(self.body.clone()),
            event: self.is_event.then(|| CloudEvent {
                mode: if self.is_structured { EventMode::Structured } else { EventMode::Binary },
                event_type: self.event_type.clone(),
                source: self.event_source.clone(),
                ..CloudEvent::default()
            }),
            tag: Some(self.tag.clone()).filter(|tag| !tag.is_empty()),
        })
    }

    /// A chosen tag that has gone stays among them, so that the request is not silently sent to live traffic.
    pub fn targets(&self, tags: &[Tag]) -> Choices {
        let names = choices::keeping(tags.iter().map(|tag| tag.name.clone()), &self.tag);
        choices::or_none("Live traffic", names.into_iter().map(|(name, _)| (name.clone(), format!("Tag {name}"))))
    }

    pub fn title(&self) -> String {
        let request =
            if self.is_event { format!("Event {}", self.event_type) } else { format!("{} {}", self.method, self.path) };
        if self.tag.is_empty() { request } else { format!("{request} → {}", self.tag) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    pub draft: Draft,
    /// Absent when no reply came.
    pub status: Option<u16>,
    pub summary: String,
}

/// Newest first, each request once.
pub fn remember(recent: &mut Vec<Sent>, sent: Sent) {
    recent.retain(|earlier| earlier.draft != sent.draft);
    recent.insert(0, sent);
    recent.truncate(MAX_RECENT);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blank_header_lines_are_skipped_and_a_broken_one_is_named() {
        let with = |headers: &str| Draft { headers: headers.into(), ..Draft::default() }.invocation();
        assert_eq!(with("A: 1\r\n\r\n B:2\n").unwrap().headers, [("A".into(), "1".into()), ("B".into(), "2".into())]);
        assert_eq!(with("A: 1\noops").unwrap_err().message, "\"oops\" is not a header.");
    }

    #[test]
    fn a_repeated_request_moves_to_the_top_of_a_bounded_list() {
        let mut recent = Vec::new();
        for number in (0..20).chain([15]) {
            remember(
                &mut recent,
                Sent {
                    draft: Draft { path: number.to_string(), ..Draft::default() },
                    status: None,
                    summary: String::new(),
                },
            );
        }
        assert_eq!(
            recent.iter().map(|sent| sent.draft.path.as_str()).collect::<Vec<_>>(),
            ["15", "19", "18", "17", "16", "14", "13", "12"]
        );
    }
}
