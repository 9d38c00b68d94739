//! Knative Eventing's part: schedules that fire, and brokers that filter and deliver.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header},
};
use funcboard_knative::{
    fields::{entries, name_of, namespace_of, set, text},
    trigger::schedule::Schedule,
};
use serde_json::{Value, json};
use url::Url;

use crate::{
    api::{Id, Store},
    ingress::loopback_client,
    timestamp,
};

/// As in Knative, a broker is at this host, under `/NAMESPACE/NAME`.
pub const BROKER_HOST: &str = "broker-ingress.knative-eventing.svc.cluster.local";
/// A reply goes back to the broker, so a function could otherwise feed itself for ever.
const MAX_HOPS: u8 = 16;

#[derive(Clone)]
pub struct Eventing {
    store: Arc<Store>,
    private_ingress: Url,
    client: reqwest::Client,
}

/// In binary mode.
#[derive(Clone)]
struct Event {
    headers: HeaderMap,
    data: Bytes,
}

impl Event {
    fn new(attributes: impl IntoIterator<Item = (String, String)>, data: Bytes) -> Option<Self> {
        let each = |(name, value): (String, String)| {
            Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
        };
        let headers: HeaderMap = attributes.into_iter().filter_map(each).collect();
        ["ce-id", "ce-source", "ce-type"]
            .iter()
            .all(|name| headers.contains_key(*name))
            .then_some(Self { headers, data })
    }

    fn read(headers: &HeaderMap, body: Bytes) -> Option<Self> {
        if !headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|it| it.as_bytes().starts_with(b"application/cloudevents+json"))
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

    fn passes(&self, filter: &Value) -> bool {
        let attribute = |name| {
            self.headers
                .get(format!("ce-{name}"))
                .map(|value| percent_encoding::percent_decode(value.as_bytes()).decode_utf8_lossy())
        };
        entries(filter).all(|(name, wanted)| wanted == "" || attribute(name).is_some_and(|value| *wanted == *value))
    }
}

impl Eventing {
    pub fn new(store: Arc<Store>, private_ingress: Url) -> std::io::Result<Self> {
        Ok(Self { store, private_ingress, client: loopback_client()? })
    }

    pub async fn run(self) {
        let (mut checked, mut changed) = (HashMap::new(), self.store.subscribe());
        loop {
            self.write_statuses();
            let (now, earlier) = (funcboard_cluster::now(), std::mem::take(&mut checked));
            for source in self.store.list("pingsources").0 {
                let (spec, uid) = (&source["spec"], text(&source["metadata"]["uid"]).to_owned());
                let schedule = earlier
                    .get(&uid)
                    .filter(|last| **last < now)
                    .zip(Schedule::parse(text(&spec["schedule"]), spec["timezone"].as_str()).ok());
                if schedule
                    .is_some_and(|(last, schedule)| schedule.runs_after(*last).next().is_some_and(|run| run <= now))
                {
                    self.ping(&source);
                }
                checked.insert(uid, now);
            }
            let _ = tokio::time::timeout(Duration::from_millis(250), changed.changed()).await;
        }
    }

    fn ping(&self, source: &Arc<Value>) {
        let attributes = [
            ("ce-specversion", "1.0".to_owned()),
            ("ce-id", format!("{:032x}", fastrand::u128(..))),
            ("ce-type", "dev.knative.sources.ping".into()),
            ("ce-source", format!("/apis/v1/namespaces/{}/pingsources/{}", namespace_of(source), name_of(source))),
            ("ce-time", timestamp()),
            ("content-type", text(&source["spec"]["contentType"]).into()),
        ];
        let attributes =
            attributes.into_iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (name.to_owned(), value));
        let (eventing, source) = (self.clone(), source.clone());
        if let Some(event) = Event::new(attributes, text(&source["spec"]["data"]).to_owned().into()) {
            tokio::spawn(async move { eventing.send(&source, &source["spec"]["sink"], &event).await.is_ok() });
        }
    }

    /// A request to a broker's address.
    pub fn receive(&self, path: &str, headers: &HeaderMap, body: Bytes) -> StatusCode {
        let (namespace, name) = path.trim_matches('/').split_once('/').unwrap_or_default();
        let broker = Id { plural: "brokers", namespace: namespace.into(), name: name.into() };
        match Event::read(headers, body) {
            _ if self.store.get(&broker).is_none() => StatusCode::NOT_FOUND,
            None => StatusCode::BAD_REQUEST,
            Some(event) => (self.publish(namespace, name, &event, 0), StatusCode::ACCEPTED).1,
        }
    }

    fn publish(&self, namespace: &str, broker: &str, event: &Event, hops: u8) {
        let wants = |trigger: &Arc<Value>| {
            namespace_of(trigger) == namespace
                && trigger["spec"]["broker"] == broker
                && event.passes(&trigger["spec"]["filter"]["attributes"])
        };
        for trigger in self.store.list("triggers").0.into_iter().filter(wants) {
            tokio::spawn(self.clone().deliver(trigger, event.clone(), hops));
        }
    }

    async fn deliver(self, trigger: Arc<Value>, event: Event, hops: u8) {
        let spec = &trigger["spec"];
        let retries = spec["delivery"]["retry"].as_u64().unwrap_or_default();
        for attempt in 0..=retries {
            match self.send(&trigger, &spec["subscriber"], &event).await {
                Ok(reply) => {
                    return reply.filter(|_| hops < MAX_HOPS).iter().for_each(|reply| {
                        self.publish(namespace_of(&trigger), text(&spec["broker"]), reply, hops + 1)
                    });
                }
                Err(true) if attempt < retries => {
                    tokio::time::sleep(Duration::from_millis(500 << attempt.min(6))).await
                }
                Err(_) => break,
            }
        }
        let _ = self.send(&trigger, &spec["delivery"]["deadLetterSink"], &event).await;
    }

    /// Gives the reply event, or whether Knative would try again.
    async fn send(&self, owner: &Value, destination: &Value, event: &Event) -> Result<Option<Event>, bool> {
        let address = self.resolve(owner, destination).and_then(|address| Url::parse(&address).ok()).ok_or(false)?;
        let url = self.private_ingress.join(address.path()).map_err(|_| false)?;
        let request = self
            .client
            .post(url)
            .headers(event.headers.clone())
            .header(header::HOST, address.host_str().unwrap_or_default());
        let reply = request.header("prefer", "reply").body(event.data.clone()).send().await.map_err(|_| true)?;
        match reply.status().as_u16() {
            200..300 => Ok(Some(reply.headers().clone())
                .zip(reply.bytes().await.ok())
                .and_then(|(headers, body)| Event::read(&headers, body))),
            status => Err(matches!(status, 404 | 408 | 409 | 429 | 500..)),
        }
    }

    fn resolve(&self, owner: &Value, destination: &Value) -> Option<String> {
        let reference = destination.get("ref").unwrap_or(destination);
        let plural = if reference["kind"] == "Broker" { "brokers" } else { "services" };
        let namespace = reference["namespace"].as_str().unwrap_or(namespace_of(owner));
        let target =
            self.store.get(&Id { plural, namespace: namespace.into(), name: text(&reference["name"]).into() })?;
        target["status"]["address"]["url"].as_str().map(str::to_owned)
    }

    fn write_statuses(&self) {
        for (plural, destination) in
            [("brokers", ""), ("pingsources", "sink"), ("triggers", "subscriber"), ("domainmappings", "ref")]
        {
            for object in self.store.list(plural).0 {
                let ready = match self.resolve(&object, &object["spec"][destination]) {
                    None if plural != "brokers" => {
                        json!({"type": "Ready", "status": "False", "reason": "NotFound", "message": "Its target does not exist."})
                    }
                    _ => json!({"type": "Ready", "status": "True"}),
                };
                let mut status = json!({"observedGeneration": object["metadata"]["generation"], "conditions": [ready]});
                let address = format!("http://{BROKER_HOST}/{}/{}", namespace_of(&object), name_of(&object));
                set(&mut status, &["address", "url"], (plural == "brokers").then_some(address));
                self.store.write(&Id::of(plural, &object), |old| {
                    old.cloned().map(|mut it| (set(&mut it, &["status"], status), it).1)
                });
            }
        }
    }
}
