//! What each topic of the stream sends. Nothing is read from a feed until the socket has room for
//! it.

use std::{sync::Arc, time::Duration};

use funcboard_api::{Error, ErrorKind, FunctionKey, LogSelection, Result, Topic, TopicUpdate};
use funcboard_cluster::{
    Cluster,
    feed::{FunctionView, subscribe_to_function, subscribe_to_list},
    logs::subscribe_to_logs,
};
use funcboard_kubernetes::resource::POD_LOG;
use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use tokio::time::sleep;

use crate::server::caller::Caller;

const LOG_RIGHTS_CHECK_INTERVAL: Duration = Duration::from_secs(20);

pub type Updates = BoxStream<'static, TopicUpdate>;

pub fn subscribe(caller: &Caller, topic: &Topic) -> Result<Updates> {
    match topic {
        Topic::List => Ok(list(caller)),
        Topic::Repository => Ok(repository(caller)),
        Topic::Function { environment, function } => one_function(caller, environment, function),
        Topic::Logs { environment, function, selection } => {
            logs(caller, environment, function, selection)
        }
    }
}

fn list(caller: &Caller) -> Updates {
    let rows_of = |cluster: Arc<Cluster>| {
        stream::unfold(subscribe_to_list(&cluster), async |mut list| {
            Some((list.next().await, list))
        })
        .boxed()
    };
    stream::select_all(caller.clusters().into_iter().map(rows_of)).map(TopicUpdate::Rows).boxed()
}

fn repository(caller: &Caller) -> Updates {
    let mut feed = caller.project.repository.clone();
    let first = feed.borrow_and_update().clone();
    let later = stream::unfold(feed, async |mut feed| {
        feed.changed().await.ok()?;
        let repository = feed.borrow_and_update().clone();
        Some((repository, feed))
    });
    stream::iter([first]).chain(later).map(TopicUpdate::Repository).boxed()
}

fn one_function(caller: &Caller, environment: &str, function: &FunctionKey) -> Result<Updates> {
    let cluster = caller.cluster(environment)?;
    let permit = caller.watch(&cluster, function)?;
    let updates = stream::unfold(
        (subscribe_to_function(&cluster, function)?, permit),
        async |(mut views, permit)| {
            let FunctionView { environment, detail, .. } = views.next().await;
            Some((
                TopicUpdate::Function { environment: Box::new(environment), detail },
                (views, permit),
            ))
        },
    );
    Ok(updates.boxed())
}

fn logs(
    caller: &Caller,
    environment: &str,
    function: &FunctionKey,
    selection: &LogSelection,
) -> Result<Updates> {
    let cluster = caller.cluster(environment)?;
    // The function's watches are shared, and each log has connections of its own.
    let permits =
        (caller.watch(&cluster, function)?, caller.gateway.limits.watches.acquire(caller.id())?);
    let batches = subscribe_to_logs(&cluster, function, selection.clone())?;
    let updates = stream::unfold((batches, permits), async |(mut batches, permits)| {
        Some((TopicUpdate::Logs(batches.next().await), (batches, permits)))
    });
    if caller.member.is_none() {
        return Ok(updates.boxed());
    }
    let namespace = function.namespace().to_owned();
    let message = format!("You may not read logs in the namespace {namespace}.");
    let refusal =
        Error::new(ErrorKind::Forbidden, message, "Ask the cluster's administrator for pods/log.");
    let updates = updates.take_until(until_logs_are_forbidden(cluster, namespace));
    Ok(updates.chain(stream::iter([TopicUpdate::Failed(refusal)])).boxed())
}

/// Kubernetes checks rights only when a log is opened. Watches need no such check, since they are
/// soon opened again.
async fn until_logs_are_forbidden(cluster: Arc<Cluster>, namespace: String) {
    loop {
        // A check that fails is no refusal, so the logs go on.
        let may_read = cluster.objects().may("get", &POD_LOG, &namespace, "").await;
        if may_read == Ok(false) {
            return;
        }
        sleep(LOG_RIGHTS_CHECK_INTERVAL).await;
    }
}
