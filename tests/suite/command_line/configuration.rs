//! How the flags, the kubeconfig and `funcboard.toml` are read, and what a mistake in them gets.

use funcboard_tests::{api_server::ApiServer, assert_contains, gateway::Home};

#[tokio::test]
async fn with_no_cluster_every_command_but_serve_fails() {
    let home = Home::empty();
    home.run(&["init"]).await.success();
    for command in [&["list"][..], &["invoke", "hello"], &["deploy"], &["serve", "--context", "a"]]
    {
        assert_contains(home.run(command).await.failure(), "No cluster is configured");
    }
}

#[tokio::test]
async fn the_local_cluster_takes_no_context() {
    assert_contains(
        Home::empty().run(&["--local", "--context", "a"]).await.failure(),
        "--local uses no cluster",
    );
}

#[tokio::test]
async fn the_flags_of_serve_are_refused_on_another_command() {
    assert_contains(
        Home::empty().run(&["--read-only", "invoke", "a"]).await.failure(),
        "belong to serve",
    );
}

#[tokio::test]
async fn a_wrong_kubeconfig_stops_the_start_with_the_place_of_the_mistake() {
    let sound = "clusters:\n- name: c\n  cluster: {server: 'https://127.0.0.1:1'}\ncontexts:\n- name: a\n  \
        context:\n    cluster: c\n";
    let cases = [
        (
            "users:\n- name: u\n  user:\n    token: token-MARKER\n   oops: [\n".to_owned(),
            ".kube/config:5: this is not a valid kubeconfig",
        ),
        ("hello: world\n".into(), ".kube/config has no contexts"),
        (sound.into(), "Choose one with --context: a."),
        (
            format!("{sound}current-context: b\n"),
            ".kube/config:8: the current context \"b\" is not defined",
        ),
        (
            format!("{}current-context: a\n", sound.replace("cluster: c", "cluster: d")),
            ".kube/config:7: the context \"a\" cannot be used",
        ),
    ];
    for (kubeconfig, expected) in cases {
        let home = Home::empty();
        home.write(".kube/config", kubeconfig);
        let said = home.run(&["--no-open", "--listen", "0"]).await.failure();
        assert_contains(&said, expected);
        assert!(!said.contains("MARKER"), "{said}");
    }
}

#[tokio::test]
async fn a_kubeconfig_that_is_named_but_missing_stops_the_start() {
    assert_contains(
        Home::empty().with_variable("KUBECONFIG", "gone").run(&["--no-open"]).await.failure(),
        "gone does not exist",
    );
}

/// Returns a home, and the text of a `funcboard.toml` for it with a byte order mark and CRLF.
async fn home_and_windows_config() -> (Home, String) {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    server.deploy(&namespace, "hello").await;
    let text = format!(
        "\u{feff}[[environments]]\r\nname = \"review/*\"\r\nnamespaces = [\"{namespace}\"]\r\n"
    );
    (Home::with_kubeconfig(&server.admin_kubeconfig()), text)
}

fn utf_16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn a_config_file_reads_the_same_however_it_was_saved() {
    let (home, text) = home_and_windows_config().await;
    for bytes in [text.clone().into_bytes(), utf_16(&text)] {
        home.write("funcboard.toml", bytes);
        assert_eq!(home.list(&["-e", "review/fix"]).await.functions[0].environment, "review/*");
    }
}

#[tokio::test]
async fn an_unknown_environment_is_refused_with_the_known_ones() {
    let (home, text) = home_and_windows_config().await;
    home.write("funcboard.toml", utf_16(&text));
    let said = home.run(&["list", "-e", "production"]).await.failure();
    assert_contains(said, "The environments are: review/*");
}

#[tokio::test]
async fn an_unknown_context_in_the_config_file_is_located() {
    let (home, text) = home_and_windows_config().await;
    home.write("funcboard.toml", format!("{text}context = \"gone\"\n"));
    assert_contains(home.run(&["list"]).await.failure(), "funcboard.toml:4: The kubeconfig");
}
