//! Plays every revision's queue-proxy for one real Prometheus, which the tests share.

use std::{collections::BTreeMap, sync::Mutex};

use axum::{Router, routing::get};
use funcboard_tests::{contains, eventually, http_client, prometheus::Prometheus};
use tokio::sync::OnceCell;

const METRIC: &str = "http_server_request_duration_seconds";

/// The number of requests so far, keyed by the labels of their series.
static REQUESTS: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

pub struct Counters {
    pub prometheus: Prometheus,
}

impl Counters {
    pub async fn shared() -> &'static Self {
        static COUNTERS: OnceCell<Counters> = OnceCell::const_new();
        let start = async || {
            let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let address = listener.local_addr().unwrap();
            // It needs a thread of its own, since a test's runtime ends with that test.
            std::thread::spawn(move || serve(listener));
            Self { prometheus: Prometheus::scraping(address).await }
        };
        COUNTERS.get_or_init(start).await
    }

    pub async fn until_scraped(&self, namespace: &str) {
        let query = format!("{METRIC}_count{{k8s_namespace_name='{namespace}'}}");
        let endpoint = format!("{}/api/v1/query", self.prometheus.url);
        let url = url::Url::parse_with_params(&endpoint, [("query", query)]).unwrap();
        let client = http_client().build().unwrap();
        eventually(async || {
            contains(client.get(url.clone()).send().await.unwrap().text().await.unwrap(), METRIC)
        })
        .await;
    }
}

pub fn count(namespace: &str, function: &str, revision: &str, status: u16, requests: u64) {
    let labels = format!(
        r#"kn_route_tag="kn:disabled",k8s_namespace_name="{namespace}",kn_service_name="{function}",kn_revision_name="{revision}",http_response_status_code="{status}""#
    );
    // As in Knative, a series only appears with its first request.
    if requests > 0 {
        *REQUESTS.lock().unwrap().entry(labels).or_default() += requests;
    }
}

/// Every request takes between 100 and 250 ms.
fn exposition() -> String {
    let mut text = String::new();
    for (labels, requests) in REQUESTS.lock().unwrap().iter() {
        text += &format!("{METRIC}_count{{{labels}}} {requests}\n");
        for (bound, requests) in [("0.1", 0), ("0.25", *requests), ("+Inf", *requests)] {
            text += &format!("{METRIC}_bucket{{{labels},le=\"{bound}\"}} {requests}\n");
        }
    }
    text
}

#[tokio::main(flavor = "current_thread")]
async fn serve(listener: std::net::TcpListener) {
    listener.set_nonblocking(true).unwrap();
    let metrics = get(async || ([("content-type", "text/plain; version=0.0.4")], exposition()));
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    axum::serve(listener, Router::new().route("/metrics", metrics)).await.unwrap();
}
