//! A team's whole setting: a provider, two projects, and as many replicas as a test starts.

use std::{
    path::PathBuf,
    process::{Child, Command},
};

use funcboard_tests::{
    api_server::ApiServer,
    function_server::FunctionServer,
    gateway::{Home, binary},
    knative::Deployed,
    process::{Daemon, free_port, run},
    *,
};
use serde_json::{Value, json};

pub const SHOP: &str = "/acme/shop/-";
pub const BANK: &str = "/other/bank/-";
pub const BASE: &str = "/functions";

pub struct World {
    pub server: &'static ApiServer,
    pub ingress: FunctionServer,
    /// This function is in the shop's environment `test`.
    pub hello: Deployed<'static>,
    /// This function is in the shop's protected environment `live`.
    pub checkout: Deployed<'static>,
    /// This function is in the bank's environment `test`.
    pub ledger: Deployed<'static>,
    /// Nothing listens there unless the test starts a proxy.
    pub public_port: u16,
    pub issuer: String,
    pub config: String,
    pub kubeconfig: Value,
    pub cookie_key: &'static str,
    /// These words are put before a replica's command.
    pub launcher: Vec<String>,
    pub program: PathBuf,
    provider: Daemon,
}

/// Returns each user's GitLab access level, by the path of a group or a project.
///
/// Mia's role is inherited from the group, and is higher than her own in the project.
pub fn members() -> Value {
    json!({
        "acme": {"mia": 40},
        "acme/shop": {"gus": 10, "rita": 20, "dev": 30, "mia": 20},
        "other/bank": {"olga": 50, "dev": 20},
    })
}

impl World {
    pub async fn new() -> Self {
        let provider = Daemon::prepare();
        let port = free_port();
        let public_port = free_port();
        let script = provider.write("provider.mjs", include_str!("provider.mjs"));
        let modules = binary().ancestors().nth(2).unwrap().join("tools/oidc-provider");
        let url = format!("https://localhost:{public_port}{BASE}");
        let issuer = format!("http://127.0.0.1:{port}");
        provider.start(
            Command::new("node")
                .args([script, modules])
                .args([port.to_string(), format!("{url}/auth/callback")]),
        );

        let server = ApiServer::with_triggers().await;
        let ingress = FunctionServer::start().await;
        let deploy = async |name| server.deploy(&server.namespace().await, name).await;
        let hello = deploy("hello").await;
        let checkout = deploy("checkout").await;
        let ledger = deploy("ledger").await;
        let environment = |name, function: &Deployed| {
            let namespace = &function.namespace;
            let ingress = ingress.url();
            format!(
                "[[projects.environments]]\nname = '{name}'\nnamespaces = ['{namespace}']\ningress = '{ingress}'\n"
            )
        };
        let config = format!(
            "url = '{url}'\nissuer = '{issuer}'\nclient_id = 'funcboard'\nrecheck_seconds = 1\n\
             [[projects]]\nname = 'acme/shop'\n{}{}protected = true\n[[projects]]\nname = 'other/bank'\n{}",
            environment("test", &hello),
            environment("live", &checkout),
            environment("test", &ledger),
        );
        let kubeconfig = server.admin_kubeconfig();
        let cookie_key = "a-cookie-key-of-32-characters-MARKER";
        let world = Self {
            server,
            ingress,
            hello,
            checkout,
            ledger,
            public_port,
            issuer,
            config,
            kubeconfig,
            cookie_key,
            launcher: Vec::new(),
            program: binary(),
            provider,
        };
        // The provider may not be listening yet.
        eventually(async || {
            let outcome = world.try_set_provider_state(json!({"members": members()})).await;
            outcome.map_err(|error| format!("{error}\n{}", world.provider.read("stderr")))
        })
        .await;
        world
    }

    /// Puts keys at the top of the team's file.
    pub fn with_settings(mut self, settings: &str) -> Self {
        self.config = format!("{settings}\n{}", self.config);
        self
    }

    pub fn origin(&self) -> String {
        format!("https://localhost:{}", self.public_port)
    }

    async fn try_set_provider_state(&self, state: Value) -> reqwest::Result<Value> {
        http_client()
            .build()?
            .post(format!("{}/control", self.issuer))
            .json(&state)
            .send()
            .await?
            .json()
            .await
    }

    /// Overwrites these parts of the state that `provider.mjs` describes.
    pub async fn set_provider_state(&self, state: Value) {
        self.try_set_provider_state(state).await.unwrap();
    }

    pub async fn provider_state(&self) -> Value {
        self.try_set_provider_state(json!({})).await.unwrap()
    }

    /// Returns the route of the function in the protected environment.
    pub fn checkout_route(&self) -> String {
        self.checkout.route("").replacen("/test/", "/live/", 1)
    }

    /// Lets the gateway call functions at their own URLs under `fn.invalid`.
    pub fn use_domain_in_place_of_ingress(&mut self) {
        let ingress = format!("ingress = '{}'", self.ingress.url());
        self.config = self.config.replace(&ingress, "domains = ['fn.invalid']");
    }

    /// Returns the author that the newest revision of the Service at this path was given.
    pub async fn author(&self, path: &str) -> Value {
        let service = self.server.get(path).await;
        service["spec"]["template"]["metadata"]["annotations"]["funcboard.dev/author"].clone()
    }

    pub async fn set_level_in_shop(&self, user: &str, level: u32) {
        let mut members = members();
        members["acme/shop"][user] = json!(level);
        self.set_provider_state(json!({"members": members})).await;
    }

    pub async fn replica(&self, flags: &[&str]) -> Replica {
        let home = Home::with_kubeconfig(&self.kubeconfig)
            .with_variable("FUNCBOARD_COOKIE_KEY", self.cookie_key)
            .with_variable("FUNCBOARD_CLIENT_SECRET", "client+secret-MARKER")
            .with_variable("FUNCBOARD_TOKEN", "personal-MARKER")
            .with_variable("SSL_CERT_FILE", self.server.authority.certificate().to_str().unwrap());
        home.write("team.toml", &self.config);
        let output = Daemon::prepare();
        let port = free_port();
        let monitor_port = free_port();
        let mut command = home.command("env");
        command.args(&self.launcher).arg(&self.program);
        command.args(["serve", "--team", "team.toml", "--listen", &port.to_string()]);
        let process =
            output.spawn(command.args(["--metrics-listen", &monitor_port.to_string()]).args(flags));
        let replica = Replica { port, monitor_port, origin: self.origin(), process, output, home };
        eventually(async || contains(replica.log(), "started")).await;
        replica
    }
}

pub struct Replica {
    pub port: u16,
    monitor_port: u16,
    pub origin: String,
    pub process: Child,
    output: Daemon,
    pub home: Home,
}

impl Replica {
    /// Returns the log with each field as `name=value`, however the line is formatted.
    pub fn log(&self) -> String {
        self.output.read("stderr").replace("\":", "=").replace("\",", " ").replace('"', "")
    }

    pub async fn monitor(&self, path: &str) -> (u16, String) {
        let request = http_client()
            .build()
            .unwrap()
            .get(format!("http://127.0.0.1:{}{path}", self.monitor_port));
        let reply = request.send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap())
    }

    pub fn terminate(&self) {
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.process.id())]));
    }
}
