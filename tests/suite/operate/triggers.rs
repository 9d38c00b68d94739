//! Triggers: the objects that the page makes, and those that it finds.

use funcboard_api::{Definition, Differences, Error, ErrorKind, Invocation, Trigger, Triggers};
use funcboard_tests::{
    api_server::ApiServer,
    browser::Browser,
    gateway::{Home, Outcome},
    knative::collection,
    *,
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::fixture::Fixture;

/// The function `shop`, beside the dead letter and the ingress's namespace that triggers refer to.
async fn shop() -> Fixture {
    let fixture = Fixture::new("shop").await;
    fixture.server.deploy(&fixture.function.namespace, "dead").await;
    // This fails if another test has already made the namespace.
    let namespace = json!({"metadata": {"name": "kourier-system"}}).to_string();
    let _ = fixture
        .server
        .send(Method::POST, "/api/v1/namespaces", "application/json", namespace)
        .await;
    fixture
}

/// Domains are claimed across the cluster, so each test has its own.
fn host(fixture: &Fixture) -> String {
    format!("{}.example.com", fixture.function.namespace)
}

fn domain_claim_path(fixture: &Fixture) -> String {
    format!("/apis/networking.internal.knative.dev/v1alpha1/clusterdomainclaims/{}", host(fixture))
}

fn schedule() -> Value {
    json!({"schedule": {"cron": "0 9 * * MON-FRI", "timezone": "Asia/Tokyo", "data": "{\"a\": 1}"}})
}

fn filtered_subscription() -> Value {
    json!({
        "subscription": {
            "broker": "orders",
            "filters": {"type": "paid", "region": "eu"},
            "retries": 3,
            "dead_letter": "dead",
        },
    })
}

fn domain(fixture: &Fixture) -> Value {
    json!({"domain": {"host": host(fixture)}})
}

fn path() -> Value {
    json!({"path": {"url": "example.com/api/thumbnail", "gateway": "gateways/public"}})
}

fn every_kind(fixture: &Fixture) -> [Value; 4] {
    [schedule(), filtered_subscription(), domain(fixture), path()]
}

fn reference(name: &str) -> Value {
    json!({"ref": {"apiVersion": "serving.knative.dev/v1", "kind": "Service", "name": name}})
}

async fn add(fixture: &Fixture, spec: Value) {
    fixture.change(json!({"add_trigger": spec})).await.unwrap();
}

/// Adds the four kinds that the page makes, and a channel's Subscription that someone else made.
async fn add_every_kind(fixture: &Fixture) {
    for spec in every_kind(fixture) {
        add(fixture, spec).await;
    }
    let foreign = json!({
        "apiVersion": "messaging.knative.dev/v1",
        "kind": "Subscription",
        "metadata": {"name": "theirs"},
        "spec": {
            "channel": {"apiVersion": "messaging.knative.dev/v1", "kind": "Channel", "name": "audit"},
            "subscriber": reference("shop"),
        },
        "status": {"conditions": [{"type": "Ready", "status": "False", "reason": "ChannelReferenceFailed"}]},
    });
    fixture
        .server
        .create(&collection(&fixture.function.namespace, "subscriptions"), &foreign)
        .await;
}

async fn listed(fixture: &Fixture) -> Vec<Trigger> {
    fixture.gateway.get::<Triggers>(&fixture.function.route("/triggers")).await.unwrap().triggers
}

async fn first_spec(fixture: &Fixture, plural: &str) -> Value {
    fixture.all(plural).await[0]["spec"].clone()
}

#[tokio::test]
async fn a_schedule_becomes_a_ping_source() {
    let fixture = shop().await;
    add(&fixture, schedule()).await;
    assert_eq!(
        first_spec(&fixture, "pingsources").await,
        json!({
            "schedule": "0 9 * * MON-FRI",
            "timezone": "Asia/Tokyo",
            "contentType": "application/json",
            "data": "{\"a\": 1}",
            "sink": reference("shop"),
        })
    );
}

#[tokio::test]
async fn a_subscription_becomes_a_knative_trigger() {
    let fixture = shop().await;
    add(&fixture, filtered_subscription()).await;
    let delivery = json!({
        "retry": 3,
        "backoffPolicy": "exponential",
        "backoffDelay": "PT0.5S",
        "deadLetterSink": reference("dead"),
    });
    assert_eq!(
        first_spec(&fixture, "triggers").await,
        json!({
            "broker": "orders",
            "filter": {"attributes": {"type": "paid", "region": "eu"}},
            "subscriber": reference("shop"),
            "delivery": delivery,
        })
    );
}

#[tokio::test]
async fn a_subscription_creates_its_broker_if_that_is_missing() {
    let fixture = shop().await;
    add(&fixture, filtered_subscription()).await;
    assert_eq!(fixture.all("brokers").await.len(), 1);
}

#[tokio::test]
async fn a_domain_becomes_a_domain_mapping_with_its_claim() {
    let fixture = shop().await;
    add(&fixture, domain(&fixture)).await;
    assert_eq!(first_spec(&fixture, "domainmappings").await, reference("shop"));
    let claim = fixture.server.get(&domain_claim_path(&fixture)).await;
    assert_eq!(claim["spec"], json!({"namespace": fixture.function.namespace}));
}

#[tokio::test]
async fn a_path_becomes_an_http_route_with_its_reference_grant() {
    let fixture = shop().await;
    let namespace = &fixture.function.namespace;
    add(&fixture, path()).await;

    let route = first_spec(&fixture, "httproutes").await;
    assert_eq!(
        route["rules"][0]["filters"][0]["urlRewrite"]["hostname"],
        format!("shop.{namespace}.svc")
    );
    let grants = collection("kourier-system", "referencegrants");
    let grant =
        fixture.server.get(&format!("{grants}/funcboard-{namespace}-kourier-internal")).await;
    assert_eq!(grant["spec"]["from"][0]["namespace"], *namespace);
}

#[tokio::test]
async fn the_same_trigger_is_refused_the_second_time() {
    let fixture = shop().await;
    for spec in every_kind(&fixture) {
        add(&fixture, spec.clone()).await;
        let refusal = fixture.change(json!({"add_trigger": spec})).await.unwrap_err();
        assert_contains(&refusal.message, "already");
        assert_eq!(refusal.fields.len(), 1, "{refusal:?}");
    }
}

#[tokio::test]
async fn every_kind_is_listed_with_its_status() {
    let fixture = shop().await;
    add_every_kind(&fixture).await;
    let triggers = listed(&fixture).await;
    let rows = triggers.iter().map(|trigger| {
        format!("{} {:?} {}", trigger.kind, trigger.is_ready, trigger.next_runs.len())
    });
    assert_eq!(
        Vec::from_iter(rows),
        [
            "DomainMapping None 0",
            "PingSource None 3",
            "Trigger None 0",
            "Subscription Some(false) 0",
            "HTTPRoute None 0"
        ]
    );
}

#[tokio::test]
async fn a_domain_is_listed_with_the_dns_record_that_it_needs() {
    let fixture = shop().await;
    add(&fixture, domain(&fixture)).await;
    let details = listed(&fixture).await[0].details.concat();
    assert_contains(details, &format!("DNS record: {}", host(&fixture)));
}

#[tokio::test]
async fn the_environments_list_also_has_a_row_for_the_dead_letter() {
    let fixture = shop().await;
    add_every_kind(&fixture).await;
    let all: Triggers = fixture.gateway.get("/environments/test/triggers").await.unwrap();
    assert_eq!(all.triggers.len(), 6);
}

#[tokio::test]
async fn the_test_event_of_a_subscription_matches_its_filters() {
    let fixture = shop().await;
    add(&fixture, filtered_subscription()).await;
    let event: Invocation = listed(&fixture).await.remove(0).event.unwrap();
    fixture.gateway.invoke(&fixture.function.route(""), json!(event)).await.unwrap();

    let headers = fixture.ingress.last().headers;
    assert_eq!(headers["ce-type"], "paid");
    assert_eq!(headers["ce-region"], "eu");
}

#[tokio::test]
async fn every_kind_that_the_page_makes_is_removed_without_a_trace() {
    let fixture = shop().await;
    let before = fixture.service().await;
    add_every_kind(&fixture).await;

    for trigger in listed(&fixture).await {
        let removal = json!({"remove_trigger": {"kind": trigger.kind, "name": trigger.name}});
        let removed = fixture.change(removal).await;
        assert_eq!(removed.is_ok(), trigger.kind != "Subscription", "{}", trigger.kind);
    }
    assert_eq!(listed(&fixture).await.len(), 1);
    let claim = domain_claim_path(&fixture);
    assert!(fixture.server.send(Method::GET, &claim, "", String::new()).await.is_err());
    assert_eq!(fixture.service().await, before);
}

fn subscription(broker: &str, retries: Option<u32>) -> Value {
    json!({"subscription": {"broker": broker, "retries": retries}})
}

/// Adds the function's only trigger, and returns its row.
async fn add_only_trigger(fixture: &Fixture, spec: Value) -> Trigger {
    add(fixture, spec).await;
    listed(fixture).await.remove(0)
}

async fn edit(fixture: &Fixture, row: &Trigger, spec: Value) -> Result<Differences, Error> {
    let edit = json!({"kind": row.kind, "name": row.name, "version": row.version, "spec": spec});
    fixture.change(json!({"change_trigger": edit})).await
}

#[tokio::test]
async fn an_edit_of_the_retries_keeps_the_object() {
    let fixture = Fixture::new("shop").await;
    let row = add_only_trigger(&fixture, subscription("orders", None)).await;
    edit(&fixture, &row, subscription("orders", Some(0))).await.unwrap();

    let object = fixture.all("triggers").await.remove(0);
    assert_eq!(object["metadata"]["name"], row.name);
    assert_eq!(object["spec"]["delivery"], json!({"retry": 0}));
}

#[tokio::test]
async fn an_edit_of_an_outdated_row_is_a_conflict() {
    let fixture = Fixture::new("shop").await;
    let row = add_only_trigger(&fixture, subscription("orders", None)).await;
    edit(&fixture, &row, subscription("orders", Some(0))).await.unwrap();

    let refusal = edit(&fixture, &row, subscription("orders", Some(5))).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::Conflict);
}

#[tokio::test]
async fn a_move_to_another_broker_replaces_the_object() {
    let fixture = Fixture::new("shop").await;
    let row = add_only_trigger(&fixture, subscription("orders", Some(0))).await;
    let moved = edit(&fixture, &row, subscription("payments", Some(0))).await.unwrap();

    assert_contains(moved.warnings.concat(), "makes a new one");
    let brokers: Vec<_> = listed(&fixture).await.into_iter().map(|row| row.via).collect();
    assert_eq!(brokers, [Some("Broker payments".into())]);
}

#[tokio::test]
async fn a_trigger_can_be_added_as_another_was_before_its_edit() {
    let fixture = Fixture::new("shop").await;
    let row = add_only_trigger(&fixture, subscription("payments", Some(0))).await;
    edit(&fixture, &row, subscription("payments", Some(1))).await.unwrap();

    // A name is made from the spec, and the edited trigger still has the name of this one.
    add(&fixture, subscription("payments", Some(0))).await;
    assert_eq!(listed(&fixture).await.len(), 2);
}

#[tokio::test]
async fn a_domain_or_path_of_another_function_is_refused_at_its_field() {
    let fixture = shop().await;
    let other = fixture.server.deploy(&fixture.function.namespace, "other").await;
    let definition: Value = fixture.gateway.get(&other.route("/definition")).await.unwrap();
    for (spec, field) in [
        (domain(&fixture), "host"),
        (json!({"path": {"url": "example.com/api", "gateway": "gateways/public"}}), "url"),
    ] {
        fixture.change(json!({"add_trigger": spec})).await.unwrap();
        let change = json!({"version": definition["version"], "edit": {"add_trigger": spec}});
        let refusal =
            fixture.gateway.post::<Value>(&other.route("/change"), change).await.unwrap_err();
        assert_contains(&refusal.message, "already leads to shop");
        assert_eq!(refusal.fields[0].id, field);
    }
}

async fn invoke_with_mock_event(fixture: &Fixture, event: &str) -> Outcome {
    let namespace = &fixture.function.namespace;
    let ingress = fixture.ingress.url();
    let arguments = ["invoke", "shop", "-n", namespace, "--ingress", &ingress, "--event", event];
    fixture.gateway.home.run(&arguments).await
}

#[tokio::test]
async fn a_mock_event_is_sent_from_the_command_line() {
    let fixture = Fixture::new("shop").await;
    invoke_with_mock_event(&fixture, "gitlab-merge-request").await.success();

    let sent = fixture.ingress.last();
    assert_eq!(sent.headers["ce-type"], "dev.knative.sources.gitlab.merge_request");
    let body: Value = serde_json::from_slice(&sent.body).unwrap();
    assert_eq!(body["object_kind"], "merge_request");
}

#[tokio::test]
async fn the_refusal_of_an_unknown_mock_event_lists_the_known_ones() {
    let fixture = Fixture::new("shop").await;
    assert_contains(invoke_with_mock_event(&fixture, "nope").await.failure(), "schedule, custom");
}

#[tokio::test]
async fn without_eventing_the_user_is_led_to_its_installation() {
    let server = ApiServer::start().await.with_knative().await;
    let function = server.deploy(&server.namespace().await, "shop").await;
    let gateway = Home::with_kubeconfig(&server.admin_kubeconfig()).serve(&[]).await;

    let definition: Definition = gateway.get(&function.route("/definition")).await.unwrap();
    let edit = json!({"add_trigger": {"schedule": {"cron": "@daily"}}});
    let change = json!({"version": definition.version, "edit": edit});
    let refusal = gateway.post::<Value>(&function.route("/change"), change).await.unwrap_err();
    assert_eq!(refusal.kind, ErrorKind::NoKnative);
    assert_contains(refusal.next_step, "--eventing");

    let browser = Browser::open(&gateway, &format!("{}?tab=triggers", function.page())).await;
    browser.sees_in("region", "New trigger", "Knative Eventing is not installed").await;
    browser.click("link", "Install Eventing").await;
    eventually(async || contains(browser.url().await, "/environments/test?eventing")).await;
}
