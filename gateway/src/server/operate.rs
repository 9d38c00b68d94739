//! The routes that read a function's definition and triggers, change it, and make a new one.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Request, State},
};
use funcboard_api::{BuildProgress, Change, Definition, Differences, NamedEvent, NewFunction, Right, Triggers};
use funcboard_knative::trigger::events;
use funcboard_operate::{Function, triggers_of_environment};
use serde::Deserialize;

use super::{
    Gateway,
    audit::Audit,
    extract::{InEnvironment, OfFunction, Parameters, read_json},
    handlers::Answer,
};

pub async fn definition(
    State(gateway): State<Arc<Gateway>>,
    OfFunction(cluster, key): OfFunction,
) -> Answer<Definition> {
    let mut definition = Function::new(&cluster, &key)?.definition().await?;
    if let Err(refusal) = gateway.check_not_read_only() {
        definition.denied = Right::ALL.map(|right| (right, refusal.message.clone())).into();
    }
    Ok(Json(definition))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revisions {
    from: String,
    to: String,
}

pub async fn differences(
    OfFunction(cluster, key): OfFunction,
    Parameters(asked): Parameters<Revisions>,
) -> Answer<Differences> {
    Ok(Json(Function::new(&cluster, &key)?.differences(&asked.from, &asked.to).await?))
}

pub async fn change(
    State(gateway): State<Arc<Gateway>>,
    OfFunction(cluster, key): OfFunction,
    request: Request,
) -> Answer<Differences> {
    let change: Change = read_json(request).await?;
    let audit = (!change.dry_run).then(|| Audit::begin(change.edit.name(), cluster.name(), &key));
    let changing = async {
        gateway.check_not_read_only()?;
        Function::new(&cluster, &key)?.change(&change, None).await
    };
    let outcome = changing.await;
    audit.into_iter().for_each(|audit| audit.end(&outcome, |_| "done".into()));
    Ok(Json(outcome?))
}

pub async fn create(
    State(gateway): State<Arc<Gateway>>,
    OfFunction(cluster, key): OfFunction,
    request: Request,
) -> Answer<()> {
    let new: NewFunction = read_json(request).await?;
    let audit = Audit::begin("create", cluster.name(), &key);
    let creating = async {
        gateway.check_not_read_only()?;
        Function::new(&cluster, &key)?.create(&new, None).await
    };
    let outcome = creating.await;
    audit.end(&outcome, |()| "done".into());
    Ok(Json(outcome?))
}

pub async fn build(OfFunction(cluster, key): OfFunction) -> Answer<Option<BuildProgress>> {
    Ok(Json(Function::new(&cluster, &key)?.build_progress().await?))
}

pub async fn triggers(OfFunction(cluster, key): OfFunction) -> Answer<Triggers> {
    Ok(Json(Function::new(&cluster, &key)?.triggers().await?))
}

pub async fn all_triggers(InEnvironment(cluster, _): InEnvironment) -> Answer<Triggers> {
    Ok(Json(triggers_of_environment(&cluster).await?))
}

pub async fn mock_events() -> Json<Vec<NamedEvent>> {
    Json(events::library())
}
