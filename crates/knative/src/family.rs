//! A Service with the objects that belong to it.

use funcboard_api::{PodCounts, PodState};

use crate::{
    object::{Event, Metadata, Pod, Revision, SERVICE_LABEL, SERVICE_UID_LABEL, Service},
    verdict::pod_state,
};

pub struct Family<'a> {
    pub service: &'a Service,
    /// Newest first.
    pub revisions: Vec<&'a Revision>,
    /// `None` where pods may not be read, which is not the same as having none.
    pub pods: Option<Vec<&'a Pod>>,
    /// Newest first.
    pub events: Vec<&'a Event>,
}

impl<'a> Family<'a> {
    /// Picks this Service's own from objects in its namespace.
    pub fn gather(
        service: &'a Service,
        revisions: impl IntoIterator<Item = &'a Revision>,
        pods: Option<impl IntoIterator<Item = &'a Pod>>,
        events: impl IntoIterator<Item = &'a Event>,
    ) -> Self {
        let mut revisions: Vec<_> =
            revisions.into_iter().filter(|revision| owns(service, &revision.metadata)).collect();
        revisions.sort_by_key(|revision| std::cmp::Reverse((revision.generation(), revision.metadata.created_at())));
        let pods = pods.map(|pods| pods.into_iter().filter(|pod| owns(service, &pod.metadata)).collect());
        let mut family = Self { service, revisions, pods, events: Vec::new() };
        family.events = events.into_iter().filter(|event| family.is_subject_of(event)).collect();
        family.events.sort_by_key(|event| std::cmp::Reverse(event.at()));
        family
    }

    pub fn revision(&self, name: &str) -> Option<&'a Revision> {
        self.revisions.iter().copied().find(|revision| revision.metadata.name == name)
    }

    pub fn pods_of(&self, revision: &str) -> impl Iterator<Item = &'a Pod> {
        self.pods.iter().flatten().copied().filter(move |pod| pod.revision() == Some(revision))
    }

    pub fn events_of(&self, revision: &str) -> impl Iterator<Item = &'a Event> {
        self.events.iter().copied().filter(move |event| self.concerns_revision(event, revision))
    }

    /// The pods of one revision, or of all.
    pub fn pod_counts(&self, revision: Option<&str>) -> PodCounts {
        let mut counts = PodCounts::default();
        let Some(pods) = &self.pods else {
            for each in self.revisions.iter().filter(|each| revision.is_none_or(|name| each.metadata.name == name)) {
                counts.add(PodState::Ready, each.ready_replicas());
                let has_failed = each.status.conditions.failed("Ready").is_some();
                let missing = if has_failed { PodState::Failing } else { PodState::Starting };
                counts.add(missing, each.desired_replicas().saturating_sub(each.ready_replicas()));
            }
            return counts;
        };
        for pod in pods.iter().filter(|pod| revision.is_none() || pod.revision() == revision) {
            counts.add(pod_state(pod), 1);
        }
        counts
    }

    fn is_subject_of(&self, event: &Event) -> bool {
        // Events outlive their objects, so an earlier namesake's may still be there.
        if event.at() < self.service.metadata.created_at() {
            return false;
        }
        match event.involved_object.kind.as_str() {
            "Service" | "Configuration" | "Route" => event.involved_object.name == self.service.metadata.name,
            _ => self.revisions.iter().any(|revision| self.concerns_revision(event, &revision.metadata.name)),
        }
    }

    /// Events carry no labels, and a failed pod is soon removed. Its name is then all there is to go by:
    /// `REVISION-deployment-HASH-SUFFIX`, matched whole so that `echo` never gets the events of `echo-js`.
    fn concerns_revision(&self, event: &Event, revision: &str) -> bool {
        let name = event.involved_object.name.as_str();
        let is_child = |generated_parts: usize| {
            let rest = name.strip_prefix(revision).and_then(|rest| rest.strip_prefix("-deployment"));
            rest.is_some_and(|rest| {
                rest.split('-').count() == generated_parts + 1 && rest.split('-').next() == Some("")
            })
        };
        match event.involved_object.kind.as_str() {
            "Revision" | "PodAutoscaler" => name == revision,
            "Deployment" => is_child(0),
            "ReplicaSet" => is_child(1),
            "Pod" => is_child(2) || self.pods_of(revision).any(|pod| pod.metadata.name == name),
            _ => false,
        }
    }
}

/// The UID tells a Service's children from those of a deleted namesake.
fn owns(service: &Service, child: &Metadata) -> bool {
    child.label(SERVICE_LABEL) == Some(&service.metadata.name)
        && child.label(SERVICE_UID_LABEL).is_none_or(|uid| uid == service.metadata.uid)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::fixtures::*;

    #[test]
    fn functions_with_similar_names_share_neither_pods_nor_events() {
        let mut scene = Scene::serving("echo");
        scene.pods.push(merged(ready_pod("echo", 1, "b"), json!({"metadata": {"deletionTimestamp": NOW}})));
        scene.pods.push(ready_pod("echo-js", 1, "a"));
        scene.events.push(warning("Pod", "echo-js-00001-deployment-abc-a", "Failed", "theirs"));
        scene.events.push(warning("Pod", "echo-00001-deployment-x-deployment-abc-a", "Failed", "theirs"));
        scene.events.push(warning("Pod", "echo-00001-deployment-abc-gone", "Failed", "ours"));
        let detail = scene.detail();
        assert_eq!(
            (detail.function.pods.ready, detail.function.pods.stopping, detail.function.pods.total()),
            (1, 1, 2)
        );
        assert_eq!(detail.events.iter().map(|event| event.message.as_str()).collect::<Vec<_>>(), ["ours"]);
    }

    #[test]
    fn the_children_of_a_deleted_namesake_are_left_out() {
        let mut scene = Scene::serving("echo");
        let foreign = json!({"metadata": {"labels": {"serving.knative.dev/serviceUID": "earlier"}}});
        scene.pods.push(merged(crashing_pod("echo", 1), foreign.clone()));
        scene.revisions.push(merged(revision("echo", 7), foreign));
        let detail = scene.detail();
        assert_eq!((detail.revisions.len(), detail.function.pods.total()), (1, 1));
    }

    #[test]
    fn revisions_are_ordered_by_number_and_not_by_text() {
        let mut scene = Scene::serving("echo");
        scene.revisions.extend([revision("echo", 10), revision("echo", 9)]);
        let names: Vec<_> = scene.detail().revisions.into_iter().map(|revision| revision.name).collect();
        assert_eq!(names, ["echo-00010", "echo-00009", "echo-00001"]);
    }
}
