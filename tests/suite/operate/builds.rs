//! A build that is started on the page. There is no kubelet to run kaniko, so the tests end its pod
//! as one would.

use funcboard_api::{BuildProgress, ErrorKind, ErrorReason};
use funcboard_knative::fields::container_of;
use funcboard_kubernetes::json::{name_of, variable};
use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Gateway, Home},
    knative::{build_pod_status, collection, service},
    *,
};
use serde_json::{Value, json};

const NAME: &str = "built";
const DIGEST: &str = "sha256:7777777777777777777777777777777777777777777777777777777777777777";

pub struct PageBuild {
    server: &'static ApiServer,
    namespace: String,
    pod_path: String,
}

impl PageBuild {
    pub async fn start(server: &'static ApiServer, gateway: &Gateway, namespace: &str) -> Self {
        let route = server.function(namespace, NAME).route("/create");
        gateway.post::<()>(&route, creation_from_git()).await.unwrap();
        let pods = build_pods(server, namespace).await;
        let pod_path = format!("{}/{}", collection(namespace, "pods"), name_of(&pods[0]));
        Self { server, namespace: namespace.to_owned(), pod_path }
    }

    /// Someone else takes the name while the image is being built.
    pub async fn have_its_last_step_refused(&self, gateway: &Gateway) {
        self.server
            .create(&collection(&self.namespace, "services"), &service(&self.namespace, NAME))
            .await;
        self.end_pod(0, 0).await;
        self.until_it_fails(gateway).await;
    }

    pub async fn free_the_name(&self) {
        self.server.delete(&self.service_path()).await;
    }

    pub fn route(&self, action: &str) -> String {
        self.server.function(&self.namespace, NAME).route(action)
    }

    fn service_path(&self) -> String {
        self.server.function(&self.namespace, NAME).path()
    }

    async fn end_pod(&self, exit_code: i32, seconds_ago: i64) {
        let finished_at =
            jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() - seconds_ago).unwrap();
        let state = json!({"terminated": {"exitCode": exit_code, "message": DIGEST, "finishedAt": finished_at}});
        let phase = if exit_code == 0 { "Succeeded" } else { "Failed" };
        let status = build_pod_status(phase, state);
        self.server.patch(&format!("{}/status", self.pod_path), status).await;
    }

    async fn until_it_fails(&self, gateway: &Gateway) -> BuildProgress {
        eventually(async || {
            match gateway.get::<Option<BuildProgress>>(&self.route("/build")).await.unwrap() {
                Some(progress) if progress.failure.is_some() => Ok(progress),
                other => Err(format!("{other:?}")),
            }
        })
        .await
    }
}

async fn build_pods(server: &ApiServer, namespace: &str) -> Vec<Value> {
    let path = format!("{}?labelSelector=funcboard.dev/build", collection(namespace, "pods"));
    server.get(&path).await["items"].as_array().unwrap().clone()
}

fn creation_from_git() -> Value {
    let git = json!({"url": "https://git.invalid/a.git", "registry": "r.invalid/team"});
    json!({"variables": [{"name": "LEVEL", "value": "debug"}], "from": {"git": git}})
}

async fn start_build() -> (PageBuild, Gateway) {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let gateway =
        Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&["-n", &namespace]).await;
    (PageBuild::start(server, &gateway, &namespace).await, gateway)
}

fn audited_outcome(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("outcome=\"")?;
    rest.split('"').next()
}

async fn until_audited(gateway: &Gateway, expected: &[&str]) {
    eventually(async || {
        let log = gateway.log();
        let outcomes: Vec<_> = log.lines().filter_map(audited_outcome).collect();
        equals(outcomes.as_slice(), expected)
    })
    .await;
}

#[tokio::test]
async fn the_audit_says_done_only_once_the_function_exists() {
    let (build, gateway) = start_build().await;
    until_audited(&gateway, &["build started"]).await;
    build.end_pod(0, 0).await;
    until_audited(&gateway, &["build started", "done"]).await;
    assert_contains(&container_of(&build.server.get(&build.service_path()).await)["image"], DIGEST);
}

#[tokio::test]
async fn a_failed_build_is_audited_as_one() {
    let (build, gateway) = start_build().await;
    build.end_pod(1, 0).await;
    until_audited(&gateway, &["build started", "Upstream"]).await;
}

#[tokio::test]
async fn a_build_is_replaced_only_once_it_has_failed() {
    let (build, gateway) = start_build().await;
    let refusal =
        gateway.post::<()>(&build.route("/create"), creation_from_git()).await.unwrap_err();
    assert_eq!(refusal.reason, Some(ErrorReason::BuildUnderWay));

    build.end_pod(1, 0).await;
    gateway.post::<()>(&build.route("/create"), creation_from_git()).await.unwrap();
    let progress = gateway.get::<Option<BuildProgress>>(&build.route("/build")).await.unwrap();
    assert_eq!(progress.unwrap().failure, None);
}

#[tokio::test]
async fn a_build_that_pushed_nothing_cannot_be_finished() {
    let (build, gateway) = start_build().await;
    let refusal = gateway.post::<()>(&build.route("/build/finish"), json!({})).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::Conflict);
}

#[tokio::test]
async fn a_refused_last_step_is_still_known_after_a_restart() {
    let (build, gateway) = start_build().await;
    build.have_its_last_step_refused(&gateway).await;
    until_audited(&gateway, &["build started", "Conflict"]).await;

    let gateway = gateway.kill().serve(&["-n", &build.namespace]).await;
    let failure = build.until_it_fails(&gateway).await.failure.unwrap();
    assert_eq!(failure.reason, Some(ErrorReason::AlreadyExists));
    assert_contains(failure.message, "The image is built, but the function was not created.");
}

#[tokio::test]
async fn a_build_that_outlives_its_gateway_is_finished_on_the_page() {
    let (build, gateway) = start_build().await;
    let gateway = gateway.kill().serve(&["-n", &build.namespace]).await;
    build.end_pod(0, 60).await;

    let browser =
        Browser::open(&gateway, &build.server.function(&build.namespace, NAME).page()).await;
    browser.sees_in("region", "Build", ["the function was not created", DIGEST]).await;
    browser.look("build-abandoned").await;
    browser.click("button", "Create the function").await;
    browser.find("region", "Test invocation").await;

    let service = build.server.get(&build.service_path()).await;
    assert_contains(&container_of(&service)["image"], DIGEST);
    assert_eq!(variable(container_of(&service), "LEVEL"), Some("debug"));
    eventually(async || equals(build_pods(build.server, &build.namespace).await.len(), 0)).await;
}
