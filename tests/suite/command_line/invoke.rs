//! `funcboard invoke`, with a server of the test's own as the ingress.

use funcboard_tests::{
    api_server::ApiServer,
    assert_contains,
    function_server::FunctionServer,
    gateway::{Home, Outcome},
    knative::Deployed,
};
use serde_json::Value;

struct Terminal {
    home: Home,
    function: Deployed<'static>,
    ingress: FunctionServer,
}

impl Terminal {
    /// The command looks for the function in every namespace of the shared server, so each test
    /// needs a name of its own.
    async fn with_function(name: &str) -> Self {
        let server = ApiServer::shared().await;
        let ingress = FunctionServer::start().await;
        let function = server.deploy(&server.namespace().await, name).await;
        Self { home: Home::with_kubeconfig(&server.admin_kubeconfig()), function, ingress }
    }

    async fn invoke(&self, flags: &[&str]) -> Outcome {
        let ingress = self.ingress.url();
        let command = ["invoke", &self.function.name, "--ingress", &ingress];
        self.home.run(&[&command[..], flags].concat()).await
    }
}

#[tokio::test]
async fn the_flags_make_up_the_request() {
    let terminal = Terminal::with_function("cli-request").await;
    terminal.home.write("body.bin", b"\x00\xff\r\n");
    terminal.invoke(&["-d", "@body.bin", "-H", "X-Trace: 7", "--path", "/a?b=c"]).await.success();
    let request = terminal.ingress.last();
    assert_eq!(request.method, "POST");
    assert_eq!(request.path, "/a?b=c");
    assert_eq!(&request.body[..], b"\x00\xff\r\n");
    assert_eq!(request.headers["x-trace"], "7");
    assert_eq!(request.headers["host"], terminal.function.host());
    assert_eq!(terminal.ingress.received().len(), 1);
}

#[tokio::test]
async fn only_the_body_goes_to_standard_output() {
    let terminal = Terminal::with_function("cli-output").await;
    let printed = terminal.invoke(&["-d", "four"]).await.success();
    assert_eq!(serde_json::from_str::<Value>(&printed.stdout).unwrap()["got"], 4);
    assert_contains(&printed.stderr, "200 OK");
}

#[tokio::test]
async fn an_event_that_gets_no_reply_event_is_a_success() {
    let terminal = Terminal::with_function("cli-event").await;
    let printed = terminal.invoke(&["--ce-type", "a.b", "--path", "/accepted"]).await.success();
    assert_contains(printed.stderr, "no reply event, which is normal");
    assert_eq!(terminal.ingress.received().len(), 1);
}

#[tokio::test]
async fn the_command_fails_with_the_function() {
    let terminal = Terminal::with_function("cli-failure").await;
    let said = terminal.invoke(&["--path", "/unavailable"]).await.failure();
    assert_contains(said, "503 Service Unavailable");
    assert_eq!(terminal.ingress.received().len(), 1);
}

#[tokio::test]
async fn a_wrong_flag_is_explained_before_anything_is_sent() {
    let terminal = Terminal::with_function("cli-flags").await;
    for (flags, expected) in [
        (["-H", "nonsense"], "Name: value"),
        (["-d", "@missing"], "cannot read the body from missing"),
        (["-d", "@/dev/zero"], "10 MiB"),
    ] {
        assert_contains(terminal.invoke(&flags).await.failure(), expected);
    }
    assert!(terminal.ingress.received().is_empty());
}

#[tokio::test]
async fn an_ambiguous_name_is_refused_with_the_flags_that_would_choose() {
    let terminal = Terminal::with_function("cli-ambiguous").await;
    let server = ApiServer::shared().await;
    server.deploy(&server.namespace().await, "cli-ambiguous").await;
    let said = terminal.invoke(&[]).await.failure();
    assert_contains(said, &format!("-e test -n {}", terminal.function.namespace));
    assert!(terminal.ingress.received().is_empty());
}

#[tokio::test]
async fn an_unknown_name_is_refused() {
    let Terminal { home, ingress, .. } = Terminal::with_function("cli-known").await;
    let said = home.run(&["invoke", "nobody", "--ingress", &ingress.url()]).await.failure();
    assert_contains(said, "There is no function nobody");
    assert!(ingress.received().is_empty());
}
