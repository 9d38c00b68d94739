//! CPU and memory, from cAdvisor. Its series know pods and nothing of Knative, so pods are told by their names.

use funcboard_api::FunctionKey;

use super::{
    PART, REVISION, Split,
    series::{peak, with_label},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Usage {
    /// In millicores.
    Cpu,
    /// The working set, in MiB.
    Memory,
}

/// What the names of a revision's pods begin with, by Knative's rule for a Deployment and Kubernetes' for a pod.
pub fn pod_prefix(revision: &str) -> String {
    let cut = |text: &str, length| text[..text.floor_char_boundary(length)].to_owned();
    let stem = if revision.len() > 52 {
        format!("{}{:x}", cut(revision, 20), md5::compute(revision))
    } else {
        revision.to_owned()
    };
    cut(&format!("{stem}-deployment-"), 58)
}

/// Split by revision, its label is the [`pod_prefix`].
pub fn promql(function: &FunctionKey, revisions: &[String], usage: Usage, split: Split, window: i64) -> String {
    let checked = revisions.iter().filter(|name| funcboard_api::check_name(name).is_ok());
    let prefixes = checked.map(|name| pod_prefix(name).replace('.', r"\\.")).collect::<Vec<_>>().join("|");
    // No container is the pod's total, and POD its sandbox.
    let left_out = if split == Split::ByRevision { "|POD|queue-proxy" } else { "|POD" };
    let matchers = format!(
        r#"namespace="{}",pod=~"({prefixes})[a-z0-9]*-?[a-z0-9]{{5}}",container!~"{left_out}""#,
        function.namespace()
    );
    let label = if split == Split::ByRevision { REVISION } else { PART };
    let labelled = |series: String| {
        let once = format!("max by(pod,container)({series})");
        match split {
            Split::ByRevision => format!(r#"label_replace({once},"{REVISION}","$1","pod","({prefixes}).*")"#),
            Split::Whole => format!(
                r#"label_replace({},"{PART}","queue-proxy","container","queue-proxy")"#,
                with_label(&once, PART, "function")
            ),
        }
    };
    if usage == Usage::Cpu {
        let millicores = format!("rate(container_cpu_usage_seconds_total{{{matchers}}}[{}s]) * 1000", window.max(120));
        return format!("sum by({label})({})", labelled(millicores));
    }
    let bytes = format!("container_memory_working_set_bytes{{{matchers}}}");
    let each = labelled(format!("max_over_time({bytes}[60s]) / 1048576"));
    // Nothing marks the end of a cAdvisor series, so one minute can hold a pod that has ended and its successor.
    // Those that were also seen before that minute all ran at its start. A newer pod counts only on its own.
    let together = format!("sum by({label})({each} and on(pod,container) last_over_time({bytes}[120s] offset 60s))");
    let largest = format!("max by({label})(sum by({label},pod)({each}))");
    let sum = format!("({together} > {largest} or {largest})");
    if window > 60 { peak(&sum, window) } else { sum }
}
