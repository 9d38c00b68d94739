//! A real etcd and kube-apiserver, with RBAC. No controller runs: tests write the status that
//! Knative would.

use std::{
    process::{Child, Command},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{
    certificates::Authority,
    contains, equals, eventually, http_client,
    process::{Daemon, free_port},
};

pub const ADMIN_TOKEN: &str = "admin-token-MARKER";
const USERS: usize = 100;

pub struct ApiServer {
    pub url: String,
    pub port: u16,
    pub authority: Authority,
    client: reqwest::Client,
    /// It numbers the namespaces and roles that tests make, so that their names differ.
    next_number: AtomicUsize,
    /// The flags of kube-apiserver are kept so that it can be launched again.
    flags: String,
    process: Mutex<Option<Child>>,
    daemon: Daemon,
}

pub struct User {
    pub name: String,
    pub token: String,
}

fn user(number: usize) -> User {
    User { name: format!("user-{number}"), token: format!("token-{number}-MARKER") }
}

/// Writes the tokens of the administrator and of every numbered user.
fn write_token_file(daemon: &Daemon) {
    let mut lines = format!("{ADMIN_TOKEN},admin,admin,system:masters\n");
    for number in 0..USERS {
        let User { name, token } = user(number);
        lines += &format!("{token},{name},{name}\n");
    }
    daemon.write("tokens.csv", lines);
}

/// Returns the URL at which it serves clients.
fn start_etcd(daemon: &Daemon) -> String {
    let url = format!("http://127.0.0.1:{}", free_port());
    let peer = format!("http://127.0.0.1:{}", free_port());
    let flags = format!(
        "--data-dir=etcd --unsafe-no-fsync \
         --listen-client-urls={url} --advertise-client-urls={url} \
         --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} \
         --initial-cluster=default={peer}"
    );
    daemon.start(Command::new("etcd").args(flags.split(' ')));
    url
}

impl ApiServer {
    /// A server with Knative's CRDs. Tests share it, each in namespaces of its own.
    pub async fn shared() -> &'static Self {
        static SERVER: OnceCell<ApiServer> = OnceCell::const_new();
        SERVER.get_or_init(async || Self::start().await.with_knative().await).await
    }

    pub async fn start() -> Self {
        let daemon = Daemon::prepare();
        let authority = Authority::create(daemon.folder());
        authority.issue("server", "IP:127.0.0.1");
        write_token_file(&daemon);

        let etcd = start_etcd(&daemon);
        let port = free_port();
        let flags = format!(
            "--etcd-servers={etcd} \
             --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port} \
             --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt \
             --token-auth-file=tokens.csv --authorization-mode=RBAC \
             --endpoint-reconciler-type=none --service-account-issuer=https://tests.invalid \
             --service-account-key-file=server.crt --service-account-signing-key-file=server.key \
             --service-cluster-ip-range=127.100.0.0/16 --disable-admission-plugins=ServiceAccount"
        );

        let pem = std::fs::read(authority.certificate()).unwrap();
        let trusted = reqwest::Certificate::from_pem(&pem).unwrap();
        let client = http_client().tls_certs_only([trusted]).build().unwrap();
        let url = format!("https://127.0.0.1:{port}");
        let server = Self {
            url,
            port,
            authority,
            client,
            next_number: AtomicUsize::new(0),
            flags,
            process: Mutex::default(),
            daemon,
        };
        server.launch().await;
        server
    }

    /// Starts kube-apiserver, at the same address and over the same etcd each time.
    pub async fn launch(&self) {
        let process = self.daemon.spawn(Command::new("kube-apiserver").args(self.flags.split(' ')));
        *self.process.lock().unwrap() = Some(process);
        eventually(async || {
            let reply = self.request(Method::GET, "/readyz").send().await;
            let ready = reply.and_then(|reply| reply.error_for_status());
            ready.map_err(|error| format!("{error}\n{}", self.daemon.read("stderr")))
        })
        .await;
    }

    /// Ends kube-apiserver with SIGKILL. No test may do this to the shared server.
    pub fn kill(&self) {
        let mut process = self.process.lock().unwrap().take().expect("it is not running");
        process.kill().unwrap();
        process.wait().unwrap();
    }

    /// Begins a request as the administrator.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url)).bearer_auth(ADMIN_TOKEN)
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        media_type: &str,
        body: String,
    ) -> Result<Value, String> {
        let request = self.request(method, path);
        let reply = request
            .header("content-type", media_type)
            .body(body)
            .send()
            .await
            .map_err(|error| error.to_string())?;
        let status = reply.status();
        let text = reply.text().await.unwrap();
        if status.is_success() {
            Ok(serde_json::from_str(&text).unwrap_or_default())
        } else {
            Err(format!("{path}: {status} {text}"))
        }
    }

    pub async fn get(&self, path: &str) -> Value {
        self.send(Method::GET, path, "", String::new()).await.unwrap()
    }

    /// Creates an object, and then writes its status if it has one.
    pub async fn create(&self, collection: &str, object: &Value) -> Value {
        let created = self
            .send(Method::POST, collection, "application/json", object.to_string())
            .await
            .unwrap();
        let Some(status) = object.get("status") else { return created };
        let name = created["metadata"]["name"].as_str().unwrap();
        self.patch(&format!("{collection}/{name}/status"), json!({"status": status})).await
    }

    pub async fn patch(&self, path: &str, patch: Value) -> Value {
        self.send(Method::PATCH, path, "application/merge-patch+json", patch.to_string())
            .await
            .unwrap()
    }

    pub async fn delete(&self, path: &str) {
        self.send(Method::DELETE, path, "application/json", String::new()).await.unwrap();
    }

    pub async fn create_namespace(&self, name: &str) {
        self.create("/api/v1/namespaces", &json!({"metadata": {"name": name}})).await;
    }

    /// Creates an empty namespace, and returns its name.
    pub async fn namespace(&self) -> String {
        let name = format!("test-{}", self.next_number.fetch_add(1, Ordering::Relaxed));
        self.create_namespace(&name).await;
        name
    }

    /// Returns a user that no other test has, and that has no rights yet.
    pub fn user(&self) -> User {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        user(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// Grants verbs on resources of one API group, and waits until the server honours them. Returns
    /// the binding's path.
    pub async fn grant(
        &self,
        user: &str,
        namespace: &str,
        group: &str,
        resources: &[&str],
        verbs: &[&str],
    ) -> String {
        let root = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}");
        let name = format!("grant-{}", self.next_number.fetch_add(1, Ordering::Relaxed));
        let rules = json!([{"apiGroups": [group], "resources": resources, "verbs": verbs}]);
        self.create(&format!("{root}/roles"), &json!({"metadata": {"name": name}, "rules": rules}))
            .await;
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"kind": "Role", "name": name},
            "subjects": [{"kind": "User", "name": user}],
        });
        self.create(&format!("{root}/rolebindings"), &binding).await;

        self.until_allowed(user, namespace, group, resources[0], verbs[0]).await;
        format!("{root}/rolebindings/{name}")
    }

    /// `resource` may name a subresource, as in `pods/log`.
    async fn until_allowed(
        &self,
        user: &str,
        namespace: &str,
        group: &str,
        resource: &str,
        verb: &str,
    ) {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({
            "namespace": namespace,
            "group": group,
            "resource": resource,
            "subresource": subresource,
            "verb": verb,
        });
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        eventually(async || {
            equals(&self.create(path, &review).await["status"]["allowed"], &json!(true))
        })
        .await;
    }

    /// Grants the right to see functions and their revisions, and no more.
    pub async fn let_view(&self, user: &str, namespace: &str) -> String {
        self.grant(
            user,
            namespace,
            "serving.knative.dev",
            &["services", "revisions"],
            &["list", "get", "watch"],
        )
        .await
    }

    /// Returns a kubeconfig with one context, called `test`. `user` is in the kubeconfig's own
    /// form, such as `{"token": ...}`.
    pub fn kubeconfig(&self, user: Value, namespace: Option<&str>) -> Value {
        let cluster =
            json!({"server": self.url, "certificate-authority": self.authority.certificate()});
        let context = json!({"cluster": "tests", "user": "tester", "namespace": namespace});
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "tests", "cluster": cluster}],
            "users": [{"name": "tester", "user": user}],
            "contexts": [{"name": "test", "context": context}],
        })
    }

    pub fn admin_kubeconfig(&self) -> Value {
        self.kubeconfig(json!({"token": ADMIN_TOKEN}), None)
    }

    /// Creates a Service whose one pod is a server of the test's own, at the address that
    /// `cargo xtask test` sets up.
    pub async fn expose(&self, namespace: &str, name: &str, service_port: u16, pod_port: u16) {
        let root = format!("/api/v1/namespaces/{namespace}");
        let address = pod_address();
        let pod = json!({
            "metadata": {"name": name},
            "spec": {"containers": [{"name": "a", "image": "a"}]},
            "status": {"podIP": address, "podIPs": [{"ip": address}]},
        });
        self.create(&format!("{root}/pods"), &pod).await;

        let service =
            json!({"metadata": {"name": name}, "spec": {"ports": [{"port": service_port}]}});
        self.create(&format!("{root}/services"), &service).await;

        let target = json!({"kind": "Pod", "namespace": namespace, "name": name});
        let endpoints = json!({
            "metadata": {"name": name},
            "subsets": [{
                "addresses": [{"ip": address, "targetRef": target}],
                "ports": [{"port": pod_port}],
            }],
        });
        let created = self.create(&format!("{root}/endpoints"), &endpoints).await;
        contains(created.to_string(), &address).unwrap();
    }
}

pub fn pod_address() -> String {
    std::env::var("FUNCBOARD_TEST_POD_ADDRESS")
        .expect("this test needs the network that cargo xtask test makes as root")
}
