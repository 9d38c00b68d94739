//! What one row of the list shows.

use std::sync::Arc;

use funcboard_api::{Function, FunctionKey, RolloutMark, Status, SyncState};

use super::{
    rows::{Rows, needs_attention},
    usage::{Figure, Shown},
    window::Slot,
};

#[derive(Clone, Debug, PartialEq)]
pub struct ListRow {
    /// This identifies the row's element on the page.
    pub id: usize,
    /// Its place in the whole list.
    pub position: usize,
    pub is_tall: bool,
    pub key: FunctionKey,
    pub function: Arc<Function>,
    /// The function has no verdict yet, because its environment is still being listed.
    is_syncing: bool,
    shows_namespace: bool,
    pub requests: Shown,
    pub error_share: Shown,
    pub p95: Shown,
    pub pod_hours: Shown,
    pub has_errors: bool,
}

/// What a function with trouble or a rollout says under its name.
#[derive(Clone, Debug, PartialEq)]
pub struct SecondLine {
    pub rollout: Option<RolloutMark>,
    pub cause: Option<String>,
    pub is_fault: bool,
}

impl ListRow {
    /// `tall` holds the positions of the rows with a second line, in order. Returns `None` if the
    /// slot's function has gone.
    pub fn new(slot: &Slot, rows: &Rows, tall: &[usize]) -> Option<Self> {
        let usage = rows.usage_of(&slot.key);
        let shown = |figure: Figure| figure.shown(&usage, rows.usage.as_deref());
        Some(Self {
            id: slot.id,
            position: slot.position,
            is_tall: tall.binary_search(&slot.position).is_ok(),
            key: slot.key.clone(),
            function: rows.functions.get(&slot.key)?.clone(),
            is_syncing: rows.environment.state == SyncState::Syncing,
            shows_namespace: rows.has_several_namespaces(),
            requests: shown(Figure::Requests),
            error_share: shown(Figure::ErrorShare),
            p95: shown(Figure::P95),
            pod_hours: shown(Figure::PodHours),
            has_errors: usage.errors.is_some_and(|errors| errors > 0),
        })
    }

    /// Returns the status with its word, or `None` while there is no verdict.
    pub fn status(&self) -> Option<(Status, &'static str)> {
        if self.is_syncing {
            return None;
        }
        Some((self.function.status, self.function.status_word()))
    }

    /// The namespace is shown only where the environment has several.
    pub fn namespace(&self) -> Option<&str> {
        if self.shows_namespace { Some(&self.function.namespace) } else { None }
    }

    /// The text beside the name is the description. Without one, it is a cause that is no trouble.
    pub fn aside(&self) -> Option<&str> {
        let summary = self.function.summary();
        if summary.is_some() || self.is_syncing || needs_attention(&self.function) {
            return summary;
        }
        Some(&self.function.cause)
    }

    pub fn second_line(&self) -> Option<SecondLine> {
        if !self.is_tall {
            return None;
        }
        let function = &self.function;
        let cause = if needs_attention(function) { Some(function.cause.clone()) } else { None };
        Some(SecondLine { rollout: function.rollout, cause, is_fault: function.status.is_faulty() })
    }
}

#[cfg(test)]
mod tests {
    use funcboard_api::{Environment, RowChanges};

    use super::*;

    fn row_of(function: Function, state: SyncState, tall: &[usize]) -> ListRow {
        let function = Function { namespace: "shop".into(), name: "cart".into(), ..function };
        let slot = Slot { id: 1, key: function.key().unwrap(), position: 0, is_deferred: false };
        let mut rows = Rows::default();
        rows.apply(&RowChanges {
            environment: Environment { state, ..Environment::default() },
            reset: true,
            upserts: vec![Arc::new(function)],
            removals: Vec::new(),
        });
        ListRow::new(&slot, &rows, tall).unwrap()
    }

    fn idle() -> Function {
        Function {
            status: Status::Idle,
            cause: "It has scaled to zero.".into(),
            ..Function::default()
        }
    }

    #[test]
    fn a_row_gives_no_verdict_while_its_environment_is_being_listed() {
        let row = row_of(idle(), SyncState::Syncing, &[]);
        assert_eq!((row.status(), row.aside()), (None, None));
    }

    #[test]
    fn a_healthy_function_with_no_description_has_its_cause_beside_its_name() {
        assert_eq!(row_of(idle(), SyncState::Live, &[]).aside(), Some("It has scaled to zero."));
    }

    #[test]
    fn a_fault_is_told_only_in_the_second_line() {
        let failed = Function {
            status: Status::Failed,
            cause: "It crashes.".into(),
            next_step: Some("Read its logs.".into()),
            reason: funcboard_api::Reason::Malformed,
            ..Function::default()
        };
        let row = row_of(failed, SyncState::Live, &[0]);
        let line = SecondLine { rollout: None, cause: Some("It crashes.".into()), is_fault: true };
        assert_eq!((row.aside(), row.second_line()), (None, Some(line)));
    }
}
