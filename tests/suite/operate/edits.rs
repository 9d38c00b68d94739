//! Each kind of edit, with the whole object checked afterwards.

use funcboard_api::{Definition, Differences, ErrorKind};
use funcboard_knative::fields::{set_template_annotation, without_bookkeeping};
use funcboard_kubernetes::json::set;
use funcboard_tests::*;
use serde_json::{Value, json};

use crate::fixture::Fixture;

/// The Service has much that an edit could lose: a sidecar, an h2c port, a probe, a named revision
/// and a reference to a Secret.
async fn with_elaborate_service() -> Fixture {
    let fixture = Fixture::new("shop").await;
    let template = json!({
        "metadata": {
            "name": "shop-named",
            "annotations": {"autoscaling.knative.dev/minScale": "1", "other.io/note": "kept"},
        },
        "spec": {
            "enableServiceLinks": false,
            "containers": [
                {"name": "sidecar", "image": "r.invalid/sidecar", "env": [{"name": "PORT", "value": "8888"}]},
                {
                    "name": "main",
                    "image": "r.invalid/shop:1",
                    "ports": [{"name": "h2c", "containerPort": 8080}],
                    "startupProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 240},
                    "env": [
                        {"name": "A", "value": "1.10"},
                        {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k", "optional": true}}},
                    ],
                },
            ],
        },
    });
    fixture.server.patch(&fixture.function.path(), json!({"spec": {"template": template}})).await;
    fixture
}

const MAIN: &str = "/spec/template/spec/containers/1";

/// Any edit of the template drops the revision's name, and records where the edit was made.
fn edited_on_page(mut service: Value) -> Value {
    set(&mut service, &["spec", "template", "metadata", "name"], Value::Null);
    set_template_annotation(&mut service, "funcboard.dev/made-on", "page");
    service
}

async fn set_first_variable(fixture: &Fixture, value: &str) -> Differences {
    let mut settings = fixture.definition().await.settings;
    settings.variables.as_mut().unwrap()[0].value = value.into();
    fixture.change(json!({"settings": settings})).await.unwrap()
}

/// The Service already has the changes of [`edited_on_page`], so the next edit adds only its own.
async fn with_service_edited_on_page() -> Fixture {
    let fixture = with_elaborate_service().await;
    set_first_variable(&fixture, "2").await;
    fixture
}

#[tokio::test]
async fn saving_without_changes_writes_nothing() {
    let fixture = with_elaborate_service().await;
    let before = fixture.service().await;
    let Definition { settings, yaml, traffic, .. } = fixture.definition().await;
    for edit in [
        json!({"settings": settings}),
        json!({"yaml": yaml}),
        json!({"yaml": yaml.replace('\n', "\r\n")}),
        json!({"traffic": traffic}),
    ] {
        assert_eq!(fixture.change(edit).await.unwrap(), Differences::default());
        assert_eq!(fixture.service().await, before);
    }
}

#[tokio::test]
async fn the_summary_of_an_edit_says_what_it_changes() {
    let fixture = with_elaborate_service().await;
    let done = set_first_variable(&fixture, "2").await;
    assert_eq!(done.summary, ["Variable A: \"1.10\" → \"2\"", "Knative makes a new revision."]);
}

#[tokio::test]
async fn an_edit_warns_that_the_name_of_the_revision_is_taken() {
    let fixture = with_elaborate_service().await;
    let done = set_first_variable(&fixture, "2").await;
    assert_contains(&done.warnings[0], "shop-named is taken");
}

#[tokio::test]
async fn an_edit_of_one_variable_touches_nothing_else() {
    let fixture = with_elaborate_service().await;
    let before = fixture.service().await;
    set_first_variable(&fixture, "2").await;

    let mut expected = edited_on_page(without_bookkeeping(&before));
    expected.pointer_mut(MAIN).unwrap()["env"][0]["value"] = json!("2");
    assert_eq!(without_bookkeeping(&fixture.service().await), expected);
}

#[tokio::test]
async fn an_edit_of_many_settings_touches_nothing_else() {
    let fixture = with_service_edited_on_page().await;
    let mut expected = without_bookkeeping(&fixture.service().await);
    let values = json!({
        "min_scale": "2",
        "max_scale": "5",
        "concurrency": "8",
        "timeout": "30",
        "memory_limit": "1Gi",
        "image": "r.invalid/shop:2",
        "visibility": "cluster-local",
    });
    let variables = json!([{"name": "C", "kind": "config_map_key", "value": "flags/c"}, {"kind": "secret", "value": "all"}]);
    fixture.change(json!({"settings": {"values": values, "variables": variables}})).await.unwrap();

    expected["metadata"]["labels"] = json!({"networking.knative.dev/visibility": "cluster-local"});
    let template = &mut expected["spec"]["template"];
    template["metadata"]["annotations"] = json!({
        "autoscaling.knative.dev/minScale": "2",
        "autoscaling.knative.dev/max-scale": "5",
        "other.io/note": "kept",
        "funcboard.dev/made-on": "page",
    });
    template["spec"]["containerConcurrency"] = json!(8);
    template["spec"]["timeoutSeconds"] = json!(30);
    let main = expected.pointer_mut(MAIN).unwrap();
    main["image"] = json!("r.invalid/shop:2");
    main["resources"] = json!({"limits": {"memory": "1Gi"}});
    main["env"] =
        json!([{"name": "C", "valueFrom": {"configMapKeyRef": {"name": "flags", "key": "c"}}}]);
    main["envFrom"] = json!([{"secretRef": {"name": "all"}}]);
    assert_eq!(without_bookkeeping(&fixture.service().await), expected);
}

#[tokio::test]
async fn an_edit_of_the_yaml_touches_nothing_else() {
    let fixture = with_service_edited_on_page().await;
    let mut expected = without_bookkeeping(&fixture.service().await);
    let yaml = fixture.definition().await.yaml.replace("periodSeconds: 240", "periodSeconds: 5");
    fixture.change(json!({"yaml": yaml})).await.unwrap();

    expected.pointer_mut(MAIN).unwrap()["startupProbe"]["periodSeconds"] = json!(5);
    assert_eq!(without_bookkeeping(&fixture.service().await), expected);
}

#[tokio::test]
async fn a_redeploy_changes_only_the_restart_annotation() {
    let fixture = with_service_edited_on_page().await;
    let before = without_bookkeeping(&fixture.service().await);
    fixture.change(json!("redeploy")).await.unwrap();

    let mut redeployed = without_bookkeeping(&fixture.service().await);
    assert_ne!(redeployed, before);
    let restart = ["spec", "template", "metadata", "annotations", "funcboard.dev/restart"];
    set(&mut redeployed, &restart, Value::Null);
    assert_eq!(redeployed, before);
}

#[tokio::test]
async fn a_redeploy_that_was_previewed_is_audited_once() {
    let fixture = Fixture::new("shop").await;
    fixture.change(json!("redeploy")).await.unwrap();

    let log = eventually(async || contains(fixture.gateway.log(), "redeploy")).await;
    let audited = log.lines().filter(|line| line.contains("redeploy") && line.contains("done"));
    assert_eq!(audited.count(), 1, "{log}");
}

#[tokio::test]
async fn yaml_that_cannot_be_parsed_is_refused_at_its_line() {
    let fixture = Fixture::new("shop").await;
    let yaml = fixture.definition().await.yaml.replacen("kind: Service", "kind: [Service", 1);
    let refusal = fixture.change(json!({"yaml": yaml})).await.unwrap_err();
    assert_eq!(refusal.fields[0].field.split(' ').next(), Some("line"));
}

#[tokio::test]
async fn yaml_with_another_name_is_refused_at_that_field() {
    let fixture = Fixture::new("shop").await;
    let yaml = fixture.definition().await.yaml.replace("name: shop", "name: other");
    let refusal = fixture.change(json!({"yaml": yaml})).await.unwrap_err();
    assert_eq!(refusal.fields[0].field, "metadata.name");
}

mod recorded {
    use super::*;

    #[tokio::test]
    #[ignore = "needs FUNCBOARD_TEST_DATA"]
    async fn a_field_that_knatives_schema_lacks_is_refused() {
        let fixture = Fixture::new("shop").await;
        let yaml = fixture.definition().await.yaml.replace("\nspec:\n", "\nspec:\n  trafic: []\n");
        assert_contains(
            fixture.change(json!({"yaml": yaml})).await.unwrap_err().message,
            "unknown field",
        );
    }
}

#[tokio::test]
async fn an_edit_of_an_outdated_version_overwrites_nothing() {
    let fixture = Fixture::new("shop").await;
    let seen = fixture.definition().await.version;
    let timeout = json!({"spec": {"template": {"spec": {"timeoutSeconds": 7}}}});
    let theirs = fixture.server.patch(&fixture.function.path(), timeout).await;
    for edit in ["redeploy", "delete"] {
        let stale = json!({"version": seen, "edit": edit});
        let refusal = fixture
            .gateway
            .post::<Value>(&fixture.function.route("/change"), stale)
            .await
            .unwrap_err();
        assert_eq!(refusal.kind, ErrorKind::Conflict);
    }
    assert_eq!(fixture.service().await, theirs);
}
