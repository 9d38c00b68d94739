//! The built binary, run as a user would, in a home of its own.

use std::{
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use funcboard_api::{
    ClientMessage, Error, FunctionList, Reply, ServerMessage, Status, Topic, TopicUpdate,
};
use reqwest::{Method, RequestBuilder};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{eventually, http_client, process::Daemon, socket::Socket};

/// The `funcboard` under test is in the folder above that of the running program.
pub fn binary() -> PathBuf {
    let running_program = std::env::current_exe().unwrap();
    let built = running_program.ancestors().nth(2).unwrap().join("funcboard");
    assert!(
        built.exists(),
        "run the tests with cargo xtask test, which builds {}",
        built.display()
    );
    built
}

/// A home and working folder with nothing in it but what the test puts there.
pub struct Home {
    daemon: Daemon,
    variables: Vec<(String, String)>,
}

pub struct Outcome {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn success(self) -> Self {
        assert!(self.succeeded, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that the command failed, and returns its standard error.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(!self.succeeded, "it succeeded: {}{}", self.stdout, self.stderr);
        self.stderr
    }
}

impl Home {
    pub fn empty() -> Self {
        Self { daemon: Daemon::prepare(), variables: Vec::new() }
    }

    pub fn with_kubeconfig(kubeconfig: &Value) -> Self {
        let home = Self::empty();
        home.write(".kube/config", format!("{kubeconfig:#}"));
        home
    }

    pub fn with_variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Shares one build cache, since Go would otherwise compile its standard library for each test.
    pub fn with_go_cache(self) -> Self {
        static FILL_CACHE: std::sync::Once = std::sync::Once::new();
        let cache = binary().with_file_name("go-cache");
        let home = self.with_variable("GOCACHE", cache.to_str().unwrap());
        FILL_CACHE.call_once(|| {
            let mut go = home.command("go");
            go.args(["build", "-trimpath", "net/http", "encoding/json", "os/signal"]);
            go.env("CGO_ENABLED", "0");
            crate::process::run(&mut go);
        });
        home
    }

    pub fn path(&self) -> &Path {
        self.daemon.folder()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
        self.daemon.write(name, contents)
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path())
            .env_clear()
            .env("HOME", self.path())
            .env("TMPDIR", self.path());
        command.env("PATH", std::env::var_os("PATH").unwrap()).envs(self.variables.iter().cloned());
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Outcome {
        self.run_program(binary(), arguments).await
    }

    pub async fn run_program(
        &self,
        program: impl AsRef<std::ffi::OsStr>,
        arguments: &[&str],
    ) -> Outcome {
        let mut command = tokio::process::Command::from(self.command(program));
        let running = command.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(3 * crate::patience(), running)
            .await
            .expect("the command never ended")
            .unwrap();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Outcome {
            succeeded: output.status.success(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    pub async fn list(&self, arguments: &[&str]) -> FunctionList {
        let arguments = [&["list", "-o", "json"], arguments].concat();
        let printed = self.run(&arguments).await.success().stdout;
        serde_json::from_str(&printed).unwrap()
    }

    /// Runs `funcboard serve`, on a free port unless the arguments have `--listen`.
    pub async fn serve(self, arguments: &[&str]) -> Gateway {
        let mut all_arguments = vec!["serve", "--no-open"];
        if !arguments.contains(&"--listen") {
            all_arguments.extend(["--listen", "127.0.0.1:0"]);
        }
        all_arguments.extend(arguments);
        self.serve_exactly(&all_arguments).await
    }

    pub async fn serve_exactly(self, arguments: &[&str]) -> Gateway {
        self.serve_with(&binary(), arguments).await
    }

    /// Starts a gateway, and waits until it has printed its link.
    pub async fn serve_with(self, program: &Path, arguments: &[&str]) -> Gateway {
        // An earlier gateway in this home may have printed its own link.
        self.write("stdout", "");
        let process = self.daemon.spawn(self.command(program).args(arguments));
        let printed = eventually(async || {
            let stdout = self.daemon.read("stdout");
            if stdout.contains('\n') { Ok(stdout) } else { Err(self.daemon.read("stderr")) }
        })
        .await;
        let link = printed.trim().to_owned();
        let (address, token) = link.split_once("/#token=").unwrap();
        Gateway {
            address: address.into(),
            token: token.into(),
            link,
            process,
            client: http_client().build().unwrap(),
            home: self,
        }
    }
}

pub struct Gateway {
    pub link: String,
    /// The address includes the base path.
    pub address: String,
    pub token: String,
    pub home: Home,
    pub client: reqwest::Client,
    process: Child,
}

impl Gateway {
    pub fn log(&self) -> String {
        self.home.daemon.read("stderr")
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    /// Ends the gateway with SIGKILL.
    pub fn kill(mut self) -> Home {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        self.home
    }

    /// `route` is under `/api/v1`.
    pub fn anonymous(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.request(method, format!("{}/api/v1{route}", self.address))
    }

    pub fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.anonymous(method, route).bearer_auth(&self.token)
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T, Error> {
        answer(self.request(Method::GET, route)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: Value) -> Result<T, Error> {
        answer(self.request(Method::POST, route).json(&body)).await
    }

    pub async fn list(&self) -> FunctionList {
        self.get("/functions").await.unwrap()
    }

    pub async fn until_all_are_ready(&self) {
        eventually(async || {
            let functions = self.list().await.functions;
            if functions.is_empty() {
                return Err("there is no function yet".into());
            }
            match functions.iter().find(|function| function.status != Status::Ready) {
                Some(unready) => Err(format!("{} is not ready: {}", unready.name, unready.cause)),
                None => Ok(()),
            }
        })
        .await;
    }

    /// Follows a function's log until it says this, and returns all that it said. `function` is
    /// `NAMESPACE/NAME`.
    pub async fn until_logged(&self, environment: &str, function: &str, part: &str) -> String {
        let mut socket = self.connect().await;
        let topic = Topic::Logs {
            environment: environment.into(),
            function: function.parse().unwrap(),
            selection: Default::default(),
        };
        socket.send(ClientMessage::Hello { token: self.token.clone() }).await;
        socket.send(ClientMessage::Subscribe { id: 1, topic }).await;
        let mut said = String::new();
        let began = Instant::now();
        while !said.contains(part) {
            assert!(began.elapsed() < crate::patience(), "no {part:?} in:\n{said}");
            let received = tokio::time::timeout(Duration::from_secs(1), socket.receive()).await;
            let Ok(message) = received else { continue };
            let message = message.unwrap_or_else(|| panic!("the stream closed after:\n{said}"));
            if let ServerMessage::Update { update: TopicUpdate::Logs(batch), .. } = message {
                said.extend(batch.lines.iter().map(|line| format!("{}\n", line.text)));
            }
        }
        said
    }

    /// `function` is the function's route.
    pub async fn invoke(&self, function: &str, invocation: Value) -> Result<Reply, Error> {
        self.post(&format!("{function}/invoke"), invocation).await
    }

    pub fn stream_address(&self) -> String {
        format!("{}/api/v1/stream", self.address.replacen("http", "ws", 1))
    }

    pub async fn connect(&self) -> Socket {
        Socket::open(&self.stream_address(), &[]).await.unwrap()
    }
}

pub async fn answer<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Error> {
    let reply = request.send().await.unwrap();
    if reply.status().is_success() {
        Ok(reply.json().await.unwrap())
    } else {
        Err(reply.json().await.unwrap())
    }
}
