//! JSON as facts: a line for each field, with its path and its type or value.

use reqwest::RequestBuilder;
use serde_json::Value;

use super::snapshot::{Facts, assert_keeps};

/// Programs branch on these fields' values, so the values are kept too.
const ENUM_FIELDS: [&str; 12] = [
    "field", "kind", "language", "mode", "name", "outcome", "range", "reason", "role", "severity",
    "state", "status",
];

#[derive(Default)]
pub struct Outline {
    pub facts: Facts,
}

#[derive(Clone, Copy, PartialEq)]
enum KeptValues {
    OfEnums,
    All,
}

impl Outline {
    /// Times, amounts and sentences may change, so only their types are kept.
    pub fn add_shape(&mut self, name: &str, value: &Value) {
        self.add(&format!("{name} $"), value, KeptValues::OfEnums);
    }

    /// Keeps every value, and not only its type.
    pub fn add_values(&mut self, name: &str, value: &Value) {
        self.add(&format!("{name} $"), value, KeptValues::All);
    }

    /// Adds the status and the shape of the reply, and returns its body.
    pub async fn add_reply(&mut self, name: &str, request: RequestBuilder) -> Value {
        let reply = request.send().await.unwrap();
        self.facts.insert(format!("{name} answers {}", reply.status().as_u16()));
        let body = reply.json().await.unwrap();
        self.add_shape(name, &body);
        body
    }

    #[track_caller]
    pub fn assert_keeps(&self, file: &str) {
        assert_keeps(file, &self.facts);
    }

    fn add(&mut self, path: &str, value: &Value, values: KeptValues) {
        let description = match value {
            Value::Object(fields) => {
                for (key, field) in fields {
                    self.add(&format!("{path}.{key}"), field, values);
                }
                "object".to_owned()
            }
            Value::Array(items) => {
                for item in items {
                    self.add(&format!("{path}[]"), item, values);
                }
                "array".to_owned()
            }
            _ if values == KeptValues::All => value.to_string(),
            Value::String(text) if is_enum_value(path, text) => value.to_string(),
            Value::String(_) => "string".to_owned(),
            Value::Number(number) if number.is_f64() => "number".to_owned(),
            Value::Number(_) => "integer".to_owned(),
            Value::Bool(_) => "boolean".to_owned(),
            Value::Null => "null".to_owned(),
        };
        self.facts.insert(format!("{path}: {description}"));
    }
}

/// A sentence does not count, since a build's `state` is one.
fn is_enum_value(path: &str, text: &str) -> bool {
    let key = path.rsplit('.').next().unwrap_or_default();
    ENUM_FIELDS.contains(&key) && !text.trim_end().ends_with('.')
}

mod tests {
    use serde_json::json;

    use super::*;
    use crate::released::snapshot::lost;

    fn lost_by(change: impl Fn(&mut Value)) -> Vec<String> {
        let facts = |row: &Value| {
            let mut outline = Outline::default();
            outline.add_shape("list", &json!([row]));
            outline.facts
        };
        let released =
            json!({"status": "Ready", "cause": "It serves.", "pods": 1, "url": null, "images": []});
        let mut current = released.clone();
        change(&mut current);
        lost(&facts(&released), &facts(&current)).into_iter().map(str::to_owned).collect()
    }

    #[test]
    fn new_fields_new_sentences_and_filled_blanks_lose_nothing() {
        for (key, value) in [
            ("reason", json!("serving")),
            ("cause", json!("It is ready.")),
            ("pods", json!(2)),
            ("url", json!("http://a")),
            ("images", json!(["a"])),
        ] {
            assert_eq!(lost_by(|row| row[key] = value.clone()), [""; 0], "{key}");
        }
    }

    #[test]
    fn a_removed_field_is_lost_even_if_it_was_null() {
        for (key, fact) in [("cause", "list $[].cause: string"), ("url", "list $[].url: null")] {
            assert_eq!(lost_by(|row| _ = row.as_object_mut().unwrap().remove(key)), [fact]);
        }
    }

    #[test]
    fn another_type_or_another_word_is_a_loss() {
        for (key, value, fact) in [
            ("pods", json!("1"), "list $[].pods: integer"),
            ("pods", json!(1.0), "list $[].pods: integer"),
            ("images", json!({}), "list $[].images: array"),
            ("cause", json!(null), "list $[].cause: string"),
            ("status", json!("ready"), "list $[].status: \"Ready\""),
        ] {
            assert_eq!(lost_by(|row| row[key] = value.clone()), [fact]);
        }
    }
}
