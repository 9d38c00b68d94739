//! Works out what an installation would do, and whether it may. Nothing here writes.

use funcboard_api::{Error, ErrorKind, InstallPlan, InstallRequest, Result, SetupCheck};
use funcboard_cluster::{Cluster, objects::Objects};
use funcboard_knative::{
    fields::{name_of, namespace_of, text},
    naming::short_hash,
    resource::{CONFIG_MAP, Resource},
};
use futures_util::future::try_join_all;
use serde_json::Value;

use crate::{
    check::{Check, some_of},
    desired::{Action, action, arrange, configure_serving, identity, parse_domain},
    kinds::{DEFINITION, POD_MONITOR, PROMETHEUS, defined_by},
    part::{CONTENT, DOMAIN, MINIMUM_KUBERNETES, Part, is_ours, major_and_minor, version_of},
    progress::takes_definitions,
    release::{File, Source},
    rights::{AT_ONCE, Right, lacking},
    scrape::{SCRAPE_CONFIG, monitors},
};

const KUBERNETES: Check = Check("Kubernetes");
const RIGHTS: Check = Check("Rights");
const EXISTING: Check = Check("Existing installation");

/// A plan, with the objects that it stands for.
#[derive(Default)]
pub struct Installation {
    pub plan: InstallPlan,
    pub(crate) items: Vec<Item>,
    /// The kind of error that the plan's obstacle amounts to.
    pub(crate) refusal: Option<ErrorKind>,
}

pub(crate) struct Item {
    pub part: Part,
    pub resource: Resource,
    pub object: Value,
    pub action: Action,
}

/// A plan that cannot be carried out is still a plan: its last check has failed, and says why.
pub async fn prepare(cluster: &Cluster, source: &Source, request: &InstallRequest) -> Result<Installation> {
    let domain = request.domain.as_deref().map(parse_domain).transpose()?;
    let (objects, mut it) = (cluster.objects(), Installation::default());
    if !takes_definitions(objects).await? {
        let finding = "This cluster takes no CustomResourceDefinitions, so nothing can be installed in it.";
        return Ok(it.stop(ErrorKind::Invalid, KUBERNETES.failed(finding, "Choose a Kubernetes cluster.")));
    }
    match check_kubernetes(text(&objects.get_path("/version").await?["gitVersion"])) {
        Ok(check) => it.plan.checks.push(check),
        Err(finding) => return Ok(it.stop(ErrorKind::Invalid, KUBERNETES.failed(finding, "Upgrade the cluster."))),
    }
    // Most users stop here, with no download.
    if let Some(check) =
        check_rights(objects, ["get", "create"].map(|verb| Right::new(verb, &DEFINITION, "")).into()).await?
    {
        return Ok(it.stop(ErrorKind::Forbidden, check));
    }

    let (mut parts, mut files, mut left) = (Vec::new(), Vec::new(), Vec::new());
    for part in [Part::Serving].into_iter().chain(request.eventing.then_some(Part::Eventing)) {
        let found = objects.get(&DEFINITION, "", part.landmark()).await?;
        let installed = part.with_version(found.as_ref().and_then(version_of));
        if found.as_ref().is_some_and(|found| !is_ours(found)) {
            left.push(format!("{installed} was not installed by Funcboard."));
            continue;
        }
        let mut loaded = source.load(part).await?;
        let released: Vec<_> = loaded.iter_mut().flat_map(|file| std::mem::take(&mut file.objects)).collect();
        let version = released.iter().find(|it| name_of(it) == part.landmark()).map(version_of).ok_or_else(|| {
            let message = format!("The files for {} do not define {}.", part.title(), part.landmark());
            Error::invalid(message, "Get them from the release again.")
        })?;
        let title = part.with_version(version);
        if found.is_some() && title != installed {
            left.push(format!("{installed} is installed, and Funcboard does not change it to {title}."));
            continue;
        }
        files.extend(loaded);
        parts.push((part, title, released));
    }
    if parts.is_empty() || (domain.is_some() && parts.iter().all(|(part, ..)| *part != Part::Serving)) {
        let fix = match parts.is_empty() {
            true => {
                "Change it with the tool that installed it, or as Knative's manual says. To check it, run: funcboard doctor"
            }
            false => "Leave the domain out, since it is one of Serving's settings.",
        };
        return Ok(it.stop(ErrorKind::Conflict, EXISTING.failed(left.join(" "), fix)));
    }
    it.plan.checks.push(check_release(source, &files));

    let (mut titles, mut advice) = (Vec::new(), Vec::new());
    for (part, title, mut released) in parts {
        if part == Part::Serving {
            advice = add_settings(objects, &mut released, domain.clone()).await?;
        }
        it.add(objects, part, arrange(part, released)).await?;
        titles.push((part, title));
    }
    if let Some(check) = check_rights(objects, it.items.iter().flat_map(rights_for).collect()).await? {
        return Ok(it.stop(ErrorKind::Forbidden, check));
    }
    it.plan.checks.push(RIGHTS.ok("You may create everything in the release."));
    it.compare(objects).await?;
    let clashes: Vec<_> =
        it.items.iter().filter(|it| it.action == Action::Clash).map(|it| identity(&it.object)).collect();
    if !clashes.is_empty() {
        let finding = format!("Funcboard did not make these, and will not change them: {}.", some_of(&clashes, 5));
        let fix = "If they are left from an earlier Knative, delete them, and run this again.";
        return Ok(it.stop(ErrorKind::Conflict, EXISTING.failed(finding, fix)));
    }

    it.plan.checks.extend(advice);
    it.plan.steps.extend(left.iter().map(|why| format!("{why} It stays as it is.")));
    it.plan.steps.extend(titles.iter().map(|(part, title)| step(*part, title, &it.items)));
    let changes: Vec<_> = it.items.iter().filter(|item| item.action != Action::Keep).collect();
    let contents: String = changes.iter().map(|item| text(&item.object["metadata"]["annotations"][CONTENT])).collect();
    (it.plan.changes, it.plan.fingerprint) = (changes.len(), short_hash(contents, 16));
    Ok(it)
}

impl Installation {
    fn stop(mut self, refusal: ErrorKind, check: SetupCheck) -> Self {
        self.plan.checks.push(check);
        Self { plan: self.plan, items: Vec::new(), refusal: Some(refusal) }
    }

    /// Definitions come first, so a kind that the cluster does not have yet is found among them.
    async fn add(&mut self, objects: Objects<'_>, part: Part, desired: Vec<Value>) -> Result<()> {
        for object in desired {
            let known = self.items.iter().find_map(|item| match item.resource.is_kind_of(&object) {
                true => Some(item.resource.clone()),
                false => defined_by(&item.object, &object),
            });
            let resource = match known {
                Some(resource) => resource,
                None => objects.resource_of(&object).await?,
            };
            self.items.push(Item { part, resource, object, action: Action::Create });
        }
        Ok(())
    }

    async fn compare(&mut self, objects: Objects<'_>) -> Result<()> {
        for batch in self.items.chunks_mut(AT_ONCE) {
            let reads = batch.iter().map(|it| objects.get(&it.resource, namespace_of(&it.object), name_of(&it.object)));
            let found = try_join_all(reads).await?;
            for (item, found) in batch.iter_mut().zip(found) {
                item.action = action(&item.object, found.as_ref());
            }
        }
        Ok(())
    }
}

fn check_kubernetes(version: &str) -> Result<SetupCheck, String> {
    let needed = format!("{}.{} or later", MINIMUM_KUBERNETES.0, MINIMUM_KUBERNETES.1);
    match major_and_minor(version) {
        Some(found) if found >= MINIMUM_KUBERNETES => Ok(KUBERNETES.ok(format!("{version}; Knative needs {needed}."))),
        Some(_) => Err(format!("The cluster runs Kubernetes {version}, and this Knative starts only on {needed}.")),
        None => Ok(KUBERNETES.unknown(format!("The cluster calls its version {version:?}. Knative needs {needed}."))),
    }
}

fn check_release(source: &Source, files: &[File]) -> SetupCheck {
    const RELEASE: Check = Check("Release");
    let unchecked: Vec<_> = files.iter().filter(|file| !file.is_checked).map(|file| file.name).collect();
    if unchecked.is_empty() {
        return RELEASE.ok(format!("{} files from {source} match their checksums.", files.len()));
    }
    let finding = format!("In {source}, there is no checksum for {}.", unchecked.join(", "));
    RELEASE.warning(finding, "To have them checked, put the release's checksums.txt beside them.")
}

/// Kubernetes lets nobody grant a right that they lack, unless they may escalate and bind.
fn rights_for(Item { resource, object, .. }: &Item) -> Vec<Right> {
    let of_roles = if matches!(&*resource.kind, "Role" | "ClusterRole") { &["escalate", "bind"][..] } else { &[] };
    let verbs = ["create", "get", "patch"].iter().chain(of_roles);
    verbs.map(|verb| Right::new(verb, resource, namespace_of(object))).collect()
}

/// A failed check, if any right is lacking.
async fn check_rights(objects: Objects<'_>, rights: Vec<Right>) -> Result<Option<SetupCheck>> {
    let lacking = lacking(objects, rights).await?;
    let fix = "Installing takes a cluster administrator's rights. Ask one to run: funcboard install-knative";
    Ok((!lacking.is_empty()).then(|| RIGHTS.failed(format!("You may not {}.", some_of(&lacking, 6)), fix)))
}

/// Configures Serving, and says what is left for the user to do about the domain and the metrics.
async fn add_settings(
    objects: Objects<'_>,
    released: &mut Vec<Value>,
    domain: Option<String>,
) -> Result<Vec<SetupCheck>> {
    // A refusal here comes up again, with the others, when the rights are checked.
    let present = match objects.get(&CONFIG_MAP, Part::Serving.namespace(), "config-domain").await {
        Err(error) if error.kind == ErrorKind::Forbidden => None,
        answer => answer?,
    };
    let domain = domain.or_else(|| Some(present?["metadata"]["annotations"][DOMAIN].as_str()?.to_owned()));
    configure_serving(released, domain.as_deref());
    let domain = match domain {
        Some(domain) => SetupCheck {
            fix: format!("Point *.{domain} at the external address of the Service kourier-system/kourier."),
            ..Check("Domain").ok(format!("Functions get addresses such as hello.default.{domain}."))
        },
        None => Check("Domain").warning(
            "No domain is given. Without one, only Funcboard and callers inside the cluster reach functions.",
            "Give one now, or run this again later with one.",
        ),
    };
    let metrics = if objects.is_served(&POD_MONITOR).await? {
        let prometheuses = objects.list(&PROMETHEUS, "", "").await.ok().flatten().unwrap_or_default();
        released.extend(monitors(&prometheuses));
        Check("Metrics")
            .ok("Request metrics are switched on, and two PodMonitors have the Prometheus Operator scrape them.")
    } else {
        SetupCheck {
            fix: "For the charts, add these jobs to Prometheus's configuration.".into(),
            snippet: SCRAPE_CONFIG.into(),
            ..Check("Metrics").ok("Request metrics are switched on.")
        }
    };
    Ok(vec![domain, metrics])
}

fn step(part: Part, title: &str, items: &[Item]) -> String {
    let own = || items.iter().filter(|item| item.part == part);
    let created = own().filter(|item| item.action == Action::Create).count();
    let updated: Vec<_> =
        own().filter(|it| matches!(it.action, Action::Update(_))).map(|it| identity(&it.object)).collect();
    let mut deeds = Vec::new();
    deeds.extend((created > 0).then(|| format!("create {created} of its {} objects", own().count())));
    deeds.extend((!updated.is_empty()).then(|| format!("update {}", some_of(&updated, 5))));
    let with = if part == Part::Serving { "Kourier" } else { "the in-memory channel and the channel broker" };
    format!("{title} with {with}: {}.", if deeds.is_empty() { "nothing to change".into() } else { deeds.join(", ") })
}

#[cfg(test)]
mod tests {
    use funcboard_api::CheckOutcome;

    use super::*;

    #[test]
    fn only_a_kubernetes_known_to_be_too_old_is_refused() {
        let outcome = |version| check_kubernetes(version).map(|check| check.outcome).ok();
        for enough in ["v1.34.0", "v1.34.1-gke.1200", "v1.100.2+k3s1", "v2.0.0"] {
            assert_eq!(outcome(enough), Some(CheckOutcome::Ok), "{enough}");
        }
        assert_eq!(["v1.33.9-eks-1", "v1.4.0", "devel"].map(outcome), [None, None, Some(CheckOutcome::Unknown)]);
    }
}
