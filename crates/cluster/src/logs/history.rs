//! What a function has logged in the past, a page at a time.

use std::{collections::BTreeSet, sync::Arc};

use funcboard_api::{
    Error, ErrorKind, FunctionKey, LogPage, LogSelection, MICROSECONDS, NoData, Result, Window,
    check_name,
};
use funcboard_knative::{
    logs::{HistoryQuery, Interest},
    object::{Container, Revision},
};
use funcboard_kubernetes::resource::POD_LOG;

use super::{
    LogStore, Stored,
    loki::{LOKI, Loki},
};
use crate::{
    Cluster,
    reads::{read_revisions, read_service},
};

/// Loki's own default limit is 5,000.
pub const MAX_PAGE_LINES: usize = 5_000;

/// The history of one function, which the caller has been found to have the right to read.
pub struct History {
    store: Result<Arc<dyn LogStore>, NoData>,
    query: HistoryQuery,
    link: Option<String>,
    pub(super) revisions: Vec<Revision>,
}

async fn find_log_store(cluster: &Cluster) -> Result<Arc<dyn LogStore>, NoData> {
    cluster
        .log_store
        .find(&cluster.settings.logs, &LOKI, &cluster.connection, |store| Arc::new(Loki(store)))
        .await
}

pub async fn open_log_history(
    cluster: &Cluster,
    key: &FunctionKey,
    selection: &LogSelection,
    window: Window,
) -> Result<History> {
    // Kubernetes' rights do not reach the store, so they are applied here.
    let may_read = cluster.objects().may("get", &POD_LOG, key.namespace(), "");
    let (service, revisions, may_read) =
        tokio::join!(read_service(cluster, key), read_revisions(cluster, key), may_read);
    let service = service?;
    if !may_read? {
        let message = format!("You may not read logs in the namespace {}.", key.namespace());
        return Err(Error::new(
            ErrorKind::Forbidden,
            message,
            "Ask the cluster's administrator for pods/log.",
        ));
    }
    let revisions = revisions.unwrap_or_default();
    let mut names = Vec::from_iter(revisions.iter().map(|revision| revision.metadata.name.clone()));
    if let Some(chosen) = &selection.revision {
        check_is_own_revision(key, chosen, &names)?;
        names = vec![chosen.clone()];
    }
    let specs =
        revisions.iter().map(|revision| &revision.spec).chain([&service.spec.template.spec]);
    let serving: BTreeSet<_> =
        specs.filter_map(|spec| spec.serving_container()).map(Container::name_in_pod).collect();
    let containers = match &selection.container {
        Some(chosen) => {
            check_name(chosen)?;
            vec![chosen.clone()]
        }
        None => serving.into_iter().map(str::to_owned).collect(),
    };
    let query = HistoryQuery {
        function: key.clone(),
        revisions: names,
        with_deleted_revisions: selection.revision.is_none(),
        containers,
        since: window.from * MICROSECONDS,
        before: (window.to + 1) * MICROSECONDS,
        limit: MAX_PAGE_LINES,
        interest: Interest::Everything,
    };
    let link = cluster
        .settings
        .logs_url
        .as_ref()
        .map(|url| url.fill(key, selection.revision.as_deref(), window));
    Ok(History { store: find_log_store(cluster).await, query, link, revisions })
}

/// A revision that has been deleted is still recognised by its name: the function's and a number.
fn check_is_own_revision(key: &FunctionKey, chosen: &str, existing: &[String]) -> Result<()> {
    let number =
        chosen.strip_prefix(key.name()).and_then(|rest| rest.strip_prefix('-')).unwrap_or_default();
    let is_numbered = number.len() == 5 && number.bytes().all(|byte| byte.is_ascii_digit());
    if is_numbered || existing.iter().any(|name| name == chosen) {
        return Ok(());
    }
    let message = format!("{} has no revision {chosen}.", key.name());
    Err(Error::new(ErrorKind::NotFound, message, "Choose one of those on its Revisions tab."))
}

impl History {
    /// `before` is the `earlier` of the page after this one, and is absent for the newest.
    pub async fn page(&self, before: Option<i64>, limit: usize, interest: Interest) -> LogPage {
        let before = before.unwrap_or(i64::MAX).min(self.query.before);
        let query = HistoryQuery {
            before,
            limit: limit.clamp(1, MAX_PAGE_LINES),
            interest,
            ..self.query.clone()
        };
        let page = self
            .read(query)
            .await
            .unwrap_or_else(|why| LogPage { no_data: Some(why), ..LogPage::default() });
        LogPage { link: self.link.clone(), ..page }
    }

    /// Returns the same function's history over another window.
    pub(super) fn over(&self, Window { from, to }: Window) -> Self {
        let query = HistoryQuery {
            since: from * MICROSECONDS,
            before: to * MICROSECONDS,
            ..self.query.clone()
        };
        Self { store: self.store.clone(), query, link: None, revisions: Vec::new() }
    }

    async fn read(&self, mut query: HistoryQuery) -> Result<LogPage, NoData> {
        let store = self.store.clone()?;
        let mut page = LogPage { source: store.name(), ..LogPage::default() };
        if query.before <= query.since {
            return Ok(page);
        }
        loop {
            let Stored { mut lines, warning } = store.read(&query).await?;
            page.warning = warning;
            let Some(oldest) = lines.first().map(|line| line.at) else { return Ok(page) };
            if lines.len() < query.limit {
                return Ok(LogPage { lines, ..page });
            }
            // The limit may have cut through the lines of one microsecond, so the next page gets
            // all of those.
            let tied = lines.iter().take_while(|line| line.at == oldest).count();
            if tied < lines.len() {
                lines.drain(..tied);
                return Ok(LogPage { lines, earlier: Some(oldest + 1), ..page });
            }
            if query.limit == MAX_PAGE_LINES {
                let warning = "More than 5,000 lines have the same time, and the rest of them \
                               cannot be read."
                    .into();
                return Ok(LogPage {
                    lines,
                    earlier: Some(oldest),
                    warning: Some(warning),
                    ..page
                });
            }
            query.limit = (query.limit * 4).min(MAX_PAGE_LINES);
        }
    }
}
