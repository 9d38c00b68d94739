//! Wrapped functions under Pod Security, as kube-apiserver enforces it.

use funcboard_knative::fields::container_of;
use funcboard_tests::{api_server::ApiServer, gateway::Home, knative::collection, *};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Site, wrappers::command::wrapper};

async fn restricted_site() -> Site {
    let site = Site::new().await;
    let labels =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    site.server.patch(&format!("/api/v1/namespaces/{}", site.namespace), labels).await;
    site
}

/// Tries the function's container in a pod, as Knative's webhook does.
async fn try_pod(site: &Site, function: &str) -> Result<Value, String> {
    let mut container = container_of(&site.service(function).await).clone();
    container["name"] = json!("user-container");
    let pod = json!({"metadata": {"name": function}, "spec": {"containers": [container]}});
    let path = format!("{}?dryRun=All", collection(&site.namespace, "pods"));
    site.server.send(Method::POST, &path, "application/json", pod.to_string()).await
}

async fn assert_is_admitted_as_user_1000(site: &Site, function: &str) {
    let pod = try_pod(site, function).await.unwrap();
    assert_eq!(pod["spec"]["containers"][0]["securityContext"]["runAsUser"], 1000, "{function}");
}

#[tokio::test]
async fn carried_functions_pass_the_restricted_level() {
    let site = restricted_site().await;
    site.home.write("functions/node/index.js", "module.exports = () => 1");
    site.home.write("functions/python/function.py", "def handler(event, context): pass");
    site.define("  node:\n  python:\n");
    site.deploy(&[]).await.success();
    for function in ["shop-node", "shop-python"] {
        assert_is_admitted_as_user_1000(&site, function).await;
    }
}

#[tokio::test]
async fn pasted_functions_pass_the_restricted_level() {
    let site = restricted_site().await;
    let home = Home::with_kubeconfig(&site.server.admin_kubeconfig());
    let gateway = home.serve(&["-n", &site.namespace]).await;
    for language in ["node", "python", "go"] {
        let route = site.server.function(&site.namespace, language).route("/create");
        let from = json!({"code": {"language": language, "code": "a"}});
        let creation = json!({"description": "", "variables": [], "from": from});
        gateway.post::<()>(&route, creation).await.unwrap();
        assert_is_admitted_as_user_1000(&site, language).await;
    }
}

/// Only its author knows whether a ready image can run as another user.
#[tokio::test]
async fn a_ready_image_is_not_confined() {
    let site = restricted_site().await;
    site.define("  image: {image: r.invalid/a}\n");
    site.deploy(&[]).await.success();
    assert_contains(try_pod(&site, "shop-image").await.unwrap_err(), "violates PodSecurity");
}

#[tokio::test]
async fn a_build_that_pod_security_refuses_says_what_to_do_instead() {
    let site = restricted_site().await;
    site.home.write("functions/a/Dockerfile", "FROM scratch\n");
    site.define("  a:\n");
    let refusal = site.deploy(&["--registry", "r.invalid/acme"]).await.failure();
    assert_contains(
        refusal,
        "to \"RuntimeDefault\" or \"Localhost\").\n  kaniko has to run as root.",
    );
}

/// Starts an API server that has the API group by which OpenShift is recognised.
async fn start_openshift() -> ApiServer {
    let server = ApiServer::start().await.with_knative().await;
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let definition = json!({
        "metadata": {"name": "securitycontextconstraints.security.openshift.io"},
        "spec": {
            "group": "security.openshift.io",
            "scope": "Cluster",
            "names": {"kind": "SecurityContextConstraints", "plural": "securitycontextconstraints"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    server.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition).await;
    eventually(async || {
        server.send(Method::GET, "/apis/security.openshift.io/v1", "", String::new()).await
    })
    .await;
    server
}

#[tokio::test]
async fn openshift_is_left_to_choose_the_user() {
    let server = start_openshift().await;
    let namespace = server.namespace().await;
    let home = Home::with_kubeconfig(&server.admin_kubeconfig());
    home.write("serverless.yml", "service: shop\nfunctions:\n  a:\n");
    home.write("functions/a/index.js", "module.exports = () => 1");
    home.run(&["deploy", "--no-wait", "-n", &namespace]).await.success();
    let service = server.get(&server.function(&namespace, "shop-a").path()).await;
    let context = &container_of(&service)["securityContext"];
    assert_eq!(context.get("runAsUser"), None);
    assert_eq!(context["runAsNonRoot"], true);
}

#[tokio::test]
async fn every_wrapper_gives_a_user_without_a_home_a_writable_one() {
    for (name, code, language) in [
        ("index.js", "console.log(process.env.HOME); process.exit(0)", "node"),
        ("function.py", "import os; print(os.environ['HOME']); exit()", "python"),
        ("function.rb", "puts Dir.home; exit", "ruby"),
        (
            "main.go",
            "package main\nimport \"os\"\nfunc main() { println(os.Getenv(\"HOME\")) }",
            "go",
        ),
    ] {
        let home = super::home_with_runtimes();
        let folder = home.write(&format!("source/{name}"), code).with_file_name("");
        let mut command = home.command("env");
        let output = command
            .args(wrapper(language))
            .current_dir(folder)
            .env("HOME", "/nowhere")
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(printed.lines().last(), home.path().to_str(), "{printed}");
    }
}
