//! One log line for each write and invocation. It never holds a path, a header or a body.

use funcboard_api::{Error, FunctionKey};

/// Logs when it is dropped, so that a request abandoned by its caller is recorded too.
pub struct Audit<'a> {
    action: &'static str,
    who: &'a str,
    environment: &'a str,
    function: &'a FunctionKey,
    outcome: String,
}

impl<'a> Audit<'a> {
    pub fn begin(action: &'static str, environment: &'a str, function: &'a FunctionKey) -> Self {
        Self { action, who: "token holder", environment, function, outcome: "cancelled".into() }
    }

    pub fn by(mut self, who: &'a str) -> Self {
        self.who = who;
        self
    }

    pub fn end<T>(mut self, result: &Result<T, Error>, describe: impl FnOnce(&T) -> String) {
        self.outcome = result.as_ref().map_or_else(|error| format!("{:?}", error.kind), describe);
    }
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        let Self { action, who, environment, function, outcome } = self;
        tracing::info!(who, environment, %function, outcome, "{action}");
    }
}
