//! Only the configuration decides which certificates of an ingress are trusted.

use std::{net::TcpStream, process::Command};

use funcboard_tests::{
    api_server::ApiServer,
    assert_contains,
    certificates::Authority,
    eventually,
    gateway::{Home, Outcome},
    knative::Deployed,
    process::{Daemon, free_port},
};

/// An ingress whose certificate for one function comes from an authority of the test's own.
struct TlsIngress {
    function: Deployed<'static>,
    authority: Authority,
    port: u16,
    _daemon: Daemon,
}

impl TlsIngress {
    async fn start() -> Self {
        let server = ApiServer::shared().await;
        let function = server.deploy(&server.namespace().await, "hello").await;
        let daemon = Daemon::prepare();
        let port = free_port();
        let authority = Authority::create(daemon.folder());
        authority.issue("ingress", &format!("DNS:{}", function.host()));
        let arguments =
            format!("s_server -www -cert ingress.crt -key ingress.key -accept 127.0.0.1:{port}");
        daemon.start(Command::new("openssl").args(arguments.split(' ')));
        eventually(async || {
            TcpStream::connect(("127.0.0.1", port)).map_err(|error| error.to_string())
        })
        .await;
        Self { function, authority, port, _daemon: daemon }
    }

    /// `setting` is added to the environment in `funcboard.toml`.
    async fn invoke_with(&self, setting: &str) -> Outcome {
        let home = Home::with_kubeconfig(&ApiServer::shared().await.admin_kubeconfig());
        let url = format!("https://127.0.0.1:{}", self.port);
        home.write(
            "funcboard.toml",
            format!("[[environments]]\nname = 'test'\ningress = '{url}'\n{setting}"),
        );
        home.run(&["invoke", "hello", "-n", &self.function.namespace]).await
    }
}

#[tokio::test]
async fn an_unknown_authority_is_not_trusted() {
    let ingress = TlsIngress::start().await;
    assert_contains(ingress.invoke_with("").await.failure(), "invalid peer certificate");
}

#[tokio::test]
async fn the_authority_in_ca_file_is_trusted() {
    let ingress = TlsIngress::start().await;
    let setting = format!("ca_file = {:?}", ingress.authority.certificate());
    assert_contains(ingress.invoke_with(&setting).await.stderr, "200 OK");
}

#[tokio::test]
async fn verification_can_be_turned_off() {
    let ingress = TlsIngress::start().await;
    assert_contains(ingress.invoke_with("insecure_skip_tls_verify = true").await.stderr, "200 OK");
}
