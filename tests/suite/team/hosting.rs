//! What an operator relies on: limits, targets of invocations, metrics and a graceful stop.

use funcboard_api::{ClientMessage, ErrorKind, Topic, TopicUpdate};
use funcboard_tests::{api_server::ApiServer, gateway::Home, knative::collection, *};
use reqwest::Method;
use serde_json::{Value, json};

use super::world::*;

/// Starts a team's gateway that must refuse to run, and returns what it said.
async fn startup_failure(home: Home, config: &str, flags: &[&str]) -> String {
    home.write("team.toml", config);
    home.run(&[&["serve", "--team", "team.toml"], flags].concat()).await.failure()
}

#[tokio::test]
async fn a_teams_gateway_never_runs_the_local_cluster() {
    let world = World::new().await;
    let home = Home::with_kubeconfig(&world.kubeconfig);
    assert_contains(
        startup_failure(home, &world.config, &["--local"]).await,
        "cannot be used with",
    );
    let said = startup_failure(Home::empty(), &world.config, &[]).await;
    assert_contains(said, "No cluster is configured");
}

#[tokio::test]
async fn a_context_that_the_kubeconfig_lacks_is_refused_at_its_line() {
    let world = World::new().await;
    let config = format!("{}context = 'gone'", world.config);
    let said = startup_failure(Home::with_kubeconfig(&world.kubeconfig), &config, &[]).await;
    assert_contains(said, "team.toml:22: The kubeconfig");
}

#[tokio::test]
async fn a_teams_gateway_does_not_start_without_sound_secrets() {
    let world = World::new().await;
    let home = || Home::with_kubeconfig(&world.kubeconfig);
    let with_cookie_key = |key| home().with_variable("FUNCBOARD_COOKIE_KEY", key);
    for (home, why) in [
        (home(), "FUNCBOARD_COOKIE_KEY is not set"),
        (with_cookie_key(world.cookie_key), "FUNCBOARD_CLIENT_SECRET is not set"),
        (with_cookie_key("short").with_variable("FUNCBOARD_CLIENT_SECRET", "a"), "shorter than 32"),
    ] {
        assert_contains(startup_failure(home, &world.config, &[]).await, why);
    }
}

#[tokio::test]
async fn the_base_path_flag_must_not_contradict_the_files_url() {
    let mut world = World::new().await;
    let home = Home::with_kubeconfig(&world.kubeconfig);
    let said = startup_failure(home, &world.config, &["--base-path", "/other"]).await;
    assert_contains(said, "--base-path differs");

    world.config = world.config.replace(BASE, "");
    let replica = world.replica(&["--base-path", BASE]).await;
    replica.sign_in("rita").await.connect().await.unwrap();
}

#[tokio::test]
async fn streams_are_capped_for_each_user_apart() {
    let world = World::new().await;
    let replica = world.replica(&["--max-streams", "2"]).await;
    let dev = replica.sign_in("dev").await;
    let rita = replica.sign_in("rita").await;
    let _first = dev.connect().await.unwrap();
    let second = dev.in_project(BANK).connect().await.unwrap();
    assert_contains(dev.connect().await.err().unwrap(), "--max-streams");
    rita.connect().await.unwrap();

    drop(second);
    eventually(async || dev.connect().await.map_err(|error| error.to_string())).await;
}

fn is_refused_as_busy(update: TopicUpdate) -> bool {
    matches!(update, TopicUpdate::Failed(error) if error.kind == ErrorKind::Busy)
}

#[tokio::test]
async fn watches_are_capped_for_each_user_apart() {
    let world = World::new().await;
    let replica = world.replica(&["--max-watches", "2"]).await;
    let dev = replica.sign_in("dev").await;
    let rita = replica.sign_in("rita").await;
    let (mut devs_stream, _) = dev.connect().await.unwrap();
    let (mut ritas_stream, _) = rita.connect().await.unwrap();
    let topic = |name| Topic::Function {
        environment: "test".into(),
        function: format!("{}/{name}", world.hello.namespace).parse().unwrap(),
    };

    for (id, name) in [(1, "a"), (2, "b"), (3, "a")] {
        assert!(!is_refused_as_busy(devs_stream.subscribe(id, topic(name)).await), "{name}");
    }
    // A watch that lingers still counts, and so does one that a plain request would start.
    devs_stream.send(ClientMessage::Unsubscribe { id: 2 }).await;
    assert!(is_refused_as_busy(devs_stream.subscribe(4, topic("c")).await));
    assert_contains(dev.get::<Value>(&world.hello.route("")).await.unwrap_err(), "--max-watches");
    assert!(!is_refused_as_busy(ritas_stream.subscribe(1, topic("c")).await));
}

#[tokio::test]
async fn a_functions_url_is_called_only_under_a_configured_domain() {
    // A server of its own has no ingress Service to fall back on.
    let mut world = World::new().await;
    let server = ApiServer::start().await.with_knative().await;
    let namespace = &world.hello.namespace.clone();
    server.create_namespace(namespace).await;
    let function = server.deploy(namespace, "hello").await;
    let port = world.ingress.address.port();
    world.kubeconfig = server.admin_kubeconfig();
    world.use_domain_in_place_of_ingress();
    // A personal gateway would call the first two, since this cluster is on loopback.
    for (host, why) in [
        ("127.0.0.1", "does not belong to the function"),
        ("localhost", "does not belong to the function"),
        ("hello.shop.other.invalid", "is under none of the environment's domains"),
        ("hello.shop.fn.invalid", "does not resolve from here"),
    ] {
        function.set_status(json!({"url": format!("http://{host}:{port}")})).await;
        // Each case has a new replica, since a burst of calls reuses what the first has read.
        let replica = world.replica(&[]).await;
        let dev = replica.sign_in("dev").await;
        assert_contains(dev.post(&function.route("/invoke"), json!({})).await.unwrap_err(), why);
    }
    assert!(world.ingress.received().is_empty());
}

/// The environment's name has quotes, which the metrics must escape.
fn add_bank_environment_on(world: &mut World, server: &ApiServer) {
    let mut other = server.admin_kubeconfig();
    other["clusters"][0]["name"] = json!("bare");
    let context = json!({"name": "bare", "context": {"cluster": "bare", "user": "tester"}});
    world.kubeconfig["clusters"].as_array_mut().unwrap().push(other["clusters"][0].clone());
    world.kubeconfig["contexts"].as_array_mut().unwrap().push(context);
    world.config +=
        "[[projects.environments]]\nname = 'new \"one\"'\ncontext = 'bare'\nnamespaces = ['a']\n";
}

#[tokio::test]
async fn the_metrics_count_each_environment() {
    let mut world = World::new().await;
    let bare = ApiServer::start().await;
    add_bank_environment_on(&mut world, &bare);
    // Knative has collected the revisions between these two.
    world.hello.add_revision(5).await;
    world.server.deploy(&world.hello.namespace, "second").await.scale_to_zero().await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    dev.post(&world.hello.route("/invoke"), json!({})).await.unwrap();
    dev.post(&world.hello.route("-absent/invoke"), json!({})).await.unwrap_err();

    let shop = r#"project="acme/shop",environment="test""#;
    let new = r#"project="other/bank",environment="new \"one\"""#;
    let expected = [
        format!("funcboard_knative_installed{{{shop}}} 1\n"),
        format!("funcboard_functions{{{shop},status=\"Ready\"}} 1\n"),
        format!("funcboard_functions{{{shop},status=\"Idle\"}} 1\n"),
        format!("funcboard_deploys{{{shop}}} 6\n"),
        format!("funcboard_test_invocations_total{{{shop}}} 1\n"),
        format!("funcboard_environment_up{{{new}}} 1\n"),
        format!("funcboard_knative_installed{{{new}}} 0\n"),
        "funcboard_replies_total{class=\"4xx\"} 1\n".into(),
    ];
    let scrape = eventually(async || {
        let (_, scrape) = replica.monitor("/metrics").await;
        for line in &expected {
            contains(scrape.clone(), line)?;
        }
        Ok(scrape)
    })
    .await;
    replica.home.write("scrape", scrape);
    replica.home.run_program("sh", &["-c", "promtool check metrics < scrape"]).await.success();
}

#[tokio::test]
async fn the_metrics_are_not_served_on_the_main_port() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    let on_main_port =
        dev.request(Method::GET, "/metrics").send().await.unwrap().text().await.unwrap();
    assert!(!on_main_port.contains("funcboard_"));
}

#[tokio::test]
async fn a_draining_replica_is_unready_but_still_answers() {
    let world = World::new().await;
    let replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;
    assert_eq!(replica.monitor("/readyz").await.0, 200);

    replica.terminate();
    eventually(async || equals(replica.monitor("/readyz").await.0, 503)).await;
    assert_eq!(dev.request(Method::GET, "/healthz").send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_stopping_replica_finishes_its_invocations_before_it_exits() {
    let world = World::new().await.with_settings("drain_seconds = 0");
    let mut replica = world.replica(&[]).await;
    let dev = replica.sign_in("dev").await;

    // The function never answers, so the reply is the timeout that only a living gateway can
    // report.
    let revision = format!("{}/hello-00001", collection(&world.hello.namespace, "revisions"));
    world.server.patch(&revision, json!({"spec": {"timeoutSeconds": 2}})).await;
    let (mut stream, _) = dev.connect().await.unwrap();
    let invoke = world.hello.route("/invoke");
    let (reply, refusal) = tokio::join!(dev.post(&invoke, json!({"path": "/hang"})), async {
        eventually(async || equals(world.ingress.received().len(), 1)).await;
        replica.terminate();
        stream.end().await
    });
    assert_eq!(reply.unwrap_err().kind, ErrorKind::Timeout);
    assert_eq!(refusal, None, "the stream is only closed");

    let exit =
        eventually(async || replica.process.try_wait().unwrap().ok_or("still running".into()))
            .await;
    assert!(exit.success());
    assert!(!replica.log().contains("cut off"), "{}", replica.log());
}
