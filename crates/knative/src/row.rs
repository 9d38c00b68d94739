//! A function's row in the list.

use funcboard_api::{Function, Reason, ServingRevision, Status};
use funcboard_kubernetes::address::is_cluster_local_url;

use crate::{
    family::Family,
    index::Entry,
    object::{Malformed, Revision, Service},
    rollout,
    verdict::{Context, Evidence, is_rolling_out, pod_counts, verdict},
};

/// Funcboard's label comes first, and then the one that Knative's `func` sets.
const RUNTIME_LABELS: [&str; 2] = [crate::marks::RUNTIME, "function.knative.dev/runtime"];

pub fn row(environment: &str, entry: &Entry, context: Context) -> Function {
    match entry {
        Entry::Family(family) => family_row(environment, Evidence::new(family, context)),
        Entry::Malformed(malformed) => malformed_row(environment, malformed),
    }
}

fn family_row(environment: &str, evidence: Evidence) -> Function {
    let family = evidence.family;
    let Service { metadata, spec, status, .. } = family.service;
    let verdict = verdict(evidence);
    let newest = family.revisions.first().copied();
    Function {
        environment: environment.to_owned(),
        namespace: metadata.namespace.clone(),
        name: metadata.name.clone(),
        status: verdict.status,
        cause: verdict.cause,
        next_step: verdict.next_step,
        url: status.url.clone(),
        internal: status.url.as_deref().is_some_and(is_cluster_local_url),
        description: description(family.service),
        runtime: runtime(family.service),
        images: spec
            .template
            .spec
            .containers
            .iter()
            .map(|container| container.image.clone())
            .collect(),
        labels: metadata.labels.clone(),
        pods: pod_counts(evidence, None),
        deployed_at: newest
            .and_then(|newest| newest.metadata.created_at())
            .or(metadata.created_at()),
        generation: metadata.generation,
        rolling_out: is_rolling_out(evidence),
        malformed: false,
        reason: verdict.reason,
        rollout_failed: verdict.rollout_failed,
        errors: verdict.errors.map(Box::new),
        author: newest.and_then(Revision::author).map(str::to_owned),
        commit: newest.and_then(Revision::commit).map(str::to_owned),
        serving: serving(family),
        rollout: rollout::mark(family.service, evidence.clock),
        usage: None,
    }
}

/// Lists the revisions that get traffic, largest share first, unless the newest gets all of it.
fn serving(family: &Family) -> Vec<ServingRevision> {
    let Some(newest) = family.revisions.first() else { return Vec::new() };
    let routed = family.service.routed_revisions();
    if routed == [newest.metadata.name.as_str()] {
        return Vec::new();
    }
    let share = |name: &str| ServingRevision {
        name: name.to_owned(),
        percent: family.service.share_of(name),
        commit: family.revision(name).and_then(Revision::commit).map(str::to_owned),
    };
    let mut serving: Vec<_> = routed.into_iter().map(share).collect();
    serving.sort_by_key(|revision| std::cmp::Reverse(revision.percent));
    serving
}

fn malformed_row(environment: &str, Malformed { metadata, problem, .. }: &Malformed) -> Function {
    Function {
        environment: environment.to_owned(),
        namespace: metadata.namespace.clone(),
        name: metadata.name.clone(),
        status: Status::Failed,
        cause: format!("The Service is malformed at {problem}."),
        next_step: Some(format!(
            "Correct it with kubectl edit ksvc {} -n {}.",
            metadata.name, metadata.namespace
        )),
        malformed: true,
        reason: Reason::Malformed,
        rollout_failed: true,
        ..Function::default()
    }
}

fn description(service: &Service) -> Option<String> {
    let written = [
        service.metadata.annotation("description"),
        service.spec.template.metadata.annotations.get("Description"),
    ];
    written.into_iter().flatten().map(str::trim).find(|text| !text.is_empty()).map(str::to_owned)
}

fn runtime(service: &Service) -> Option<String> {
    let places = [&service.metadata.labels, &service.spec.template.metadata.labels];
    let runtime =
        RUNTIME_LABELS.iter().find_map(|key| places.iter().find_map(|labels| labels.get(key)))?;
    Some(runtime_title(runtime))
}

/// The value of a runtime label, as people write it.
pub fn runtime_title(runtime: &str) -> String {
    let name = match runtime {
        "dockerfile" => "Dockerfile",
        "node" | "nodejs" => "node.js",
        "python" => "Python",
        "go" => "Go",
        "ruby" => "Ruby",
        "rust" => "Rust",
        other => other,
    };
    name.to_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::fixtures::*;

    #[test]
    fn the_description_is_ours_or_else_the_one_that_tm_wrote() {
        let by_tm = json!({
            "spec": {
                "template": {"metadata": {"annotations": {"Description": "The shop\nEchoes"}}},
            },
        });
        let scene = Scene::serving("echo").with_service(by_tm);
        let row = scene.detail().function;
        assert_eq!(
            (row.description.as_deref(), row.summary()),
            (Some("The shop\nEchoes"), Some("Echoes"))
        );

        let scene =
            scene.with_service(json!({"metadata": {"annotations": {"description": "Ours"}}}));
        assert_eq!(scene.detail().function.summary(), Some("Ours"));
    }

    #[test]
    fn the_runtime_comes_from_the_label_that_func_sets() {
        let scene = Scene::serving("echo");
        assert_eq!(scene.detail().function.runtime, None);
        let scene = scene.with_service(
            json!({"metadata": {"labels": {"function.knative.dev/runtime": "node"}}}),
        );
        assert_eq!(scene.detail().function.runtime.as_deref(), Some("node.js"));
    }

    #[test]
    fn a_cluster_local_url_is_internal_without_any_label() {
        let scene = Scene::serving("echo")
            .with_service(json!({"status": {"url": "http://echo.demo.svc.cluster.local"}}));
        assert!(scene.detail().function.internal);
    }

    #[test]
    fn pods_are_counted_from_the_revision_where_they_may_not_be_read() {
        let mut scene = Scene::serving("echo")
            .with_revision(json!({"status": {"actualReplicas": 2, "desiredReplicas": 5}}));
        scene.pods_are_readable = false;
        let pods = scene.detail().function.pods;
        assert_eq!((pods.ready, pods.starting), (2, 3));
    }
}
