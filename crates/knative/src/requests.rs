//! A function's recent requests, as far as its verdict depends on them.

use funcboard_api::UnixTime;

/// The requests that one revision got in the last five minutes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RevisionRequests {
    pub revision: String,
    pub total: u64,
    /// Replies with a 5xx status, including the unanswered ones.
    pub errors: u64,
    /// The 5xx that the activator gave because no pod came.
    pub unanswered: u64,
    /// When this run of errors began, if that is known.
    pub errors_since: Option<UnixTime>,
}
