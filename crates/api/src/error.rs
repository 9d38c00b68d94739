//! The one error on the wire.

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs (`kind`) and for people (`message`, `next_step`).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub next_step: String,
    /// The fields that it is about, where that is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldProblem>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldProblem {
    pub field: String,
    pub message: String,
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
    /// Someone else has changed or made the object meanwhile.
    Conflict,
    TooLarge,
    Busy,
    Unreachable,
    Timeout,
    /// A server answered, with a failure or with something unreadable.
    Upstream,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>, next_step: impl Into<String>) -> Self {
        Self { kind, message: message.into(), next_step: next_step.into(), fields: Vec::new() }
    }

    /// Says which field it is about.
    pub fn at(mut self, field: &str) -> Self {
        self.fields.push(FieldProblem { field: field.to_owned(), message: self.message.clone() });
        self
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
