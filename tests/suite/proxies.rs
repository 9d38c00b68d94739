//! Which proxy, if any, a request to the API server takes. kubectl is run beside each case, and
//! must agree.

use std::process::Command;

use funcboard_tests::{api_server::*, gateway::Home, process::*, *};
use serde_json::json;

/// Speaks HTTP CONNECT and SOCKS5 on one port, prints how it was asked, and leads every tunnel to
/// the API server.
const PROXY: &str = r#"
const net = require("net"), [port, target] = process.argv.slice(1);
net.createServer((client) => {
  const tunnel = (how, reply) => {
    console.log(how);
    client.write(reply);
    client.pipe(net.connect(target, "127.0.0.1").on("error", () => {})).pipe(client);
  };
  client.on("error", () => {}).once("data", (first) => {
    const login = /authorization: Basic (\S+)/i.exec(first)?.[1];
    if (first[0] !== 5) return tunnel(login ? `http as ${atob(login)}` : "http", "HTTP/1.1 200 OK\r\n\r\n");
    client.write(Buffer.of(5, 0));
    client.once("data", () => tunnel("socks", Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)));
  });
}).listen(port, "127.0.0.1", () => console.error("listening"));
"#;

#[tokio::test]
async fn the_api_server_is_reached_through_the_proxy_that_kubectl_takes() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    server.deploy(&namespace, "hello").await;
    let proxy = Daemon::prepare();
    let port = free_port();
    proxy.start(Command::new("node").args([
        "-e",
        PROXY,
        &port.to_string(),
        &server.port.to_string(),
    ]));
    eventually(async || contains(proxy.read("stderr"), "listening")).await;

    let unresolvable = "https://cluster.invalid:6443";
    let at = |scheme: &str| format!("{scheme}127.0.0.1:{port}");
    let mut disagreements = Vec::new();
    // Each case has the server's address, the kubeconfig's `proxy-url`, an environment variable,
    // and what the proxy prints if it is used.
    for (address, proxy_url, (variable, value), expected) in [
        (
            unresolvable,
            Some(at("http://ada:p%40ss@")),
            ("HTTPS_PROXY", at("socks5://")),
            Some("http as ada:p@ss"),
        ),
        (unresolvable, Some(at("socks5://")), ("NO_PROXY", String::new()), Some("socks")),
        (unresolvable, Some(at("http://")), ("NO_PROXY", "cluster.invalid".into()), Some("http")),
        (&server.url, Some(at("http://")), ("NO_PROXY", String::new()), Some("http")),
        (unresolvable, None, ("HTTPS_PROXY", at("http://")), Some("http")),
        (unresolvable, None, ("https_proxy", at("")), Some("http")),
        (&server.url, None, ("HTTPS_PROXY", at("http://")), None),
    ] {
        let mut kubeconfig = server.kubeconfig(json!({"token": ADMIN_TOKEN}), Some(&namespace));
        let cluster = &mut kubeconfig["clusters"][0]["cluster"];
        cluster["server"] = json!(address);
        cluster["tls-server-name"] = json!("127.0.0.1");
        cluster["proxy-url"] = json!(proxy_url);
        let home = Home::with_kubeconfig(&kubeconfig).with_variable(variable, &value);
        for (program, verb) in
            [("kubectl".into(), &["get", "ksvc"][..]), (gateway::binary(), &["list"])]
        {
            let before = proxy.read("stdout").lines().count();
            let outcome = home.run_program(&program, &[verb, &["-n", &namespace]].concat()).await;
            let asked = proxy.read("stdout").lines().skip(before).last().map(str::to_owned);
            if !outcome.stdout.contains("hello") || asked.as_deref() != expected {
                let case = format!("{address}, {proxy_url:?}, {variable}={value}");
                disagreements
                    .push(format!("{verb:?} with {case} took {asked:?}: {}", outcome.stderr));
            }
        }
    }
    assert!(disagreements.is_empty(), "{disagreements:#?}");
}

#[tokio::test]
async fn a_proxy_of_an_unknown_kind_is_refused_without_its_password() {
    let mut kubeconfig = ApiServer::shared().await.admin_kubeconfig();
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = json!("ftp://ada:MARKER@proxy.invalid");
    let said = Home::with_kubeconfig(&kubeconfig).run(&["list"]).await.failure();
    assert_contains(&said, "Begin proxy-url");
    assert!(!said.contains("MARKER"), "{said}");
}
