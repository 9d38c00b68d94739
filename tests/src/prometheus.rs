//! A real Prometheus, with a known past or a live target.

use std::{collections::BTreeMap, process::Command};

use crate::{
    eventually, http_client,
    process::{Daemon, free_port, run},
};

pub struct Prometheus {
    pub port: u16,
    pub url: String,
    _daemon: Daemon,
}

/// Samples every 15 s, at times counted from now. They reach into the future, so that they last as long as a test.
pub struct History {
    now: i64,
    /// By metric name, since OpenMetrics wants a family's lines together.
    lines: BTreeMap<String, String>,
}

impl Default for History {
    fn default() -> Self {
        Self { now: funcboard_cluster::now(), lines: BTreeMap::new() }
    }
}

impl History {
    pub const ALWAYS: std::ops::Range<i64> = -5_400..900;

    /// `labels` is written with single quotes.
    pub fn add(&mut self, name: &str, labels: &str, during: std::ops::Range<i64>, value: impl Fn(i64) -> f64) {
        let lines = self.lines.entry(name.to_owned()).or_default();
        let labels = labels.replace('\'', "\"");
        for offset in during.step_by(15) {
            *lines += &format!("{name}{{{labels}}} {} {}\n", value(offset), self.now + offset);
        }
    }
}

impl Prometheus {
    pub async fn with_history(history: &History) -> Self {
        Self::with_history_on("127.0.0.1", history).await
    }

    pub async fn with_history_on(host: &str, history: &History) -> Self {
        Self::start(Self::load(history), host, "{}").await
    }

    /// Every query also reads from the Prometheus at `other`.
    pub async fn reading_from(other: std::net::SocketAddr, history: &History) -> Self {
        let configuration = format!("remote_read: [{{url: 'http://{other}/api/v1/read', read_recent: true}}]");
        Self::start(Self::load(history), "127.0.0.1", &configuration).await
    }

    fn load(history: &History) -> Daemon {
        let daemon = Daemon::prepare();
        daemon.write("history", history.lines.values().cloned().collect::<String>() + "# EOF\n");
        run(Command::new("promtool")
            .current_dir(daemon.folder())
            .args("tsdb create-blocks-from openmetrics history data".split(' ')));
        daemon
    }

    pub async fn scraping(target: std::net::SocketAddr) -> Self {
        let job =
            format!("{{job_name: queue-proxy, scrape_interval: 1s, static_configs: [{{targets: ['{target}']}}]}}");
        Self::start(Daemon::prepare(), "127.0.0.1", &format!("scrape_configs: [{job}]")).await
    }

    async fn start(daemon: Daemon, host: &str, configuration: &str) -> Self {
        let port = free_port();
        daemon.write("prometheus.yml", configuration);
        let flags = format!("--config.file=prometheus.yml --storage.tsdb.path=data --web.listen-address={host}:{port}");
        daemon.start(Command::new("prometheus").args(flags.split(' ')));
        let url = format!("http://{host}:{port}");
        let client = http_client().build().unwrap();
        eventually(async || {
            let ready = client.get(format!("{url}/-/ready")).send().await.and_then(|reply| reply.error_for_status());
            ready.map_err(|error| format!("{error}\n{}", daemon.read("stderr")))
        })
        .await;
        Self { port, url, _daemon: daemon }
    }

    /// How many range queries it has answered.
    pub async fn queries(&self) -> u64 {
        let text = http_client()
            .build()
            .unwrap()
            .get(format!("{}/metrics", self.url))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        let counters = text
            .lines()
            .filter(|line| line.starts_with("prometheus_http_requests_total") && line.contains("query_range"));
        counters.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }
}
