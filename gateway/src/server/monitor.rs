//! Health checks, and `/metrics` for Prometheus. No figure is about a user, and none is sent
//! anywhere.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use axum::{
    Router,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::get,
};
use funcboard_api::{FunctionList, Status, SyncState};
use funcboard_cluster::{count_deploys, feed::list_functions_with_requests};
use futures_util::future::join_all;
use tokio::time::timeout;

use super::{
    Authentication, Gateway, HostedProject,
    exposition::{self, Metric},
    hosted::HostedEnvironment,
};

/// This is under Prometheus's default of ten seconds, so that one silent cluster does not lose the
/// whole scrape.
const CLUSTER_TIMEOUT: Duration = Duration::from_secs(8);

/// The number of replies in each class of status, from 1xx to 5xx.
#[derive(Default)]
pub struct Replies([AtomicU64; 5]);

/// These routes have a port of their own. Probes and Prometheus address a pod by its IP, so no Host
/// is checked there.
pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get(healthz))
        .route("/readyz", get(readyz))
}

pub async fn healthz() -> &'static str {
    "ok\n"
}

/// It depends on no cluster and not on GitLab: while one is down, the page must still load to say
/// so.
pub async fn readyz(State(gateway): State<Arc<Gateway>>) -> (StatusCode, &'static str) {
    if gateway.is_ready.load(Ordering::Relaxed) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "stopping\n")
    }
}

pub async fn count_reply(
    State(gateway): State<Arc<Gateway>>,
    request: Request,
    next: Next,
) -> Response {
    let response = next.run(request).await;
    let class = usize::from(response.status().as_u16() / 100);
    if let Some(count) = gateway.replies.0.get(class - 1) {
        count.fetch_add(1, Ordering::Relaxed);
    }
    response
}

async fn metrics(State(gateway): State<Arc<Gateway>>) -> Response {
    let mut metrics = replica_metrics(&gateway);
    let mut surveys = Vec::new();
    for project in &gateway.projects {
        for environment in &project.environments {
            surveys.push(survey(project, environment));
        }
    }
    metrics.extend(environment_metrics(&join_all(surveys).await));
    match exposition::encode(metrics) {
        Ok(text) => ([(header::CONTENT_TYPE, exposition::CONTENT_TYPE)], text).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

fn replica_metrics(gateway: &Gateway) -> Vec<Metric> {
    let mut build_info = Metric::gauge("funcboard_build_info", "The version that is running.");
    build_info.add_sample(&[("version", env!("CARGO_PKG_VERSION"))], 1);

    let mut ready = Metric::gauge("funcboard_ready", "Whether this replica takes new requests.");
    ready.add_sample(&[], gateway.is_ready.load(Ordering::Relaxed).into());

    let mut replies =
        Metric::counter("funcboard_replies_total", "Replies of this replica, by class of status.");
    for (count, class) in gateway.replies.0.iter().zip(["1xx", "2xx", "3xx", "4xx", "5xx"]) {
        replies.add_sample(&[("class", class)], count.load(Ordering::Relaxed));
    }

    let mut streams = Metric::gauge("funcboard_streams", "Open streams.");
    streams.add_sample(&[], gateway.limits.streams.in_use() as u64);

    let mut watches = Metric::gauge("funcboard_watches", "Functions and logs that users follow.");
    watches.add_sample(&[], gateway.limits.watches.in_use() as u64);

    let mut role_check_failures = Metric::counter(
        "funcboard_role_check_failures_total",
        "Role checks that the provider failed to answer.",
    );
    if let Authentication::SignIn(team) = &gateway.authentication {
        role_check_failures.add_sample(&[], team.failed_role_checks());
    }

    vec![build_info, ready, replies, streams, watches, role_check_failures]
}

/// What one environment's cluster said during a scrape.
struct Survey<'a> {
    project: &'a HostedProject,
    environment: &'a HostedEnvironment,
    /// It is empty if the cluster did not answer in time.
    list: FunctionList,
    deploys: Option<u64>,
}

async fn survey<'a>(project: &'a HostedProject, environment: &'a HostedEnvironment) -> Survey<'a> {
    let cluster = &environment.configured.cluster;
    let (list, deploys) = tokio::join!(
        timeout(CLUSTER_TIMEOUT, list_functions_with_requests(std::slice::from_ref(cluster))),
        timeout(CLUSTER_TIMEOUT, count_deploys(cluster))
    );
    let deploys = match deploys {
        Ok(Ok(count)) => Some(count),
        Ok(Err(_)) | Err(_) => None,
    };
    Survey { project, environment, list: list.unwrap_or_default(), deploys }
}

/// What is not known is left out, and never reported as zero.
fn environment_metrics(surveys: &[Survey]) -> Vec<Metric> {
    let mut up = Metric::gauge(
        "funcboard_environment_up",
        "Whether the environment's cluster answers the gateway.",
    );
    let mut knative_installed = Metric::gauge(
        "funcboard_knative_installed",
        "Whether the cluster has Knative Serving; absent when unknown.",
    );
    let mut functions = Metric::gauge("funcboard_functions", "Functions, by status.");
    let mut deploys = Metric::gauge(
        "funcboard_deploys",
        "Revisions ever made of the present functions, by anyone.",
    );
    let mut invocations = Metric::counter(
        "funcboard_test_invocations_total",
        "Test invocations sent by this replica.",
    );
    for survey in surveys {
        let project = ("project", survey.project.name.as_str());
        let environment = ("environment", survey.environment.name());
        let labels = [project, environment];
        match survey.list.environments.first().map(|listed| listed.state) {
            Some(SyncState::Live) => {
                up.add_sample(&labels, 1);
                knative_installed.add_sample(&labels, 1);
                for status in Status::ALL {
                    let count = survey
                        .list
                        .functions
                        .iter()
                        .filter(|function| function.status == status)
                        .count();
                    functions.add_sample(
                        &[project, environment, ("status", status.word())],
                        count as u64,
                    );
                }
            }
            Some(SyncState::NoKnative) => {
                up.add_sample(&labels, 1);
                knative_installed.add_sample(&labels, 0);
            }
            _ => up.add_sample(&labels, 0),
        }
        if let Some(count) = survey.deploys {
            deploys.add_sample(&labels, count);
        }
        invocations.add_sample(&labels, survey.environment.invocations.load(Ordering::Relaxed));
    }
    vec![up, knative_installed, functions, deploys, invocations]
}
