//! The routes that read a function's definition and triggers, change it, and make a new one.

use axum::{Json, extract::Request};
use funcboard_api::{BuildProgress, Change, Definition, Differences, NamedEvent, NewFunction, Right, Triggers};
use funcboard_knative::trigger::events;
use funcboard_operate::{Function, triggers_of_environment};
use serde::Deserialize;

use super::{
    audit::Audit,
    caller::Caller,
    extract::{InEnvironment, OfFunction, Parameters, read_json},
    handlers::Answer,
    policy::Need,
};

pub async fn definition(caller: Caller, OfFunction(cluster, key): OfFunction) -> Answer<Definition> {
    let mut definition = Function::new(&cluster, &key)?.definition().await?;
    for right in Right::ALL {
        let need = if right == Right::Invoke { Need::Invoke } else { Need::Change };
        definition.denied.extend(caller.obstacle(need, Some(cluster.name())).map(|reason| (right, reason)));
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

pub async fn change(caller: Caller, OfFunction(cluster, key): OfFunction, request: Request) -> Answer<Differences> {
    let change: Change = read_json(request).await?;
    let audit = (!change.dry_run).then(|| Audit::begin(change.edit.name(), &caller, cluster.name()).of(&key));
    let changing = async {
        caller.gateway.check_not_read_only()?;
        Function::new(&cluster, &key)?.change(&change, caller.author()).await
    };
    let outcome = changing.await;
    audit.into_iter().for_each(|audit| audit.end(&outcome, |_| "done".into()));
    Ok(Json(outcome?))
}

pub async fn create(caller: Caller, OfFunction(cluster, key): OfFunction, request: Request) -> Answer<()> {
    let new: NewFunction = read_json(request).await?;
    let audit = Audit::begin("create", &caller, cluster.name()).of(&key);
    let creating = async {
        caller.gateway.check_not_read_only()?;
        Function::new(&cluster, &key)?.create(&new, caller.author()).await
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
