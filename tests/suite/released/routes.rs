//! Each route's JSON, in both directions, and the commands that print JSON.

use funcboard_tests::{
    api_server::ApiServer,
    function_server::FunctionServer,
    gateway::{Gateway, Home},
    knative::{Deployed, collection, condition, crashing_pod, service},
    prometheus::{History, Prometheus},
};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::{Outline, run, serve, snapshot::assert_keeps};
use crate::setup::release::Release;

/// A function with two tagged revisions, behind a gateway whose ingress is a server of the test's
/// own.
struct Fixture {
    server: &'static ApiServer,
    function: Deployed<'static>,
    gateway: Gateway,
    _ingress: FunctionServer,
}

impl Fixture {
    /// The namespace is fixed, since it is in some keys.
    async fn new(namespace: &str, flags: &[&str]) -> Self {
        let server = ApiServer::with_triggers().await;
        server.create_namespace(namespace).await;
        let function = server.deploy(namespace, "hello").await;
        function.add_revision(2).await;
        let target = |revision: &str, percent: u32, tag: &str| {
            let url = format!("http://{tag}-{}", function.host());
            json!({"revisionName": revision, "percent": percent, "tag": tag, "url": url})
        };
        let traffic = [target("hello-00001", 100, "a"), target("hello-00002", 0, "b")];
        function.set_status(json!({"traffic": traffic})).await;
        let ingress = FunctionServer::start().await;
        let home = Home::with_kubeconfig(&server.admin_kubeconfig());
        let gateway =
            serve(home, &[&["-n", namespace, "--ingress", &ingress.url()], flags].concat()).await;
        Self { server, function, gateway, _ingress: ingress }
    }

    /// `route` begins with `FUNCTION`, `ENV` or a slash, as in the manual.
    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        let route = route
            .replace("FUNCTION", &self.function.route(""))
            .replace("ENV", "/environments/test");
        self.gateway.request(method, &route)
    }

    async fn get(&self, outline: &mut Outline, route: &str) -> Value {
        outline.add_reply(&format!("GET {route}"), self.request(Method::GET, route)).await
    }

    async fn post(&self, outline: &mut Outline, route: &str, case: &str, body: Value) -> Value {
        outline
            .add_reply(
                &format!("POST {route} ({case})"),
                self.request(Method::POST, route).json(&body),
            )
            .await
    }

    async fn change(
        &self,
        outline: &mut Outline,
        case: &str,
        edit: Value,
        is_dry_run: bool,
    ) -> Value {
        let definition: Value =
            self.gateway.get(&self.function.route("/definition")).await.unwrap();
        let change = json!({"version": definition["version"], "edit": edit, "dry_run": is_dry_run});
        self.post(outline, "FUNCTION/change", case, change).await
    }
}

#[tokio::test]
async fn every_route_is_still_served_to_the_same_roles() {
    let routes = run(&Home::empty(), &["--list-routes"]).await.success().stdout;
    assert_keeps("routes.txt", &routes.lines().map(str::to_owned).collect());
}

#[tokio::test]
async fn the_list_keeps_its_fields_and_its_five_statuses() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let ready = server.deploy(&namespace, "ready").await;
    server
        .patch(
            &ready.path(),
            json!({"metadata": {"labels": {"funcboard.dev/runtime": "go", "team": "a"}}}),
        )
        .await;
    server.deploy(&namespace, "idle").await.scale_to_zero().await;
    server.deploy(&namespace, "degraded").await.add_pod(1, "b", crashing_pod()).await;
    for (name, status) in [("deploying", "Unknown"), ("failed", "False")] {
        let mut object = service(&namespace, name);
        let conditions = [condition("ConfigurationsReady", status), condition("Ready", status)];
        object["status"] = json!({"observedGeneration": 1, "conditions": conditions});
        server.create(&collection(&namespace, "services"), &object).await;
    }
    let gateway =
        serve(Home::with_kubeconfig(&server.admin_kubeconfig()), &["-n", &namespace]).await;

    let mut outline = Outline::default();
    outline.add_reply("GET /functions", gateway.request(Method::GET, "/functions")).await;
    let printed =
        run(&gateway.home, &["list", "-n", &namespace, "-o", "json"]).await.success().stdout;
    outline.add_shape("funcboard list", &serde_json::from_str(&printed).unwrap());
    outline.assert_keeps("list.txt");
}

#[tokio::test]
async fn a_functions_reads_keep_their_fields() {
    let fixture = Fixture::new("released-reads", &[]).await;
    let namespace = &fixture.function.namespace;
    let annotations = json!({
        "funcboard.dev/file": "serverless.yml",
        "funcboard.dev/source": "functions/hello",
        "funcboard.dev/repository": "https://git.invalid/acme/shop",
        "funcboard.dev/commit": "3f9a1c2",
    });
    let container = json!({"image": "registry.invalid/hello:1", "env": [
        {"name": "A", "value": "1"},
        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "B"}}},
        {"name": "C", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "C"}}},
    ], "envFrom": [{"secretRef": {"name": "keys"}}, {"configMapRef": {"name": "settings"}}]});
    let bounds =
        json!({"autoscaling.knative.dev/min-scale": "1", "autoscaling.knative.dev/max-scale": "5"});
    let service = json!({
        "metadata": {"labels": {"funcboard.dev/owner": "a"}, "annotations": annotations},
        "spec": {
            "template": {"metadata": {"annotations": bounds}, "spec": {"containers": [container]}},
            "traffic": [{"revisionName": "hello-00001", "percent": 100, "tag": "a"}],
        },
    });
    let uid =
        fixture.server.patch(&fixture.function.path(), service).await["metadata"]["uid"].clone();
    let authored = json!({"funcboard.dev/author": "Ada", "funcboard.dev/commit": "3f9a1c2"});
    fixture
        .server
        .patch(&fixture.function.revision_path(1), json!({"metadata": {"annotations": authored}}))
        .await;
    fixture.function.add_pod(2, "b", crashing_pod()).await;
    let event = json!({
        "metadata": {"name": "hello.1"},
        "involvedObject": {"kind": "Service", "namespace": namespace, "name": "hello", "uid": uid},
        "type": "Normal",
        "reason": "Created",
        "message": "Created Route",
        "count": 1,
        "lastTimestamp": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
    });
    fixture.server.create(&collection(namespace, "events"), &event).await;

    let mut outline = Outline::default();
    let routes = [
        "FUNCTION/definition",
        "FUNCTION/differences?from=hello-00001&to=hello-00002",
        "FUNCTION/build",
        "FUNCTION",
        "/events",
    ];
    for route in routes {
        fixture.get(&mut outline, route).await;
    }
    // The objects themselves are the API server's, so only their kinds are kept.
    for kind in ["services", "revisions", "pods", "events", "services/hello"] {
        let route = format!("ENV/kubernetes/namespaces/{namespace}/{kind}");
        let object: Value =
            fixture.request(Method::GET, &route).send().await.unwrap().json().await.unwrap();
        outline.add_values(&format!("GET {route}"), &json!({"kind": object["kind"]}));
    }
    outline.assert_keeps("reads.txt");
}

#[tokio::test]
async fn charts_keep_their_fields() {
    let mut history = History::default();
    let labels =
        "namespace_name='released-charts',service_name='hello',revision_name='hello-00001'";
    let answered = format!("{labels},job='pods',instance='a',response_code='200'");
    let count = |time: i64| (time + 6_000) as f64;
    history.add("revision_request_count", &answered, History::ALWAYS, count);
    for bound in ["100", "+Inf"] {
        history.add(
            "revision_request_latencies_bucket",
            &format!("{answered},le='{bound}'"),
            History::ALWAYS,
            count,
        );
    }
    for gauge in ["autoscaler_requested_pods", "autoscaler_actual_pods"] {
        history.add(gauge, labels, History::ALWAYS, |_| 1.0);
    }
    let prometheus = Prometheus::with_history(&history).await;
    let fixture = Fixture::new("released-charts", &["--prometheus", &prometheus.url]).await;

    let mut outline = Outline::default();
    for route in [
        "FUNCTION/metrics",
        "FUNCTION/metrics?range=5m&by_revision=true",
        "FUNCTION/comparison?range=1h",
        "ENV/sparklines?functions=released-charts/hello",
    ] {
        fixture.get(&mut outline, route).await;
    }
    for range in ["5m", "15m", "30m", "1h", "6h", "24h", "7d"] {
        let charts: Value = fixture
            .gateway
            .get(&fixture.function.route(&format!("/metrics?range={range}")))
            .await
            .unwrap();
        outline.add_shape("each range", &json!({"range": charts["range"]}));
    }
    outline.assert_keeps("charts.txt");
}

#[tokio::test]
async fn invocations_take_and_give_the_same_fields() {
    let fixture = Fixture::new("released-invocations", &[]).await;
    let request = json!({"method": "PUT", "path": "/?a=1", "headers": [["X-Trace", "7"]], "body": {"text": "a"}, "tag": "a"});
    let event =
        |mode: &str| json!({"mode": mode, "type": "a", "source": "/b", "id": "c", "subject": "d"});

    let mut outline = Outline::default();
    for (case, invocation) in [
        ("empty", json!({})),
        ("text", request.clone()),
        ("bytes", json!({"method": "POST", "path": "/binary", "body": {"base64": "AP8="}})),
        ("binary event", json!({"path": "/accepted", "event": event("binary")})),
        ("structured event", json!({"path": "/reply-event", "event": event("structured")})),
        ("cut", json!({"path": "/endless"})),
    ] {
        let reply = fixture.post(&mut outline, "FUNCTION/invoke", case, invocation).await;
        outline.add_values(
            case,
            &json!({"status": reply["status"], "cut": reply["cut"], "way": reply["route"]["way"]}),
        );
    }
    fixture
        .post(
            &mut outline,
            "FUNCTION/invoke-both",
            "tags",
            json!({"invocation": {}, "tags": ["a", "b"]}),
        )
        .await;
    fixture.post(&mut outline, "FUNCTION/curl", "text", request).await;
    outline.assert_keeps("invocations.txt");
}

#[tokio::test]
async fn every_edit_takes_and_gives_the_same_fields() {
    let fixture = Fixture::new("released-edits", &[]).await;
    fixture.function.add_revision(3).await;
    let values = json!({
        "description": "New", "image": "registry.invalid/hello:2", "visibility": "cluster-local",
        "min_scale": "1", "max_scale": "5", "concurrency": "10", "timeout": "30",
        "cpu_request": "100m", "cpu_limit": "1", "memory_request": "64Mi", "memory_limit": "128Mi",
    });
    let variables = json!([
        {"name": "A", "kind": "value", "value": "1"},
        {"name": "B", "kind": "secret_key", "value": "keys/B"},
        {"name": "C", "kind": "config_map_key", "value": "settings/C"},
        {"name": "", "kind": "secret", "value": "keys"},
        {"name": "", "kind": "config_map", "value": "settings"},
    ]);
    let split = json!([{"revision": "hello-00001", "percent": 90, "tag": "a"}, {"revision": null, "percent": 10}]);
    let definition: Value =
        fixture.gateway.get(&fixture.function.route("/definition")).await.unwrap();
    let yaml = definition["yaml"].as_str().unwrap().replace("hello:1", "hello:2");

    let mut outline = Outline::default();
    for (case, edit) in [
        ("settings", json!({"settings": {"values": values, "variables": variables}})),
        ("traffic", json!({"traffic": split})),
        ("roll_back", json!({"roll_back": "hello-00002"})),
        ("follow_latest", json!("follow_latest")),
        ("tag", json!({"tag": ["hello-00002"]})),
        ("yaml", json!({"yaml": yaml})),
        ("secret", json!({"secret": {"name": "keys", "key": "KEY", "value": "a"}})),
        ("delete_revision", json!({"delete_revision": "hello-00003"})),
        ("delete", json!("delete")),
    ] {
        fixture.change(&mut outline, case, edit, true).await;
    }
    fixture.change(&mut outline, "redeploy", json!("redeploy"), false).await;
    outline.assert_keeps("edits.txt");
}

#[tokio::test]
async fn triggers_take_and_give_the_same_fields_and_names() {
    let fixture = Fixture::new("released-triggers", &[]).await;
    fixture.server.deploy("released-triggers", "other").await;
    // Another test may have made it.
    let of_ingress = json!({"metadata": {"name": "kourier-system"}}).to_string();
    let _ = fixture
        .server
        .send(Method::POST, "/api/v1/namespaces", "application/json", of_ingress)
        .await;
    let subscription =
        json!({"broker": "orders", "filters": {"type": "a"}, "retries": 3, "dead_letter": "other"});
    let path = json!({"url": "example.invalid/a", "gateway": "default/public", "ingress": "kourier-system/kourier-internal"});

    let mut outline = Outline::default();
    for (case, spec) in [
        ("schedule", json!({"cron": "0 9 * * *", "timezone": "Europe/Lisbon", "data": "{}"})),
        ("subscription", subscription),
        ("domain", json!({"host": "released-triggers.invalid"})),
        ("path", path),
    ] {
        fixture.change(&mut outline, case, json!({"add_trigger": {case: spec}}), false).await;
    }
    let hook = fixture.change(&mut outline, "hook", json!({"hook": true}), false).await;
    for route in ["FUNCTION/triggers", "ENV/triggers"] {
        fixture.get(&mut outline, route).await;
    }
    let removal =
        json!({"remove_trigger": {"kind": "DomainMapping", "name": "released-triggers.invalid"}});
    fixture.change(&mut outline, "remove_trigger", removal, false).await;
    let push = fixture.gateway.anonymous(Method::POST, &fixture.function.route("/hooks/gitlab"));
    let push = push
        .header("x-gitlab-token", hook["token"].as_str().unwrap())
        .json(&json!({"object_kind": "push"}));
    outline.add_values(
        "POST FUNCTION/hooks/gitlab",
        &json!(push.send().await.unwrap().status().as_u16()),
    );
    outline.assert_keeps("triggers.txt");
}

#[tokio::test]
async fn functions_are_created_from_the_same_fields() {
    let fixture = Fixture::new("released-creations", &[]).await;
    fixture
        .server
        .create(
            &collection("released-creations", "secrets"),
            &json!({"metadata": {"name": "login"}}),
        )
        .await;
    let code = |language: &str| json!({"code": {"language": language, "code": "a"}});
    let git = json!({
        "url": "https://git.invalid/acme/shop", "revision": "main", "directory": "a",
        "registry": "registry.invalid/acme", "secret": "login",
    });

    let mut outline = Outline::default();
    for (case, from) in [
        ("image", json!({"image": "registry.invalid/a:1"})),
        ("node", code("node")),
        ("python", code("python")),
        ("go", code("go")),
        ("git", json!({"git": git})),
    ] {
        let new =
            json!({"description": "New", "variables": [{"name": "A", "value": "1"}], "from": from});
        fixture.post(&mut outline, &format!("FUNCTION-{case}/create"), case, new).await;
    }
    fixture.get(&mut outline, "FUNCTION-git/build").await;
    let definition = fixture.get(&mut outline, "FUNCTION-node/definition").await;
    let edit = json!({"version": definition["version"], "edit": {"code": "b"}});
    fixture.post(&mut outline, "FUNCTION-node/change", "code", edit).await;
    outline.assert_keeps("creations.txt");
}

#[tokio::test]
async fn errors_keep_their_statuses_kinds_and_fields() {
    let fixture = Fixture::new("released-errors", &[]).await;
    let mut outline = Outline::default();
    outline.add_reply("no token", fixture.gateway.anonymous(Method::GET, "/functions")).await;
    outline.add_reply("wrong method", fixture.request(Method::DELETE, "/functions")).await;
    outline.add_reply("no JSON", fixture.request(Method::POST, "FUNCTION/invoke").body("{}")).await;
    fixture.get(&mut outline, "FUNCTION-missing").await;
    fixture
        .post(
            &mut outline,
            "FUNCTION/change",
            "old version",
            json!({"version": "old", "edit": "redeploy"}),
        )
        .await;
    fixture
        .change(
            &mut outline,
            "bad value",
            json!({"settings": {"values": {"max_scale": "many"}}}),
            true,
        )
        .await;

    let read_only = Fixture::new("released-read-only", &["--read-only"]).await;
    read_only.post(&mut outline, "FUNCTION/invoke", "read-only", json!({})).await;
    let definition: Value =
        read_only.gateway.get(&read_only.function.route("/definition")).await.unwrap();
    outline.add_shape("read-only", &json!({"denied": definition["denied"]}));
    outline.assert_keeps("errors.txt");
}

#[tokio::test]
async fn a_user_who_may_not_list_the_cluster_names_a_namespace_as_before() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let user = server.user();
    server.let_view(&user.name, &namespace).await;
    let gateway =
        serve(Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), None)), &[])
            .await;

    let mut outline = Outline::default();
    outline.add_reply("GET /functions", gateway.request(Method::GET, "/functions")).await;
    let naming = gateway
        .request(Method::POST, "/environments/test/namespaces")
        .json(&json!({"namespace": namespace}));
    outline.add_reply("POST ENV/namespaces", naming).await;
    outline.assert_keeps("forbidden.txt");
}

#[tokio::test]
async fn the_doctor_and_the_installer_keep_their_fields() {
    let server = ApiServer::start().await;
    let release = Release::serve().await;
    let gateway = serve(release.home(&server.admin_kubeconfig()), &[]).await;
    let request =
        |method, route: &str| gateway.request(method, &format!("/environments/test/{route}"));

    let mut outline = Outline::default();
    outline.add_reply("GET /functions", gateway.request(Method::GET, "/functions")).await;
    let mut asked = json!({"eventing": true, "domain": "fn.invalid"});
    let planning = request(Method::POST, "installation/plan").json(&asked);
    let plan = outline.add_reply("POST ENV/installation/plan", planning).await;
    asked["fingerprint"] = plan["fingerprint"].clone();
    outline
        .add_reply(
            "POST ENV/installation/apply",
            request(Method::POST, "installation/apply").json(&asked),
        )
        .await;
    outline.add_reply("GET ENV/installation", request(Method::GET, "installation")).await;
    outline.add_reply("GET ENV/doctor", request(Method::GET, "doctor")).await;
    let printed = run(&gateway.home, &["doctor", "-o", "json"]).await.stdout;
    outline.add_shape("funcboard doctor", &serde_json::from_str(&printed).unwrap());
    outline.assert_keeps("setup.txt");
}
