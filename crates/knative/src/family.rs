//! A Service with the objects that belong to it.

use std::cmp::Reverse;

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
    // A function can have a thousand revisions, and each is asked for its pods and events.
    revisions_by_name: Lookup<'a, Revision>,
    pods_by_revision: Lookup<'a, Pod>,
    events_by_revision: Lookup<'a, Event>,
}

/// Objects by a name. Those with the same name keep their order.
struct Lookup<'a, T>(Vec<(&'a str, &'a T)>);

impl<'a, T> Lookup<'a, T> {
    fn new(objects: &[&'a T], name_of: impl Fn(&'a T) -> Option<&'a str>) -> Self {
        let mut named: Vec<_> = objects.iter().filter_map(|object| Some((name_of(object)?, *object))).collect();
        named.sort_by_key(|(name, _)| *name);
        Self(named)
    }

    fn get(&self, name: &str) -> impl Iterator<Item = &'a T> {
        let rest = &self.0[self.0.partition_point(|(each, _)| *each < name)..];
        rest.iter().take_while(move |(each, _)| *each == name).map(|(_, object)| *object)
    }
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
        revisions.sort_by_cached_key(|revision| Reverse((revision.generation(), revision.metadata.created_at())));
        let pods: Option<Vec<_>> =
            pods.map(|pods| pods.into_iter().filter(|pod| owns(service, &pod.metadata)).collect());
        let revisions_by_name = Lookup::new(&revisions, |revision| Some(&revision.metadata.name));
        let pods_by_revision = Lookup::new(pods.as_deref().unwrap_or_default(), Pod::revision);

        let pods_by_name = Lookup::new(pods.as_deref().unwrap_or_default(), |pod| Some(&pod.metadata.name));
        let revision_of = |event| revision_of(event, &pods_by_name);
        let is_own = |event: &&'a Event| match event.involved_object.kind.as_str() {
            // Events outlive their objects, so an earlier namesake's may still be there.
            _ if event.at() < service.metadata.created_at() => false,
            "Service" | "Configuration" | "Route" => event.involved_object.name == service.metadata.name,
            _ => revision_of(*event).is_some_and(|name| revisions_by_name.get(name).next().is_some()),
        };
        let mut events: Vec<_> = events.into_iter().filter(is_own).collect();
        events.sort_by_key(|event| Reverse(event.at()));
        let events_by_revision = Lookup::new(&events, revision_of);
        Self { service, revisions, pods, events, revisions_by_name, pods_by_revision, events_by_revision }
    }

    pub fn revision(&self, name: &str) -> Option<&'a Revision> {
        self.revisions_by_name.get(name).next()
    }

    pub fn pods_of(&self, revision: &str) -> impl Iterator<Item = &'a Pod> {
        self.pods_by_revision.get(revision)
    }

    pub fn events_of(&self, revision: &str) -> impl Iterator<Item = &'a Event> {
        self.events_by_revision.get(revision)
    }

    /// The pods of one revision, or of all.
    pub fn pod_counts(&self, revision: Option<&str>) -> PodCounts {
        let mut counts = PodCounts::default();
        let count_pod = |counts: &mut PodCounts, pod| counts.add(pod_state(pod), 1);
        match (&self.pods, revision) {
            (Some(_), Some(name)) => self.pods_of(name).for_each(|pod| count_pod(&mut counts, pod)),
            (Some(pods), None) => pods.iter().for_each(|pod| count_pod(&mut counts, pod)),
            (None, Some(name)) => {
                self.revision(name).into_iter().for_each(|revision| count_replicas(&mut counts, revision))
            }
            (None, None) => self.revisions.iter().for_each(|revision| count_replicas(&mut counts, revision)),
        }
        counts
    }
}

fn count_replicas(counts: &mut PodCounts, revision: &Revision) {
    counts.add(PodState::Ready, revision.ready_replicas());
    let has_failed = revision.status.conditions.failed("Ready").is_some();
    let missing = if has_failed { PodState::Failing } else { PodState::Starting };
    counts.add(missing, revision.desired_replicas().saturating_sub(revision.ready_replicas()));
}

/// Events carry no labels, and a failed pod is soon removed. Its name is then all there is to go by:
/// `REVISION-deployment-HASH-SUFFIX`, matched whole so that `echo` never gets the events of `echo-js`.
fn revision_of<'a>(event: &'a Event, pods_by_name: &Lookup<'a, Pod>) -> Option<&'a str> {
    let name = event.involved_object.name.as_str();
    let parent = |generated_parts: usize| {
        name.rsplitn(generated_parts + 1, '-').nth(generated_parts)?.strip_suffix("-deployment")
    };
    match event.involved_object.kind.as_str() {
        "Revision" | "PodAutoscaler" => Some(name),
        "Deployment" => parent(0),
        "ReplicaSet" => parent(1),
        "Pod" => pods_by_name.get(name).find_map(Pod::revision).or_else(|| parent(2)),
        _ => None,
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
