//! Objects that feed functions, whoever made them, as rows for the page.

use funcboard_api::{FunctionKey, HOOK_KIND, Invocation, Trigger, UnixTime};
use serde_json::Value;

use super::{events, schedule::Schedule};
use crate::{fields::*, marks, resource::TRIGGER_KINDS};

const NEXT_RUNS: usize = 3;

/// The function that a destination leads to, by its reference or by the address that it resolved to.
fn destination(owner: &Value, destination: &Value, resolved: &Value) -> Option<FunctionKey> {
    let reference = &destination["ref"];
    // A core Service of a function's name leads to that function.
    if reference["kind"] == "Service" {
        return FunctionKey::new(
            reference["namespace"].as_str().unwrap_or(namespace_of(owner)),
            text(&reference["name"]),
        )
        .ok();
    }
    let url =
        url::Url::parse(resolved.as_str().or(destination["uri"].as_str())?).ok().filter(|_| reference.is_null())?;
    // Brokers and channels have addresses of the same form.
    of_private_host(url.host_str()?)
        .filter(|key| key.namespace() != "knative-eventing" && !key.name().ends_with("-kn-channel"))
}

/// Eventing carries out a Trigger with a Subscription, and some sources with another source. The owner has the row.
fn is_machinery(object: &Value) -> bool {
    items(&object["metadata"]["ownerReferences"]).iter().any(|owner| {
        owner["controller"] == true && (owner["kind"] == "Trigger" || text(&owner["kind"]).ends_with("Source"))
    })
}

fn of_private_host(host: &str) -> Option<FunctionKey> {
    let labels: Vec<_> = host.split('.').collect();
    FunctionKey::new(labels.get(1)?, labels[0]).ok().filter(|_| crate::address::is_cluster_local(host))
}

/// What a trigger's controller says of it. A reason may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    Pending(String),
    Refused(String),
}

pub fn readiness(object: &Value) -> Readiness {
    let status = &object["status"];
    if !status["observedGeneration"].is_null() && status["observedGeneration"] != object["metadata"]["generation"] {
        return Readiness::Pending(String::new());
    }
    let of_route = ["ResolvedRefs", "Accepted"]
        .into_iter()
        .filter_map(|name| condition(&status["parents"][0]["conditions"], name))
        .min_by_key(|condition| condition.0 == "True");
    let (state, reason, message) = condition(&status["conditions"], "Ready").or(of_route).unwrap_or_default();
    let why = format!("{reason}: {message}").trim_matches([':', ' ']).to_owned();
    match state {
        "True" => Readiness::Ready,
        "False" => Readiness::Refused(why),
        _ => Readiness::Pending(why),
    }
}

fn row(object: &Value, function: FunctionKey, label: &str, title: String) -> Trigger {
    let (is_ready, why) = match readiness(object) {
        Readiness::Ready => (Some(true), String::new()),
        Readiness::Pending(why) => (None, why),
        Readiness::Refused(why) => (Some(false), why),
    };
    Trigger {
        is_removable: TRIGGER_KINDS.iter().any(|kind| kind.is_kind_of(object))
            && namespace_of(object) == function.namespace(),
        function,
        kind: text(&object["kind"]).to_owned(),
        name: name_of(object).to_owned(),
        label: label.to_owned(),
        title,
        via: None,
        details: if why.is_empty() { Vec::new() } else { vec![why] },
        is_ready,
        next_runs: Vec::new(),
        event: None,
        is_from_file: object["metadata"]["labels"].get(marks::OWNER).is_some(),
    }
}

/// One row for each function that the object leads to. A Service stands for its GitLab webhook.
pub fn describe(object: &Value, now: UnixTime) -> Vec<Trigger> {
    if is_machinery(object) {
        return Vec::new();
    }
    let spec = &object["spec"];
    let status = &object["status"];
    let kind = text(&object["kind"]);
    let to = |field: &str, resolved: &Value| destination(object, &spec[field], resolved);
    let main = match kind {
        "Service" => hook(object),
        "DomainMapping" => destination(object, spec, &Value::Null)
            .map(|function| row(object, function, "Domain", name_of(object).to_owned())),
        "HTTPRoute" => return items(&spec["rules"]).iter().filter_map(|rule| path(object, rule)).collect(),
        "PingSource" => to("sink", &status["sinkUri"]).map(|function| schedule(object, function, now)),
        "Trigger" => to("subscriber", &status["subscriberUri"]).map(|function| subscription(object, function)),
        "Subscription" => to("subscriber", &status["physicalSubscription"]["subscriberUri"]).map(|function| Trigger {
            via: Some(format!("Channel {}", text(&spec["channel"]["name"]))),
            ..row(object, function, "Pub/sub", "Every event".into())
        }),
        _ => to("sink", &status["sinkUri"])
            .map(|function| row(object, function, "Source", format!("{kind} {}", name_of(object)))),
    };
    let side = |label: &str, what: &str, function| Trigger {
        is_removable: false,
        ..row(object, function, label, format!("{what} {kind} {}", name_of(object)))
    };
    let dead_letter = destination(object, &spec["delivery"]["deadLetterSink"], &status["deadLetterSinkUri"])
        .map(|address| side("Dead letter", "Undelivered events of", address));
    let replies =
        to("reply", &status["physicalSubscription"]["replyUri"]).map(|address| side("Pub/sub", "Replies to", address));
    main.into_iter().chain(dead_letter).chain(replies).collect()
}

fn hook(service: &Value) -> Option<Trigger> {
    service["metadata"]["annotations"].get(marks::HOOK)?;
    let function = FunctionKey::new(namespace_of(service), name_of(service)).ok()?;
    let base =
        row(service, function, "GitLab webhook", "Pushes, tags, merge requests, issues, comments and pipelines".into());
    let is_from_file = text(&service["metadata"]["annotations"][marks::APPLIED]).contains(marks::HOOK);
    Some(Trigger {
        kind: HOOK_KIND.into(),
        details: Vec::new(),
        is_ready: Some(true),
        is_removable: true,
        is_from_file,
        event: events::named("gitlab-push").ok(),
        ..base
    })
}

fn path(route: &Value, rule: &Value) -> Option<Trigger> {
    let function = items(&rule["filters"])
        .iter()
        .find_map(|filter| of_private_host(filter["urlRewrite"]["hostname"].as_str()?))?;
    let title = format!("{}{}", text(&route["spec"]["hostnames"][0]), text(&rule["matches"][0]["path"]["value"]));
    let base = row(route, function, "Path", title);
    // Deleting a route with other rules would take those with it.
    let is_removable = base.is_removable && items(&route["spec"]["rules"]).len() == 1;
    Some(Trigger {
        via: Some(format!("Gateway {}", text(&route["spec"]["parentRefs"][0]["name"]))),
        is_removable,
        ..base
    })
}

fn schedule(source: &Value, function: FunctionKey, now: UnixTime) -> Trigger {
    let spec = &source["spec"];
    let cron = text(&spec["schedule"]);
    let parsed = Schedule::parse(cron, spec["timezone"].as_str().filter(|zone| !zone.is_empty())).ok();
    let mut trigger = row(source, function, "Schedule", parsed.as_ref().map_or(cron.to_owned(), Schedule::in_words));
    trigger.details.extend(parsed.as_ref().map(|schedule| format!("{cron} in {}", schedule.zone_name())));
    trigger.next_runs = parsed.iter().flat_map(|schedule| schedule.runs_after(now).take(NEXT_RUNS)).collect();
    trigger.event = Some(events::ping(source));
    trigger
}

fn subscription(trigger: &Value, function: FunctionKey) -> Trigger {
    let spec = &trigger["spec"];
    let delivery = &spec["delivery"];
    let exact = items(&spec["filters"]).iter().flat_map(|filter| entries(&filter["exact"]));
    let filters: Vec<_> =
        entries(&spec["filter"]["attributes"]).chain(exact).map(|(name, value)| (name.as_str(), text(value))).collect();
    let others = items(&spec["filters"]).iter().filter(|filter| filter.get("exact").is_none()).map(Value::to_string);
    let conditions: Vec<_> = filters.iter().map(|(name, value)| format!("{name} = {value}")).chain(others).collect();
    let title =
        if conditions.is_empty() { "Every event".into() } else { format!("Events with {}", conditions.join(" and ")) };
    let mut row = row(trigger, function, "Pub/sub", title);
    row.via = Some(format!("Broker {}", text(&spec["broker"])));
    row.details.extend(delivery["retry"].as_u64().map(|retries| format!("Retries: {retries}")));
    row.details
        .extend(delivery["deadLetterSink"]["ref"]["name"].as_str().map(|name| format!("Dead letters go to {name}")));
    row.event = Some::<Invocation>(events::passing(&filters));
    row
}

#[cfg(test)]
mod tests {
    use funcboard_api::TriggerSpec;
    use serde_json::json;

    use super::*;

    fn rows(mut object: Value) -> Vec<String> {
        set(&mut object, &["metadata", "namespace"], "demo");
        describe(&object, 0)
            .iter()
            .map(|trigger| format!("{} {}: {} {:?}", trigger.function, trigger.label, trigger.title, trigger.is_ready))
            .collect()
    }

    #[test]
    fn what_we_make_reads_back_as_what_was_asked() {
        let made = |spec| rows(super::super::objects(&FunctionKey::new("demo", "a").unwrap(), &spec).unwrap().own);
        let filters = [("type".to_owned(), "paid".to_owned())].into();
        let subscription = made(TriggerSpec::Subscription {
            broker: "default".into(),
            filters,
            retries: 1,
            dead_letter: Some("b".into()),
        });
        assert_eq!(subscription[0], "demo/a Pub/sub: Events with type = paid None");
        assert!(subscription[1].starts_with("demo/b Dead letter: Undelivered events of Trigger a-events-"));
        assert_eq!(
            made(TriggerSpec::Schedule { cron: "0 9 * * *".into(), timezone: None, data: String::new() }),
            ["demo/a Schedule: At 09:00 None"]
        );
        assert_eq!(
            made(TriggerSpec::Path { url: "https://a.io/api/a/".into(), gateway: "g/g".into(), ingress: None }),
            ["demo/a Path: a.io/api/a None"]
        );
    }

    #[test]
    fn a_source_made_elsewhere_is_found_by_its_address_and_a_broker_is_no_function() {
        let source = |sink| {
            json!({
                "kind": "KafkaSource",
                "metadata": {"name": "k"},
                "spec": {"sink": sink},
                "status": {"conditions": [{"type": "Ready", "status": "False"}]},
            })
        };
        assert_eq!(
            rows(source(json!({"uri": "http://a.other.svc.cluster.local/x"}))),
            ["other/a Source: KafkaSource k Some(false)"]
        );
        for sink in [
            json!({"ref": {"kind": "Broker", "name": "a"}}),
            json!({"uri": "http://broker-ingress.knative-eventing.svc.cluster.local/demo/default"}),
            json!({"uri": "http://orders-kn-channel.demo.svc.cluster.local"}),
        ] {
            assert_eq!(rows(source(sink)), [""; 0]);
        }
    }

    #[test]
    fn what_eventing_makes_for_a_listed_object_is_not_listed_again() {
        let function = json!({"ref": {"kind": "Service", "name": "a"}});
        for (kind, owner, count) in
            [("Subscription", "Trigger", 0), ("SinkBinding", "ContainerSource", 0), ("Subscription", "Sequence", 1)]
        {
            let metadata = json!({"name": "made", "ownerReferences": [{"kind": owner, "controller": true}]});
            let object =
                json!({"kind": kind, "metadata": metadata, "spec": {"sink": function, "subscriber": function}});
            assert_eq!(rows(object).len(), count, "{kind} of a {owner}");
        }
    }
}
