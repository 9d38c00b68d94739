//! The list's filters and order, which live in the URL.

use std::sync::Arc;

use funcboard_api::{Function, Status};
use memchr::memmem::Finder;

use super::{
    choices::given,
    links::{escape, unescape},
    rows::Row,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sort {
    Status,
    #[default]
    Name,
    Pods,
    Deployed,
}

impl Sort {
    const CODES: [(Self, &str); 4] =
        [(Self::Status, "status"), (Self::Name, "name"), (Self::Pods, "pods"), (Self::Deployed, "deployed")];
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ListQuery {
    pub status: Option<Status>,
    pub search: String,
    pub environment: Option<String>,
    /// This and the runtime match whole, unlike the words of a search.
    pub namespace: Option<String>,
    pub runtime: Option<String>,
    pub sort: Sort,
    pub descending: bool,
}

impl ListQuery {
    /// What cannot be read is left at its default.
    pub fn parse(query: &str) -> Self {
        let mut parsed = Self::default();
        for (name, value) in form_urlencoded::parse(query.trim_start_matches('?').as_bytes()) {
            match &*name {
                "status" => {
                    parsed.status = Status::ALL.into_iter().find(|status| status.word().eq_ignore_ascii_case(&value))
                }
                "q" => parsed.search = value.into_owned(),
                "environment" => parsed.environment = given(unescape(&value)),
                "namespace" => parsed.namespace = given(unescape(&value)),
                "runtime" => parsed.runtime = given(unescape(&value)),
                "sort" => {
                    let known = Sort::CODES.into_iter().find(|(_, code)| *code == value.trim_start_matches('-'));
                    (parsed.sort, parsed.descending) =
                        known.map(|(sort, _)| (sort, value.starts_with('-'))).unwrap_or_default();
                }
                _ => {}
            }
        }
        parsed
    }

    pub fn of_environment(name: &str) -> Self {
        Self { environment: Some(name.to_owned()), ..Self::default() }
    }

    /// The same environment and order, with every function.
    pub fn unfiltered(self) -> Self {
        Self { environment: self.environment, sort: self.sort, descending: self.descending, ..Self::default() }
    }

    pub fn page(&self) -> String {
        let sort =
            Sort::CODES.into_iter().find(|(sort, _)| *sort == self.sort && (*sort != Sort::Name || self.descending));
        let parts = [
            self.environment.as_deref().map(|name| format!("environment={}", escape(name))),
            self.namespace.as_deref().map(|name| format!("namespace={}", escape(name))),
            self.runtime.as_deref().map(|name| format!("runtime={}", escape(name))),
            self.status.map(|status| format!("status={}", status.word().to_lowercase())),
            (!self.search.is_empty())
                .then(|| format!("q={}", String::from_iter(form_urlencoded::byte_serialize(self.search.as_bytes())))),
            sort.map(|(_, code)| format!("sort={}{code}", if self.descending { "-" } else { "" })),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { "/".into() } else { format!("/?{}", parts.join("&")) }
    }

    /// Choosing a column again reverses it. Counts and dates start with the largest.
    pub fn sorted_by(&self, sort: Sort) -> Self {
        let descending = if sort == self.sort { !self.descending } else { matches!(sort, Sort::Pods | Sort::Deployed) };
        Self { sort, descending, ..self.clone() }
    }

    /// `rows` come in order of name, which settles every tie.
    pub fn select<'a>(&self, rows: impl Iterator<Item = &'a Row>) -> Selection {
        let search = self.search.to_lowercase();
        let terms: Vec<_> = search.split_whitespace().map(Term::parse).collect();
        let mut selection = Selection::default();
        for row @ Row { function, .. } in rows {
            let is_in_namespace = self.namespace.as_ref().is_none_or(|name| *name == function.namespace);
            let has_runtime = self.runtime.is_none() || self.runtime == function.runtime;
            if is_in_namespace && has_runtime && terms.iter().all(|term| term.matches(row)) {
                selection.counts[function.status as usize] += 1;
                if self.status.is_none_or(|status| status == function.status) {
                    selection.rows.push(function.clone());
                }
            }
        }
        let rank = |function: &Function| match self.sort {
            Sort::Status => function.status as i64,
            Sort::Name => 0,
            Sort::Pods => function.pods.total().into(),
            Sort::Deployed => function.deployed_at.unwrap_or_default(),
        };
        match (self.sort, self.descending) {
            (Sort::Name, false) => {}
            (Sort::Name, true) => selection.rows.reverse(),
            (_, descending) => selection.rows.sort_by_cached_key(|row| if descending { !rank(row) } else { rank(row) }),
        }
        selection
    }
}

/// One environment's rows after filtering.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    pub rows: Vec<Arc<Function>>,
    /// Before the status filter, so that each button says what it would show.
    counts: [usize; 5],
}

impl Selection {
    pub fn count(&self, status: Option<Status>) -> usize {
        status.map_or(self.counts.iter().sum(), |status| self.counts[status as usize])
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
            its_key.eq_ignore_ascii_case(key) && (value.is_empty() || its_value.eq_ignore_ascii_case(value))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(query: &str) -> Vec<String> {
        let function = |name: &str, status, team: &str, deployed_at| {
            let labels = [("team".into(), team.into())].into();
            let images = vec![format!("registry/{name}:V{deployed_at}")];
            Row::new(Arc::new(Function {
                name: name.into(),
                description: (name == "b").then(|| "Überweisungen".into()),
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
        ListQuery::parse(query).select(functions.iter()).rows.iter().map(|row| row.name.clone()).collect()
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
        !ListQuery::parse(query).select([Row::new(Arc::new(function))].iter()).rows.is_empty()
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
            assert_eq!(matches(query, function(namespace, runtime)), expected, "{query} of {namespace}, {runtime}");
        }
    }

    #[test]
    fn whatever_a_row_shows_can_be_searched_for() {
        let function = Function {
            status: Status::Failed,
            cause: "It exits: MAPS_KEY is not set, and retries=3.".into(),
            url: Some("https://geo.example.com".into()),
            internal: true,
            ..Function::default()
        };
        for word in ["MAPS_KEY", "failed", "geo.example.com", "https://geo.example.com", "internal", "retries%3D3"] {
            assert!(matches(&format!("q={word}"), function.clone()), "{word}");
        }
    }

    #[test]
    fn a_query_survives_its_url() {
        let query = ListQuery {
            status: Some(Status::Idle),
            search: "a=b & 100% ".into(),
            namespace: Some("shop".into()),
            runtime: Some("Node.js 22".into()),
            ..ListQuery::of_environment("review/*")
        };
        let query = query.sorted_by(Sort::Pods);
        assert_eq!(ListQuery::parse(&query.page()[1..]), query);
        assert_eq!(ListQuery::default().page(), "/");
    }
}
