//! The list's filters and order, which live in the URL.

use std::sync::Arc;

use funcboard_api::{Function, Status};
use memchr::memmem::Finder;

use super::{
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
                "environment" => parsed.environment = Some(unescape(&value)).filter(|name| !name.is_empty()),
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

    pub fn page(&self) -> String {
        let sort =
            Sort::CODES.into_iter().find(|(sort, _)| *sort == self.sort && (*sort != Sort::Name || self.descending));
        let parts = [
            self.environment.as_deref().map(|name| format!("environment={}", escape(name))),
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
            if terms.iter().all(|term| term.matches(row)) {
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

/// One word of a search, in lower case.
enum Term<'a> {
    /// `key=value` and `key=` match a label whole.
    Label { key: &'a str, value: &'a str },
    /// Anything else matches any part of any text.
    Text(Box<Finder<'a>>),
}

impl<'a> Term<'a> {
    fn parse(word: &'a str) -> Self {
        match word.split_once('=') {
            Some((key, value)) => Self::Label { key, value },
            None => Self::Text(Box::new(Finder::new(word))),
        }
    }

    fn matches(&self, row: &Row) -> bool {
        match self {
            Self::Label { key, value } => row.function.labels.iter().any(|(its_key, its_value)| {
                its_key.eq_ignore_ascii_case(key) && (value.is_empty() || its_value.eq_ignore_ascii_case(value))
            }),
            Self::Text(finder) => finder.find(row.search_text.as_bytes()).is_some(),
        }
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

    #[test]
    fn a_query_survives_its_url() {
        let query = ListQuery {
            status: Some(Status::Idle),
            search: "a=b & 100% ".into(),
            ..ListQuery::of_environment("review/*")
        };
        let query = query.sorted_by(Sort::Pods);
        assert_eq!(ListQuery::parse(&query.page()[1..]), query);
        assert_eq!(ListQuery::default().page(), "/");
    }
}
