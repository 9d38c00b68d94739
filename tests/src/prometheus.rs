//! A real Prometheus or VictoriaMetrics, with a known past or a live target.

use std::{collections::BTreeMap, process::Command};

use crate::{
    equals, eventually, http_client,
    process::{Daemon, free_port, run},
};

pub struct Prometheus {
    pub port: u16,
    pub url: String,
    _daemon: Daemon,
}

/// Samples every 15 s, at times counted from now. They reach into the future, so that they last as
/// long as a test.
pub struct History {
    now: i64,
    /// They are grouped by metric name, since OpenMetrics wants a family's lines together.
    lines: BTreeMap<String, String>,
}

impl Default for History {
    fn default() -> Self {
        Self { now: funcboard_cluster::now(), lines: BTreeMap::new() }
    }
}

impl History {
    pub const ALWAYS: std::ops::Range<i64> = -5_400..900;

    /// The time that the others are counted from.
    pub fn now(&self) -> i64 {
        self.now
    }

    /// `labels` is written with single quotes.
    pub fn add(
        &mut self,
        name: &str,
        labels: &str,
        during: std::ops::Range<i64>,
        value: impl Fn(i64) -> f64,
    ) {
        let lines = self.lines.entry(name.to_owned()).or_default();
        let labels = labels.replace('\'', "\"");
        for offset in during.step_by(15) {
            *lines += &format!("{name}{{{labels}}} {} {}\n", value(offset), self.now + offset);
        }
    }

    /// Returns a line for each sample, with its time in seconds.
    fn text(&self) -> String {
        self.lines.values().map(String::as_str).collect()
    }
}

impl Prometheus {
    pub async fn with_history(history: &History) -> Self {
        Self::with_history_on("127.0.0.1", history).await
    }

    pub async fn with_history_on(host: &str, history: &History) -> Self {
        Self::start(Self::load(history), host, "{}").await
    }

    /// Starts VictoriaMetrics with its default limits.
    pub async fn victoria_metrics(history: &History) -> Self {
        let daemon = Daemon::prepare();
        let port = free_port();
        daemon.start(
            Command::new("victoria-metrics")
                .args(["-storageDataPath=data", &format!("-httpListenAddr=127.0.0.1:{port}")]),
        );
        let store = Self::when_ready(daemon, "127.0.0.1", port, "/health").await;
        store.import_into_victoria_metrics(history).await;
        store
    }

    /// Waits until every sample can be read back.
    async fn import_into_victoria_metrics(&self, history: &History) {
        let url = &self.url;
        // VictoriaMetrics reads times as milliseconds.
        let lines = history.text().replace('\n', "000\n");
        let samples = lines.lines().count();
        let client = http_client().build().unwrap();
        let import = client.post(format!("{url}/api/v1/import/prometheus")).body(lines);
        import.send().await.unwrap().error_for_status().unwrap();

        let end = history.now + 86_400;
        let export_url =
            format!("{url}/api/v1/export?format=prometheus&end={end}&match[]={{__name__!=''}}");
        eventually(async || {
            client.get(format!("{url}/internal/force_flush")).send().await.unwrap();
            let exported = client.get(&export_url).send().await.unwrap().text().await.unwrap();
            equals(exported.lines().count(), samples)
        })
        .await;
    }

    /// Every query also reads from the Prometheus at `other`.
    pub async fn reading_from(other: std::net::SocketAddr, history: &History) -> Self {
        let configuration =
            format!("remote_read: [{{url: 'http://{other}/api/v1/read', read_recent: true}}]");
        Self::start(Self::load(history), "127.0.0.1", &configuration).await
    }

    fn load(history: &History) -> Daemon {
        let daemon = Daemon::prepare();
        daemon.write("history", history.text() + "# EOF\n");
        run(Command::new("promtool")
            .current_dir(daemon.folder())
            .args("tsdb create-blocks-from openmetrics history data".split(' ')));
        daemon
    }

    pub async fn scraping(target: std::net::SocketAddr) -> Self {
        let job = format!(
            "{{job_name: queue-proxy, scrape_interval: 1s, \
             static_configs: [{{targets: ['{target}']}}]}}"
        );
        Self::start(Daemon::prepare(), "127.0.0.1", &format!("scrape_configs: [{job}]")).await
    }

    async fn start(daemon: Daemon, host: &str, configuration: &str) -> Self {
        let port = free_port();
        daemon.write("prometheus.yml", configuration);
        let flags = format!(
            "--config.file=prometheus.yml --storage.tsdb.path=data \
             --web.listen-address={host}:{port}"
        );
        daemon.start(Command::new("prometheus").args(flags.split(' ')));
        Self::when_ready(daemon, host, port, "/-/ready").await
    }

    async fn when_ready(daemon: Daemon, host: &str, port: u16, probe: &str) -> Self {
        let url = format!("http://{host}:{port}");
        let client = http_client().build().unwrap();
        eventually(async || {
            let reply = client.get(format!("{url}{probe}")).send().await;
            let ready = reply.and_then(|reply| reply.error_for_status());
            ready.map_err(|error| format!("{error}\n{}", daemon.read("stderr")))
        })
        .await;
        Self { port, url, _daemon: daemon }
    }

    /// How many queries it has answered.
    pub async fn queries(&self) -> u64 {
        let client = http_client().build().unwrap();
        let reply = client.get(format!("{}/metrics", self.url)).send().await.unwrap();
        let text = reply.text().await.unwrap();
        let counters = text.lines().filter(|line| {
            line.starts_with("prometheus_http_requests_total") && line.contains("/api/v1/query")
        });
        counters.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }
}
