//! The contract for scripts: OpenAPI for the routes, and a JSON Schema for the stream.
//!
//! Both are made from the table of routes and from the wire types, whose doc comments become the
//! descriptions.

pub(super) mod by_hand;
mod operation;
mod schemas;
mod typed;

use funcboard_api::{ClientMessage, ServerMessage};
pub(super) use operation::Operation;
use schemas::Schemas;
use serde_json::{Value, json};
pub(super) use typed::Typed;

use super::routes;

const DESCRIPTION: &str = "Paths follow the gateway's base path. On a team's gateway, those under \
                           `/api/v1` follow the project's base path, which `/auth/account` gives. \
                           Times are seconds since the Unix epoch. Later versions may add fields \
                           and codes.";
const SESSION_DESCRIPTION: &str = "A team's gateway sets this cookie at sign-in. `HASH` differs \
                                   from one gateway to another. A write also needs the headers \
                                   `Origin`, with the gateway's own, and `X-Funcboard`, with any \
                                   value.";

pub fn document() -> Value {
    let mut schemas = Schemas::under("/components/schemas");
    let mut paths = json!({});
    for route in routes::all() {
        let mut operation = Operation::new(route.method, &route.path, route.need, &mut schemas);
        (route.describe)(&mut operation);
        paths[&route.path][route.method.to_lowercase()] = operation.finish();
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Funcboard", "version": env!("CARGO_PKG_VERSION"), "description": DESCRIPTION},
        "servers": [{"url": "http://127.0.0.1:7878"}],
        "paths": paths,
        "components": {
            "schemas": schemas.finish(),
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer", "description": "The token in the printed link."},
                "session": {
                    "type": "apiKey",
                    "in": "cookie",
                    "name": "__Host-funcboard-HASH-session",
                    "description": SESSION_DESCRIPTION,
                },
                "gitlab": {
                    "type": "apiKey",
                    "in": "header",
                    "name": "X-Gitlab-Token",
                    "description": "The function's own webhook token.",
                },
            },
        },
    })
}

pub fn stream_schema() -> Value {
    let mut schemas = Schemas::under("/$defs");
    let messages = [schemas.of_reply::<ServerMessage>(), schemas.of_request::<ClientMessage>()];
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A message of Funcboard's stream",
        "description": "The gateway sends a `ServerMessage`, and reads a `ClientMessageInput`.",
        "anyOf": messages,
        "$defs": schemas.finish(),
    })
}
