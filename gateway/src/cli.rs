//! The command line's grammar.

use std::{net::SocketAddr, path::PathBuf};

use clap::{Args, Parser, Subcommand, ValueEnum};
use funcboard_knative::address::parse_origin;
use url::Url;

use crate::commands::{deploy, files, init, logs, setup};

/// The Serverless tab for Knative. With no command, it serves the app.
#[derive(Parser)]
#[command(name = "funcboard", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub serve: Serve,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Subcommand)]
pub enum Command {
    /// Serve the app and open it in a browser
    Serve(Serve),
    /// List the functions of every environment
    #[command(after_help = "Examples:\n  funcboard list\n  funcboard list -e production -o json")]
    List(List),
    /// Send a function one request and print its reply
    #[command(after_help = "Examples:\n  funcboard invoke hello --path '/greet?name=Ada'\n  \
        funcboard invoke checkout -e staging --tag canary -d @basket.json\n  \
        funcboard invoke order-events --ce-type shop.order.paid -d '{\"order\": 7}'")]
    Invoke(Invoke),
    Logs(logs::Logs),
    Init(init::Init),
    Validate(files::Validate),
    Render(files::Render),
    Deploy(deploy::Deploy),
    Delete(deploy::Delete),
    Doctor(setup::Doctor),
    InstallKnative(setup::InstallKnative),
    /// Print the JSON Schema of serverless.yml
    Schema,
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(funcboard completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(name = funcboard_local::example::SUBCOMMAND, hide = true)]
    ExampleFunction {
        name: String,
    },
}

/// Which clusters to talk to, and how.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Environments")]
pub struct Selection {
    /// Environments file [default: the nearest funcboard.toml]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A kubeconfig context; may be repeated [default: the current one]
    #[arg(long = "context", global = true, value_name = "NAME")]
    pub contexts: Vec<String>,
    /// Only this namespace; may be repeated
    #[arg(short, long = "namespace", global = true, value_name = "NS")]
    pub namespaces: Vec<String>,
    /// Only this environment
    #[arg(short, long, global = true, value_name = "NAME")]
    pub environment: Option<String>,
    /// Send invocations here, with the function's Host
    #[arg(long, global = true, value_name = "URL", value_parser = parse_origin)]
    pub ingress: Option<Url>,
    /// Send invocations of cluster-local functions here
    #[arg(long, global = true, value_name = "URL", value_parser = parse_origin)]
    pub internal_ingress: Option<Url>,
    /// Read metrics from this Prometheus
    #[arg(long, global = true, value_name = "URL", value_parser = crate::project::parse_http_url)]
    pub prometheus: Option<Url>,
}

#[derive(Args, Default, PartialEq)]
pub struct Serve {
    /// A loopback address and port [default: 127.0.0.1:7878, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = parse_listen_address)]
    pub listen: Option<SocketAddr>,
    /// Print the link without opening it
    #[arg(long)]
    pub no_open: bool,
    /// Run a repository, or the built-in example, on this machine with no cluster
    #[arg(long, value_name = "DIR")]
    pub local: Option<Option<PathBuf>>,
    /// Refuse every write and every invocation
    #[arg(long)]
    pub read_only: bool,
    /// Serve under this path, such as /tools/functions
    #[arg(long, value_name = "PATH", value_parser = parse_base_path)]
    pub base_path: Option<String>,
    /// Also accept pages from this origin, such as that of `trunk serve`
    #[arg(long, value_name = "URL", value_parser = parse_origin)]
    pub dev_origin: Option<Url>,
}

#[derive(Args)]
pub struct List {
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
}

#[derive(Args)]
pub struct Invoke {
    /// NAME, or NAMESPACE/NAME
    pub name: String,
    /// [default: GET, or POST with data]
    #[arg(short = 'X', long, value_name = "METHOD")]
    pub method: Option<String>,
    /// Path and query
    #[arg(long, default_value = "/")]
    pub path: String,
    /// 'Name: value'; may be repeated
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    pub headers: Vec<String>,
    /// The body; @FILE reads a file, and @- standard input
    #[arg(short, long, value_name = "DATA|@FILE", allow_hyphen_values = true)]
    pub data: Option<String>,
    /// A traffic tag to call instead of live traffic
    #[arg(long)]
    pub tag: Option<String>,
    /// Send a mock event: gitlab-push, gitlab-tag, gitlab-merge-request, gitlab-issue, gitlab-comment,
    /// gitlab-pipeline, schedule or custom. --data replaces its data
    #[arg(long, value_name = "NAME", conflicts_with_all = ["method", "ce_type"])]
    pub event: Option<String>,
    /// Send a CloudEvent of this type, with the body as its data
    #[arg(long, value_name = "TYPE", conflicts_with = "method")]
    pub ce_type: Option<String>,
    /// The event's source
    #[arg(long, value_name = "SOURCE", default_value = "/funcboard", requires = "ce_type")]
    pub ce_source: String,
    /// Send the event in structured mode
    #[arg(long, requires = "ce_type")]
    pub ce_structured: bool,
    /// Also print the reply's headers, to standard error
    #[arg(short, long)]
    pub include: bool,
}

fn parse_listen_address(text: &str) -> Result<SocketAddr, String> {
    let port_only = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text).parse::<u16>();
    let address = port_only.map(|port| SocketAddr::from(([127, 0, 0, 1], port))).or_else(|_| text.parse());
    match address {
        Ok(address) if address.ip().is_loopback() => Ok(address),
        Ok(_) => Err("Funcboard acts with your cluster credentials, so it listens on loopback only. \
                      Use 127.0.0.1, and an SSH tunnel to reach it from elsewhere."
            .into()),
        Err(_) => Err("write it as an address and a port, such as 127.0.0.1:7878".into()),
    }
}

/// Gives a path with a leading slash and no trailing one, so the root is empty.
fn parse_base_path(text: &str) -> Result<String, String> {
    let is_plain = |segment: &str| {
        !segment.starts_with('.')
            && segment.chars().all(|character| character.is_ascii_alphanumeric() || "-_.".contains(character))
    };
    let segments = text.split('/').filter(|segment| !segment.is_empty());
    let path: Option<String> = segments.map(|segment| is_plain(segment).then(|| format!("/{segment}"))).collect();
    path.ok_or_else(|| "use letters, digits, hyphens, underscores and slashes, as in /tools/functions".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_can_be_listened_on() {
        for loopback in ["127.0.0.1:80", "[::1]:80", "localhost:80", ":80", "80"] {
            assert!(
                parse_listen_address(loopback).is_ok_and(|address| address.ip().is_loopback() && address.port() == 80)
            );
        }
        for other in ["0.0.0.0:80", "[::]:80", "192.0.2.1:80", "example.com:80"] {
            assert!(parse_listen_address(other).is_err(), "{other}");
        }
    }

    #[test]
    fn a_base_path_is_normalised_and_cannot_carry_markup() {
        assert_eq!(["/", "tools/fn/", "/a//b"].map(|path| parse_base_path(path).unwrap()), ["", "/tools/fn", "/a/b"]);
        assert!(["/\"><script>", "/a/../b", "/{x}"].iter().all(|path| parse_base_path(path).is_err()));
    }
}
