//! A pasted function as a file and an entry of `serverless.yml`.

use funcboard_api::{Language, Pasted, Setting, VariableKind};
use funcboard_build::runtime_of;
use funcboard_knative::{
    diff::to_yaml,
    edit::{pasted_language, settings},
    fields::*,
};
use serde_json::{Value, json};

pub fn pasted(service: &Value) -> Option<Pasted> {
    let container = container_of(service);
    let name = name_of(service);
    let language = pasted_language(container)?;
    let code = from_literal(variable(container, "FUNCTION")?);
    let mut entry = json!({"source": format!("functions/{name}"), "runtime": runtime_of(language).language()});
    let settings = settings::read(service);
    for (setting, value) in settings.values.iter().filter(|(_, value)| !value.is_empty()) {
        let path: &[&str] = match setting {
            Setting::Image => continue,
            Setting::Description => &["description"],
            Setting::Visibility => &["visibility"],
            Setting::MinScale => &["scale", "min"],
            Setting::MaxScale => &["scale", "max"],
            Setting::Concurrency => &["concurrency"],
            Setting::Timeout => &["timeout"],
            Setting::CpuRequest => &["resources", "requests", "cpu"],
            Setting::CpuLimit => &["resources", "limits", "cpu"],
            Setting::MemoryRequest => &["resources", "requests", "memory"],
            Setting::MemoryLimit => &["resources", "limits", "memory"],
        };
        set(&mut entry, path, value.parse::<u32>().map_or(json!(value), Value::from));
    }
    let mut remarks = String::new();
    for variable in settings.variables.iter().flatten() {
        match variable.kind {
            VariableKind::Value => set(&mut entry, &["environment", &variable.name], variable.value.as_str()),
            VariableKind::Secret if variable.name.is_empty() => {
                push(&mut entry, &["env-secrets"], json!(variable.value))
            }
            _ => {
                remarks += &format!(
                    "# {:?} came from {:?}; add it under env-secrets or secret-variables.\n",
                    variable.name, variable.value
                )
            }
        }
    }
    let file = if language == Language::Go { format!("package main\n\n{code}") } else { code.clone() };
    Some(Pasted { language, code, file, entry: remarks + &to_yaml(&json!({"functions": {name: entry}})) })
}
