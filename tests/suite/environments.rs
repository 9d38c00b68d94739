//! What an environment lists, given its context, the rights of its user and the state of its
//! cluster.

use funcboard_api::{Detail, ErrorKind, FunctionList, Status, SyncState};
use funcboard_tests::{
    api_server::*,
    gateway::{Gateway, Home},
    knative::*,
    process::free_port,
    *,
};
use serde_json::json;

fn names(list: &FunctionList) -> Vec<&str> {
    list.functions.iter().map(|function| function.name.as_str()).collect()
}

#[tokio::test]
async fn a_client_certificate_works_from_a_kubeconfig_list_under_any_context_name() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let context = "arn:aws:eks:eu-west-1:1:cluster/my shop";
    server.deploy(&namespace, "hello").await;
    let (certificate, key) = server.authority.issue("carol", "DNS:carol");
    server.let_view("carol", &namespace).await;

    let mut kubeconfig = server.kubeconfig(
        json!({"client-certificate": certificate, "client-key": key}),
        Some(&namespace),
    );
    kubeconfig["contexts"][0]["name"] = json!(context);
    let home = Home::empty().with_variable("KUBECONFIG", "first:missing::second");
    home.write(
        "first",
        json!({"current-context": context, "users": kubeconfig["users"].take()}).to_string(),
    );
    kubeconfig["users"] = json!([{"name": "tester", "user": {"token": "the first file wins"}}]);
    home.write("second", kubeconfig.to_string());

    let list = home.list(&[]).await;
    assert_eq!(list.environments[0].name, context);
    assert_eq!(names(&list), ["hello"]);
}

/// The gateway's user may see the functions and revisions of the context's namespace, and nothing
/// else.
async fn gateway_of_a_viewer() -> (Gateway, Deployed<'static>) {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    server.deploy(&server.namespace().await, "not-mine").await;
    let user = server.user();
    server.let_view(&user.name, &function.namespace).await;
    let kubeconfig = server.kubeconfig(json!({"token": user.token}), Some(&function.namespace));
    (Home::with_kubeconfig(&kubeconfig).serve(&[]).await, function)
}

#[tokio::test]
async fn rights_in_the_contexts_namespace_are_enough_for_the_list() {
    let (gateway, function) = gateway_of_a_viewer().await;
    let list = gateway.list().await;
    let environment = &list.environments[0];
    assert_eq!(environment.state, SyncState::Live);
    assert_eq!(environment.namespaces, [function.namespace.as_str()]);
    assert_eq!(names(&list), ["hello"]);
    assert_contains(&environment.notes[0].message, "Pods cannot be read");
}

#[tokio::test]
async fn pods_that_cannot_be_read_only_degrade_their_panel() {
    let (gateway, function) = gateway_of_a_viewer().await;
    // A user comes to the page from the list.
    gateway.list().await;
    let detail: Detail = gateway.get(&function.route("")).await.unwrap();
    assert_eq!(detail.function.status, Status::Ready);
    assert_eq!(detail.revisions[0].counts.ready, 1);
    assert_eq!(detail.pods_problem.unwrap().kind, ErrorKind::Forbidden);
}

#[tokio::test]
async fn a_user_who_may_only_list_sees_changes_until_that_right_goes() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    let user = server.user();
    let binding =
        server.grant(&user.name, &namespace, "serving.knative.dev", &["services"], &["list"]).await;
    let gateway =
        Home::with_kubeconfig(&server.kubeconfig(json!({"token": user.token}), Some(&namespace)))
            .serve(&[])
            .await;
    assert_eq!(gateway.list().await.environments[0].state, SyncState::Live);
    server.deploy(&namespace, "later").await;
    eventually(async || equals(names(&gateway.list().await), vec!["later"])).await;
    server.delete(&binding).await;
    eventually(async || equals(gateway.list().await.environments[0].state, SyncState::Forbidden))
        .await;
}

#[tokio::test]
async fn a_namespace_pattern_selects_its_namespaces() {
    let server = ApiServer::shared().await;
    for (namespace, name) in
        [("shop-review-1", "first"), ("shop-review-2", "second"), ("shop-reviews", "other")]
    {
        server.create_namespace(namespace).await;
        server.deploy(namespace, name).await;
    }
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    home.write(
        "funcboard.toml",
        "[[environments]]\nname = 'review/*'\nnamespaces = ['shop-review-*']\n",
    );
    assert_eq!(names(&home.list(&[]).await), ["first", "second"]);
}

/// Returns a home with the environments silent, good, dead, forbidden and bare, of which the last
/// has no Knative. The listener is the silent cluster, and must be kept alive.
pub async fn troubled_clusters(
    good: &ApiServer,
    bare: &ApiServer,
    namespace: &str,
) -> (Home, std::net::TcpListener) {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let cluster = |name: &str, server: &ApiServer, url: String| {
        json!({
            "name": name,
            "cluster": {"server": url, "certificate-authority": server.authority.certificate()},
        })
    };
    let context = |name: &str, cluster: &str, user: &str| json!({"name": name, "context": {"cluster": cluster, "user": user}});
    let home = Home::with_kubeconfig(&json!({
        "clusters": [
            cluster("eu-1", good, good.url.clone()),
            cluster("eu-2", good, format!("https://{}", silent.local_addr().unwrap())),
            cluster("dev", good, format!("https://127.0.0.1:{}", free_port())),
            cluster("new", bare, bare.url.clone()),
        ],
        "users": [
            {"name": "admin", "user": {"token": ADMIN_TOKEN}},
            {"name": "nobody", "user": {"token": good.user().token}},
        ],
        "contexts": [
            context("silent", "eu-2", "admin"),
            context("good", "eu-1", "admin"),
            context("dead", "dev", "admin"),
            context("forbidden", "eu-1", "nobody"),
            context("bare", "new", "nobody"),
        ],
    }));
    let mut configuration = "project = 'acme/shop'\n".to_owned();
    for name in ["silent", "good", "dead", "forbidden", "bare"] {
        configuration += &format!(
            "[[environments]]\nname = '{name}'\ncontext = '{name}'\nnamespaces = ['{namespace}']\n"
        );
    }
    home.write("funcboard.toml", configuration);
    (home, silent)
}

pub async fn without_knative() -> &'static ApiServer {
    static SERVER: tokio::sync::OnceCell<ApiServer> = tokio::sync::OnceCell::const_new();
    SERVER.get_or_init(ApiServer::start).await
}

#[tokio::test]
async fn each_failing_cluster_gets_its_own_message_beside_the_good_ones_rows() {
    let server = ApiServer::shared().await;
    let function = server.deploy(&server.namespace().await, "hello").await;
    let (home, _silent) =
        troubled_clusters(server, without_knative().await, &function.namespace).await;
    let list = home.list(&[]).await;
    assert_eq!(names(&list), ["hello"]);
    let expected = [
        (SyncState::Unreachable, "did not answer"),
        (SyncState::Live, ""),
        (SyncState::Unreachable, "connection refused"),
        (SyncState::Forbidden, "cannot list resource"),
        (SyncState::NoKnative, "not installed"),
    ];
    for (environment, (state, message)) in list.environments.iter().zip(expected) {
        assert_eq!(environment.state, state, "{environment:?}");
        assert_contains(
            environment.problem.as_ref().map_or("", |problem| &problem.message),
            message,
        );
    }
}

#[tokio::test]
async fn list_fails_if_its_only_cluster_cannot_be_reached() {
    let server = ApiServer::shared().await;
    let (home, _silent) = troubled_clusters(server, without_knative().await, "default").await;
    assert_contains(
        home.run(&["list", "-e", "dead"]).await.failure(),
        "error: dead: The API server cannot be reached",
    );
}

#[tokio::test]
async fn a_malformed_service_is_one_marked_row() {
    let server = ApiServer::shared().await;
    let namespace = server.namespace().await;
    server.deploy(&namespace, "sound").await;
    let mut odd = service(&namespace, "odd");
    odd["status"]["traffic"][0]["percent"] = json!(-5);
    server.create(&collection(&namespace, "services"), &odd).await;
    let list = Home::with_kubeconfig(&server.admin_kubeconfig()).list(&["-n", &namespace]).await;
    let rows: Vec<_> = list.functions.iter().map(|row| (row.malformed, row.status)).collect();
    assert_eq!(rows, [(true, Status::Failed), (false, Status::Ready)]);
    assert_contains(&list.functions[0].cause, "status.traffic[0].percent");
}
