//! Refusals that come from a namespace's policies, and so are mended by neither a right nor a spelling.
//!
//! Kubernetes gives them all the reason `Forbidden`, and Knative's dry run passes on only their text.

/// What Knative's webhook puts around the refusal of the pod that it tries out.
const DRY_RUN_PREFIX: &str = "dry run failed with ";
const DRY_RUN_SUFFIX: &str = ": spec.template";

pub const POD_SECURITY: &str = "violates PodSecurity";

/// The words of an admission plugin, and the next step after it.
const NEXT_STEPS: [(&str, &str); 7] = [
    (
        "exceeded quota",
        "Free some of the namespace's ResourceQuota, ask for less, or have the quota raised. \
         kubectl describe quota shows what is used.",
    ),
    (
        "failed quota",
        "The namespace's ResourceQuota needs these amounts on every container. \
         Set them under resources, or add a LimitRange with defaults.",
    ),
    (" usage per ", "Set resources within the namespace's LimitRange. kubectl describe limitrange shows it."),
    (" limit to request ratio ", "Bring the limit and the request closer, as the namespace's LimitRange demands."),
    (
        POD_SECURITY,
        "Use an image that runs as a user other than root, and give its container the securityContext named above \
         in its YAML, or turn on secure-pod-defaults in Knative's config-features.",
    ),
    (
        "unable to validate against any security context constraint",
        "Leave the user to OpenShift by removing runAsUser, or ask for a SecurityContextConstraints that allows this.",
    ),
    ("error looking up service account", "Create that service account, or name another."),
];

pub fn next_step(refusal: &str) -> Option<&'static str> {
    NEXT_STEPS.into_iter().find(|(words, _)| refusal.contains(words)).map(|(_, next_step)| next_step)
}

/// Why a Service's pods would be refused, without the made-up name of the pod that Knative tried.
pub fn refusal_of_pods(message: &str) -> Option<&str> {
    let (_, refusal) = message.split_once(DRY_RUN_PREFIX)?;
    let reason = refusal.split_once(" is forbidden: ").map_or(refusal, |(_, reason)| reason);
    Some(reason.trim_end().trim_end_matches(DRY_RUN_SUFFIX))
}
