//! CPU and memory, from cAdvisor. Its series know pods and nothing of Knative, so pods are told by
//! their names.

use funcboard_api::{FunctionKey, check_name};

use super::{
    labels::{PART, REVISION},
    query::{Split, Usage},
    series::{peak, with_label},
    subject::literal,
};
use crate::object::workload_name;

/// Kubernetes cuts a generated name to this length before it adds five random characters.
const MAX_POD_PREFIX: usize = 58;

/// What the names of a revision's pods begin with, by Knative's rule for a Deployment and
/// Kubernetes' for a pod.
pub fn pod_prefix(revision: &str) -> String {
    let mut prefix = format!("{}-deployment-", workload_name(revision));
    prefix.truncate(prefix.floor_char_boundary(MAX_POD_PREFIX));
    prefix
}

/// The function's name is written once, since there may be many revisions and a query has to be
/// short.
fn of_pods(function: &FunctionKey, revisions: &[String]) -> String {
    let prefixes = Vec::from_iter(
        revisions.iter().filter(|name| check_name(name).is_ok()).map(|name| pod_prefix(name)),
    );
    let has_name = prefixes.iter().all(|prefix| prefix.starts_with(function.name()));
    let common = if has_name { function.name() } else { "" };
    let rests =
        Vec::from_iter(prefixes.iter().map(|prefix| literal(&prefix[common.len()..]))).join("|");
    format!(
        r#"namespace="{}",pod=~"{}({rests})[a-z0-9]*-?[a-z0-9]{{5}}""#,
        function.namespace(),
        literal(common)
    )
}

fn millicores(matchers: &str, window: i64) -> String {
    format!("rate(container_cpu_usage_seconds_total{{{matchers}}}[{}s]) * 1000", window.max(120))
}

pub fn busiest_pod(
    function: &FunctionKey,
    revisions: &[String],
    container: &str,
    usage: Usage,
    window: i64,
) -> String {
    let container = serde_json::Value::from(container);
    let matchers = format!("{},container={container}", of_pods(function, revisions));
    match usage {
        // The mean of a long step would hide the minutes in which the limit was reached.
        Usage::Cpu if window > 120 => peak(&format!("max({})", millicores(&matchers, 120)), window),
        Usage::Cpu => format!("max({})", millicores(&matchers, window)),
        Usage::Memory => {
            format!(
                "max(max_over_time(container_memory_working_set_bytes{{{matchers}}}[{window}s])) \
                 / 1048576"
            )
        }
    }
}

/// When the answer is split by revision, its label holds the [`pod_prefix`].
pub fn promql(
    function: &FunctionKey,
    revisions: &[String],
    usage: Usage,
    split: Split,
    window: i64,
) -> String {
    // The series with an empty container is the pod's total, and the container POD is its sandbox.
    let left_out = if split == Split::ByRevision { "|POD|queue-proxy" } else { "|POD" };
    let matchers = format!(r#"{},container!~"{left_out}""#, of_pods(function, revisions));
    let label = if split == Split::ByRevision { REVISION } else { PART };
    let labelled = |series: String| {
        let once = format!("max by(pod,container)({series})");
        match split {
            Split::ByRevision => {
                format!(
                    r#"label_replace({once},"{REVISION}","$1","pod","(.+-deployment-|.{{58}}).*")"#
                )
            }
            Split::Whole => format!(
                r#"label_replace({},"{PART}","queue-proxy","container","queue-proxy")"#,
                with_label(&once, PART, "function")
            ),
        }
    };
    if usage == Usage::Cpu {
        return format!("sum by({label})({})", labelled(millicores(&matchers, window)));
    }
    let bytes = format!("container_memory_working_set_bytes{{{matchers}}}");
    let each = labelled(format!("max_over_time({bytes}[60s]) / 1048576"));
    // Nothing marks the end of a cAdvisor series, so one minute can hold a pod that has ended and
    // its successor. Those that were also seen before that minute all ran at its start. A newer
    // pod counts only on its own.
    let together = format!(
        "sum by({label})({each} and on(pod,container) last_over_time({bytes}[120s] offset 60s))"
    );
    let largest = format!("max by({label})(sum by({label},pod)({each}))");
    let sum = format!("({together} > {largest} or {largest})");
    if window > 60 { peak(&sum, window) } else { sum }
}
