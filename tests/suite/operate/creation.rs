//! New functions, made from pasted code, from an image or from a Git repository.

use funcboard_api::{Definition, Error, Pasted};
use funcboard_kubernetes::json::name_of;
use funcboard_tests::{
    browser::Browser,
    gateway::Home,
    knative::{Deployed, build_pod_status, collection},
    kubelet::Kubelet,
    *,
};
use serde_json::{Value, json};

use crate::fixture::Fixture;

const LANGUAGES: [&str; 3] = ["node", "python", "go"];
/// Kubernetes would expand the dollar signs, and YAML could alter the white space.
const AWKWARD_CODE: &str = "// $(A) $$ é\r\n\ttrailing  \n\n";

fn function(fixture: &Fixture, name: &str) -> Deployed<'static> {
    fixture.server.function(&fixture.function.namespace, name)
}

async fn create(fixture: &Fixture, name: &str, from: Value) -> Result<(), Error> {
    let creation =
        json!({"description": "New", "variables": [{"name": "A", "value": "b"}], "from": from});
    fixture.gateway.post(&function(fixture, name).route("/create"), creation).await
}

async fn definition(fixture: &Fixture, name: &str) -> Definition {
    fixture.gateway.get(&function(fixture, name).route("/definition")).await.unwrap()
}

/// Creates a function that is named after its language, and reads its code back.
async fn paste(fixture: &Fixture, language: &str) -> Pasted {
    let from = json!({"code": {"language": language, "code": AWKWARD_CODE}});
    create(fixture, language, from).await.unwrap();
    definition(fixture, language).await.pasted.unwrap()
}

#[tokio::test]
async fn pasted_code_comes_back_byte_for_byte() {
    let fixture = Fixture::new("shop").await;
    for language in LANGUAGES {
        assert_eq!(paste(&fixture, language).await.code, AWKWARD_CODE, "{language}");
    }
}

#[tokio::test]
async fn only_the_entry_for_pasted_go_keeps_a_pod_running() {
    let fixture = Fixture::new("shop").await;
    for language in LANGUAGES {
        let entry = paste(&fixture, language).await.entry;
        assert_eq!(entry.contains("min: 1"), language == "go", "{entry}");
    }
}

#[tokio::test]
async fn the_files_offered_for_pasted_code_are_valid() {
    let fixture = Fixture::new("shop").await;
    for language in LANGUAGES {
        let pasted = paste(&fixture, language).await;
        let home = Home::empty();
        home.write("serverless.yml", format!("service: shop\n{}", pasted.entry));
        home.write(&format!("functions/{language}/{}", pasted.language.file_name()), pasted.file);
        home.run(&["validate"]).await.success();
    }
}

#[tokio::test]
async fn a_function_is_created_from_an_image() {
    let fixture = Fixture::new("shop").await;
    create(&fixture, "image", json!({"image": "r.invalid/a"})).await.unwrap();
}

#[tokio::test]
async fn a_name_that_is_taken_is_refused_at_its_field() {
    let fixture = Fixture::new("taken").await;
    let refusal = create(&fixture, "taken", json!({"image": "r.invalid/a"})).await.unwrap_err();
    assert_eq!(refusal.fields[0].field, "Name");
}

#[tokio::test]
async fn the_refusal_of_code_that_is_too_large_points_to_serverless_yml() {
    let fixture = Fixture::new("shop").await;
    let from = json!({"code": {"language": "node", "code": "a".repeat(65_537)}});
    let refusal = create(&fixture, "large", from).await.unwrap_err();
    assert_contains(refusal.next_step, "serverless.yml");
}

fn from_git() -> Value {
    json!({
        "git": {
            "url": "https://git.invalid/a.git",
            "revision": "v1",
            "directory": "sub",
            "registry": "r.invalid/team",
            "secret": "login",
        },
    })
}

/// Starts to build the function `built`, and returns the pod that does it.
async fn start_build(fixture: &Fixture) -> Value {
    let login = json!({"metadata": {"name": "login"}});
    fixture.server.create(&collection(&fixture.function.namespace, "secrets"), &login).await;
    create(fixture, "built", from_git()).await.unwrap();
    let pods = fixture.all("pods").await;
    pods.into_iter().find(|pod| pod["spec"]["containers"][0]["name"] == "kaniko").unwrap()
}

async fn set_build_status(fixture: &Fixture, pod_name: &str, phase: &str, state: Value) {
    let path = format!("{}/{pod_name}/status", collection(&fixture.function.namespace, "pods"));
    let status = build_pod_status(phase, state);
    fixture.server.patch(&path, status).await;
}

#[tokio::test]
async fn a_missing_registry_secret_is_refused_at_its_field() {
    let fixture = Fixture::new("shop").await;
    let refusal = create(&fixture, "built", from_git()).await.unwrap_err();
    assert_eq!(refusal.fields[0].field, "Registry Secret");
}

#[tokio::test]
async fn kaniko_is_given_the_chosen_part_of_the_repository() {
    let fixture = Fixture::new("shop").await;
    let pod = start_build(&fixture).await;
    assert_contains(
        &pod["spec"]["containers"][0]["args"],
        r#""--context=git://git.invalid/a.git#v1","--context-sub-path=sub""#,
    );
}

#[tokio::test]
async fn the_page_follows_a_build_until_the_function_exists() {
    let fixture = Fixture::new("shop").await;
    let pod = start_build(&fixture).await;
    let pod_name = name_of(&pod);
    let kubelet = Kubelet::shared().await;
    kubelet.bind(&fixture.function.namespace, pod_name).await;
    kubelet.write(pod_name, "kaniko", "Unpacking rootfs");
    set_build_status(&fixture, pod_name, "Running", json!({"running": {}})).await;

    let browser = Browser::open(&fixture.gateway, &function(&fixture, "built").page()).await;
    browser.sees_in("region", "Build", ["Unpacking rootfs", "Building the image"]).await;

    let digest = format!("sha256:{}", "7".repeat(64));
    let pushed = json!({"terminated": {"exitCode": 0, "message": digest}});
    set_build_status(&fixture, pod_name, "Succeeded", pushed).await;
    browser.find("region", "Test invocation").await;
    assert_contains(definition(&fixture, "built").await.yaml, &format!("@{digest}"));
}
