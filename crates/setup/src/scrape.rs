//! What Prometheus must scrape for the charts: each function's queue-proxy, the autoscaler and the activator.

use funcboard_knative::{
    fields::{entries, set_label},
    resource::{Resource, namespaced},
};
use serde_json::{Value, json};

use crate::part::Part;

pub static POD_MONITOR: Resource = namespaced("monitoring.coreos.com/v1", "PodMonitor", "podmonitors");
pub static PROMETHEUS: Resource = namespaced("monitoring.coreos.com/v1", "Prometheus", "prometheuses");

/// For a Prometheus that is configured by a file.
pub const SCRAPE_CONFIG: &str = include_str!("scrape.yml");

/// For the Prometheus Operator. They bear the labels by which its `prometheuses` choose monitors.
pub fn monitors(prometheuses: &[Value]) -> [Value; 3] {
    let namespace = Part::Serving.namespace();
    let monitor = |name: &str, port: &str, namespaces: Value, pods: Value| {
        let mut monitor = POD_MONITOR.named(name);
        monitor["metadata"]["namespace"] = namespace.into();
        monitor["spec"] = json!({
            "namespaceSelector": namespaces,
            "selector": pods,
            "podMetricsEndpoints": [{"port": port, "interval": "15s"}],
        });
        for (key, value) in
            prometheuses.iter().flat_map(|prometheus| entries(&prometheus["spec"]["podMonitorSelector"]["matchLabels"]))
        {
            set_label(&mut monitor, key, value.clone());
        }
        monitor
    };
    let of_functions = json!({"matchExpressions": [{"key": "serving.knative.dev/revision", "operator": "Exists"}]});
    let component = |app: &str| {
        let pods = json!({"matchLabels": {"app": app}});
        monitor(&format!("funcboard-{app}"), "metrics", json!({"matchNames": [namespace]}), pods)
    };
    [
        monitor("funcboard-functions", "http-usermetric", json!({"any": true}), of_functions),
        component("autoscaler"),
        component("activator"),
    ]
}
