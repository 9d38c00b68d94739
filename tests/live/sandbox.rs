//! What a journey works in: a namespace, a project's folder, and a gateway that shows that
//! namespace alone.

use funcboard_api::Reply;
use funcboard_tests::{
    equals,
    gateway::{Gateway, Home, Outcome},
};
use serde_json::{Value, json};

use crate::{
    browsers::{Browsers, Page},
    cluster::Cluster,
    wait::until,
};

/// The function of a journey that has only one.
pub const FUNCTION: &str = "shop-main";

/// Variables that start like these would aim a deploy elsewhere, or have the gateway use the user's
/// own token.
const WITHHELD_PREFIXES: [&str; 6] =
    ["CI_", "KUBE_", "KUBECONFIG", "FUNCBOARD_", "XDG_STATE_HOME", "TMPDIR"];
/// Builds need these variables, so they are passed on in spite of their prefixes.
const BUILD_VARIABLES: [&str; 5] = [
    "CI_REGISTRY_USER",
    "CI_REGISTRY_PASSWORD",
    "CI_DEPLOY_USER",
    "CI_DEPLOY_PASSWORD",
    "FUNCBOARD_KANIKO_IMAGE",
];

pub struct Sandbox<'a> {
    pub cluster: &'a Cluster,
    pub gateway: Gateway,
    pub namespace: String,
    browsers: &'a Browsers,
    /// These flags point the gateway and every command at the cluster and the namespace.
    flags: Vec<String>,
}

/// A kubeconfig's credential plugin needs the user's own home and variables.
fn home_with_users_variables() -> Home {
    let mut home = Home::empty();
    for (name, value) in std::env::vars_os() {
        let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else { continue };
        let is_withheld = WITHHELD_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        if !is_withheld || BUILD_VARIABLES.contains(&name) {
            home = home.with_variable(name, value);
        }
    }
    let state = home.path().join(".state");
    home.with_variable("XDG_STATE_HOME", &state.to_string_lossy())
}

impl<'a> Sandbox<'a> {
    pub async fn open(cluster: &'a Cluster, browsers: &'a Browsers, namespace: &str) -> Self {
        let options = &cluster.options;
        let mut flags = vec![
            format!("--kubeconfig={}", options.kubeconfig.display()),
            format!("--context={}", options.context),
            format!("--namespace={namespace}"),
        ];
        if let Some(url) = &options.prometheus {
            flags.push(format!("--prometheus={url}"));
        }
        if let Some(url) = &options.ingress {
            flags.push(format!("--ingress={url}"));
        }
        let arguments: Vec<_> = flags.iter().map(String::as_str).collect();
        let gateway = home_with_users_variables().serve(&arguments).await;
        Self { cluster, gateway, namespace: namespace.to_owned(), browsers, flags }
    }

    pub async fn funcboard(&self, arguments: &[&str]) -> Outcome {
        let mut arguments = arguments.to_vec();
        arguments.extend(self.flags.iter().map(String::as_str));
        self.gateway.home.run(&arguments).await
    }

    pub async fn kubectl(&self, arguments: &[&str]) -> String {
        let arguments = [&["--namespace", &self.namespace], arguments].concat();
        self.cluster.kubectl(&arguments, "").await.unwrap()
    }

    pub async fn apply(&self, object: &Value) {
        let arguments = ["--namespace", &self.namespace, "apply", "--filename=-"];
        self.cluster.kubectl(&arguments, &object.to_string()).await.unwrap();
    }

    pub async fn enforce_restricted(&self) {
        let label = "pod-security.kubernetes.io/enforce=restricted";
        self.kubectl(&["label", "--overwrite", "namespace", &self.namespace, label]).await;
    }

    pub async fn allow_no_pods(&self) {
        self.kubectl(&["create", "quota", "no-pods", "--hard=pods=0"]).await;
        // Admission goes by the quota's status.
        let condition = "--for=jsonpath={.status.hard.pods}=0";
        self.kubectl(&["wait", "quota", "no-pods", condition, "--timeout=2m"]).await;
    }

    pub fn write(&self, path: &str, contents: &str) {
        self.gateway.home.write(path, contents);
    }

    /// Deploys the `functions` of a `serverless.yml`, whose code has been written. Each is named
    /// `shop-KEY`.
    pub async fn deploy_all(&self, functions: Value) -> Outcome {
        let manifest = json!({"service": "shop", "functions": functions});
        self.write("serverless.yml", &manifest.to_string());
        match &self.cluster.options.registry {
            Some(registry) => self.funcboard(&["deploy", "--registry", registry]).await,
            None => self.funcboard(&["deploy"]).await,
        }
    }

    /// Deploys [`FUNCTION`] from node.js code and its keys in `serverless.yml`.
    pub async fn deploy(&self, code: &str, keys: Value) -> Outcome {
        self.write("functions/main/index.js", code);
        self.deploy_all(json!({"main": keys})).await
    }

    pub async fn deploy_service(&self, service: &Value) -> Outcome {
        self.write("service.yaml", &service.to_string());
        self.funcboard(&["deploy", "-f", "service.yaml"]).await
    }

    /// Creates [`FUNCTION`] from pasted code, as the page does.
    pub async fn create_from_code(&self, language: &str, code: &str) {
        let route = format!("{}/create", self.route(FUNCTION));
        let creation = json!({"from": {"code": {"language": language, "code": code}}});
        self.gateway.post::<Value>(&route, creation).await.unwrap();
    }

    /// Returns the environment's name, encoded as a segment of a path.
    fn environment(&self) -> String {
        let encoded: String =
            url::form_urlencoded::byte_serialize(self.cluster.options.context.as_bytes()).collect();
        encoded.replace('+', "%20")
    }

    /// A function's route in the API.
    pub fn route(&self, name: &str) -> String {
        format!(
            "/environments/{}/namespaces/{}/functions/{name}",
            self.environment(),
            self.namespace
        )
    }

    /// A function's page in the app.
    pub fn page(&self, name: &str) -> String {
        format!("/functions/{}/{}/{name}", self.environment(), self.namespace)
    }

    pub async fn browse(&self, page: &str) -> Page<'a> {
        self.browsers.open(&self.gateway, page).await
    }

    /// Sends one GET to [`FUNCTION`].
    pub async fn call(&self, path: &str) -> Reply {
        self.gateway
            .invoke(&self.route(FUNCTION), json!({"method": "GET", "path": path}))
            .await
            .unwrap()
    }

    /// Sends one GET to the root of [`FUNCTION`], and returns the body of its reply.
    pub async fn reply_text(&self) -> String {
        String::from_utf8(self.call("/").await.body.to_bytes().unwrap()).unwrap()
    }

    pub async fn call_expecting(&self, times: usize, path: &str, status: u16) {
        for _ in 0..times {
            let reply = self.call(path).await;
            assert_eq!(reply.status, status, "{reply:?}");
        }
    }

    /// Edits [`FUNCTION`] as the page does, and waits until Knative has carried it out.
    pub async fn change(&self, edit: Value) {
        let route = self.route(FUNCTION);
        let definition: Value = self.gateway.get(&format!("{route}/definition")).await.unwrap();
        let change = json!({"version": definition["version"], "edit": edit});
        let changed: Value = self.gateway.post(&format!("{route}/change"), change).await.unwrap();
        until("the change is rolled out", async || {
            let row = self.row(FUNCTION).await?;
            equals(&row["generation"], &changed["generation"])?;
            equals(&row["rolling_out"], &json!(false))
        })
        .await;
    }

    pub async fn logs(&self, name: &str) -> String {
        self.funcboard(&["logs", name]).await.success().stdout
    }

    /// The requests that the charts of [`FUNCTION`] count.
    pub async fn requests_counted(&self) -> Option<u64> {
        let metrics: Value =
            self.gateway.get(&format!("{}/metrics?range=15m", self.route(FUNCTION))).await.unwrap();
        metrics["total"]["requests"].as_u64()
    }

    pub async fn until_no_pod_is_left(&self) {
        until("no pod is left", async || {
            equals(self.kubectl(&["get", "pods", "--output=name"]).await.trim(), "")
        })
        .await;
    }
}
