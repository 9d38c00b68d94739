//! An environment in words.

use funcboard_api::Environment;

use super::format::{counted, grouped};

/// Such as `cluster eu-1 · namespace shop · 2 of 9 functions`.
pub fn summary(environment: &Environment, shown: usize, total: usize) -> String {
    let mut parts = Vec::new();
    if !environment.cluster.is_empty() {
        parts.push(format!("cluster {}", environment.cluster));
    }
    match environment.namespaces.as_slice() {
        [] => {}
        [only] => parts.push(format!("namespace {only}")),
        few if few.len() <= 4 => parts.push(format!("namespaces {}", few.join(", "))),
        many => parts.push(counted(many.len(), "namespace")),
    }
    if shown < total {
        parts.push(format!("{} of {}", grouped(shown as u64), counted(total, "function")));
    } else if total > 0 || environment.state.is_whole() {
        parts.push(counted(total, "function"));
    }
    parts.join(" · ")
}

#[cfg(test)]
mod tests {
    use funcboard_api::SyncState;

    use super::*;

    #[test]
    fn an_environment_that_cannot_be_seen_is_not_said_to_have_no_functions() {
        let of = |state| Environment { cluster: "eu".into(), state, ..Environment::default() };
        assert_eq!(summary(&of(SyncState::Unreachable), 0, 0), "cluster eu");
        assert_eq!(summary(&of(SyncState::Live), 0, 0), "cluster eu · 0 functions");
        assert_eq!(summary(&of(SyncState::Live), 1_200, 9_000), "cluster eu · 1,200 of 9,000 functions");
    }
}
