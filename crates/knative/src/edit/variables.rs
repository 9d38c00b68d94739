//! A container's `env` and `envFrom` as the rows of a form. The variables that carry code are not among them.

use funcboard_api::{FieldProblem, FormField, Language, Variable, VariableKind, check_name};
use serde_json::{Value, json};

use crate::fields::{items, set, set_unless_empty, text, variable};

/// Says that `FUNCTION` holds code, and names its file. Elsewhere `FUNCTION` is a variable like any other.
pub const PASTED: &str = "FUNCBOARD_PASTED";

pub fn pasted_language(container: &Value) -> Option<Language> {
    Language::ALL.into_iter().find(|language| variable(container, PASTED) == Some(language.file_name()))
}

fn is_code(container: &Value, item: &Value) -> bool {
    let name = text(&item["name"]);
    name.starts_with("FUNCBOARD_") || (name == "FUNCTION" && pasted_language(container).is_some())
}

pub fn code(container: &Value) -> Vec<&Value> {
    items(&container["env"]).iter().filter(|item| is_code(container, item)).collect()
}

fn row(item: &Value) -> Variable {
    let key = |reference: &Value| format!("{}/{}", text(&reference["name"]), text(&reference["key"]));
    let (kind, value) = match (item.get("valueFrom"), item.get("secretRef"), item.get("configMapRef")) {
        (Some(from), ..) if from.get("secretKeyRef").is_some() => (VariableKind::SecretKey, key(&from["secretKeyRef"])),
        (Some(from), ..) if from.get("configMapKeyRef").is_some() => {
            (VariableKind::ConfigMapKey, key(&from["configMapKeyRef"]))
        }
        (Some(from), ..) => (VariableKind::Other, from.to_string()),
        (_, Some(secret), _) => (VariableKind::Secret, text(&secret["name"]).to_owned()),
        (.., Some(map)) => (VariableKind::ConfigMap, text(&map["name"]).to_owned()),
        _ => (VariableKind::Value, text(&item["value"]).to_owned()),
    };
    Variable { name: item["name"].as_str().unwrap_or(text(&item["prefix"])).to_owned(), kind, value }
}

fn shown(container: &Value) -> impl Iterator<Item = &Value> {
    items(&container["env"]).iter().chain(items(&container["envFrom"])).filter(|item| !is_code(container, item))
}

pub fn read(container: &Value) -> Vec<Variable> {
    shown(container).map(row).collect()
}

fn item(typed: &Variable) -> Result<Value, &'static str> {
    let name = typed.name.trim();
    let reference = typed.value.trim();
    let keyed = |holder: &str| {
        let parts = reference.split_once('/').filter(|(object, key)| check_name(object).is_ok() && !key.is_empty());
        parts
            .map(|(object, key)| json!({"name": name, "valueFrom": {holder: {"name": object, "key": key}}}))
            .ok_or("Write it as NAME/KEY.")
    };
    let whole = |holder: &str| {
        let mut item = json!({holder: {"name": reference}});
        set(&mut item, &["prefix"], Some(name).filter(|prefix| !prefix.is_empty()));
        check_name(reference).map(|()| item).map_err(|_| "Give its name, in lower-case letters, digits and hyphens.")
    };
    match typed.kind {
        VariableKind::Secret => whole("secretRef"),
        VariableKind::ConfigMap => whole("configMapRef"),
        _ if name.is_empty() || name.contains('=') => Err("Give the variable a name, with no = in it."),
        VariableKind::Value => Ok(json!({"name": name, "value": typed.value})),
        VariableKind::SecretKey => keyed("secretKeyRef"),
        VariableKind::ConfigMapKey => keyed("configMapKeyRef"),
        VariableKind::Other => Err("Change this one on the YAML tab."),
    }
}

/// A row that was not touched keeps its item, with whatever the form does not show. Blank rows are skipped.
pub fn write(container: &mut Value, typed: &[Variable]) -> Vec<FieldProblem> {
    let mut written = Vec::<Value>::new();
    let mut problems = Vec::new();
    for (position, typed) in
        typed.iter().enumerate().filter(|(_, variable)| !variable.name.trim().is_empty() || !variable.value.is_empty())
    {
        let made = shown(container).find(|item| row(item) == *typed).cloned().map_or_else(|| item(typed), Ok).and_then(
            |item| match item.get("name") {
                Some(_) if is_code(container, &item) => Err("Funcboard uses this name for the function's code."),
                Some(name) if written.iter().any(|earlier| earlier["name"] == *name) => Err("This name is used twice."),
                _ => Ok(item),
            },
        );
        match made {
            Ok(item) => written.push(item),
            Err(message) => problems.push(FieldProblem::new(FormField::Variable(position), message)),
        }
    }
    let (mut env, env_from): (Vec<_>, Vec<_>) = written.into_iter().partition(|item| item.get("name").is_some());
    for (position, item) in items(&container["env"]).iter().enumerate().filter(|(_, item)| is_code(container, item)) {
        env.insert(position.min(env.len()), item.clone());
    }
    set_unless_empty(container, &["env"], env);
    set_unless_empty(container, &["envFrom"], env_from);
    problems
}
