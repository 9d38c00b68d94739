//! What the operator has configured for calling an environment's functions.

use url::Url;

use crate::Trust;

/// Addresses that the operator configured. They are trusted, unlike those that come from the
/// cluster.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ingresses {
    pub public: Option<Url>,
    pub private: Option<Url>,
    /// This applies to the ingresses, and to functions' own URLs.
    pub trust: Trust,
    /// The domains under which a function's own URL may be called. `None` allows any, which suits
    /// one person only.
    pub domains: Option<Vec<String>>,
}

impl Ingresses {
    pub(super) fn curl_options(&self) -> Vec<String> {
        let mut options = Vec::new();
        if let Some(path) = &self.trust.ca_file {
            options.push("--cacert".to_owned());
            options.push(path.display().to_string());
        }
        if self.trust.insecure {
            options.push("--insecure".to_owned());
        }
        options
    }
}
