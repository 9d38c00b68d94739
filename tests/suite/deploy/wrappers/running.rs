//! Runs one function in its wrapper, and reads the wrapper's log.

use std::process::{Child, Command};

use funcboard_tests::{
    contains, eventually,
    gateway::{Home, binary},
    http_client,
    process::{Daemon, free_port, run},
};
use reqwest::RequestBuilder;
use serde_json::Value;

use super::{command, functions::Function};
use crate::deploy::home_with_runtimes;

pub struct Running {
    pub function: &'static Function,
    home: Home,
    pub daemon: Daemon,
    pub process: Child,
    pub port: u16,
}

/// When the tests run as root, this command runs as a pod's user. That user may still read the
/// languages, wherever they were fetched to.
fn as_user(home: &Home) -> Command {
    if run(Command::new("id").arg("-u")) != "0\n" {
        return home.command("env");
    }
    static SHARED: std::sync::Once = std::sync::Once::new();
    // Other tests write there meanwhile, so a file may be gone by the time that its turn comes.
    SHARED.call_once(|| {
        _ = Command::new("chmod")
            .args(["-Rf", "a+rwX"])
            .arg(binary().with_file_name("go-cache"))
            .status()
    });
    let mut command = home.command("setpriv");
    command.args([
        "--reuid=1000",
        "--regid=1000",
        "--clear-groups",
        "--securebits=+no_setuid_fixup",
    ]);
    command.args(["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]);
    command
}

impl Running {
    pub async fn start(function: &'static Function, timeout_seconds: &str) -> Self {
        let home = home_with_runtimes();
        for (name, text) in function.files {
            home.write(&format!("source/{name}"), text);
        }
        run(home.command("sh").args(["-c", "mkdir -m 777 home && chmod 755 . source/*"]));
        let port = free_port();
        let words = command::wrapper(function.language);
        let mut command = as_user(&home);
        command
            .args(words)
            .current_dir(home.path().join("source"))
            .envs(function.variables.iter().copied());
        command.envs([
            ("HOME", home.path().join("home")),
            ("TMPDIR", home.path().join("home")),
            ("GATES", home.path().into()),
        ]);
        command.envs([
            ("PORT", port.to_string().as_str()),
            ("FUNCBOARD_HOST", "127.0.0.1"),
            ("FUNCBOARD_TIMEOUT", timeout_seconds),
        ]);
        command.env("NODE_PATH", command::tools("frameworks/node_modules"));
        command.env("PYTHONPATH", command::tools("python/frameworks"));
        let daemon = Daemon::prepare();
        let process = daemon.spawn(&mut command);
        eventually(async || {
            contains(daemon.read("stdout"), "listening").map_err(|_| daemon.read("stderr"))
        })
        .await;
        Self { function, home, daemon, process, port }
    }

    pub fn post(&self, target: &str, request_id: &str) -> RequestBuilder {
        let url = format!("http://127.0.0.1:{}{target}", self.port);
        http_client().build().unwrap().post(url).header("x-request-id", request_id)
    }

    pub async fn until_waiting(&self, gate: &str) {
        eventually(async || contains(self.daemon.read("stdout"), gate)).await;
    }

    pub fn open_gate(&self, gate: &str) {
        self.home.write(gate, "");
    }

    pub fn failures(&self) -> Vec<Value> {
        self.daemon
            .read("stderr")
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    /// Waits for the log's first line that has this value in this field.
    pub async fn failure_with(&self, field: &str, value: &str) -> Value {
        let find = || self.failures().into_iter().find(|line| line[field] == value);
        eventually(async || {
            find().ok_or_else(|| format!("no {value} in:\n{}", self.daemon.read("stderr")))
        })
        .await
    }

    pub async fn failure_of(&self, request_id: &str) -> Value {
        self.failure_with("request_id", request_id).await
    }
}
