//! One environment's rows, kept up to date from the stream.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use funcboard_api::{
    Environment, EnvironmentUsage, Function, FunctionKey, Reason, RowChanges, SyncState, Usage,
};

#[derive(Clone, Debug, Default)]
pub struct Rows {
    pub environment: Environment,
    pub functions: Functions,
    /// It is absent until the figures for the chosen range have loaded.
    pub usage: Option<Arc<EnvironmentUsage>>,
    /// Rows from before a reset. They stay on screen until the new list is whole, so the page does
    /// not jump.
    unconfirmed: BTreeSet<FunctionKey>,
}

/// The functions are kept in the order of the page, so that no change and no keystroke has to
/// compare ten thousand names.
#[derive(Clone, Debug, Default)]
pub struct Functions {
    by_name: BTreeMap<ByName, Row>,
    counts_by_namespace: BTreeMap<String, usize>,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub function: Arc<Function>,
    /// All that a search looks through, in lower case. It is made once, since every change
    /// searches every row again.
    pub search_text: String,
    /// A copy of this function's figures, so that sorting and filtering need no lookup.
    pub usage: Usage,
}

pub fn has_second_line(function: &Function) -> bool {
    needs_attention(function) || function.rollout.is_some()
}

/// Whether its row shows the cause beside the description.
pub fn needs_attention(function: &Function) -> bool {
    // A function that is stuck has a next step before it has a fault. Every change is unobserved
    // for a moment.
    function.next_step.is_some() && function.reason != Reason::Unobserved
}

impl Row {
    pub fn new(function: Arc<Function>) -> Self {
        let mut texts = vec![function.name.as_str(), &function.namespace, function.status_word()];
        // A healthy function's row shows its description in place of the cause.
        if function.next_step.is_some() || function.summary().is_none() {
            texts.push(&function.cause);
        }
        texts.extend(function.url.as_deref());
        if function.internal {
            texts.push("internal");
        }
        texts.extend(
            function
                .images
                .iter()
                .chain(&function.runtime)
                .chain(&function.description)
                .map(String::as_str),
        );
        texts.extend(function.author.iter().chain(&function.commit).map(String::as_str));
        texts.extend(function.labels.iter().flat_map(|(key, value)| [key, value]));
        // A search's words hold no space, so none can match across two texts.
        Self { search_text: texts.join(" ").to_lowercase(), function, usage: Usage::default() }
    }

    pub fn is_erroring(&self) -> bool {
        self.usage.errors.is_some_and(|errors| errors > 0) || self.function.errors.is_some()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct ByName(FunctionKey);

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.name().cmp(other.0.name()).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Functions {
    pub fn len(&self) -> usize {
        self.by_name.len()
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub fn get(&self, key: &FunctionKey) -> Option<&Arc<Function>> {
        self.by_name.get(&ByName(key.clone())).map(|row| &row.function)
    }

    /// Returns the functions with this name, in any namespace.
    pub fn named(&self, name: &str) -> impl Iterator<Item = &Arc<Function>> {
        // No namespace sorts before "0".
        let first = FunctionKey::new("0", name).ok();
        let from_first = first.into_iter().flat_map(|first| self.by_name.range(ByName(first)..));
        from_first.take_while(move |(key, _)| key.0.name() == name).map(|(_, row)| &row.function)
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.named(name).next().is_some()
    }

    pub fn keys(&self) -> impl Iterator<Item = &FunctionKey> {
        self.by_name.keys().map(|key| &key.0)
    }

    /// The rows are ordered by name, and then by namespace.
    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.by_name.values()
    }

    pub fn values(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.rows().map(|row| &row.function)
    }

    fn insert(&mut self, key: FunctionKey, function: &Arc<Function>, usage: Usage) {
        let row = Row { usage, ..Row::new(function.clone()) };
        let replaced = self.by_name.insert(ByName(key), row);
        if replaced.is_none() {
            *self.counts_by_namespace.entry(function.namespace.clone()).or_default() += 1;
        }
    }

    fn remove(&mut self, key: &FunctionKey) {
        if self.by_name.remove(&ByName(key.clone())).is_none() {
            return;
        }
        match self.counts_by_namespace.get_mut(key.namespace()) {
            Some(1) => _ = self.counts_by_namespace.remove(key.namespace()),
            Some(count) => *count -= 1,
            None => {}
        }
    }
}

fn usage_in(environment: Option<&EnvironmentUsage>, key: &FunctionKey) -> Usage {
    environment.and_then(|environment| environment.functions.get(key)).copied().unwrap_or_default()
}

impl Rows {
    pub fn apply(&mut self, changes: &RowChanges) {
        if changes.reset {
            self.unconfirmed.extend(self.functions.keys().cloned());
        }
        for function in &changes.upserts {
            let Ok(key) = function.key() else { continue };
            self.unconfirmed.remove(&key);
            let usage = self.usage_of(&key);
            self.functions.insert(key, function, usage);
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

    pub fn set_usage(&mut self, usage: Option<Arc<EnvironmentUsage>>) {
        for (key, row) in &mut self.functions.by_name {
            row.usage = usage_in(usage.as_deref(), &key.0);
        }
        self.usage = usage;
    }

    pub fn usage_of(&self, key: &FunctionKey) -> Usage {
        usage_in(self.usage.as_deref(), key)
    }

    /// Whether a function with no errors is known to have had none.
    pub fn knows_errors(&self) -> bool {
        self.usage.as_ref().is_some_and(|usage| usage.requests_gap.is_none())
    }

    /// Where a new function goes unless the user says otherwise.
    pub fn usual_namespace(&self) -> Option<&str> {
        let of_first_function = self.functions.keys().next().map(FunctionKey::namespace);
        self.environment.named_namespaces().next().or(of_first_function)
    }

    pub fn has_several_namespaces(&self) -> bool {
        self.functions.counts_by_namespace.len() > 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(state: SyncState, reset: bool, names: &[&str]) -> RowChanges {
        let row = |name: &&str| {
            Arc::new(Function {
                namespace: "demo".into(),
                name: (*name).into(),
                ..Function::default()
            })
        };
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

    fn in_two_namespaces() -> Rows {
        let mut rows = Rows::default();
        let mut first = changes(SyncState::Live, true, &["c", "a", "a"]);
        first.upserts.push(Arc::new(Function {
            namespace: "other".into(),
            name: "b".into(),
            ..Function::default()
        }));
        rows.apply(&first);
        rows
    }

    #[test]
    fn rows_are_in_order_of_name() {
        let rows = in_two_namespaces();
        assert_eq!(String::from_iter(rows.functions.values().map(|row| row.name.as_str())), "abc");
    }

    #[test]
    fn a_whole_name_is_found_in_any_namespace() {
        let rows = in_two_namespaces();
        assert_eq!(
            ["a", "b", "bb", "d"].map(|name| rows.functions.has_name(name)),
            [true, true, false, false]
        );
    }

    #[test]
    fn a_namespace_counts_until_its_last_function_is_removed() {
        let mut rows = in_two_namespaces();
        for (removed, has_several) in [("demo/a", true), ("demo/a", true), ("demo/c", false)] {
            rows.apply(&RowChanges {
                removals: vec![removed.parse().unwrap()],
                ..changes(SyncState::Live, false, &[])
            });
            assert_eq!(rows.has_several_namespaces(), has_several, "without {removed}");
        }
    }
}
