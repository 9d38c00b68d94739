//! A kubeconfig's users work as in kubectl: token files, plugins and OpenID Connect.

mod oidc;
mod plugins;

use funcboard_api::SyncState;
use funcboard_tests::{
    api_server::{ADMIN_TOKEN, ApiServer},
    gateway::Home,
};
use serde_json::{Value, json};

const TWO_ENVIRONMENTS: &str = "[[environments]]\nname = 'a'\n[[environments]]\nname = 'b'\n";

async fn home_for(user: Value) -> Home {
    Home::with_kubeconfig(&ApiServer::shared().await.kubeconfig(user, None))
}

async fn assert_every_environment_is_live(home: &Home) {
    for environment in home.list(&["-n", "default"]).await.environments {
        assert_eq!(environment.state, SyncState::Live, "{environment:?}");
    }
}

fn read(home: &Home, name: &str) -> String {
    std::fs::read_to_string(home.path().join(name)).unwrap_or_default()
}

#[tokio::test]
async fn a_token_file_may_end_in_a_newline() {
    let home = home_for(json!({"tokenFile": "token"})).await;
    home.write(".kube/token", format!("{ADMIN_TOKEN}\n"));
    assert_every_environment_is_live(&home).await;
}

#[tokio::test]
async fn a_token_file_wins_over_an_inline_token() {
    let home = home_for(json!({"tokenFile": "token", "token": "outdated"})).await;
    home.write(".kube/token", ADMIN_TOKEN);
    assert_every_environment_is_live(&home).await;
}
