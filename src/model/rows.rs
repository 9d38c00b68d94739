//! One environment's rows, kept up to date from the stream, and which of them are in view.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use funcboard_api::{Environment, Function, FunctionKey, MAX_SPARKLINES, RowChanges, SyncState};

/// Drawn beyond each edge, so that Tab always has a next row to go to.
const OVERSCAN: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub environment: Environment,
    pub functions: BTreeMap<FunctionKey, Arc<Function>>,
    /// Rows from before a reset. They stay on screen until the new list is whole, so the page does not jump.
    unconfirmed: BTreeSet<FunctionKey>,
}

impl Rows {
    pub fn apply(&mut self, changes: &RowChanges) {
        if changes.reset {
            self.unconfirmed = self.functions.keys().cloned().collect();
        }
        for (key, function) in changes.upserts.iter().filter_map(|function| Some((function.key().ok()?, function))) {
            self.unconfirmed.remove(&key);
            self.functions.insert(key, function.clone());
        }
        self.environment = changes.environment.clone();
        let gone = if self.environment.state == SyncState::Syncing {
            BTreeSet::new()
        } else {
            std::mem::take(&mut self.unconfirmed)
        };
        for key in gone.iter().chain(&changes.removals) {
            self.functions.remove(key);
        }
    }

    pub fn has_several_namespaces(&self) -> bool {
        self.functions.keys().next().map(FunctionKey::namespace)
            != self.functions.keys().next_back().map(FunctionKey::namespace)
    }
}

/// `top` is where the first row would be, measured from the top of the window.
pub fn in_view(rows: usize, top: f64, row_height: f64, window_height: f64) -> Range<usize> {
    let row_at = |y: f64| ((y - top) / row_height.max(1.0)).max(0.0) as usize;
    let end = (row_at(window_height) + OVERSCAN).min(rows);
    row_at(0.0).min(end).saturating_sub(OVERSCAN)..end
}

/// Whole blocks around the rows in view, so that scrolling a little asks for nothing new.
pub fn sparkline_block(in_view: &Range<usize>, rows: usize) -> Range<usize> {
    const BLOCK: usize = 20;
    let start = (in_view.start / BLOCK * BLOCK).min(rows);
    start..in_view.end.next_multiple_of(BLOCK).min(start + MAX_SPARKLINES).clamp(start, rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(state: SyncState, reset: bool, names: &[&str]) -> RowChanges {
        let row =
            |name: &&str| Arc::new(Function { namespace: "demo".into(), name: (*name).into(), ..Function::default() });
        RowChanges {
            environment: Environment { state, ..Environment::default() },
            reset,
            upserts: names.iter().map(row).collect(),
            removals: vec![],
        }
    }

    #[test]
    fn starting_over_drops_old_rows_only_once_the_new_list_is_whole() {
        let mut rows = Rows::default();
        let names = |rows: &Rows| rows.functions.keys().map(FunctionKey::name).collect::<String>();
        rows.apply(&changes(SyncState::Live, true, &["a", "b", "c"]));
        rows.apply(&changes(SyncState::Syncing, true, &["a"]));
        assert_eq!(names(&rows), "abc");
        rows.apply(&changes(SyncState::Live, false, &["c", "d"]));
        assert_eq!(names(&rows), "acd");
    }

    #[test]
    fn few_rows_are_drawn_wherever_a_long_list_is() {
        let drawn = |top| in_view(10_000, top, 60.0, 900.0);
        assert_eq!(
            [drawn(300.0), drawn(-60_000.0), drawn(5_000.0), drawn(-9e6)],
            [0..16, 994..1021, 0..6, 9_994..10_000]
        );
        assert_eq!([sparkline_block(&(994..1021), 10_000), sparkline_block(&(30..50), 3)], [980..1040, 3..3]);
    }
}
