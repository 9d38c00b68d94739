//! What only a team's gateway offers, as it was released. `suite/released` has the rest.

use reqwest::Method;

use super::world::World;
use crate::released::{Outline, program};

#[tokio::test]
async fn a_gateway_with_the_released_team_file_answers_with_the_released_fields() {
    let settings = "username_claim = 'preferred_username'\nscopes = ['openid', 'profile', 'read_api']\n\
        provider_name = 'GitLab'\nimpersonate = false\nimpersonation_prefix = 'oidc:'\n\
        session_minutes = 60\ndrain_seconds = 0";
    let mut world = World::new().await.with_settings(settings);
    world.program = program();
    let replica = world.replica(&[]).await;

    let mut outline = Outline::default();
    for user in ["rita", "dev", "mia"] {
        let visitor = replica.sign_in(user).await;
        outline.add_reply("GET /auth/account", visitor.request(Method::GET, "/auth/account")).await;
        outline.add_shape(
            "welcome",
            &visitor.upgrade(Some(&visitor.origin)).await.unwrap().greet_untyped().await,
        );
        for route in ["/auth/renew", "/auth/sign-out"] {
            let request = visitor.request(Method::POST, route).json(&serde_json::json!({}));
            outline.add_reply(&format!("POST {route}"), request).await;
        }
    }
    outline.assert_keeps("account.txt");
}
