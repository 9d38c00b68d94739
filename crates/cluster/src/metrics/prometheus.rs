//! Prometheus's HTTP API, at a URL or through the API server.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

use bytes::Bytes;
use funcboard_api::{Error, ErrorKind, Result, Timeline, check_name, check_namespace};
use funcboard_knative::metrics::{Query, Samples, Sampling, promql};
use futures_util::{FutureExt, future::BoxFuture};
use http::{StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use serde::Deserialize;
use url::Url;

use super::MetricsSource;
use crate::{
    Connection, Trust,
    failure::{self, root_cause, sentence},
};

/// Knative pushes once a minute, and the usual scrape intervals all divide that.
const RESOLUTION_SECONDS: i64 = 60;
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 16 * 1024 * 1024;
const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Clone, Debug, PartialEq)]
pub struct PrometheusUrl {
    pub url: Url,
    pub token: Option<Token>,
    pub trust: Trust,
}

/// Where a bearer token is kept. It is read for each query, so it may be rotated.
#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    File(PathBuf),
    Variable(String),
}

impl Token {
    fn read(&self) -> Result<String> {
        let token = match self {
            Self::File(path) => std::fs::read_to_string(path).map_err(|_| format!("the file {}", path.display())),
            Self::Variable(name) => std::env::var(name).map_err(|_| format!("the variable {name}")),
        };
        token.map(|token| token.trim_start_matches('\u{feff}').trim().to_owned()).map_err(|place| {
            let message = format!("Prometheus's token cannot be read from {place}.");
            Error::new(ErrorKind::Credential, message, "Check token_file or token_env in funcboard.toml.")
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PrometheusService {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) port: u16,
    /// Empty, or a route prefix that begins with a slash.
    pub(super) path: String,
}

impl std::str::FromStr for PrometheusService {
    type Err = Error;

    /// `NAMESPACE/NAME[:PORT][/PREFIX]`
    fn from_str(text: &str) -> Result<Self> {
        let malformed = || {
            Error::invalid(
                format!("{text:?} does not name a Service."),
                "Write it as NAMESPACE/NAME or NAMESPACE/NAME:PORT.",
            )
        };
        let mut parts = text.trim_end_matches('/').split('/');
        let (namespace, service) = parts.next().zip(parts.next()).ok_or_else(malformed)?;
        let (name, port) = service.split_once(':').unwrap_or((service, "9090"));
        check_namespace(namespace)?;
        check_name(name)?;
        let path = parts.map(|part| check_name(part).map(|()| format!("/{part}"))).collect::<Result<_>>()?;
        Ok(Self { namespace: namespace.into(), name: name.into(), port: port.parse().map_err(|_| malformed())?, path })
    }
}

pub enum Prometheus {
    Url { client: reqwest::Client, settings: PrometheusUrl },
    Service { connection: Arc<Connection>, service: PrometheusService, was_found: bool },
}

impl Prometheus {
    pub fn url(settings: PrometheusUrl) -> Result<Self> {
        Ok(Self::Url { client: settings.trust.client(|builder| builder)?, settings })
    }

    pub fn service(connection: Arc<Connection>, service: PrometheusService, was_found: bool) -> Self {
        Self::Service { connection, service, was_found }
    }

    async fn query(&self, query: Query, Sampling { timeline, window }: Sampling) -> Result<Vec<Samples>> {
        let form = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("query", &promql(&query, window))
            .append_pair("start", &timeline.start.to_string())
            .append_pair("end", &timeline.end().to_string())
            .append_pair("step", &timeline.step.to_string())
            .finish();
        let (status, body) = tokio::time::timeout(QUERY_TIMEOUT, self.fetch(form)).await.map_err(|_| {
            let message = format!("{} did not answer within {} s.", self.name(), QUERY_TIMEOUT.as_secs());
            Error::new(ErrorKind::Timeout, message, "Choose a shorter range, or check Prometheus's load.")
        })??;
        match serde_json::from_slice::<Answer>(&body) {
            Ok(Answer { data: Some(data), warnings, .. }) if status.is_success() => match missing_part(&warnings) {
                // A total that lacks one store's share would look like a fall in traffic.
                Some(why) => Err(Error::new(
                    ErrorKind::Upstream,
                    format!("{} has only part of its data: {}", self.name(), sentence(why)),
                    "Check the stores that it reads from.",
                )),
                None => Ok(align(data.result, timeline)),
            },
            answer => Err(self.refusal(status, answer.ok().and_then(|answer| answer.error.or(answer.message)))),
        }
    }

    async fn fetch(&self, form: String) -> Result<(StatusCode, Bytes)> {
        match self {
            Self::Url { client, settings } => {
                let address = format!("{}/api/v1/query_range", settings.url.as_str().trim_end_matches('/'));
                let mut request = client.post(address).header(CONTENT_TYPE, FORM).body(form);
                if let Some(token) = &settings.token {
                    request = request.bearer_auth(token.read()?);
                }
                let response =
                    http::Response::from(request.send().await.map_err(|error| self.unreachable(&error.without_url()))?);
                let status = response.status();
                let body = Limited::new(response.into_body(), MAX_ANSWER_BYTES).collect().await;
                Ok((status, body.map_err(|error| self.unreachable(&*error))?.to_bytes()))
            }
            // GET, so that `get` on services/proxy is right enough.
            Self::Service { connection, service: PrometheusService { namespace, name, port, path }, .. } => {
                let path = format!(
                    "/api/v1/namespaces/{namespace}/services/{name}:{port}/proxy{path}/api/v1/query_range?{form}"
                );
                let request = http::Request::get(path).body(kube::client::Body::empty());
                let response = connection.send(request.map_err(|error| failure::unreadable(&error))?).await?;
                Ok((response.status(), crate::connection::read(response.into_body()).await?))
            }
        }
    }

    fn unreachable(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        let message = format!("{} cannot be reached: {}.", self.name(), root_cause(error));
        Error::new(ErrorKind::Unreachable, message, "Check its address and that it is running; for HTTPS, its ca_file.")
    }

    fn refusal(&self, status: StatusCode, said: Option<String>) -> Error {
        let (kind, next_step) = match (status.as_u16(), self) {
            (401 | 403, Self::Url { .. }) => {
                (ErrorKind::Forbidden, "Set its token_file or token_env in funcboard.toml.".into())
            }
            (401 | 403, Self::Service { service, .. }) => (
                ErrorKind::Forbidden,
                format!("Ask for get on services/proxy in {}, or give Prometheus's URL.", service.namespace),
            ),
            (502..=504, _) => (ErrorKind::Unreachable, "Check that it is running.".into()),
            _ => (ErrorKind::Upstream, "Check that this is the root of a Prometheus, version 2.26 or later.".into()),
        };
        // A proxy that refuses a token may well quote it.
        let said = said.filter(|_| kind != ErrorKind::Forbidden || matches!(self, Self::Service { .. }));
        let said = said.map_or_else(|| ".".to_owned(), |said| format!(": {}", sentence(&said)));
        Error::new(kind, format!("{} answered {status}{said}", self.name()), next_step)
    }
}

impl MetricsSource for Prometheus {
    fn name(&self) -> String {
        match self {
            // The origin leaves out any user name and password.
            Self::Url { settings, .. } => {
                format!(
                    "Prometheus at {}{}",
                    settings.url.origin().ascii_serialization(),
                    settings.url.path().trim_end_matches('/')
                )
            }
            Self::Service { service, was_found, .. } => {
                let how = if *was_found { " (found in the cluster)" } else { "" };
                format!("Prometheus {}/{}{how}", service.namespace, service.name)
            }
        }
    }

    fn resolution(&self) -> i64 {
        RESOLUTION_SECONDS
    }

    fn ask(&self, query: Query, sampling: Sampling) -> BoxFuture<'_, Result<Vec<Samples>>> {
        self.query(query, sampling).boxed()
    }
}

#[derive(Deserialize)]
struct Answer {
    data: Option<Matrix>,
    #[serde(default)]
    warnings: Vec<String>,
    error: Option<String>,
    /// The API server's, when it could not pass the query on.
    message: Option<String>,
}

#[derive(Deserialize)]
struct Matrix {
    result: Vec<RawSeries>,
}

#[derive(Deserialize)]
struct RawSeries {
    metric: BTreeMap<String, String>,
    #[serde(default)]
    values: Vec<(f64, String)>,
}

/// A store that fails, behind remote read or Thanos, is only a warning.
/// So are remarks on the query, which are harmless.
fn missing_part(warnings: &[String]) -> Option<&String> {
    warnings.iter().find(|warning| !warning.starts_with("PromQL "))
}

fn align(matrix: Vec<RawSeries>, timeline: Timeline) -> Vec<Samples> {
    let align_series = |series: RawSeries| {
        let mut values = vec![None; timeline.points];
        for (time, value) in series.values {
            let index = ((time - timeline.start as f64) / timeline.step as f64).round();
            if let Some(slot) = values.get_mut(index as usize).filter(|_| index >= 0.0) {
                *slot = value.parse::<f64>().ok().filter(|value| value.is_finite());
            }
        }
        Samples { labels: series.metric, values }
    };
    matrix.into_iter().map(align_series).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remark_on_the_query_is_not_missing_data() {
        let warnings = ["PromQL info: metric might not be a counter", "store 2 is down"].map(String::from);
        assert_eq!((missing_part(&warnings[..1]), missing_part(&warnings)), (None, Some(&warnings[1])));
    }
}
