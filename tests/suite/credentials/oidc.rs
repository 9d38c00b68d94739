//! A kubeconfig's user who signs in with OpenID Connect.

use std::{
    collections::HashMap,
    os::unix::fs::PermissionsExt,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use funcboard_tests::{assert_contains, gateway::Home};
use serde_json::{Value, json};

use super::{TWO_ENVIRONMENTS, assert_every_environment_is_live, read};

/// An OpenID provider for a client with no secret, which takes each refresh token once. It also
/// plays an API server with no objects, since the real one would need the provider at its start.
#[derive(Default)]
struct Provider {
    refreshes: usize,
    /// The `Authorization` header of the last request to the API server.
    presented: String,
}

fn id_token(expiry: i64) -> String {
    format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()))
}

const FAR_FUTURE: i64 = 4_000_000_000;

async fn refresh(
    State(provider): State<Arc<Mutex<Provider>>>,
    form: String,
) -> Result<Json<Value>, StatusCode> {
    let form: HashMap<_, _> = url::form_urlencoded::parse(form.as_bytes()).into_owned().collect();
    let mut provider = provider.lock().unwrap();
    let is_known_client =
        form.get("client_id").is_some_and(|id| id == "cli") && !form.contains_key("client_secret");
    if !is_known_client || form["refresh_token"] != format!("refresh-{}", provider.refreshes) {
        return Err(StatusCode::BAD_REQUEST);
    }
    provider.refreshes += 1;
    let refresh_token = format!("refresh-{}", provider.refreshes);
    Ok(Json(json!({"id_token": id_token(FAR_FUTURE), "refresh_token": refresh_token})))
}

async fn list_nothing(
    State(provider): State<Arc<Mutex<Provider>>>,
    uri: Uri,
    headers: HeaderMap,
) -> Json<Value> {
    provider.lock().unwrap().presented = headers["authorization"].to_str().unwrap().to_owned();
    if uri.query().is_some_and(|query| query.contains("watch=")) {
        std::future::pending::<()>().await;
    }
    Json(json!({"metadata": {"resourceVersion": "1"}, "items": []}))
}

/// Returns the home, the text of its kubeconfig, whose ID token has expired, and the provider.
async fn home_with_provider(refresh_token: &str) -> (Home, String, Arc<Mutex<Provider>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let provider = Arc::new(Mutex::default());
    let discovery = Json(json!({"token_endpoint": format!("{url}/token")}));
    let routes = Router::new()
        .route("/.well-known/openid-configuration", get(discovery))
        .route("/token", post(refresh));
    tokio::spawn(
        axum::serve(listener, routes.fallback(list_nothing).with_state(provider.clone()))
            .into_future(),
    );
    let kubeconfig = format!(
        "# Mine.
current-context: test
contexts: [{{name: test, context: {{cluster: test, user: me}}}}]
clusters: [{{name: test, cluster: {{server: '{url}'}}}}]
users:
- name: me
  user:
    auth-provider:
      name: oidc
      config:
        idp-issuer-url: {url}/
        client-id: cli
        id-token: \"{}\"
        refresh-token: \"{refresh_token}\"
",
        id_token(1)
    );
    let home = Home::empty();
    let file = home.write("elsewhere/config", &kubeconfig);
    std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("elsewhere/config", home.path().join("linked")).unwrap();
    (home.with_variable("KUBECONFIG", "linked"), kubeconfig, provider)
}

/// Lists two environments twice, so that a token could be refreshed four times.
async fn list_twice(home: &Home) {
    home.write("funcboard.toml", TWO_ENVIRONMENTS);
    assert_every_environment_is_live(home).await;
    assert_every_environment_is_live(home).await;
}

#[tokio::test]
async fn a_rotating_refresh_token_is_spent_once() {
    let (home, _, provider) = home_with_provider("refresh-0").await;
    list_twice(&home).await;
    let provider = provider.lock().unwrap();
    assert_eq!(provider.refreshes, 1);
    assert_eq!(provider.presented, format!("Bearer {}", id_token(FAR_FUTURE)));
}

#[tokio::test]
async fn the_next_tokens_are_saved_for_kubectl() {
    let (home, before, _provider) = home_with_provider("refresh-0").await;
    list_twice(&home).await;
    let expected =
        before.replace("refresh-0", "refresh-1").replace(&id_token(1), &id_token(FAR_FUTURE));
    assert_eq!(read(&home, "elsewhere/config"), expected);
}

#[tokio::test]
async fn saving_the_tokens_keeps_the_kubeconfigs_permissions() {
    let (home, _, _provider) = home_with_provider("refresh-0").await;
    list_twice(&home).await;
    let metadata = home.path().join("elsewhere/config").metadata().unwrap();
    assert_eq!(metadata.permissions().mode() & 0o777, 0o640);
}

#[tokio::test]
async fn a_refused_refresh_token_leaves_the_kubeconfig_alone() {
    let (home, before, _provider) = home_with_provider("revoked").await;
    assert_contains(
        home.run(&["list"]).await.failure(),
        "was not refreshed: the provider answered 400",
    );
    assert_eq!(read(&home, "linked"), before);
}
