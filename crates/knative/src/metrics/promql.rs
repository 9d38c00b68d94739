//! PromQL for each query. `docs/metrics.md` explains the method.
//!
//! Every query covers all of Knative's naming schemes at once. A pod exports exactly one of them, so nothing is
//! counted twice, and a chart stays whole across an upgrade. The activator's series are never read, and Istio's only
//! where the queue-proxy has none: both see the same requests again.

use std::collections::BTreeSet;

use funcboard_api::FunctionKey;

use super::{CLASS, FINDING, Finding, NAME, NAMESPACE, Query, REVISION, Split, usage};

/// How far back a counter's previous value is looked for. After a longer gap in scraping it counts as new.
const MEMORY_SECONDS: i64 = 3_600;
/// How long ago a namespace must have shown a metric for it to count as switched on.
const EVIDENCE_SECONDS: i64 = 86_400;
/// Labels that differ when two jobs, or two Prometheus replicas, scrape the same pod.
const SCRAPER_LABELS: &str = "job,endpoint,service,container,prometheus,prometheus_replica,replica";

#[derive(Clone, Copy, PartialEq)]
enum Scheme {
    /// Knative up to 1.18.
    OpenCensus,
    /// From 1.19, with the function's identity promoted to labels.
    Promoted,
    /// From 1.19, with the identity only on `target_info`.
    Joined,
    /// Knative up to 0.6, counted by the mesh.
    Istio,
}

#[derive(Clone, Copy)]
enum Part {
    Count,
    Buckets,
}

impl Scheme {
    const QUEUE_PROXY: [Self; 3] = [Self::OpenCensus, Self::Promoted, Self::Joined];

    fn labels(self) -> Labels {
        match self {
            Self::Istio => Labels {
                namespace: "destination_namespace",
                function: "destination_configuration",
                status: "response_code",
                revision: "destination_revision",
            },
            Self::OpenCensus => Labels {
                namespace: "namespace_name",
                function: "service_name",
                status: "response_code",
                revision: "revision_name",
            },
            Self::Promoted | Self::Joined => Labels {
                namespace: "k8s_namespace_name",
                function: "kn_service_name",
                status: "http_response_status_code",
                revision: "kn_revision_name",
            },
        }
    }
}

/// What a scheme calls each label.
struct Labels {
    namespace: &'static str,
    function: &'static str,
    status: &'static str,
    revision: &'static str,
}

/// Regular expressions, ready to stand between quotes.
struct Subject {
    namespaces: String,
    names: String,
}

impl Subject {
    fn of(functions: &[FunctionKey]) -> Self {
        // A checked name holds nothing that is special in a string or a pattern, except the dot.
        let pattern = |part: fn(&FunctionKey) -> &str| {
            let distinct: BTreeSet<_> = functions.iter().map(|key| part(key).replace('.', r"\\.")).collect();
            Vec::from_iter(distinct).join("|")
        };
        Self { namespaces: pattern(FunctionKey::namespace), names: pattern(FunctionKey::name) }
    }

    fn one(function: &FunctionKey) -> Self {
        Self::of(std::slice::from_ref(function))
    }

    fn matchers(&self, scheme: Scheme) -> String {
        let Labels { namespace, function, .. } = scheme.labels();
        format!(r#"{namespace}=~"{}",{function}=~"{}""#, self.namespaces, self.names)
    }

    fn selector(&self, scheme: Scheme, part: Part) -> String {
        let matchers = match scheme {
            Scheme::Joined => format!(r#"k8s_namespace_name=~"{}|",kn_service_name="""#, self.namespaces),
            _ => self.matchers(scheme),
        };
        match (scheme, part) {
            (Scheme::OpenCensus, Part::Count) => format!("revision_request_count{{{matchers}}}"),
            (Scheme::OpenCensus, Part::Buckets) => format!("revision_request_latencies_bucket{{{matchers}}}"),
            (Scheme::Istio, Part::Count) => format!("istio_revision_request_count{{{matchers}}}"),
            (Scheme::Istio, Part::Buckets) => format!("istio_revision_request_duration_bucket{{{matchers}}}"),
            (_, part) => {
                let suffix = if matches!(part, Part::Count) { "count" } else { "bucket" };
                // The activator exports the same name, without kn_route_tag. Some OTLP receivers drop the unit.
                format!(
                    r#"{{__name__=~"http_server_request_duration(_seconds)?_{suffix}",kn_route_tag!="",{matchers}}}"#
                )
            }
        }
    }

    /// Keeps the series of these functions, and labels them with their identity.
    fn identified(&self, scheme: Scheme, series: &str, window: i64) -> String {
        if scheme != Scheme::Joined {
            return format!("({series})");
        }
        // last_over_time keeps a pod that has just ended; topk keeps the join one-to-one when an address is reused.
        let info = format!("last_over_time(target_info{{{}}}[{}s])", self.matchers(scheme), window + 300);
        format!(
            "(({series}) * on(job,instance,pod) group_left(k8s_namespace_name,kn_service_name,kn_revision_name) \
             topk by(job,instance,pod)(1,{info}))"
        )
    }

    /// How much each counter grew within the window. Unlike `increase`, this neither extrapolates nor loses the
    /// requests that a series is born with, so consecutive windows add up exactly.
    fn growth(&self, scheme: Scheme, part: Part, window: i64) -> String {
        let selector = self.selector(scheme, part);
        let value =
            |series: String| format!("max without({SCRAPER_LABELS}){}", self.identified(scheme, &series, window));
        let now = value(format!("last_over_time({selector}[{window}s])"));
        let before = value(format!("last_over_time({selector}[{MEMORY_SECONDS}s] offset {window}s)"));
        format!("(({now} - {before}) >= 0 or {now})")
    }

    fn pods(&self, old_name: &str, new_name: &str, split: Split, window: i64) -> String {
        let by_revision = |name: &str, scheme: Scheme| {
            let revision = scheme.labels().revision;
            let selector = format!("{name}{{{}}}", self.matchers(scheme));
            // Over long steps, show the peak: a burst between two points would otherwise vanish.
            let series = if window > 60 { format!("max_over_time({selector}[{window}s])") } else { selector };
            let each = format!("max by({revision})({series})");
            if split == Split::Whole {
                format!("sum({each})")
            } else {
                format!("sum by({REVISION})({})", Group::Revision.add_to(&each, scheme))
            }
        };
        let new = by_revision(new_name, Scheme::Promoted);
        format!("{new} or {}", by_revision(old_name, Scheme::OpenCensus))
    }
}

/// What an answer is grouped by, under one label for every scheme.
#[derive(Clone, Copy)]
enum Group {
    Class,
    Namespace,
    Function,
    Revision,
}

impl Group {
    fn label(self) -> &'static str {
        match self {
            Self::Class => CLASS,
            Self::Namespace => NAMESPACE,
            Self::Function => NAME,
            Self::Revision => REVISION,
        }
    }

    /// Gives the series this label.
    fn add_to(self, series: &str, scheme: Scheme) -> String {
        let labels = scheme.labels();
        let (source, pattern, value) = match self {
            Self::Class => (labels.status, "(.).*", "${1}xx"),
            Self::Namespace => (labels.namespace, "(.*)", "$1"),
            Self::Function => (labels.function, "(.*)", "$1"),
            Self::Revision => (labels.revision, "(.*)", "$1"),
        };
        format!(r#"label_replace({series},"{}","{value}","{source}","{pattern}")"#, self.label())
    }
}

pub fn promql(query: &Query, window: i64) -> String {
    let groups = |split: &Split| if *split == Split::Whole { &[][..] } else { &[Group::Revision] };
    match query {
        Query::Requests(function, split) => {
            requests(&Subject::one(function), window, &[&[Group::Class], groups(split)].concat())
        }
        Query::RequestsOfEach(functions) => {
            requests(&Subject::of(functions), window, &[Group::Namespace, Group::Function])
        }
        Query::Latency(function, quantile, split) => latency(&Subject::one(function), *quantile, window, groups(split)),
        Query::PodsRequested(function) => {
            Subject::one(function).pods("autoscaler_requested_pods", "kn_revision_pods_requested", Split::Whole, window)
        }
        Query::PodsReady(function, split) => {
            Subject::one(function).pods("autoscaler_actual_pods", "kn_revision_pods_count", *split, window)
        }
        Query::Usage(function, revisions, what, split) => usage::promql(function, revisions, *what, *split, window),
        Query::Findings(functions) => findings(&Subject::of(functions), window),
    }
}

fn relabelled(series: String, scheme: Scheme, groups: &[Group]) -> String {
    groups.iter().fold(series, |series, group| group.add_to(&series, scheme))
}

fn summed(subject: &Subject, schemes: &[Scheme], part: Part, window: i64, groups: &[Group]) -> String {
    let each: Vec<_> =
        schemes.iter().map(|scheme| relabelled(subject.growth(*scheme, part, window), *scheme, groups)).collect();
    let labels: Vec<_> =
        groups.iter().map(|group| group.label()).chain(matches!(part, Part::Buckets).then_some("le")).collect();
    format!("sum by({})({})", labels.join(","), each.join(" or "))
}

fn requests(subject: &Subject, window: i64, groups: &[Group]) -> String {
    let of = |schemes: &[Scheme]| summed(subject, schemes, Part::Count, window, groups);
    format!("{} or {}", of(&Scheme::QUEUE_PROXY), of(&[Scheme::Istio]))
}

fn latency(subject: &Subject, quantile: f64, window: i64, groups: &[Group]) -> String {
    let of = |schemes: &[Scheme]| {
        format!("histogram_quantile({quantile},{})", summed(subject, schemes, Part::Buckets, window, groups))
    };
    // The eras differ in unit and buckets, so they cannot be added. The comparison drops the NaN of an idle window.
    format!(
        "{} * 1000 >= 0 or {} >= 0 or {} * 1000 >= 0",
        of(&[Scheme::Promoted, Scheme::Joined]),
        of(&[Scheme::OpenCensus]),
        of(&[Scheme::Istio])
    )
}

fn findings(subject: &Subject, window: i64) -> String {
    let restarted = [Scheme::OpenCensus, Scheme::Promoted, Scheme::Joined, Scheme::Istio].map(|scheme| {
        let counter = subject.selector(scheme, Part::Count);
        let born = format!(
            "last_over_time({counter}[{window}s]) unless last_over_time({counter}[{MEMORY_SECONDS}s] offset {window}s)"
        );
        subject.identified(scheme, &format!("({born}) or resets({counter}[{window}s]) > 0"), window)
    });
    let neighbours = Subject { namespaces: subject.namespaces.clone(), names: ".+".into() };
    let seen = |selector: String| format!("last_over_time({selector}[{}s])", window.max(EVIDENCE_SECONDS));
    let named = |name: &str, scheme| seen(format!("{name}{{{}}}", neighbours.matchers(scheme)));
    let counted = [
        seen(neighbours.selector(Scheme::OpenCensus, Part::Count)),
        seen(neighbours.selector(Scheme::Promoted, Part::Count)),
        seen(neighbours.selector(Scheme::Istio, Part::Count)),
        // A queue-proxy exports this before its first request.
        named("target_info", Scheme::Joined),
    ];
    let pods = [named("autoscaler_actual_pods", Scheme::OpenCensus), named("kn_revision_pods_count", Scheme::Promoted)];
    let finding = |finding: Finding, series: &[String]| {
        format!(r#"label_replace(count({}),"{FINDING}","{}","","")"#, series.join(" or "), finding.word())
    };
    [
        finding(Finding::CounterRestarted, &restarted),
        finding(Finding::RequestsAreCounted, &counted),
        finding(Finding::PodsAreCounted, &pods),
    ]
    .join(" or ")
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
            Query::Requests(key.clone(), Split::Whole),
            Query::Requests(key.clone(), Split::ByRevision),
            Query::Latency(key.clone(), 0.5, Split::ByRevision),
            Query::PodsReady(key.clone(), Split::ByRevision),
            Query::Usage(key.clone(), vec!["a.b-1".into(), "\"}".into()], usage::Usage::Cpu, Split::Whole),
            Query::Usage(key.clone(), vec!["a.b-1".into()], usage::Usage::Memory, Split::ByRevision),
            Query::RequestsOfEach(vec![key.clone(), FunctionKey::new("demo", "c").unwrap()]),
            Query::Latency(key.clone(), 0.95, Split::Whole),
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
}
