//! Passes a job's secret variables to a function, in one Secret for each set of values.
//!
//! A deploy never changes the values of such a Secret, so an old revision starts with those that it was deployed with.

use base64::{Engine, prelude::BASE64_STANDARD};
use funcboard_api::Result;
use funcboard_knative::{
    fields::*,
    marks,
    naming::child_name,
    resource::{SECRET, SERVICE},
};
use funcboard_manifest::Function;
use serde_json::{Map, Value, json};

use crate::{Deploy, Step, credentials, owned::Owned};

/// On a function's Secret and on its template. It changes with the values, and says nothing about them.
const VERSION: &str = "funcboard.dev/secrets";

/// The name that a rendered Service refers to, and that the first set of values gets.
fn first_name(function: &str) -> String {
    child_name(function, "variables")
}

/// The name and version of the Secret for `data`, given the function's existing ones in order of preference.
fn choose(function: &str, data: &Value, existing: &[&Value], new_version: &str) -> (String, String) {
    if let Some(same) = existing.iter().find(|secret| secret["data"] == *data) {
        let version = same["metadata"]["annotations"][VERSION].as_str().unwrap_or(new_version);
        return (name_of(same).to_owned(), version.to_owned());
    }
    let name = if existing.is_empty() {
        first_name(function)
    } else {
        child_name(function, &format!("variables-{new_version}"))
    };
    (name, new_version.to_owned())
}

fn reads(service: &Value, secret: &str) -> bool {
    items(&container_of(service)["envFrom"]).iter().any(|source| source["secretRef"]["name"] == secret)
}

impl Deploy<'_> {
    /// Has the Service read the Secret with the job's values, and gives the step for that Secret.
    pub(crate) async fn variables_secret(
        &self,
        function: &Function,
        service: &mut Value,
        owned: &Owned,
    ) -> Result<Step> {
        let namespace = self.namespace_for(&function.service);
        let mut data = Map::new();
        for name in &function.secret_variables {
            let value = credentials::required(&self.options, function, name)?;
            data.insert(name.clone(), json!(BASE64_STANDARD.encode(value)));
        }
        let data = Value::Object(data);

        let first_name = first_name(function.name());
        let mut existing: Vec<_> = owned.of_function(&SECRET, namespace, function.name()).collect();
        // The first name may be in use under another owner, such as this project before it was renamed.
        let unowned =
            if existing.is_empty() { self.cluster.objects().get(&SECRET, namespace, &first_name).await? } else { None };
        existing.extend(&unowned);
        let live = owned.find(&SERVICE, namespace, function.name());
        existing.sort_by_key(|secret| !live.is_some_and(|live| reads(live, name_of(secret))));
        let (name, version) = choose(function.name(), &data, &existing, &format!("{:08x}", fastrand::u32(..)));

        change_container(service, |container| {
            for source in container["envFrom"].as_array_mut().into_iter().flatten() {
                if *source == json!({"secretRef": {"name": first_name}}) {
                    source["secretRef"]["name"] = json!(name);
                }
            }
        });
        set_template_annotation(service, VERSION, version.as_str());
        let mut secret = SECRET.named(&name);
        set_annotation(&mut secret, VERSION, version);
        set_label(&mut secret, marks::FUNCTION, function.name());
        set(&mut secret, &["data"], data);
        self.plan_own(&SECRET, secret, namespace, owned).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_share_a_secret_and_others_get_a_new_one() {
        let secret = |name: &str, version: &str, value: &str| {
            let metadata = json!({"name": name, "annotations": {VERSION: version}});
            json!({"metadata": metadata, "data": {"KEY": value}})
        };
        let first = secret("a-variables", "1", "one");
        let second = secret("a-variables-2", "2", "two");
        for (existing, data, name, version) in [
            (vec![], json!({"KEY": "one"}), "a-variables", "new"),
            (vec![&first], json!({"KEY": "one"}), "a-variables", "1"),
            (vec![&first], json!({"KEY": "two"}), "a-variables-new", "new"),
            (vec![&first], json!({"KEY": "one", "MORE": "x"}), "a-variables-new", "new"),
            (vec![&second, &first], json!({"KEY": "one"}), "a-variables", "1"),
            (vec![&second], json!({"KEY": "one"}), "a-variables-new", "new"),
        ] {
            assert_eq!(choose("a", &data, &existing, "new"), (name.into(), version.into()), "{data}");
        }
    }
}
