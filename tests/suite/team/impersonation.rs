//! Kubernetes's own RBAC, applied to each user.

use funcboard_api::{ErrorKind, ServerMessage, SyncState, Topic, TopicUpdate};
use funcboard_tests::{function_server::FunctionServer, socket::Socket, *};
use reqwest::Method;
use serde_json::{Value, json};

use super::{visitor::Visitor, world::*};

const LIST_SUBSCRIPTION: u32 = 1;
const LOG_SUBSCRIPTION: u32 = 2;

/// Lets `dev` view `hello` and read its log. Returns the paths of the RoleBindings.
async fn let_dev_view(world: &World) -> [String; 2] {
    let namespace = &world.hello.namespace;
    [
        world.server.let_view("oidc:dev", namespace).await,
        world.server.grant("oidc:dev", namespace, "", &["pods/log"], &["get"]).await,
    ]
}

/// Follows the list and the log of `hello`, and checks that the visitor sees that function.
async fn watch_hello(world: &World, visitor: &Visitor) -> Socket {
    let (mut stream, _) = visitor.connect().await.unwrap();
    stream.subscribe(LIST_SUBSCRIPTION, Topic::List).await;
    let function = format!("{}/hello", world.hello.namespace).parse().unwrap();
    let log = Topic::Logs { environment: "test".into(), function, selection: Default::default() };
    stream.subscribe(LOG_SUBSCRIPTION, log).await;
    assert_eq!(visitor.function_names().await, ["hello"]);
    visitor.get::<Value>(&world.hello.route("")).await.unwrap();
    stream
}

#[tokio::test]
async fn each_user_sees_only_what_kubernetes_allows_that_user() {
    let world = World::new().await.with_settings("impersonate = true");
    let_dev_view(&world).await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    let mia = replica.sign_in("mia").await;
    let _stream = watch_hello(&world, &dev).await;

    // The gateway's credential could read all of this, and dev's watches are running.
    assert!(mia.function_names().await.is_empty());
    for route in ["", "/metrics", "/definition"] {
        assert_contains(
            mia.get::<Value>(&world.hello.route(route)).await.unwrap_err(),
            "User \"oidc:mia\" cannot",
        );
    }
}

#[tokio::test]
async fn each_user_does_only_what_kubernetes_allows_that_user() {
    let world = World::new().await.with_settings("impersonate = true");
    let_dev_view(&world).await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    let _stream = watch_hello(&world, &dev).await;

    assert_eq!(
        dev.post(&world.hello.route("/invoke"), json!({})).await.unwrap_err().kind,
        ErrorKind::Forbidden
    );
    assert_contains(
        dev.change(&world.hello.route(""), json!("delete")).await.unwrap_err(),
        "\"oidc:dev\" cannot delete",
    );
    assert!(world.ingress.received().is_empty());
}

/// Kubernetes itself goes on delivering to a watch and a log that are already open.
#[tokio::test]
async fn a_withdrawn_right_ends_the_subscriptions_that_are_open() {
    let world = World::new().await.with_settings("impersonate = true");
    let bindings = let_dev_view(&world).await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    let mut stream = watch_hello(&world, &dev).await;

    for binding in bindings {
        world.server.delete(&binding).await;
    }
    let mut has_no_rows = false;
    let mut has_no_log = false;
    let withdrawn = stream.until(|message| {
        match message {
            ServerMessage::Update { id: LIST_SUBSCRIPTION, update: TopicUpdate::Rows(rows) }
                if !rows.removals.is_empty() =>
            {
                has_no_rows = rows.environment.state == SyncState::Forbidden
            }
            ServerMessage::Update { id: LOG_SUBSCRIPTION, update: TopicUpdate::Failed(_) } => {
                has_no_log = true
            }
            _ => {}
        }
        if has_no_rows && has_no_log { Some(()) } else { None }
    });
    withdrawn.await.unwrap();
}

/// Returns a team whose API server only records its requests. Names are impersonated with no
/// prefix, and the provider gives out some that Kubernetes reserves.
async fn with_recording_api_server() -> (World, FunctionServer) {
    let settings = "impersonate = true\nimpersonation_prefix = ''\ngroups_claim = 'groups'";
    let mut world = World::new().await.with_settings(settings);
    let api_server = FunctionServer::start().await;
    for project in ["'acme/shop'", "'other/bank'"] {
        world.config =
            world.config.replace(project, &format!("{project}\ngroups.reporter = ['staff']"));
    }
    world.kubeconfig["clusters"][0]["cluster"] = json!({"server": api_server.url()});
    world
        .set_provider_state(
            json!({"groups": {"ada": ["staff", "system:masters"], "system:admin": ["staff"]}}),
        )
        .await;
    (world, api_server)
}

fn pods_route(world: &World) -> String {
    format!("/environments/test/kubernetes/namespaces/{}/pods", world.hello.namespace)
}

#[tokio::test]
async fn a_system_user_is_never_impersonated() {
    let (world, api_server) = with_recording_api_server().await;
    let replica = world.replica(&[]).await;
    let admin = replica.sign_in("system:admin").await;
    let refusal = admin.get::<Value>(&pods_route(&world)).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::Forbidden);
    assert!(api_server.received().is_empty());
}

#[tokio::test]
async fn only_the_signed_in_identity_goes_to_the_api_server() {
    let (world, api_server) = with_recording_api_server().await;
    let replica = world.replica(&[]).await;
    let pods = pods_route(&world);
    let mut request =
        replica.sign_in("ada").await.request(Method::GET, &format!("{SHOP}/api/v1{pods}"));
    for name in [
        "Impersonate-User",
        "impersonate_group",
        "Impersonate-Group",
        "X-Forwarded-User",
        "Authorization",
    ] {
        request = request.header(name, "planted");
    }
    assert_eq!(request.send().await.unwrap().status(), 200);

    let headers = api_server.last().headers;
    assert_eq!(Vec::from_iter(headers.get_all("impersonate-user")), ["ada"]);
    assert_eq!(
        Vec::from_iter(headers.get_all("impersonate-group")),
        ["funcboard:acme/shop:reporter", "staff"]
    );
    assert!(!format!("{headers:?}").contains("planted"), "{headers:?}");
    assert!(!headers.contains_key("cookie"), "{headers:?}");
}
