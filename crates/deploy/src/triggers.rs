//! Waits for the triggers that were written. A broker drops an event that comes before its Trigger is ready.

use std::{collections::HashMap, time::Duration};

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_knative::{
    fields::{name_of, namespace_of},
    marks,
    resource::{PING_SOURCE, Resource, TRIGGER, TRIGGER_KINDS},
    trigger::{Readiness, readiness},
};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::{Deploy, Progress, Step};

const POLL: Duration = Duration::from_millis(500);
/// Eventing says False while a new broker or subscriber has no address yet, and retries with a growing delay.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(45);
/// A domain or path may wait for a DNS record or a certificate, which are set up after a first deploy.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(20);

pub struct AwaitedTrigger {
    resource: Resource,
    namespace: String,
    name: String,
    /// Its function's name, or else its own, for a failure to be listed under.
    function: String,
    refused_since: Option<Instant>,
}

impl AwaitedTrigger {
    /// `None` for a step of another kind.
    pub fn of(step: &Step) -> Option<Self> {
        if !TRIGGER_KINDS.contains(&&step.resource) {
            return None;
        }
        Some(Self {
            resource: step.resource.clone(),
            namespace: namespace_of(&step.object).to_owned(),
            name: step.name().to_owned(),
            function: step.object["metadata"]["labels"][marks::FUNCTION].as_str().unwrap_or(step.name()).to_owned(),
            refused_since: None,
        })
    }

    fn title(&self) -> String {
        format!("{} {}", self.resource.kind, self.name)
    }

    fn not_ready(&self, readiness: &Readiness, waited: Duration) -> Error {
        let (kind, reason) = match readiness {
            Readiness::Refused(reason) => (ErrorKind::Upstream, reason.as_str()),
            Readiness::Pending(reason) if !reason.is_empty() => (ErrorKind::Timeout, reason.as_str()),
            _ => (ErrorKind::Timeout, "no controller has reported on it"),
        };
        Error::new(
            kind,
            format!(
                "The {} is not ready after {} s: {}.",
                self.title(),
                waited.as_secs(),
                reason.trim_end_matches('.')
            ),
            "Correct what it names, or check its controller with funcboard doctor. The Triggers page follows it.",
        )
    }
}

#[derive(Debug, PartialEq)]
enum Decision {
    Done,
    Wait,
    Warn,
    Fail,
}

/// How long the trigger has been awaited, how long it has been refused, and how long the deploy may wait.
#[derive(Clone, Copy)]
struct Times {
    waited: Duration,
    refused: Duration,
    limit: Duration,
}

fn decide(resource: &Resource, readiness: &Readiness, times: Times) -> Decision {
    let carries_events = *resource == TRIGGER || *resource == PING_SOURCE;
    let is_late = times.waited >= times.limit;
    match readiness {
        Readiness::Ready => Decision::Done,
        Readiness::Refused(_) if is_late || times.refused >= REFUSAL_PATIENCE => Decision::Fail,
        Readiness::Pending(_) if carries_events && is_late => Decision::Fail,
        Readiness::Pending(_) if !carries_events && (is_late || times.waited >= ADDRESS_PATIENCE) => Decision::Warn,
        Readiness::Refused(_) | Readiness::Pending(_) => Decision::Wait,
    }
}

/// Triggers by kind and namespace, and then by name.
type Listed = HashMap<(String, String), HashMap<String, Value>>;

impl Deploy<'_> {
    /// Gives the functions whose triggers do not work, each with the reason.
    pub(crate) async fn wait_for_triggers(&self, mut awaited: Vec<AwaitedTrigger>) -> Vec<(String, Error)> {
        let began = Instant::now();
        let mut failures = Vec::new();
        let mut is_announced = false;
        while !awaited.is_empty() {
            let listed = match self.list_triggers(&awaited).await {
                Ok(listed) => listed,
                Err(error) if error.kind == ErrorKind::Forbidden || began.elapsed() >= self.timeout() => {
                    failures.extend(awaited.into_iter().map(|trigger| (trigger.function, error.clone())));
                    break;
                }
                Err(_) => {
                    sleep(POLL).await;
                    continue;
                }
            };
            for mut trigger in std::mem::take(&mut awaited) {
                let of_kind = listed.get(&(trigger.resource.kind.to_string(), trigger.namespace.clone()));
                let live = of_kind.and_then(|objects| objects.get(&trigger.name));
                let readiness = live.map_or(Readiness::Refused("it has been deleted".into()), readiness);
                trigger.refused_since = match readiness {
                    Readiness::Refused(_) => trigger.refused_since.or(Some(Instant::now())),
                    _ => None,
                };
                let refused = trigger.refused_since.map(|since| since.elapsed()).unwrap_or_default();
                let times = Times { waited: began.elapsed(), refused, limit: self.timeout() };
                match decide(&trigger.resource, &readiness, times) {
                    Decision::Done => {}
                    Decision::Wait => awaited.push(trigger),
                    Decision::Warn => {
                        (self.report)(Progress::Warning(trigger.not_ready(&readiness, times.waited).message));
                    }
                    Decision::Fail => {
                        failures.push((trigger.function.clone(), trigger.not_ready(&readiness, times.waited)));
                    }
                }
            }
            if !is_announced {
                for trigger in &awaited {
                    (self.report)(Progress::Note(&trigger.function, format!("waiting for the {}", trigger.title())));
                }
                is_announced = true;
            }
            if !awaited.is_empty() {
                sleep(POLL).await;
            }
        }
        failures
    }

    /// One request for each kind and namespace, however many triggers there are.
    async fn list_triggers(&self, awaited: &[AwaitedTrigger]) -> Result<Listed> {
        let selector = self.claim().selector();
        let mut listed = Listed::new();
        for AwaitedTrigger { resource, namespace, .. } in awaited {
            let key = (resource.kind.to_string(), namespace.clone());
            if listed.contains_key(&key) {
                continue;
            }
            let objects = self.cluster.objects().list(resource, namespace, &selector).await?.unwrap_or_default();
            listed.insert(key, objects.into_iter().map(|object| (name_of(&object).to_owned(), object)).collect());
        }
        Ok(listed)
    }
}

#[cfg(test)]
mod tests {
    use funcboard_knative::resource::{DOMAIN_MAPPING, HTTP_ROUTE};

    use super::{Decision::*, *};

    #[test]
    fn a_trigger_is_awaited_for_as_long_as_its_kind_and_state_deserve() {
        let pending = Readiness::Pending(String::new());
        let refused = Readiness::Refused("BrokerDoesNotExist".into());
        for (resource, readiness, waited, refused_for, expected) in [
            (&TRIGGER, &Readiness::Ready, 0, 0, Done),
            (&TRIGGER, &pending, 599, 0, Wait),
            (&TRIGGER, &pending, 600, 0, Fail),
            (&PING_SOURCE, &pending, 600, 0, Fail),
            (&TRIGGER, &refused, 100, 10, Wait),
            (&TRIGGER, &refused, 45, 45, Fail),
            (&TRIGGER, &refused, 600, 1, Fail),
            (&DOMAIN_MAPPING, &pending, 19, 0, Wait),
            (&DOMAIN_MAPPING, &pending, 20, 0, Warn),
            (&DOMAIN_MAPPING, &refused, 45, 45, Fail),
            (&HTTP_ROUTE, &pending, 20, 0, Warn),
        ] {
            let [waited, refused, limit] = [waited, refused_for, 600].map(Duration::from_secs);
            let decision = decide(resource, readiness, Times { waited, refused, limit });
            assert_eq!(decision, expected, "{} {readiness:?} after {waited:?}", resource.kind);
        }
    }
}
