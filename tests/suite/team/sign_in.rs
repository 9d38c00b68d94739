//! How a session begins, is renewed and ends.

use funcboard_api::{Account, ErrorKind};
use funcboard_tests::{gateway::answer, *};
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use super::{visitor::*, world::*};

async fn is_signed_in(visitor: &Visitor) -> bool {
    match answer::<Account>(visitor.request(Method::GET, "/auth/account")).await {
        Ok(_) => true,
        Err(error) if error.kind == ErrorKind::Unauthenticated => false,
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test]
async fn every_cookie_of_a_sign_in_has_the_strictest_attributes() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let mut visitor = replica.anonymous();
    let callback = visitor.visit_provider("rita", "").await;
    let reply = visitor.follow(&callback).await;
    assert!(is_signed_in(&visitor).await);

    for header in reply.headers().get_all("set-cookie") {
        let line = header.to_str().unwrap();
        assert!(line.starts_with("__Host-"), "{line}");
        assert!(!line.contains("Domain="), "{line}");
        let attributes: Vec<_> = line.split("; ").collect();
        for attribute in ["Secure", "HttpOnly", "SameSite=Lax", "Path=/"] {
            assert!(attributes.contains(&attribute), "no {attribute} in {line}");
        }
        let max_age = attributes.iter().find_map(|attribute| attribute.strip_prefix("Max-Age="));
        let seconds: u32 = max_age.unwrap().parse().unwrap();
        assert!(seconds <= 3600, "{line}");
    }
}

#[tokio::test]
async fn a_sign_in_that_one_replica_begins_is_finished_by_another() {
    let world = World::new().await;
    let first = world.replica(&[]).await;
    let second = world.replica(&[]).await;
    let mut visitor = first.anonymous();
    let callback = visitor.visit_provider("rita", "/functions/acme/shop/-/deep").await;
    let mut visitor = visitor.at(&second);
    let reply = visitor.follow(&callback).await;
    assert_eq!(location(&reply).as_str(), format!("{}/functions/acme/shop/-/deep", world.origin()));
    assert_eq!(visitor.cookies.len(), 1, "the attempt's cookie is gone");
    assert!(is_signed_in(&visitor.at(&first)).await);
    assert_contains(second.log(), "sign-in who=rita");
}

#[tokio::test]
async fn a_cookie_counts_only_as_the_gateways_key_sealed_it() {
    let mut world = World::new().await;
    let replica = world.replica(&[]).await;
    let visitor = replica.sign_in("rita").await;
    assert!(is_signed_in(&visitor).await);

    let mut altered = visitor.clone();
    let sealed = altered.cookies.values_mut().next().unwrap();
    let other_letter = if &sealed[30..31] == "A" { "B" } else { "A" };
    sealed.replace_range(30..31, other_letter);
    assert!(!is_signed_in(&altered).await);

    world.cookie_key = "another-cookie-key-of-32-characters";
    let with_another_key = world.replica(&[]).await;
    assert!(!is_signed_in(&visitor.at(&with_another_key)).await);
}

#[tokio::test]
async fn a_sign_in_reveals_none_of_the_providers_tokens() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let visitor = replica.sign_in("rita").await;
    let account = answer::<Value>(visitor.request(Method::GET, "/auth/account")).await.unwrap();
    let seen = format!("{}{account}{:?}", replica.log(), visitor.cookies);

    let issued = world.provider_state().await["issued"].as_array().unwrap().clone();
    assert_eq!(issued.len(), 3);
    for token in issued {
        assert!(!seen.contains(token.as_str().unwrap()), "{seen}");
    }
    assert!(!seen.contains("MARKER"), "{seen}");
}

/// Returns a visitor who has been to the provider, and the callback that it sends them back to.
/// They have asked to end up on another site, which the gateway must ignore.
async fn begin_sign_in(replica: &Replica) -> (Visitor, Url) {
    let mut visitor = replica.anonymous();
    let callback = visitor.visit_provider("dev", "//elsewhere.invalid/").await;
    (visitor, callback)
}

async fn assert_callback_is_refused(mut visitor: Visitor, callback: &Url, why: &str) {
    let reply = visitor.follow(callback).await;
    assert_eq!(reply.status(), 400, "{why}");
    assert_contains(reply.text().await.unwrap(), why);
    assert!(!is_signed_in(&visitor).await, "{why}");
}

fn with_parameter(url: &Url, name: &str, value: &str) -> Url {
    let mut changed = url.clone();
    let others = url.query_pairs().filter(|(key, _)| key != name);
    changed.query_pairs_mut().clear().extend_pairs(others).append_pair(name, value);
    changed
}

#[tokio::test]
async fn a_forged_id_token_signs_nobody_in() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    for (forge, why) in [
        (json!({"nonce": "other"}), "another sign-in"),
        (json!({"iss": "https://other.invalid"}), "InvalidIssuer"),
        (json!({"aud": "other"}), "InvalidAudience"),
        (json!({"aud": ["funcboard", "other"], "azp": "other"}), "another application"),
        (json!({"exp": 1_000_000_000}), "ExpiredSignature"),
        (json!({"signer": "stranger"}), "InvalidSignature"),
        (json!({"signer": "none"}), "unsigned"),
    ] {
        world.set_provider_state(json!({"forge": forge})).await;
        let (visitor, callback) = begin_sign_in(&replica).await;
        assert_callback_is_refused(visitor, &callback, why).await;
    }

    // A token that is signed again with nothing changed is accepted, so each refusal above was for
    // its own reason.
    world.set_provider_state(json!({"forge": {}})).await;
    assert!(is_signed_in(&replica.sign_in("dev").await).await);
}

#[tokio::test]
async fn only_a_visitors_own_unaltered_callback_signs_them_in() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let (mut victim, own) = begin_sign_in(&replica).await;
    let (_, planted) = begin_sign_in(&replica).await;
    let (_, planted_code) = planted.query_pairs().find(|(key, _)| key == "code").unwrap();
    for (callback, why) in [
        // Someone else's state matches no cookie, and someone else's code fails PKCE.
        (planted.clone(), "not started in this browser"),
        (with_parameter(&own, "code", &planted_code), "(invalid_grant)"),
        (with_parameter(&own, "iss", "https://other.invalid"), "another provider"),
        (with_parameter(&own, "error", "access_denied\"><script>"), "(access_denied)"),
    ] {
        assert_callback_is_refused(victim.clone(), &callback, why).await;
    }

    assert_eq!(location(&victim.follow(&own).await).as_str(), format!("{}{BASE}/", world.origin()));
    assert!(is_signed_in(&victim).await);
}

#[tokio::test]
async fn signing_out_ends_the_streams_on_every_replica() {
    let world = World::new().await;
    let first = world.replica(&[]).await;
    let second = world.replica(&[]).await;
    let mut visitor = first.sign_in("dev").await;
    let other_browser = first.sign_in("dev").await;
    let copy = visitor.clone();
    let streams =
        [visitor.connect().await.unwrap().0, visitor.at(&second).connect().await.unwrap().0];

    visitor.send(visitor.request(Method::POST, "/auth/sign-out").json(&json!({}))).await;
    assert!(visitor.cookies.is_empty());
    assert!(!is_signed_in(&copy).await);
    for mut stream in streams {
        stream.end().await;
    }
    assert_eq!(copy.at(&second).connect().await.err().unwrap().kind, ErrorKind::Unauthenticated);
    assert!(is_signed_in(&other_browser).await);
}

#[tokio::test]
async fn a_session_ends_with_its_cookie_unless_the_page_renews_it() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    world.set_provider_state(json!({"tokenSeconds": 12})).await;
    let mut visitor = replica.sign_in("dev").await;
    let old = visitor.clone();
    let (mut stream, _) = old.connect().await.unwrap();
    world.set_provider_state(json!({"tokenSeconds": 7200})).await;
    eventually(async || {
        visitor.send(visitor.request(Method::POST, "/auth/renew").json(&json!({}))).await;
        equals(visitor.cookies != old.cookies, true)
    })
    .await;
    assert_eq!(stream.end().await, None);
    assert!(!is_signed_in(&old).await);
    assert!(is_signed_in(&visitor).await);
}
