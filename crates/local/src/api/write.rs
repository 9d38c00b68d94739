//! Creates, replaces and deletes, with a real server's rules for versions, generations and status.

use std::sync::Arc;

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Id, Refusal, Store, not_found};

pub(super) fn create(store: &Store, id: &Id, mut object: Value) -> Result<Arc<Value>, Refusal> {
    funcboard_api::FunctionKey::new(&id.namespace, &id.name)
        .map_err(|error| Refusal(StatusCode::UNPROCESSABLE_ENTITY, "Invalid", error.message))?;
    object["metadata"]["namespace"] = json!(id.namespace);
    object["metadata"]["generation"] = json!(1);
    set_status(&mut object, None);
    commit(store, id, |old| match old {
        Some(_) => {
            Err(Refusal(StatusCode::CONFLICT, "AlreadyExists", format!("{} {:?} already exists", id.plural, id.name)))
        }
        None => Ok(Some(object)),
    })
}

pub(super) fn replace(store: &Store, id: &Id, mut object: Value) -> Result<Arc<Value>, Refusal> {
    commit(store, id, |old| {
        let old = old.ok_or_else(|| not_found(id))?;
        if object["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"] {
            return Err(Refusal(StatusCode::CONFLICT, "Conflict", "the object has been modified".into()));
        }
        let generation =
            old["metadata"]["generation"].as_u64().unwrap_or_default() + u64::from(object["spec"] != old["spec"]);
        object["metadata"]["generation"] = json!(generation);
        (object["metadata"]["namespace"], object["metadata"]["name"]) = (json!(id.namespace), json!(id.name));
        set_status(&mut object, old.get("status"));
        Ok(Some(object))
    })
}

pub(super) fn delete(store: &Store, id: &Id) -> Result<Arc<Value>, Refusal> {
    commit(store, id, |_| Ok(None))
}

fn commit(
    store: &Store,
    id: &Id,
    decide: impl FnOnce(Option<&Value>) -> Result<Option<Value>, Refusal>,
) -> Result<Arc<Value>, Refusal> {
    store.update(id, decide)?.ok_or_else(|| not_found(id))
}

/// Status belongs to the controller, whatever a client sends.
fn set_status(object: &mut Value, status: Option<&Value>) {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
        fields.extend(status.map(|status| ("status".to_owned(), status.clone())));
    }
}
