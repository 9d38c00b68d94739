//! Knative Eventing's part: schedules that fire, and brokers that filter and deliver.

mod event;

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    body::Bytes,
    http::{HeaderMap, StatusCode, header},
};
use funcboard_knative::{
    fields::{name_of, namespace_of, set, text},
    trigger::schedule::Schedule,
};
use serde_json::{Value, json};
use url::Url;

use self::event::Event;
use crate::{
    api::{Id, Store},
    ingress::loopback_client,
    timestamp,
};

/// A reply goes back to the broker, so a function could otherwise feed itself for ever.
const MAX_HOPS: u8 = 16;

#[derive(Clone)]
pub struct Eventing {
    store: Arc<Store>,
    private_ingress: Url,
    client: reqwest::Client,
}

/// Whether Knative would try again.
enum Undelivered {
    Retryable,
    Final,
}

impl Eventing {
    pub fn new(store: Arc<Store>, private_ingress: Url) -> std::io::Result<Self> {
        Ok(Self { store, private_ingress, client: loopback_client()? })
    }

    pub async fn run(self) {
        let mut checked = HashMap::new();
        let mut changed = self.store.subscribe();
        loop {
            self.write_statuses();
            let now = funcboard_cluster::now();
            let earlier = std::mem::take(&mut checked);
            for source in self.store.list("pingsources").0 {
                let spec = &source["spec"];
                let uid = text(&source["metadata"]["uid"]).to_owned();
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
        let eventing = self.clone();
        let source = source.clone();
        if let Some(event) = Event::new(attributes, text(&source["spec"]["data"]).to_owned().into()) {
            tokio::spawn(async move { eventing.send(&source, &source["spec"]["sink"], &event).await.is_ok() });
        }
    }

    /// A request to a broker's address, which is `/NAMESPACE/NAME` on the private ingress.
    pub fn receive(&self, path: &str, headers: &HeaderMap, body: Bytes) -> StatusCode {
        let (namespace, name) = path.trim_matches('/').split_once('/').unwrap_or_default();
        let broker = Id { plural: "brokers", namespace: namespace.into(), name: name.into() };
        match Event::read(headers, body) {
            _ if self.store.get(&broker).is_none() => StatusCode::NOT_FOUND,
            None => StatusCode::BAD_REQUEST,
            Some(event) => {
                self.publish(namespace, name, &event, 0);
                StatusCode::ACCEPTED
            }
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
                    if let Some(reply) = reply
                        && hops < MAX_HOPS
                    {
                        self.publish(namespace_of(&trigger), text(&spec["broker"]), &reply, hops + 1);
                    }
                    return;
                }
                Err(Undelivered::Retryable) if attempt < retries => {
                    tokio::time::sleep(Duration::from_millis(500 << attempt.min(6))).await
                }
                Err(_) => break,
            }
        }
        let _ = self.send(&trigger, &spec["delivery"]["deadLetterSink"], &event).await;
    }

    /// Gives the reply event, if there is one.
    async fn send(&self, owner: &Value, destination: &Value, event: &Event) -> Result<Option<Event>, Undelivered> {
        let address =
            self.resolve(owner, destination).and_then(|address| Url::parse(&address).ok()).ok_or(Undelivered::Final)?;
        let url = self.private_ingress.join(address.path()).map_err(|_| Undelivered::Final)?;
        let request = self
            .client
            .post(url)
            .headers(event.headers.clone())
            .header(header::HOST, address.host_str().unwrap_or_default());
        let reply = request
            .header("prefer", "reply")
            .body(event.data.clone())
            .send()
            .await
            .map_err(|_| Undelivered::Retryable)?;
        match reply.status().as_u16() {
            200..300 => Ok(Some(reply.headers().clone())
                .zip(reply.bytes().await.ok())
                .and_then(|(headers, body)| Event::read(&headers, body))),
            404 | 408 | 409 | 429 | 500.. => Err(Undelivered::Retryable),
            _ => Err(Undelivered::Final),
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
                        json!({
                            "type": "Ready",
                            "status": "False",
                            "reason": "NotFound",
                            "message": "Its target does not exist.",
                        })
                    }
                    _ => json!({"type": "Ready", "status": "True"}),
                };
                let mut status = json!({"observedGeneration": object["metadata"]["generation"], "conditions": [ready]});
                let address = format!("{}{}/{}", self.private_ingress, namespace_of(&object), name_of(&object));
                set(&mut status, &["address", "url"], (plural == "brokers").then_some(address));
                self.store.write(&Id::of(plural, &object), |old| {
                    let mut object = old?.clone();
                    set(&mut object, &["status"], status);
                    Some(object)
                });
            }
        }
    }
}
