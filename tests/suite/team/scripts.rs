//! Scripts, which send a GitLab access token in place of the cookie.

use funcboard_api::ErrorKind;
use funcboard_tests::*;
use serde_json::{Value, json};

use super::world::*;

#[track_caller]
fn assert_log_has_no_token(replica: &Replica) {
    let log = replica.log();
    assert!(!log.contains("MARKER"), "{log}");
}

#[tokio::test]
async fn an_access_token_acts_as_its_user() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let script = replica.script("dev", "api");
    script.change(&world.hello.route(""), json!("redeploy")).await.unwrap();

    assert_eq!(world.author(&world.hello.path()).await, "dev");
    eventually(async || contains(replica.log(), "redeploy who=dev subject=")).await;
    assert_log_has_no_token(&replica);
}

#[tokio::test]
async fn an_access_token_is_not_passed_on_to_a_function() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    replica.script("dev", "api").post(&world.hello.route("/invoke"), json!({})).await.unwrap();
    assert!(!world.ingress.last().headers.contains_key("authorization"));
    assert_log_has_no_token(&replica);
}

#[tokio::test]
async fn an_access_token_with_the_scope_read_api_changes_nothing() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let script = replica.script("mia", "read_api");
    let refusal = script.change(&world.hello.route(""), json!("redeploy")).await.unwrap_err();
    assert_contains(refusal.message, "has the scope read_api");
    assert_log_has_no_token(&replica);
}

#[tokio::test]
async fn only_a_maintainers_script_starts_a_rollout_in_a_protected_environment() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    world.checkout.add_revision(2).await;
    let checkout = world.checkout_route();
    let start = json!({"start_rollout": {"revision": "checkout-00002"}});

    let refusal = replica.script("dev", "api").change(&checkout, start.clone()).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::Forbidden);
    replica.script("mia", "api").change(&checkout, start).await.unwrap();
    eventually(async || contains(replica.log(), "start rollout who=mia subject=")).await;
    assert_log_has_no_token(&replica);
}

#[tokio::test]
async fn a_revoked_access_token_stops_working() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let script = replica.script("dev", "api");
    script.get::<Value>("/functions").await.unwrap();

    world.set_provider_state(json!({"revoked": ["glpat-dev-api-MARKER"]})).await;
    eventually(async || {
        contains(format!("{:?}", script.get::<Value>("/functions").await), "does not accept")
    })
    .await;
    assert_log_has_no_token(&replica);
}

#[tokio::test]
async fn only_an_access_token_for_gitlabs_api_counts() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    replica.sign_in("mia").await;
    let oauth_token = world.provider_state().await["issued"][0].as_str().unwrap().to_owned();
    for script in [
        replica.script_with_token(&oauth_token),
        replica.script("mia", "read_registry"),
        replica.script_with_token("guess"),
    ] {
        assert_eq!(
            script.get::<Value>("/functions").await.unwrap_err().kind,
            ErrorKind::Unauthenticated
        );
    }
}

#[tokio::test]
async fn a_user_has_the_same_identity_in_a_script_as_in_a_browser() {
    let world = World::new().await.with_settings("username_claim = 'sub'");
    let replica = world.replica(&[]).await;
    let in_browser = replica.sign_in("mia").await.session().await.member.unwrap();
    let in_script = replica.script("mia", "api").session().await.member.unwrap();
    assert_eq!(in_script.id, in_browser.id);
    assert_eq!(in_script.name, in_browser.name);
}
