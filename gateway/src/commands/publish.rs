//! `funcboard publish`

use std::{process::ExitCode, sync::Arc};

use anyhow::Result;
use clap::Args;
use funcboard_api::{
    Error, ErrorKind, FunctionKey, Payload, Publication, Published, check_name, parse_attributes,
};
use funcboard_cluster::{Cluster, invoke::publish_event, readable_namespaces};
use funcboard_kubernetes::{
    json::{name_of, namespace_of},
    resource::BROKER,
};
use futures_util::future::try_join_all;

use super::invoke::read_data;
use crate::{
    commands::format::ReportFormat,
    project::{LocalFlag, Project, Selection},
    terminal::{json, output, printable, remark},
};

/// Send an event through a broker, to every function that subscribes to it
#[derive(Args)]
#[command(after_help = "Examples:\n  funcboard publish orders shop.order.paid -d '{\"order\": \
                        7}'\n  funcboard publish shop/orders shop.order.paid -e staging -a \
                        source=/checkout -a region=eu -d @order.json -o json")]
pub struct Publish {
    /// NAME, or NAMESPACE/NAME
    broker: String,
    /// The event's type
    #[arg(value_name = "TYPE")]
    event_type: String,
    /// The event's data; @FILE reads a file, and @- standard input
    #[arg(short, long, value_name = "DATA|@FILE", allow_hyphen_values = true)]
    data: Option<String>,
    /// Another attribute, such as source, subject, id or an extension; may be repeated
    #[arg(short, long = "attribute", value_name = "NAME=VALUE")]
    attributes: Vec<String>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
    #[command(flatten)]
    local: LocalFlag,
}

/// Fails unless the broker answers with a success.
pub async fn run(options: Publish, selection: &Selection) -> Result<ExitCode> {
    let publication = Publication {
        event_type: options.event_type,
        attributes: parse_attributes(options.attributes.iter().map(String::as_str))?,
        data: match &options.data {
            Some(data) => read_data(data)?,
            None => Payload::default(),
        },
    };
    let project = options.local.project(selection).await?;
    let (cluster, broker) = find_broker(&project, &options.broker).await?;
    let published = publish_event(cluster, &broker, &publication).await?;
    match options.output {
        ReportFormat::Json => output(json(&published)?.as_bytes())?,
        ReportFormat::Text => output(printable(&report(&published, cluster.name())).as_bytes())?,
    }
    if let Some(note) = &published.note {
        remark(&format!("error: {note}"));
    }
    Ok(if published.is_accepted { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report(published: &Published, environment: &str) -> String {
    let Published { broker, address, id, status, milliseconds, route, .. } = published;
    let verb = if published.is_accepted { "Published" } else { "Sent" };
    let mut lines = vec![
        format!(
            "{verb} event {id} to {broker} in {environment}. The broker answered {status} in \
             {milliseconds:.0} ms."
        ),
        format!("Address: {address}, reached {route}"),
    ];
    lines.extend(published.audience());
    lines.join("\n") + "\n"
}

/// `name` is `NAME` or `NAMESPACE/NAME`. An environment that cannot be seen fails the search, since
/// the broker that is meant may be there, and the one that was found may be production's.
async fn find_broker<'a>(
    project: &'a Project,
    name: &str,
) -> Result<(&'a Arc<Cluster>, FunctionKey), Error> {
    let (namespace, name) = match name.split_once('/') {
        Some((namespace, name)) => (Some(namespace), name),
        None => (None, name),
    };
    check_name(name)?;
    // With nothing to choose between, no right to list is needed.
    if let [only] = project.environments.as_slice()
        && let Some(namespace) = namespace.or(only.sole_namespace())
    {
        return Ok((only, FunctionKey::new(namespace, name)?));
    }
    let search = async |cluster: &'a Arc<Cluster>| {
        let brokers = brokers_of(cluster).await.map_err(|error| {
            let next_step =
                format!("{} Or name the broker's place with -e and -n.", error.next_step);
            Error::new(error.kind, format!("{}: {}", cluster.name(), error.message), next_step)
        })?;
        Ok::<_, Error>(brokers.into_iter().map(move |broker| (cluster, broker)))
    };
    let mut found: Vec<_> = try_join_all(project.environments.iter().map(search))
        .await?
        .into_iter()
        .flatten()
        .collect();
    found.retain(|(_, broker)| {
        broker.name() == name && namespace.is_none_or(|wanted| broker.namespace() == wanted)
    });
    if found.len() > 1 {
        let choices: Vec<_> = found
            .iter()
            .map(|(cluster, broker)| format!("-e {} -n {}", cluster.name(), broker.namespace()))
            .collect();
        return Err(Error::invalid(
            format!("There are several brokers named {name}."),
            format!("Choose one with: {}", choices.join(", or ")),
        ));
    }
    found.pop().ok_or_else(|| {
        Error::new(
            ErrorKind::NotFound,
            format!("There is no broker {name}."),
            "A function's first subscription to it creates it.",
        )
    })
}

async fn brokers_of(cluster: &Cluster) -> Result<Vec<FunctionKey>, Error> {
    let mut brokers = Vec::new();
    for namespace in readable_namespaces(cluster).await? {
        for broker in cluster.objects().list(&BROKER, &namespace, "").await?.unwrap_or_default() {
            if cluster.check_in_scope(namespace_of(&broker)).is_ok() {
                brokers.extend(FunctionKey::new(namespace_of(&broker), name_of(&broker)));
            }
        }
    }
    Ok(brokers)
}
