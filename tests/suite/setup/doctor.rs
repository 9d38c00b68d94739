//! The doctor, against kube-apiserver, Prometheus and the local cluster.

use funcboard_api::{
    CheckOutcome::{self, Failed, Ok, Unknown, Warning},
    DoctorReport, ErrorKind, InstallPlan, InstallProgress, InstallState, SetupCheck,
};
use funcboard_tests::{
    api_server::ApiServer,
    assert_contains,
    function_server::FunctionServer,
    gateway::{Gateway, Home},
    process::free_port,
    prometheus::*,
};
use serde_json::{Value, json};

use super::{
    cluster::{SERVING_CONFIG_MAPS, add_prometheus_operator, start_workloads},
    release::Release,
};

/// Runs the doctor. Every report must agree with the exit code, and give a fix for each fault.
async fn run_doctor(home: &Home, flags: &[&str]) -> Vec<SetupCheck> {
    let outcome = home.run(&[&["doctor", "-o", "json"], flags].concat()).await;
    let answer: Value = serde_json::from_str(&outcome.stdout).expect(&outcome.stderr);
    let DoctorReport { checks, .. } =
        serde_json::from_value(answer["environments"][0].clone()).unwrap();
    let none_failed = checks.iter().all(|check| check.outcome != Failed);
    assert_eq!(outcome.succeeded, none_failed, "{checks:#?}");
    for check in &checks {
        if !matches!(check.outcome, Ok | Unknown) {
            assert!(!check.fix.is_empty(), "{check:#?}");
        }
    }
    checks
}

/// Asserts that the named check has this outcome, and that its finding or its fix has this part.
#[track_caller]
fn assert_check<'a>(
    checks: &'a [SetupCheck],
    name: &str,
    outcome: CheckOutcome,
    part: &str,
) -> &'a SetupCheck {
    let check = checks.iter().find(|check| check.name == name).unwrap();
    assert_eq!(check.outcome, outcome, "{check:#?}");
    assert_contains(format!("{} {}", check.finding, check.fix), part);
    check
}

async fn namespace_with_a_function(server: &ApiServer) -> String {
    let namespace = server.namespace().await;
    server.deploy(&namespace, "hello").await;
    namespace
}

/// Adds a series of the function `hello`, from ten minutes ago until after the test.
fn add_function_series(history: &mut History, metric: &str, namespace: &str) {
    let labels = format!("k8s_namespace_name='{namespace}',kn_service_name='hello'");
    history.add(metric, &labels, -600..900, |_| 1.0);
}

async fn run_doctor_in(
    home: &Home,
    namespace: &str,
    prometheus: &str,
    ingress: &str,
) -> Vec<SetupCheck> {
    run_doctor(home, &["-n", namespace, "--prometheus", prometheus, "--ingress", ingress]).await
}

fn closed_address() -> String {
    format!("http://127.0.0.1:{}", free_port())
}

#[tokio::test]
async fn each_namespace_is_judged_by_its_own_series() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let scraped = namespace_with_a_function(server).await;
    let partly_scraped = namespace_with_a_function(server).await;
    let mut history = History::default();
    add_function_series(&mut history, "kn_revision_pods_count", &scraped);
    add_function_series(&mut history, "kn_revision_pods_count", &partly_scraped);
    add_function_series(&mut history, "target_info", &scraped);
    history.add("target_info", "k8s_pod_name='activator-687675b9b-9svp5'", -600..900, |_| 1.0);
    let prometheus = Prometheus::with_history(&history).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());

    let checks = run_doctor_in(&home, &scraped, &prometheus.url, &ingress.url()).await;
    assert_check(&checks, "Kubernetes API", Ok, "Kubernetes v1.");
    assert_check(&checks, "Rights", Ok, &scraped);
    assert_check(&checks, "Ingress", Ok, &ingress.url());
    assert_check(&checks, "Domain", Ok, "functions.invalid");
    assert_check(&checks, "Prometheus", Ok, &prometheus.url);
    assert_check(&checks, "Metrics", Ok, "requests and latency");
    assert!(ingress.received().is_empty(), "the doctor calls no function");

    let checks = run_doctor_in(&home, &partly_scraped, &prometheus.url, &ingress.url()).await;
    let metrics =
        assert_check(&checks, "Metrics", Warning, "series for pod counts, but none for requests");
    assert_is_valid_prometheus_configuration(&home, &metrics.snippet).await;
}

async fn assert_is_valid_prometheus_configuration(home: &Home, snippet: &str) {
    // Debian builds Prometheus without Kubernetes discovery.
    home.write("prometheus.yml", snippet.replace("kubernetes_sd_configs", "# discovery"));
    let checked = home.run_program("promtool", &["check", "config", "prometheus.yml"]).await;
    assert_contains(checked.success().stdout, "SUCCESS");
}

#[tokio::test]
async fn an_activator_that_nothing_scrapes_is_a_warning() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let namespace = namespace_with_a_function(server).await;
    let mut history = History::default();
    add_function_series(&mut history, "kn_revision_pods_count", &namespace);
    add_function_series(&mut history, "target_info", &namespace);
    let prometheus = Prometheus::with_history(&history).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());

    let checks = run_doctor_in(&home, &namespace, &prometheus.url, &ingress.url()).await;
    let metrics = assert_check(&checks, "Metrics", Warning, "Nothing scrapes the activator");
    assert_contains(&metrics.snippet, "activator;metrics");
}

#[tokio::test]
async fn an_ingress_that_refuses_connections_fails() {
    let server = ApiServer::shared().await;
    let namespace = namespace_with_a_function(server).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let closed = closed_address();
    let checks = run_doctor_in(&home, &namespace, &closed, &closed).await;
    assert_check(&checks, "Ingress", Failed, "connection refused");
}

#[tokio::test]
async fn an_unreachable_prometheus_leaves_the_metrics_unknown() {
    let server = ApiServer::shared().await;
    let ingress = FunctionServer::start().await;
    let namespace = namespace_with_a_function(server).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let checks = run_doctor_in(&home, &namespace, &closed_address(), &ingress.url()).await;
    assert_check(&checks, "Prometheus", Failed, "cannot be reached");
    assert_check(&checks, "Metrics", Unknown, "needs Prometheus");
}

#[tokio::test]
async fn the_doctor_names_the_namespaces_whose_pods_prometheus_may_not_list() {
    let server = ApiServer::start().await.with_knative().await;
    for namespace in ["knative-serving", "shop"] {
        server.create_namespace(namespace).await;
    }
    server.deploy("shop", "hello").await;
    add_prometheus_operator(&server, json!({"serviceAccountName": "prometheus-k8s"})).await;
    let account = "system:serviceaccount:default:prometheus-k8s";
    server.grant(account, "knative-serving", "", &["pods"], &["list"]).await;
    let mut history = History::default();
    history.add("up", "job='kubelet'", -60..900, |_| 1.0);
    let prometheus = Prometheus::with_history(&history).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    let flags = ["--prometheus", &prometheus.url];
    let checks = run_doctor(&home, &flags).await;
    let metrics =
        assert_check(&checks, "Metrics", Warning, "Prometheus may not list the pods in shop, so");
    assert_contains(&metrics.snippet, "default:prometheus-k8s");
    server.grant(account, "shop", "", &["pods"], &["list"]).await;
    assert_check(
        &run_doctor(&home, &flags).await,
        "Metrics",
        Warning,
        "no series from these functions",
    );
}

/// Starts a cluster whose Serving something else installed, with these Deployments running. Each is
/// given as `NAMESPACE/NAME`.
async fn cluster_with_serving(class: &str, deployments: &[&str]) -> ApiServer {
    let server = ApiServer::start().await.with_knative().await;
    for namespace in ["knative-serving", "kourier-system"] {
        server.create_namespace(namespace).await;
    }
    server.create(SERVING_CONFIG_MAPS, &json!({"metadata": {"name": "config-network"}})).await;
    set_ingress_class(&server, class).await;
    for place in
        [&["knative-serving/activator", "knative-serving/controller"], deployments].concat()
    {
        let (namespace, name) = place.split_once('/').unwrap();
        let template = json!({
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "a", "image": "a"}]},
        });
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
        let collection = format!("/apis/apps/v1/namespaces/{namespace}/deployments");
        server.create(&collection, &json!({"metadata": {"name": name}, "spec": spec})).await;
    }
    start_workloads(&server).await;
    server
}

async fn set_ingress_class(server: &ApiServer, layer: &str) {
    let data =
        json!({"data": {"ingress-class": format!("{layer}.ingress.networking.knative.dev")}});
    server.patch(&format!("{SERVING_CONFIG_MAPS}/config-network"), data).await;
}

async fn scale(server: &ApiServer, place: &str, replicas: u32) {
    let (namespace, name) = place.split_once('/').unwrap();
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
    server.patch(&path, json!({"spec": {"replicas": replicas}})).await;
    start_workloads(server).await;
}

#[tokio::test]
async fn the_doctor_fails_when_anything_on_the_way_to_a_function_is_not_running() {
    let (controller, gateway) =
        ("knative-serving/net-kourier-controller", "kourier-system/3scale-kourier-gateway");
    let server = cluster_with_serving("kourier", &[controller, gateway]).await;
    let spec = json!({"selector": {"app": "3scale-kourier-gateway"}, "ports": [{"port": 80}]});
    let service = json!({"metadata": {"name": "kourier-internal"}, "spec": spec});
    server.create("/api/v1/namespaces/kourier-system/services", &service).await;
    server.deploy("default", "hello").await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    assert_check(&run_doctor(&home, &[]).await, "Ingress", Ok, "kourier-system/kourier-internal");

    // As a port-forward does, this takes connections whatever runs in the cluster.
    let forward = FunctionServer::start().await;
    for (place, check) in [
        ("knative-serving/activator", "Knative Serving"),
        (gateway, "Ingress"),
        (controller, "Ingress"),
    ] {
        scale(&server, place, 0).await;
        let fix = format!("kubectl scale deployment {}", place.split_once('/').unwrap().1);
        assert_check(&run_doctor(&home, &[]).await, check, Failed, &fix);
        assert_check(
            &run_doctor(&home, &["--ingress", &forward.url()]).await,
            check,
            Failed,
            "scaled to zero",
        );
        scale(&server, place, 1).await;
    }

    set_ingress_class(&server, "contour").await;
    assert_check(
        &run_doctor(&home, &[]).await,
        "Ingress",
        Failed,
        "set ingress-class to kourier.ingress",
    );
    server.delete("/apis/apps/v1/namespaces/knative-serving/deployments/activator").await;
    assert_check(&run_doctor(&home, &[]).await, "Knative Serving", Failed, "without its activator");
}

#[tokio::test]
async fn another_makers_ingress_passes_until_a_function_waits_for_its_route() {
    let server = cluster_with_serving("traefik", &["kube-system/traefik"]).await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    assert_check(
        &run_doctor(&home, &[]).await,
        "Ingress",
        Ok,
        "kube-system/traefik takes the ingress class",
    );

    let waiting = |name| {
        let since = "2020-01-01T00:00:00Z";
        json!({"type": name, "status": "Unknown", "reason": "IngressNotConfigured", "lastTransitionTime": since})
    };
    let function = server.deploy("default", "hello").await;
    function.set_status(json!({"conditions": [waiting("Ready"), waiting("RoutesReady")]})).await;
    assert_check(&run_doctor(&home, &[]).await, "Ingress", Failed, "default/hello has waited");
}

/// A namespace with one private function, and a user who has no rights in it yet.
struct Newcomer {
    name: String,
    namespace: String,
    home: Home,
}

async fn newcomer(server: &'static ApiServer) -> Newcomer {
    let namespace = server.namespace().await;
    let user = server.user();
    server.deploy(&namespace, "hello").await.make_private().await;
    let home =
        Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), Some(&namespace)));
    Newcomer { name: user.name, namespace, home }
}

#[tokio::test]
async fn a_user_who_may_not_see_functions_fails_the_check_of_rights() {
    let Newcomer { home, .. } = newcomer(ApiServer::shared().await).await;
    assert_check(&run_doctor(&home, &[]).await, "Rights", Failed, "forbidden");
}

#[tokio::test]
async fn what_a_user_may_not_read_is_no_fault_of_the_cluster() {
    let server = ApiServer::shared().await;
    let Newcomer { name, namespace, home } = newcomer(server).await;
    server.let_view(&name, &namespace).await;
    let checks = run_doctor(&home, &[]).await;
    assert!(checks.iter().all(|check| check.outcome != Failed), "{checks:#?}");
    assert_check(&checks, "Rights", Warning, &format!("list pods in {namespace}"));
    assert_check(&checks, "Knative Serving", Ok, "may not read its version");
    assert_check(&checks, "Ingress", Unknown, "services/proxy");
    assert_check(&checks, "Domain", Warning, "no public address");
}

#[tokio::test]
async fn an_expired_token_asks_for_a_new_sign_in() {
    let server = ApiServer::shared().await;
    let home = Home::with_kubeconfig(&server.kubeconfig(json!({"token": "expired"}), None));
    assert_check(&run_doctor(&home, &[]).await, "Kubernetes API", Failed, "Sign in");
}

/// The installer of this gateway can only ever ask the test's own server.
async fn serve_local_cluster(release: &Release) -> Gateway {
    Home::empty().with_variable("FUNCBOARD_KNATIVE_FROM", &release.url).serve(&["--local"]).await
}

#[tokio::test]
async fn the_local_cluster_is_healthy() {
    let release = Release::serve().await;
    let gateway = serve_local_cluster(&release).await;
    let DoctorReport { checks, .. } = gateway.get("/environments/staging/doctor").await.unwrap();
    for name in [
        "Kubernetes API",
        "Knative Serving",
        "Rights",
        "Ingress",
        "Domain",
        "Prometheus",
        "Metrics",
    ] {
        assert_check(&checks, name, Ok, "");
    }
    assert!(checks.iter().all(|check| check.fix.is_empty()), "{checks:#?}");
}

#[tokio::test]
async fn the_local_cluster_takes_no_installation() {
    let release = Release::serve().await;
    let gateway = serve_local_cluster(&release).await;
    let progress: InstallProgress =
        gateway.get("/environments/staging/installation").await.unwrap();
    assert_eq!(progress.serving.state, InstallState::BuiltIn);
    let refusal = gateway
        .post::<InstallPlan>("/environments/staging/installation/apply", json!({}))
        .await
        .unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::Invalid, "{refusal}");
}
