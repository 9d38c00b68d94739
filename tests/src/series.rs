//! The series that Knative exports, in each of its naming schemes.

use std::ops::Range;

use crate::prometheus::History;

#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    /// Every series has the older names, and labels that name its function.
    OpenCensus,
    /// The series have OpenTelemetry's names, and only `target_info` names the function.
    Scraped,
    /// This is `Scraped`, with the labels that the manual's scrape configuration and a PodMonitor
    /// add.
    ScrapedWithPod,
    /// This is `Scraped`, but with one job, which is named after the function.
    Pushed,
    /// This is `Pushed`, with the labels that name the function on every series.
    Promoted,
}

/// Adds one pod's series for `count(time)` requests, a tenth of them failing and all between 50 and
/// 100 ms. The activator sees the same requests again, and a second job scrapes the same pod.
pub fn add_pod(
    history: &mut History,
    scheme: Scheme,
    (namespace, name): (&str, &str),
    pod: &str,
    during: Range<i64>,
    count: impl Fn(i64) -> f64,
) {
    let identity = identity_labels(scheme, namespace, name, &format!("{name}-00001"));
    let jobs = if matches!(scheme, Scheme::Pushed | Scheme::Promoted) {
        vec![name]
    } else {
        vec!["pods", "services"]
    };
    for job in jobs {
        let mut target = format!("job='{job}',instance='{name}-{pod}'");
        if scheme == Scheme::ScrapedWithPod {
            target +=
                &format!(",namespace='{namespace}',pod='{name}-00001-deployment-6d4f9b7c8d-{pod}'");
        }
        let target_and_identity = format!("{target},{identity}");
        if scheme != Scheme::OpenCensus {
            history.add("target_info", &target_and_identity, during.clone(), |_| 1.0);
        }
        let labels = match scheme {
            Scheme::OpenCensus | Scheme::Promoted => target_and_identity,
            Scheme::Scraped | Scheme::ScrapedWithPod | Scheme::Pushed => target,
        };
        add_requests(history, scheme, &labels, during.clone(), &count);
    }

    let (counter, status_label) = if scheme == Scheme::OpenCensus {
        ("activator_request_count", "response_code")
    } else {
        ("http_server_request_duration_seconds_count", "http_response_status_code")
    };
    let labels =
        format!("job='activator',instance='activator-{pod}',{identity},{status_label}='200'");
    history.add(counter, &labels, during, count);
}

/// Returns the labels that say which revision a series is about.
fn identity_labels(scheme: Scheme, namespace: &str, name: &str, revision: &str) -> String {
    if scheme == Scheme::OpenCensus {
        format!("namespace_name='{namespace}',service_name='{name}',revision_name='{revision}'")
    } else {
        format!(
            "k8s_namespace_name='{namespace}',kn_service_name='{name}',\
             kn_revision_name='{revision}'"
        )
    }
}

/// Adds the counter and the histogram of one target's requests.
fn add_requests(
    history: &mut History,
    scheme: Scheme,
    labels: &str,
    during: Range<i64>,
    count: impl Fn(i64) -> f64,
) {
    let (counter, histogram, [lower_bound, upper_bound]) = if scheme == Scheme::OpenCensus {
        ("revision_request_count", "revision_request_latencies_bucket", ["50", "100"])
    } else {
        (
            "http_server_request_duration_seconds_count",
            "http_server_request_duration_seconds_bucket",
            ["0.05", "0.1"],
        )
    };
    for (code, share) in [(200, 0.9), (503, 0.1)] {
        let labels = if scheme == Scheme::OpenCensus {
            format!("{labels},response_code='{code}'")
        } else {
            format!("{labels},kn_route_tag='kn:disabled',http_response_status_code='{code}'")
        };
        history.add(counter, &labels, during.clone(), |time| share * count(time));
        for (bound, share_within) in [(lower_bound, 0.0), (upper_bound, share), ("+Inf", share)] {
            let bucket = format!("{labels},le='{bound}'");
            history.add(histogram, &bucket, during.clone(), |time| share_within * count(time));
        }
    }
}

/// Adds what the activator counts from Knative 1.19 on. Its `side` is `server` towards callers, and
/// `client` towards pods.
pub fn add_activator(
    history: &mut History,
    (namespace, name): (&str, &str),
    side: &str,
    status: &str,
    during: Range<i64>,
    count: impl Fn(i64) -> f64,
) {
    let labels = format!(
        "instance='activator',k8s_namespace_name='{namespace}',kn_service_name='{name}',\
         kn_revision_name='{name}-00001',http_response_status_code='{status}'"
    );
    history.add(&format!("http_{side}_request_duration_seconds_count"), &labels, during, count);
}

/// Adds gauges of three pods requested and two ready, while `desired` says something else.
pub fn add_autoscaler(history: &mut History, scheme: Scheme, (namespace, name): (&str, &str)) {
    let names = if scheme == Scheme::OpenCensus {
        ["autoscaler_requested_pods", "autoscaler_actual_pods", "autoscaler_desired_pods"]
    } else {
        ["kn_revision_pods_requested", "kn_revision_pods_count", "kn_revision_pods_desired"]
    };
    let labels = identity_labels(scheme, namespace, name, "r");
    for (metric, value) in names.into_iter().zip([3.0, 2.0, 9.0]) {
        history.add(metric, &labels, History::ALWAYS, |_| value);
    }
}

pub fn two_a_second(time: i64) -> f64 {
    2.0 * (time + 6_000) as f64
}
