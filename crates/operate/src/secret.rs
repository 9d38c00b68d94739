//! Sets one key of a Secret. No value is ever read back.

use base64::{Engine, prelude::BASE64_STANDARD};
use funcboard_api::{Error, ErrorKind, FormField, Result, check_name};
use funcboard_cluster::objects::Objects;
use funcboard_knative::{fields::*, resource::SECRET};
use serde_json::json;

use crate::Function;

const MAX_SECRET_BYTES: usize = 512 * 1024;

impl Function {
    /// A patch needs no right to read Secrets. Its answer holds their values, and goes no further than here.
    pub(crate) async fn write_secret(
        &self,
        objects: Objects<'_>,
        name: &str,
        key: &str,
        value: &str,
    ) -> Result<String> {
        let data = json!({key: BASE64_STANDARD.encode(value)});
        if objects.patch(&SECRET, self.key.namespace(), name, &json!({"data": data})).await?.is_some() {
            return Ok(format!("The key {key} of the Secret {name} gets the new value. Its other keys stay."));
        }
        let mut secret = SECRET.named(name);
        set(&mut secret, &["metadata", "namespace"], self.key.namespace());
        set(&mut secret, &["data"], data);
        objects.create(&SECRET, &secret).await.map(|_| format!("The Secret {name} is created, with the key {key}."))
    }
}

pub fn check_secret(name: &str, key: &str, value: &str) -> Result<()> {
    check_name(name).map_err(|error| error.at(FormField::SecretName))?;
    if key.is_empty()
        || key.len() > 253
        || !key.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    {
        return Err(Error::invalid(
            format!("{key:?} cannot be the key of a Secret."),
            "Use letters, digits and underscores.",
        )
        .at(FormField::SecretKey));
    }
    if value.len() > MAX_SECRET_BYTES {
        return Err(Error::new(ErrorKind::TooLarge, "The value is over the limit of 512 KiB.", "Store less.")
            .at(FormField::SecretValue));
    }
    Ok(())
}
