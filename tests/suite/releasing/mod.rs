//! Checks, guarded rollouts, promotion and GitLab's reports, against kube-apiserver and a real
//! Prometheus.

mod checks;
mod counters;
mod drivers;
mod gitlab;
mod local;
mod plan_comment;
mod promotion;
mod rollouts;
mod serving;
mod traffic;

use std::process::{Child, Command};

use funcboard_api::{Rollout, RolloutPhase};
use funcboard_tests::{
    gateway::{Outcome, binary},
    process::{Daemon, run},
    *,
};
use serde_json::Value;

use self::{counters::Counters, serving::Serving};
use crate::deploy::Site;

const FUNCTION: &str = "shop-orders";
/// With requests, this rollout is over in seconds. With none, it stays at its one step.
const ONE_STEP: &str = "rollout: {steps: [50], wait: 1s}";

/// A repository whose namespace has a stand-in for Knative.
struct Release {
    site: Site,
    serving: Serving,
    prometheus: String,
}

impl Release {
    async fn new() -> Self {
        let site = Site::new().await;
        let serving = Serving::start(site.server, &site.namespace).await;
        Self { site, serving, prometheus: Counters::shared().await.prometheus.url.clone() }
    }

    /// A first revision serves, and Prometheus has counted its requests.
    async fn with_counted_revision() -> Self {
        let release = Self::new().await;
        release.deploy("good-1", "").await.success();
        Counters::shared().await.until_scraped(&release.site.namespace).await;
        release
    }

    /// The image's tag says how the revision behaves: see [`Serving`].
    fn define(&self, tag: &str, keys: &str) {
        self.site.define(&format!("  orders: {{image: 'r.invalid/orders:{tag}', {keys}}}\n"));
    }

    fn with_flags<'a>(&'a self, arguments: &[&'a str]) -> Vec<&'a str> {
        let flags = [
            "-n",
            &self.site.namespace,
            "--ingress",
            &self.serving.ingress,
            "--prometheus",
            &self.prometheus,
        ];
        [arguments, &flags].concat()
    }

    async fn run(&self, arguments: &[&str]) -> Outcome {
        self.site.home.run(&self.with_flags(arguments)).await
    }

    async fn json(&self, arguments: &[&str]) -> Value {
        let outcome = self.run(&[arguments, &["-o", "json"]].concat()).await.success();
        serde_json::from_str(&outcome.stdout).unwrap()
    }

    async fn deploy(&self, tag: &str, keys: &str) -> Outcome {
        self.define(tag, keys);
        self.run(&["deploy"]).await
    }

    fn start(&self, arguments: &[&str]) -> BackgroundCommand {
        let output = Daemon::prepare();
        let process =
            output.spawn(self.site.home.command(binary()).args(self.with_flags(arguments)));
        BackgroundCommand { process, output }
    }

    /// Starts a deploy whose canary has half of the traffic, and stays there until the function
    /// gets requests again.
    async fn deploy_halfway(&self) -> BackgroundCommand {
        self.serving.send_requests(false);
        self.define("good-2", ONE_STEP);
        let deploy = self.start(&["deploy"]);
        self.until_routed("1 50%, 2 50%").await;
        deploy
    }

    async fn until_routed(&self, expected: &str) {
        eventually(async || {
            equals(self.serving.routes(FUNCTION).last().map(String::as_str), Some(expected))
        })
        .await;
    }

    async fn rollout(&self) -> Rollout {
        serde_json::from_value(self.json(&["rollout", "status", FUNCTION]).await).unwrap()
    }

    async fn phase(&self) -> RolloutPhase {
        self.rollout().await.mark.phase
    }

    async fn patch(&self, patch: Value) {
        self.site.server.patch(&self.site.path("services", FUNCTION), patch).await;
    }
}

/// A command that runs beside the test.
struct BackgroundCommand {
    process: Child,
    output: Daemon,
}

impl BackgroundCommand {
    fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.id())]));
    }

    async fn until_said(&self, part: &str) {
        eventually(async || contains(self.output.read("stderr"), part)).await;
    }

    fn has_ended(&mut self) -> bool {
        self.process.try_wait().unwrap().is_some()
    }

    async fn end(mut self) -> Outcome {
        let status =
            eventually(async || self.process.try_wait().unwrap().ok_or(self.output.read("stderr")))
                .await;
        Outcome {
            succeeded: status.success(),
            stdout: self.output.read("stdout"),
            stderr: self.output.read("stderr"),
        }
    }
}
