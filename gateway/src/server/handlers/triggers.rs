//! What feeds functions.

use axum::Json;
use funcboard_api::{Deliveries, NamedEvent, Publication, Published, Range, Triggers};
use funcboard_cluster::invoke::publish_event;
use funcboard_knative::trigger::events;
use funcboard_operate::{Function, triggers_of_environment};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::server::{
    audit::Audit,
    caller::Caller,
    extract::{InEnvironment, JsonBody, OfFunction, Parameters},
    failure::Answer,
};

pub async fn of_function(OfFunction(cluster, key): OfFunction) -> Answer<Triggers> {
    Ok(Json(Function::new(&cluster, &key)?.triggers().await?))
}

pub async fn of_environment(InEnvironment(cluster, _): InEnvironment) -> Answer<Triggers> {
    Ok(Json(triggers_of_environment(&cluster).await?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeliveryParameters {
    /// The time that the counts cover.
    #[serde(default)]
    range: Range,
}

pub async fn deliveries_of_function(
    OfFunction(cluster, key): OfFunction,
    Parameters(parameters): Parameters<DeliveryParameters>,
) -> Answer<Deliveries> {
    Ok(Json(Function::new(&cluster, &key)?.deliveries(parameters.range).await?))
}

pub async fn deliveries_of_environment(
    InEnvironment(cluster, _): InEnvironment,
    Parameters(parameters): Parameters<DeliveryParameters>,
) -> Answer<Deliveries> {
    Ok(Json(funcboard_operate::deliveries_of_environment(&cluster, parameters.range).await?))
}

/// The path names a broker in the way that others name a function.
pub async fn publish(
    caller: Caller,
    OfFunction(cluster, broker): OfFunction,
    body: JsonBody<Publication>,
) -> Answer<Published> {
    let _permit = caller.gateway.limits.invocations.acquire(caller.id())?;
    let publication = body.read().await?;
    let audit = Audit::begin("publish", &caller, cluster.name()).of_broker(&broker);
    Ok(Json(caller.gateway.act(audit, publish_event(&cluster, &broker, &publication)).await?))
}

pub async fn mock_events() -> Json<Vec<NamedEvent>> {
    Json(events::library())
}
