//! The one error on the wire.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs (`kind`) and for people (`message`, `next_step`).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub next_step: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The caller did not present the gateway's token.
    Unauthenticated,
    /// A cluster did not accept the gateway's credential, or none could be had.
    Credential,
    Forbidden,
    ReadOnly,
    NotFound,
    NoKnative,
    Invalid,
    TooLarge,
    Busy,
    Unreachable,
    Timeout,
    /// A server answered, with a failure or with something unreadable.
    Upstream,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { kind, message: message.into(), next_step: next_step.into() }
    }

    pub fn invalid(message: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message, next_step)
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.message, self.next_step)
    }
}

impl std::error::Error for Error {}
