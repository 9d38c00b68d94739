//! A document that the binary prints, with a JSON Schema validator for any schema in it.

use boon::{Compiler, Schemas};
use funcboard_tests::gateway::Home;
use serde_json::Value;

/// This address only names the document, and is never fetched.
const ADDRESS: &str = "urn:funcboard:document";

pub struct Document {
    pub json: Value,
    compiler: Compiler,
    schemas: Schemas,
}

impl Document {
    /// `name` is the argument of `funcboard schema`.
    pub async fn printed(name: &str) -> Self {
        let printed = Home::empty().run(&["schema", name]).await.success().stdout;
        let json: Value = serde_json::from_str(&printed).unwrap();
        let mut compiler = Compiler::new();
        compiler.add_resource(ADDRESS, json.clone()).unwrap();
        Self { json, compiler, schemas: Schemas::new() }
    }

    /// `keys` lead to the schema. It panics if there is none, or if that is no valid schema.
    pub fn check(&mut self, keys: &[&str], value: &Value) -> Result<(), String> {
        let escape = |key: &&str| {
            format!("/{}", key.replace('/', "~1").replace('{', "%7B").replace('}', "%7D"))
        };
        let location = format!("{ADDRESS}#{}", keys.iter().map(escape).collect::<String>());
        let schema = self
            .compiler
            .compile(&location, &mut self.schemas)
            .unwrap_or_else(|error| panic!("{error:#}"));
        self.schemas.validate(value, schema).map_err(|error| format!("{error:#}\nin {value}"))
    }
}
