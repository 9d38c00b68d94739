//! One route, as OpenAPI describes it.

use funcboard_api::Error;
use funcboard_kubernetes::json::{items, push};
use schemars::JsonSchema;
use serde_json::{Value, json};

use super::Schemas;
use crate::server::policy::Need;

pub struct Operation<'a> {
    json: Value,
    schemas: &'a mut Schemas,
}

impl<'a> Operation<'a> {
    /// Begins with what the table itself says: the path's parameters, and who may call it.
    pub(super) fn new(method: &str, path: &str, need: Need, schemas: &'a mut Schemas) -> Self {
        let mut operation =
            Self { json: json!({"operationId": id(method, path), "security": []}), schemas };
        for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
            operation.parameter(
                json!({"in": "path", "name": name, "required": true, "schema": {"type": "string"}}),
            );
        }
        if let Some(rule) = team_rule(need) {
            operation.description(rule).credentials(&["token", "session"]);
        }
        let error = operation.schemas.of_reply::<Error>();
        operation.reply("default", "A refusal or a failure.", "application/json", error);
        operation
    }

    pub fn summary(&mut self, summary: &str) -> &mut Self {
        self.json["summary"] = summary.into();
        self
    }

    pub fn description(&mut self, description: &str) -> &mut Self {
        self.json["description"] = description.into();
        self
    }

    /// Any one of these security schemes will do.
    pub fn credentials(&mut self, schemes: &[&str]) -> &mut Self {
        self.json["security"] = schemes.iter().map(|scheme| json!({*scheme: []})).collect();
        self
    }

    /// Each field of the type is a parameter.
    pub fn query<T: JsonSchema>(&mut self) -> &mut Self {
        let all = self.schemas.of_query::<T>();
        for (name, schema) in all["properties"].as_object().into_iter().flatten() {
            let is_required = items(&all["required"]).iter().any(|required| required == name);
            self.parameter(
                json!({"in": "query", "name": name, "required": is_required, "schema": schema}),
            );
        }
        self
    }

    pub fn json_body<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.schemas.of_request::<T>();
        self.json["requestBody"] =
            json!({"required": true, "content": {"application/json": {"schema": schema}}});
        self
    }

    pub fn json_reply<T: JsonSchema>(&mut self) -> &mut Self {
        let schema = self.schemas.of_reply::<T>();
        self.reply("200", "It has succeeded.", "application/json", schema)
    }

    pub fn text_reply(&mut self, status: &str, description: &str, media_type: &str) -> &mut Self {
        self.reply(status, description, media_type, json!({"type": "string"}))
    }

    pub fn empty_reply(&mut self, status: &str, description: &str) -> &mut Self {
        self.json["responses"][status]["description"] = description.into();
        self
    }

    fn reply(
        &mut self,
        status: &str,
        description: &str,
        media_type: &str,
        schema: Value,
    ) -> &mut Self {
        self.json["responses"][status]["content"][media_type] = json!({"schema": schema});
        self.empty_reply(status, description)
    }

    fn parameter(&mut self, parameter: Value) -> &mut Self {
        push(&mut self.json, &["parameters"], parameter);
        self
    }

    pub(super) fn finish(self) -> Value {
        self.json
    }
}

fn team_rule(need: Need) -> Option<&'static str> {
    match need {
        Need::Nothing | Need::OwnCheck => None,
        Need::View => Some("In a team, any role may do this."),
        Need::Invoke => Some("In a team, this takes the Developer role."),
        Need::Change => Some(
            "In a team, this takes the Developer role, or Maintainer in a protected environment.",
        ),
        Need::Install => Some("In a team, this takes the Maintainer role."),
    }
}

/// Generated clients name their methods after it, so it comes from the path, which never changes.
fn id(method: &str, path: &str) -> String {
    let path = path
        .trim_start_matches("/api/v1")
        .replace("/environments/{environment}/namespaces/{namespace}/functions/{name}", "/function")
        .replace("/environments/{environment}/namespaces/{namespace}/brokers/{name}", "/broker")
        .replace("/environments/{environment}", "/environment")
        .replace("/namespaces/{namespace}/{plural}/{name}", "/object")
        .replace("/namespaces/{namespace}/{plural}", "/objects");
    method.to_lowercase() + &path.replace(['{', '}'], "").replace(['/', '-'], "_")
}
