//! Whether Prometheus answers, and which of Knative's metrics it holds.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use funcboard_api::{Function, FunctionKey, NoDataReason, SetupCheck};
use funcboard_cluster::{
    Cluster,
    invoke::curl::shell_quote,
    metrics::{Survey, survey_metrics},
};
use funcboard_knative::metrics::{CLUSTER_LABELS, Finding};
use funcboard_kubernetes::{
    json::{namespace_of, text},
    resource::POD,
};
use serde_json::Value;

use super::{METRICS, PROMETHEUS, settings};
use crate::{
    check::some_of,
    part::Part,
    scrape::{self, SCRAPE_CONFIG},
};

const MAX_NAMESPACES: usize = 20;

pub async fn check(cluster: &Cluster, functions: &[Arc<Function>]) -> [SetupCheck; 2] {
    // Findings hold for a whole namespace, so one function stands for each.
    let by_namespace: BTreeMap<_, _> = functions
        .iter()
        .filter_map(|function| Some((&function.namespace, function.key().ok()?)))
        .collect();
    let mut keys: Vec<_> = by_namespace.into_values().take(MAX_NAMESPACES).collect();
    let has_functions = !keys.is_empty();
    // With no function that the user has read, a query only shows that Prometheus answers.
    if !has_functions && let Ok(placeholder) = FunctionKey::new("default", "none") {
        keys.push(placeholder);
    }
    let namespaces = Vec::from_iter(keys.iter().map(|key| key.namespace().to_owned()));
    let (answer, observability) =
        tokio::join!(survey_metrics(cluster, keys), settings(cluster, "config-observability"));
    let (prometheus, findings) = match answer {
        Ok(survey) if has_functions => (judge_store(&survey), Ok(survey.findings)),
        Ok(survey) => (
            judge_store(&survey),
            Err("There are no functions yet, so there are no metrics to check."),
        ),
        Err(why) => {
            let check = match why.reason {
                NoDataReason::NotConfigured => PROMETHEUS.warning(why.message, why.next_step),
                _ => PROMETHEUS.failed(why.message, why.next_step),
            };
            (check, Err("This needs Prometheus."))
        }
    };
    let lacks_series =
        findings.as_ref().is_ok_and(|found| found.len() < Finding::OF_SCRAPING.len());
    if lacks_series && let Some(warning) = check_may_list_pods(cluster, namespaces).await {
        return [prometheus, warning];
    }
    [prometheus, judge(findings, observability.as_ref())]
}

/// Warns if the store holds several clusters, because their namespaces of the same name would be
/// added up.
fn judge_store(Survey { source, clusters, .. }: &Survey) -> SetupCheck {
    for label in CLUSTER_LABELS {
        let values: BTreeSet<_> = clusters
            .iter()
            .map(|series| series.label(label))
            .filter(|value| !value.is_empty())
            .collect();
        if values.len() > 1
            && let Some(first) = values.first()
        {
            let names = some_of(&Vec::from_iter(values.iter().map(|value| (*value).to_owned())), 5);
            let check = PROMETHEUS.warning(
                format!(
                    "{source} has these namespaces from several clusters, and their figures are \
                     added up: {names}."
                ),
                "Name this environment's cluster in its prometheus, in funcboard.toml.",
            );
            return SetupCheck {
                snippet: format!("labels = {{ {label} = {} }}\n", Value::from(*first)),
                ..check
            };
        }
    }
    PROMETHEUS.ok(format!("{source} answers."))
}

/// kube-prometheus lets its Prometheus list pods in three namespaces only, so a PodMonitor finds
/// nothing elsewhere.
async fn check_may_list_pods(cluster: &Cluster, mut namespaces: Vec<String>) -> Option<SetupCheck> {
    let objects = cluster.objects();
    let prometheuses = objects.list(&scrape::PROMETHEUS, "", "").await.ok()??;
    let accounts = Vec::from_iter(prometheuses.iter().map(|prometheus| {
        (
            namespace_of(prometheus),
            prometheus["spec"]["serviceAccountName"].as_str().unwrap_or("default"),
        )
    }));
    let (account_namespace, account) = *accounts.first()?;
    namespaces.push(Part::Serving.namespace().to_owned());
    let mut unseen = Vec::new();
    for namespace in namespaces {
        let mut is_seen = false;
        for account in &accounts {
            is_seen |= objects.account_may(*account, "list", &POD, &namespace).await.ok()?;
        }
        if !is_seen {
            unseen.push(namespace);
        }
    }
    if unseen.is_empty() {
        return None;
    }
    let check = METRICS.warning(
        format!(
            "Prometheus may not list the pods in {}, so it scrapes none of them.",
            some_of(&unseen, 5)
        ),
        format!(
            "Let its ServiceAccount {account_namespace}/{account} read pods in every namespace."
        ),
    );
    let snippet = format!(
        "kubectl create clusterrole prometheus-pods --verb=get,list,watch \
         --resource=pods\nkubectl create clusterrolebinding prometheus-pods \
         --clusterrole=prometheus-pods --serviceaccount={}\n",
        shell_quote(&format!("{account_namespace}:{account}"))
    );
    Some(SetupCheck { snippet, ..check })
}

/// A kind of series that Knative exports only if a key in `config-observability` says so.
struct Export {
    finding: Finding,
    key: &'static str,
    description: &'static str,
}

const EXPORTS: [Export; 2] = [
    Export {
        finding: Finding::RequestsAreCounted,
        key: "request-metrics-protocol",
        description: "requests and latency",
    },
    Export { finding: Finding::PodsAreCounted, key: "metrics-protocol", description: "pod counts" },
];

fn is_switched_off(export: &Export, observability: Option<&Value>) -> bool {
    let Some(data) = observability else { return false };
    // Up to Knative 1.18 there were no such keys, and export was on. The ConfigMap's example tells
    // those versions apart.
    if text(&data["_example"]).contains("metrics.backend-destination") {
        return false;
    }
    matches!(text(&data[export.key]), "" | "none")
}

fn judge(findings: Result<Vec<Finding>, &str>, observability: Option<&Value>) -> SetupCheck {
    let holds = |finding| findings.as_ref().is_ok_and(|found| found.contains(&finding));
    let (present, absent): (Vec<_>, Vec<_>) =
        EXPORTS.into_iter().partition(|export| holds(export.finding));
    if absent.is_empty() && holds(Finding::ActivatorIsScraped) {
        return METRICS
            .ok("There are series for requests and latency, for pod counts, and from the \
                 activator.");
    }
    if absent.is_empty() {
        let check = METRICS.warning(
            "Nothing scrapes the activator, so requests that never reach a pod are not counted, \
             and the wait for a pod is not charted.",
            "Add the job knative-activator to Prometheus's configuration. If Funcboard installed \
             Knative beside the Prometheus Operator, run funcboard install-knative again instead.",
        );
        return SetupCheck { snippet: SCRAPE_CONFIG.into(), ..check };
    }
    let switches: String = absent
        .iter()
        .filter(|export| is_switched_off(export, observability))
        .map(|export| format!("{}: prometheus\n", export.key))
        .collect();
    if !switches.is_empty() {
        let fix = "Add this to the data of the ConfigMap knative-serving/config-observability.";
        return SetupCheck {
            snippet: switches,
            ..METRICS.warning("Knative's export of metrics is switched off.", fix)
        };
    }
    let check = match findings {
        Err(why) => SetupCheck {
            fix: "The charts need Prometheus to scrape these.".into(),
            ..METRICS.unknown(why)
        },
        Ok(_) => {
            let finding = match (&present[..], &absent[..]) {
                ([has], [lacks]) => {
                    format!(
                        "There are series for {}, but none for {} in the last day.",
                        has.description, lacks.description
                    )
                }
                _ => "Prometheus has no series from these functions in the last day.".to_owned(),
            };
            let switch = if observability.is_some() {
                ""
            } else {
                " From Knative 1.19, also set metrics-protocol and request-metrics-protocol in \
                 config-observability."
            };
            METRICS.warning(
                finding,
                format!(
                    "If a function has run in that time, have Prometheus scrape these.{switch}"
                ),
            )
        }
    };
    SetupCheck { snippet: SCRAPE_CONFIG.into(), ..check }
}

#[cfg(test)]
mod tests {
    use funcboard_api::CheckOutcome;
    use serde_json::json;

    use super::*;

    fn pods_only() -> Result<Vec<Finding>, &'static str> {
        Ok(vec![Finding::PodsAreCounted])
    }

    #[test]
    fn missing_series_are_blamed_on_an_export_that_is_off() {
        assert_eq!(
            judge(pods_only(), Some(&json!({}))).snippet,
            "request-metrics-protocol: prometheus\n"
        );
    }

    #[test]
    fn missing_series_are_blamed_on_scraping_if_the_export_is_on() {
        for on in [
            json!({"request-metrics-protocol": "grpc"}),
            json!({"_example": "metrics.backend-destination: x"}),
        ] {
            let check = judge(pods_only(), Some(&on));
            assert!(check.finding.contains("none for requests"), "{on}");
            assert_eq!(check.snippet, SCRAPE_CONFIG, "{on}");
        }
    }

    #[test]
    fn the_metrics_are_unknown_without_prometheus() {
        assert_eq!(judge(Err("No Prometheus."), None).outcome, CheckOutcome::Unknown);
    }

    #[test]
    fn the_metrics_are_whole_only_with_the_activator() {
        let all =
            [Finding::RequestsAreCounted, Finding::PodsAreCounted, Finding::ActivatorIsScraped];
        let outcome = |findings: &[Finding]| judge(Ok(findings.to_vec()), Some(&json!({}))).outcome;
        assert_eq!([outcome(&all), outcome(&all[..2])], [CheckOutcome::Ok, CheckOutcome::Warning]);
    }
}
