//! What a role allows, and what happens when it changes or cannot be checked.

use std::collections::BTreeMap;

use funcboard_api::{Definition, DoctorReport, ErrorKind, Right, Role, Topic};
use funcboard_tests::{socket::Socket, *};
use serde_json::{Value, json};

use super::{visitor::Visitor, world::*};

/// Returns each right that the visitor lacks for this function, with the reason.
async fn denied(visitor: &Visitor, function: &str) -> BTreeMap<Right, String> {
    visitor.get::<Definition>(&format!("{function}/definition")).await.unwrap().denied
}

#[tokio::test]
async fn a_reporter_is_told_that_every_right_is_denied() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let rita = replica.sign_in("rita").await;
    assert_contains(rita.session().await.read_only_reason.unwrap(), "Reporter");
    assert_eq!(denied(&rita, &world.hello.route("")).await.len(), Right::ALL.len());
}

#[tokio::test]
async fn a_developer_is_told_what_takes_a_maintainer() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    let session = dev.session().await;
    assert!(!session.read_only);
    assert!(session.install_denied.is_some());
    assert_eq!(Vec::from_iter(session.change_denied.keys()), ["live"]);

    assert!(denied(&dev, &world.hello.route("")).await.is_empty());
    let protected = denied(&dev, &world.checkout_route()).await;
    assert!(!protected.contains_key(&Right::Invoke));
    assert_contains(&protected[&Right::Delete], "protected environment live");

    let mia = replica.sign_in("mia").await;
    assert!(denied(&mia, &world.checkout_route()).await.is_empty());
}

/// Makes a refused change, an allowed one, a new function and an invocation. What must stay secret
/// contains `MARKER`.
async fn act_as_several_members(world: &World, replica: &Replica) {
    let dev = replica.sign_in("dev").await;
    let mia = replica.sign_in("mia").await;

    let checkout = world.checkout_route();
    let secret = json!({"secret": {"name": "keys", "key": "KEY", "value": "secret-MARKER"}});
    assert_eq!(dev.change(&checkout, secret.clone()).await.unwrap_err().kind, ErrorKind::Forbidden);
    assert!(!mia.change(&checkout, secret).await.unwrap().to_string().contains("MARKER"));

    let creation = json!({"from": {"image": "registry.invalid/a:1"}});
    dev.post(&world.hello.route("-two/create"), creation).await.unwrap();
    let invocation = json!({"method": "POST", "body": {"text": "body-MARKER"}});
    dev.post(&world.hello.route("/invoke"), invocation).await.unwrap();
}

#[tokio::test]
async fn each_revision_names_the_member_who_made_it() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    act_as_several_members(&world, &replica).await;
    assert_eq!(world.author(&world.checkout.path()).await, "mia");
    assert_eq!(world.author(&format!("{}-two", world.hello.path())).await, "dev");
}

#[tokio::test]
async fn each_action_is_logged_by_name_without_its_contents() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    act_as_several_members(&world, &replica).await;

    let log = eventually(async || contains(replica.log(), "invoke who=")).await;
    for (action, who, environment, function, outcome) in [
        ("change", "dev", "live", "checkout", "Forbidden"),
        ("set secret", "mia", "live", "checkout", "done"),
        ("create", "dev", "test", "hello-two", "done"),
        ("invoke", "dev", "test", "hello", "200"),
    ] {
        let place = format!("project=acme/shop environment={environment} ");
        let parts = [
            format!("{action} who={who} subject="),
            place,
            format!("/{function} outcome={outcome}"),
        ];
        assert!(
            log.lines().any(|line| parts.iter().all(|part| line.contains(part))),
            "no {parts:?} in:\n{log}"
        );
    }
    assert!(!log.contains("MARKER"), "{log}");
}

/// Opens a stream as soon as the gateway admits the visitor, and returns it with their role.
async fn open_stream(visitor: &Visitor) -> (Socket, Role) {
    let (mut stream, session) =
        eventually(async || visitor.connect().await.map_err(|error| error.to_string())).await;
    stream.subscribe(1, Topic::List).await;
    (stream, session.member.unwrap().role)
}

#[tokio::test]
async fn an_outage_of_gitlab_extends_no_role() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    for (status, kind, why) in
        [(503, ErrorKind::Upstream, "GitLab answered 503"), (429, ErrorKind::Busy, "limiting")]
    {
        let (mut stream, _) = open_stream(&dev).await;
        world.set_provider_state(json!({"outage": status})).await;
        assert_contains(stream.end().await.unwrap(), why);
        assert_eq!(dev.get::<Value>("/functions").await.unwrap_err().kind, kind);
        world.set_provider_state(json!({"outage": 0})).await;
    }
    assert!(!replica.monitor("/metrics").await.1.contains("funcboard_role_check_failures_total 0"));

    let (_, role) = open_stream(&dev).await;
    assert_eq!(role, Role::Developer);
}

#[tokio::test]
async fn a_lowered_role_applies_to_a_session_that_is_open() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    let (mut stream, role) = open_stream(&dev).await;
    assert_eq!(role, Role::Developer);

    world.set_level_in_shop("dev", 20).await;
    assert_eq!(stream.end().await, None, "it is only asked to reconnect");
    assert_eq!(
        dev.post(&world.hello.route("/invoke"), json!({})).await.unwrap_err().kind,
        ErrorKind::Forbidden
    );
    let (_, role) = open_stream(&dev).await;
    assert_eq!(role, Role::Reporter);
}

#[tokio::test]
async fn a_lost_membership_ends_an_open_stream() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    let (mut stream, _) = open_stream(&dev).await;

    world.set_provider_state(json!({"members": {}})).await;
    assert_eq!(stream.end().await.unwrap().kind, ErrorKind::Forbidden);
    assert_eq!(dev.get::<Value>("/functions").await.unwrap_err().kind, ErrorKind::Forbidden);
}

/// Roles come from the provider's groups, as they do with a provider that is not GitLab.
async fn with_roles_from_groups() -> World {
    let mut world = World::new().await.with_settings("groups_claim = 'groups'");
    world.config = world
        .config
        .replace(
            "'acme/shop'",
            "'acme/shop'\ngroups = { reporter = ['staff'], maintainer = ['ops', 'leads'] }",
        )
        .replace("'other/bank'", "'other/bank'\ngroups = { developer = ['bankers'] }");
    world.set_provider_state(json!({"groups": {"ada": ["staff", "leads"], "rita": "staff"}})).await;
    world
}

#[tokio::test]
async fn a_user_has_the_highest_role_that_their_groups_give_in_a_project() {
    let world = with_roles_from_groups().await;
    let replica = world.replica(&[]).await;
    let ada = replica.sign_in("ada").await;
    let rita = replica.sign_in("rita").await;
    let mia = replica.sign_in("mia").await;
    assert_eq!(ada.session().await.member.unwrap().role, Role::Maintainer);
    assert_eq!(rita.session().await.member.unwrap().role, Role::Reporter);
    for stranger in [ada.in_project(BANK), mia] {
        assert_eq!(stranger.connect().await.err().unwrap().kind, ErrorKind::Forbidden);
    }
}

#[tokio::test]
async fn a_lost_group_ends_an_open_stream() {
    let world = with_roles_from_groups().await;
    let replica = world.replica(&[]).await;
    let (mut stream, _) = replica.sign_in("ada").await.connect().await.unwrap();
    world.set_provider_state(json!({"groups": {}})).await;
    assert_eq!(stream.end().await.unwrap().kind, ErrorKind::Forbidden);
}

#[tokio::test]
async fn roles_follow_a_projects_id_when_another_takes_its_path() {
    let mut world = World::new().await;
    world.config = world.config.replace("'acme/shop'", "'acme/shop'\nid = 42");
    let members = json!({"acme/store": {"dev": 30}, "acme/shop": {"olga": 50}});
    world.set_provider_state(json!({"paths": {"42": "acme/store"}, "members": members})).await;
    let replica = world.replica(&[]).await;

    let member = replica.sign_in("dev").await.session().await.member.unwrap();
    assert_eq!(member.role, Role::Developer);
    assert_eq!(member.project_url, Some(format!("{}/projects/42", world.issuer)));
    assert_eq!(
        replica.sign_in("olga").await.get::<Value>("/functions").await.unwrap_err().kind,
        ErrorKind::Forbidden
    );
}

#[tokio::test]
async fn the_gateway_warns_of_each_project_that_has_no_id() {
    let mut world = World::new().await;
    world.config = world.config.replace("'acme/shop'", "'acme/shop'\nid = 42");
    let log = world.replica(&[]).await.log();
    let warnings: Vec<_> = log.lines().filter(|line| line.contains("has no id")).collect();
    assert_eq!(warnings.len(), 1, "{log}");
    assert_contains(warnings[0], "project=other/bank");
}

#[tokio::test]
async fn a_moved_project_with_no_id_says_how_to_get_back_in() {
    let world = World::new().await;
    world.set_provider_state(json!({"moved": {"acme/shop": 42}})).await;
    let replica = world.replica(&[]).await;
    let error = replica.sign_in("dev").await.get::<Value>("/functions").await.unwrap_err();
    assert_contains(
        error,
        "acme/shop has been renamed or moved. Ask the gateway's operator to give the project's numeric id",
    );
}

#[tokio::test]
async fn the_doctor_tells_each_member_their_own_rights() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    for (user, environment, rights, why) in [
        ("rita", "test", "You may see functions in", "you are a Reporter"),
        ("dev", "live", "You may see and invoke functions in", "protected environment live"),
        ("dev", "test", "You may see, invoke and change functions in", &world.hello.namespace),
    ] {
        let route = format!("/environments/{environment}/doctor");
        let report: DoctorReport = replica.sign_in(user).await.get(&route).await.unwrap();
        let finding = &report.checks.iter().find(|check| check.name == "Rights").unwrap().finding;
        assert_contains(finding, rights);
        assert_contains(finding, why);
    }
}
