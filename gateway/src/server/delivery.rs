//! Calls a function with a webhook's event, after GitLab has had its answer.
//!
//! GitLab will not send that hook again, so a passing failure is tried again, but only while the
//! function cannot have received it.

use std::time::Duration;

use funcboard_api::{Error, ErrorKind, ErrorReason, FunctionKey, Invocation, Reply, Result};
use funcboard_cluster::{Cluster, invoke::prepare_invocation};

/// The waits between attempts add up to about a minute.
const WAITS_MS: [u64; 10] = [250, 500, 1_000, 2_000, 4_000, 8_000, 10_000, 10_000, 10_000, 15_000];

pub async fn deliver(cluster: &Cluster, key: &FunctionKey, event: &Invocation) -> Result<Reply> {
    let mut waits = WAITS_MS.into_iter().map(Duration::from_millis);
    loop {
        let error = match prepare_invocation(cluster, key, event).await {
            Ok(prepared) => match prepared.send().await {
                Err(error) if error.is(ErrorReason::NotConnected) => error,
                outcome => return outcome,
            },
            Err(error) if is_transient(&error) => error,
            Err(error) => return Err(error),
        };
        let Some(wait) = waits.next() else { return Err(error) };
        tokio::time::sleep(wait).await;
    }
}

/// Whether a failure to read the function, or to find the way to it, may be gone in a moment.
fn is_transient(error: &Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind, Unreachable | Timeout | Busy | Upstream | Credential)
}
