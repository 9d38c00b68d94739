//! `funcboard install-knative` against kube-apiserver. Each test needs a server of its own, which
//! is slow to start, so each is a story in several steps.

use funcboard_tests::{
    api_server::{ApiServer, User},
    gateway::{Home, Outcome},
    *,
};
use serde_json::{Value, json};

use super::{cluster::*, release::Release};

const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";

async fn install(home: &Home, flags: &[&str]) -> Outcome {
    home.run(&[&["install-knative"], flags].concat()).await
}

/// Returns Serving's objects with their versions, so that any write makes a difference.
async fn serving_objects(server: &ApiServer) -> Vec<Value> {
    let config_maps = server.get(SERVING_CONFIG_MAPS).await;
    let deployments = server.get("/apis/apps/v1/namespaces/knative-serving/deployments").await;
    let definition = server.get(&format!("{DEFINITIONS}/services.serving.knative.dev")).await;
    vec![config_maps["items"].clone(), deployments["items"].clone(), definition["metadata"].clone()]
}

#[tokio::test]
async fn an_empty_cluster_gets_all_of_knative_despite_failures_on_the_way() {
    let server = ApiServer::start().await;
    let release = Release::serve().await;
    let home = release.home(&server.admin_kubeconfig());

    assert_a_dry_run_shows_the_plan(&home).await;
    // The API server refuses a Service with this port. So far, the checksums do not match it.
    release.replace("\"port\":80", "\"port\":0");
    assert_bad_input_is_refused(&home, &release).await;
    assert!(!has_definitions(&server).await);

    release.update_checksums();
    assert_a_refused_object_stops_the_installation(&home).await;

    release.replace("\"port\":0", "\"port\":80");
    release.update_checksums();
    assert_a_stuck_pod_is_named(&server, &home).await;
    assert_serving_is_configured(&server).await;

    start_workloads(&server).await;
    assert_nothing_is_left_to_do(&home).await;

    assert_adding_eventing_leaves_serving_as_it_is(&server, &home).await;
    assert_a_new_domain_is_set_while_a_deleted_workload_returns(&server, &home).await;
    start_workloads(&server).await;
    assert_the_doctor_reports_the_installation(&server, &home).await;
    assert_another_version_is_refused(&home, &release).await;
}

async fn assert_a_dry_run_shows_the_plan(home: &Home) {
    let plan = install(home, &["--dry-run", "--domain", "fn.invalid"]).await.success().stdout;
    for part in [
        "Knative Serving 1.23.0 with Kourier: create 16 of its 16",
        "match their checksums",
        "*.fn.invalid",
        "job_name",
    ] {
        assert_contains(&plan, part);
    }
}

async fn assert_bad_input_is_refused(home: &Home, release: &Release) {
    assert_contains(
        install(home, &[]).await.failure(),
        "kourier.yaml does not match the release's checksums.txt",
    );
    assert_contains(
        install(home, &["--from", &format!("{}/wrong", release.url)]).await.failure(),
        "404",
    );
    assert_contains(
        install(home, &["--domain", "http://fn.invalid"]).await.failure(),
        "is not a domain",
    );
}

async fn assert_a_refused_object_stops_the_installation(home: &Home) {
    assert_contains(
        install(home, &["--domain", "fn.invalid"]).await.failure(),
        "stopped at Service kourier-system/kourier:",
    );
    assert_contains(home.run(&["doctor"]).await.stdout, "only partly installed");
}

async fn assert_a_stuck_pod_is_named(server: &ApiServer, home: &Home) {
    add_stuck_pod(server).await;
    let output = install(home, &["--timeout", "0"]).await.failure();
    assert_contains(&output, "applied, but not ready");
    assert_contains(
        &output,
        "knative-serving/controller: ImagePullBackOff: registry.invalid does not answer",
    );
}

async fn assert_serving_is_configured(server: &ApiServer) {
    let domains = serving_config(server, "config-domain").await;
    assert_eq!(domains, json!({"_example": "a: b", "fn.invalid": ""}));
    let network = serving_config(server, "config-network").await;
    assert_eq!(network["ingress-class"], "kourier.ingress.networking.knative.dev");
    let observability = serving_config(server, "config-observability").await;
    assert_eq!(observability["metrics-protocol"], "prometheus");
    assert_eq!(observability["request-metrics-protocol"], "prometheus");
}

async fn assert_nothing_is_left_to_do(home: &Home) {
    let again = install(home, &[]).await.success().stdout;
    assert_contains(&again, "nothing to change");
    assert_contains(&again, "Knative is ready");
}

async fn assert_adding_eventing_leaves_serving_as_it_is(server: &ApiServer, home: &Home) {
    // An administrator has tuned this setting.
    let tuning = json!({"data": {"request-metrics-protocol": "grpc"}});
    server
        .patch("/api/v1/namespaces/knative-serving/configmaps/config-observability", tuning)
        .await;
    let before = serving_objects(server).await;

    // The installer waits for the workloads, so they must start while it runs.
    let starting = async {
        let receipt = "/api/v1/namespaces/knative-eventing/configmaps/funcboard-installation";
        eventually(async || server.send(reqwest::Method::GET, receipt, "", String::new()).await)
            .await;
        assert_eq!(serving_objects(server).await, before);
        start_workloads(server).await;
    };
    let (added, ()) = tokio::join!(install(home, &["--eventing"]), starting);
    assert_contains(
        added.success().stdout,
        "Knative Eventing 1.22.2 with the in-memory channel and the channel broker: create 8",
    );
    let observability =
        server.get("/api/v1/namespaces/knative-eventing/configmaps/config-observability").await;
    assert_eq!(observability["data"]["metrics-protocol"], "prometheus");
}

async fn assert_a_new_domain_is_set_while_a_deleted_workload_returns(
    server: &ApiServer,
    home: &Home,
) {
    server.delete("/apis/apps/v1/namespaces/kourier-system/deployments/gateway").await;
    assert_contains(home.run(&["doctor"]).await.stdout, "only partly installed");
    install(home, &["--domain", "new.invalid", "--no-wait"]).await.success();
    assert_eq!(
        serving_config(server, "config-domain").await,
        json!({"_example": "a: b", "new.invalid": ""})
    );
}

async fn assert_the_doctor_reports_the_installation(server: &ApiServer, home: &Home) {
    let balancer =
        json!({"status": {"loadBalancer": {"ingress": [{"hostname": "balancer.invalid"}]}}});
    let kourier = "/api/v1/namespaces/kourier-system/services/kourier";
    server.patch(kourier, json!({"spec": {"type": "LoadBalancer"}})).await;
    server.patch(&format!("{kourier}/status"), balancer).await;
    let report = home.run(&["doctor"]).await.success().stdout;
    for part in [
        "OK       Knative Serving: Version 1.23.0 is installed, and its 2 workloads are ready.",
        "OK       Knative Eventing: Version 1.22.2",
        "OK       Ingress: The ingress is kourier-system/kourier-internal",
        "Point *.new.invalid at balancer.invalid",
    ] {
        assert_contains(&report, part);
    }
}

async fn assert_another_version_is_refused(home: &Home, release: &Release) {
    release.replace("1.23.0", "1.25.0");
    release.update_checksums();
    assert_contains(
        install(home, &[]).await.failure(),
        "does not change it to Knative Serving 1.25.0",
    );
}

#[tokio::test]
async fn nothing_is_written_until_every_check_passes() {
    let server = ApiServer::start().await;
    let release = Release::serve().await;
    let user = server.user();
    let limited = release.home(&server.kubeconfig(json!({"token": user.token}), None));
    let administrator = release.home(&server.admin_kubeconfig());

    assert_missing_rights_are_named(&server, &limited, &user).await;
    assert_contains(
        install(&administrator, &["--from", "saved"]).await.failure(),
        "Put serving-crds.yaml there",
    );
    release.save(&administrator, "saved");
    assert_someone_elses_object_is_refused(&server, &administrator).await;
    assert!(!has_definitions(&server).await);

    // With the object gone, the rights that the check has asked for are enough.
    server.delete(&format!("{SERVING_CONFIG_MAPS}/config-domain")).await;
    let rules = rules_for(&["get", "list", "create", "patch", "escalate", "bind"]);
    server.patch(&format!("{RBAC}/clusterroles/installer"), json!({"rules": rules})).await;
    let prometheus = json!({"podMonitorSelector": {"matchLabels": {"release": "stack"}}});
    add_prometheus_operator(&server, prometheus).await;
    release.save(&limited, "saved");
    let installed = install(&limited, &["--from", "saved", "--no-wait", "--eventing"]).await;
    assert_contains(installed.success().stdout, "there is no checksum for serving-crds.yaml");
    assert_the_operator_is_told_what_to_scrape(&server).await;

    // The namespace that was made beforehand has got no label from the installer.
    let labels = &server.get("/api/v1/namespaces/knative-serving").await["metadata"]["labels"];
    assert_eq!(labels, &json!({"kubernetes.io/metadata.name": "knative-serving"}));
}

/// These rules allow the verbs on every resource.
fn rules_for(verbs: &[&str]) -> Value {
    json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}])
}

/// This leaves the user with the ClusterRole `installer`, which still lacks two verbs.
async fn assert_missing_rights_are_named(server: &ApiServer, home: &Home, user: &User) {
    let refusal = install(home, &[]).await.failure();
    assert_contains(refusal, "create customresourcedefinitions.apiextensions.k8s.io");

    let rules = rules_for(&["get", "list", "create", "patch"]);
    let role = json!({"metadata": {"name": "installer"}, "rules": rules});
    server.create(&format!("{RBAC}/clusterroles"), &role).await;
    let binding = json!({
        "metadata": {"name": "installer"},
        "roleRef": {"kind": "ClusterRole", "name": "installer"},
        "subjects": [{"kind": "User", "name": user.name}],
    });
    server.create(&format!("{RBAC}/clusterrolebindings"), &binding).await;
    eventually(async || {
        contains(install(home, &[]).await.failure(), "You may not escalate clusterroles")
    })
    .await;
}

/// This leaves the namespace `knative-serving`, with the ConfigMap `config-domain` in it.
async fn assert_someone_elses_object_is_refused(server: &ApiServer, home: &Home) {
    server.create_namespace("knative-serving").await;
    let theirs = json!({"metadata": {"name": "config-domain"}, "data": {"theirs.invalid": ""}});
    server.create(SERVING_CONFIG_MAPS, &theirs).await;
    let refusal = install(home, &["--from", "saved"]).await.failure();
    assert_contains(refusal, "will not change them: ConfigMap knative-serving/config-domain.");
    assert_eq!(serving_config(server, "config-domain").await, json!({"theirs.invalid": ""}));
}

async fn assert_the_operator_is_told_what_to_scrape(server: &ApiServer) {
    let monitors = selected_pod_monitors(server, "knative-serving").await;
    let ports: Vec<_> =
        monitors.iter().map(|monitor| &monitor["spec"]["podMetricsEndpoints"][0]["port"]).collect();
    assert_eq!(ports, ["metrics", "metrics", "http-usermetric"]);
    assert_eq!(selected_pod_monitors(server, "knative-eventing").await.len(), 3);
}

/// Lists the PodMonitors that have the label by which the Prometheus selects them.
async fn selected_pod_monitors(server: &ApiServer, namespace: &str) -> Vec<Value> {
    let collection = format!("/apis/monitoring.coreos.com/v1/namespaces/{namespace}/podmonitors");
    let monitors = server.get(&format!("{collection}?labelSelector=release%3Dstack")).await;
    monitors["items"].as_array().unwrap().clone()
}

#[tokio::test]
async fn a_serving_that_someone_else_installed_is_never_changed() {
    let server = ApiServer::start().await.with_knative().await;
    let release = Release::serve().await;
    let home = release.home(&server.admin_kubeconfig());
    let before = serving_objects(&server).await;
    assert_contains(install(&home, &[]).await.failure(), "was not installed by Funcboard");
    assert_contains(
        install(&home, &["--eventing", "--domain", "fn.invalid"]).await.failure(),
        "Leave the domain out",
    );
    assert_contains(
        install(&home, &["--eventing", "--no-wait"]).await.success().stdout,
        "It stays as it is.",
    );
    server.get("/apis/eventing.knative.dev/v1/brokers").await;
    assert_eq!(serving_objects(&server).await, before);
}
