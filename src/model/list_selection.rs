//! The rows of one environment that the list's filters leave, in their order.

use std::{cmp::Ordering, sync::Arc};

use funcboard_api::{Function, Range, Status, UnixTime};
use memchr::memmem::Finder;

use super::{
    list_query::{ListQuery, Sort},
    rows::{Row, has_second_line},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub rows: Vec<Arc<Function>>,
    /// The positions of the rows that have a second line, in order.
    pub tall: Vec<usize>,
    /// These are counted before the status filter, so that each button says what it would show.
    by_status: [usize; 5],
    pub erroring: usize,
    pub changed: usize,
}

impl Selection {
    pub fn count(&self, status: Option<Status>) -> usize {
        match status {
            Some(status) => self.by_status[status as usize],
            None => self.by_status.iter().sum(),
        }
    }
}

/// How far back "Recently changed" looks: a day, or the list's range where that is longer.
pub fn recently(range: Option<Range>) -> Range {
    if range == Some(Range::Week) { Range::Week } else { Range::Day }
}

/// `rows` come in order of name, which settles every tie.
pub fn select<'a>(
    query: &ListQuery,
    rows: impl Iterator<Item = &'a Row>,
    now: UnixTime,
) -> Selection {
    let search = query.search.to_lowercase();
    let terms: Vec<_> = search.split_whitespace().map(Term::parse).collect();
    let changed_since = now - recently(query.range).seconds();
    let mut selection = Selection::default();
    let mut chosen = Vec::new();
    for row @ Row { function, .. } in rows {
        let is_in_namespace =
            query.namespace.as_ref().is_none_or(|name| *name == function.namespace);
        let has_runtime = query.runtime.is_none() || query.runtime == function.runtime;
        if !is_in_namespace || !has_runtime || !terms.iter().all(|term| term.matches(row)) {
            continue;
        }
        let is_erroring = row.is_erroring();
        let is_changed = function.deployed_at.is_some_and(|at| at >= changed_since);
        let passes_status = query.status.is_none_or(|status| status == function.status);
        if (query.erroring && !is_erroring) || (query.changed && !is_changed) {
            continue;
        }
        selection.by_status[function.status as usize] += 1;
        if passes_status {
            selection.erroring += usize::from(is_erroring);
            selection.changed += usize::from(is_changed);
            chosen.push((rank(row, query.sort), function));
        }
    }
    match query.sort {
        Sort::Name if query.descending => chosen.reverse(),
        Sort::Name => {}
        _ => chosen.sort_by(|(one, _), (other, _)| compare(*one, *other, query.descending)),
    }
    for (position, (_, function)) in chosen.into_iter().enumerate() {
        if has_second_line(function) {
            selection.tall.push(position);
        }
        selection.rows.push(function.clone());
    }
    selection
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank<'a> {
    Number(i64),
    Text(&'a str),
}

fn rank(Row { function, usage, .. }: &Row, sort: Sort) -> Option<Rank<'_>> {
    match sort {
        Sort::Name => None,
        Sort::Status => Some(Rank::Number(function.status as i64)),
        Sort::Pods => Some(Rank::Number(function.pods.total().into())),
        // The bits of numbers that are not negative are in the order of their values.
        Sort::Figure(figure) => Some(Rank::Number(figure.value(usage)?.abs().to_bits() as i64)),
        Sort::Deployed => function.deployed_at.map(Rank::Number),
        Sort::Author => function.author.as_deref().map(Rank::Text),
        Sort::Commit => function.commit.as_deref().map(Rank::Text),
    }
}

/// What is unknown comes last in either direction, since it is neither large nor small.
fn compare(one: Option<Rank>, other: Option<Rank>, descending: bool) -> Ordering {
    match (one, other) {
        (Some(one), Some(other)) if descending => other.cmp(&one),
        (Some(one), Some(other)) => one.cmp(&other),
        _ => one.is_none().cmp(&other.is_none()),
    }
}

/// One word of a search, in lower case. It matches any part of a row's text.
struct Term<'a> {
    text: Finder<'a>,
    /// `key=value` and `key=` also match a label, whole.
    label: Option<(&'a str, &'a str)>,
}

impl<'a> Term<'a> {
    fn parse(word: &'a str) -> Self {
        Self { text: Finder::new(word), label: word.split_once('=') }
    }

    fn matches(&self, row: &Row) -> bool {
        if self.text.find(row.search_text.as_bytes()).is_some() {
            return true;
        }
        let Some((key, value)) = self.label else { return false };
        row.function.labels.iter().any(|(its_key, its_value)| {
            its_key.eq_ignore_ascii_case(key)
                && (value.is_empty() || its_value.eq_ignore_ascii_case(value))
        })
    }
}

#[cfg(test)]
mod tests {
    use funcboard_api::Usage;

    use super::*;

    const NOW: UnixTime = 1_000_000;

    fn names(query: &str) -> Vec<String> {
        let function = |name: &str, status, team: &str, deployed_at| {
            let labels = std::collections::BTreeMap::from([("team".into(), team.into())]).into();
            let images = vec![format!("registry/{name}:V{deployed_at}")];
            Row::new(Arc::new(Function {
                name: name.into(),
                description: if name == "b" { Some("Überweisungen".into()) } else { None },
                status,
                labels,
                images,
                deployed_at: Some(deployed_at),
                ..Function::default()
            }))
        };
        let functions = [
            function("a", Status::Ready, "geo", 2),
            function("b", Status::Failed, "pay", 3),
            function("c", Status::Ready, "payroll", 1),
        ];
        select(&ListQuery::parse(query), functions.iter(), NOW)
            .rows
            .iter()
            .map(|row| row.name.clone())
            .collect()
    }

    #[test]
    fn the_url_filters_and_orders_the_rows() {
        let cases = [
            ("", "abc"),
            ("sort=-name", "cba"),
            ("sort=status", "bac"),
            ("sort=-status", "acb"),
            ("sort=-deployed", "bac"),
            ("status=ready", "ac"),
            ("q=pay", "bc"),
            ("q=team%3Dpay", "b"),
            ("q=%3Av2", "a"),
            ("q=%C3%BCBER", "b"),
            ("q=teampay", ""),
            ("q=pay+registry%2Fc", "c"),
            ("status=x&sort=-x&y", "abc"),
        ];
        for (query, expected) in cases {
            assert_eq!(names(query).concat(), expected, "{query}");
        }
    }

    fn matches(query: &str, function: Function) -> bool {
        !select(&ListQuery::parse(query), [Row::new(Arc::new(function))].iter(), NOW)
            .rows
            .is_empty()
    }

    #[test]
    fn a_namespace_or_runtime_matches_only_itself() {
        let function = |namespace: &str, runtime: &str| Function {
            namespace: namespace.into(),
            runtime: Some(runtime.into()),
            description: Some("Django ledger, after the crash".into()),
            ..Function::default()
        };
        for (query, namespace, runtime, expected) in [
            ("runtime=Go", "crash", "Go", true),
            ("runtime=Go", "crash", "Python", false),
            ("namespace=crash", "crash", "Go", true),
            ("namespace=crash", "crash2", "Go", false),
            ("q=crash", "crash2", "Go", true),
        ] {
            assert_eq!(
                matches(query, function(namespace, runtime)),
                expected,
                "{query} of {namespace}, {runtime}"
            );
        }
    }

    #[test]
    fn whatever_a_row_shows_can_be_searched_for() {
        let function = Function {
            status: Status::Failed,
            cause: "It exits: MAPS_KEY is not set, and retries=3.".into(),
            url: Some("https://geo.example.com".into()),
            internal: true,
            author: Some("Ada".into()),
            commit: Some("9f2c41d".into()),
            ..Function::default()
        };
        for word in [
            "MAPS_KEY",
            "failed",
            "geo.example.com",
            "https://geo.example.com",
            "internal",
            "retries%3D3",
            "ada",
            "9f2c",
        ] {
            assert!(matches(&format!("q={word}"), function.clone()), "{word}");
        }
    }

    /// `a` fails half of a few requests, `b` a few of many, and nothing is known of `c`.
    fn measured(query: &str) -> Selection {
        let row = |name: &str, deployed_at, author: Option<&str>, counts: Option<(u64, u64)>| {
            let author = author.map(str::to_owned);
            let function = Function {
                name: name.into(),
                deployed_at: Some(deployed_at),
                author,
                ..Function::default()
            };
            let (requests, errors) = counts.unzip();
            Row {
                usage: Usage { requests, errors, ..Usage::default() },
                ..Row::new(Arc::new(function))
            }
        };
        let rows = [
            row("a", NOW - 90_000, Some("Zoe"), Some((4, 2))),
            row("b", NOW - 60, Some("Ada"), Some((900, 3))),
            row("c", NOW - 60, None, None),
            row("d", 0, Some("Max"), Some((50, 0))),
        ];
        select(&ListQuery::parse(query), rows.iter(), NOW)
    }

    fn measured_names(query: &str) -> String {
        measured(query).rows.iter().map(|row| row.name.as_str()).collect()
    }

    #[test]
    fn what_is_unknown_comes_last_in_either_order() {
        for (query, expected) in [
            ("sort=-requests", "bdac"),
            ("sort=requests", "adbc"),
            ("sort=-errors", "abdc"),
            ("sort=author", "bdac"),
            ("sort=-author", "adbc"),
        ] {
            assert_eq!(measured_names(query), expected, "{query}");
        }
    }

    #[test]
    fn the_erroring_and_changed_filters_keep_only_their_rows() {
        for (query, expected) in [
            ("erroring=true", "ab"),
            ("changed=true", "bc"),
            ("changed=true&range=7d", "abc"),
            ("changed=true&erroring=true", "b"),
        ] {
            assert_eq!(measured_names(query), expected, "{query}");
        }
    }

    #[test]
    fn each_button_counts_what_pressing_it_would_show() {
        let counts = |query| {
            let selection = measured(query);
            [selection.count(None), selection.erroring, selection.changed]
        };
        assert_eq!(
            [counts(""), counts("erroring=true"), counts("status=failed")],
            [[4, 2, 2], [2, 2, 1], [4, 0, 0]]
        );
    }
}
