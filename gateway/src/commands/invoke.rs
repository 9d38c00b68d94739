//! `funcboard invoke`

use std::{
    io::{IsTerminal, Read},
    process::ExitCode,
};

use anyhow::{Context, Result};
use clap::Args;
use funcboard_api::{
    CloudEvent, EventMode, Invocation, MAX_BODY_BYTES, Payload, Reply, check::Expectation,
    check_body_size, parse_header,
};
use funcboard_cluster::invoke::prepare_invocation;

use super::find::find_function;
use crate::{
    project::{LocalFlag, Selection},
    terminal::{output, printable, remark},
};

/// Send a function one request and print its reply
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard invoke hello --path '/greet?name=Ada'\n  \
                        funcboard invoke checkout -e staging --tag canary -d @basket.json\n  \
                        funcboard invoke order-events --ce-type shop.order.paid -d '{\"order\": \
                        7}'")]
pub struct Invoke {
    /// NAME, or NAMESPACE/NAME
    name: String,
    /// [default: GET, or POST with data]
    #[arg(short = 'X', long, value_name = "METHOD")]
    method: Option<String>,
    /// Path and query
    #[arg(long, default_value = "/")]
    path: String,
    /// 'Name: value'; may be repeated
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// The body; @FILE reads a file, and @- standard input
    #[arg(short, long, value_name = "DATA|@FILE", allow_hyphen_values = true)]
    data: Option<String>,
    /// A traffic tag to call instead of live traffic
    #[arg(long)]
    tag: Option<String>,
    /// Send a mock event: gitlab-push, gitlab-tag, gitlab-merge-request, gitlab-issue,
    /// gitlab-comment, gitlab-pipeline, schedule or custom. --data replaces its data
    #[arg(long, value_name = "NAME", conflicts_with_all = ["method", "ce_type"])]
    event: Option<String>,
    /// Send a CloudEvent of this type, with the body as its data
    #[arg(long, value_name = "TYPE", conflicts_with = "method")]
    ce_type: Option<String>,
    /// The event's source
    #[arg(long, value_name = "SOURCE", default_value = "/funcboard", requires = "ce_type")]
    ce_source: String,
    /// Send the event in structured mode
    #[arg(long, requires = "ce_type")]
    ce_structured: bool,
    /// Also print the reply's headers, to standard error
    #[arg(short, long)]
    include: bool,
    /// Succeed with this status, and with no other
    #[arg(long, value_name = "STATUS", value_parser = clap::value_parser!(u16).range(200..600))]
    expect_status: Option<u16>,
    /// Fail unless the reply contains this text
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    expect_text: Option<String>,
    #[command(flatten)]
    local: LocalFlag,
}

/// Fails on a status of 400 or more, on a cut reply and on one that a broker would not take, after
/// printing what came.
pub async fn run(options: Invoke, selection: &Selection) -> Result<ExitCode> {
    let invocation = invocation(&options)?;
    let project = options.local.project(selection).await?;
    let (cluster, key) = find_function(&project, &options.name).await?;
    let reply = prepare_invocation(cluster, &key, &invocation).await?.send().await?;

    let cold = if reply.cold_start == Some(true) { ", a cold start" } else { "" };
    let Reply { status, reason, milliseconds, route, .. } = &reply;
    remark(&format!(
        "{status} {reason} in {milliseconds:.0} ms{cold}, from {key} in {}, {route}",
        cluster.name()
    ));
    if options.include {
        for (name, value) in &reply.headers {
            remark(&format!("{name}: {value}"));
        }
    }
    print_body(&reply)?;
    if let Some(note) = &reply.note {
        remark(note);
    }
    if let Some(cut) = reply.cut {
        remark(cut.explanation());
    }
    if options.expect_status.is_some() || options.expect_text.is_some() {
        let expectation =
            Expectation { status: options.expect_status, contains: options.expect_text };
        if let Some(objection) = expectation.objection(&reply) {
            return Err(anyhow::Error::msg(objection));
        }
        return Ok(ExitCode::SUCCESS);
    }
    let has_failed = reply.status >= 400 || reply.cut.is_some() || reply.is_undelivered;
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// A pipe gets the exact bytes, and a terminal only text that cannot drive it.
fn print_body(reply: &Reply) -> Result<()> {
    if !std::io::stdout().is_terminal() {
        output(&reply.body.to_bytes()?)?;
        return Ok(());
    }
    match reply.text() {
        Some("") => {}
        Some(text) => output(format!("{}\n", printable(text.trim_end_matches('\n'))).as_bytes())?,
        None => remark(&format!(
            "The body is {} bytes of binary data; redirect the output to a file.",
            reply.size
        )),
    }
    Ok(())
}

fn invocation(options: &Invoke) -> Result<Invocation> {
    let event = options.ce_type.clone().map(|event_type| CloudEvent {
        mode: if options.ce_structured { EventMode::Structured } else { EventMode::Binary },
        event_type,
        source: options.ce_source.clone(),
        ..CloudEvent::default()
    });
    let mock = match &options.event {
        Some(name) => funcboard_knative::trigger::events::named(name)?,
        None => Invocation::default(),
    };
    let mut headers: Vec<_> =
        options.headers.iter().map(|line| parse_header(line)).collect::<Result<_, _>>()?;
    for (name, value) in mock.headers {
        if headers.iter().all(|(typed, _)| !typed.eq_ignore_ascii_case(&name)) {
            headers.push((name, value));
        }
    }
    let default_method = if options.data.is_some() { "POST" } else { "GET" };
    let body = match &options.data {
        Some(data) => read_data(data)?,
        None => mock.body,
    };
    Ok(Invocation {
        method: options.method.as_deref().unwrap_or(default_method).to_owned(),
        path: options.path.clone(),
        headers,
        body,
        event: event.or(mock.event),
        tag: options.tag.clone(),
    })
}

/// Reads the argument of `--data`.
pub(super) fn read_data(data: &str) -> Result<Payload> {
    let Some(path) = data.strip_prefix('@') else { return Ok(Payload::Text(data.to_owned())) };
    let mut bytes = Vec::new();
    let mut read =
        |source: &mut dyn Read| source.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == "-" {
        read(&mut std::io::stdin())
    } else {
        std::fs::File::open(path).and_then(|mut file| read(&mut file))
    };
    outcome.with_context(|| format!("cannot read the body from {path}"))?;
    check_body_size(bytes.len())?;
    Ok(Payload::from_bytes(&bytes))
}
