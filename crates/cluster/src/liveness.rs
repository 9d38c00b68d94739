//! Lets a command that runs for minutes notice that the API server has gone silent.

use std::time::Duration;

use funcboard_api::Error;
use http::Request;
use kube::client::Body;
use tokio::time::{sleep, timeout};

use crate::{Cluster, connection::read, failure};

/// Together these notice a silence within ten seconds.
const PROBE_PAUSE: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(8);

/// Returns once the API server leaves a request unanswered. A refusal counts as an answer, and
/// so does a closed port.
pub async fn until_silent(cluster: &Cluster) -> Error {
    loop {
        sleep(PROBE_PAUSE).await;
        let Ok(request) = Request::get("/version").body(Body::empty()) else { continue };
        let probe = async { read(cluster.connection.send(request).await?.into_body()).await };
        if timeout(PROBE_TIMEOUT, probe).await.is_err() {
            return failure::silent(PROBE_TIMEOUT);
        }
    }
}
