//! The starter's pipeline and the CI component.

use std::collections::HashMap;

use funcboard_kubernetes::json::text;
use funcboard_tests::{
    gateway::{Home, Outcome, binary},
    *,
};
use serde_json::Value;

use super::{counters::Counters, serving::Serving};
use crate::deploy::starter;

const STARTER: &str = include_str!("../../../examples/starter/.gitlab-ci.yml");
const COMPONENT: &str = include_str!("../../../templates/funcboard.yml");

/// Runs Python with check-jsonschema, which carries GitLab's published schema and a YAML reader.
async fn python(home: &Home, arguments: &[&str]) -> Outcome {
    let tools = std::env::var("FUNCBOARD_TEST_TOOLS").expect("run the tests with cargo xtask test");
    let path = format!("PYTHONPATH={tools}/python/check-jsonschema");
    home.run_program("env", &[&[&path, "python3"], arguments].concat()).await
}

async fn read_yaml(home: &Home, yaml: &str) -> Value {
    home.write("read.yml", yaml);
    let script = "import json, ruamel.yaml as yaml; print(json.dumps(yaml.YAML(typ='safe').load(open('read.yml'))))";
    serde_json::from_str(&python(home, &["-c", script]).await.success().stdout).unwrap()
}

/// Returns the component's header, and its jobs with each input replaced by its default.
async fn component_with_defaults(home: &Home) -> (&'static str, String) {
    let (header, jobs) = COMPONENT.split_once("\n---\n").unwrap();
    let mut jobs = jobs.to_owned();
    for (name, input) in read_yaml(home, header).await["spec"]["inputs"].as_object().unwrap() {
        let placeholder = format!("$[[ inputs.{name} ]]");
        assert_contains(&jobs, &placeholder);
        jobs = jobs.replace(&placeholder, text(&input["default"]));
    }
    (header, jobs)
}

async fn check_against_gitlabs_schema(home: &Home, files: &[&str]) -> Outcome {
    let command = ["-m", "check_jsonschema", "--builtin-schema", "gitlab-ci"];
    python(home, &[&command[..], files].concat()).await
}

#[tokio::test]
async fn the_component_has_the_same_jobs_as_the_starter() {
    let home = Home::empty();
    let (_, jobs) = component_with_defaults(&home).await;
    assert_eq!(read_yaml(&home, &jobs).await, read_yaml(&home, STARTER).await);
}

#[tokio::test]
async fn both_pipelines_fit_gitlabs_schema() {
    let home = Home::empty();
    let (header, jobs) = component_with_defaults(&home).await;
    home.write("starter.yml", STARTER);
    home.write("header.yml", header);
    home.write("jobs.yml", jobs);
    check_against_gitlabs_schema(&home, &["starter.yml", "header.yml", "jobs.yml"]).await.success();

    // A mistake is noticed, so the check above is not an empty one.
    home.write("wrong.yml", STARTER.replace("action: verify", "action: plan"));
    let checked = check_against_gitlabs_schema(&home, &["wrong.yml"]).await;
    assert_contains(checked.stdout, "validation errors");
}

#[tokio::test]
async fn the_starters_jobs_run_as_written() {
    let (server, mut home) = starter::starter("jobs").await;
    let pipeline = read_yaml(&home, STARTER).await;
    let path =
        format!("{}:{}", binary().parent().unwrap().display(), std::env::var("PATH").unwrap());
    home = home.with_variable("PATH", &path);
    let prometheus = &Counters::shared().await.prometheus.url;
    let read =
        |home: &Home, name: &Value| std::fs::read_to_string(home.path().join(text(name))).unwrap();
    let reports = &pipeline[".funcboard-deploy"]["artifacts"]["reports"];

    let mut clusters = HashMap::new();
    for job in ["validate", "plan", "review", "staging", "production", "stop-review"] {
        let environment =
            text(&pipeline[job]["environment"]["name"]).replace("$CI_COMMIT_REF_SLUG", "fix");
        let namespace = format!("jobs-{}", environment.replace('/', "-"));
        if !clusters.contains_key(&namespace) {
            clusters.insert(namespace.clone(), Serving::start(server, &namespace).await);
        }
        if !environment.is_empty() {
            home = starter::in_job(home, &environment);
        }
        let script = text(&pipeline[job]["script"]);
        let flags = format!("--ingress {} --prometheus {prometheus}", clusters[&namespace].ingress);
        home.run_program("sh", &["-c", &format!("{script} {flags}")]).await.success();
        if pipeline[job]["extends"] == ".funcboard-deploy" {
            let address =
                format!("FUNCBOARD_URL=http://jobs-hello.{namespace}.functions.invalid\n");
            assert_contains(read(&home, &reports["dotenv"]), &address);
            assert_contains(read(&home, &reports["junit"]), r#"tests="1" failures="0""#);
        }
    }
    assert_contains(read(&home, &pipeline["plan"]["artifacts"]["paths"][0]), "### Plan: staging");
}
