//! A function's definition, what the caller may do to it, and how its revisions differ.

use std::collections::BTreeMap;

use funcboard_api::{Definition, Differences, Result, Right};
use funcboard_knative::{
    diff::to_yaml,
    edit::{revision_differences, settings, traffic, version},
    fields::without_bookkeeping,
    resource::*,
};
use futures_util::future::join_all;

use crate::{Function, export::pasted};

impl Function {
    pub async fn definition(&self) -> Result<Definition> {
        let (service, denied) = tokio::join!(self.service(), self.denied());
        let service = service?;
        Ok(Definition {
            version: version(&service),
            yaml: to_yaml(&without_bookkeeping(&service)),
            settings: settings::read(&service),
            traffic: traffic::read(&service),
            pasted: pasted(&service),
            files: funcboard_knative::carried::files(&service),
            denied,
        })
    }

    pub async fn differences(&self, from: &str, to: &str) -> Result<Differences> {
        let (from, to) = tokio::try_join!(self.revision(from), self.revision(to))?;
        Ok(revision_differences(&from, &to))
    }

    /// Only for the page's controls: the API server decides each write for itself. What cannot be asked is not denied.
    async fn denied(&self) -> BTreeMap<Right, String> {
        let namespace = self.key.namespace();
        let name = self.key.name();
        let ask = async |right| {
            let (verbs, resource, name): (&[&str], _, _) = match right {
                Right::Invoke => (&["invoke", "patch"], &SERVICE, name),
                Right::Edit => (&["update"], &SERVICE, name),
                Right::Delete => (&["delete"], &SERVICE, name),
                Right::DeleteRevision => (&["delete"], &REVISION, ""),
                Right::WriteSecret => (&["patch"], &SECRET, ""),
                Right::AddDomain => (&["create"], &DOMAIN_MAPPING, ""),
                Right::AddTrigger => (&["create"], &PING_SOURCE, ""),
            };
            let answers =
                join_all(verbs.iter().map(|verb| self.cluster.objects().may(verb, resource, namespace, name))).await;
            let reason = format!("You may not {} {} in the namespace {namespace}.", verbs[0], resource.plural);
            answers.iter().all(|answer| *answer == Ok(false)).then_some((right, reason))
        };
        join_all(Right::ALL.map(ask)).await.into_iter().flatten().collect()
    }
}
