//! Sends a function its checks, and gathers what explains one that fails.

use std::{sync::Arc, time::Duration};

use funcboard_api::{
    FunctionKey, Invocation, LogSelection, ParsedLine, Reply, Result,
    check::{Check, quote},
    fold_lines,
};
use serde::Serialize;
use tokio::time::{Instant, sleep, timeout_at};

use super::DEFAULT_START_TIMEOUT;
use crate::{
    Cluster,
    feed::{read_detail, subscribe_to_function},
    invoke::prepare_invocation,
    logs::read_logs,
};

/// Knative's activator and queue-proxy answer a request with these headers themselves.
const PROBE_HEADERS: [(&str, &str); 2] =
    [("K-Network-Probe", "probe"), ("K-Network-Hash", "funcboard")];
const PROBE_TIMEOUT: Duration = Duration::from_secs(15);
const PROBE_PAUSE: Duration = Duration::from_millis(300);
/// A line reaches the kubelet's file a little after the reply has left.
const LOG_DELAY: Duration = Duration::from_millis(500);
const MAX_LOG_LINES: usize = 40;

#[derive(Clone, Debug, Serialize)]
pub struct CheckResult {
    pub function: String,
    pub check: String,
    pub seconds: f64,
    /// Why it has failed. It is absent for one that has passed.
    pub failure: Option<String>,
    /// The beginning of the body of a reply that has failed.
    pub reply: Option<String>,
    /// What the function logged for a call that has failed.
    pub log: Vec<String>,
}

impl CheckResult {
    /// The summary quotes neither the reply nor the log, so it may be stored in the Service.
    pub fn summary(&self) -> Option<String> {
        Some(format!("The check {} has failed. {}", self.check, self.failure.as_ref()?))
    }

    /// The reply and the log, each on lines of its own.
    pub fn details(&self) -> String {
        let mut lines =
            Vec::from_iter(self.reply.iter().map(|reply| format!("Its reply: {reply}")));
        if !self.log.is_empty() {
            lines.push("Its log:".into());
            lines.extend(self.log.iter().map(|line| format!("  {line}")));
        }
        lines.join("\n")
    }
}

/// Sends each check once, in order, to the tag or else to the live traffic.
pub async fn run_checks(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    checks: &[Check],
    tag: Option<&str>,
) -> Vec<CheckResult> {
    wait_for_ingress(cluster, key, tag).await;
    let mut results = Vec::new();
    for check in checks {
        results.push(run_check(cluster, key, check, tag).await);
    }
    results
}

/// Sends the checks to the live traffic once this generation serves, and none if it fails or is
/// replaced first.
pub async fn run_checks_when_ready(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    generation: i64,
    checks: &[Check],
) -> Result<Vec<CheckResult>> {
    let mut views = subscribe_to_function(cluster, key)?;
    let deadline = Instant::now() + DEFAULT_START_TIMEOUT;
    while let Ok(view) = timeout_at(deadline, views.next()).await {
        let Some(detail) = view.detail else { continue };
        let function = &detail.function;
        if function.generation > generation {
            break;
        }
        if function.generation == generation && !function.rolling_out && !function.rollout_failed {
            return Ok(run_checks(cluster, key, checks, None).await);
        }
    }
    Ok(Vec::new())
}

async fn call(cluster: &Cluster, key: &FunctionKey, invocation: &Invocation) -> Result<Reply> {
    prepare_invocation(cluster, key, invocation).await?.send().await
}

/// Some ingresses report a new host before they route it, and a check must not be sent twice.
async fn wait_for_ingress(cluster: &Cluster, key: &FunctionKey, tag: Option<&str>) {
    let headers = PROBE_HEADERS.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let probe = Invocation { headers, tag: tag.map(str::to_owned), ..Invocation::default() };
    let began = Instant::now();
    loop {
        let reply = call(cluster, key, &probe).await;
        let is_unrouted = reply.is_ok_and(|reply| [404, 502, 503].contains(&reply.status));
        if !is_unrouted || began.elapsed() >= PROBE_TIMEOUT {
            return;
        }
        sleep(PROBE_PAUSE).await;
    }
}

async fn run_check(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    check: &Check,
    tag: Option<&str>,
) -> CheckResult {
    let call_id = format!("{:012x}", fastrand::u64(..1 << 48));
    let mut invocation = Invocation { tag: tag.map(str::to_owned), ..check.invocation.clone() };
    for name in ["Funcboard-Call", "X-Request-Id"] {
        let is_set = invocation.headers.iter().any(|(header, _)| header.eq_ignore_ascii_case(name));
        if !is_set {
            invocation.headers.push((name.to_owned(), call_id.clone()));
        }
    }
    let sent_at = jiff::Timestamp::now().as_microsecond();
    let began = Instant::now();
    let reply = call(cluster, key, &invocation).await;
    let mut result = CheckResult {
        function: key.name().to_owned(),
        check: check.title(),
        seconds: began.elapsed().as_secs_f64(),
        failure: match &reply {
            Ok(reply) => check.expectation.objection(reply),
            Err(error) => Some(error.to_string()),
        },
        reply: None,
        log: Vec::new(),
    };
    if result.failure.is_some()
        && let Ok(reply) = &reply
    {
        sleep(LOG_DELAY).await;
        result.reply = Some(quote(reply));
        result.log = match log_of_call(cluster, key, tag, &call_id, sent_at).await {
            Ok(log) => log,
            Err(error) => vec![format!("(It cannot be read. {})", error.message)],
        };
    }
    result
}

/// Reads the lines that carry the call's ID. A tagged revision gets no other calls, so there every
/// line since `sent_at` belongs to this one.
async fn log_of_call(
    cluster: &Arc<Cluster>,
    key: &FunctionKey,
    tag: Option<&str>,
    call_id: &str,
    sent_at: i64,
) -> Result<Vec<String>> {
    let detail = read_detail(cluster, key).await?;
    let revision = detail
        .tags
        .iter()
        .find(|tagged| Some(tagged.name.as_str()) == tag)
        .and_then(|tagged| tagged.revision.clone());
    let is_only_call = revision.is_some();
    let selection = LogSelection { revision, ..LogSelection::default() };
    let lines = read_logs(cluster, key, &selection, 1_000).await?.lines;
    let mut log = Vec::new();
    for entry in fold_lines(lines.into_iter().map(|line| Arc::new(ParsedLine::new(line)))) {
        let first = &entry.first;
        if first.line.text.contains(call_id) || (is_only_call && first.line.at >= sent_at) {
            if first.stack.is_some() {
                log.push(first.message().to_owned());
            }
            log.extend(entry.trace().lines().map(str::to_owned));
        }
    }
    log.truncate(MAX_LOG_LINES);
    Ok(log)
}
