//! Plays the kubelet's log endpoint behind the real API server.

use std::{io::Write, process::Command};

use serde_json::json;
use tokio::sync::OnceCell;

use crate::{
    api_server::ApiServer,
    contains, eventually,
    process::{Daemon, free_port},
};

/// The node that the tests' pods are bound to.
const NODE: &str = "node";
/// Serves the file `POD.CONTAINER`, or `POD.CONTAINER.previous`. It follows only a file that has
/// `.open` beside it.
const SERVER: &str = r#"
const fs = require("fs"), [cert, key, port] = process.argv.slice(1);
require("https").createServer({ cert: fs.readFileSync(cert), key: fs.readFileSync(key) }, (request, reply) => {
  const url = new URL(request.url, "https://kubelet"), asked = (name) => url.searchParams.get(name) === "true";
  const file = url.pathname.split("/").slice(3).join(".") + (asked("previous") ? ".previous" : "");
  const read = () => (fs.existsSync(file) ? fs.readFileSync(file, "utf8") : "");
  const tail = url.searchParams.get("tailLines");
  let sent = tail ? read().split(/(?<=\n)/).slice(0, -tail).join("").length : 0;
  const send = () => {
    const text = read();
    reply.write(text.slice(sent));
    sent = text.length;
    if (asked("follow") && fs.existsSync(file + ".open") && !reply.destroyed) setTimeout(send, 50); else reply.end();
  };
  send();
}).listen(port, "127.0.0.1", () => console.log("listening"));
"#;

pub struct Kubelet(Daemon);

impl Kubelet {
    pub async fn shared() -> &'static Self {
        static KUBELET: OnceCell<Kubelet> = OnceCell::const_new();
        KUBELET.get_or_init(Self::start).await
    }

    /// Starts the server, and registers it with the shared API server as the kubelet of [`NODE`].
    async fn start() -> Self {
        let server = ApiServer::shared().await;
        let daemon = Daemon::prepare();
        let port = free_port();
        let (certificate, key) = server.authority.issue("kubelet", "IP:127.0.0.1");
        daemon.start(
            Command::new("node")
                .args(["-e", SERVER])
                .args([certificate, key])
                .arg(port.to_string()),
        );
        eventually(async || contains(daemon.read("stdout"), "listening")).await;
        let node = json!({
            "metadata": {"name": NODE},
            "status": {
                "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
                "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
            },
        });
        server.create("/api/v1/nodes", &node).await;
        Self(daemon)
    }

    pub async fn bind(&self, namespace: &str, pod: &str) {
        let binding = json!({"metadata": {"name": pod}, "target": {"kind": "Node", "name": NODE}});
        ApiServer::shared()
            .await
            .create(&format!("/api/v1/namespaces/{namespace}/pods/{pod}/binding"), &binding)
            .await;
    }

    /// Each line of a container's log, with its time in nanoseconds, as a shipper would read it.
    pub fn written(&self, pod: &str, container: &str) -> Vec<(i128, String)> {
        let parse_line = |line: &str| {
            let (time, text) = line.split_once(' ').unwrap();
            (time.parse::<jiff::Timestamp>().unwrap().as_nanosecond(), text.to_owned())
        };
        self.0.read(&format!("{pod}.{container}")).lines().map(parse_line).collect()
    }

    /// Adds lines to a container's log. `container` may end in `.previous`, or in `.open` to keep
    /// the log open.
    pub fn write(&self, pod: &str, container: &str, lines: &str) {
        let path = self.0.folder().join(format!("{pod}.{container}"));
        let mut file = std::fs::File::options().create(true).append(true).open(path).unwrap();
        let timestamped: String =
            lines.lines().map(|line| format!("{} {line}\n", jiff::Timestamp::now())).collect();
        file.write_all(timestamped.as_bytes()).unwrap();
    }
}
