//! What feeds functions.

use axum::Json;
use funcboard_api::{NamedEvent, Triggers};
use funcboard_knative::trigger::events;
use funcboard_operate::{Function, triggers_of_environment};

use crate::server::{
    extract::{InEnvironment, OfFunction},
    failure::Answer,
};

pub async fn of_function(OfFunction(cluster, key): OfFunction) -> Answer<Triggers> {
    Ok(Json(Function::new(&cluster, &key)?.triggers().await?))
}

pub async fn of_environment(InEnvironment(cluster, _): InEnvironment) -> Answer<Triggers> {
    Ok(Json(triggers_of_environment(&cluster).await?))
}

pub async fn mock_events() -> Json<Vec<NamedEvent>> {
    Json(events::library())
}
