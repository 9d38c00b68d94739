//! Reads the functions' sources, and builds the images of those that need one.

use std::{collections::HashMap, sync::OnceLock};

use funcboard_api::{Error, ErrorKind, Result};
use funcboard_build::{
    Build, CA_KEY, Input, Pods, carry, confinement,
    registry::{Presence, Registry},
    source::{Context, Source},
    sweep,
};
use funcboard_knative::fields::{change_container, container_of};
use funcboard_kubernetes::{
    json::{set, text},
    resource::{CONFIG_MAP, SECRET},
};
use funcboard_manifest::BuildSettings;
use futures_util::future::join_all;

use super::Remote;
use crate::{
    Deploy, Object, Progress,
    credentials::{Login, login_in},
    desired::{Desired, DesiredFunction, desired_state, set_sink},
    plan::PlannedBuild,
    scope::Scope,
};

const PARALLEL_LOOKUPS: usize = 8;

/// A function's build context. It is compressed only if its image turns out not to exist.
pub struct BuildContext {
    context: Context,
    settings: BuildSettings,
    archive: OnceLock<Result<Vec<u8>>>,
}

fn image_of(function: &DesiredFunction) -> &str {
    text(&container_of(&function.service.value)["image"])
}

impl Deploy<'_> {
    pub(super) async fn read_sources(
        &self,
        scope: &Scope<'_>,
    ) -> Result<(Desired, HashMap<String, BuildContext>)> {
        let has_code = scope.selected.iter().any(|function| function.code.is_some());
        let user = if has_code { confinement::user_in(self.cluster).await? } else { None };
        let local = if self.options.runs_in_place { Some(self.copies) } else { None };
        let pods = Pods { user, local, settings: scope.build_settings()? };
        let mut contexts = HashMap::new();
        let mut desired = desired_state(scope, &mut |function, code, service| {
            let source = Source::read(code, &function.key, self.clones)?;
            for notice in source.notices() {
                (self.report)(Progress::Warning(format!("{}: {notice}", function.name())));
            }
            let Some(context) = carry(&source, service, &pods)? else { return Ok(false) };
            let image = format!("{}/{}:{}", scope.registry()?, function.name(), context.hash);
            change_container(service, |container| set(container, &["image"], image));
            let build_context =
                BuildContext { context, settings: pods.settings.clone(), archive: OnceLock::new() };
            contexts.insert(function.name().to_owned(), build_context);
            Ok(true)
        })?;
        if self.options.runs_in_place {
            self.use_local_brokers(&mut desired);
        }
        self.look_up_images(&mut desired, &pods.settings).await?;
        Ok((desired, contexts))
    }

    /// Processes of this machine reach a broker on the private ingress, and not by a Service's
    /// name.
    fn use_local_brokers(&self, desired: &mut Desired) {
        for DesiredFunction { service, broker, .. } in &mut desired.functions {
            if let Some(broker) = broker
                && let Some(ingress) = &self.cluster.settings().ingresses.private
            {
                set_sink(service, &format!("{ingress}{}/{}", broker.namespace(), broker.name()));
            }
        }
    }

    async fn look_up_images(&self, desired: &mut Desired, settings: &BuildSettings) -> Result<()> {
        let mut built: Vec<_> =
            desired.functions.iter_mut().filter(|function| function.is_built).collect();
        let Some(first) = built.first() else { return Ok(()) };
        let ca = self.read_ca(first.service.namespace(), settings).await?;
        let Some(registry) = Registry::new(self.login_for(first).await, ca.as_deref()) else {
            return Ok(());
        };
        for batch in built.chunks_mut(PARALLEL_LOOKUPS) {
            let answers =
                join_all(batch.iter().map(|function| registry.look_up(image_of(function)))).await;
            // They share one registry, and one that only the cluster reaches would cost a timeout
            // for each.
            if answers.iter().all(|answer| *answer == Presence::Unknown) {
                break;
            }
            for (function, answer) in batch.iter_mut().zip(answers) {
                function.in_registry = answer;
            }
        }
        Ok(())
    }

    async fn login_for(&self, function: &DesiredFunction) -> Option<String> {
        let image = image_of(function);
        for prefix in ["CI_REGISTRY", "CI_DEPLOY"] {
            if let Some(login) = Login::find(&self.options, prefix, image) {
                return Some(login.encoded());
            }
        }
        let name = self.manifest.registry_secret.as_ref()?;
        let secret = self.cluster.objects().get(&SECRET, function.service.namespace(), name).await;
        let Ok(Some(secret)) = secret else { return None };
        login_in(&secret, image)
    }

    /// Reads the certificates that builds are to trust. A missing ConfigMap is an error here, since
    /// a build's pod would wait for it in silence until its deadline.
    async fn read_ca(&self, namespace: &str, settings: &BuildSettings) -> Result<Option<String>> {
        let Some(name) = &settings.ca else { return Ok(None) };
        let config_map = match self.cluster.objects().get(&CONFIG_MAP, namespace, name).await {
            Err(error) if error.kind == ErrorKind::Forbidden => return Ok(None),
            Err(error) => return Err(error),
            Ok(found) => found.unwrap_or_default(),
        };
        match config_map["data"][CA_KEY].as_str() {
            Some(certificates) => Ok(Some(certificates.to_owned())),
            None => Err(Error::invalid(
                format!(
                    "The namespace {namespace} has no ConfigMap {name} with the key {CA_KEY}, for \
                     builds to trust."
                ),
                format!(
                    "Create it with: kubectl create configmap {name} -n {namespace} \
                     --from-file={CA_KEY}=FILE"
                ),
            )),
        }
    }
}

impl Remote<'_> {
    /// The function's build context, and its compressed form.
    pub(super) fn archive(&self, service: &Object) -> Result<(&BuildContext, &[u8])> {
        let Some(build_context) = self.contexts.get(service.name()) else {
            return Err(Error::invalid(
                "It has no source to build.",
                "Give it a source or an image.",
            ));
        };
        match build_context.archive.get_or_init(|| build_context.context.compressed()) {
            Ok(archive) => Ok((build_context, archive)),
            Err(error) => Err(error.clone()),
        }
    }

    pub(super) async fn run_build(
        &self,
        service: &Object,
        planned: &PlannedBuild,
    ) -> Result<String> {
        let Deploy { cluster, options, .. } = self.deploy;
        let name = service.name();
        let (build_context, archive) = self.archive(service)?;
        let login = Login::find(options, "CI_REGISTRY", &planned.image);
        let build = Build {
            function: name.to_owned(),
            namespace: service.namespace().to_owned(),
            input: Input::Archive(archive.to_vec()),
            dockerfile: build_context.context.dockerfile.clone(),
            arguments: build_context.context.arguments.clone(),
            image: planned.image.clone(),
            settings: build_context.settings.clone(),
            login: login.as_ref().map(|login| login.secret("login")),
            login_secret: planned.login_secret.clone(),
            hidden: login.map(|login| login.secrets()).unwrap_or_default(),
            timeout: self.timeout(),
            run_id: options.run_id.clone(),
        };
        self.has_swept.get_or_init(|| sweep(cluster, &options.namespace, &options.run_id)).await;
        self.report(Progress::Building(name, &planned.image));
        build.run(cluster, &|line| self.report(Progress::BuildLog(name, line))).await
    }
}
