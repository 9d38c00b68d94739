//! Lists one kind and then watches it, for ever.
//!
//! kube's own watcher would fail a whole page for one malformed object, and cannot be told to try again now.

use std::{collections::HashSet, sync::Arc, time::Duration};

use funcboard_api::{Error, ErrorKind, Result, UnixTime};
use funcboard_knative::object::{Kind, Object};
use futures_util::{StreamExt, TryStreamExt};
use http::Method;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use crate::{
    Cluster,
    connection::{parse, with_query},
    failure::{self, ApiStatus},
};

const PAGE_SIZE: &str = "500";
/// The server is asked to end each watch after this long, so one that outlasts it in silence is dead.
const WATCH_SECONDS: u64 = 25;
const WATCH_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 5);
/// For a user who may list and not watch.
const POLL_INTERVAL: Duration = Duration::from_secs(3);
const MAX_EVENT_BYTES: usize = 16 * 1024 * 1024;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WatchId {
    pub kind: Kind,
    pub namespace: Option<String>,
}

pub enum Report {
    Seen(Vec<Object>),
    Deleted(Object),
    /// The list is whole, and held these namespaces and names.
    Listed(HashSet<(String, String)>),
    Failed {
        error: Error,
        retry_at: UnixTime,
    },
}

pub struct Watch {
    pub cluster: Arc<Cluster>,
    pub id: WatchId,
    /// A `labelSelector` or `fieldSelector` parameter.
    pub selector: Option<(&'static str, String)>,
    pub reports: mpsc::Sender<(WatchId, Report)>,
}

impl Watch {
    pub async fn run(self) {
        let mut backoff = Backoff::default();
        loop {
            let Err(error) = self.list_and_watch(&mut backoff).await else {
                sleep(POLL_INTERVAL).await;
                continue;
            };
            let error = self.cluster.explain_list_failure(self.id.kind, error).await;
            let delay = backoff.next_delay();
            self.report(Report::Failed { error, retry_at: retry_at(delay) }).await;
            wait_to_retry(&self.cluster, delay).await;
        }
    }

    /// Returns `Ok` only where watching is forbidden.
    async fn list_and_watch(&self, backoff: &mut Backoff) -> Result<()> {
        let mut version = self.list().await?;
        loop {
            let began = Instant::now();
            let outcome = self.watch(&mut version).await;
            if began.elapsed() > Duration::from_secs(2) {
                *backoff = Backoff::default();
            }
            match outcome {
                Err(error) if error.kind == ErrorKind::Forbidden => return Ok(()),
                Err(error) => return Err(error),
                // A proxy that closes watches at once must not be asked in a tight loop.
                Ok(()) => sleep_until(began + Duration::from_millis(500)).await,
            }
        }
    }

    async fn list(&self) -> Result<String> {
        let mut listed = HashSet::new();
        let mut token = String::new();
        loop {
            let path = self.path([("limit", PAGE_SIZE), ("continue", &token)]);
            let page = Page::parse(self.id.kind, &self.cluster.connection.get(&path).await?)?;
            listed.extend(page.objects.iter().map(Object::metadata).map(|it| (it.namespace.clone(), it.name.clone())));
            self.report(Report::Seen(page.objects)).await;
            token = page.position.r#continue;
            if token.is_empty() {
                self.report(Report::Listed(listed)).await;
                return Ok(page.position.resource_version);
            }
        }
    }

    /// Follows changes from `version` until the server ends the watch.
    async fn watch(&self, version: &mut String) -> Result<()> {
        let seconds = WATCH_SECONDS.to_string();
        let path = self.path([
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds),
            ("resourceVersion", version),
        ]);
        let body = self.cluster.connection.open(Method::GET, &path, None).await?;
        let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        let mut lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_EVENT_BYTES));
        while let Some(line) = timeout(WATCH_SILENCE, lines.next()).await.map_err(|_| failure::silent(WATCH_SILENCE))? {
            let line = line.map_err(|_| broken_off())?;
            let event: WatchEvent = parse(line.as_bytes())?;
            if event.r#type == "ERROR" {
                let status: ApiStatus = parse(event.object.get().as_bytes())?;
                return Err(failure::from_code(status.code, &status.message));
            }
            let object = Object::parse(self.id.kind, event.object.get());
            version.clone_from(&object.metadata().resource_version);
            match event.r#type {
                "ADDED" | "MODIFIED" => self.report(Report::Seen(vec![object])).await,
                "DELETED" => self.report(Report::Deleted(object)).await,
                _ => {}
            }
        }
        Ok(())
    }

    fn path<const N: usize>(&self, parameters: [(&str, &str); N]) -> String {
        let selector = self.selector.as_ref().map(|(name, value)| (*name, value.as_str()));
        let parameters = parameters.into_iter().filter(|(_, value)| !value.is_empty()).chain(selector);
        with_query(&self.id.kind.path(self.id.namespace.as_deref()), parameters)
    }

    async fn report(&self, report: Report) {
        // The receiver outlives this task.
        let _ = self.reports.send((self.id.clone(), report)).await;
    }
}

fn broken_off() -> Error {
    Error::new(ErrorKind::Unreachable, "The connection to the API server broke off.", "Funcboard reconnects by itself.")
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

pub struct Page {
    position: Position,
    pub objects: Vec<Object>,
}

impl Page {
    pub fn parse(kind: Kind, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct List<'a> {
            metadata: Position,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let list: List = parse(bytes)?;
        let objects = list.items.iter().flatten().map(|item| Object::parse(kind, item.get())).collect();
        Ok(Self { position: list.metadata, objects })
    }
}

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// From half a second to 16, with jitter so that many gateways do not return to a restarted server together.
    pub fn next_delay(&mut self) -> Duration {
        let ceiling = 500 << self.failures.min(5);
        self.failures = self.failures.saturating_add(1);
        Duration::from_millis(fastrand::u64(ceiling * 3 / 4..=ceiling))
    }
}

pub fn retry_at(delay: Duration) -> UnixTime {
    crate::now() + delay.as_secs_f64().ceil() as i64
}

pub async fn wait_to_retry(cluster: &Cluster, delay: Duration) {
    let _ = timeout(delay, cluster.retry.subscribe().changed()).await;
}
