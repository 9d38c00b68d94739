//! The series that Knative has exported over the years, and how much its counters grew, in PromQL.
//!
//! Every query covers all naming schemes at once. A process exports exactly one of them, so nothing is counted twice,
//! and a chart stays whole across an upgrade.

use std::collections::BTreeSet;

use funcboard_api::{FunctionKey, check_namespace};

use super::{COUNTER, Counter, NAME, NAMESPACE, REVISION, STATUS};

/// How far back a counter's previous value is looked for. After a longer gap in scraping it counts as new.
pub const MEMORY_SECONDS: i64 = 3_600;
/// A process that is older than this when it is first scraped was not simply being discovered.
const DISCOVERY_SECONDS: i64 = 300;
/// Labels that differ when two jobs, or two Prometheus replicas, scrape the same pod.
pub const SCRAPER_LABELS: &str = "job,endpoint,service,container,prometheus,prometheus_replica,replica";

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    /// The queue-proxy, up to Knative 1.18.
    OpenCensus,
    /// The queue-proxy from 1.19, with the function's identity promoted to labels.
    Promoted,
    /// The queue-proxy from 1.19, with the identity only on `target_info`.
    Joined,
    /// The mesh, up to Knative 0.6.
    Istio,
    /// The activator, up to 1.18.
    OpenCensusActivator,
    /// The activator from 1.19, as a server.
    Activator,
    /// The activator from 1.19, as the client of a pod.
    ActivatorClient,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Count,
    Buckets,
}

/// What a scheme calls each label.
pub struct Labels {
    pub namespace: &'static str,
    pub function: &'static str,
    pub status: &'static str,
    pub revision: &'static str,
}

impl Scheme {
    pub const ALL: [Self; 7] = [
        Self::OpenCensus,
        Self::Promoted,
        Self::Joined,
        Self::Istio,
        Self::OpenCensusActivator,
        Self::Activator,
        Self::ActivatorClient,
    ];

    pub fn labels(self) -> Labels {
        match self {
            Self::Istio => Labels {
                namespace: "destination_namespace",
                function: "destination_configuration",
                status: "response_code",
                revision: "destination_revision",
            },
            Self::OpenCensus | Self::OpenCensusActivator => Labels {
                namespace: "namespace_name",
                function: "service_name",
                status: "response_code",
                revision: "revision_name",
            },
            Self::Promoted | Self::Joined | Self::Activator | Self::ActivatorClient => Labels {
                namespace: "k8s_namespace_name",
                function: "kn_service_name",
                status: "http_response_status_code",
                revision: "kn_revision_name",
            },
        }
    }

    fn counter(self) -> Counter {
        match self {
            Self::OpenCensus | Self::Promoted | Self::Joined => Counter::Pod,
            Self::Istio => Counter::Mesh,
            Self::OpenCensusActivator => Counter::OldActivator,
            Self::Activator => Counter::Activator,
            Self::ActivatorClient => Counter::Forwarded,
        }
    }
}

/// Whose series a query reads.
#[derive(Clone)]
pub struct Subject {
    /// A regular expression, ready to stand between quotes.
    namespaces: String,
    /// A regular expression, ready to stand between quotes.
    names: String,
    only_errors: bool,
}

impl Subject {
    pub fn of(functions: &[FunctionKey]) -> Self {
        // A checked name holds nothing that is special in a string or a pattern, except the dot.
        let pattern = |part: fn(&FunctionKey) -> &str| {
            let distinct: BTreeSet<_> = functions.iter().map(|key| part(key).replace('.', r"\\.")).collect();
            Vec::from_iter(distinct).join("|")
        };
        Self { namespaces: pattern(FunctionKey::namespace), names: pattern(FunctionKey::name), only_errors: false }
    }

    pub fn one(function: &FunctionKey) -> Self {
        Self::of(std::slice::from_ref(function))
    }

    /// Every function in these namespaces, each a name or a prefix that ends in `*`. With none, every function.
    pub fn within(patterns: &[String]) -> Self {
        let checked = patterns.iter().filter(|pattern| check_namespace(&pattern.replace('*', "a")).is_ok());
        let namespaces = if patterns.is_empty() {
            ".+".to_owned()
        } else {
            checked.map(|pattern| pattern.replace('*', ".*")).collect::<Vec<_>>().join("|")
        };
        Self { namespaces, names: ".+".into(), only_errors: false }
    }

    /// Every function in the same namespaces.
    pub fn neighbours(&self) -> Self {
        Self { names: ".+".into(), ..self.clone() }
    }

    /// Only the replies with a 5xx status.
    pub fn errors(&self) -> Self {
        Self { only_errors: true, ..self.clone() }
    }

    pub fn matchers(&self, scheme: Scheme) -> String {
        let Labels { namespace, function, .. } = scheme.labels();
        format!(r#"{namespace}=~"{}",{function}=~"{}""#, self.namespaces, self.names)
    }

    pub fn selector(&self, scheme: Scheme, part: Part) -> String {
        let mut matchers = match scheme {
            Scheme::Joined => format!(r#"k8s_namespace_name=~"{}|",kn_service_name="""#, self.namespaces),
            _ => self.matchers(scheme),
        };
        if self.only_errors {
            matchers += &format!(r#",{}=~"5..""#, scheme.labels().status);
        }
        let named = |count: &str, buckets: &str| {
            let name = if part == Part::Count { count } else { buckets };
            format!("{name}{{{matchers}}}")
        };
        // The activator and the queue-proxy export the same names, and only the latter has a route tag.
        // Some OTLP receivers drop the unit.
        let duration = |side: &str, route_tag: &str| {
            let suffix = if part == Part::Count { "count" } else { "bucket" };
            format!(r#"{{__name__=~"http_{side}_request_duration(_seconds)?_{suffix}",{route_tag},{matchers}}}"#)
        };
        match scheme {
            Scheme::OpenCensus => named("revision_request_count", "revision_request_latencies_bucket"),
            Scheme::Istio => named("istio_revision_request_count", "istio_revision_request_duration_bucket"),
            Scheme::OpenCensusActivator => named("activator_request_count", "activator_request_latencies_bucket"),
            Scheme::Promoted | Scheme::Joined => duration("server", r#"kn_route_tag!="""#),
            Scheme::Activator => duration("server", r#"kn_route_tag="""#),
            Scheme::ActivatorClient => duration("client", r#"kn_route_tag="""#),
        }
    }

    /// Keeps the series of these functions, and labels them with their identity.
    pub fn identified(&self, scheme: Scheme, series: &str, window: i64) -> String {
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
}

/// The counters of some schemes, over the window before each point. Each series is labelled with its [`COUNTER`].
pub struct Counters<'a> {
    pub subject: &'a Subject,
    pub schemes: &'a [Scheme],
    pub part: Part,
    pub window: i64,
}

impl Counters<'_> {
    /// How much each counter grew. Unlike `increase`, this neither extrapolates nor loses the requests that a series
    /// is born with, so consecutive windows add up exactly.
    pub fn growth(&self) -> String {
        self.growth_from(&self.before())
    }

    /// As [`Self::growth`], but what an old process had counted before Prometheus began to scrape it is left out.
    pub fn watched_growth(&self) -> String {
        let window = self.window;
        let newly_watched = newly_watched(window);
        let first =
            self.each(|selector| format!("min_over_time({selector}[{window}s]) and on(job,instance) {newly_watched}"));
        self.growth_from(&format!("({} or {first})", self.before()))
    }

    fn growth_from(&self, before: &str) -> String {
        let now = self.each(|selector| format!("last_over_time({selector}[{}s])", self.window));
        format!("(({now} - {before}) >= 0 or {now})")
    }

    fn before(&self) -> String {
        self.each(|selector| format!("last_over_time({selector}[{MEMORY_SECONDS}s] offset {}s)", self.window))
    }

    /// One value for each counter, however often it is scraped.
    fn each(&self, value: impl Fn(&str) -> String) -> String {
        let of_scheme = |scheme: &Scheme| {
            let values = value(&self.subject.selector(*scheme, self.part));
            with_label(&self.subject.identified(*scheme, &values, self.window), COUNTER, scheme.counter().word())
        };
        let schemes: Vec<_> = self.schemes.iter().map(of_scheme).collect();
        format!("max without({SCRAPER_LABELS})({})", schemes.join(" or "))
    }
}

/// The processes that had long been running when Prometheus, within the window, began to scrape them.
pub fn newly_watched(window: i64) -> String {
    format!(
        "(process_start_time_seconds < time() - {} unless process_start_time_seconds offset {window}s)",
        window + DISCOVERY_SECONDS
    )
}

pub fn with_label(series: &str, label: &str, value: &str) -> String {
    format!(r#"label_replace({series},"{label}","{value}","","")"#)
}

/// Each label of the catalogue that is among `labels`, with what each scheme calls it.
fn sources(labels: &[&str]) -> Vec<(&'static str, &'static str)> {
    // The newest scheme comes last and so wins: OTLP can add a `service_name` that is not the function's.
    let all = [Scheme::Istio, Scheme::OpenCensus, Scheme::Promoted].into_iter().flat_map(|scheme| {
        let Labels { namespace, function, status, revision } = scheme.labels();
        [(NAMESPACE, namespace), (NAME, function), (STATUS, status), (REVISION, revision)]
    });
    all.filter(|(label, _)| labels.contains(label)).collect()
}

/// Gives the series these labels of the catalogue, whatever its scheme calls them.
pub fn relabelled(labels: &[&str], series: &str) -> String {
    let copy = |series, (label, source)| format!(r#"label_replace({series},"{label}","$1","{source}","(.+)")"#);
    sources(labels).into_iter().fold(series.to_owned(), copy)
}

/// Adds the series up by these labels of the catalogue.
pub fn sum_by(labels: &[&str], series: &str) -> String {
    // Relabelling is slow, so it is left as few and as small series as can be.
    let kept: BTreeSet<_> =
        sources(labels).into_iter().map(|(_, source)| source).chain(labels.iter().copied()).collect();
    let sums = format!("sum by({})({series})", Vec::from_iter(kept).join(","));
    format!("sum by({})({})", labels.join(","), relabelled(labels, &sums))
}

/// The highest that a sum of gauges was within the window. `each_minute` is that sum over one minute.
/// Adding each part's own peak would add pods that never ran at the same time.
pub fn peak(each_minute: &str, window: i64) -> String {
    // A subquery's points are at whole minutes, so it cannot see what began since the last one.
    format!("(max_over_time(({each_minute})[{window}s:60s]) or {each_minute})")
}
