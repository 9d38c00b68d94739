//! PromQL for each query. `docs/metrics.md` explains the method.

use funcboard_api::FunctionKey;

use super::{
    COUNTER, FINDING, Finding, NAME, NAMESPACE, Query, REVISION, STATUS, Split, Timing, eventing,
    recent::{ERROR_MINUTES, ERRORS_SEEN, HISTORY_MINUTES, MINUTE_BITS},
    series::{Counters, MEMORY_SECONDS, Part, Scheme, Subject, peak, relabelled, sum_by, with_label},
    usage,
};

/// How long ago a namespace must have shown a metric for it to count as switched on.
const EVIDENCE_SECONDS: i64 = 86_400;
/// A reset shows only between two samples, and the first of them may lie this long before the window.
const SAMPLE_GAP_SECONDS: i64 = 120;
/// What an activator exports before its first request: up to Knative 1.18, and from 1.19.
const ACTIVATOR_EVIDENCE: [&str; 2] = ["activator_go_alloc", r#"target_info{k8s_pod_name=~"activator-.+"}"#];

pub fn promql(query: &Query, window: i64) -> String {
    match query {
        Query::Requests(functions) => requests(functions, window),
        Query::NonZeroRequests(function) => format!("{} > 0", requests(std::slice::from_ref(function), window)),
        Query::RecentRequests(namespaces) => recent_requests(&Subject::within(namespaces), window),
        Query::Latency(function, timing, quantile, split) => {
            latency(&Subject::one(function), *timing, *quantile, *split, window)
        }
        Query::PodsRequested(function) => {
            pods(function, ["autoscaler_requested_pods", "kn_revision_pods_requested"], Split::Whole, window)
        }
        Query::PodsReady(function, split) => {
            pods(function, ["autoscaler_actual_pods", "kn_revision_pods_count"], *split, window)
        }
        Query::Usage(function, revisions, what, split) => usage::promql(function, revisions, *what, *split, window),
        Query::Findings(functions) => findings(&Subject::of(functions), window),
        Query::Deliveries(namespaces) => eventing::deliveries(namespaces, window),
        Query::LastRuns(namespaces) => eventing::last_runs(namespaces, window),
    }
}

const REQUEST_LABELS: [&str; 5] = [NAMESPACE, NAME, REVISION, STATUS, COUNTER];

fn requests(functions: &[FunctionKey], window: i64) -> String {
    let counters = Counters { subject: &Subject::of(functions), schemes: &Scheme::ALL, part: Part::Count, window };
    sum_by(&REQUEST_LABELS, &counters.growth())
}

fn recent_requests(subject: &Subject, window: i64) -> String {
    let counters = Counters { subject, schemes: &Scheme::ALL, part: Part::Count, window };
    let counts = sum_by(&REQUEST_LABELS, &counters.watched_growth());

    let servers: Vec<_> = Scheme::ALL.into_iter().filter(|scheme| *scheme != Scheme::ActivatorClient).collect();
    let errors = Counters { subject: &subject.errors(), schemes: &servers, part: Part::Count, window };
    let has_errors = format!("{} > 0", sum_by(&[NAMESPACE, NAME], &errors.growth()));
    let minutes = error_minutes(errors.subject, &servers);
    let seen = errors_seen(errors.subject, &servers, window);

    let mut evidence = Vec::from(
        [
            "autoscaler_actual_pods",
            "kn_revision_pods_count",
            "revision_request_count",
            "activator_request_count",
            "istio_revision_request_count",
            r#"target_info{kn_service_name!=""}"#,
            r#"http_server_request_duration_seconds_count{kn_service_name!=""}"#,
        ]
        .map(String::from),
    );
    evidence.extend(ACTIVATOR_EVIDENCE.map(String::from));
    format!(
        "(({counts} or {minutes} or {seen}) and on({NAMESPACE},{NAME}) {has_errors}) or {}",
        finding(Finding::KnativeIsMeasured, &evidence)
    )
}

/// For each counter of errors, the minutes in which it grew, with a bit for each as `recent::minute_bit` gives it.
/// PromQL cannot combine bits, so each distinct number becomes a label.
fn error_minutes(errors: &Subject, schemes: &[Scheme]) -> String {
    let of_scheme = |scheme: &Scheme| {
        let counter = errors.selector(*scheme, Part::Count);
        let now = format!("last_over_time({counter}[60s])");
        let grew = format!("{now} != bool last_over_time({counter}[{MEMORY_SECONDS}s] offset 60s) or {now} > bool 0");
        let bits = format!("sum_over_time((({grew}) * 2 ^ (time() / 60 % {MINUTE_BITS}))[{HISTORY_MINUTES}m:1m])");
        errors.identified(*scheme, &bits, 60 * HISTORY_MINUTES)
    };
    let labels = [NAMESPACE, NAME, REVISION];
    let each = relabelled(&labels, &Vec::from_iter(schemes.iter().map(of_scheme)).join(" or "));
    format!(r#"count_values by({})("{ERROR_MINUTES}",{each})"#, labels.join(","))
}

/// For each revision, the times of the first sample of any counter of errors, and of the last one that showed growth.
fn errors_seen(errors: &Subject, schemes: &[Scheme], window: i64) -> String {
    const STEP: &str = "10s";
    let labels = [NAMESPACE, NAME, REVISION];
    let extreme = |which: &str, function: &str, times: &dyn Fn(&str) -> String| {
        let of_scheme = |scheme: &Scheme| {
            let times = times(&errors.selector(*scheme, Part::Count));
            // A subquery's last point can be a step ago, so the present is looked at too.
            let over_window = format!("{function}_over_time(({times})[{window}s:{STEP}])");
            let at_any_time = match function {
                "min" => format!("{over_window} or ({times})"),
                _ => format!("({times}) or {over_window}"),
            };
            errors.identified(*scheme, &at_any_time, window)
        };
        let each = relabelled(&labels, &Vec::from_iter(schemes.iter().map(of_scheme)).join(" or "));
        with_label(&format!("{function} by({})({each})", labels.join(",")), ERRORS_SEEN, which)
    };
    let first = extreme("first", "min", &|counter| format!("timestamp({counter})"));
    let last = extreme("last", "max", &|counter| {
        format!("timestamp({counter}) unless ({counter} == {counter} offset {STEP})")
    });
    format!("{first} or {last}")
}

fn latency(subject: &Subject, timing: Timing, quantile: f64, split: Split, window: i64) -> String {
    let labels: &[&str] = if split == Split::Whole { &["le"] } else { &[REVISION, "le"] };
    // The comparison drops the NaN of an idle window.
    let milliseconds = |schemes: &[Scheme], scale: u32| {
        let buckets = Counters { subject, schemes, part: Part::Buckets, window }.growth();
        format!("histogram_quantile({quantile},{}) * {scale} >= 0", sum_by(labels, &buckets))
    };
    // The eras differ in unit and buckets, so they cannot be added.
    let eras = match timing {
        Timing::InPod => vec![
            milliseconds(&[Scheme::Promoted, Scheme::Joined], 1_000),
            milliseconds(&[Scheme::OpenCensus], 1),
            milliseconds(&[Scheme::Istio], 1_000),
        ],
        Timing::WithWait => {
            vec![milliseconds(&[Scheme::Activator], 1_000), milliseconds(&[Scheme::OpenCensusActivator], 1)]
        }
    };
    eras.join(" or ")
}

fn pods(function: &FunctionKey, [old_name, new_name]: [&str; 2], split: Split, window: i64) -> String {
    let labels: &[&str] = if split == Split::Whole { &[] } else { &[REVISION] };
    let of_era = |name: &str, scheme: Scheme| {
        let selector = format!("{name}{{{}}}", Subject::one(function).matchers(scheme));
        let sum = |series: &str| sum_by(labels, &format!("max by({})({series})", scheme.labels().revision));
        if window <= 60 {
            return sum(&selector);
        }
        // Over long steps, show the peak: a burst between two points would otherwise vanish.
        peak(&sum(&format!("max_over_time({selector}[60s])")), window)
    };
    format!("{} or {}", of_era(new_name, Scheme::Promoted), of_era(old_name, Scheme::OpenCensus))
}

fn findings(subject: &Subject, window: i64) -> String {
    let of_each_counter = |series: &dyn Fn(&str) -> String| {
        Scheme::ALL.map(|scheme| subject.identified(scheme, &series(&subject.selector(scheme, Part::Count)), window))
    };
    let began = of_each_counter(&|counter| {
        format!(
            "last_over_time({counter}[{window}s]) unless last_over_time({counter}[{MEMORY_SECONDS}s] offset {window}s)"
        )
    });
    let reset = of_each_counter(&|counter| format!("resets({counter}[{}s]) > 0", window + SAMPLE_GAP_SECONDS));

    let neighbours = subject.neighbours();
    let seen = |selector: String| format!("last_over_time({selector}[{}s])", window.max(EVIDENCE_SECONDS));
    let named = |name: &str, scheme| seen(format!("{name}{{{}}}", neighbours.matchers(scheme)));
    let requests = [
        seen(neighbours.selector(Scheme::OpenCensus, Part::Count)),
        seen(neighbours.selector(Scheme::Promoted, Part::Count)),
        seen(neighbours.selector(Scheme::Istio, Part::Count)),
        // A queue-proxy exports this before its first request.
        named("target_info", Scheme::Joined),
    ];
    let pods = [named("autoscaler_actual_pods", Scheme::OpenCensus), named("kn_revision_pods_count", Scheme::Promoted)];
    // An activator always runs, so only the present counts.
    let mut activator = Vec::from(ACTIVATOR_EVIDENCE.map(String::from));
    activator.extend(
        [Scheme::OpenCensusActivator, Scheme::Activator].map(|scheme| neighbours.selector(scheme, Part::Count)),
    );
    [
        finding(Finding::CounterBegan, &began),
        finding(Finding::CounterWasReset, &reset),
        finding(Finding::RequestsAreCounted, &requests),
        finding(Finding::PodsAreCounted, &pods),
        finding(Finding::ActivatorIsScraped, &activator),
    ]
    .join(" or ")
}

/// One series if any of the evidence exists, and otherwise none.
fn finding(finding: Finding, evidence: &[String]) -> String {
    let counts: Vec<_> = evidence.iter().map(|series| format!("count({series})")).collect();
    with_label(&counts.join(" or "), FINDING, finding.word())
}

#[cfg(test)]
mod tests {
    use promql_parser::{
        parser::{Expr, MatrixSelector, parse},
        util::{ExprVisitor, walk_expr},
    };

    use super::*;

    struct Selectors(usize);

    impl ExprVisitor for Selectors {
        type Error = String;

        fn pre_visit(&mut self, expression: &Expr) -> Result<bool, String> {
            let (Expr::VectorSelector(selector) | Expr::MatrixSelector(MatrixSelector { vs: selector, .. })) =
                expression
            else {
                return Ok(true);
            };
            // These say only that a process is scraped, and nothing of any function.
            if ACTIVATOR_EVIDENCE.contains(&selector.to_string().as_str()) {
                return Ok(true);
            }
            self.0 += 1;
            let matchers = &selector.matchers.matchers;
            let namespace = matchers.iter().find(|matcher| matcher.name.contains("namespace"));
            let is_confined = namespace.is_some_and(|pattern| {
                pattern.is_match("demo") && !pattern.is_match("demo-2") && !pattern.is_match("other")
            });
            let admits_neighbour = matchers.iter().any(|matcher| {
                matcher.name.ends_with("service_name") && matcher.is_match("axb") && matcher.value != ".+"
            });
            if is_confined && !admits_neighbour { Ok(true) } else { Err(selector.to_string()) }
        }
    }

    #[test]
    fn every_selector_of_every_query_is_confined_to_the_functions_namespace() {
        let key = FunctionKey::new("demo", "a.b").unwrap();
        let catalogue = [
            Query::NonZeroRequests(key.clone()),
            Query::Latency(key.clone(), Timing::InPod, 0.5, Split::ByRevision),
            Query::PodsReady(key.clone(), Split::ByRevision),
            Query::Usage(key.clone(), vec!["a.b-1".into(), "\"}".into()], usage::Usage::Cpu, Split::Whole),
            Query::Usage(key.clone(), vec!["a.b-1".into()], usage::Usage::Memory, Split::ByRevision),
            Query::Requests(vec![key.clone(), FunctionKey::new("demo", "c").unwrap()]),
            Query::Latency(key.clone(), Timing::WithWait, 0.95, Split::Whole),
            Query::PodsRequested(key.clone()),
            Query::PodsReady(key.clone(), Split::Whole),
            Query::Findings(vec![key]),
        ];
        for (query, window) in catalogue.iter().flat_map(|query| [(query, 60), (query, 3_600)]) {
            let mut selectors = Selectors(0);
            assert_eq!(walk_expr(&mut selectors, &parse(&promql(query, window)).unwrap()), Ok(true), "{query:?}");
            assert!(selectors.0 >= 1, "{query:?}");
        }
    }

    #[test]
    fn a_namespace_pattern_stays_text() {
        let patterns = ["review-*", "shop", "a\"} or up{a=\""].map(String::from);
        let query = promql(&Query::RecentRequests(patterns.into()), 300);
        assert!(query.contains(r#"namespace_name=~"review-.*|shop","#), "{query}");
    }
}
