//! Plays Loki as its documentation describes it, since no package of it is at hand.
//!
//! It knows `/labels`, and `/query_range` with a stream selector and one `|~` filter.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::get,
};
use regex::Regex;
use serde_json::{Value, json};

/// Loki's `max_entries_limit_per_query`.
const MAX_LIMIT: usize = 5_000;
const DEFAULT_LIMIT: usize = 100;

type Labels = BTreeMap<String, String>;

struct Line {
    nanoseconds: i128,
    labels: Labels,
    text: String,
}

#[derive(Default)]
struct Store {
    lines: Vec<Line>,
    tenant: Option<&'static str>,
    /// The statuses with which the next queries are answered.
    refusals: Vec<StatusCode>,
    queries: usize,
}

#[derive(Clone)]
pub struct Loki {
    pub url: String,
    pub port: u16,
    store: Arc<Mutex<Store>>,
}

impl Loki {
    pub async fn start() -> Self {
        Self::start_on("127.0.0.1").await
    }

    pub async fn start_on(host: &str) -> Self {
        let listener = tokio::net::TcpListener::bind((host, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let loki =
            Self { url: format!("http://{address}"), port: address.port(), store: Arc::default() };
        let routes = Router::new()
            .route("/loki/api/v1/labels", get(labels))
            .route("/loki/api/v1/query_range", get(query_range));
        tokio::spawn(axum::serve(listener, routes.with_state(loki.clone())).into_future());
        loki
    }

    /// Adds lines with the labels that Promtail and Alloy give them. They are a microsecond apart,
    /// and the first is `seconds` after 1970.
    pub fn add(&self, namespace: &str, pod: &str, seconds: i64, lines: &str) {
        self.add_with(
            &[("namespace", namespace), ("pod", pod), ("container", "user-container")],
            seconds,
            lines,
        );
    }

    pub fn add_with(&self, labels: &[(&str, &str)], seconds: i64, lines: &str) {
        let first = i128::from(seconds) * 1_000_000_000;
        for (index, line) in lines.lines().enumerate() {
            self.add_line(labels, first + index as i128 * 1_000, line);
        }
    }

    pub fn add_line(&self, labels: &[(&str, &str)], nanoseconds: i128, line: &str) {
        let labels =
            labels.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        self.store.lock().unwrap().lines.push(Line { nanoseconds, labels, text: line.to_owned() });
    }

    pub fn require_tenant(&self, tenant: &'static str) {
        self.store.lock().unwrap().tenant = Some(tenant);
    }

    pub fn refuse_next(&self, queries: usize, status: StatusCode) {
        self.store.lock().unwrap().refusals = vec![status; queries];
    }

    /// How many range queries it has had.
    pub fn queries(&self) -> usize {
        self.store.lock().unwrap().queries
    }
}

impl Store {
    /// Returns the lines from `start` on, and before `end`. Another tenant sees none.
    fn visible(
        &self,
        headers: &HeaderMap,
        parameters: &HashMap<String, String>,
    ) -> Result<Vec<&Line>, (StatusCode, &'static str)> {
        match (self.tenant, headers.get("x-scope-orgid")) {
            (Some(_), None) => return Err((StatusCode::UNAUTHORIZED, "no org id\n")),
            (Some(tenant), Some(given)) if given != tenant => return Ok(Vec::new()),
            _ => {}
        }
        let [start, end] = ["start", "end"].map(|name| parameters[name].parse::<i128>().unwrap());
        Ok(self.lines.iter().filter(|line| (start..end).contains(&line.nanoseconds)).collect())
    }
}

async fn labels(
    State(loki): State<Loki>,
    headers: HeaderMap,
    Query(parameters): Query<HashMap<String, String>>,
) -> Response {
    let store = loki.store.lock().unwrap();
    match store.visible(&headers, &parameters) {
        Err(refusal) => refusal.into_response(),
        Ok(lines) if lines.is_empty() => Json(json!({"status": "success"})).into_response(),
        Ok(lines) => {
            let names: BTreeSet<_> = lines.iter().flat_map(|line| line.labels.keys()).collect();
            Json(json!({"status": "success", "data": names})).into_response()
        }
    }
}

async fn query_range(
    State(loki): State<Loki>,
    headers: HeaderMap,
    Query(parameters): Query<HashMap<String, String>>,
) -> Response {
    let mut store = loki.store.lock().unwrap();
    store.queries += 1;
    if let Some(status) = store.refusals.pop() {
        return (status, [("retry-after", "0")], "too many outstanding requests\n").into_response();
    }
    let limit = match parameters.get("limit") {
        Some(limit) => limit.parse().unwrap(),
        None => DEFAULT_LIMIT,
    };
    if limit > MAX_LIMIT {
        return (StatusCode::BAD_REQUEST, "max entries limit per query exceeded\n").into_response();
    }
    let Some(query) = LogQuery::parse(&parameters["query"]) else {
        return (StatusCode::BAD_REQUEST, "parse error\n").into_response();
    };
    let mut lines = match store.visible(&headers, &parameters) {
        Ok(lines) => lines,
        Err(refusal) => return refusal.into_response(),
    };
    query.retain_matching(&mut lines);
    lines.sort_by_key(|line| line.nanoseconds);
    let is_forward = parameters.get("direction").is_some_and(|direction| direction == "forward");
    if !is_forward {
        lines.reverse();
    }
    lines.truncate(limit);
    let result = group_into_streams(&lines);
    Json(json!({"status": "success", "data": {"resultType": "streams", "result": result}}))
        .into_response()
}

/// A stream holds the lines that have the same labels.
fn group_into_streams(lines: &[&Line]) -> Vec<Value> {
    let mut streams: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for line in lines {
        let entry = json!([line.nanoseconds.to_string(), line.text]);
        streams.entry(&line.labels).or_default().push(entry);
    }
    streams.iter().map(|(labels, values)| json!({"stream": labels, "values": values})).collect()
}

struct LogQuery {
    /// Each names a label, and has a pattern that must match the label's whole value.
    matchers: Vec<(String, Regex)>,
    /// It may match any part of a line.
    line_filter: Option<Regex>,
}

impl LogQuery {
    fn parse(query: &str) -> Option<Self> {
        let matcher = Regex::new(r#"^[{,](\w+)(=~?)("(?:[^"\\]|\\.)*")"#).unwrap();
        let mut matchers = Vec::new();
        let mut rest = query;
        while let Some(found) = matcher.captures(rest) {
            let (whole, [label, operator, quoted_value]) = found.extract();
            let value: String = serde_json::from_str(quoted_value).ok()?;
            let pattern = if operator == "=" { regex::escape(&value) } else { value };
            matchers.push((label.to_owned(), Regex::new(&format!("^(?:{pattern})$")).ok()?));
            rest = &rest[whole.len()..];
        }
        let after_selector = rest.strip_prefix('}')?;
        if after_selector.is_empty() {
            return Some(Self { matchers, line_filter: None });
        }
        let pattern: String = serde_json::from_str(after_selector.strip_prefix(" |~ ")?).ok()?;
        Some(Self { matchers, line_filter: Some(Regex::new(&pattern).ok()?) })
    }

    fn retain_matching(&self, lines: &mut Vec<&Line>) {
        // Many lines have the same labels, so each set of labels is matched only once.
        let mut selected_streams = HashMap::new();
        lines.retain(|&line| {
            let is_selected = *selected_streams
                .entry(&line.labels)
                .or_insert_with(|| self.selects_stream(&line.labels));
            is_selected && self.passes_filter(&line.text)
        });
    }

    /// A label that is absent counts as empty.
    fn selects_stream(&self, labels: &Labels) -> bool {
        self.matchers.iter().all(|(name, pattern)| {
            let value = labels.get(name).map(String::as_str).unwrap_or_default();
            pattern.is_match(value)
        })
    }

    fn passes_filter(&self, text: &str) -> bool {
        match &self.line_filter {
            Some(filter) => filter.is_match(text),
            None => true,
        }
    }
}
