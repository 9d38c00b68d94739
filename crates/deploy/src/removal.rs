//! Decides whether an object that is no longer wanted is deleted or kept. Nothing here asks a cluster.

use funcboard_knative::{
    marks,
    resource::{DEFINITION, NAMESPACE, Resource, SECRET, SERVICE, TRIGGER_KINDS},
};
use serde_json::Value;

use crate::ownership::Claim;

/// Whether objects of this kind are deleted only by the deploy that created them. The rest are Funcboard's own kinds.
///
/// A `serverless.yml` has only Secrets that Funcboard made up, while a manifest's may hold what exists nowhere else.
pub fn needs_creator(resource: &Resource, is_serverless_file: bool) -> bool {
    let is_own_secret = *resource == SECRET && is_serverless_file;
    !(*resource == SERVICE || TRIGGER_KINDS.contains(&resource) || is_own_secret)
}

/// Why an object of this deploy's stays although it is not wanted.
pub fn reason_to_keep(claim: &Claim, resource: &Resource, live: &Value) -> Option<&'static str> {
    if *resource == NAMESPACE || *resource == DEFINITION {
        return Some("deleting it would delete others' objects too");
    }
    let is_created_here = live["metadata"]["annotations"][marks::CREATOR] == claim.owner;
    if needs_creator(resource, claim.service.is_some()) && !is_created_here {
        return Some("this file is not known to have created it");
    }
    None
}

#[cfg(test)]
mod tests {
    use funcboard_knative::resource::{CONFIG_MAP, PING_SOURCE};
    use serde_json::json;

    use super::*;

    #[test]
    fn other_kinds_go_only_with_their_creator_and_a_namespace_never() {
        for (service, resource, creator, is_deleted) in [
            (None, &SERVICE, None, true),
            (None, &PING_SOURCE, None, true),
            (Some("shop"), &SECRET, None, true),
            (None, &SECRET, None, false),
            (None, &SECRET, Some("us"), true),
            (None, &CONFIG_MAP, None, false),
            (None, &CONFIG_MAP, Some("them"), false),
            (None, &CONFIG_MAP, Some("us"), true),
            (None, &NAMESPACE, Some("us"), false),
            (None, &DEFINITION, Some("us"), false),
        ] {
            let live = json!({"metadata": {"annotations": {marks::CREATOR: creator}}});
            let reason = reason_to_keep(&Claim::of("us", service), resource, &live);
            assert_eq!(reason.is_none(), is_deleted, "{service:?} {} {creator:?}", resource.kind);
        }
    }
}
