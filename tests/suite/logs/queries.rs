//! Which of a store's lines a query gets, and who may ask.

use funcboard_api::{ErrorKind, LogPage};
use funcboard_cluster::now;
use funcboard_tests::{
    api_server::ApiServer,
    gateway::{Gateway, Home},
    knative::Deployed,
    loki::Loki,
};
use serde_json::{Value, json};

use super::home_with;

/// A Loki with lines of the function `pay`, of its sidecar, of `pay-js` beside it, and of a
/// namesake in another namespace.
struct Store {
    function: Deployed<'static>,
    loki: Loki,
    /// The line of `funcboard.toml` that names the store.
    settings: String,
}

impl Store {
    async fn new() -> Self {
        let server = ApiServer::shared().await;
        let function = server.deploy(&server.namespace().await, "pay").await;
        let namespace = &function.namespace;
        server.deploy(namespace, "pay-js").await;
        let loki = Loki::start().await;
        loki.require_tenant("team-a");
        let then = now() - 600;
        loki.add(namespace, "pay-00001-deployment-6d4f9-zzzzz", then, "ours");
        loki.add(namespace, "pay-00007-deployment-6d4f9-zzzzz", then + 1, "of a deleted revision");
        loki.add(
            namespace,
            "pay-js-00001-deployment-6d4f9-zzzzz",
            then + 2,
            r#"{"level": "warn", "msg": "slow", "user": "ada"}"#,
        );
        loki.add("elsewhere", "pay-00001-deployment-6d4f9-zzzzz", then, "theirs");
        let sidecar = [
            ("namespace", &**namespace),
            ("pod", "pay-00001-deployment-6d4f9-zzzzz"),
            ("container", "queue-proxy"),
        ];
        loki.add_with(&sidecar, then, "the sidecar's");
        let settings = format!(
            "logs = {{ loki = {{ url = '{}', headers = {{ X-Scope-OrgID = 'team-a' }} }} }}",
            loki.url
        );
        Self { function, loki, settings }
    }

    async fn home(&self) -> Home {
        home_with(&self.function.namespace, &self.settings).await
    }

    /// The lines that the route gives for this query string, joined by commas.
    async fn lines(&self, gateway: &Gateway, query: &str) -> Result<String, ErrorKind> {
        let route = self.function.route(&format!("/logs?{query}"));
        let page: LogPage = gateway.get(&route).await.map_err(|error| error.kind)?;
        assert_eq!(page.no_data, None);
        Ok(Vec::from_iter(page.lines.into_iter().map(|line| line.text)).join(", "))
    }

    async fn printed(&self, arguments: &[&str]) -> String {
        let command = [&["logs", "--since", "1h"], arguments].concat();
        self.home().await.run(&command).await.success().stdout
    }
}

#[tokio::test]
async fn a_query_is_confined_to_the_function() {
    let store = Store::new().await;
    let gateway = store.home().await.serve(&[]).await;
    for (query, expected) in [
        ("", Ok("ours, of a deleted revision")),
        ("revision=pay-00001", Ok("ours")),
        ("container=queue-proxy", Ok("the sidecar's")),
        ("range=5m", Ok("")),
        ("search=ours%22%7D%20or%20%7B", Ok("ours")),
        ("revision=pay-js-00001", Err(ErrorKind::NotFound)),
        ("container=.%2A", Err(ErrorKind::Invalid)),
    ] {
        assert_eq!(store.lines(&gateway, query).await, expected.map(str::to_owned), "{query}");
    }
}

#[tokio::test]
async fn the_command_names_the_function_of_each_line_when_it_reads_several() {
    let printed = Store::new().await.printed(&["pay", "pay-js"]).await;
    let functions = Vec::from_iter(printed.lines().map(|line| line.split(' ').nth(1).unwrap()));
    assert_eq!(functions, ["pay", "pay", "pay-js"]);
}

#[tokio::test]
async fn the_command_filters_the_history_by_a_level_or_a_field() {
    let store = Store::new().await;
    for [flag, value] in [["--level", "warn"], ["--grep", "user=ada"]] {
        let printed = store.printed(&[flag, value, "-o", "json"]).await;
        let entry: Value = serde_json::from_str(&printed).unwrap();
        assert_eq!(entry["message"], "slow", "{flag}");
        assert_eq!(entry["fields"]["user"], "ada", "{flag}");
    }
}

#[tokio::test]
async fn the_store_is_not_asked_for_a_user_who_may_not_read_the_pods_logs() {
    let Store { function, loki, settings } = Store::new().await;
    let server = ApiServer::shared().await;
    let user = server.user();
    server.let_view(&user.name, &function.namespace).await;
    let kubeconfig = server.kubeconfig(json!({"token": user.token}), Some(&function.namespace));
    let home = Home::with_kubeconfig(&kubeconfig);
    home.write("funcboard.toml", format!("[[environments]]\nname = 'test'\n{settings}"));
    let gateway = home.serve(&[]).await;
    for route in ["/logs", "/errors"] {
        let error = gateway.get::<Value>(&function.route(route)).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Forbidden, "{route}");
    }
    assert_eq!(loki.queries(), 0);
}
