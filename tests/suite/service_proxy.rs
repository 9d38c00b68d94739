//! Reaching an ingress and the stores through the API server. Pods may not be on loopback, so these
//! need root.

use funcboard_api::{CurlCommand, ErrorKind, LogPage, Metrics, Way};
use funcboard_tests::{
    api_server::{ADMIN_TOKEN, ApiServer, pod_address},
    assert_contains,
    function_server::FunctionServer,
    gateway::{Gateway, Home},
    knative::Deployed,
    loki::Loki,
    prometheus::{History, Prometheus},
};
use serde_json::json;

/// Services with the usual names would be found by every other test, so this needs an API server of
/// its own. That is slow to start, so the steps share it.
#[tokio::test]
#[ignore = "needs root"]
async fn what_has_no_address_is_reached_through_the_api_server() {
    let server = ApiServer::start().await.with_knative().await;
    let cluster = Cluster::with_kourier(&server).await;
    cluster.invoke_a_function_whose_domain_does_not_resolve().await;
    cluster.invoke_its_tag().await;
    cluster.function.make_private().await;
    cluster.invoke_with_a_failing_or_refused_request().await;
    cluster.run_the_curl_command().await;
    cluster.invoke_as_a_developer().await;
    cluster.find_each_store_of_metrics().await;
    cluster.find_loki().await;
}

struct Cluster<'a> {
    server: &'a ApiServer,
    function: Deployed<'a>,
    internal_ingress: FunctionServer,
    public_ingress: FunctionServer,
    gateway: Gateway,
}

impl<'a> Cluster<'a> {
    async fn with_kourier(server: &'a ApiServer) -> Self {
        let internal_ingress = FunctionServer::start_on(&pod_address()).await;
        let public_ingress = FunctionServer::start_on(&pod_address()).await;
        for namespace in ["kourier-system", "monitoring"] {
            server.create_namespace(namespace).await;
        }
        for (name, ingress) in
            [("kourier-internal", &internal_ingress), ("kourier", &public_ingress)]
        {
            server.expose("kourier-system", name, 80, ingress.address.port()).await;
        }
        let function = server.deploy(&server.namespace().await, "hello").await;
        let gateway = Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&[]).await;
        Self { server, function, internal_ingress, public_ingress, gateway }
    }

    async fn invoke_a_function_whose_domain_does_not_resolve(&self) {
        let Self { function, gateway, .. } = self;
        let invocation = json!({"method": "POST", "path": "/a/b?c=d%20e", "body": {"text": "hi"}});
        let reply = gateway.invoke(&function.route(""), invocation).await.unwrap();
        assert_eq!(reply.status, 200);
        assert_eq!(reply.route.way, Way::ServiceProxy);
        assert_eq!(reply.route.address, "kourier-system/kourier-internal");

        let request = self.internal_ingress.last();
        assert_eq!(request.path, "/a/b?c=d%20e");
        assert_eq!(&request.body[..], b"hi");
        assert_eq!(
            request.headers["host"],
            format!("hello.{}.svc.cluster.local", function.namespace)
        );
        assert!(!format!("{:?}", request.headers).contains(ADMIN_TOKEN));
    }

    async fn invoke_its_tag(&self) {
        let Self { function, gateway, .. } = self;
        let host = format!("canary-{}", function.host());
        let url = format!("http://{host}");
        let target =
            json!({"revisionName": "hello-00001", "percent": 100, "tag": "canary", "url": url});
        function.set_status(json!({"traffic": [target]})).await;
        gateway.invoke(&function.route(""), json!({"tag": "canary"})).await.unwrap();
        assert_eq!(self.public_ingress.last().headers["host"], host);
    }

    /// A request is sent once, and never outside the proxy's path.
    async fn invoke_with_a_failing_or_refused_request(&self) {
        let route = self.function.route("");
        let reply = self.gateway.invoke(&route, json!({"path": "/unavailable"})).await.unwrap();
        assert_eq!(reply.status, 503);
        for refused in [
            json!({"path": "/%2e%2e/%2e%2e/secrets"}),
            json!({"headers": [["Impersonate-User", "admin"]]}),
        ] {
            let error = self.gateway.invoke(&route, refused).await.unwrap_err();
            assert_eq!(error.kind, ErrorKind::Invalid);
        }
        // The other request is that of the first step.
        assert_eq!(self.internal_ingress.received().len(), 2);
    }

    async fn run_the_curl_command(&self) {
        let Self { function, gateway, .. } = self;
        let CurlCommand { command } =
            gateway.post(&function.route("/curl"), json!({"path": "/by-curl"})).await.unwrap();
        assert!(!command.contains(&gateway.token));
        let printed = gateway.home.run_program("sh", &["-c", &command]).await.success();
        assert_contains(printed.stdout, "hello from the function");
        assert_eq!(self.internal_ingress.last().path, "/by-curl");
    }

    /// A developer needs services/proxy in the ingress's namespace, and nothing else there.
    async fn invoke_as_a_developer(&self) {
        let Self { server, function, .. } = self;
        let user = server.user();
        server
            .grant(
                &user.name,
                &function.namespace,
                "serving.knative.dev",
                &["services"],
                &["get", "patch"],
            )
            .await;
        let developer =
            Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), None));
        let post = ["invoke", "hello", "-n", &function.namespace, "-d", "x"];
        assert_contains(
            developer.run(&post).await.failure(),
            "Ask for get and create on services/proxy",
        );
        server.grant(&user.name, "kourier-system", "", &["services/proxy"], &["get"]).await;
        assert_contains(
            developer.run(&post).await.failure(),
            "services/proxy in the namespace kourier-system",
        );
        server.grant(&user.name, "kourier-system", "", &["services/proxy"], &["create"]).await;
        developer.run(&post).await.success();
    }

    async fn find_each_store_of_metrics(&self) {
        let Self { server, function, gateway, .. } = self;
        let mut history = History::default();
        let labels = format!(
            "namespace_name='{}',service_name='hello',response_code='200'",
            function.namespace
        );
        history.add("revision_request_count", &labels, History::ALWAYS, |time| {
            2.0 * (time + 6_000) as f64
        });
        let prometheus = Prometheus::with_history_on(&pod_address(), &history).await;
        server
            .expose("monitoring", "kube-prometheus-stack-prometheus", 9090, prometheus.port)
            .await;
        let metrics: Metrics = gateway.get(&function.route("/metrics")).await.unwrap();
        assert_eq!(
            metrics.source,
            "Prometheus monitoring/kube-prometheus-stack-prometheus (found in the cluster)"
        );
        assert_eq!(metrics.total.unwrap().requests, 7_200);

        // The other stores are found by their own usual names.
        server
            .delete("/api/v1/namespaces/monitoring/services/kube-prometheus-stack-prometheus")
            .await;
        for name in ["thanos-query", "vmsingle-main"] {
            server.expose("monitoring", name, 9090, prometheus.port).await;
            let got = gateway
                .home
                .run(&["get", "hello", "-n", &function.namespace, "-o", "json"])
                .await
                .success()
                .stdout;
            assert_contains(&got, &format!("Prometheus monitoring/{name} (found in the cluster)"));
            assert_contains(&got, r#""requests": 7200"#);
        }
    }

    async fn find_loki(&self) {
        let Self { server, function, gateway, .. } = self;
        let loki = Loki::start_on(&pod_address()).await;
        let pod = "hello-00001-deployment-6d4f9-zzzzz";
        loki.add(&function.namespace, pod, funcboard_cluster::now() - 60, "last night");
        server.expose("monitoring", "loki-gateway", 80, loki.port).await;
        let page: LogPage = gateway.get(&function.route("/logs")).await.unwrap();
        assert_eq!(page.source, "Loki monitoring/loki-gateway (found in the cluster)");
        assert_eq!(page.lines[0].text, "last night");
    }
}
