//! Kubernetes names. Only a checked name is put into a path, a selector or a query.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// This names a function or a broker within one environment, as `NAMESPACE/NAME`. Both parts are
/// valid Kubernetes names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct FunctionKey {
    // Each function's key is held in several indexes, which share its text.
    namespace: Arc<str>,
    name: Arc<str>,
}

impl FunctionKey {
    pub fn new(namespace: &str, name: &str) -> Result<Self> {
        check_namespace(namespace)?;
        check_name(name)?;
        Ok(Self { namespace: namespace.into(), name: name.into() })
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl std::fmt::Display for FunctionKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl std::str::FromStr for FunctionKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (namespace, name) = text.split_once('/').ok_or_else(|| {
            Error::invalid(
                format!("{text:?} does not name a function."),
                "Write it as NAMESPACE/NAME.",
            )
        })?;
        Self::new(namespace, name)
    }
}

impl TryFrom<String> for FunctionKey {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<FunctionKey> for String {
    fn from(key: FunctionKey) -> Self {
        key.to_string()
    }
}

/// A namespace is one RFC 1123 label.
pub fn check_namespace(namespace: &str) -> Result<()> {
    if namespace.len() > 63 || !is_label(namespace) {
        return Err(Error::invalid(
            format!("{namespace:?} is not a valid namespace."),
            "Use up to 63 lower-case letters, digits and hyphens, with no hyphen at either end.",
        ));
    }
    Ok(())
}

/// An object's name is an RFC 1123 subdomain.
pub fn check_name(name: &str) -> Result<()> {
    if name.len() > 253 || !name.split('.').all(is_label) {
        return Err(Error::invalid(
            format!("{name:?} is not a valid Kubernetes name."),
            "Use lower-case letters, digits and hyphens, with no hyphen at either end.",
        ));
    }
    Ok(())
}

/// Shortens `checkout-00008` to `00008`. A name that Knative did not choose stays whole.
pub fn short_revision(name: &str) -> &str {
    let Some((_, suffix)) = name.rsplit_once('-') else { return name };
    let is_number = suffix.len() == 5 && suffix.bytes().all(|byte| byte.is_ascii_digit());
    if is_number { suffix } else { name }
}

fn is_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && !text.starts_with('-') && !text.ends_with('-') && text.bytes().all(allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_change_a_path_or_a_query_are_refused() {
        for bad in [
            "",
            "..",
            "a/b",
            "A",
            "a b",
            "a\"}",
            "-a",
            "a-",
            "a..b",
            "a%2f",
            "a,b=c",
            "é",
            &"a".repeat(254),
        ] {
            assert!(FunctionKey::new("demo", bad).is_err(), "{bad:?} as a name");
            assert!(FunctionKey::new(bad, "hello").is_err(), "{bad:?} as a namespace");
        }
    }

    #[test]
    fn a_dot_is_allowed_in_a_name_but_not_in_a_namespace() {
        assert!(check_name("a.b").is_ok());
        assert!(check_namespace("a.b").is_err());
    }

    #[test]
    fn a_key_is_checked_when_it_is_read_from_the_wire() {
        let key: FunctionKey = serde_json::from_str(r#""demo/hello-2""#).unwrap();
        assert_eq!((key.namespace(), key.name()), ("demo", "hello-2"));
        assert!(serde_json::from_str::<FunctionKey>(r#""demo/../secrets""#).is_err());
    }
}
