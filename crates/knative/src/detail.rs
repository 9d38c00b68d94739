//! What a function's own page shows.

use std::collections::BTreeMap;

use funcboard_api::{self as api, Detail};

use crate::{
    family::Family,
    fields::AUTOSCALING,
    index::Entry,
    marks,
    object::{
        Conditions, Metadata, Pod, QUEUE_PROXY, Revision, Service, TrafficTarget, VISIBILITY_LABEL,
    },
    rollout,
    row::row,
    startup::startup,
    verdict::{
        Context, Evidence, misplaced_traffic, pod_counts, pod_fault, pod_state, revision_fault,
        revision_status,
    },
};

const MAX_EVENTS: usize = 50;
const OLD_VISIBILITY_LABEL: &str = "serving.knative.dev/visibility";

pub fn detail(environment: &str, entry: &Entry, context: Context) -> Detail {
    let function = row(environment, entry, context);
    let Entry::Family(family) = entry else { return Detail { function, ..Detail::default() } };
    let service = family.service;
    let endings = rollout::endings(service);
    let evidence = Evidence::new(family, context);
    Detail {
        warnings: warnings(service, function.internal),
        function,
        source: marks::source(&service.metadata),
        scale: scale(&service.spec.template.metadata.annotations),
        tags: tags(service),
        is_pinned: is_pinned(service),
        definition_version: service.version.to_string(),
        latest_created: service.status.latest_created_revision_name.clone(),
        latest_ready: service.status.latest_ready_revision_name.clone(),
        is_traffic_in_place: is_traffic_in_place(service),
        blocking_tags: blocking_tags(family),
        revisions: family.revisions.iter().map(|each| revision(evidence, each, &endings)).collect(),
        conditions: conditions(family),
        events: events(family),
        pods_problem: None,
        events_problem: None,
        requests_problem: None,
        rollout: rollout::describe(service, context.clock),
    }
}

/// Reads the scale bounds. Both spellings may be present, and then the dashed one wins.
pub fn scale(annotations: &api::Pairs) -> api::Scale {
    let bound = |spellings: [&str; 2]| {
        let written =
            spellings.iter().find_map(|name| annotations.get(&format!("{AUTOSCALING}{name}")));
        written?.trim().parse().ok()
    };
    api::Scale { min: bound(["min-scale", "minScale"]), max: bound(["max-scale", "maxScale"]) }
}

fn warnings(service: &Service, is_internal: bool) -> Vec<String> {
    let metadata = &service.metadata;
    if metadata.label(OLD_VISIBILITY_LABEL).is_none() || metadata.label(VISIBILITY_LABEL).is_some()
    {
        return Vec::new();
    }
    let effect = if is_internal || service.status.url.is_none() {
        ""
    } else {
        ", so this function is public"
    };
    vec![format!(
        "Knative no longer reads the label {OLD_VISIBILITY_LABEL}{effect}. Use {VISIBILITY_LABEL} \
         instead."
    )]
}

fn is_pinned(service: &Service) -> bool {
    let target = |target: &TrafficTarget| api::TrafficTarget {
        revision: target.revision_name.clone(),
        percent: target.percent,
        tag: String::new(),
    };
    api::is_pinned(&Vec::from_iter(service.spec.traffic.iter().map(target)))
}

fn is_traffic_in_place(service: &Service) -> bool {
    let latest = service.status.latest_ready_revision_name.as_ref();
    let by_tag = |targets: &[TrafficTarget]| {
        let mut revisions = BTreeMap::new();
        for target in targets {
            if let Some(tag) = &target.tag
                && !tag.is_empty()
            {
                revisions.insert(tag.clone(), target.revision_name.as_ref().or(latest).cloned());
            }
        }
        revisions
    };
    // A Route names its new targets before the ingress has taken them.
    let has_route_failed = service.status.conditions.failed("RoutesReady").is_some();
    !service.status.traffic.is_empty()
        && !has_route_failed
        && misplaced_traffic(service).is_none()
        && by_tag(&service.spec.traffic) == by_tag(&service.status.traffic)
}

fn blocking_tags(family: &Family) -> Vec<api::Tag> {
    let mut tags = Vec::new();
    for target in family.service.spec.traffic.iter().filter(|target| target.percent == 0) {
        if let (Some(tag), Some(name)) = (&target.tag, &target.revision_name)
            && family
                .revision(name)
                .is_some_and(|revision| revision.status.conditions.failed("Ready").is_some())
        {
            tags.push(api::Tag { name: tag.clone(), revision: Some(name.clone()), url: None });
        }
    }
    tags
}

fn tags(service: &Service) -> Vec<api::Tag> {
    let tagged = service.status.traffic.iter().filter_map(|target| {
        Some(api::Tag {
            name: target.tag.clone()?,
            revision: target.revision_name.clone(),
            url: target.url.clone(),
        })
    });
    tagged.collect()
}

fn revision(
    evidence: Evidence,
    revision: &Revision,
    endings: &[api::RolloutEnding],
) -> api::Revision {
    let family = evidence.family;
    let name = &revision.metadata.name;
    let mut pods: Vec<_> = family.pods_of(name).map(|each| pod(evidence, each)).collect();
    pods.sort_by_key(|pod| pod.created_at);
    let fault = revision_fault(evidence, name);
    let annotation = |key| revision.metadata.annotation(key).map(str::to_owned);
    api::Revision {
        name: name.clone(),
        status: revision_status(evidence, revision, fault.is_some()),
        image: revision.spec.serving_image().unwrap_or_default().to_owned(),
        author: revision.author().map(str::to_owned),
        commit: annotation(marks::COMMIT),
        commit_title: annotation(marks::COMMIT_TITLE),
        pipeline_url: annotation(marks::PIPELINE),
        rollout: endings.iter().rfind(|ending| ending.revision == *name).cloned(),
        is_from_page: revision.metadata.annotation(marks::MADE_ON) == Some(marks::PAGE),
        percent: family.service.share_of(name),
        tags: family.service.targets_of(name).filter_map(|target| target.tag.clone()).collect(),
        created_at: revision.metadata.created_at(),
        fault: fault.map(|fault| fault.code),
        counts: pod_counts(evidence, Some(name)),
        pods,
    }
}

fn pod(evidence: Evidence, pod: &Pod) -> api::Pod {
    let first_own_container = pod
        .status
        .container_statuses
        .iter()
        .map(|container| container.name.as_str())
        .find(|name| *name != QUEUE_PROXY);
    let serving = pod
        .metadata
        .annotation("kubectl.kubernetes.io/default-container")
        .or(first_own_container)
        .unwrap_or("user-container");
    let others =
        pod.containers().map(|container| container.name.as_str()).filter(|name| *name != serving);
    api::Pod {
        name: pod.metadata.name.clone(),
        state: pod_state(evidence, pod),
        reason: pod_fault(evidence, pod).map(|fault| fault.code),
        restarts: pod.restarts(),
        containers: [serving].into_iter().chain(others).map(str::to_owned).collect(),
        created_at: pod.metadata.created_at(),
        startup: startup(pod, &evidence.family.events),
    }
}

/// Lists the conditions of the Service, of its newest revision and of those that are routed to.
fn conditions(family: &Family) -> Vec<api::Condition> {
    let service = family.service;
    let mut shown = Vec::new();
    let mut show = |kind: &str, metadata: &Metadata, conditions: &Conditions| {
        shown.extend(conditions.0.iter().map(|condition| api::Condition {
            object: format!("{kind} {}", metadata.name),
            name: condition.name.to_string(),
            status: condition.status.to_string(),
            reason: condition.reason.clone(),
            message: condition.message.clone(),
        }));
    };
    show("Service", &service.metadata, &service.status.conditions);
    for (position, revision) in family.revisions.iter().enumerate() {
        if position == 0 || service.targets_of(&revision.metadata.name).next().is_some() {
            show("Revision", &revision.metadata, &revision.status.conditions);
        }
    }
    shown
}

fn events(family: &Family) -> Vec<api::Event> {
    let events = family.events.iter().take(MAX_EVENTS).map(|event| api::Event {
        object: format!("{} {}", event.involved_object.kind, event.involved_object.name),
        warning: event.is_warning(),
        reason: event.reason.clone(),
        message: event.message.clone(),
        count: event.occurrences(),
        at: event.at(),
    });
    events.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::fixtures::*;

    #[test]
    fn the_dashed_spelling_of_a_scale_bound_wins() {
        let annotations = json!({
            "autoscaling.knative.dev/minScale": "1",
            "autoscaling.knative.dev/min-scale": "2",
            "autoscaling.knative.dev/maxScale": "5",
        });
        let scene = Scene::serving("a").with_service(
            json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
        );
        let scale = scene.detail().scale;
        assert_eq!((scale.min, scale.max), (Some(2), Some(5)));
    }

    #[test]
    fn the_old_visibility_label_gets_a_warning_and_decides_nothing() {
        let label =
            json!({"metadata": {"labels": {"serving.knative.dev/visibility": "cluster-local"}}});
        let detail = Scene::serving("a").with_service(label).detail();
        assert!(!detail.function.internal);
        assert!(
            detail.warnings[0]
                .contains("so this function is public. Use networking.knative.dev/visibility")
        );
    }

    #[test]
    fn tags_have_their_own_urls_and_add_up_on_their_revision() {
        let traffic = json!([
            {
                "revisionName": "a-00001",
                "percent": 60,
                "tag": "blue",
                "url": "http://blue-a.demo.example.com",
            },
            {
                "revisionName": "a-00001",
                "percent": 40,
                "tag": "green",
                "url": "http://green-a.demo.example.com",
            },
        ]);
        let detail =
            Scene::serving("a").with_service(json!({"status": {"traffic": traffic}})).detail();
        assert_eq!(detail.function.url.as_deref(), Some("http://a.demo.example.com"));
        assert_eq!(detail.tags[1].url.as_deref(), Some("http://green-a.demo.example.com"));
        assert_eq!((detail.revisions[0].percent, detail.revisions[0].tags.len()), (100, 2));
    }

    #[test]
    fn traffic_is_in_place_only_with_every_share_and_tag() {
        let all = json!({"revisionName": "a-00001", "percent": 100});
        let tagged = json!({"revisionName": "a-00002", "percent": 0, "tag": "x"});
        for (wanted, is_in_place) in [
            (json!([]), true),
            (json!([all]), true),
            (json!([{"latestRevision": true, "percent": 100}]), true),
            (json!([{"revisionName": "a-00002", "percent": 100}]), false),
            (json!([all, tagged]), false),
        ] {
            let detail =
                Scene::serving("a").with_service(json!({"spec": {"traffic": wanted}})).detail();
            assert_eq!(detail.is_traffic_in_place, is_in_place, "{wanted}");
        }
    }
}
