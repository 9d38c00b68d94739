//! Builds a new function from a Git address, and says how far that has come.

use std::time::Duration;

use funcboard_api::{BuildProgress, Error, FormField, GitBuild, Result, check_name};
use funcboard_build::{self as build, Build, Input, State};
use funcboard_cluster::logs::LogOptions;
use funcboard_knative::{
    fields::*,
    resource::{POD, SECRET, SERVICE},
};
use funcboard_manifest::{GitSource, check_registry};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::Function;

const BUILD_TIMEOUT: Duration = Duration::from_secs(900);
/// kaniko follows some errors with its usage, which takes about a hundred.
const LOG_LINES: u32 = 200;

impl Function {
    pub(crate) fn build(&self, git: &GitBuild, service: &mut Value) -> Result<Build> {
        let given = |text: &str| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        let url = git.url.trim();
        let source = GitSource::parse(url, given(&git.revision).as_deref(), given(&git.directory).as_deref())
            .filter(|_| url.starts_with("https://") && !url.contains(['@', '#', ' ']));
        let source = source.unwrap_or_else(|| {
            Err(Error::invalid(
                "This is not the HTTPS address of a public repository.",
                "Build a private one from serverless.yml.",
            ))
        });
        let source = source.map_err(|error| error.at(FormField::GitUrl))?;
        check_registry(git.registry.trim()).map_err(|error| error.at(FormField::Registry))?;
        let secret = given(&git.secret)
            .map(|name| check_name(&name).map(|()| name).map_err(|error| error.at(FormField::RegistrySecret)))
            .transpose()?;
        let image =
            format!("{}/{}:{}", git.registry.trim().trim_end_matches('/'), self.key.name(), funcboard_cluster::now());
        change_container(service, |container| set(container, &["image"], image.as_str()));
        set(
            service,
            &["spec", "template", "spec", "imagePullSecrets"],
            secret.as_ref().map(|name| json!([{"name": name}])),
        );
        Ok(Build {
            function: self.key.name().to_owned(),
            namespace: self.key.namespace().to_owned(),
            input: Input::Git(source),
            dockerfile: "Dockerfile".into(),
            image,
            kaniko_image: std::env::var("FUNCBOARD_KANIKO_IMAGE").ok(),
            login: None,
            login_secret: secret.map(|name| (name, ".dockerconfigjson".into())),
            hidden: Vec::new(),
            timeout: BUILD_TIMEOUT,
            run_id: self.key.name().to_owned(),
        })
    }

    /// The gateway reads no Secret, but a dry run that would create one shows that it is missing.
    pub(crate) async fn check_login_exists(&self, build: &Build) -> Result<()> {
        let Some((name, _)) = &build.login_secret else { return Ok(()) };
        let mut secret = SECRET.named(name);
        set(&mut secret, &["metadata", "namespace"], self.key.namespace());
        if self.cluster.objects().dry_run(true).create(&SECRET, &secret).await.is_ok() {
            return Err(build::no_such_login(name, self.key.namespace()).at(FormField::RegistrySecret));
        }
        Ok(())
    }

    /// A failed build's pod stays for the page to show, until the next build in its namespace sweeps it up.
    pub(crate) async fn finish(self, build: Build, pod: Value, mut service: Value) {
        let created = async {
            let image = build.wait(&self.cluster, &pod, &|_| {}).await?;
            change_container(&mut service, |container| set(container, &["image"], image));
            self.cluster.objects().create(&SERVICE, &service).await
        };
        match created.await {
            Ok(_) => build::remove(&self.cluster, &pod).await,
            Err(error) => {
                tracing::warn!(environment = self.cluster.name(), function = %self.key, "not created: \
                    {}", error.message)
            }
        }
    }

    /// From the cluster alone, so any replica can answer.
    pub async fn build_progress(&self) -> Result<Option<BuildProgress>> {
        let selector = format!("{}={}", build::LABEL, self.key.name());
        let Some(pod) =
            self.cluster.objects().list(&POD, self.key.namespace(), &selector).await?.and_then(|mut pods| pods.pop())
        else {
            return Ok(None);
        };
        let options = LogOptions { container: build::CONTAINER, tail: Some(LOG_LINES), ..LogOptions::default() };
        let lines: Vec<_> = match self.cluster.pod_log(self.key.namespace(), name_of(&pod), options).await {
            Ok(lines) => lines.map(|line| build::plain_line(&line.text)).collect().await,
            Err(_) => Vec::new(),
        };
        let complaint = lines.iter().rev().find_map(|line| build::complaint(line));
        let (state, failure) = match build::state(&pod, complaint) {
            State::Waiting(reason) => (format!("Waiting for the build's pod to start. {reason}"), None),
            State::Running => ("Building the image.".into(), None),
            State::Ended(Ok(digest)) => {
                (format!("The image is built, with the digest {digest}. Creating the function."), None)
            }
            State::Ended(Err(error)) => (String::new(), Some(error)),
        };
        let log = lines.into_iter().map(|line| line + "\n").collect();
        Ok(Some(BuildProgress { state, failure, log, image: None }))
    }
}
