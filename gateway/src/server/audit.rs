//! One log line for each write and invocation. It never holds a path, a header or a body.

use funcboard_api::{Error, FunctionKey};

use super::{Hosted, caller::Caller};

/// Logs when it is dropped, so that a request abandoned by its caller is recorded too.
pub struct Audit<'a> {
    action: &'a str,
    who: &'a str,
    subject: Option<&'a str>,
    project: Option<&'a str>,
    environment: &'a str,
    function: Option<&'a FunctionKey>,
    outcome: String,
}

impl<'a> Audit<'a> {
    pub fn begin(action: &'a str, caller: &'a Caller, environment: &'a str) -> Self {
        let mut audit = Self::by(caller.name(), action, &caller.project, environment);
        audit.subject = caller.subject();
        audit
    }

    pub fn by(who: &'a str, action: &'a str, project: &'a Hosted, environment: &'a str) -> Self {
        let project = project.team_name();
        Self { action, who, subject: None, project, environment, function: None, outcome: "cancelled".into() }
    }

    pub fn of(mut self, function: &'a FunctionKey) -> Self {
        self.function = Some(function);
        self
    }

    pub fn end<T>(mut self, result: &Result<T, Error>, describe: impl FnOnce(&T) -> String) {
        self.outcome = result.as_ref().map_or_else(|error| format!("{:?}", error.kind), describe);
    }
}

impl Drop for Audit<'_> {
    fn drop(&mut self) {
        let Self { action, who, subject, project, environment, function, outcome } = self;
        let function = function.map(tracing::field::display);
        tracing::info!(who, subject, project, environment, function, outcome, "{action}");
    }
}
