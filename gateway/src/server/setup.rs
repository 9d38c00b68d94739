//! The routes of the doctor and the installer.

use axum::{Json, extract::Request};
use funcboard_api::{DoctorReport, Error, ErrorKind, InstallPlan, InstallProgress, InstallRequest, Result};
use funcboard_cluster::Cluster;
use funcboard_setup::{Source, examine, prepare};

use super::{
    caller::Caller,
    extract::{Failure, InEnvironment, read_json},
    limits::EVERYONE,
};

pub async fn doctor(InEnvironment(cluster, _): InEnvironment) -> Json<DoctorReport> {
    Json(examine(&cluster).await)
}

pub async fn progress(InEnvironment(cluster, _): InEnvironment) -> Result<Json<InstallProgress>, Failure> {
    Ok(Json(funcboard_setup::progress(&cluster).await?))
}

pub async fn plan(
    caller: Caller,
    InEnvironment(cluster, _): InEnvironment,
    request: Request,
) -> Result<Json<InstallPlan>, Failure> {
    let asked: InstallRequest = read_json(request).await?;
    let _place = caller.gateway.limits.installations.enter(EVERYONE)?;
    Ok(Json(prepare(&cluster, &Source::choose(None)?, &asked).await?.plan))
}

pub async fn apply(
    caller: Caller,
    InEnvironment(cluster, _): InEnvironment,
    request: Request,
) -> Result<Json<InstallPlan>, Failure> {
    let asked: InstallRequest = read_json(request).await?;
    // In a task of its own, so that closing the page does not leave half an installation.
    let installing = caller.gateway.work.clone().spawn(async move {
        let outcome = install(&caller, &cluster, &asked).await;
        audit(
            &caller,
            &cluster,
            &asked,
            &outcome.as_ref().map_or_else(|error| format!("{:?}", error.kind), |_| "applied".into()),
        );
        outcome
    });
    let broke_off = |_| Error::new(ErrorKind::Upstream, "The installation broke off.", "Install again to go on.");
    Ok(Json(installing.await.map_err(broke_off)??))
}

async fn install(caller: &Caller, cluster: &Cluster, asked: &InstallRequest) -> Result<InstallPlan> {
    caller.gateway.check_not_read_only()?;
    let _place = caller.gateway.limits.installations.enter(EVERYONE)?;
    let installation = prepare(cluster, &Source::choose(None)?, asked).await?;
    installation.check(asked.fingerprint.as_deref())?;
    // A gateway that is stopped halfway has then still left a trace.
    audit(caller, cluster, asked, "begun");
    installation.apply(cluster, |_| ()).await?;
    cluster.retry_now();
    Ok(installation.plan)
}

fn audit(caller: &Caller, cluster: &Cluster, asked: &InstallRequest, outcome: &str) {
    let (environment, eventing) = (cluster.name(), asked.eventing);
    let (who, subject, project) = (caller.name(), caller.subject(), caller.project.team_name());
    tracing::info!(who, subject, project, environment, eventing, outcome, "install-knative");
}
