//! HTTP clients for servers other than the API server. They follow no redirect and repeat no request.

use std::{path::PathBuf, time::Duration};

use funcboard_api::{Error, Result};

use crate::failure::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Which certificates a server may present. Only the operator's configuration sets this.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trust {
    /// Trusted in place of the system's authorities.
    pub ca_file: Option<PathBuf>,
    pub insecure: bool,
}

impl Trust {
    pub(crate) fn client(
        &self,
        adjust: impl FnOnce(reqwest::ClientBuilder) -> reqwest::ClientBuilder,
    ) -> Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .tls_danger_accept_invalid_certs(self.insecure);
        if let Some(path) = &self.ca_file {
            let unusable = |why: String| {
                Error::invalid(
                    format!("The CA file {} cannot be used: {why}.", path.display()),
                    "Point ca_file at a PEM file.",
                )
            };
            let pem = std::fs::read(path).map_err(|error| unusable(root_cause(&error)))?;
            let authorities = reqwest::Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
            builder = builder.tls_certs_only(authorities.ok_or_else(|| unusable("it holds no certificate".into()))?);
        }
        adjust(builder).build().map_err(|error| {
            Error::invalid(
                format!("TLS cannot be set up: {}.", root_cause(&error)),
                "Install CA certificates, or set ca_file.",
            )
        })
    }
}
