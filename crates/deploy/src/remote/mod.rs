//! A deploy's connection to a real cluster, and to the files that it is made from.

mod builds;
mod promotion;
mod triggers;
mod wait;

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use funcboard_api::{ErrorKind, FunctionKey, NoData, Result, check::Check};
use funcboard_cluster::{
    Cluster,
    rollout::{CheckResult, Drive, Driven, run_checks, why_unmeasured},
    writer::Written,
};
use funcboard_knative::edit::{Deployer, Provenance};
use funcboard_kubernetes::{json::text, resource::Resource};
use futures_util::{FutureExt, future::BoxFuture};
use serde_json::Value;
use tokio::sync::OnceCell;

use self::builds::BuildContext;
use crate::{
    Deploy, Object, Outcome, PendingRollout, Progress,
    execute::{
        self,
        api::{Api, AwaitedFunction, AwaitedTrigger, Decide, Verdict},
    },
    plan::PlannedBuild,
    scope::Scope,
    stamp::Stamp,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// The [`Api`] of a real cluster.
struct Remote<'a> {
    deploy: &'a Deploy<'a>,
    /// The label selector for what the deploy owns.
    selector: String,
    deployer: Deployer,
    /// The revision that a promotion has taken each function from, by the function's name.
    promoted: HashMap<String, Value>,
    /// The build contexts, by the function's name.
    contexts: HashMap<String, BuildContext>,
    /// The cluster, with watches over the deploy's namespaces alone.
    watched: Arc<Cluster>,
    /// This is set once the build pods of earlier runs have been removed.
    has_swept: OnceCell<()>,
}

impl Deploy<'_> {
    /// An error means that there was no plan, and so nothing was changed.
    pub async fn run(&self) -> Result<Outcome> {
        let scope = self.scope(true).await?;
        scope.check_named()?;
        let (desired, remote) = match &self.options.upstream {
            Some(upstream) => {
                let (desired, promoted) = self.read_upstream(&scope, upstream).await?;
                (desired, Remote { promoted, ..Remote::new(self, &scope, HashMap::new()) })
            }
            None => {
                let (desired, contexts) = self.read_sources(&scope).await?;
                (desired, Remote::new(self, &scope, contexts))
            }
        };
        execute::run(&remote, &scope, Some(&desired), Stamp::now(), self.report).await
    }

    /// Deletes what a deploy of this file made, even where the file no longer has it.
    pub async fn delete(&self) -> Result<Outcome> {
        let scope = self.scope(false).await?;
        let remote = Remote::new(self, &scope, HashMap::new());
        execute::run(&remote, &scope, None, Stamp::now(), self.report).await
    }

    /// An object of a kind that the cluster does not have is an error with `needs_all_kinds`, and
    /// is otherwise left out.
    async fn scope(&self, needs_all_kinds: bool) -> Result<Scope<'_>> {
        let kind_of = |object: &Value| {
            (text(&object["apiVersion"]).to_owned(), text(&object["kind"]).to_owned())
        };
        let others =
            if self.options.functions.is_empty() { &self.manifest.others[..] } else { &[] };
        let mut resources = HashMap::new();
        for object in others {
            let kind = kind_of(object);
            if resources.contains_key(&kind) {
                continue;
            }
            let resource = match self.cluster.objects().resource_of(object).await {
                Err(error) if error.kind == ErrorKind::NoKnative && !needs_all_kinds => None,
                Err(error) => return Err(error),
                Ok(resource) => Some(resource),
            };
            resources.insert(kind, resource);
        }
        let resource_of = |object: &Value| resources.get(&kind_of(object)).cloned().flatten();
        let mut scope = Scope::new(self.manifest, self.origin, &self.options, resource_of);

        // A manifest that names its namespaces need not be allowed the default one.
        let default = &self.options.namespace;
        let functions = &self.manifest.functions;
        let needs_default = functions.is_empty()
            || functions.iter().any(|function| scope.namespace_for(&function.service) == default);
        if !needs_default && self.cluster.check_in_scope(default).is_err() {
            scope.namespaces.remove(default);
        }
        let of_others =
            scope.others.iter().map(Object::namespace).filter(|namespace| !namespace.is_empty());
        for namespace in scope.namespaces.iter().map(String::as_str).chain(of_others) {
            self.cluster.check_in_scope(namespace)?;
        }
        Ok(scope)
    }
}

impl<'a> Remote<'a> {
    fn new(deploy: &'a Deploy<'a>, scope: &Scope, contexts: HashMap<String, BuildContext>) -> Self {
        let origin = deploy.origin;
        let Stamp { time, id } = Stamp::now();
        let namespaces =
            scope.selected.iter().map(|function| scope.namespace_for(&function.service));
        Self {
            deploy,
            selector: scope.ownership.selector(),
            promoted: HashMap::new(),
            deployer: Deployer {
                commit: origin.commit.clone(),
                commit_title: origin.commit_title.clone(),
                author: origin.author.clone(),
                pipeline_url: origin.pipeline_url.clone(),
                id: Some(format!("{time}-{id}")),
            },
            contexts,
            watched: deploy.cluster.within(namespaces),
            has_swept: OnceCell::new(),
        }
    }

    /// How long one build or one wait may take.
    fn timeout(&self) -> Duration {
        self.deploy.manifest.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    fn report(&self, progress: Progress) {
        (self.deploy.report)(progress);
    }
}

impl Api for Remote<'_> {
    fn covers(&self, namespace: &str) -> bool {
        self.deploy.cluster.check_in_scope(namespace).is_ok()
    }

    fn is_other_file(&self, recorded: &str) -> bool {
        let manifest = self.deploy.manifest;
        let own = if manifest.is_piped { None } else { manifest.file.as_deref() };
        self.deploy.origin.is_other_file(recorded, own)
    }

    fn get<'a>(&'a self, object: &'a Object) -> BoxFuture<'a, Result<Option<Value>>> {
        self.deploy
            .cluster
            .objects()
            .get(&object.resource, object.namespace(), object.name())
            .boxed()
    }

    fn list<'a>(
        &'a self,
        resource: &'a Resource,
        namespace: &'a str,
        selector: &'a str,
    ) -> BoxFuture<'a, Result<Option<Vec<Value>>>> {
        self.deploy.cluster.objects().list(resource, namespace, selector).boxed()
    }

    fn write<'a>(
        &'a self,
        object: &'a Object,
        live: Option<Value>,
        is_dry_run: bool,
        decide: &'a Decide<'a>,
    ) -> BoxFuture<'a, Result<Written>> {
        // A manifest's traffic may refer to the name that it gives its revision.
        let names_revision = !object.value["spec"]["template"]["metadata"]["name"].is_null();
        let deployer = match self.promoted.get(object.name()) {
            Some(revision) => promotion::deployer_of(revision, &self.deployer),
            None => self.deployer.clone(),
        };
        let provenance = Provenance::Deploy(deployer);
        Box::pin(async move {
            let writer = self.deploy.cluster.writer(&provenance).dry_run(is_dry_run);
            let writer = writer.keeping_revision_name(names_revision);
            writer.write(&object.resource, object.namespace(), object.name(), live, decide).await
        })
    }

    fn delete<'a>(
        &'a self,
        resource: &'a Resource,
        live: &'a Value,
        is_dry_run: bool,
    ) -> BoxFuture<'a, Result<()>> {
        let objects = self.deploy.cluster.objects();
        if is_dry_run {
            return objects.dry_run(true).delete(resource, live).boxed();
        }
        objects.delete_version(resource, live).boxed()
    }

    fn check_build(&self, service: &Object) -> Result<()> {
        self.archive(service)?;
        Ok(())
    }

    fn build<'a>(
        &'a self,
        service: &'a Object,
        build: &'a PlannedBuild,
    ) -> BoxFuture<'a, Result<String>> {
        self.run_build(service, build).boxed()
    }

    fn await_functions<'a>(
        &'a self,
        awaited: &'a [AwaitedFunction],
        since: Instant,
    ) -> BoxFuture<'a, Option<Vec<Verdict>>> {
        wait::wait(self, awaited, since).boxed()
    }

    fn drive<'a>(
        &'a self,
        PendingRollout { key, id, checks }: &'a PendingRollout,
    ) -> BoxFuture<'a, Result<Driven>> {
        Box::pin(async move {
            let report =
                |sentence: &str| self.report(Progress::Note(key.name(), sentence.to_owned()));
            let Deploy { cluster, options, .. } = self.deploy;
            let start_timeout = self.timeout();
            let driver = &options.driver;
            let drive = Drive { cluster, key, id, driver, checks, start_timeout, report: &report };
            drive.run().await
        })
    }

    fn run_checks<'a>(
        &'a self,
        key: &'a FunctionKey,
        checks: &'a [Check],
    ) -> BoxFuture<'a, Vec<CheckResult>> {
        run_checks(self.deploy.cluster, key, checks, None).boxed()
    }

    fn why_unmeasured<'a>(&'a self, key: &'a FunctionKey) -> BoxFuture<'a, Option<NoData>> {
        why_unmeasured(self.deploy.cluster, key).boxed()
    }

    fn await_triggers<'a>(
        &'a self,
        awaited: &'a mut Vec<AwaitedTrigger<'_>>,
        since: Instant,
    ) -> BoxFuture<'a, Vec<(usize, Result<()>)>> {
        triggers::wait(self, awaited, since).boxed()
    }
}
