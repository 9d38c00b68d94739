//! Explains replies whose status alone could mislead.

use funcboard_api::{Payload, Reply, Way};
use percent_encoding::percent_decode_str;

/// The type of the CloudEvent that a reply is, in either mode.
pub fn event_type(headers: &[(String, String)], body: &[u8]) -> Option<String> {
    let header = |name: &str| headers.iter().find(|(each, _)| each == name).map(|(_, value)| value.as_str());
    if header("content-type").is_some_and(|value| value.starts_with("application/cloudevents+json")) {
        return Some(serde_json::from_slice::<serde_json::Value>(body).ok()?.get("type")?.as_str()?.to_owned());
    }
    header("ce-type").map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned())
}

pub fn note(reply: &Reply, was_event: bool) -> Option<String> {
    let text = match &reply.body {
        Payload::Text(text) => text.trim(),
        Payload::Base64(_) => "(binary)",
    };
    // Envoy, which all three ingresses are built on, answers an unknown Host with a bare 404.
    let is_bare = text.is_empty() && !reply.headers.iter().any(|(name, _)| name == "x-envoy-upstream-service-time");
    match reply.status {
        200..=299 if was_event && reply.event_type.is_none() => {
            Some("The event was accepted. The function sent no reply event, which is normal.".into())
        }
        300..=303 | 307 | 308 => Some("Redirects are shown, never followed. See the Location header.".into()),
        404 if is_bare && reply.route.way != Way::Direct => Some(format!(
            "An empty 404 usually comes from the ingress, not the function: it knows no route for {}. \
             Check that the function is ready, and that a private function goes to the private ingress.",
            reply.route.host
        )),
        504 if text.ends_with("request timeout") => {
            Some("The function did not answer within its timeoutSeconds.".into())
        }
        _ => None,
    }
}
