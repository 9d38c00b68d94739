//! The starter's jobs, with a kubeconfig as GitLab's agent gives it: named contexts, no current
//! one, and no namespace.

use funcboard_tests::{
    api_server::{ADMIN_TOKEN, ApiServer},
    gateway::Home,
    knative::collection,
    *,
};
use serde_json::{Value, json};

const AGENT: &str = "acme/shop:agent";

/// Runs `funcboard init`, and moves the files into the home. The starter's namespaces begin with
/// `service`, so each test needs a name of its own.
pub async fn starter(service: &str) -> (&'static ApiServer, Home) {
    let server = ApiServer::with_triggers().await;
    let mut kubeconfig = server.admin_kubeconfig();
    kubeconfig["contexts"][0]["name"] = json!(AGENT);
    kubeconfig["current-context"] = json!("");
    let home = Home::with_kubeconfig(&kubeconfig).with_variable("KUBE_CONTEXT", AGENT);
    home.run(&["init", service]).await.success();
    for entry in std::fs::read_dir(home.path().join(service)).unwrap().map(Result::unwrap) {
        std::fs::rename(entry.path(), home.path().join(entry.file_name())).unwrap();
    }
    (server, home)
}

pub fn in_job(home: Home, environment: &str) -> Home {
    let slug = environment.replace('/', "-");
    home.with_variable("CI_ENVIRONMENT_NAME", environment)
        .with_variable("CI_ENVIRONMENT_SLUG", &slug)
}

async fn all(server: &ApiServer, namespace: &str, plural: &str) -> Vec<Value> {
    server.get(&collection(namespace, plural)).await["items"].as_array().unwrap().clone()
}

#[tokio::test]
async fn the_three_environments_stay_apart_as_written() {
    let (server, mut home) = starter("apart").await;
    let mut max_scales = Vec::new();
    for (environment, namespace) in [
        ("production", "apart-production"),
        ("staging", "apart-staging"),
        ("review/fix", "apart-review-fix"),
    ] {
        home = in_job(home, environment);
        let unchecked = format!("since the namespace {namespace} does not exist yet");
        assert_contains(home.run(&["deploy", "--dry-run"]).await.success().stderr, &unchecked);
        home.run(&["deploy", "--no-wait"]).await.success();
        let template = &all(server, namespace, "services").await[0]["spec"]["template"];
        max_scales
            .push(template["metadata"]["annotations"]["autoscaling.knative.dev/max-scale"].clone());
    }
    assert_eq!(max_scales, [json!("20"), Value::Null, json!("2")]);

    // The home is still in the review app's job.
    let production = all(server, "apart-production", "services").await;
    home.run(&["delete"]).await.success();
    assert_eq!(all(server, "apart-review-fix", "services").await.len(), 0);
    assert_eq!(all(server, "apart-production", "services").await, production);
}

/// Gives the starter's function a schedule, a domain, and a description from the variable `NOTE`.
async fn starter_with_triggers(service: &str) -> (&'static ApiServer, Home) {
    let (server, home) = starter(service).await;
    let file = std::fs::read_to_string(home.path().join("serverless.yml")).unwrap();
    let keys = "
    schedule: [{cron: '@daily'}]
    domains: [branch.example.com]
    description: ${env:NOTE}
";
    home.write("serverless.yml", file.replacen("\n    description: Says hello\n", keys, 1));
    (server, home)
}

#[tokio::test]
async fn validate_refuses_a_domain_that_two_environments_would_claim() {
    let (_, home) = starter_with_triggers("claimed").await;
    let refusal = home.run(&["validate"]).await.failure();
    assert_contains(refusal, "branch.example.com is in production and staging");
}

#[tokio::test]
async fn a_variable_that_the_job_lacks_is_refused_with_its_line() {
    let (_, home) = starter_with_triggers("unset").await;
    let home = in_job(home, "review/fix");
    assert_contains(home.run(&["deploy", "--no-wait"]).await.failure(), "serverless.yml:8:");
}

#[tokio::test]
async fn a_variable_of_the_job_reaches_the_function() {
    let (server, home) = starter_with_triggers("noted").await;
    let home = in_job(home, "review/fix").with_variable("NOTE", "From the job");
    home.run(&["deploy", "--no-wait"]).await.success();
    let service = &all(server, "noted-review-fix", "services").await[0];
    assert_eq!(service["metadata"]["annotations"]["description"], "From the job");
}

#[tokio::test]
async fn a_review_app_leaves_out_the_triggers_that_belong_to_production() {
    let (server, home) = starter_with_triggers("branch").await;
    let home = in_job(home, "review/fix").with_variable("NOTE", "From the job");
    let plan = home.run(&["deploy", "--no-wait"]).await.success().stdout;
    assert_contains(&plan, "leave out the schedule \"@daily\" of branch-hello");
    assert_contains(&plan, "leave out the domain branch.example.com of branch-hello");
    for plural in ["pingsources", "domainmappings"] {
        assert_eq!(all(server, "branch-review-fix", plural).await.len(), 0, "{plural}");
    }
}

#[tokio::test]
async fn outside_a_job_a_deploy_goes_to_the_contexts_namespace() {
    let (server, home) = starter("laptop").await;
    let namespace = server.namespace().await;
    home.write(
        ".kube/config",
        server.kubeconfig(json!({"token": ADMIN_TOKEN}), Some(&namespace)).to_string(),
    );
    home.with_variable("KUBE_CONTEXT", "").run(&["deploy", "--no-wait"]).await.success();
    assert_eq!(all(server, &namespace, "services").await[0]["metadata"]["name"], "laptop-hello");
}
