//! The routes of the doctor and the installer.

use std::sync::{Arc, LazyLock};

use axum::{
    Json,
    extract::{Request, State},
};
use funcboard_api::{DoctorReport, Error, ErrorKind, InstallPlan, InstallProgress, InstallRequest, Result};
use funcboard_cluster::Cluster;
use funcboard_setup::{Source, examine, prepare};

use super::{
    Gateway, Limit,
    extract::{Failure, InEnvironment, read_json},
};

/// Each holds a whole release in memory.
static RUNS: LazyLock<Limit> = LazyLock::new(|| Limit::new(4, "plans and installations"));

pub async fn doctor(InEnvironment(cluster, _): InEnvironment) -> Json<DoctorReport> {
    Json(examine(&cluster).await)
}

pub async fn progress(InEnvironment(cluster, _): InEnvironment) -> Result<Json<InstallProgress>, Failure> {
    Ok(Json(funcboard_setup::progress(&cluster).await?))
}

pub async fn plan(InEnvironment(cluster, _): InEnvironment, request: Request) -> Result<Json<InstallPlan>, Failure> {
    let asked: InstallRequest = read_json(request).await?;
    let _place = RUNS.enter()?;
    Ok(Json(prepare(&cluster, &Source::choose(None)?, &asked).await?.plan))
}

pub async fn apply(
    State(gateway): State<Arc<Gateway>>,
    InEnvironment(cluster, _): InEnvironment,
    request: Request,
) -> Result<Json<InstallPlan>, Failure> {
    let asked: InstallRequest = read_json(request).await?;
    // In a task of its own, so that closing the page does not leave half an installation.
    let installing = tokio::spawn(async move {
        let outcome = install(&gateway, &cluster, &asked).await;
        audit(
            &cluster,
            &asked,
            &outcome.as_ref().map_or_else(|error| format!("{:?}", error.kind), |_| "applied".into()),
        );
        outcome
    });
    let broke_off = |_| Error::new(ErrorKind::Upstream, "The installation broke off.", "Install again to go on.");
    Ok(Json(installing.await.map_err(broke_off)??))
}

async fn install(gateway: &Gateway, cluster: &Cluster, asked: &InstallRequest) -> Result<InstallPlan> {
    gateway.check_not_read_only()?;
    let _place = RUNS.enter()?;
    let installation = prepare(cluster, &Source::choose(None)?, asked).await?;
    installation.check(asked.fingerprint.as_deref())?;
    // A gateway that is stopped halfway has then still left a trace.
    audit(cluster, asked, "begun");
    installation.apply(cluster, |_| ()).await?;
    cluster.retry_now();
    Ok(installation.plan)
}

fn audit(cluster: &Cluster, asked: &InstallRequest, outcome: &str) {
    let (environment, eventing) = (cluster.name(), asked.eventing);
    tracing::info!(who = "token holder", environment, eventing, outcome, "install-knative");
}
