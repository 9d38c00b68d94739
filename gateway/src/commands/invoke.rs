//! `funcboard invoke`

use std::{
    io::{IsTerminal, Read},
    process::ExitCode,
};

use anyhow::{Context, Result};
use funcboard_api::{CloudEvent, EventMode, Invocation, MAX_BODY_BYTES, Payload, Reply, check_body_size, parse_header};

use super::find::find_function;
use crate::{
    cli::{Invoke, Selection},
    project::Project,
    terminal::{output, printable, remark},
};

/// Fails on a status of 400 or more and on a cut reply, after printing what came.
pub async fn run(options: Invoke, selection: &Selection) -> Result<ExitCode> {
    let invocation = invocation(&options)?;
    let project = Project::require(selection)?;
    let (cluster, key) = find_function(&project, &options.name).await?;
    let reply = cluster.prepare_invocation(&key, &invocation).await?.send().await?;

    let cold = if reply.cold_start == Some(true) { ", a cold start" } else { "" };
    let Reply { status, reason, milliseconds, route, .. } = &reply;
    remark(&format!("{status} {reason} in {milliseconds:.0} ms{cold}, from {key} in {}, {route}", cluster.name()));
    reply.headers.iter().filter(|_| options.include).for_each(|(name, value)| remark(&format!("{name}: {value}")));
    match &reply.body {
        body if !std::io::stdout().is_terminal() => output(&body.to_bytes()?)?,
        Payload::Text(text) if text.is_empty() => {}
        Payload::Text(text) => output(format!("{}\n", printable(text.trim_end_matches('\n'))).as_bytes())?,
        Payload::Base64(_) => {
            remark(&format!("The body is {} bytes of binary data; redirect the output to a file.", reply.size))
        }
    }
    reply.note.as_deref().into_iter().chain(reply.cut.map(|cut| cut.explanation())).for_each(remark);
    Ok(if reply.status < 400 && reply.cut.is_none() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn invocation(options: &Invoke) -> Result<Invocation> {
    let event = options.ce_type.clone().map(|event_type| CloudEvent {
        mode: if options.ce_structured { EventMode::Structured } else { EventMode::Binary },
        event_type,
        source: options.ce_source.clone(),
        ..CloudEvent::default()
    });
    let mock = options.event.as_deref().map(funcboard_knative::trigger::events::named).transpose()?.unwrap_or_default();
    Ok(Invocation {
        method: options.method.clone().unwrap_or_else(|| if options.data.is_some() { "POST" } else { "GET" }.into()),
        path: options.path.clone(),
        headers: options.headers.iter().map(|line| parse_header(line)).collect::<Result<_, _>>()?,
        body: options.data.as_deref().map(body).transpose()?.unwrap_or(mock.body),
        event: event.or(mock.event),
        tag: options.tag.clone(),
    })
}

fn body(data: &str) -> Result<Payload> {
    let Some(path) = data.strip_prefix('@') else { return Ok(Payload::Text(data.to_owned())) };
    let mut bytes = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut bytes);
    let outcome = if path == "-" {
        read(&mut std::io::stdin())
    } else {
        std::fs::File::open(path).and_then(|mut file| read(&mut file))
    };
    outcome.with_context(|| format!("cannot read the body from {path}"))?;
    check_body_size(bytes.len())?;
    Ok(Payload::from_bytes(&bytes))
}
